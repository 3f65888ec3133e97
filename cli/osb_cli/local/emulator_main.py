"""The emulator's process: ministack, with corrections that its settings do not offer.

They reach into ministack's private names, which is why its release is pinned exactly.
"""

import os
import re
import signal
import sys
import threading
import time
import zipfile
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from ministack import app
from ministack.core import iam_evaluator, lambda_runtime
from ministack.services import lambda_svc, secretsmanager

from osb_cli.local import emulator_cloudformation, emulator_iam, emulator_rds
from osb_cli.local.gate import BUSY, Gate
from osb_cli.local.shared_zip import SharedZipFile

_PRINCIPAL_TAG = re.compile(r"\$\{(aws:PrincipalTag/[^}]+)\}")
_DRAIN_SECONDS = 5
# An invocation is a process of about 80 MB, so `most` is what bounds the memory.
_GATES = {
    "osb_platform.handlers.api.handler": Gate(busy=BUSY, most=4, patience=3),
    "osb_platform.handlers.worker.handler": Gate(busy=BUSY, most=16, patience=2),
    "osb_platform.handlers.dispatcher.handler": Gate(busy=1, most=1, patience=3),
    "osb_aws_broker.handler.handler": Gate(busy=BUSY, most=8, patience=2),
    "osb_platform.handlers.sweeper.handler": Gate(busy=1, most=2, patience=3),
}


def _queue_invocations() -> None:
    """ministack starts a process for each concurrent invocation, and under a limit it drops what Lambda would queue."""
    invoke = lambda_svc._execute_function_dispatch

    def in_turn(function: Any, config: dict[str, Any], event: Any, request_id: str, started: float) -> Any:
        gate = _GATES.get(config.get("Handler", ""))
        if gate is None:
            return invoke(function, config, event, request_id, started)
        with gate.turn():
            return invoke(function, config, event, request_id, time.time())

    lambda_svc._execute_function_dispatch = in_turn


def _share_code() -> None:
    """ministack unzips the bundle for each process. That slows every cold start, and a stop by up to a minute."""
    lambda_runtime.zipfile = SimpleNamespace(**{**vars(zipfile), "ZipFile": SharedZipFile})


def _forget_stream_positions() -> None:
    """ministack saves a reader's place in a stream but not the stream, so after a restart it would skip new records."""
    lambda_svc._restore_esm_positions = lambda *_: None


def _resolve_tags_in_policies() -> None:
    """Resolve `${aws:PrincipalTag/...}` in policy resources.

    ministack treats it as plain text, and the managed policies depend on it.
    """
    first_match = iam_evaluator._first_match

    def with_tags(context: Any, statements: list[Any], effect: str) -> Any:
        def tag(variable: re.Match[str]) -> str:
            return str(context.principal_keys.get(variable[1].lower(), variable[0]))

        resolved = [replace(s, resources=[_PRINCIPAL_TAG.sub(tag, arn) for arn in s.resources]) for s in statements]
        return first_match(context, resolved, effect)

    iam_evaluator._first_match = with_tags


def _name_first_versions() -> None:
    """ministack's CreateSecret ignores ClientRequestToken. On AWS it is the version id, which the worker reads by."""
    create = secretsmanager._create_secret

    def with_token(fields: dict[str, Any]) -> Any:
        answer = create(fields)
        if answer[0] != 200 or not (token := fields.get("ClientRequestToken")):
            return answer
        secret = secretsmanager._secrets[fields["Name"]]
        [first] = secret["Versions"].values()
        secret["Versions"] = {token: first}
        return secretsmanager.json_response({"ARN": secret["ARN"], "Name": secret["Name"], "VersionId": token})

    secretsmanager._create_secret = with_token


def _exit_once_saved() -> None:
    """ministack then waits for its threads. One that awaits a custom resource's answer would hold it for an hour."""
    save = app.save_all

    def save_and_exit(services: Any) -> None:
        save(services)
        lambda_runtime.reset()
        os._exit(0)

    app.save_all = save_and_exit


def _stop_with_parent() -> None:
    """Standard input closes when `osb dev` ends, even by SIGKILL. ministack saves its state on SIGTERM."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    # Let running invocations finish. A worker that is killed during a request keeps its lease, and the resource waits
    # minutes for the lease to expire.
    for gate in _GATES.values():
        gate.close()
    deadline = time.monotonic() + _DRAIN_SECONDS
    for gate in _GATES.values():
        gate.drain(deadline - time.monotonic())
    lambda_runtime.reset()
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    _queue_invocations()
    _share_code()
    _forget_stream_positions()
    _resolve_tags_in_policies()
    _name_first_versions()
    _exit_once_saved()
    emulator_iam.install()
    emulator_cloudformation.install()
    emulator_rds.install()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        app.main()
    finally:
        lambda_runtime.reset()


if __name__ == "__main__":
    main()
