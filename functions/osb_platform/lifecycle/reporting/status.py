"""The phase, reason, message and warnings that a record shows. They are derived, and no decision depends on them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from osb_platform.lifecycle import kinds, pacing
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.kinds import Work
from osb_platform.lifecycle.operations import parameter_drift, retiring, roster
from osb_platform.lifecycle.operations.verify import unverified
from osb_platform.lifecycle.secrets import revocation, secret
from osb_platform.model import operation as ops
from osb_platform.model.external import Cause, ExternalResource
from osb_platform.model.limits import RETIRING_IDS
from osb_platform.model.names import Phase
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.resource import Binding, Obstacle, Resource
from osb_platform.support.jsontext import printable

STUCK_AFTER = pacing.HOUR

_READY = Condition(Reason.READY, "Ready to use.")
_DISABLED = Condition(Reason.DISABLED, "Nothing exists at the broker; enable it to create it again.")
_UNUSABLE = Condition(Reason.UNUSABLE, "The broker says that it cannot be used; an update or a retry may repair it.")
_CONFIRMING = Condition(
    Reason.CONFIRMING_DELETION,
    "A create got no answer and could still take effect, so the delete will be sent once more.",
)
_FINISHING = Condition(Reason.WAITING_FOR_OPERATION, "The operation under way finishes first.")
_UNVERIFIED_ADOPTION = Condition(
    Reason.REQUESTING, "Adopting it as described, because the broker cannot be asked about it."
)
NO_ROTATION = Condition(
    Reason.ROTATION_FAILED, f"No rotation starts while {RETIRING_IDS} ids await unbinding; retire them."
)
_REQUESTING = Condition(Reason.REQUESTING, "Asking the broker.")
_RECORDING = Condition(Reason.REQUESTING, "Recording the change. A user-provided service has no broker to ask.")
_REVOKING = Condition(Reason.BROKER_BUSY, "The broker is busy; the old credentials are unbound as soon as it allows.")
_BY_STEP = {
    **dict.fromkeys(("fetch", "recall", "publish"), Condition(Reason.FETCHING_CREDENTIALS, "Storing the credentials.")),
    "readers": Condition(Reason.REQUESTING, "Setting who may read the secret."),
    "audit": Condition(Reason.VERIFYING, "Checking its secrets."),
    "inspect": Condition(Reason.VERIFYING, "Asking the broker whether it exists."),
    "erase": Condition(Reason.REQUESTING, "Erasing the secret."),
}
_BY_OBSTACLE = {
    Obstacle.LOCK: (Reason.WAITING_FOR_OPERATION, "Waiting for the operation of {} to finish."),
    Obstacle.INSTANCE: (Reason.WAITING_FOR_INSTANCE, "Waiting for {} to become usable."),
    Obstacle.BINDINGS: (Reason.WAITING_FOR_BINDINGS, "Waiting for its bindings to be deleted."),
    Obstacle.PAUSE: (Reason.PAUSED, "Nothing new starts while {} is paused."),
    Obstacle.URL: (Reason.CATALOG_MISMATCH, "Waiting until the new URL of {} is known to be the same broker."),
    Obstacle.DOWN: (Reason.BROKER_DOWN, "Waiting for its turn at {}, which was found to be down."),
    Obstacle.SATURATED: (
        Reason.BROKER_SATURATED,
        "Waiting for its turn at {}, which is at its maxConcurrentRequests limit.",
    ),
}
_CHECKS = (ops.CheckInstance, ops.CheckBinding)


def describe(record: Resource, ctx: ReconcileContext) -> Resource:
    record = revocation.mark_due(record, ctx.now)
    phase, condition = _wanted(record, ctx) if record.wanted else _unwanted(record)
    clearing = phase is Phase.DELETING or any(e.cause is Cause.ORPHAN or e.failures for e in record.retiring)
    since = (record.clearing_since or ctx.now) if clearing else None
    stuck = since is not None and ctx.now - since >= STUCK_AFTER
    if (phase, condition, since, stuck) == (record.phase, record.note, record.clearing_since, record.stuck):
        return record
    return replace(record, phase=phase, note=condition, clearing_since=since, stuck=stuck)


def warnings(record: Resource, plan_name: Callable[[str], str]) -> Iterator[str]:
    if current := record.current:
        for warning in current.warnings:
            yield secret.same_password_warning(record) if secret.is_about_same_password(warning) else warning
        yield from revocation.abandoned_messages(current.abandoned)
        if names := ", ".join(current.disputed):
            yield printable(f"At the adoption, the broker had other values than the spec for {names}.", 1000)
        if current.reported_plan_id:
            reported, applied = plan_name(current.reported_plan_id), plan_name(current.address.plan_id)
            yield f"The broker has it on the plan {reported}, not {applied}. An edit needs a new plan, or confirm."
    yield from filter(None, [record.check_warning, revocation.pending_message(record)])
    yield from parameter_drift.warnings(record)
    yield from kinds.of(record).warnings(record)


def _unwanted(record: Resource) -> tuple[Phase, Condition]:
    op, current = record.operation, record.current
    if current and current.refusal and not record.finished:
        working = kinds.of(record).urgent(record)
        return (Phase.UPDATING, _activity(record)) if working else (Phase.FAILED, current.refusal)
    if record.obstacle is Obstacle.BINDINGS and (names := roster.holdouts(record)):
        message = f"These bindings are still at the broker: {roster.summary(names)}. Retry, delete or abandon them."
        return Phase.FAILED, Condition(Reason.BINDINGS_REMAIN, message)
    if record.deletion is None and op is None and not record.external_ids:
        return Phase.DISABLED, _DISABLED
    if current is None and not revocation.is_awaited(record) and (failure := revocation.failure(record)):
        return Phase.DELETING, failure
    return Phase.DELETING, _FINISHING if isinstance(op, ops.Create | ops.Update) else _activity(record)


def _wanted(record: Resource, ctx: ReconcileContext) -> tuple[Phase, Condition]:
    op, kind = record.operation, kinds.of(record)
    housekeeping = op is None or isinstance(op, (ops.Retire, ops.Erase, *_CHECKS))
    doing = kind.needed(record, ctx) if op is None or housekeeping else type(op)
    if doing is kind.delete:
        return Phase.DELETING, _activity(record)
    if record.current:
        return _present(record, record.current, doing)
    if isinstance(op, ops.Adopt) and not (record.retrievable(ctx.plan) or op.note or record.obstacle):
        return Phase.CREATING, _UNVERIFIED_ADOPTION
    if retiring.orphans(record) and housekeeping:
        return Phase.MITIGATING, _activity(record)
    if record.failure:
        return Phase.FAILED, record.failure
    unstarted = record.obstacle is not None and not (isinstance(op, ops.Mutation) and op.attempts)
    return Phase.PENDING if unstarted else Phase.CREATING, _activity(record)


def _present(record: Resource, current: ExternalResource, doing: Work) -> tuple[Phase, Condition]:
    binding = record if isinstance(record, Binding) else None
    failed_rotation = binding.rotation.pending.note if binding and binding.rotation.pending else None
    busy = record.check_requested or (doing is not None and not (doing is ops.Rotate and failed_rotation))
    if binding and binding.secret.expired and doing in (None, ops.Rotate) and not record.failure:
        why = failed_rotation if failed_rotation and not busy else _activity(record) if doing else None
        message = f"The credentials have expired, and no new ones are in place. {why.message if why else ''}".strip()
        return Phase.UPDATING if busy else Phase.FAILED, Condition(Reason.CREDENTIALS_EXPIRED, message)
    if busy:
        finishing = doing in (ops.Authorize, *_CHECKS) and record.phase is Phase.CREATING
        restoring = doing is ops.Restore and not record.usable
        return Phase.CREATING if finishing or restoring else Phase.UPDATING, _activity(record)
    if record.failure:
        return Phase.FAILED, record.failure
    if not record.usable:
        return Phase.FAILED, _UNUSABLE if current.uncertain_delete_until is None else unverified(
            "the broker cannot be asked"
        )
    if revocation.is_awaited(record):  # a client that waits for a revocation must wait for the broker's answer
        return Phase.UPDATING, _activity(record)
    stalled = NO_ROTATION if binding and retiring.is_full(record) else failed_rotation
    return Phase.READY, stalled or revocation.failure(record) or _READY


def _activity(record: Resource) -> Condition:
    if record.obstacle:
        reason, message = _BY_OBSTACLE[record.obstacle]
        return Condition(reason, message.format(record.blocked_by))
    requesting = _RECORDING if record.is_user_provided else _REQUESTING
    if op := record.operation:
        return op.note or _BY_STEP.get(op.step.name, requesting)
    entry = retiring.upcoming(record)
    if entry and entry.cause is Cause.ROTATED:
        return entry.note or _REVOKING
    return (entry.note or _CONFIRMING) if entry else requesting
