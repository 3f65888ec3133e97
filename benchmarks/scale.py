"""Everyday work on a small platform and on one ten times as large, with the real command and console."""

from benchmarks.report import Report
from tests.cli import scaling
from tests.cli.scaling import Cost

SMALL, LARGE, FEW_NAMESPACES = (500, 50), (5000, 500), (5000, 50)
"""Instances and namespaces."""
MOST_GROWTH = 12
MOST_REQUESTS = 25
MOST_MEGABYTES = 128
MOST_CALLS, MOST_ITEMS = 500, 10_000
"""For one request. At an assumed 10 ms a call and 0.5 ms an item, that is 10 s of the gateway's 29."""

_BULK = {"prune": "`diff --prune`", "apply": "`apply` under a quota by plan", "delete": "`deprovision -l … --cascade`"}
_SINGLE = {
    "provision": "One provision under a quota by plan",
    "describe": "`describe` of one instance",
    "instance page": "Its page in the console",
}
_WHOLE = {
    "status": "`status -A`",
    "usage": "`usage -A`",
    "overview": "The console's overview",
    "namespace picker": "Its list of namespaces, when the field is used",
}


def _measure(instances: int, namespaces: int, *, writes: bool) -> dict[str, Cost]:
    with scaling.metered_platform() as platform:
        platform.fill(instances, namespaces)
        return scaling.reading(platform, instances) | (scaling.writing(platform, instances) if writes else {})


def _counts(cost: Cost) -> tuple[int, int, int]:
    return cost.requests, cost.calls, cost.items


def _cells(*costs: Cost) -> list[str]:
    return ["; ".join(f"{count:,}" for count in _counts(cost)) for cost in costs]


def _size(size: tuple[int, int]) -> str:
    return "{:,} instances in {} namespaces".format(*size)


def main(report: Report) -> None:
    small, large = _measure(*SMALL, writes=True), _measure(*LARGE, writes=True)
    few = _measure(*FEW_NAMESPACES, writes=False)
    units = "requests; calls to AWS; items read"

    report.table(f"Work on a tenth of the instances: {units}", "Work", _size(SMALL), _size(LARGE), "Growth in items")
    for name, title in _BULK.items():
        growth = large[name].items / small[name].items
        report.row(title, *_cells(small[name], large[name]), f"{growth:.1f} times", met=growth <= MOST_GROWTH)

    report.table(f"Work on one instance: {units}", "Work", _size(SMALL), _size(LARGE))
    for name, title in _SINGLE.items():
        report.row(title, *_cells(small[name], large[name]), met=_counts(small[name]) == _counts(large[name]))

    report.table(f"Reading the whole platform: {units}", "Work", *map(_size, (SMALL, FEW_NAMESPACES, LARGE)))
    for name, title in _WHOLE.items():
        met = large[name].requests <= min(MOST_REQUESTS, few[name].requests)
        report.row(title, *_cells(small[name], few[name], large[name]), met=met)

    report.table("The largest single request", "Most", "Count", "In", "Limit")
    titles, every = _BULK | _SINGLE | _WHOLE, [*small.items(), *few.items(), *large.items()]
    for what, field, limit in (("Calls to AWS", "most_calls", MOST_CALLS), ("Items read", "most_items", MOST_ITEMS)):
        most, name = max((getattr(cost, field), name) for name, cost in every)
        report.row(what, f"{most:,}", titles[name], f"{limit:,}", met=most <= limit)

    report.table("Memory for `usage`", "Instances of 60 kB in one namespace", "Peak")
    for instances, peak in scaling.usage_memory([SMALL[0], LARGE[0]], kilobytes=60).items():
        report.row(f"{instances:,}", f"{peak / 1e6:.1f} MB", met=peak < MOST_MEGABYTES * 1e6)
