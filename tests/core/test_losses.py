"""Every write has a dry run that names what it destroys, and a token that holds it to that."""

import json
from urllib.parse import quote

import pytest

from osb_platform.api.inputs import WriteQuery
from osb_platform.api.routes import ROUTES
from tests.core.stage import DAY, HOUR, Handle
from tests.support.broker import Reply

DATA, ACCESS, RECORD = "DataDestroyed", "CredentialsRevoked", "RecordForgotten"
GUEST = {"instance": "orders", "instanceNamespace": "shop"}


@pytest.fixture
def estate(stage):
    """`orders`, with the binding `app` and two bindings of the namespace `lab`."""
    stage.offer(metadata={"shareable": True})
    orders = stage.instance().create(sharedWith=["lab"])
    stage.binding().create()
    for name in ("private-one", "private-two"):
        Handle(stage, f"bindings/{name}", GUEST, "lab").create()
    return orders


def dry_run(stage, request, spec=None):
    method, path = request.split()
    writes = stage.writes
    answer = stage.ok(method, f"{path}{'&' if '?' in path else '?'}dryRun=true", spec and {"spec": spec})
    assert stage.writes == writes
    return answer


def summary(stage, answer):
    """Whether it needs consent; and each loss as its name or count, its effect, and the seconds until then."""
    return answer.needs_consent, [
        (loss.name or loss.count, loss.effect, loss.at and round(loss.at.timestamp() - stage.clock.time, -1))
        for loss in answer.losses
    ]


def everything(seconds=None):
    return [("orders", DATA, seconds), ("app", ACCESS, seconds), (2, ACCESS, seconds)]


def test_every_write_takes_a_dry_run_and_a_token():
    assert [r.path for r in ROUTES if r.method != "GET" and not issubclass(r.query, WriteQuery)] == []


@pytest.mark.parametrize(
    ("request_", "spec", "asks", "losses"),
    [
        ("DELETE instances/orders?cascade=true", None, True, everything()),
        ("DELETE instances/orders?cascade=true&afterSeconds=600", None, True, everything(600)),
        ("PATCH instances/orders", {"ttlSeconds": 60}, True, everything(60)),
        ("PATCH instances/orders", {"ttlSeconds": 60, "deletionProtection": True}, False, []),
        ("PATCH instances/orders?cascade=true", {"sharedWith": []}, True, [(2, ACCESS, None)]),
        ("PUT instances/orders?cascade=true", {"offering": "db", "plan": "small"}, True, [(2, ACCESS, None)]),
        ("PATCH instances/orders", {"plan": "large", "parameters": {"size": 1}}, False, []),
        ("POST instances/orders/abandon?cascade=true", None, True, [(n, RECORD, None) for n in ("orders", "app", 2)]),
        ("POST instances/orders/retry", None, False, []),
        ("POST instances/orders/check", None, False, []),
        ("DELETE bindings/app", None, True, [("app", ACCESS, None)]),
        ("DELETE /namespaces/lab/bindings/private-one", None, True, [("private-one", ACCESS, None)]),
        ("PATCH bindings/app", {"disabled": True}, True, [("app", ACCESS, None)]),
        ("POST bindings/app/abandon", None, True, [("app", RECORD, None)]),
        ("POST bindings/app/rotate", None, False, [("app", ACCESS, 2 * DAY)]),
        ("POST bindings/app/rotate?overlapSeconds=0", None, False, [("app", ACCESS, None)]),
        ("PUT instances/new", {"offering": "db", "plan": "small", "ttlSeconds": 600}, False, [("new", DATA, 600)]),
        ("PUT bindings/new", {"instance": "orders"}, False, []),
        ("POST /brokers/main/sync", None, False, []),
    ],
)
def test_the_losses_of_each_request_and_that_its_token_is_accepted(stage, estate, request_, spec, asks, losses):
    answer = dry_run(stage, request_, spec)
    assert summary(stage, answer) == (asks, losses)
    assert "private-" not in answer.model_dump_json() or "/lab/" in request_
    stage.run(30)  # the user reads the list
    method, path = request_.split()
    path, body = f"{path}{'&' if '?' in path else '?'}lossesToken=", spec and {"spec": spec}
    assert "no longer those of the dry run" in stage.refused(409, method, f"{path}another", body)
    assert "losses" not in stage.ok(method, path + answer.losses_token, body).model_dump()


def test_a_loss_as_the_api_spells_it(stage, estate):
    own, _, guests = dry_run(stage, "DELETE instances/orders?cascade=true").model_dump(mode="json")["losses"]
    message = "instance shop/orders: all its data is destroyed"
    assert own == {
        "kind": "Instance",
        "namespace": "shop",
        "name": "orders",
        "effect": DATA,
        "at": None,
        "message": message,
    }
    message = "2 bindings of namespace lab to instance shop/orders: the credentials stop working"
    assert guests == {
        "kind": "Binding",
        "namespace": "lab",
        "count": 2,
        "effect": ACCESS,
        "at": None,
        "message": message,
    }
    assert estate.id in dry_run(stage, "POST instances/orders/abandon?cascade=true").losses[0].message


@pytest.mark.parametrize(
    ("request_", "spec", "asks", "losses"),
    [
        ("PATCH instances/orders", {"ttlSeconds": 60}, True, everything(60)),
        ("PATCH instances/orders", {"ttlSeconds": DAY}, False, everything(DAY)),
        ("POST instances/orders/renew", None, False, everything(HOUR)),
        ("PATCH instances/orders", {"ttlSeconds": None}, False, []),
        ("PATCH instances/orders", {"parameters": {"size": 1}}, False, []),
        ("POST instances/orders/cancel-deletion", None, False, []),
        ("PUT bindings/new", {"instance": "orders"}, False, [("new", ACCESS, HOUR - 600)]),
        ("PUT /namespaces/lab/bindings/new", GUEST, False, [("new", ACCESS, HOUR - 600)]),
        ("DELETE instances/orders?cascade=true", None, True, everything()),
        (f"DELETE instances/orders?cascade=true&afterSeconds={DAY}", None, True, everything(3000)),
    ],
)
def test_under_a_running_timer_only_a_new_or_nearer_loss_needs_consent(stage, estate, request_, spec, asks, losses):
    estate.edit(ttlSeconds=HOUR)
    stage.run(600)
    assert summary(stage, dry_run(stage, request_, spec)) == (asks, losses)


@pytest.mark.parametrize("path", ["instances/orders", "bindings/app"])
def test_lifting_protection_while_a_timer_runs_is_a_new_loss(stage, estate, path):
    stage.ok("PATCH", path, {"spec": {"deletionProtection": True}})
    estate.edit(ttlSeconds=HOUR)
    assert summary(stage, dry_run(stage, f"PATCH {path}", {"deletionProtection": False})) == (True, everything(HOUR))
    stage.run(2 * HOUR)
    stage.ok("PATCH", path, {"spec": {"deletionProtection": False}})
    assert summary(stage, dry_run(stage, "POST instances/orders/renew")) == (True, everything(HOUR))


@pytest.mark.parametrize("meanwhile", ["a binding", "a guest", "a new instance", "a stack"])
def test_the_token_is_refused_once_the_losses_differ(stage, broker, estate, meanwhile):
    if meanwhile == "a new instance":
        estate.delete("?cascade=true")
        stage.until(lambda: estate.gone)
        estate.create()
    token = dry_run(stage, "DELETE instances/orders?cascade=true").losses_token
    if meanwhile == "a new instance":
        estate.delete().create()
    elif meanwhile == "a stack":
        stage.ok("PATCH", estate.path, {"metadata": {"owner": {"stackId": "arn:stack/web/1", "logicalId": "Db"}}})
    else:
        Handle(stage, "bindings/late", GUEST, "lab" if meanwhile == "a guest" else "shop").create()
    assert "They are now" in stage.refused(409, "DELETE", f"{estate.path}?cascade=true&lossesToken={token}")


def test_the_token_outlasts_other_changes_and_a_repeat_is_safe(stage, estate):
    path = f"{estate.path}?cascade=true"
    token = dry_run(stage, f"DELETE {path}").losses_token
    stage.ok("PATCH", estate.path, {"spec": {"parameters": {"size": 3}}, "metadata": {"labels": {"team": "a"}}})
    stage.run(5)
    for _ in range(2):
        assert stage.ok("DELETE", f"{path}&lossesToken={token}").metadata.deleted_at


def test_a_token_for_a_longer_timer_does_not_start_one_that_was_cancelled(stage, orders):
    body = {"spec": {"ttlSeconds": HOUR}}
    token = dry_run(stage, f"PATCH {orders.edit(ttlSeconds=60).path}", body["spec"]).losses_token
    orders.post("cancel-deletion")
    stage.refused(409, "PATCH", f"{orders.path}?lossesToken={token}", body)


def test_a_refused_deletion_is_named_again_and_only_a_new_delete_asks(stage, broker, orders):
    broker.script("deprovision", Reply(403))
    orders.delete()
    assert summary(stage, dry_run(stage, "DELETE instances/orders")) == (True, [("orders", DATA, None)])
    assert summary(stage, dry_run(stage, "POST instances/orders/retry")) == (False, [("orders", DATA, None)])


def test_where_nothing_exists_at_the_broker_only_the_record_is_lost(stage, broker):
    broker.script("provision", Reply(400))
    stage.instance("failed").create()
    stage.instance("off").create(disabled=True)
    stage.binding("idle", instance="off").create(disabled=True)
    Handle(stage, "instances/given", {"offering": "user-provided", "parameters": {"host": "db"}}).create()
    stage.binding(instance="given").create()
    for name, names in (("failed", ["failed"]), ("off", ["off", "idle"]), ("given", ["given", "app"])):
        lost = [(each, RECORD, None) for each in names]
        assert summary(stage, dry_run(stage, f"DELETE instances/{name}?cascade=true")) == (True, lost)
    assert dry_run(stage, "POST bindings/app/rotate").losses == []
    assert dry_run(stage, "PATCH instances/given", {"parameters": {"host": "other"}}).losses == []
    assert dry_run(stage, "PATCH instances/failed", {"disabled": True}).losses == []


def test_old_credentials(stage, broker, orders):
    app = stage.binding().create(rotation={"retire": "manual"})
    assert dry_run(stage, "POST bindings/app/rotate").losses == []
    app.post("rotate")
    assert summary(stage, dry_run(stage, "POST bindings/app/retire")) == (True, [("app", ACCESS, None)])
    assert "all older ones" in dry_run(stage, "POST bindings/app/rotate?overlapSeconds=0").losses[0].message
    broker.preload("current", "db-small-id", orders.id)
    adoption = {"kind": "Binding", "namespace": "shop", "name": "old", "spec": {"instance": "orders"}}
    adoption |= {"externalId": "current", "previous": [{"externalId": "earlier", "retireAt": stage.iso(600)}]}
    answer = stage.ok("POST", "/adoptions?dryRun=true", adoption)
    assert summary(stage, answer) == (False, [("old", ACCESS, 600)])
    stage.run(30)
    stage.ok("POST", f"/adoptions?lossesToken={answer.losses_token}", adoption)


def test_an_instance_can_be_judged_before_its_bindings_are_disabled(stage, orders):
    app, body = stage.binding().create(), {"spec": {"disabled": True}}
    assert "dry runs only" in stage.refused(422, "PATCH", f"{orders.path}?bindingsDisabled=true", body)
    answer = dry_run(stage, f"PATCH {orders.path}?bindingsDisabled=true", body["spec"])
    assert summary(stage, answer) == (True, [("orders", DATA, None)])
    app.edit(disabled=True)
    assert orders.edit(f"?lossesToken={answer.losses_token}", disabled=True).status.phase == "Disabled"


@pytest.mark.parametrize("assumption", ["guestsDisabled=lab", "bindingsUnprotected=true"])
def test_a_real_request_assumes_nothing(stage, orders, assumption):
    assert "dry runs only" in stage.refused(422, "PATCH", f"{orders.path}?{assumption}", {"spec": {"ttlSeconds": 60}})


def test_a_timer_can_be_judged_together_with_the_lifting_of_its_bindings_protection(stage, orders):
    stage.binding().create(deletionProtection=True)
    assert summary(stage, dry_run(stage, f"PATCH {orders.path}", {"ttlSeconds": 60})) == (False, [])
    answer = dry_run(stage, f"PATCH {orders.path}?bindingsUnprotected=true", {"ttlSeconds": 60})
    assert summary(stage, answer) == (True, [("orders", DATA, 60), ("app", ACCESS, 60)])


def test_brokers_and_policies(stage, orders):
    assert "has instances" in stage.refused(409, "DELETE", "/brokers/main?dryRun=true")
    orders.delete()
    assert summary(stage, dry_run(stage, "DELETE /brokers/main")) == (True, [("main", RECORD, None)])
    answer = stage.ok("PUT", "/policies/shop?dryRun=true", {"maxInstances": 1})
    assert (answer.max_instances, answer.losses, stage.call("GET", "/policies/shop")[0]) == (1, [], 404)
    stage.ok("PUT", f"/policies/shop?lossesToken={answer.losses_token}", answer.model_dump(mode="json"))
    answer = dry_run(stage, "DELETE /policies/shop")
    assert summary(stage, answer) == (True, [("shop", RECORD, None)])
    stage.refused(409, "DELETE", "/policies/shop?lossesToken=another")
    stage.ok("DELETE", f"/policies/shop?lossesToken={answer.losses_token}")
    assert dry_run(stage, "DELETE /policies/shop").losses == []


def test_a_viewer_gets_the_same_answer_over_get(stage, estate):
    spec = {"offering": "db", "plan": "small", "ttlSeconds": 60}
    for query, request_, body in (
        ("delete=true&cascade=true&afterSeconds=60", "DELETE instances/orders?cascade=true&afterSeconds=60", None),
        (f"patch={quote(json.dumps(spec))}", "PATCH instances/orders", spec),
        (f"put={quote(json.dumps(spec))}&cascade=true", "PUT instances/orders?cascade=true", spec),
    ):
        writes = stage.writes
        answer, same = stage.ok("GET", f"instances/orders/dry-run?{query}"), dry_run(stage, request_, body)
        assert (answer.losses, answer.losses_token, stage.writes) == (same.losses, same.losses_token, writes)
    assert "exactly one" in stage.refused(422, "GET", "instances/orders/dry-run")
    assert "not JSON" in stage.refused(400, "GET", "instances/orders/dry-run?patch=%7B")


def test_guests_are_counted_by_their_instance_when_the_request_is_for_a_binding(stage, estate):
    stage.binding().edit(deletionProtection=True)
    estate.edit(ttlSeconds=HOUR)
    guests = dry_run(stage, "PATCH bindings/app", {"deletionProtection": False}).losses[-1]
    assert guests.message.startswith("2 bindings of namespace lab to instance shop/orders: ")


def test_a_recovery_window_needs_consent_even_if_a_time_to_live_ends_first(stage, estate):
    """The time to live may yet be renewed or removed, and the window then deletes the instance."""
    estate.edit(ttlSeconds=HOUR)
    query = f"?cascade=true&afterSeconds={DAY}"
    answer = dry_run(stage, f"DELETE instances/orders{query}")
    assert summary(stage, answer) == (True, everything(HOUR))
    estate.delete(f"{query}&lossesToken={answer.losses_token}")
    assert summary(stage, dry_run(stage, f"DELETE instances/orders{query}")) == (False, [])


def test_a_binding_that_is_about_to_be_abandoned_cannot_be_reported_as_unbound(stage, estate):
    stage.ok("POST", f"{estate.path}/abandon?cascade=true")
    assert "cannot be revoked" in stage.refused(409, "DELETE", "bindings/app")
