"""`osb secret set` and `remove`, `--secret-parameter`, and unsetting a parameter."""

import json

import pytest

from osb_platform.support import evident_secrets
from tests.support.broker import offering


@pytest.fixture
def login(cli):
    cli("secret set login -f -", typed="password: first")
    cli("provision legacy --offering user-provided --parameters-from login -p host=a")
    cli("provision orders --offering db --plan small --parameters-from login")
    cli("bind web --instance legacy")
    cli("bind app --instance orders --transform from:login")


def cause(cli, name):
    return cli.json(f"get instance {name}")["status"]["attentionCause"]


def at_broker(cli, kind, name):
    return cli.broker.things[cli.json(f"get {kind} {name}")["status"]["externalId"]].body["parameters"]


def in_table(served, text):
    return served.direct(lambda stage: stage.items_with(text))


def test_set_rewrites_what_needs_no_broker_and_names_the_rest(cli, login):
    assert "orders" not in cli.run("secret set login -f -", typed="password: first").output
    said = cli.run("secret set login -f -", typed="password: second").stderr
    assert [cli(f"credentials {name} --key password") for name in ("web", "app")] == ["second\n"] * 2
    assert ("instance default/orders" in said, "osb retry" in said, cli.broker.seen("update")) == (True, True, [])
    assert "An input secret has changed" in cli.fails("status")
    cli("retry orders")
    assert (cause(cli, "orders"), at_broker(cli, "instance", "orders")) == (None, {"password": "second"})


def test_set_does_not_wait_for_a_paused_broker(cli, login):
    cli("broker update main --paused")
    assert "instance default/orders" in cli.run("secret set login -f -", typed="password: second").stderr
    assert [cli(f"credentials {name} --key password") for name in ("web", "app")] == ["second\n"] * 2


def test_set_fails_if_a_binding_cannot_take_the_new_values(cli):
    cli("secret set extra -f -", typed="name: abc")
    cli("provision orders --offering db --plan small")
    cli("bind app --instance orders --transform from:extra --transform path:size=length(name)")
    assert "binding default/app failed" in cli.fails("secret set extra -f -", typed="name: 5")
    assert cli("credentials app --key name") == "abc\n"


def test_remove_names_the_users_first_and_a_later_clash_is_reported(cli, login):
    said = cli.fails("secret remove login")
    assert [name in said for name in ("default/legacy", "default/orders", "default/app")] == [True] * 3
    assert cli("secret list -o name") == "login\n"
    cli("secret remove login --yes")
    assert [cause(cli, name) for name in ("legacy", "orders")] == ["InputChanged"] * 2
    assert "host is given twice" in cli.fails("secret set login -f -", typed="{password: second, host: b}")
    cli("secret set login -f -", typed="password: second")
    assert (cli.json("credentials web"), cause(cli, "legacy")) == ({"host": "a", "password": "second"}, None)


def test_remove_names_a_broker(cli):
    assert "broker main uses it" in cli.fails("secret remove auth --global")


def test_a_secret_parameter_reaches_the_bindings_and_never_the_table(cli, served):
    assert "--secret-parameter password" in cli.fails("provision legacy --offering user-provided -p password=marker")
    line = "provision legacy --offering user-provided -p host=a --secret-parameter password"
    cli(line, typed="007-marker\n")
    cli(line, typed="007-marker\n")
    assert "other secret parameters" in cli.fails(line, typed="other\n")
    cli("bind web --instance legacy")
    assert cli.json("credentials web") == {"host": "a", "password": "007-marker"}
    cli("update legacy --secret-parameter password --secret-parameter pin", typed="marker two\n0042\n")
    assert cli.json("credentials web") == {"host": "a", "password": "marker two", "pin": "0042"}
    assert cli.json("get instance legacy")["spec"]["parametersFrom"] == ["instance.legacy"]
    assert not in_table(served, "marker")


def test_a_secret_that_an_earlier_instance_left_is_not_overwritten(cli):
    provision = "provision legacy --offering user-provided --secret-parameter password"
    for _ in range(2):
        cli(provision, typed="the-only-copy")
        cli("deprovision legacy --yes")
    assert "osb secret remove instance.legacy" in cli.fails(provision, typed="another")
    cli("provision kept --offering user-provided --parameters-from instance.legacy")
    cli("bind web --instance kept")
    assert cli.json("credentials web") == {"password": "the-only-copy"}
    cli("deprovision kept --cascade --yes")
    cli("secret remove instance.legacy --yes")
    cli(provision, typed="another")


def test_a_secret_parameter_is_asked_for_without_echo(cli):
    result = cli.run("provision orders --offering db --plan small --secret-parameter admin", answer="marker")
    assert (at_broker(cli, "instance", "orders"), "marker" in result.output) == ({"admin": "marker"}, False)


def test_secret_parameters_for_a_broker_are_typed_nested_and_moved(cli):
    said = cli.run("provision orders --offering db --plan small -p admin.user=a -p admin.password=b -p token=c").stderr
    assert "--secret-parameter admin.password" in said
    cli("update orders --secret-parameter admin.password --secret-parameter size", typed="new\n7\n")
    cli("update orders --secret-parameter token", typed="line one\nline two\n")
    expected = {"admin": {"user": "a", "password": "new"}, "size": 7, "token": "line one\nline two"}
    assert (at_broker(cli, "instance", "orders"), cli.json("get instance orders")["spec"]["parameters"]) == (
        expected,
        {},
    )
    cli("bind app --instance orders --secret-parameter token", typed="first")
    assert at_broker(cli, "binding", "app") == {"token": "first"}
    assert "osb rotate" in cli.run("update app --secret-parameter token", typed="second").stderr
    cli("rotate app")
    assert at_broker(cli, "binding", "app") == {"token": "second"}


def test_nothing_is_stored_for_a_request_that_is_refused(cli, login):
    assert "no plan huge" in cli.fails("provision x --offering db --plan huge --secret-parameter key", typed="a")
    assert "immutable" in cli.fails("update app --secret-parameter key", typed="a")
    assert "must hold the value" in cli.fails("update orders --secret-parameter key", typed="")
    assert "osb secret set login" in cli.fails("update legacy --secret-parameter password", typed="a")
    assert "marker" not in cli.run("update orders --secret-parameter key=marker", exit_code=2).output
    assert cli("secret list -o name") == "login\n"


def test_unsetting_needs_a_default_or_confirm(cli, saved):
    cli("provision orders --offering db --plan small -p size=5 -p version=1")
    said = cli.fails("update orders --unset parameters.size")
    assert ("size cannot be unset" in said, "--confirm" in said) == (True, True)
    assert "may still have a value for size" in cli.run("update orders --unset parameters.size --confirm").stderr
    manifest = saved("{kind: Instance, metadata: {name: orders}, spec: {offering: db, plan: small}}")
    assert "version cannot be unset" in cli.fails(f"apply -f {manifest}")
    assert "size, version" in cli.run(f"apply -f {manifest} --confirm").stderr


def test_retry_confirm_goes_on_where_a_key_has_left_a_secret(cli, login):
    cli("secret set login -f -", typed="user: a")
    assert "osb retry instance orders --confirm" in cli.fails("retry orders")
    assert "may still have a value for password" in cli.run("retry orders --confirm").stderr


def test_an_import_moves_a_stored_plain_secret_and_tells_the_two_offerings_apart(cli, served, monkeypatch):
    schemas = {"service_instance": {"create": {"parameters": {"properties": {"port": {"type": "string"}}}}}}
    cli.broker.services = [offering("user-provided", [{"name": "default", "schemas": schemas}])]
    cli("broker sync main")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(evident_secrets, "find", lambda _: [])
        cli("provision ours --offering user-provided -p port=1 -p uri=mysql://app:marker@db.example")
    cli("provision theirs --offering user-provided --broker main -p port=1")
    cli("bind web --instance ours")
    exported = json.loads(cli("export --secrets -o json"))
    for item in exported["items"]:
        item["spec"].pop("broker", None)
    cli("abandon ours theirs --cascade --yes")
    assert "uri moves" in cli.run("import -f -", typed=json.dumps(exported)).output
    assert cli.json("credentials web") == {"port": 1, "uri": "mysql://app:marker@db.example"}
    assert [cli.json(f"get instance {name}")["status"]["broker"] for name in ("ours", "theirs")] == ["built-in", "main"]
    assert not in_table(served, "marker")
