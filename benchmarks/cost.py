"""What the platform costs, from calls counted on the virtual clock and AWS's list prices for us-east-1."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory

from benchmarks.report import Report
from osb_platform.store.table import Delete, Item, Put, Write
from tests.core.stage import DAY, Stage
from tests.support.synthesis import platform_template

MONTH_DAYS = 30
INVOCATION_SECONDS = 0.1
"""Assumed, since nothing here has run on AWS. A slow broker adds its own time to the worker's."""
GIGABYTES = {"api": 1, "dispatcher": 0.5, "worker": 0.5, "sweeper": 0.5}
PRICES = {
    "API requests": 3.5e-6,
    "Invocations": 0.2e-6,
    "GB-seconds": 0.0000133,
    "Write units": 0.625e-6,
    "Read units": 0.125e-6,
    "Transitions": 25e-6,
    "Events": 1e-6,
    "Secret-months": 0.40,
    "Dashboards": 3,
    "Alarms": 0.10,
    "Metrics": 0.30,
}
_INDEXED = ("dueAt", "listSort")


def _size(item: Item | None) -> int:
    return len(item.body) + len(str(item.attributes)) + len(str(item.key)) + 100 if item else 0


def metered(stage: Stage, work: Callable[[], int]) -> Counter:
    """`work` returns how many API requests it made."""
    units, table = Counter(), stage.table
    commit = table.commit

    def counted_commit(writes: Sequence[Write]) -> None:
        factor = 1 if len(writes) == 1 and isinstance(writes[0], Put) else 2
        for write in writes:
            new = write.item if isinstance(write, Put) else None
            old = table.get(new.key if new else write.key)
            units["Write units"] += factor * math.ceil(max(_size(old), _size(new), 1) / 1024)
            for name in _INDEXED if isinstance(write, Put | Delete) else ():
                before, after = (item.attributes.get(name) if item else None for item in (old, new))
                units["Write units"] += (before != after) * ((before is not None) + (after is not None))
        commit(writes)

    stage.calls.clear()
    stage.executions.clear()
    stage.published.clear()
    table.commit = counted_commit
    requests = work()
    invocations = {"api": requests, "dispatcher": stage.calls["dispatcher"], "worker": stage.calls["worker"]}
    return (
        units
        + _invoking(invocations)
        + Counter(
            {
                "API requests": requests,
                "Read units": sum(stage.calls[name] for name in ("get", "query")) + 2 * stage.calls["get_many"],
                "Transitions": sum(3 * len(execution.steps) + 3 for execution in stage.executions.values()),
                "Events": len(stage.published),
            }
        )
    )


def _invoking(invocations: dict[str, float]) -> Counter:
    seconds = sum(count * GIGABYTES[name] * INVOCATION_SECONDS for name, count in invocations.items())
    return Counter({"Invocations": sum(invocations.values()), "GB-seconds": seconds})


def dollars(units: Counter) -> float:
    return sum(units[name] * price for name, price in PRICES.items())


def _times(units: Counter, factor: float) -> Counter:
    return Counter({name: count * factor for name, count in units.items()})


def idle_month(stage: Stage) -> Counter:
    """One broker, relisted hourly, and each minute the sweep of eight empty shards and of the gates' counts.

    CloudWatch charges for what the template has, and for each metric in the hours in which it is sent.
    """
    stage.configure(relistSeconds=3600)
    sweeps = 1440 * MONTH_DAYS
    stage.metrics.clear()
    stage.invoke_sweeper(lambda sweeper: sweeper.sweep(math.inf))
    day = metered(stage, lambda: stage.run(DAY) or 0)
    with TemporaryDirectory() as folder:
        template = platform_template(folder)
    monitoring = {f"{kind}s": len(template.resources(f"::CloudWatch::{kind}")) for kind in ("Dashboard", "Alarm")}
    return (
        _times(day, MONTH_DAYS)
        + Counter({**monitoring, "Metrics": len(stage.metrics)})
        + _invoking({"sweeper": sweeps})
        + Counter({"Read units": sweeps * (8 / 2 + 1), "Secret-months": 1})
    )


def thousand_lifecycles(stage: Stage) -> Counter:
    """An asynchronous provision of two minutes; then a synchronous bind, unbind and deprovision."""

    def lifecycle() -> int:
        stage.broker.slow("provision", seconds=stage.random.lognormvariate(math.log(120), 0.2))
        instance = stage.instance().create()
        stage.run(400)
        stage.binding().create().delete()
        instance.delete()
        return 4

    for _ in range(20):
        lifecycle()
    return _times(metered(stage, lambda: sum(lifecycle() for _ in range(100))), 10)


def thousand_live_bindings_a_month(stage: Stage) -> Counter:
    """Each on an instance of its own, and both checked daily for drift."""
    stage.instance().create()
    stage.binding().create()
    stage.run(3600)
    return _times(metered(stage, lambda: stage.run(MONTH_DAYS * DAY) or 0), 1000) + Counter({"Secret-months": 1000})


def main(report: Report) -> None:
    report.table("Cost", "Case", *PRICES, "Total", targets=False)
    for case in (idle_month, thousand_lifecycles, thousand_live_bindings_a_month):
        with Stage() as stage:
            stage.register()
            units = case(stage)
        report.row(
            case.__name__.replace("_", " "), *(f"{units[name]:,.0f}" for name in PRICES), f"${dollars(units):,.2f}"
        )
