"""docs/operate/leaked-credential.md, typed into a shell against the deployed stack."""

import json
import re
import shutil

import pytest

from tests.support.broker import Reply
from tests.support.synthesis import ROOT

pytest_plugins = ["tests.cli.fixtures"]

REVOKE, CONFIRM, READ_THE_REFUSAL, SEND_AGAIN, WHO_READ_IT = re.findall(
    r"^```sh\n(.*?)^```", (ROOT / "docs/operate/leaked-credential.md").read_text(), re.MULTILINE | re.DOTALL
)
READER = "arn:aws:iam::444455556666:root"


@pytest.fixture
def leaked(cli):
    cli("provision orders --offering db --plan small")
    cli(f"bind app --instance orders --reader {READER}")
    return json.loads(cli("credentials app"))


@pytest.fixture
def shell(platform, cli, tmp_path):
    def run(script, exit_code=0):
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        result = platform.run(command, environment=cli.environment | {"COLUMNS": "300"}, cwd=tmp_path)
        assert result.returncode == exit_code, result.stdout
        return result.stdout

    return run


def require_dead(cli, shell, leaked, unbound):
    shown = shell(CONFIRM)
    ids = set(re.findall(r"OldCredentialsUnbound.* binding id (\S+)", shown))
    assert ("Old credentials" in shown, len(ids)) == (False, unbound), shown
    assert (cli.broker.accepts(leaked), cli.broker.accepts(json.loads(cli("credentials app")))) == (False, True)


def test_with_a_broker_that_obeys(cli, shell, leaked):
    cli("rotate app")
    shell(REVOKE)
    require_dead(cli, shell, leaked, unbound=2)


@pytest.mark.slow
def test_with_a_broker_that_refuses_and_then_recovers(cli, shell, leaked):
    cli.broker.always("unbind", Reply(400, {"description": "It has open sessions"}))
    for shown in (shell(REVOKE, exit_code=1), shell(READ_THE_REFUSAL), shell(SEND_AGAIN, exit_code=1)):
        assert ("not yet revoked" in shown, "It has open sessions" in shown) == (True, True)
    assert cli.broker.accepts(leaked)
    cli.broker.heal()
    shell(SEND_AGAIN)
    require_dead(cli, shell, leaked, unbound=1)


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("aws") and shutil.which("jq")), reason="needs the AWS CLI and jq")
def test_who_read_it(cli, shell, leaked, tmp_path):
    """The emulator accepts `lookup-events` and records nothing, so the filter is also given records written here."""
    assert READER in shell(WHO_READ_IT)
    assert json.loads((tmp_path / "reads.json").read_text()) == []

    status = cli.json("get binding app")["status"]
    reads = {"by-arn": status["secretArn"], "by-name": status["secretName"], "unrelated": "another-secret"}
    records = [
        {"eventTime": "2030-01-02T09:00:00Z", "userIdentity": {"arn": who}, "requestParameters": {"secretId": secret}}
        for who, secret in reads.items()
    ]
    records.append({"errorCode": "AccessDenied", "userIdentity": {"arn": "denied"}, "requestParameters": None})
    (tmp_path / "reads.json").write_text(json.dumps(list(map(json.dumps, records))))
    lines = shell(WHO_READ_IT[WHO_READ_IT.index("\njq ") :]).splitlines()
    assert [line.split("\t")[1] for line in lines] == ["by-arn", "by-name"]


def test_a_reader_finds_no_removed_key_in_the_previous_version(platform, cli, namespace, leaked):
    cli("update binding app --transform remove:password")
    arn = cli.json("get binding app")["status"]["secretArn"]
    secrets = platform.aws("secretsmanager", platform.member(namespace, "CredentialReader"))
    for stage in ("AWSCURRENT", "AWSPREVIOUS"):
        values = json.loads(secrets.get_secret_value(SecretId=arn, VersionStage=stage)["SecretString"])
        assert values.keys() == leaked.keys() - {"password"}
    cli("rotate app --overlap 0")
    assert "password" not in json.loads(cli("credentials app"))
