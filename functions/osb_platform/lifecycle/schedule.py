"""The actions that `decide` returns, and how each becomes a wake: a token that starts work, and a due time."""

import math
from dataclasses import replace
from typing import TypeVar

from osb_platform.lifecycle.context import Moment
from osb_platform.model.names import Route
from osb_platform.model.operation import Effect, Operation, Retire
from osb_platform.model.record import Record, Wake
from osb_platform.model.resource import Resource
from osb_platform.model.steps import FindStored, Poll
from osb_platform.support.frozen import Frozen

R = TypeVar("R", bound=Record)

GRACE = 20
"""How many seconds late a record must be to count as overdue. This doubles each time the sweeper wakes it in vain."""
_LONGEST_GRACE = 900
_ON_THE_SECRET = ("fetch", "publish", "readers", "audit")
HAND_OVER_STEPS = 1000
"""When a new execution takes over. Each step logs nine events, plus three for each retry, and the limit is 25,000."""
_QUIET_POLLS = 5
"""While polling, the due time is set this many polls ahead, so that polls with an unchanged answer need no write."""
_LONGEST_QUIET = 1800
_SECONDS_PER_WAITER = 4
"""Extra time for each record ahead in the queue, so that the end of a long queue is not overdue as soon as its head."""


class Act(Frozen):
    """An effect to carry out, for the operation as it stood when that was decided."""

    effect: Effect
    operation: Operation


class Wait(Frozen):
    """A short wait, which a state machine spends in the Wait state that `step` names."""

    until: float
    route: Route
    step: str


class Leased(Frozen):
    """Another invocation holds the lease, and decides again when it releases the lease."""

    until: float


class Blocked(Frozen):
    """A wait for something that will wake the record itself. `ahead` counts the records in front of this one."""

    ahead: int = 0


class Rest(Frozen):
    """There is nothing to do until `timer`, if it is set."""

    timer: float | None


class Remove:
    """The record is to be deleted from the table."""


Action = Act | Wait | Leased | Blocked | Rest | Remove


class Execution(Frozen):
    """The state machine execution that called the worker."""

    token: str
    route: Route
    steps: int

    def drives(self, record: Record) -> bool:
        return record.wake is not None and record.wake.token == self.token


def wait_for(op: Operation, until: float) -> Wait:
    step = op.step
    if isinstance(op, Retire):
        return Wait(until, Route.MITIGATE_ORPHAN, step.name)
    on_the_secret = (step.resume if isinstance(step, FindStored) else step.name) in _ON_THE_SECRET
    return Wait(until, Route.FETCH_BINDING if on_the_secret else Route.AWAIT_OPERATION, step.name)


def _grace(rescues: int) -> float:
    return float(min(GRACE * 2 ** min(rescues, 10), _LONGEST_GRACE))


def wake_now(record: R, moment: Moment, rescues: int = 0) -> R:
    """Wake the worker for this record. The worker can do nothing during a lease, so the due time is after the lease."""
    start = max(moment.now, record.lease.until) if record.lease else moment.now
    token = moment.new_id(f"wake {record.uid}")
    return replace(record, wake=Wake(token=token, due=start + _grace(rescues), rescues=rescues))


def rescue(record: R, moment: Moment) -> R:
    """Wake an overdue record, for the sweeper."""
    return wake_now(record, moment, record.wake.rescues + 1 if record.wake else 0)


def after(stored: Resource, record: Resource, action: Action, moment: Moment, caller: Execution | None) -> Resource:
    """Return `record` with the wake that `action` needs, or `stored` itself if nothing needs to be written."""
    news = _differs(stored, record)
    rescues = 0 if news or stored.wake is None else stored.wake.rescues
    wake: Wake | None
    match action:
        case Leased() | Remove():
            return record
        case Act():
            until = record.lease.until if record.lease else moment.now + GRACE
            wake = replace(stored.wake or Wake(due=0), due=until + GRACE, rescues=0) if news else stored.wake
        case Wait():
            wake = _waiting(stored, action, moment, caller, news=news, rescues=rescues)
        case Blocked(ahead):
            dormant = not news and stored.wake is not None and stored.wake.token is None
            timeout = min(_grace(rescues + 2) + ahead * _SECONDS_PER_WAITER, _LONGEST_GRACE)
            wake = stored.wake if dormant else Wake(due=moment.now + timeout, rescues=rescues)
        case _:
            wake = None if action.timer is None else Wake(due=action.timer)
    return replace(record, wake=wake) if news or wake != stored.wake else stored


def _differs(stored: Resource, record: Resource) -> bool:
    """Whether the record has changed. The time of the next poll does not count, because the execution carries it."""
    old, new = stored.operation, record.operation
    if old and new and isinstance(new.step, Poll) and new.next_at != old.next_at:
        record = replace(record, operation=replace(new, next_at=old.next_at))
    return record is not stored and record != stored


def _waiting(
    stored: Resource, wait: Wait, moment: Moment, caller: Execution | None, *, news: bool, rescues: int
) -> Wake:
    seconds = seconds_until(wait.until, moment)
    slack = min(seconds * _QUIET_POLLS, _LONGEST_QUIET) if wait.step == "poll" else 0
    due = max(wait.until, moment.now) + slack + _grace(rescues)
    old = stored.wake
    if old and old.token and old.route is wait.route:
        own = caller is not None and caller.drives(stored)
        if caller and own and caller.steps < HAND_OVER_STEPS:
            return old if not news and old.due >= wait.until + GRACE else replace(old, due=due, rescues=rescues)
        if not (own or news):  # a duplicate invocation; the execution is already waiting
            return old
    token = moment.new_id("execution")
    return Wake(token=token, route=wait.route, step=wait.step, wait_seconds=seconds, due=due, rescues=rescues)


def seconds_until(time: float, moment: Moment) -> int:
    """Round up to whole seconds, which a Wait state requires."""
    return max(0, math.ceil(round(time - moment.now, 3)))
