"""A secret of `parametersFrom` that changes or goes is noticed, and secrets stay out of `parameters`."""

import pytest

from osb_platform.support import evident_secrets
from tests.core.stage import DAY, HOUR, Handle
from tests.core.test_update_parameters import offer, sent
from tests.support.broker import Hang

PROVIDED = {"offering": "user-provided", "parameters": {"host": "a"}, "parametersFrom": ["keys"], "sharedWith": ["lab"]}


@pytest.fixture(autouse=True)
def _keys(stage):
    stage.input("keys", {"password": "first-marker"})


def remove(stage):
    stage.vault.delete("osb/namespaces/shop/inputs/keys")
    stage.redeploy()


@pytest.fixture
def legacy(stage):
    return Handle(stage, "instances/legacy", PROVIDED).create()


@pytest.mark.parametrize("retrievable", [True, False])
def test_the_daily_check_reports_a_change_and_sends_nothing(stage, broker, retrievable):
    stage.offer(instances_retrievable=retrievable)
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.input("keys", {"password": "second-marker"})
    stage.run(DAY + HOUR)
    status = orders.status
    assert (status.attention_cause, status.warnings, sent(broker)) == ("InputChanged", [status.attention], [])
    assert "keys" in status.attention
    assert (orders.post("retry").status.attention, sent(broker)) == (None, [{"password": "second-marker"}])
    assert not stage.items_with("marker")


@pytest.mark.parametrize("kind", ["instance", "binding"])
def test_a_check_that_is_requested_during_another_reads_the_secrets_again(stage, broker, kind):
    orders = stage.instance().create(parametersFrom=["keys"])
    it = orders if kind == "instance" else stage.binding().create(parametersFrom=["keys"])
    stage.run(HOUR / 2)
    broker.script(f"get_{kind}", Hang())
    it.post("check")
    stage.input("keys", {"password": "second-marker"})
    it.post("check")
    stage.until(lambda: it.view.settled)
    assert it.status.attention_cause == "InputChanged"


def test_the_same_values_are_no_change(stage):
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.input("keys", {"password": "other"})
    assert orders.post("check").status.attention_cause == "InputChanged"
    stage.input("keys", {"password": "first-marker"})
    assert orders.post("check").status.attention is None


def test_a_secret_that_is_gone_and_then_made_again_with_a_clash(stage):
    orders = stage.instance().create(parameters={"gb": 1}, parametersFrom=["keys"])
    remove(stage)
    assert "missing" in orders.post("check").status.attention
    stage.input("keys", {"password": "first-marker", "gb": 2})
    assert "gb is given twice" in orders.post("check").status.attention
    assert orders.edit(plan="large").state == ("Failed", "InvalidParameters")


def test_a_plan_change_that_sends_no_parameters_leaves_the_change_reported(stage):
    orders = stage.instance().create(parametersFrom=["keys"])
    remove(stage)
    stage.input("keys", {"password": "second"})
    assert orders.post("check").edit(plan="large").status.attention_cause == "InputChanged"


def test_a_retry_during_a_request_does_not_pass_for_sending_the_new_values(stage, broker):
    broker.slow("provision")
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.input("keys", {"password": "second"})
    orders.post("retry")
    broker.finish()
    stage.until(lambda: orders.ready)
    assert orders.status.attention_cause == "InputChanged"


def test_changed_values_are_held_to_the_update_schema(stage, broker):
    offer(stage, update={"properties": {"password": {"minLength": 5}}})
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.input("keys", {"password": "tiny"})
    assert (orders.post("retry").state, sent(broker)) == (("Failed", "InvalidParameters"), [])


def test_a_paused_broker_does_not_hide_a_change(stage):
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.configure(paused=True)
    stage.input("keys", {"password": "second"})
    assert orders.post("check").status.attention_cause == "InputChanged"


def test_a_check_that_cannot_read_the_secrets_says_so(stage):
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.outage = lambda call, arguments: call == "get" and "inputs" in str(arguments[0])
    orders.post("check")
    stage.until(lambda: orders.ready)
    assert (orders.status.attention, "could not read the secrets" in orders.status.warnings[0]) == (None, True)


def test_an_instance_that_was_adopted_without_its_secret_reports_nothing(stage, broker):
    remove(stage)
    broker.preload("old", "db-small-id")
    assert stage.instance(parametersFrom=["keys"]).adopt("old").post("check").status.attention is None


@pytest.mark.parametrize("rotatable", [True, False])
def test_a_bindings_change_is_reported_until_a_rotation_sends_it(stage, broker, rotatable):
    stage.offer(plans=[{"name": "small", "binding_rotatable": rotatable}])
    stage.instance().create()
    app = stage.binding().create(parametersFrom=["keys"]).post("rotate")
    stage.input("keys", {"password": "second"})
    assert (app.post("check").status.attention_cause, "rotate" in app.status.attention) == ("InputChanged", True)
    assert app.post("rotate").post("check").status.attention is None
    assert broker.things[app.id].body["parameters"] == {"password": "second"}


def test_a_binding_follows_the_secret_that_it_adds_from(stage):
    stage.instance().create()
    app = stage.binding().create(secretTransforms=[{"addFrom": {"secret": "keys"}}])
    stage.input("keys", {"password": "second"})
    stage.run(DAY + HOUR)
    assert (app.ready, app.secret["password"]) == (True, "second")
    remove(stage)
    assert (app.post("check").ready, app.secret["password"]) == (True, "second")


def test_user_provided_bindings_follow_at_the_next_check(stage, legacy):
    guest = Handle(stage, "bindings/far", {"instance": "legacy", "instanceNamespace": "shop"}, "lab").create()
    app = stage.binding("app", "legacy").create()
    stage.input("keys", {"password": "second"})
    stage.run(DAY + HOUR)
    assert [each.secret for each in (app, guest)] == [{"host": "a", "password": "second"}] * 2
    assert [(each.ready, each.status.attention) for each in (legacy, app, guest)] == [(True, None)] * 3


def test_old_and_new_bindings_never_differ_after_a_secret_is_made_again(stage, legacy):
    old = stage.binding("old", "legacy").create()
    remove(stage)
    assert legacy.post("check").status.attention_cause == "InputChanged"
    stage.input("keys", {"password": "second", "host": "b"})
    new = stage.binding("new", "legacy").create()
    stage.run(10)
    assert (legacy.state, "host is given twice" in legacy.status.message) == (("Failed", "InvalidParameters"), True)
    assert (new.ready, new.secret, old.secret["host"]) == (False, None, "a")
    legacy.edit(parameters={"host": None})
    stage.until(lambda: new.ready)
    assert old.secret == new.secret == {"host": "b", "password": "second"}


@pytest.mark.parametrize(
    ("parameters", "is_secret"),
    [
        *(({name: "x"}, True) for name in ("password", "PGPASSWORD", "db.pass", "clientSecret", "API_KEY", "apikey")),
        *(({name: "x"}, True) for name in ("authToken", "aws_secret_access_key", "privateKey", "password2")),
        *(({name: "x"}, False) for name in ("passwordFile", "tokenUrl", "accessKeyId", "secretName", "key", "bypass")),
        ({"password": 1234}, True),
        ({"users": [{"name": "a", "password": "x"}]}, True),
        ({"uri": "postgres://app:s3cret@db.example/app"}, True),
        ({"uri": "redis://:s3cret@db.example"}, True),
        ({"jdbcUrl": "jdbc:mysql://db.example/app?user=a&password=s3cret"}, True),
        ({"dsn": "Server=db.example;Pwd=s3cret;"}, True),
        ({"pem": "-----BEGIN RSA PRIVATE KEY-----\nabc"}, True),
        ({"pem": "-----BEGIN CERTIFICATE-----\nabc"}, False),
        ({"uri": "postgres://app@db.example:5432/app?contact=a@b"}, False),
        ({"secret": "arn:aws:secretsmanager:eu-west-1:111122223333:secret:db"}, False),
        ({"password": "", "usePassword": True, "maxTokens": 5}, False),
    ],
)
def test_what_is_evidently_a_secret(parameters, is_secret):
    assert bool(evident_secrets.find(parameters)) == is_secret


def test_the_api_refuses_a_new_plain_secret_on_a_user_provided_instance(stage, legacy):
    spec = {"offering": "user-provided", "parameters": {"db": {"password": "marker"}}}
    adoption = {"kind": "Instance", "namespace": "shop", "name": "new", "externalId": "old", "spec": spec}
    for method, path, body in (
        ("PUT", "instances/new", {"spec": spec}),
        ("PATCH", legacy.path, {"spec": spec}),
        ("PATCH", legacy.path, {"spec": spec | {"disabled": True}}),
        ("POST", "/adoptions", adoption),
    ):
        detail = stage.refused(422, method, path, body)
        assert ("db.password" in detail, "--secret-parameter db" in detail, "marker" in detail) == (True, True, False)
    assert stage.instance().create(parameters={"password": "for a real broker"}).ready


def test_a_stored_plain_secret_keeps_working_with_a_warning(stage, monkeypatch):
    legacy = Handle(stage, "instances/legacy", {"offering": "user-provided"})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(evident_secrets, "find", lambda _: [])
        legacy.create(parameters={"password": "old"})
    app = stage.binding("app", "legacy").create()
    assert "parameter password" in legacy.edit(parameters={"host": "b"}).status.warnings[0]
    assert app.secret == {"host": "b", "password": "old"}
    stage.refused(422, "PATCH", legacy.path, {"spec": {"parameters": {"password": "new"}}})
    assert legacy.edit(parameters={"password": None}, parametersFrom=["keys"]).status.warnings == []


def test_no_new_broker_is_named_built_in(stage):
    stage.ok("PUT", "/policies/shop", {"allowBrokers": True})
    for path in ("/brokers/built-in", "brokers/built-in"):
        assert "metadata.name" in stage.refused(422, "PUT", path, {"spec": {"url": "https://broker.example"}})
