"""An earlier release's `osb dev` folder, and its command. That code comes from git's history."""

import os

import pytest

from osb_cli.local.emulator import claim_port
from osb_platform.store import counts
from osb_platform.store.dynamo import DynamoTable
from osb_platform.store.formats import FORMAT_VERSION
from osb_platform.store.table import Item, ItemKey, Put
from tests.deployed.scene import staged
from tests.support.broker import Reply
from tests.support.deployed import OSB, DevProcess
from tests.support.releases import LAST_WITHOUT_LOSSES, unpack
from tests.support.waiting import eventually

LAST_OF_FORMAT_1 = "31f538a"
OVERLAP_SECONDS = 90
"""Long enough to outlast the stop on a busy machine. It passes while the new code is deployed."""


@pytest.fixture
def earlier_code(tmp_path):
    return unpack(LAST_OF_FORMAT_1, tmp_path / "earlier")


@pytest.mark.slow
def test_work_that_format_1_left_under_way_finishes(earlier_code, tmp_path):
    port, folder = claim_port(0), tmp_path / "osb"
    with (
        DevProcess(folder, port=port, environment=os.environ | {"PYTHONPATH": earlier_code}) as dev,
        staged(dev.serving(), "shop") as scene,
    ):
        broker = scene.broker
        assert scene.ok("GET", "/info")["formatVersion"] == 1
        orders = scene.provision(parameters={"gb": 1, "zone": "north"})
        transforms = [{"remove": {"key": "primary"}}]
        rotated = scene.bind("rotated", rotation={"overlapSeconds": OVERLAP_SECONDS})
        transformed = scene.bind("transformed", secretTransforms=transforms)
        arn, transformed_arn = scene.settled(rotated)["secretArn"], scene.settled(transformed)["secretArn"]
        predecessor, published = scene.secret(arn), scene.secret(transformed_arn)
        scene.ok("POST", f"{rotated}/rotate")
        assert len(scene.settled(rotated)["previous"]) == 1
        successor = scene.secret(arn)

        broker.slow("provision", "bind")
        polled, first = scene.provision("polled"), scene.bind("first")
        for path in (polled, first):
            scene.shows(path, "InProgress")
        queued = [scene.bind(name) for name in ("second", "third")]
        for path in queued:
            scene.shows(path, "WaitingForOperation")
        started = [scene.status(path)["externalId"] for path in (polled, first)]
        eventually(lambda: all(broker.seen("poll", id=external_id) for external_id in started))
        assert dev.stop() == 0
        assert (broker.accepts(predecessor), broker.accepts(successor)) == (True, True)

        sent = len(broker.mutations)
        broker.slow("bind", seconds=0.2)
        broker.finish()
        dev.environment = None
        dev.start(port)
        dev.serving()
        assert scene.ok("GET", "/info")["formatVersion"] == FORMAT_VERSION

        assert [scene.settled(path)["externalId"] for path in (polled, first)] == started
        for path in (first, *queued):
            assert broker.accepts(scene.secret(scene.settled(path)["secretArn"]))
        eventually(lambda: scene.status(rotated)["previous"] == [], timeout=OVERLAP_SECONDS + 60)
        assert (scene.settled(rotated)["secretArn"], scene.secret(arn)) == (arn, successor)
        assert (broker.accepts(predecessor), broker.accepts(successor)) == (False, True)
        assert sorted(broker.mutations[sent:]) == ["bind", "bind", "unbind"]

        for path in (rotated, transformed):
            scene.ok("POST", f"{path}/check")
            assert (scene.settled(path)["drift"], scene.status(path)["warnings"]) == (None, [])
        assert scene.secret(transformed_arn) == published
        scene.ok("PATCH", orders, {"spec": {"parameters": {"gb": 2}}})
        scene.settled(orders)
        # A broker that was stored in format 1 goes on getting the whole set.
        assert [request.body["parameters"] for request in broker.seen("update")] == [{"gb": 2, "zone": "north"}]

        for path in (orders, polled):
            scene.ok("DELETE", f"{path}?cascade=true")
            scene.gone(path)
        assert broker.things == {}


def count_earlier_instances(scene, number):
    """Skips the hour that the sweeper waits. Usage is right both before and after its pass."""
    table = DynamoTable(scene.platform.aws("dynamodb"), scene.platform.outputs["TableName"])
    before, key = scene.ok("GET", "/usage")["items"], ItemKey("Upgrade", "3#counts")
    assert [plan["instances"] for usage in before for plan in usage["plans"]] == [number]

    def is_done():
        progress = table.get(key)
        if progress and "startsAt" in progress.attributes:  # a sweep that is under way may write this again
            table.commit([Put(Item(key, ""))])
        return progress and progress.body == "done"

    eventually(is_done)
    assert counts.of_namespace(table, "shop").by_plan.total() == number
    assert scene.ok("GET", "/usage")["items"] == before


def test_work_and_timers_that_format_2_left_under_way_finish(tmp_path):
    port, folder = claim_port(0), tmp_path / "osb"
    environment = os.environ | {"PYTHONPATH": unpack(LAST_WITHOUT_LOSSES, tmp_path / "earlier")}
    with DevProcess(folder, port=port, environment=environment) as dev, staged(dev.serving(), "shop") as scene:
        broker, guest = scene.broker, "/namespaces/lab/bindings/nightly"
        assert scene.ok("GET", "/info")["formatVersion"] == 2
        scene.ok("PATCH", "/brokers/shop", {"spec": {"shareable": ["*"], "namespaces": ["shop", "lab"]}})
        scene.settled("/brokers/shop")
        orders = scene.provision(sharedWith=["lab"], ttlSeconds=86_400)
        overdue = scene.provision("overdue", ttlSeconds=1, deletionProtection=True)
        deadline, kept_id = scene.settled(orders)["deleteAt"], scene.settled(overdue)["externalId"]
        stable = scene.bind("stable", stableSecretName=True)
        scene.ok("PUT", guest, {"spec": {"instance": "orders", "instanceNamespace": "shop"}})
        arns = [scene.settled(path)["secretArn"] for path in (stable, guest)]
        broker.slow("provision")
        polled = scene.provision("polled")
        scene.shows(polled, "InProgress")
        started = scene.status(polled)["externalId"]
        scene.ok("PATCH", "/brokers/shop", {"spec": {"paused": True}})
        parked = scene.bind("parked")
        scene.shows(parked, "Paused")
        assert dev.stop() == 0

        broker.finish()
        dev.environment = None
        dev.start(port)
        dev.serving()
        assert scene.ok("GET", "/info")["formatVersion"] == FORMAT_VERSION
        assert scene.status(overdue)["attentionCause"] == "DeletionBlocked"
        count_earlier_instances(scene, 3)
        scene.ok("PATCH", overdue, {"spec": {"deletionProtection": False}})
        scene.ok("PATCH", "/brokers/shop", {"spec": {"paused": False}})

        assert (scene.settled(polled)["externalId"], scene.settled(orders)["deleteAt"]) == (started, deadline)
        scene.ok("POST", f"{stable}/rotate?overlapSeconds=0")
        assert [scene.settled(path)["secretArn"] for path in (stable, guest)] == arns
        assert all(broker.accepts(scene.secret(arn)) for arn in (*arns, scene.settled(parked)["secretArn"]))
        assert (scene.settled(overdue)["externalId"], broker.seen("deprovision")) == (kept_id, [])

        for path in (orders, overdue, polled):
            scene.ok("DELETE", f"{path}?cascade=true")
            scene.gone(path)
        assert broker.things == {}


@pytest.mark.slow
def test_the_first_releases_command_lists_and_describes_every_new_feature(earlier_code, platform, scene, namespace):
    client, guest, broker = platform.client, f"{namespace}-guest", scene.broker
    newer = {"shareable": ["*"], "checkSchemas": False, "updateParameters": "all", "namespaces": [namespace, guest]}
    client.broker(namespace).patch(newer)
    client.put_policy(namespace, {"maxInstancesByPlan": {"db/*": 20}})
    scene.settled(scene.provision(sharedWith=[guest], ttlSeconds=86_400))
    scene.settled(scene.bind(type="postgresql", flatten=True, stableSecretName=True))
    scene.ok("POST", "bindings/app/rotate")
    scene.settled("bindings/app")
    client.binding(guest, "nightly").put({"instance": "orders", "instanceNamespace": namespace})
    client.binding(guest, "nightly").wait(60)
    client.put_secret(namespace, "legacy", {"uri": "postgres://legacy.example"})
    client.instance(namespace, "legacy").put({"offering": "user-provided", "parametersFrom": ["legacy"]})
    scene.settled(scene.bind("provided", instance="legacy"))
    broker.always("provision", Reply(503))
    broker.always("deprovision", Reply(503))
    parked = [scene.provision(f"parked-{number}") for number in range(5)]
    eventually(lambda: any(scene.status(path)["reason"] == "BrokerDown" for path in parked))

    def earlier(*words):
        result = platform.run([*OSB, *words], environment={"PYTHONPATH": earlier_code})
        assert result.returncode == 0, result.stdout
        return result.stdout

    assert "status" not in earlier("--help").split()
    everything = [*client.instances(namespace), *client.bindings(namespace), *client.bindings(guest)]
    listed = earlier("get", "-A")
    for one in everything:
        name, place = one.metadata.name, ("-n", one.metadata.namespace)
        assert name in listed
        assert f"{one.metadata.namespace}/{name}" in earlier("describe", one.kind.lower(), name, *place)
        assert "Requested" in earlier("events", one.kind.lower(), name, *place)
    assert namespace in earlier("get", "brokers")
    assert broker.url in earlier("describe", "broker", namespace)
    assert namespace in earlier("policy", "list")
    assert "user-provided" in earlier("marketplace", "-n", namespace)
    assert "legacy.example" in earlier("credentials", "provided", "-n", namespace)
    client.delete_policy(namespace)
