"""One operation per instance, and work that survives the loss of any message."""

import pytest

from osb_platform.engine.messages import WorkerInput
from osb_platform.model.names import Key, Kind
from osb_platform.model.resource import Instance, Link
from osb_platform.store.records import item_key
from tests.core.stage import DAY, HOUR
from tests.simulation.cloud import Faults
from tests.support.broker import BUSY, Hang, Reply


def jobs_at_once(stage):
    """Starts recording; the list holds the number of jobs running after each request."""
    counts, obey = [], stage.broker.obey

    def counting(request):
        reply = obey(request)
        counts.append(sum(job.state == "in progress" for job in stage.broker.jobs.values()))
        return reply

    stage.broker.obey = counting
    return counts


@pytest.mark.parametrize("width", [1, 3])
def test_queued_binds_are_handed_the_lock_in_order_without_the_sweep(stage, broker, orders, width):
    stage.configure(maxConcurrentBindingsPerInstance=width)
    stage.sweeping, counts = False, jobs_at_once(stage)
    broker.slow("bind", seconds=6)
    apps = [stage.binding(f"app{9 - n}").create() for n in range(10)]
    assert apps[-1].status.operation.blocked_by == "binding app9"
    stage.run(80)
    assert all(app.works for app in apps)
    assert [request.id for request in broker.seen("bind")] == [app.id for app in apps]
    assert max(counts) == width


def test_an_update_and_binds_exclude_each_other_even_where_binds_share(stage, broker, orders):
    stage.configure(maxConcurrentBindingsPerInstance=5)
    stage.sweeping, counts = False, jobs_at_once(stage)
    broker.slow("bind", "update", seconds=3)
    stage.binding("first").create()
    assert orders.edit(plan="large").status.operation.blocked_by == "binding first"
    second = stage.binding("second").create()
    assert second.status.operation.blocked_by == "instance orders"
    stage.run(15)
    assert broker.mutations == ["provision", "bind", "update", "bind"]
    assert broker.seen("bind")[1].body["plan_id"] == "db-large-id"
    assert max(counts) == 1


def test_the_lock_is_not_held_while_backing_off(stage, broker, orders):
    broker.script("bind", Reply(429, headers={"Retry-After": "600"}))
    stage.binding("first").create()
    assert stage.binding("second").create().works


def test_an_unbind_that_always_hangs_does_not_starve_the_instance(stage, broker, orders):
    first = stage.binding("first").create()
    broker.always("unbind", Hang())
    first.delete()
    second = stage.binding("second").create()
    stage.run(200)
    assert second.state == ("Pending", "WaitingForOperation")
    stage.run(HOUR)
    assert second.works


def test_a_woken_waiter_that_does_not_take_the_lock_wakes_the_next(stage, broker, orders):
    stage.sweeping = False
    broker.slow("bind")
    _, quitter, last = (stage.binding(name).create() for name in ("holder", "quitter", "last"))
    broker.durations = {}
    quitter.edit(disabled=True)
    broker.finish()
    stage.run(2)
    assert last.works


def test_an_instance_that_becomes_usable_wakes_its_pending_bindings(stage, broker):
    stage.sweeping = False
    broker.slow("provision", seconds=5)
    stage.instance().create()
    apps = [stage.binding(f"app{n}").create() for n in range(5)]
    stage.run(5)
    assert all(app.works for app in apps)


def test_an_orphan_is_cleared_while_its_binding_waits_for_the_instance(stage, broker, orders):
    broker.script("bind", Reply(500, lands=True))
    broker.script("unbind", Reply(403))
    app = stage.binding().create()
    stage.run(2)
    broker.script("update", Reply(400, {"instance_usable": False}))
    orders.edit(plan="large")
    app.edit(parameters={"size": 1})
    stage.run(HOUR)
    assert (app.state, app.at_broker()) == (("Pending", "WaitingForInstance"), [])


def test_an_orphan_is_cleared_while_a_newer_create_gets_nowhere(stage, broker, it):
    broker.script(it.creates, Reply(500, lands=True))
    broker.script(it.deletes, Reply(403))
    it.create()
    stage.run(2)
    it.edit(parametersFrom=["missing"])
    stage.run(300)
    assert (it.status.reason, it.at_broker()) == ("SecretUnavailable", [])


def test_a_full_broker_is_not_a_failed_one(stage, broker):
    stage.configure(maxConcurrentRequests=1)
    broker.script("provision", Hang())
    stage.instance().create()
    stage.offer()
    stage.run(300)
    assert stage.announced("main")[-1] == "ResourceReady"
    assert "ResourceFailed" not in stage.announced("main")


def test_everything_finishes_though_every_first_message_is_lost(stage, broker, it):
    broker.slow(it.creates, seconds=5)
    stage.faults = Faults(drop=1)
    it.create()
    stage.run(300)
    assert it.state == ("Pending", "Accepted")
    stage.faults = Faults()
    stage.run(120)
    assert it.works


def test_doubled_messages_send_nothing_twice(stage, broker, it):
    broker.slow(it.deletes, seconds=3)
    stage.faults = Faults(double=1)
    it.create().delete()
    stage.run(10)
    assert it.gone
    assert [verb for verb in it.seen() if verb != "poll"] == [it.creates, it.deletes]


def test_a_doubled_invocation_starts_no_second_execution(stage, broker, it):
    broker.script(it.creates, Reply(429, headers={"Retry-After": "60"}))
    it.create()
    (execution,) = stage.executions.values()
    stage.invoke(WorkerInput(key=execution.input.key))
    stage.run(70)
    assert (it.works, len(stage.executions)) == (True, 1)


def test_an_execution_that_is_stopped_is_replaced_at_once(stage, broker, it):
    stage.sweeping = False
    broker.slow(it.creates, seconds=10)
    it.create()
    (execution,) = stage.executions.values()
    execution.stopped = True
    stage.run(13)
    assert it.works


def test_fruitless_rescues_slow_down(stage, it):
    invoke = stage.invoke
    stage.invoke = lambda worker_input: (
        worker_input.key.name == it.name or invoke(worker_input)
    )  # only its own invocations are lost
    it.create()
    stage.run(4 * HOUR)
    assert 14 < stage.metrics["Rescues"] < 24


def test_a_delete_that_arrives_during_a_lease_is_not_lost(stage, broker, it):
    stage.sweeping = False
    stage.broker_latency = lambda: 5
    it.create().delete()
    stage.run(12)
    assert (it.gone, it.at_broker()) == (True, [])


def test_a_cascade_that_arrives_during_a_bindings_lease_is_not_lost(stage, broker, orders):
    app = stage.binding().create()
    stage.sweeping, stage.broker_latency = False, lambda: 5
    app.post("retry")  # a check, which takes a lease and leaves the instance's record alone
    orders.delete("?cascade=true")
    stage.run(20)
    assert orders.gone


def test_a_write_that_only_seemed_to_fail_is_recognised(stage, broker, it):
    unheard = []
    stage.observers.append(lambda _: stage.clock.task and unheard.append(1))
    happens = stage.happens
    stage.happens = lambda fault: bool(fault == "store_error" and unheard and unheard.pop()) or happens(fault)
    it.create()
    stage.run(2)
    assert it.works
    assert it.seen() == [it.creates]


def test_a_worker_short_of_time_hands_over_before_it_claims(stage, broker, it):
    stage.configure(requestTimeoutSeconds=300)
    stage.broker_latency = lambda: 100
    it.create().delete()
    stage.run(210)
    assert it.gone
    assert stage.routes == ["await_operation"]


def test_a_settled_system_goes_quiet(stage, broker, orders):
    stage.binding().create()
    stage.calls.clear()
    stage.run(stage.table.next_due - stage.clock.time - 1)
    assert stage.calls == {}
    stage.run(DAY)
    assert (stage.calls["worker"], len(broker.seen("get_instance", "get_binding"))) == (2, 2)


def test_a_wake_for_what_has_gone_does_nothing(stage):
    for kind in Kind:
        stage.invoke(WorkerInput(key=Key(kind, "shop", "nothing")))
    writes = stage.writes
    stage.run(1)
    assert stage.writes == writes


@pytest.mark.parametrize("what", ["broker", "platform"])
def test_a_pause_starts_nothing_new_and_finishes_what_runs(stage, broker, orders, what):
    def pause(paused):
        return stage.configure(paused=paused) if what == "broker" else stage.redeploy(paused=paused)

    broker.slow("provision", seconds=5)
    running = stage.instance("running").create()
    pause(True)
    app = stage.binding().create()
    stage.run(DAY + 600)
    assert (running.works, app.state) == (True, ("Pending", "Paused"))
    assert broker.seen("get_instance") == []
    pause(False)
    stage.run(90)
    assert app.works


def test_max_concurrent_requests_holds_across_workers(stage, broker):
    stage.configure(maxConcurrentRequests=2)
    peaks = []
    stage.broker_latency = lambda: peaks.append(len(stage.in_flight)) or 2
    broker.script("provision", BUSY)
    instances = [stage.instance(f"db{n}") for n in range(12)]
    for instance in instances:
        stage.ok("PUT", instance.path, {"spec": {"offering": "db", "plan": "small"}})
    stage.run(40)
    assert all(instance.works for instance in instances)
    assert max(peaks) == 2


@pytest.mark.parametrize("binding_exists", [False, True])
def test_a_batch_that_reads_the_instance_before_the_binding_leaves_the_roster_right(
    stage, orders, monkeypatch, binding_exists
):
    key, get_many = item_key(Key(Kind.INSTANCE, "shop", "orders")), stage.table.get_many
    stage.faults.drop = 1
    app = stage.binding().create()
    early = {key: stage.table.get(key)}
    if binding_exists:
        app.create(disabled=True)
    else:
        stage.faults.drop = 0
        assert app.delete().gone
    monkeypatch.setattr(stage.table, "get_many", lambda keys: [early.pop(each.key, each) for each in get_many(keys)])
    stage.ok("PUT", app.path, {"spec": {"instance": "orders"}})
    assert not early
    assert stage.api.records.find(Instance, Key(Kind.INSTANCE, "shop", "orders")).roster["app"] & Link.WANTED
