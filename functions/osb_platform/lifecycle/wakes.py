"""A wake from outside the worker: a token for the dispatcher, a due time for the sweeper."""

from dataclasses import replace
from typing import TypeVar

from osb_platform.lifecycle.surroundings import Moment
from osb_platform.model.record import Record, Wake

R = TypeVar("R", bound=Record)

GRACE = 20
LONGEST_GRACE = 900


def grace(rescues: int) -> float:
    return float(min(GRACE * 2 ** min(rescues, 10), LONGEST_GRACE))


def wake_now(record: R, moment: Moment, rescues: int = 0) -> R:
    """Have the worker look at the record. During a lease it will find nothing to do, so the due time outlasts it."""
    start = max(moment.now, record.lease.until) if record.lease else moment.now
    token = moment.new_id(f"wake {record.uid}")
    return replace(record, wake=Wake(token=token, due=start + grace(rescues), rescues=rescues))


def rescue(record: R, moment: Moment) -> R:
    """The sweeper's wake. Each one that leads to no progress doubles the time until the next."""
    return wake_now(record, moment, record.wake.rescues + 1 if record.wake else 0)
