"""How long to wait: between attempts, and between polls."""

import math
from collections.abc import Sequence
from statistics import median

from osb_platform.lifecycle.surroundings import Moment

HOUR = 3600
MAX_BACKOFF = 1200
MAX_RETRY_AFTER = HOUR

_MARGIN = 1.1
"""A finish is likely within this factor of a recent duration."""


def backoff(failures: int, moment: Moment, retry_after: float | None = None) -> float:
    """1 s after the first failure, doubling to 20 minutes, less up to a quarter. `Retry-After` is a floor."""
    doubled = min(2 ** min(failures - 1, 11), MAX_BACKOFF)
    return no_sooner_than(retry_after, max(1, doubled * (1 - moment.jitter / 4)))


def no_sooner_than(retry_after: float | None, seconds: float) -> float:
    return max(seconds, min(retry_after or 0, MAX_RETRY_AFTER))


def poll_delay(elapsed: float, durations: Sequence[float]) -> int:
    """Whole seconds to the next poll of an operation that is `elapsed` seconds old.

    Polls are dense near each recent duration, sparse before and between them, and past the last they follow the
    schedule for an unknown operation.
    """
    longest = 60 if elapsed < HOUR else min(elapsed / 60, 600)
    ahead = [duration for duration in durations if duration * _MARGIN > elapsed]
    if not ahead:
        seconds = min(elapsed / 10, longest)
    elif elapsed + 1 > (opens := min(ahead) / _MARGIN):
        seconds = min(max(elapsed * 0.06, min(elapsed / 9, 2)), longest * 1.25)
    else:
        seconds = min(_approach(elapsed, opens) - elapsed, HOUR)
    return max(1, round(seconds))


def _approach(elapsed: float, opens: float) -> float:
    """When to poll next, short of a likely finish at `opens`.

    The last stretch is covered in steps that notice a broker grown twice as fast; before it, each step is four
    times the one before, which catches an early failure.
    """
    marks = [opens, opens * 0.74, opens * 0.55]
    marks += [opens * 0.55 / 4**step for step in range(1, int(math.log(max(opens * 0.55 / 2, 1), 4)) + 1)]
    return min(mark for mark in marks if mark >= elapsed + 1)


def expected_duration(elapsed: float, durations: Sequence[float]) -> float | None:
    """The typical duration among those that this operation has not yet outlived."""
    ahead = [duration for duration in durations if duration > elapsed]
    return median(ahead) if ahead else None
