"""Outages and floods on the stage, and their costs. Tests run them small, and the benchmark at full size."""

from collections import Counter
from dataclasses import dataclass

from tests.core.counting import SPEC
from tests.core.stage import HOUR, Stage
from tests.simulation.world import NAMESPACE, Unreachable
from tests.support.broker import MUTATING, Broker, Hang, Reply, offering

TROUBLES = {"refuses": Unreachable(), "hangs": Hang(), "fails": Reply(500), "is paused": None}
REQUEST_TIMEOUT = 60
"""A broker's default."""
LIMIT = 5
"""The `maxConcurrentRequests` of a flooded broker."""


def flood(stage, count, namespaces=(NAMESPACE,), stem="i"):
    for number in range(count):
        path = f"/namespaces/{namespaces[number % len(namespaces)]}/instances/{stem}{number}"
        stage.ok("PUT", path, {"spec": SPEC})


def status(stage):
    return stage.ok("GET", "/brokers/main").status


def phases(stage, namespace=NAMESPACE):
    return Counter(each.status.phase for each in stage.ok("GET", f"/namespaces/{namespace}/instances?limit=500").items)


def break_broker(broker, reply):
    """Makes the broker give this reply to every request except those for its catalog."""
    for verb in (*MUTATING, "poll", "get_instance", "get_binding"):
        broker.always(verb, reply)


def ready(stage):
    return sum(kind == "ResourceReady" and detail["kind"] == "Instance" for kind, detail in stage.published)


def seconds_until(stage, condition, step=1, limit=6 * HOUR):
    start = stage.clock.time
    while not condition():
        assert stage.clock.time < start + limit
        stage.run(step)
    return stage.clock.time - start


def begin_outage(stage, trouble, records):
    """Leaves this many records waiting for a broker that is Down or paused."""
    if TROUBLES[trouble]:
        break_broker(stage.broker, TROUBLES[trouble])
    else:
        stage.configure(paused=True)
    flood(stage, 5, stem="first")
    seconds_until(stage, lambda: status(stage).health == "Down" or not TROUBLES[trouble])
    flood(stage, records - 5, [f"team{number}" for number in range(10)])
    stage.run(600)


def end_outage(stage, trouble, records):
    """The seconds to the broker's first request, and to the last record's being Ready."""
    stage.published.clear()
    stage.broker.requests.clear()
    stage.broker.heal()
    start = stage.clock.time
    if not TROUBLES[trouble]:
        stage.ok("PATCH", "/brokers/main", {"spec": {"paused": False}})
    done = seconds_until(stage, lambda: ready(stage) == records, step=2)
    return stage.broker.seen(*MUTATING)[0].at - start, done


@dataclass(frozen=True)
class Saturation:
    invocations: float
    """Of the worker, for each record."""
    busy: float
    peak: int


def saturation(records, limit=LIMIT, seconds=10):
    with Stage() as stage:
        stage.register(maxConcurrentRequests=limit)
        peaks = []
        stage.broker_latency = lambda: peaks.append(len(stage.in_flight)) or seconds
        stage.calls.clear()
        flood(stage, records)
        took = seconds_until(stage, lambda: len(stage.broker.things) == records and ready(stage) == records)
        return Saturation(stage.calls["worker"] / records, records * seconds / limit / took, max(peaks))


def requests_ahead(records, after):
    """How many requests start between another namespace's asking, `after` seconds into a flood, and its own."""
    with Stage() as stage:
        stage.register(maxConcurrentRequests=LIMIT)
        stage.broker_latency = lambda: 10
        flood(stage, records)
        stage.run(after)
        stage.broker.requests.clear()
        flood(stage, 1, ["lab"])

        def namespaces():
            return [request.body["context"]["namespace"] for request in stage.broker.seen("provision")]

        seconds_until(stage, lambda: "lab" in namespaces())
        return namespaces().index("lab")


def bystander(records, quota, seed=0):
    """The seconds until a hanging broker is Down, and then the longest that a healthy one's provision takes."""
    with Stage(seed) as stage:
        stage.register()
        stage.hosts["https://healthy.example"] = Broker([offering("mq")], stage.clock.now)
        stage.register("healthy", url="https://healthy.example")
        stage.quota = quota
        break_broker(stage.broker, Hang())
        flood(stage, records)
        down, waits = seconds_until(stage, lambda: status(stage).health == "Down", step=0.25), []
        for number in range(40):
            queue = stage.instance(f"queue{number}", offering="mq").create()
            waits.append(0.5 + seconds_until(stage, lambda queue=queue: queue.ready, step=0.5))
            stage.run(number)
        return down, max(waits)


def plain_provision():
    """The worker's invocations, and the writes to the table."""
    with Stage() as stage:
        stage.register()
        stage.calls.clear()
        assert stage.instance().create().works
        return stage.calls["worker"], stage.calls["commit"]
