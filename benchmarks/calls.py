"""Calls to AWS, counted on the virtual clock."""

from collections import Counter

from benchmarks.report import Report
from tests.core import counting

_FUNCTIONS = ("Api", "Dispatcher", "Worker")


def _listed(calls: Counter[tuple[str, str]], function: str) -> str:
    own = ((method, count) for (caller, method), count in calls.items() if caller == function)
    return ", ".join(f"{count} `{method.title().replace('_', '')}`" for method, count in own)


def main(report: Report) -> None:
    report.table("From the PUT until Ready, synchronously", "What", *_FUNCTIONS, "All")
    costs = counting.creating()
    for what, calls in costs.items():
        met = calls.total() <= costs["provision"].total() + 1 if what == "bind" else None  # 1: the secret's write
        report.row(f"A {what}", *(_listed(calls, function) for function in _FUNCTIONS), calls.total(), met=met)

    report.table("Polls without news", "Over", "Polls", "Transitions a poll", "Writes", "Secret reads")
    for seconds, is_warm in ((280, True), (3000, False)):
        cost = counting.polling(seconds)
        met = cost.turns == cost.polls and cost.writes < cost.polls / 2 and not (is_warm and cost.secret_reads)
        report.row(
            f"{seconds} s", cost.polls, f"{3 * cost.turns / cost.polls:g}", cost.writes, cost.secret_reads, met=met
        )

    report.table("Reading", "What", "Calls and items at 1,000 records", "At 10,000")
    small, large = counting.reading([1000, 10_000]).values()
    for what in small:
        report.row(
            what,
            *(f"{calls} and {items}" for calls, items in (small[what], large[what])),
            met=small[what] == large[what],
        )

    sizes = (25, 50, 100, 200)
    report.table("Calls for each binding queued on one instance", "Asked for", *map(str, sizes))
    for label, apart in (("0.1 s apart", 0.1), ("in the same instant", 0)):
        each = [counting.queueing(size, apart) / size for size in sizes]
        met = each[-1] <= 1.1 * each[0] if apart else None  # A burst contends for the roster, which is a stated limit.
        report.row(label, *(f"{calls:.1f}" for calls in each), met=met)
