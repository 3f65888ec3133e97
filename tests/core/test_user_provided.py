"""The built-in broker's `user-provided`: credentials for a service that no broker manages."""

import pytest

from tests.core.stage import DAY, HOUR, Handle
from tests.support.broker import offering

RENAME = [{"rename": {"from": "password", "to": "PASSWORD"}}]


@pytest.fixture
def legacy(stage):
    stage.input("login", {"password": "first-marker"})
    spec = {
        "offering": "user-provided",
        "parameters": {"host": "a"},
        "parametersFrom": ["login"],
        "sharedWith": ["lab"],
    }
    return Handle(stage, "instances/legacy", spec).create()


@pytest.fixture
def apps(stage, legacy):
    guest = Handle(stage, "bindings/far", {"instance": "legacy", "instanceNamespace": "shop"}, "lab")
    return stage.binding("app", "legacy").create(), guest.create(secretTransforms=RENAME)


def test_its_bindings_hold_its_parameters_and_no_broker_is_asked(stage, broker, legacy, apps):
    assert [app.secret for app in apps] == [
        {"host": "a", "password": "first-marker"},
        {"host": "a", "PASSWORD": "first-marker"},
    ]
    assert (legacy.status.broker, legacy.status.plan, apps[1].status.offering) == (
        "built-in",
        "default",
        "user-provided",
    )
    stage.run(2 * DAY)
    assert [(it.ready, it.status.drift, it.status.warnings) for it in (legacy, *apps)] == [(True, None, [])] * 3
    assert not stage.items_with("marker")
    legacy.delete("?cascade=true")
    assert (legacy.gone, [request.verb for request in broker.requests]) == (True, ["catalog"])
    assert "nothing was revoked" in apps[0].history[-1].message


def test_an_update_or_a_retry_after_its_secret_changed_rewrites_every_secret(stage, legacy, apps):
    legacy.edit(parameters={"host": "b"})
    assert [app.secret["host"] for app in apps] == ["b", "b"]
    stage.input("login", {"password": "second"})
    assert stage.binding("new", "legacy").create().secret["password"] == "first-marker"
    legacy.post("retry")
    legacy.post("retry")
    assert [app.secret for app in apps] == [{"host": "b", "password": "second"}, {"host": "b", "PASSWORD": "second"}]
    assert [stage.announced(app.name).count("BindingRotated") for app in apps] == [2, 2]
    assert [(app.ready, app.status.previous, app.status.warnings) for app in apps] == [(True, [], [])] * 2


def test_no_binding_looks_settled_between_the_update_and_its_new_secret(stage, legacy, apps):
    stage.ok("PATCH", legacy.path, {"spec": {"parameters": {"host": "b"}}})
    for _ in range(200):
        stage.run(0.005)
        assert not [app for app in apps if legacy.ready and app.ready and app.secret["host"] == "a"]
    assert all(app.ready for app in apps)


def test_a_binding_that_is_read_before_its_instance_does_not_look_settled(stage, legacy, apps, monkeypatch):
    """A GET reads the binding and then the instance. The binding may take up the update between the two reads."""
    [stale] = [item for item in stage.table.items() if item.key == ("Binding#shop", "app")]
    legacy.edit(parameters={"host": "b"})
    get = stage.table.get
    monkeypatch.setattr(stage.table, "get", lambda key: stale if key == stale.key else get(key))
    assert apps[0].state == ("Updating", "Accepted")


def test_a_rotation_says_that_it_revokes_nothing(apps):
    assert "nothing was revoked" in apps[0].post("rotate").status.warnings[0]


def test_a_secret_that_was_recreated_or_is_missing(stage, legacy):
    stage.vault.delete("osb/namespaces/shop/inputs/login")
    stage.redeploy()
    app = stage.binding("app", "legacy").create()
    assert (app.state, "login" in app.status.message) == (("Creating", "SecretUnavailable"), False)
    stage.input("login", {"password": "anew"})
    stage.until(lambda: app.ready)
    assert app.secret["password"] == "anew"
    assert "spec.parameters" in stage.refused(
        422, "PUT", "bindings/x", {"spec": {"instance": "legacy", "parameters": {"a": 1}}}
    )


def test_it_is_in_the_marketplace_and_is_no_broker_and_wins_unless_another_is_named(stage, broker, legacy):
    assert [each.metadata.name for each in stage.ok("GET", "/brokers").items] == ["main"]
    stage.offer(offering("user-provided", ["default"]))
    offered = [(entry.broker, entry.name) for entry in stage.ok("GET", "offerings").items if not entry.removed]
    assert offered == [("main", "user-provided"), ("built-in", "user-provided")]
    assert Handle(stage, "instances/ours", {"offering": "user-provided"}).create().status.broker == "built-in"
    assert broker.mutations == []
    assert Handle(stage, "instances/theirs", {"offering": "user-provided", "broker": "main"}).create().works


def test_a_policy_and_a_paused_deployment_hold_for_it_too(stage):
    stage.ok("PUT", "/policies/lab", {"allowedPlans": ["db"]})
    assert "allowedPlans" in stage.refused(
        422, "PUT", "/namespaces/lab/instances/x", {"spec": {"offering": "user-provided", "plan": "default"}}
    )
    assert stage.ok("PUT", "/policies/lab", {"allowedPlans": ["user-provided"]}).warnings == []
    stage.redeploy(paused=True)
    it = Handle(stage, "instances/x", {"offering": "user-provided"}).create()
    assert it.state == ("Pending", "Paused")
    stage.redeploy()
    stage.run(HOUR)
    assert it.ready


def test_its_status_never_says_that_a_broker_is_being_asked(stage):
    written = []
    stage.observers.append(lambda changes: written.extend(new.body for _, new in changes if new))
    Handle(stage, "instances/plain", {"offering": "user-provided"}).create()
    stage.binding("app", "plain").create()
    assert ("no broker to ask" in str(written), "Asking the broker" in str(written)) == (True, False)
