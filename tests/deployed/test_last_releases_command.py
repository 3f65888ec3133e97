"""The last release's own command, from git's history, on a platform that uses every feature added since."""

import json
import shlex

import pytest

from osb_cli.documents import key_of
from tests.deployed.test_postgres import PASSWORD, add
from tests.support import postgres
from tests.support.broker import Reply, offering
from tests.support.deployed import OSB
from tests.support.releases import LAST_WITHOUT_LOSSES, unpack
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

OWNER = {"stackId": "arn:aws:cloudformation:eu-west-1:111122223333:stack/Shop/1a2b", "logicalId": "Db"}
AWS_PLANS = {"queue": "fifo", "bucket": "versioned", "table": "standard", "topic": "standard"}
NEW_CAUSES = {"DeletionScheduled", "DeletionBlocked", "RevocationFailing", "InputChanged", "LeftByStack"}
NEW_EVENTS = {"DeletionScheduled", "DeletionBlocked", "RevocationFailed", "OldCredentialsUnbound"}
NEW_FIELDS = {
    *("owner", "recoverableUntil", "abandonedBindings", "defaultParameters", "lastError", "checkError"),
    *("revoking", "error", "passwordRepeated", "secretVersion", "originalSecretVersion", "deleteAt"),
}


@pytest.fixture
def cluster():
    with postgres.running(postgres.programs_of()) as running:
        running.add_administrator("osb_admin", PASSWORD)
        yield running


@pytest.fixture
def released(platform, namespace, tmp_path):
    environment = {"PYTHONPATH": unpack(LAST_WITHOUT_LOSSES, tmp_path / "released"), "OSB_NAMESPACE": namespace}

    def run(line, exit_code=0):
        result = platform.run([*OSB, *shlex.split(line)], environment=environment)
        assert (result.returncode, "Traceback" in result.stdout) == (exit_code, False), f"{line}\n{result.stdout}"
        return result.stdout

    assert "No such command" in run("offering", exit_code=2)
    return run


def use_the_aws_broker(aws, cluster):
    role = aws.role(aws.namespace)
    for name, plan in AWS_PLANS.items():
        aws.osb(f"provision {name} --offering {name} --plan {plan}")
        aws.bind(f"{name}-app", name, role)
    aws.osb(add(cluster), PASSWORD)
    aws.osb("provision postgres --offering postgres --plan main")
    aws.osb("bind postgres-app --instance postgres -p access=read")


def use_timers_and_owners(aws, scene):
    scene.settled(scene.provision("recoverable", ttlSeconds=86_400))
    scene.settled(scene.bind("timed", instance="recoverable", flatten=True))
    aws.osb("deprovision recoverable --cascade --recovery-window 1h --yes")
    blocked = scene.provision("blocked", ttlSeconds=1, deletionProtection=True)
    eventually(
        lambda: "DeletionBlocked" in {one["type"] for one in scene.ok("GET", f"{blocked}/events")["items"]}, timeout=120
    )
    scene.ok(
        "PATCH", blocked, {"spec": {"deletionProtection": False}, "metadata": {"owner": OWNER | {"state": {"a": 1}}}}
    )
    left = scene.bind("left", instance="blocked")
    scene.settled(left)
    scene.ok("PATCH", left, {"metadata": {"owner": OWNER | {"overdueAt": "2020-01-01T00:00:00Z"}}})


def use_input_secrets(aws, scene):
    aws.osb("provision legacy --offering user-provided --secret-parameter password", "s3cret")
    scene.settled(scene.bind("provided", instance="legacy"))
    for name in ("changed", "unset"):
        aws.osb(f"secret set {name} -f -", "{key: first, note: kept}")
        scene.settled(scene.provision(name, parametersFrom=[name]))
        aws.osb(f"secret set {name} -f -", "{key: second}")
    assert "CannotUnset" in aws.osb.fails("retry instance unset")


def fail_revocations(aws, scene):
    broker = scene.broker
    scene.settled(scene.provision(sharedWith=[aws.guest]))
    scene.settled(scene.bind())
    aws.osb("rotate app --overlap 0")
    credentials = scene.secret(scene.settled(scene.bind("repeated"))["secretArn"])
    broker.script("bind", Reply(201, {"credentials": credentials}, lands=True))
    aws.osb("rotate repeated")
    for name in ("nightly", "abandoned"):
        aws.guest_osb(f"bind {name} --instance {aws.namespace}/orders")
    broker.always("unbind", Reply(400, {"description": "Still connected"}))
    aws.osb.fails("rotate app --overlap 0")
    aws.guest_osb.fails("unbind abandoned --yes")
    aws.guest_osb("abandon binding abandoned --yes")


def fail_the_broker(aws, scene):
    scene.broker.always("get_instance", Reply(503, {"description": "Out of order"}))
    aws.osb.fails("check instance orders")
    for verb in ("provision", "deprovision"):
        scene.broker.always(verb, Reply(503, {"description": "Out of order"}))
    parked = [scene.provision(f"parked-{number}") for number in range(5)]
    eventually(lambda: any(scene.status(path)["reason"] == "BrokerDown" for path in parked))


def keys_with_values(value):
    if isinstance(value, list):
        return set().union(*map(keys_with_values, value))
    return (
        {key for key in value if value[key]} | keys_with_values([*value.values()]) if isinstance(value, dict) else set()
    )


def test_it_lists_describes_and_deletes_what_uses_every_new_feature(released, aws, scene, cluster):
    client, namespace, guest, broker = aws.platform.client, aws.namespace, aws.guest, scene.broker
    before = aws.everything(), cluster.catalog()
    sized = {"service_instance": {"create": {"parameters": {"properties": {"gb": {"type": "integer"}}}}}}
    broken = {"service_instance": {"create": {"parameters": {"$ref": "https://schemas.example/db"}}}}
    broker.services = [offering("db", [{"name": "small", "schemas": sized}, {"name": "large", "schemas": broken}])]
    settings = {"shareable": ["*"], "namespaces": [namespace, guest], "defaultParameters": {"db/*": {"gb": 5}}}
    client.broker(namespace).patch(settings)
    client.broker(namespace).wait(60)
    use_the_aws_broker(aws, cluster)
    for use in (use_timers_and_owners, use_input_secrets, fail_revocations, fail_the_broker):
        use(aws, scene)

    resources = [*client.instances(namespace), *client.bindings(namespace), *client.bindings(guest)]
    documents = [*resources, client.broker(namespace).get(), aws.broker.get()]
    events = {event.type for one in resources for event in client.resource(key_of(one)).events()}
    assert NEW_CAUSES - {one.status.attention_cause for one in documents} == set()
    assert {"CannotUnset", "RevocationFailed"} - {one.status.reason for one in documents} == set()
    assert NEW_EVENTS - events == set()
    assert NEW_FIELDS - keys_with_values([one.model_dump(mode="json") for one in documents]) == set()
    assert any(plan.broken_schemas for plan in client.plans(namespace))

    listed, as_json = released("get -A"), json.loads(released("get -o json"))["items"]
    assert len(as_json) == sum(one.metadata.namespace == namespace for one in resources)
    for one in resources:
        name, place = one.metadata.name, one.metadata.namespace
        assert name in listed
        assert f"{place}/{name}" in released(f"describe {one.kind.lower()} {name} -n {place}")
    feed, status = released("events"), released("status", exit_code=1)
    assert [name for name in NEW_EVENTS if name not in feed] + [name for name in NEW_CAUSES if name not in status] == []
    assert namespace in released("status -A", exit_code=1)
    assert namespace in released("get brokers")
    assert aws.broker.get().spec.url in released("describe broker aws")
    assert "Down" in released(f"describe broker {namespace}")
    assert namespace in released("usage -A")
    usage, marketplace = released("usage"), released("marketplace")
    for name in (*AWS_PLANS, "postgres", "db"):
        assert (name in usage, name in marketplace) == (True, True)
        assert name in released(f"marketplace {name}")
    assert "policyArn" in released("credentials queue-app")

    broker.heal()
    released(f"broker sync {namespace}")
    released(f"unbind nightly -n {guest} --yes")
    released("unbind app left queue-app --yes")
    released(f"deprovision {' '.join(one.metadata.name for one in client.instances(namespace))} --cascade --yes")
    released(f"broker remove {namespace} --yes")
    assert [*client.instances(namespace), *client.bindings(namespace), *client.bindings(guest)] == []
    assert (client.broker(namespace).find(), aws.everything(), cluster.catalog()) == (None, *before)
    assert [thing for thing in broker.things.values() if thing.instance_id is None] == []
    aws.osb("offering server remove main --yes")
