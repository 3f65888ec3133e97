"""Starts and stops the emulator, and makes the environment that keeps every child process away from real AWS."""

import errno
import os
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from osb_cli.client import Failure
from osb_cli.endpoint import Emulator
from osb_cli.local.processes import Child, child

HOST = "127.0.0.1"
ACCOUNT = "000000000000"
REGION = "us-east-1"
_KEY = "osb-local"
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "XDG_CACHE_HOME", "PYTHONPATH", "LD_LIBRARY_PATH")
_START_SECONDS = 120
_STOP_SECONDS = 300


def address(port: int) -> Emulator:
    return Emulator(f"http://{HOST}:{port}", _KEY, _KEY)


def claim_port(port: int) -> int:
    """Return `port` if it is free. For 0, return any free port."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
            raise Failure(f"port {port} {cause}; choose another with --port") from None
        return int(probe.getsockname()[1])


def aws_settings(emulator: Emulator) -> dict[str, str]:
    """The variables that send the AWS CLI, the SDKs and the CDK to the emulator."""
    return {
        "AWS_ACCESS_KEY_ID": emulator.access_key_id,
        "AWS_SECRET_ACCESS_KEY": emulator.secret_access_key,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL": emulator.url,
        "AWS_ENDPOINT_URL_S3": emulator.url,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CDK_S3_FORCE_PATH_STYLE": "1",
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_DISABLE_VERSION_CHECK": "true",
    }


def sealed_environment(emulator: Emulator) -> dict[str, str]:
    """Build a child's environment from an allowlist, so that it inherits none of the user's profiles, keys, roles or
    proxies.
    """
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # The CDK's template validator takes seconds to load. It still checks each stack that is deployed to AWS.
    return inherited | aws_settings(emulator) | {"CDK_VALIDATION": "false"}


@contextmanager
def running(directory: Path, port: int) -> Iterator[Child]:
    scratch = directory / "tmp"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    environment = sealed_environment(address(port)) | {
        "BIND_HOST": HOST,
        "MINISTACK_HOST": HOST,
        "GATEWAY_PORT": str(port),
        "AUTH": "true",
        "PERSIST_STATE": "1",
        "STATE_DIR": str(directory / "state"),
        "S3_PERSIST": "1",
        "S3_DATA_DIR": str(directory / "state/s3"),
        "TMPDIR": str(scratch),
        "LOG_LEVEL": "WARNING",
        "POWERTOOLS_LOG_LEVEL": "INFO",  # The functions inherit the emulator's level, and Powertools would heed it.
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        # Given a Docker daemon, ministack removes the containers of other ministacks as it starts.
        "DOCKER_HOST": f"unix://{scratch}/no-docker",
    }
    command = [sys.executable, "-m", "osb_cli.local.emulator_main"]
    try:
        with child(command, environment, directory / "logs/emulator.log", grace=_STOP_SECONDS) as emulator:
            _await_health(emulator, port)
            yield emulator
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _await_health(emulator: Child, port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(base_url=address(port).url, trust_env=False) as http:
        while emulator.process.poll() is None and time.monotonic() < deadline:
            try:
                if http.get("/_ministack/health").is_success:
                    return
            except httpx.TransportError:
                pass
            time.sleep(0.1)
    raise emulator.failure("the emulator did not start")
