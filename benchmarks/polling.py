"""How soon the platform notices that a broker has finished: the real worker on a virtual clock."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean

from benchmarks.report import Report
from tests.core.stage import Stage

MEDIANS = (30, 120, 600, 2400)
SIGMA = 0.2
OPERATIONS = 300
WARM_UP = 20
AFTER_HALVING = 3
"""How many operations count as "just after"."""


@dataclass(frozen=True)
class Sample:
    duration: float
    lag: float
    polls: int


def service_catalog(duration: float) -> Sample:
    """Its interval doubles from 1 s to 20 minutes."""
    at, polls = 0, 0
    while at < duration:
        at, polls = at + min(2**polls, 1200), polls + 1
    return Sample(duration, at - duration, polls)


class Bench:
    def __init__(self, stage: Stage, seed: int) -> None:
        self.stage, self.random = stage, random.Random(seed)
        stage.register()
        self._learned = stage.table.partitions["Catalog##main"]

    def around(self, median: float) -> float:
        return self.random.lognormvariate(math.log(median), SIGMA)

    def provision(self, duration: float) -> Sample:
        stage, broker = self.stage, self.stage.broker
        broker.requests.clear()
        broker.slow("provision", seconds=duration)
        instance = stage.instance().create()
        while not instance.ready:
            stage.run(duration / 2)
        (request,), polls = broker.seen("provision"), broker.seen("poll")
        instance.delete()
        stage.trace.clear()
        return Sample(duration, polls[-1].at - request.at - duration, len(polls))

    def forget(self) -> None:
        for key in [key for key in self._learned if key.startswith("Durations#")]:
            del self._learned[key]

    def steady(self, draw: Callable[[], float]) -> list[Sample]:
        return [self.provision(draw()) for _ in range(WARM_UP + OPERATIONS)][WARM_UP:]


def with_history(bench: Bench, median: float) -> list[Sample]:
    return bench.steady(lambda: bench.around(median))


def no_history(bench: Bench, median: float) -> list[Sample]:
    def samples() -> Iterator[Sample]:
        for _ in range(OPERATIONS):
            bench.forget()
            yield bench.provision(bench.around(median))

    return list(samples())


def two_peaks(bench: Bench, median: float) -> list[Sample]:
    """Half take a quarter as long."""
    return bench.steady(lambda: bench.around(bench.random.choice((median / 4, median))))


def just_halved(bench: Bench, median: float) -> list[Sample]:
    samples = []
    while len(samples) < OPERATIONS // 2:
        for _ in range(WARM_UP):
            bench.provision(bench.around(median))
        samples += [bench.provision(bench.around(median / 2)) for _ in range(AFTER_HALVING)]
    return samples


def main(report: Report) -> None:
    report.table("Polling", "Case", "Median", "Mean lag", "Service Catalog's", "Polls", "Service Catalog's")
    for case in (with_history, no_history, two_peaks, just_halved):
        for median in MEDIANS:
            with Stage() as stage:
                ours = case(Bench(stage, seed=median), median)
            theirs = [service_catalog(sample.duration) for sample in ours]
            lag, their_lag = (fmean(sample.lag for sample in samples) for samples in (ours, theirs))
            polls, their_polls = (fmean(sample.polls for sample in samples) for samples in (ours, theirs))
            met = lag <= their_lag / 10 and polls <= 2 * their_polls if case is with_history else lag <= their_lag
            figures = f"{median} s", f"{lag:.1f} s", f"{their_lag:.1f} s", f"{polls:.1f}", f"{their_polls:.1f}"
            report.row(case.__name__.replace("_", " "), *figures, met=met)
