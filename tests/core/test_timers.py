"""Instances that delete themselves: the time to live and the recovery window."""

import pytest

from osb_platform.model.record import Caller
from tests.core.stage import DAY, HOUR, Handle
from tests.simulation.world import ALICE
from tests.support.broker import Reply

BOB = Caller("arn:aws:iam::111122223333:role/bob")


def test_it_goes_with_its_bindings_when_the_time_is_up(stage, broker):
    it = stage.instance().create(ttlSeconds=3 * DAY)
    app = stage.binding().create()
    assert (it.status.delete_at - it.view.metadata.created_at).total_seconds() == 3 * DAY
    stage.ok("PATCH", it.path, {"spec": {"parameters": {"size": 2}}}, BOB)
    stage.run(3 * DAY - 60)
    assert it.ready
    stage.run(180)
    assert (it.gone, app.gone, broker.things) == (True, True, {})
    fired = [event for event in it.history if event.type == "Requested"][-1]
    assert fired.message.startswith(f"Its time to live, which {ALICE.arn} set, has ended")
    assert fired.caller == ALICE.arn


def test_only_a_change_of_the_field_moves_the_time_and_that_sends_nothing(stage, broker):
    it = stage.instance().create(ttlSeconds=HOUR)
    first = it.status.delete_at
    stage.run(600)
    assert it.edit(parameters={"size": 2}, ttlSeconds=HOUR).status.delete_at == first
    assert 600 < (it.edit(ttlSeconds=HOUR + 1).status.delete_at - first).total_seconds() < 610
    assert it.edit(ttlSeconds=None).status.delete_at is None
    stage.run(DAY)
    assert (it.ready, broker.mutations) == (True, ["provision", "update"])


@pytest.mark.parametrize("state", ["failed", "disabled", "polling", "backing off"])
def test_it_goes_from_any_state(stage, broker, state):
    if state == "polling":
        broker.slow("provision", seconds=600)
    broker.script("provision", *{"failed": [Reply(400)], "backing off": [Reply(429)] * 100}.get(state, []))
    it = stage.instance().create(ttlSeconds=300, disabled=state == "disabled")
    stage.run(420)
    assert it.gone or it.state[0] == "Deleting"
    stage.until(lambda: it.gone, 2 * HOUR)
    assert broker.things == {}


@pytest.mark.parametrize("holder", ["instance", "binding"])
@pytest.mark.parametrize("noticed", [True, False], ids=["a worker saw the time", "no worker did"])
def test_a_timer_that_runs_out_under_protection_is_spent(stage, broker, holder, noticed):
    it, app = stage.instance().create(ttlSeconds=HOUR), stage.binding().create()
    protected = (it if holder == "instance" else app).edit(deletionProtection=True)
    assert "protection is on" in it.status.warnings[0]
    stage.sweeping = noticed
    stage.run(2 * HOUR)
    assert (it.status.attention_cause, it.status.delete_at, app.status.delete_at) == ("DeletionBlocked", None, None)
    assert ("DeletionBlocked" in stage.announced("orders")) == noticed
    assert [one.metadata.name for one in stage.ok("GET", "instances?attention=true").items] == ["orders"]
    lift = {"spec": {"deletionProtection": False}}
    assert stage.ok("PATCH", f"{protected.path}?dryRun=true", lift).losses == []
    stage.sweeping = True
    protected.edit(deletionProtection=False)
    stage.run(2 * HOUR)
    assert (it.works, app.works, broker.mutations) == (True, True, ["provision", "bind"])
    assert stage.announced("orders").count("DeletionBlocked") == 1
    assert "osb cancel-deletion instance orders -n shop" in it.status.attention
    assert (it.post("cancel-deletion").status.attention, it.view.spec.ttl_seconds) == (None, None)


def test_a_protected_binding_holds_the_timer_while_its_bind_is_parked(stage):
    it = stage.instance().create(ttlSeconds=600)
    stage.configure(paused=True)
    app = stage.binding().create(deletionProtection=True)
    stage.run(900)
    stage.configure(paused=False)
    stage.until(lambda: app.ready)
    assert (it.works, it.status.attention_cause) == (True, "DeletionBlocked")


def test_a_guest_sees_the_deadline_and_its_protection_does_not_hold_it(stage):
    stage.offer(metadata={"shareable": True})
    it = stage.instance().create(ttlSeconds=600, sharedWith=["lab"])
    spec = {"instance": "orders", "instanceNamespace": "shop", "deletionProtection": True}
    guest = Handle(stage, "bindings/app", spec, "lab").create()
    (shared,) = stage.ok("GET", "/namespaces/lab/shared-instances").items
    assert guest.status.delete_at == shared.delete_at == it.status.delete_at is not None
    stage.run(900)
    assert (it.gone, guest.gone) == (True, True)


def test_renew_starts_the_time_again_and_sends_nothing(stage, broker, orders):
    assert "no time to live" in stage.refused(409, "POST", f"{orders.path}/renew")
    first = orders.edit(ttlSeconds=HOUR).status.delete_at
    stage.run(600)
    assert 600 < (orders.post("renew").status.delete_at - first).total_seconds() < 610
    assert (orders.ready, broker.mutations) == (True, ["provision"])


def test_cancelling_ends_both_timers_and_clears_the_spec(stage):
    it = stage.instance().create(ttlSeconds=HOUR).delete("?afterSeconds=600").post("cancel-deletion")
    stage.run(2 * HOUR)
    assert (it.works, it.view.spec.ttl_seconds, it.status.delete_at, it.status.attention) == (True, None, None, None)
    assert "not being deleted" in stage.refused(409, "POST", f"{it.path}/cancel-deletion")


def test_an_adoption_starts_no_timer(stage, broker):
    broker.preload("old", "db-small-id")
    it = stage.instance(ttlSeconds=60).adopt("old")
    stage.run(600)
    assert (it.ready, it.view.spec.ttl_seconds, broker.mutations) == (True, None, [])


def test_an_instance_is_usable_in_its_recovery_window_and_says_how_to_keep_it(stage, broker, orders):
    app = stage.binding().create()
    orders.delete(f"?cascade=true&afterSeconds={HOUR}", BOB)
    late, status = stage.binding("late").create(), orders.status
    assert (orders.works, app.works, late.works, orders.view.metadata.deleted_at) == (True, True, True, None)
    assert (status.attention_cause, status.recoverable_until) == ("DeletionScheduled", status.delete_at)
    (scheduled,) = (event for event in orders.history if event.type == "DeletionScheduled")
    assert scheduled.message == status.attention
    assert "`osb cancel-deletion instance orders -n shop`" in status.attention
    assert "DeletionScheduled" in stage.announced("orders")
    stage.run(HOUR + 120)
    assert (orders.gone, broker.things) == (True, {})
    assert any(f"recovery window, which {BOB.arn} set" in event.message for event in orders.history)


def test_a_put_ends_the_window_and_leaves_the_time_to_live_and_a_patch_ends_neither(stage, broker):
    it = stage.instance(ttlSeconds=DAY).create()
    expires = it.status.delete_at
    assert it.delete("?afterSeconds=600").edit(sharedWith=[], deletionProtection=False).status.delete_at < expires
    status = it.create().status
    assert (status.delete_at, status.recoverable_until, status.attention) == (expires, None, None)
    assert "recovery window was ended" in [event for event in it.history if event.type == "Requested"][-1].message
    stage.run(HOUR)
    assert (it.works, broker.mutations) == (True, ["provision"])


def test_a_later_delete_never_postpones_the_window(stage, orders):
    first = orders.delete(f"?afterSeconds={HOUR}").status.delete_at
    stage.run(60)
    assert stage.ok("DELETE", f"{orders.path}?afterSeconds={HOUR}&dryRun=true").losses == []
    assert orders.delete(f"?afterSeconds={HOUR}").status.delete_at == first
    assert orders.delete("?afterSeconds=600").status.delete_at < first
    assert orders.delete().gone


def test_a_window_is_refused_where_a_delete_is(stage, orders):
    app, path = stage.binding().create(), f"{orders.path}?afterSeconds=60"
    assert "has bindings: app" in stage.refused(409, "DELETE", path)
    assert "is for instances" in stage.refused(422, "DELETE", f"{app.path}?afterSeconds=60")
    assert "interrupt" in stage.refused(422, "DELETE", f"{path}&interrupt=true")
    app.edit(deletionProtection=True)
    assert "deletionProtection" in stage.refused(409, "DELETE", f"{path}&cascade=true")
    app.edit("?confirm=true", disabled=True)
    assert "deletionProtection" in stage.refused(409, "DELETE", f"{path}&cascade=true")


def test_a_window_on_a_refused_deletion_sends_the_delete_again(stage, broker, orders):
    broker.script("deprovision", Reply(403))
    assert orders.delete().delete("?afterSeconds=600").gone


@pytest.mark.parametrize("policy", [{"maxInstances": 1}, {"maxInstancesByPlan": {"db/*": 1}}])
def test_it_counts_against_quotas_in_its_window_and_the_refusal_says_so(stage, orders, policy):
    stage.ok("PUT", "/policies/shop", policy)
    orders.delete("?afterSeconds=600")
    for query in ("", "?dryRun=true"):
        refusal = stage.refused(409, "PUT", f"instances/next{query}", {"spec": {"offering": "db", "plan": "small"}})
        assert "That includes 1 in a recovery window" in refusal


def test_cancelling_a_refused_deletion_calls_the_time_off(stage, broker):
    broker.always("deprovision", Reply(403))
    it = stage.instance().create(ttlSeconds=60)
    stage.run(180)
    assert it.state == ("Failed", "DeleteRefused")
    it.post("cancel-deletion")
    stage.run(HOUR)
    assert (it.ready, it.status.delete_at, len(broker.seen("deprovision"))) == (True, None, 1)


def test_so_does_cancelling_one_that_was_asked_for_before_the_time_was_up(stage, broker):
    broker.script("deprovision", Reply(403))
    it = stage.instance().create(ttlSeconds=HOUR).delete()
    stage.run(2 * HOUR)
    it.post("cancel-deletion")
    stage.run(HOUR)
    assert it.works
