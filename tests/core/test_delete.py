"""Deprovision and unbind, orphan mitigation, and deletes that meet an operation under way."""

import pytest

from tests.core.stage import DAY, HOUR
from tests.simulation.world import Unreachable
from tests.support.broker import BUSY, Drop, Hang, Reply, offering


@pytest.mark.parametrize("reply", [Reply(200, b"OK", lands=True), Reply(410, b"", lands=True), Reply(404, lands=True)])
def test_gone_whatever_the_body(stage, broker, it, reply):
    stage.configure(extraGoneStatuses=[404])
    broker.script(it.deletes, reply)
    assert it.create().delete().gone
    assert stage.announced(it.name) == ["ResourceReady", "ResourceDeleted"]
    assert it.history[-1].type == "ResourceDeleted"


def test_the_plan_sent_is_the_one_applied(stage, broker, orders):
    app = stage.binding().create()
    orders.edit(plan="large")
    broker.script("update", Reply(400))
    orders.edit(plan="small")
    app.delete()
    orders.delete()
    assert [request.query["plan_id"] for request in broker.seen("unbind", "deprovision")] == ["db-large-id"] * 2


@pytest.mark.parametrize("final", [None, Reply(410, lands=True)])
def test_an_asynchronous_delete(stage, broker, it, final):
    broker.slow(it.deletes, seconds=1.5)
    broker.script("poll", None, final)
    it.create().delete()
    assert (it.status.phase, it.status.usable) == ("Deleting", False)
    stage.run(3)
    assert it.gone
    assert it.seen() == [it.creates, it.deletes, "poll", "poll"]


@pytest.mark.parametrize("poll", [Reply(200, {"state": "failed"}), Reply(400), Reply(404)])
def test_a_delete_that_fails_or_is_forgotten_is_sent_again(stage, broker, it, poll):
    broker.script(it.deletes, Reply(202))
    broker.script("poll", poll)
    it.create().delete()
    stage.run(4)
    assert it.gone
    assert it.seen() == [it.creates, it.deletes, "poll", it.deletes]


def test_a_delete_that_outlasts_the_deadline_is_sent_again(stage, broker, it):
    stage.configure(operationTimeoutSeconds=20)
    broker.script(it.deletes, Reply(202))
    broker.always("poll", Reply(200, {"state": "in progress"}))
    it.create().delete()
    stage.run(25)
    assert it.gone


@pytest.mark.parametrize("reply", [BUSY, Reply(401), Reply(500), Reply(204, b""), Hang(), Unreachable()])
def test_a_delete_goes_on_without_end_and_is_reported_once_as_stuck(stage, broker, it, reply):
    stage.configure(operationTimeoutSeconds=60)
    broker.always(it.deletes, reply)
    it.create().delete()
    stage.run(HOUR - 10)
    assert "DeletionStuck" not in stage.announced(it.name)
    stage.run(8 * HOUR)
    assert it.status.phase == "Deleting"
    assert stage.announced(it.name).count("DeletionStuck") == 1
    assert stage.metrics["StuckDeletions"] > 8
    broker.heal()
    stage.run(1300)
    assert it.gone


@pytest.mark.parametrize("status", [403, 422, 404, 302])
@pytest.mark.parametrize("again", ["retry", "delete"])
def test_a_refused_delete_keeps_everything_until_the_user_asks_again(stage, broker, it, status, again):
    broker.script(it.deletes, Reply(status, {"description": "It holds data"}))
    it.create().delete()
    stage.run(DAY)
    assert (it.state, it.status.usable) == (("Failed", "DeleteRefused"), True)
    assert "It holds data" in it.status.message
    assert it.seen() == [it.creates, it.deletes]
    assert not it.is_binding or broker.accepts(it.secret)
    assert (it.post("retry") if again == "retry" else it.delete()).gone


def test_a_refusal_can_say_that_it_is_unusable(broker, orders):
    broker.script("deprovision", Reply(422, {"instance_usable": False}))
    assert not orders.delete().status.usable
    assert orders.post("cancel-deletion").state == ("Failed", "Unusable")
    assert orders.post("retry").works


@pytest.mark.parametrize("reply", [Reply(403), BUSY, Unreachable()])
def test_a_delete_that_was_refused_or_never_got_through_can_be_cancelled(stage, broker, it, reply):
    broker.always(it.deletes, reply)
    before = it.create().id
    it.delete().post("cancel-deletion")
    requests = len(broker.requests)
    stage.run(HOUR)
    assert (it.works, it.id, len(broker.requests)) == (True, before, requests)
    assert "not being deleted" in stage.refused(409, "POST", f"{it.path}/cancel-deletion")


@pytest.mark.parametrize("reply", [Reply(202), Reply(500), Drop(), Hang()])
def test_a_delete_that_may_have_been_accepted_cannot_be_cancelled(stage, broker, it, reply):
    broker.script(it.deletes, reply)
    it.create().delete()
    assert "may have" in stage.refused(409, "POST", f"{it.path}/cancel-deletion")


def refuse_after_doubt(stage, it, doubt):
    stage.broker.script(it.deletes, doubt, Reply(403))
    it.create().delete()
    stage.run(3)
    assert (it.state, it.status.usable) == (("Failed", "DeleteRefused"), False)


def test_after_an_uncertain_delete_cancelling_needs_a_get(stage, broker, it):
    refuse_after_doubt(stage, it, Reply(500))
    broker.script(it.gets, Reply(503))
    assert not it.post("cancel-deletion").status.usable
    stage.run(2)
    assert it.works
    assert it.seen()[-2:] == [it.gets] * 2


@pytest.mark.parametrize("lost", [Drop(), Reply(502), Reply(202)])
def test_that_get_waits_for_a_lost_delete_to_land(stage, broker, it, lost):
    broker.script("poll", Reply(404))
    refuse_after_doubt(stage, it, lost)
    it.post("cancel-deletion")
    stage.run(290)
    assert it.gets not in it.seen()
    stage.run(15)
    assert it.works


def test_what_that_get_cannot_find_is_left_to_the_user(stage, it):
    refuse_after_doubt(stage, it, Reply(500, lands=True))
    assert it.post("cancel-deletion").state == ("Failed", "Unverified")
    assert it.delete().gone


def test_where_there_is_no_get_cancelling_needs_confirm(stage, it):
    stage.offer(instances_retrievable=False, bindings_retrievable=False)
    refuse_after_doubt(stage, it, Reply(500))
    assert "confirm=true" in stage.refused(409, "POST", f"{it.path}/cancel-deletion")
    assert it.post("cancel-deletion?confirm=true").works


def test_mitigation_that_is_refused_keeps_trying_slowly(stage, broker, it):
    broker.script(it.creates, Reply(500, lands=True))
    broker.always(it.deletes, Reply(403))
    it.create()
    stage.run(2 * HOUR)
    assert it.state == ("Mitigating", "Rejected")
    assert 8 < it.seen().count(it.deletes) < 16
    assert "DeletionStuck" in stage.announced(it.name)
    assert stage.metrics["StuckOrphans"]
    assert it.post("retry").works  # the stubborn orphan holds up nothing
    assert len(it.status.retiring) == 1
    broker.heal()
    stage.run(1300)
    assert it.at_broker() == [it.id]


def test_mitigation_may_be_asynchronous(stage, broker, it):
    broker.script(it.creates, Reply(500, lands=True))
    broker.slow(it.deletes, seconds=1.5)
    it.create()
    stage.run(2)
    assert it.status.operation.type == "mitigate"
    stage.run(3)
    assert it.at_broker() == [it.id]
    assert [execution.steps for execution in stage.executions.values()] == [["orphan", "poll", "poll"]]


@pytest.mark.parametrize("timeout", [Hang(), Reply(504)])
def test_gone_soon_after_a_timeout_is_confirmed(stage, broker, it, timeout):
    stage.configure(requestTimeoutSeconds=10)
    broker.script(it.creates, timeout, Reply(400))
    it.create()
    stage.run(0 if isinstance(timeout, Reply) else 11)
    it.delete()
    stage.run(3)
    assert it.state == ("Deleting", "ConfirmingDeletion")
    assert "may have" in stage.refused(409, "POST", f"{it.path}/cancel-deletion")
    broker.obey(broker.seen(it.creates)[0])  # the first request lands after all
    stage.run(50)
    first, second = broker.seen(it.deletes)
    assert second.at - first.at >= 50
    assert (it.gone, it.at_broker()) == (True, [])


def test_a_delete_during_a_create_waits_for_it_and_fetches_nothing(stage, broker, it):
    broker.slow(it.creates, seconds=2.5)
    it.create().delete()
    assert it.state == ("Deleting", "WaitingForOperation")
    assert "being deleted" in stage.refused(409, "PATCH", it.path, {"spec": {"disabled": True}})
    stage.run(4)
    assert it.gone
    assert [verb for verb in it.seen() if verb != "poll"] == [it.creates, it.deletes]
    assert broker.requests[-2].reply.body["state"] == "succeeded"
    assert stage.vault.names == ["osb/brokers/auth"]


def test_a_delete_during_a_create_that_fails(stage, broker, it):
    broker.slow(it.creates, seconds=2)
    broker.failing = {it.creates}
    it.create().delete()
    stage.run(5)
    assert (it.gone, it.at_broker()) == (True, [])


def test_a_delete_that_still_waits_can_be_cancelled(stage, broker, it):
    broker.slow(it.creates, seconds=3)
    it.create().delete().post("cancel-deletion")
    stage.run(4)
    assert it.works


def test_a_binding_whose_unbind_is_refused_before_it_was_fetched_gets_its_secret_on_cancel(stage, broker, orders):
    broker.slow("bind", seconds=1)
    broker.script("unbind", Reply(403))
    app = stage.binding().create().delete()
    stage.run(2)
    assert app.post("cancel-deletion").works


def test_an_update_is_never_interrupted(stage, broker, orders):
    broker.slow("update", seconds=2.5)
    orders.edit(plan="large").delete("?interrupt=true")
    stage.run(4)
    assert broker.mutations == ["provision", "update", "deprovision"]
    assert broker.requests[-2].reply.body["state"] == "succeeded"
    assert broker.requests[-1].query["plan_id"] == "db-large-id"


def test_an_update_that_is_never_answered_does_not_hold_up_a_delete_for_long(stage, broker, orders):
    broker.always("update", Hang())
    orders.edit(plan="large").delete()
    stage.run(HOUR)
    assert orders.gone


@pytest.mark.parametrize("asynchronous", [False, True])
def test_interrupt_cuts_a_create_short(stage, broker, it, asynchronous):
    broker.slow(it.creates)
    broker.durations |= {it.deletes: 0.5} if asynchronous else {}
    it.create().delete("?interrupt=true")
    assert it.seen() == [it.creates, it.deletes]
    stage.run(2)
    assert (it.gone, it.at_broker()) == (True, [])


@pytest.mark.parametrize("reply", [Reply(410), Reply(403), Reply(500)])
def test_any_other_answer_to_an_interrupt_goes_back_to_waiting(stage, broker, it, reply):
    broker.slow(it.creates, seconds=30)
    broker.script(it.deletes, reply)
    it.create().delete("?interrupt=true")
    stage.run(25)
    assert it.seen().count(it.deletes) == 1
    stage.run(10)
    assert (it.gone, it.at_broker()) == (True, [])


def test_interrupt_does_not_repeat_an_unanswered_create(stage, broker, it):
    broker.script(it.creates, Drop(lands=True))
    it.create().delete("?interrupt=true")
    assert (it.seen(), it.at_broker()) == ([it.creates, it.deletes], [])


def test_an_uncertain_interrupt_is_repeated_and_a_404_poll_then_starts_the_delete(stage, broker, it):
    broker.slow(it.creates)
    broker.script(it.deletes, Drop(lands=True))
    it.create().delete("?interrupt=true")
    assert "may have" in stage.refused(409, "POST", f"{it.path}/cancel-deletion")
    stage.run(290)
    assert not it.gone
    stage.run(60)
    assert it.gone
    assert [verb for verb in it.seen() if verb != "poll"] == [it.creates, it.deletes, it.deletes, it.deletes]
    assert it.seen()[-2:] == ["poll", it.deletes]


def test_a_create_that_the_broker_does_not_show_yet_is_not_taken_for_interrupted(stage, broker, it):
    shown_at = stage.clock.time + 20
    broker.slow(it.creates, seconds=30)
    broker.script(it.deletes, Reply(500))
    for verb in ("poll", it.deletes):
        broker.always(verb, lambda _: Reply(410) if stage.clock.time < shown_at else None)
    it.create().delete("?interrupt=true")
    stage.run(60)
    assert (it.gone, it.at_broker()) == (True, [])


def test_deletion_protection(stage, it):
    it.create(deletionProtection=True)
    for method, suffix in (("DELETE", ""), ("POST", "/abandon")):
        assert "deletionProtection" in stage.refused(409, method, it.path + suffix)
    assert "deletionProtection" in stage.refused(409, "DELETE", "instances/orders?cascade=true")
    assert "confirm=true" in stage.refused(409, "PATCH", it.path, {"spec": {"disabled": True}})
    it.edit("?confirm=true", disabled=True)
    assert it.delete().gone  # nothing exists that protection could protect


def test_all_unbinds_finish_before_the_deprovision(stage, broker, orders):
    apps = [stage.binding(f"app{n}").create() for n in range(3)]
    assert "app0, app1, app2" in stage.refused(409, "DELETE", orders.path)
    broker.slow("unbind", seconds=1.5)
    orders.delete("?cascade=true").delete("?cascade=true")
    assert orders.state == ("Deleting", "WaitingForBindings")
    assert "being deleted" in stage.refused(409, "PUT", "bindings/new", {"spec": {"instance": "orders"}})
    assert "being deleted" in stage.refused(409, "POST", f"{apps[2].path}/cancel-deletion")
    stage.run(8)
    assert orders.gone
    assert broker.mutations[4:] == ["unbind"] * 3 + ["deprovision"]


@pytest.mark.parametrize("way_out", ["retry", "delete", "abandon the binding"])
def test_a_refused_unbind_fails_the_instance_by_name(stage, broker, orders, way_out):
    app = stage.binding().create()
    broker.script("unbind", Reply(403))
    orders.delete("?cascade=true")
    stage.run(HOUR)
    assert orders.state == ("Failed", "BindingsRemain")
    assert "app" in orders.status.message
    {"retry": lambda: orders.post("retry"), "delete": orders.delete}.get(way_out, lambda: app.post("abandon"))()
    stage.run(1)
    assert (orders.gone, app.gone) == (True, True)


def test_abandon_sends_nothing_waits_for_the_lease_and_names_what_it_leaves(stage, broker, it):
    broker.script(it.creates, Hang(lands=True))
    left = it.create().id
    it.post("abandon")
    assert not it.gone
    assert "may have" in stage.refused(409, "POST", f"{it.path}/cancel-deletion")
    stage.run(61)
    assert it.gone
    assert it.seen() == [it.creates]
    assert left in it.history[-1].message


def test_abandoning_frees_the_lock_the_counts_and_the_secret(stage, broker, orders):
    stage.binding().create()
    broker.slow("bind")
    slow, queued = stage.binding("slow").create(), stage.binding("queued").create()
    broker.durations = {}
    slow.post("abandon")
    assert queued.works
    assert "cascade=true" in stage.refused(409, "POST", f"{orders.path}/abandon")
    orders.post("abandon?cascade=true")
    stage.run(1)
    stage.ok("DELETE", "/brokers/main")
    assert stage.vault.names == ["osb/brokers/auth"]
    assert "unbind" not in broker.mutations


def test_a_deprovision_waits_for_an_update_that_may_land_late_but_its_unbinds_do_not(stage, broker, orders):
    app = stage.binding().create()
    broker.script("update", Reply(504), Reply(400))
    orders.edit(plan="large")
    stage.run(10)
    orders.delete("?cascade=true")
    stage.run(200)
    assert (app.gone, broker.seen("deprovision")) == (True, [])
    assert "An earlier update may still be running" in orders.status.message
    stage.run(120)
    assert orders.gone


def test_a_deprovision_no_longer_says_that_it_waits_once_it_is_sent(stage, broker, orders):
    broker.script("update", Reply(504), Reply(400))
    orders.edit(plan="large")
    stage.run(10)
    broker.script("deprovision", Hang())
    orders.delete()
    stage.until(lambda: broker.seen("deprovision"))
    assert orders.state == ("Deleting", "Requesting")


def test_an_upgrade_no_longer_says_that_it_waits_once_it_is_sent(stage, broker, orders):
    broker.script("update", Reply(504), Reply(400), Hang())
    orders.edit(plan="large")
    stage.run(10)
    stage.offer(offering("db", [{"name": "small", "maintenance_info": {"version": "2.0.0"}}, {"name": "large"}]))
    assert orders.post("upgrade").state == ("Updating", "WaitingForOperation")
    stage.until(lambda: len(broker.seen("update")) == 3)
    assert orders.state == ("Updating", "Requesting")


def test_an_abandon_does_not_wait_for_an_update_that_may_land_late(stage, broker, orders):
    broker.script("update", Reply(504), Reply(400))
    orders.edit(plan="large")
    stage.run(10)
    assert orders.delete().post("abandon").gone
