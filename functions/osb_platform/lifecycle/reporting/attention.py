"""Whether a person should look at a record, and why. This is derived when the record is read, and is never stored."""

import math
from collections.abc import Iterator

from osb_platform.lifecycle import pacing
from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.gate import health
from osb_platform.lifecycle.operations import drift, parameter_drift, retiring, roster
from osb_platform.lifecycle.reporting.status import NO_ROTATION, STUCK_AFTER
from osb_platform.lifecycle.secrets import revocation
from osb_platform.model.catalog import Plan
from osb_platform.model.names import AttentionCause as Cause
from osb_platform.model.names import Phase
from osb_platform.model.operation import Mutation
from osb_platform.model.record import Broker, Record
from osb_platform.model.resource import Binding, Instance, Obstacle, Resource
from osb_platform.model.specs import DAY
from osb_platform.model.steps import Poll
from osb_platform.support import stack_labels
from osb_platform.support.frozen import Frozen

RETRYING_AFTER = pacing.HOUR / 6
_POLLED_AFTER = DAY


class Attention(Frozen):
    cause: Cause
    message: str


def of(record: Record, plan: Plan | None, now: float) -> Attention | None:
    """Return the most serious cause, if there is any. `plan` is the plan that an instance is on at its broker."""
    if isinstance(record, Resource):
        return _in_recovery(record, now) or next(_of_resource(record, plan, now), None) or _blocked(record, now)
    assert isinstance(record, Broker)
    if outage := health.outage(record):
        return Attention(Cause.BROKER_DOWN, outage.message)
    return Attention(Cause.FAILED, record.note.message) if record.phase is Phase.FAILED else None


def _in_recovery(record: Resource, now: float) -> Attention | None:
    instance = timers.spend_if_protected(record, now) if isinstance(record, Instance) and not record.deletion else None
    if instance and instance.recovery_window:
        return Attention(Cause.DELETION_SCHEDULED, timers.recovery_message(instance))
    return None


def _blocked(record: Resource, now: float) -> Attention | None:
    instance = timers.spend_if_protected(record, now) if isinstance(record, Instance) and not record.deletion else None
    if instance and instance.blocked_at:
        return Attention(Cause.DELETION_BLOCKED, timers.blocked_message(instance))
    return None


def _unrevoked(record: Resource) -> Iterator[Attention]:
    if failure := revocation.failure(record):
        yield Attention(Cause.REVOCATION_FAILING, failure.message)
    if record.obstacle is Obstacle.PAUSE and (pending := revocation.pending_message(record)):
        yield Attention(Cause.REVOCATION_FAILING, f"{pending} {record.note.message}")
    if isinstance(record, Instance) and (refusal := roster.refusal_message(record)):
        yield Attention(Cause.REVOCATION_FAILING, refusal)


def _left_by_stack(record: Resource, now: float) -> Iterator[Attention]:
    """Report a resource that a stack failed to delete, because CloudFormation reports such an update as a success."""
    owner = record.owner
    if not (owner and owner.overdue_at and owner.overdue_at.timestamp() <= now) or record.deletion:
        return
    stack = stack_labels.owning_stack(record.labels, owner.stack_id)
    verb, remains = ("unbind", "credentials") if isinstance(record, Binding) else ("deprovision", "data")
    yield Attention(
        Cause.LEFT_BY_STACK,
        f"The stack {stack} has replaced or removed it, but has not deleted it or its {remains}. Once that stack's "
        f"deployment has ended, run: osb {verb} {record.key.name} -n {record.key.namespace}",
    )


def _of_resource(record: Resource, plan: Plan | None, now: float) -> Iterator[Attention]:
    op, message = record.operation, record.note.message
    if isinstance(record, Binding) and record.wanted and (record.expires_at or math.inf) <= now:
        yield Attention(Cause.EXPIRED, "The credentials have expired, and no new ones are in place.")
    if record.phase is Phase.FAILED:
        yield Attention(Cause.FAILED, message)
    yield from _unrevoked(record)
    if record.obstacle in (Obstacle.DOWN, Obstacle.URL):
        yield Attention(Cause.BROKER_DOWN, message)
    # The status of a resource in use does not mention its retiring ids, so their messages are used here.
    refusals = [entry.note.message for entry in record.retiring if entry.note and entry.failures]
    why = refusals[0] if refusals and record.phase is not Phase.DELETING else message
    if record.clearing_since is not None and now - record.clearing_since >= STUCK_AFTER:
        yield Attention(Cause.STUCK, f"The broker has still not deleted it after an hour. {why}")
    if isinstance(op, Mutation) and isinstance(op.step, Poll) and now - op.step.accepted_at >= _POLLED_AFTER:
        yield Attention(Cause.STUCK, f"The broker has been working on it for over a day. {message}")
    if isinstance(record, Binding) and record.wanted:
        if record.rotation.pending and record.rotation.pending.note:
            yield Attention(Cause.ROTATION_FAILING, record.rotation.pending.note.message)
        if retiring.is_full(record):
            yield Attention(Cause.ROTATION_FAILING, NO_ROTATION.message)
    if op and op.is_failing and op.note and now - op.started_at >= RETRYING_AFTER and record.phase is not Phase.READY:
        yield Attention(Cause.RETRYING, op.note.message)
    if refusals and record.clearing_since is not None and now - record.clearing_since >= RETRYING_AFTER:
        yield Attention(Cause.RETRYING, refusals[0])
    yield from _left_by_stack(record, now)
    if record.wanted:
        yield from _changed_elsewhere(record, plan)


def _changed_elsewhere(record: Resource, plan: Plan | None) -> Iterator[Attention]:
    if record.drift or (isinstance(record, Binding) and record.secret.overwritten):
        yield Attention(Cause.DRIFTED, record.drift or drift.OVERWRITTEN)
    if change := parameter_drift.input_change(record):
        yield Attention(Cause.INPUT_CHANGED, change)
    if isinstance(record, Instance) and plan and plan.removed:
        yield Attention(Cause.PLAN_WITHDRAWN, f"Its plan {plan.path} is no longer in the catalog.")
