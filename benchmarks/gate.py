"""What outages and floods cost, and whom they hold up, on the virtual clock."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks import cost
from benchmarks.report import Report
from tests.core import crowds, marketplaces
from tests.core.stage import DAY, Stage

RECORDS = 10_000


def _a_day_of(trouble: str) -> tuple[float, int, float]:
    """Its price, the requests that it draws, and the seconds that the backlog then takes."""
    with Stage() as stage:
        stage.register()
        stage.note = lambda *words: None
        crowds.begin_outage(stage, trouble, RECORDS)
        billed, requests = stage.seconds_billed, stage.metrics["BrokerRequests"]
        units = cost.metered(stage, lambda: stage.run(DAY) or 0)
        units += Counter({"GB-seconds": (stage.seconds_billed - billed) * cost.GIGABYTES["worker"]})
        requests = stage.metrics["BrokerRequests"] - requests
        stage.broker_latency = lambda: 1
        return cost.dollars(units), requests, crowds.end_outage(stage, trouble, RECORDS)[1]


def _first_request(trouble: str) -> float:
    """The worst of returns that fall all over the time between two probes."""
    waits = []
    for later in range(0, 60, 3):
        with Stage() as stage:
            stage.register()
            crowds.begin_outage(stage, trouble, 20)
            stage.run(later)
            waits.append(crowds.end_outage(stage, trouble, 20)[0])
    return max(waits)


def main(report: Report) -> None:
    report.table(f"{RECORDS:,} records wait a day", "The broker", "Cost", "Requests", "Then the first", "All done")
    with ProcessPoolExecutor() as pool:
        days, firsts = pool.map(_a_day_of, crowds.TROUBLES), pool.map(_first_request, crowds.TROUBLES)
        for trouble, (dollars, requests, done), first in zip(crowds.TROUBLES, days, firsts, strict=True):
            met = dollars < 1 and first <= 60 and done <= 600
            report.row(trouble, f"${dollars:.2f}", f"{requests:,}", f"{first:.1f} s", f"{done:.0f} s", met=met)

    report.table(
        f"Behind maxConcurrentRequests of {crowds.LIMIT}", "Records", "Invocations for each", "The broker is busy"
    )
    few = crowds.saturation(25)
    for records, found in ((25, few), (2000, crowds.saturation(2000))):
        met = found.invocations <= min(5, 1.25 * few.invocations) and found.busy >= 0.8
        report.row(f"{records:,}", f"{found.invocations:.1f}", f"{found.busy:.0%}", met=met)

    report.table("Bystanders", "What", "Measured")
    for after in (1, 10.1, 25, 77):  # at 10.1 s, all five slots have just been given away and no request has left
        ahead = crowds.requests_ahead(400, after)
        what = f"Requests ahead of another namespace's provision, {after} s into a flood of 400"
        report.row(what, ahead, met=ahead <= crowds.LIMIT)
    down, wait = map(max, zip(*(crowds.bystander(100, quota=10, seed=seed) for seed in range(10)), strict=True))
    met = down <= 3 * crowds.REQUEST_TIMEOUT
    report.row("Until a hanging broker with 100 records is Down, with a quota of 10", f"{down:.0f} s", met=met)
    report.row("The slowest provision on a healthy broker from then on", f"{wait:.1f} s", met=wait < 5)
    invocations, writes = crowds.plain_provision()
    met = (invocations, writes) == (1, 3)
    report.row("A synchronous provision with no limit", f"{invocations} invocation, {writes} writes", met=met)

    for title, read, sizes in (
        ("offerings", marketplaces.reading_offerings, (50, 5000)),
        ("global brokers, each for one namespace", marketplaces.reading_brokers, (5, 500)),
    ):
        report.table(f"Calls to the table, by the number of {title}", "What", *(f"{size:,}" for size in sizes))
        small, large = map(read, sizes)
        for what, calls in small.items():
            report.row(what, calls, large[what], met=large[what] <= 3 * calls)
