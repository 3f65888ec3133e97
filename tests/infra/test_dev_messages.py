"""What `osb dev` says when it cannot start, and what it keeps from its children."""

import fcntl
import os
import socket
import subprocess

import pytest

from osb_cli.local.emulator import address, sealed_environment
from osb_cli.local.runner import LOCK_FILE
from tests.support.deployed import OSB


def failure(directory, *arguments, **environment):
    command = [*OSB, "dev", "--dir", str(directory), "--port", "0", *arguments]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    assert not (directory / "endpoint.json").exists()
    return result.stderr


def fake_node(folder, script):
    (folder / "node").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "node").chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def test_missing_node(tmp_path):
    assert "`node` is not on the path; the AWS CDK needs Node.js 20" in failure(tmp_path, PATH=str(tmp_path))


def test_old_node(tmp_path):
    assert "this is Node.js v16.20.2" in failure(tmp_path, PATH=fake_node(tmp_path, "echo v16.20.2"))


def test_busy_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use; choose another with --port" in failure(tmp_path, "--port", str(port))


def test_a_directory_that_another_dev_holds(tmp_path):
    with (tmp_path / LOCK_FILE).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another `osb dev` is using" in failure(tmp_path)


def test_a_file_where_the_directory_should_be(tmp_path):
    (tmp_path / "state").write_text("mine")
    assert "cannot keep the platform's state in" in failure(tmp_path / "state")


def test_a_directory_that_holds_other_work_is_left_alone(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/draft").write_text("mine")
    assert "would overwrite tmp in" in failure(tmp_path)
    assert [file.name for file in tmp_path.rglob("*")] == ["tmp", "draft"]


def test_a_failed_deployment_shows_its_log_and_stops_the_emulator(tmp_path):
    path = fake_node(tmp_path, '[ "$1" = --version ] && echo v22.0.0 && exit; echo "the disk is full"; exit 1')
    message = failure(tmp_path, PATH=path)
    assert f"`cdk bootstrap` failed. The end of {tmp_path}/logs/bootstrap.log" in message
    assert "the disk is full" in message
    port = int(message.partition("127.0.0.1:")[2].partition(".")[0])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_nothing_of_the_users_aws_setup_reaches_a_child(monkeypatch):
    for name in ("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_ENDPOINT_URL_STS", "AWS_ROLE_ARN", "HTTPS_PROXY", "CDK_HOME"):
        monkeypatch.setenv(name, "the-users-own")
    environment = sealed_environment(address(4566))
    assert "the-users-own" not in environment.values()
    assert environment["AWS_CONFIG_FILE"] == environment["AWS_SHARED_CREDENTIALS_FILE"] == os.devnull
    assert environment["AWS_EC2_METADATA_DISABLED"] == "true"
