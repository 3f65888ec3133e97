"""Calls to AWS, counted on the stage, where one call to a store is one request. Tests and benchmarks share these."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from tests.core.stage import Stage
from tests.simulation.aws_calls import AwsCalls

_TABLE_CALLS = ("get", "get_many", "get_together", "query", "commit", "write_many", "due", "listing")
STORE_CALLS = (*_TABLE_CALLS, "put", "delete", "set_readers")
SPEC = {"offering": "db", "plan": "small"}


@dataclass(frozen=True)
class Polling:
    polls: int
    turns: int
    """The state machine's iterations. Each is three transitions."""
    writes: int
    secret_reads: int


def polling(seconds):
    """An asynchronous bind with secret parameters, whose broker says the same thing at every poll."""
    with Stage() as stage:
        stage.register()
        stage.instance().create()
        stage.input("keys", {"token": "a secret"})
        stage.broker.slow("bind")
        stage.binding().create(parametersFrom=["keys"])
        stage.run(2)
        (execution,) = stage.executions.values()
        reads = []
        stage.outage = lambda call, arguments: call == "get" and isinstance(arguments[0], str) and reads.append(1)
        before = len(stage.broker.requests), len(execution.steps), stage.writes
        stage.run(seconds)
        after = len(stage.broker.requests), len(execution.steps), stage.writes
        return Polling(*(late - early for early, late in zip(before, after, strict=True)), len(reads))


def creating():
    """boto3's calls from the PUT until Ready, by function and method, for a synchronous provision and bind."""
    with Stage() as stage:
        stage.register()
        stage.instance("warm").create()
        calls, costs = AwsCalls(), {}
        calls.watch(stage)
        for what, resource in (("provision", stage.instance()), ("bind", stage.binding())):
            calls.counts.clear()
            resource.create()
            stage.run(5)
            costs[what] = Counter(calls.counts)
            assert resource.works
        return costs


def reading(sizes):
    """For each size of the table, the calls and items that each way of reading takes."""
    with Stage() as stage:
        stage.register()
        stage.faults.drop, made, costs = 1, 0, {}
        for size in sizes:
            for number in range(made, size):
                stage.ok("PUT", f"instances/i{number:05}", {"spec": SPEC})
            made = size
            stage.trace.clear()
            costs[size] = {
                "idle sweep": cost(stage, lambda: stage.sweeper.sweep(stage.clock.time + 50)),
                "one resource": cost(stage, lambda: stage.ok("GET", "instances/i00007")),
                "one page": cost(stage, lambda: stage.ok("GET", "instances")),
                "one page across namespaces": cost(stage, lambda: stage.ok("GET", "/instances")),
            }
        return costs


def cost(stage, read):
    stage.calls.clear()
    read()
    return sum(stage.calls[name] for name in STORE_CALLS), stage.calls["items read"]


def queueing(bindings, apart):
    """All the calls for this many asynchronous binds on one instance, asked for `apart` seconds one after another."""
    with Stage() as stage:
        stage.register()
        stage.instance().create()
        stage.broker.slow("bind", seconds=0.5)
        stage.calls.clear()
        for number in range(bindings):
            ask = partial(stage.ok, "PUT", f"bindings/b{number}", {"spec": {"instance": "orders"}})
            stage.clock.spawn("user", ask, number * apart)
        while len(stage.broker.things) <= bindings or stage.running:
            stage.run(5)
        counts = Counter(stage.calls)
        assert {item.status.phase for item in stage.ok("GET", "bindings?limit=500").items} == {"Ready"}
        return sum(counts[name] for name in (*STORE_CALLS, "worker", "dispatcher"))
