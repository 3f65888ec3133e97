import subprocess
import sys

import pytest
from typer.testing import CliRunner

from osb_cli.main import SECTIONS, app
from tests.cli import documents

NAMES = [entry.name for entries in SECTIONS.values() for entry in entries]


@pytest.fixture
def osb(endpoint_file):
    def run(line, **environment):
        environment = {"OSB_ENDPOINT_FILE": str(endpoint_file), "OSB_NAMESPACE": None} | environment
        return CliRunner().invoke(app, line, env=environment, catch_exceptions=False)

    return run


def imported_by(code):
    script = f"import sys\ntry:\n    {code}\nexcept SystemExit:\n    pass\nprint(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return {name.partition(".")[0] for name in printed.splitlines()[-1].split()}


def test_help_loads_nothing_heavy():
    loaded = imported_by("from osb_cli.main import app; app(['--help'])")
    assert "typer" in loaded
    assert not loaded & {"botocore", "httpx", "pydantic", "rich", "ruamel"}


def test_the_client_needs_none_of_the_commands_libraries():
    assert not imported_by("import osb_cli.client") & {"typer", "ruamel", "aws_lambda_powertools", "aws_cdk"}


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help(osb, name):
    result = osb([name, "--help"])
    assert (result.exit_code, result.stdout.split()[:3]) == (0, ["Usage:", "osb", name])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("provisoin", "Did you mean 'provision'"),
        ("provision db", "Missing option '--offering'"),
        ("get -o xml", "not one of text, json, yaml, name"),
        ("get -n ''", "is a shell variable unset"),
        ("get --profile prod", "OSB_ENDPOINT_FILE names a local platform"),
        ("deprovision -A -n shop -l env=preview --yes", "-A selects every namespace, and -n only shop"),
        ("-n shop unbind -A -l env=preview --yes", "-A selects every namespace, and -n only shop"),
        ("usage -A -n shop", "-A selects every namespace, and -n only shop"),
        ("get bindings --plan small", "--plan does not apply to bindings"),
        ("wait db --timeout soon", "not a duration"),
        ("update db", "say what to change"),
        ("upgrade", "give names, or else --all"),
        ("deprovision binding/app", "the kind must be instance"),
        ("describe instanse db", "did you mean instance"),
        ("provision db --offering pg -l team", "'team' is not KEY=VALUE"),
        ("update app --transform rename:x", "is not one of rename:FROM=TO"),
        ("broker add b https://b.test --username u --bearer", "only one of"),
        ("broker add b https://b.test --bearer --audience a", "go with --token-url"),
        ("broker update b --update-parameters some", "is not one of"),
        ("adopt db --external-id x", "give --offering for an instance"),
        ("credentials app --prefix X", "needs -o env"),
    ],
)
def test_wrong_usage_exits_with_2_and_sends_nothing(osb, wire, line, message):
    result = osb(line)
    assert (result.exit_code, result.stdout, wire.requests) == (2, "", [])
    assert message in result.stderr


@pytest.mark.parametrize(
    "line", ["-n shop -o name broker describe main", "broker --namespace=shop describe main -o name"]
)
def test_shared_options_may_come_before_the_command(osb, wire, line):
    wire.answers = [(200, documents.broker())]
    assert osb(line).stdout == "broker/main\n"
    assert wire.requests[0].target == "/live/v1/namespaces/shop/brokers/main"


def test_the_namespace_variable_never_makes_a_broker_namespaced(osb, wire):
    wire.answers = [(200, documents.broker()), (200, documents.instance())]
    osb("get broker/main instance/db", OSB_NAMESPACE="shop")
    assert [one.target for one in wire.requests] == ["/live/v1/brokers/main", "/live/v1/namespaces/shop/instances/db"]


def test_an_error_cannot_alter_the_terminal(osb, wire):
    wire.answers = [(422, {"title": "No", "status": 422, "detail": "no\x1b]0;title\x07\x9b2J\rfine"})]
    result = osb("get instances")
    assert (result.exit_code, result.stderr) == (1, "error: no\\x1b]0;title\\x07\\x9b2J\\rfine\n")


def test_a_secrets_value_stays_out_of_its_error(osb, saved):
    result = osb(["secret", "set", "admin", "-f", saved("user: ada\npin: 0123\n")])
    assert ":2: pin: the value could be text or a number" in result.stderr
    assert "0123" not in result.stderr.rpartition(".yaml")[2]


def test_commands_are_completed(osb):
    words = {"_OSB_COMPLETE": "complete_bash", "COMP_WORDS": "osb de", "COMP_CWORD": "1"}
    assert osb("", **words).stdout.split() == ["deprovision", "describe", "delete", "deploy", "dev", "demo"]
