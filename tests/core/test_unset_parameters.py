"""A parameter that is removed from the spec is reset at the broker, or the status says that it was not."""

import pytest

from tests.core.stage import DAY, HOUR, Handle
from tests.core.test_update_parameters import offer, sent
from tests.support.broker import Hang, Reply

TLS = {"properties": {"on": {"type": "boolean", "default": False}, "version": {"default": 13}, "cipher": {}}}
SCHEMA = {"properties": {"public": {"type": "boolean", "default": False}, "gb": {"type": "integer"}, "tls": TLS}}
GIVEN = {"site": "north", "gb": 1, "public": True}


@pytest.fixture(autouse=True)
def _schemas(stage):
    offer(stage, update=SCHEMA)


@pytest.fixture
def orders(stage):
    return stage.instance().create(parameters=GIVEN)


def held(broker, instance):
    return broker.things[instance.id].body["parameters"]


def refusal(stage, instance, **spec):
    return stage.refused(409, "PATCH", instance.path, {"spec": spec})


def test_the_default_is_sent_alone(broker, orders):
    assert orders.edit(parameters={"public": None}).ready
    assert (sent(broker), orders.status.warnings) == ([{"public": False}], [])
    assert held(broker, orders) == GIVEN | {"public": False}


def test_a_put_that_leaves_a_key_out_unsets_it(stage, broker, orders):
    assert orders.create(parameters={"site": "north", "gb": 1}).ready
    assert sent(broker) == [{"public": False}]
    body = {"spec": {"offering": "db", "plan": "small", "parameters": {"site": "north"}}}
    assert "gb cannot be unset" in stage.refused(409, "PUT", f"{orders.path}?dryRun=true", body)


def test_with_no_default_it_is_refused_and_confirm_forgets_it_with_a_warning(stage, broker, orders):
    assert "gb cannot be unset" in refusal(stage, orders, parameters={"gb": None, "public": None})
    assert orders.edit("?confirm=true", parameters={"gb": None}).ready
    assert (sent(broker), held(broker, orders)["gb"]) == ([], 1)
    orders.edit(parameters={"public": False})
    assert ["may still have a value for gb," in warning for warning in orders.status.warnings] == [True]
    assert "site cannot be unset" in refusal(stage, orders, parameters={"site": None})
    assert orders.edit(parameters={"gb": 2}).status.warnings == []


def test_a_confirmed_removal_does_not_hold_up_the_next_edit(stage, broker, orders):
    stage.configure(paused=True)
    orders.edit("?confirm=true", parameters={"gb": None, "public": None}).edit(parameters={"site": "south"})
    stage.configure(paused=False)
    stage.until(lambda: orders.ready)
    assert (sent(broker), len(orders.status.warnings)) == ([{"public": False, "site": "south"}], 1)


@pytest.mark.parametrize(
    ("create", "update", "expected"),
    [
        ({"properties": {"gb": {"default": 5}}}, None, [{"gb": 5}]),
        ({"properties": {"gb": {"default": 5}}}, {"properties": {"gb": {}}}, [{"gb": 5}]),
        ({"properties": {"gb": {"default": 5}}}, {"properties": {"gb": {"default": 7}}}, [{"gb": 7}]),
        (None, {"properties": {"gb": {"$ref": "#/$defs/gb"}}, "$defs": {"gb": {"default": None}}}, [{"gb": None}]),
        ({"properties": {"gb": {"default": 1}}}, {"properties": {"other": {}}}, []),
        ({"properties": {"gb": {"default": 5}}}, {"properties": {"other": {}}}, None),
        (None, {"properties": {"gb": {"type": "integer", "default": ""}}}, None),
        (None, {"oneOf": [{"properties": {"gb": {"default": n, "const": n}}} for n in (5, 7)]}, None),
    ],
    ids=["create's", "both list it", "update's", "null", "the same", "create-only", "invalid", "ambiguous"],
)
def test_which_default_counts(stage, broker, create, update, expected):
    offer(stage, create, update)
    orders = stage.instance().create(parameters={"gb": 1})
    if expected is None:
        assert "gb cannot be unset" in refusal(stage, orders, parameters={"gb": None})
    else:
        assert orders.edit(parameters={"gb": None}).ready
        assert (sent(broker), orders.status.warnings) == (expected, [])


def test_the_administrators_default_comes_before_the_schemas(stage, broker):
    stage.configure(defaultParameters={"db": {"public": True, "gb": 9}})
    orders = stage.instance().create(parameters={"public": False, "gb": 1})
    assert orders.edit(parameters={"public": None, "gb": None}).ready
    assert sent(broker) == [{"gb": 9, "public": True}]


def test_nested_keys(stage, broker):
    orders = stage.instance().create(parameters={"tls": {"on": True, "version": 12, "cipher": "a"}})
    orders.edit(parameters={"tls": {"version": None}})
    assert sent(broker) == [{"tls": {"on": True, "version": 13, "cipher": "a"}}]
    assert "tls.cipher cannot" in refusal(stage, orders, parameters={"tls": {"cipher": None}})
    assert "tls.cipher cannot" in refusal(stage, orders, parameters={"tls": None})
    assert "tls.cipher" in orders.edit("?confirm=true", parameters={"tls": None}).status.warnings[0]
    assert sent(broker)[1:] == [{"tls": {"on": False}}]


def test_an_objects_own_default_covers_its_keys(stage, broker):
    offer(stage, update={"properties": {"tags": {"default": {}}, "limits": {"default": {"cpu": 1, "gb": 2}}}})
    orders = stage.instance().create(parameters={"tags": {"a": "b"}, "limits": {"cpu": 4, "gb": 8}})
    assert orders.edit(parameters={"tags": None, "limits": {"cpu": None}}).ready
    assert sent(broker) == [{"tags": {}, "limits": {"cpu": 1, "gb": 8}}]


def test_a_secret_that_leaves_the_spec_takes_its_keys_along(stage, broker):
    stage.input("flags", {"public": True})
    stage.input("keys", {"token": "a long secret"})
    orders = stage.instance().create(parametersFrom=["flags", "keys"])
    assert orders.edit(parametersFrom=["keys"]).ready
    assert sent(broker) == [{"public": False}]
    assert "token cannot be unset" in refusal(stage, orders, parametersFrom=[])
    assert orders.edit(parametersFrom=[], parameters={"token": "plain"}).status.warnings == []


@pytest.mark.parametrize("how", ["edited", "swapped"])
def test_only_the_worker_sees_a_key_leave_a_secret(stage, broker, how):
    stage.input("keys", {"token": "a long secret", "admin": {"hidden-name": 1, "user": "a"}})
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.input("keys" if how == "edited" else "other", {"admin": {"user": "a"}})
    orders.post("retry") if how == "edited" else orders.edit(parametersFrom=["other"])
    assert (orders.state, sent(broker)) == (("Failed", "CannotUnset"), [])
    assert "admin, token cannot be unset" in orders.status.message
    assert orders.post("retry?confirm=true").ready
    assert "admin, token" in orders.status.warnings[0]
    assert not stage.items_with("hidden-name")
    stage.input("keys" if how == "edited" else "other", {})
    assert orders.post("retry").state == ("Failed", "CannotUnset")


def test_a_nested_key_that_leaves_a_secret_is_reset(stage, broker):
    stage.input("keys", {"tls": {"cipher": "marker", "version": 12}})
    orders = stage.instance().create(parametersFrom=["keys"])
    stage.input("keys", {"tls": {"cipher": "marker"}})
    stage.ok("POST", f"{orders.path}/retry")
    stage.observers.append(
        lambda changes: [pytest.fail("stored") for _, new in changes if new and "marker" in new.body]
    )
    stage.run(1)
    assert sent(broker) == [{"tls": {"cipher": "marker", "version": 13}}]


def test_a_key_can_move_into_a_listed_secret_once_a_check_has_seen_that_change(stage, broker):
    stage.input("keys", {"token": "a long secret"})
    orders = stage.instance().create(parameters={"gb": 1}, parametersFrom=["keys"])
    stage.input("keys", {"token": "a long secret", "gb": 1})
    assert orders.post("check").edit(parameters={"gb": None}).ready
    assert (sent(broker), orders.status.warnings) == ([], [])


def test_what_an_uncertain_update_may_have_set_is_reset_too(stage, broker):
    orders = stage.instance().create(parameters={"tls": {"on": True}})
    broker.script("update", Reply(201, lands=True))
    orders.edit(parameters={"public": True, "tls": {"version": 12}})
    assert orders.edit(parameters={"public": None, "tls": {"version": None}}).ready
    assert held(broker, orders) == {"public": False, "tls": {"on": True, "version": 13}}
    broker.script("update", Reply(201, lands=True))
    orders.edit(parameters={"gb": 2})
    assert "gb cannot be unset" in refusal(stage, orders, parameters={"gb": None})
    assert orders.edit("?confirm=true", parameters={"gb": None}).ready
    stage.run(HOUR)
    assert (len(sent(broker)), len(orders.status.warnings)) == (4, 1)


def test_a_key_that_was_refused_can_be_taken_back(broker, orders):
    broker.script("update", Reply(400))
    assert orders.edit(parameters={"extra": 1}).edit(parameters={"extra": None}).ready
    assert orders.status.warnings == []


def test_the_request_in_flight_counts(stage, broker):
    broker.script("provision", Hang(lands=True))
    orders = stage.instance().create(parameters=GIVEN)
    assert "gb cannot be unset" in refusal(stage, orders, parameters={"gb": None})


@pytest.mark.parametrize("replaces", [True, False])
def test_with_all_the_rest_is_sent_and_the_warning_stays_unless_the_broker_shows_it_gone(stage, broker, replaces):
    stage.configure(updateParameters="all")
    broker.reports_parameters, broker.replacing = True, {"db-id"} if replaces else set()
    orders = stage.instance().create(parameters=GIVEN)
    assert orders.edit(parameters={"gb": None, "public": None}).ready
    assert sent(broker) == [{"site": "north", "public": False}]
    assert bool(orders.status.warnings) == ("gb" in held(broker, orders)) == (not replaces)


def test_a_user_provided_instance_simply_loses_the_key(stage):
    legacy = Handle(stage, "instances/legacy", {"offering": "user-provided"}).create(parameters={"host": "a", "b": 1})
    app = stage.binding("app", "legacy").create()
    assert legacy.edit(parameters={"b": None}).status.warnings == []
    assert app.secret == {"host": "a"}


def test_a_check_names_what_the_broker_has_dropped_and_a_retry_sends_it_again(stage, broker, orders):
    broker.reports_parameters = True
    orders.edit(plan="large")
    held(broker, orders).clear()
    stage.run(DAY + HOUR)
    assert ["value for gb, public, site." in warning for warning in orders.status.warnings] == [True]
    assert "value for public, site." in orders.edit(parameters={"gb": 2}).status.warnings[0]
    assert orders.post("retry").post("check").status.warnings == []
    assert sent(broker) == [None, {"gb": 2}, {"public": True, "site": "north"}]


@pytest.mark.parametrize(
    ("reported", "named"),
    [
        ({"gb": "1", "tls": {"on": "true", "added": 1}, "zones": [{"id": 1.0, "added": 1}], "added": 1}, None),
        ({"gb": 2, "tls": {"on": True}, "zones": [{"id": 1}], "password": "***"}, "gb"),
        ({"gb": 1, "tls": {}, "zones": []}, "tls, zones"),
        (None, None),
    ],
)
def test_a_broker_may_add_defaults_keep_text_and_withhold_secrets(stage, broker, reported, named):
    orders = stage.instance().create(parameters={"gb": 1, "tls": {"on": True}, "zones": [{"id": 1}], "password": "x"})
    broker.always("get_instance", Reply(200, {"parameters": reported}))
    warnings = orders.post("check").status.warnings
    assert [f"value for {named}." in warning for warning in warnings] == ([True] if named else [])
