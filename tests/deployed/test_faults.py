"""The lifecycle under faults, on the deployed stack."""

import pytest

from tests.support.broker import Reply
from tests.support.waiting import eventually


@pytest.mark.slow
def test_three_failed_gets_cost_neither_the_binding_nor_another_poll(scene):
    broker = scene.broker
    broker.slow("bind", seconds=0.2)
    broker.script("get_binding", Reply(500), Reply(404), Reply(503))
    scene.provision()
    status = scene.settled(scene.bind())
    assert broker.accepts(scene.secret(status["secretArn"]))
    assert [request.verb for request in broker.seen(id=status["externalId"])] == ["bind", "poll", *["get_binding"] * 4]
    assert len(scene.executions("fetch_binding")) == 1


def test_a_500_on_provision_leaves_no_orphan(scene):
    scene.broker.script("provision", Reply(500, lands=True))
    status = scene.settled(scene.provision())
    assert scene.broker.mutations == ["provision", "deprovision", "provision"]
    assert list(scene.broker.things) == [status["externalId"]]
    assert len(scene.executions("mitigate_orphan")) == 1


@pytest.mark.parametrize("verb", ["provision", "bind"])
@pytest.mark.parametrize("interrupt", [False, True])
def test_a_delete_during_an_asynchronous_create_completes(scene, verb, interrupt):
    broker = scene.broker
    broker.slow(verb)
    path = scene.provision()
    path = scene.bind() if verb == "bind" else path
    scene.shows(path, "InProgress")
    external_id = scene.ok("DELETE", f"{path}?interrupt={interrupt}")["status"]["externalId"]
    if not interrupt:
        scene.shows(path, "WaitingForOperation")
        assert broker.mutations[-1] == verb
        broker.finish()
    scene.gone(path)
    assert external_id not in broker.things
    assert broker.seen("get_binding") == []


def test_a_refused_disable_is_undone_by_enabling(scene):
    scene.provision()
    app = scene.bind()
    before = scene.settled(app)
    credentials = scene.secret(before["secretArn"])
    scene.broker.script("unbind", Reply(403, {"description": "In use"}))
    scene.ok("PATCH", app, {"spec": {"disabled": True}})
    refused = scene.settled(app, "Failed")
    assert (refused["reason"], refused["usable"]) == ("DeleteRefused", True)
    scene.ok("PATCH", app, {"spec": {"disabled": False}})
    assert scene.settled(app)["externalId"] == before["externalId"]
    assert (scene.secret(before["secretArn"]), scene.broker.mutations) == (credentials, ["provision", "bind", "unbind"])

    scene.ok("PATCH", app, {"spec": {"disabled": True}})
    assert (scene.settled(app, "Disabled")["secretArn"], scene.secret(before["secretArn"])) == (before["secretArn"], {})


@pytest.mark.slow
def test_ten_binds_queue_on_one_instance_and_leave_with_it(scene):
    broker, running = scene.broker, []
    broker.slow("bind", seconds=0.2)
    broker.always("bind", lambda _: running.append(sum(job.state == "in progress" for job in broker.jobs.values())))
    orders = scene.provision()
    apps = [scene.bind(f"app{n}") for n in range(10)]
    assert all(broker.accepts(scene.secret(scene.settled(app)["secretArn"])) for app in apps)
    assert running == [0] * 10
    scene.ok("DELETE", f"{orders}?cascade=true")
    scene.gone(orders)
    assert broker.mutations[11:] == ["unbind"] * 10 + ["deprovision"]


def test_an_operation_finishes_though_its_execution_is_stopped_by_hand(scene):
    scene.broker.slow("provision")
    orders = scene.provision()
    (execution,) = eventually(scene.executions)
    scene.platform.aws("stepfunctions").stop_execution(executionArn=execution["executionArn"])
    eventually(lambda: len(scene.executions()) == 2)
    scene.broker.finish()
    scene.settled(orders)
    assert scene.broker.mutations == ["provision"]
