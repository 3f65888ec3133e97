"""The requests that a user may make of a record. Most raise its generation, and the worker does the rest."""

from dataclasses import replace
from typing import TypeVar

from osb_platform.lifecycle import transitions
from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.moves import On
from osb_platform.lifecycle.operations import retiring, roster
from osb_platform.lifecycle.operations.requests import parameters_digest, upgrade_available
from osb_platform.lifecycle.secrets import revocation
from osb_platform.model.catalog import Plan
from osb_platform.model.external import Cause
from osb_platform.model.limits import RETIRING_IDS
from osb_platform.model.names import Phase, guest_of
from osb_platform.model.names import ProblemCode as Code
from osb_platform.model.operation import CheckBinding, CheckInstance, Create, Deprovision, Effect, Unbind, Update
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Caller, Condition, Deletion, Record
from osb_platform.model.resource import Binding, Instance, Intents, Link, Resource, Timer
from osb_platform.model.specs import ResourceSpec
from osb_platform.model.steps import Poll

R = TypeVar("R", bound=Record)
Deletable = TypeVar("Deletable", bound=Resource)

_DELETION_ACCEPTED = Condition(Reason.ACCEPTED, "Deletion was requested.")
_CHECK_ACCEPTED = Condition(Reason.VERIFYING, "A check was requested.")


class RefusedError(Exception):
    """The request conflicts with the record's state. The message names the cause and what to do."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def next_generation(record: R, caller: Caller) -> R:
    """Start a new generation, which makes the worker look at the record afresh."""
    record = replace(record, generation=record.generation + 1, caller=caller)
    return replace(record, editor=None) if isinstance(record, Resource) else record


def deleted(record: R, deletion: Deletion) -> R:
    return replace(
        next_generation(record, deletion.caller), deletion=deletion, phase=Phase.DELETING, note=_DELETION_ACCEPTED
    )


def require_not_deleted(record: Record) -> None:
    if record.deletion:
        advice = "; wait until it is deleted, or use cancel-deletion" if isinstance(record, Resource) else ""
        raise RefusedError(Code.BEING_DELETED, f"{record.key} is being deleted{advice}")


def is_open_to(instance: Instance, namespace: str) -> bool:
    return namespace in (instance.key.namespace, *instance.spec.shared_with)


def require_staying(instance: Instance, namespace: str) -> None:
    """Checked before a binding of that namespace is created, changed, rotated or un-deleted."""
    if not is_open_to(instance, namespace):
        raise RefusedError(Code.NOT_SHARED, f"{instance.key} is no longer shared with namespace {namespace}")
    if instance.deletion:
        raise RefusedError(Code.BEING_DELETED, f"{instance.key} is being deleted; cancel its deletion first")


def without_old_refusal(record: Deletable) -> Deletable:
    """Clear the broker's refusal of a deletion that has been cancelled, even if no worker has seen the cancellation
    yet.
    """
    if record.wanted and record.current and record.current.refusal:
        return replace(record, current=replace(record.current, refusal=None))
    return record


def require_not_abandoned(instance: Instance) -> None:
    """Refuse to delete a binding that is about to be abandoned with its instance, since no unbind would be sent."""
    if instance.deletion and instance.deletion.abandon:
        message = f"{instance.key} is being abandoned with its bindings, so their credentials cannot be revoked here"
        raise RefusedError(Code.BEING_DELETED, message)


def check_edit(record: Resource, spec: ResourceSpec, *, confirm: bool) -> None:
    if not spec.disabled or record.spec.disabled:
        return
    if record.protected and not confirm:
        message = f"{record.key} has deletionProtection, and disabling destroys it; add confirm=true"
        raise RefusedError(Code.CONFIRMATION_REQUIRED, message)
    if enabled := roster.named(record, Link.WANTED) + roster.named(record, Link.RESTORE_PENDING):
        message = f"{record.key} has enabled bindings: {roster.summary(enabled)}; disable or delete them first"
        raise RefusedError(Code.HAS_BINDINGS, message)


def local_edit(record: Instance, caller: Caller) -> Instance:
    """Start a new generation for an edit that the broker is not sent. It neither clears a failure nor restarts work."""
    old, op = record.generation, record.operation
    return replace(
        next_generation(record, caller),
        editor=record.editor or record.caller,
        observed_generation=record.observed_generation + (record.observed_generation == old),
        operation=replace(op, generation=old + 1) if op and op.generation == old else op,
        retiring=tuple(replace(e, generation=old + 1) if e.generation == old else e for e in record.retiring),
    )


def unshare(old: Instance, new: Instance, *, cascade: bool) -> Instance:
    """Delete the bindings of the namespaces that `new` is no longer shared with.

    A guest's deletion protection is ignored, because the instance belongs to another namespace.
    """
    leaving = [name for name in new.unshared_bindings() if cascade or guest_of(name) in old.spec.shared_with]
    if not leaving:
        return new
    namespaces = sorted(set(map(guest_of, leaving)))
    if not cascade:
        message = f"{old.key} has bindings in {', '.join(namespaces)}; add cascade=true to delete them"
        raise RefusedError(Code.HAS_BINDINGS, message)
    earlier = {namespace: by for namespace, by in new.unshared_by.items() if namespace in roster.guests(new)}
    unshared_by = earlier | dict.fromkeys(namespaces, new.caller)
    return replace(new.flagged(leaving, Link.CASCADE_PENDING), unshared_by=unshared_by)


def delete(record: Deletable, request: Deletion) -> Deletable:
    """Delete or abandon the record. A repeated request adds its flags, and sends again what the broker refused."""
    old = record.deletion
    deletion = request
    if old:
        deletion = replace(
            old,
            interrupt=old.interrupt or request.interrupt,
            cascade=old.cascade or request.cascade,
            abandon=old.abandon or request.abandon,
            cascaded=False,
        )
    is_guest = isinstance(record, Binding) and record.is_guest
    if not (is_guest and old):  # the instance's owner may have overruled its protection
        _require_unprotected(record)
    if request.abandon and is_guest and not (old and old.abandon):
        _require_tried_to_unbind(record)
    held_up = deletion.cascade and bool(roster.holdouts(record))
    if deletion == old and not (record.refused or held_up or revocation.failing(record)):
        return record
    record = _with_bindings(record, deletion, cascade=request.cascade if request.abandon else deletion.cascade)
    record = replace(record, intents=replace(record.intents, retry=record.intents.retry or record.refused))
    return replace(deleted(record, deletion), caller=request.caller)


def delete_later(instance: Instance, request: Deletion, seconds: int) -> Instance:
    """Start a recovery window. This is refused wherever a delete would be, and never postpones an earlier window."""
    if instance.deletion:
        return delete(instance, request)
    delete(instance, request)  # only for its refusals
    if timers.is_protected(instance):
        message = f"{instance.key} or one of its bindings has deletionProtection; set it to false first"
        raise RefusedError(Code.PROTECTED, message)
    window = Timer(request.at + seconds, request.caller)
    if instance.recovery_window and instance.recovery_window.at <= window.at:
        return instance
    return replace(local_edit(instance, request.caller), recovery_window=window, blocked_at=None)


def renew(instance: Instance, caller: Caller, now: float) -> Instance:
    require_not_deleted(instance)
    if not instance.spec.ttl_seconds:
        raise RefusedError(Code.NOTHING_TO_DO, f"{instance.key} has no time to live; set ttlSeconds to give it one")
    return timers.restart_time_to_live(local_edit(instance, caller), caller, now)


def _require_unprotected(record: Resource) -> None:
    if record.protected:
        raise RefusedError(Code.PROTECTED, f"{record.key} has deletionProtection; set it to false first")


def _require_tried_to_unbind(guest: Resource) -> None:
    """Refuse to abandon too early, or a guest could keep credentials that the owner can neither see nor revoke."""
    if (guest.external_ids or guest.operation) and not revocation.broker_has_refused(guest):
        message = (
            f"{guest.key} is on another namespace's instance; delete it, and abandon it only if that fails. "
            "The broker has not refused to unbind it, and waiting for a paused or down broker is not a refusal"
        )
        raise RefusedError(Code.PROTECTED, message)


def _with_bindings(instance: Deletable, deletion: Deletion, *, cascade: bool) -> Deletable:
    if cascade:
        if protected := roster.protected(instance):
            message = f"these bindings have deletionProtection: {roster.summary(protected)}; set it to false first"
            raise RefusedError(Code.PROTECTED, message)
        return instance.with_cascade(pending=True)
    staying = roster.named(instance, 0, lacking=Link.ABANDONED if deletion.abandon else Link.DELETING)
    if staying := staying + roster.named(instance, Link.CASCADED | Link.RESTORE_PENDING):
        verb = "abandon" if deletion.abandon else "delete"
        message = f"{instance.key} has bindings: {roster.summary(staying)}; {verb} them first, or add cascade=true"
        raise RefusedError(Code.HAS_BINDINGS, message)
    return instance


def cancel_deletion(record: Resource, caller: Caller, *, retrievable: bool, confirm: bool) -> Resource:
    """Cancel a deletion or a timer.

    With `confirm`, the user states that a DELETE that was sent has not taken effect.
    """
    current = record.current
    suspect = current is not None and current.uncertain_delete_until is not None
    if record.deletion is None and not (suspect and confirm):
        if isinstance(record, Instance) and timers.is_running(record):
            return timers.cancel(local_edit(record, caller))
        raise RefusedError(Code.NOTHING_TO_DO, f"{record.key} is not being deleted")
    if not can_cancel_deletion(record, confirm=confirm):
        code = Code.CONFIRMATION_REQUIRED if can_cancel_deletion(record, confirm=True) else Code.TOO_LATE
        unless = "" if code is Code.TOO_LATE else ", unless you know that it is intact and add confirm=true"
        message = f"the delete of {record.key} has, or may have, reached the broker; it will be finished{unless}"
        raise RefusedError(code, message)
    if suspect and not (retrievable or confirm):
        raise RefusedError(
            Code.CONFIRMATION_REQUIRED,
            f"an earlier delete of {record.key} may have taken effect, and the broker cannot be asked; "
            "add confirm=true if you know that it is intact",
        )
    if current and confirm:
        record = replace(record, current=replace(current, uncertain_delete_until=None))
        if isinstance(record.operation, Deprovision | Unbind):
            record = transitions.move(record, record.operation, On.CANCELLED)
    record = timers.cancel(record) if isinstance(record, Instance) else record
    return undeleted(record.with_cascade(pending=False), caller)


def undeleted(record: Deletable, caller: Caller) -> Deletable:
    return replace(next_generation(record, caller), deletion=None, intents=replace(record.intents, retry=False))


def can_cancel_deletion(record: Resource, *, confirm: bool) -> bool:
    op = record.operation
    if record.deletion and record.deletion.abandon:
        return False
    if isinstance(op, Deprovision | Unbind):
        return op.idle or (confirm and not op.outstanding)
    if isinstance(op, Create):
        return not (op.interruption.uncertain or op.effect is Effect.INTERRUPT)
    return record.current is not None


def retry(record: Resource, caller: Caller, *, confirm: bool = False) -> Resource:
    """Try failed work again. With `confirm`, an update may leave removed parameters at the broker."""
    intents = replace(record.intents, retry=True, upgrade=record.intents.upgrade or record.failed_upgrade)
    if record.deletion and record.deletion.cascade:
        record = record.with_cascade(pending=True)
    if isinstance(record, Instance):
        record, op = record.flagged(record.unshared_bindings(), Link.CASCADE_PENDING), record.operation
        # A request that is under way keeps its versions of the input secrets, so a check looks for newer ones.
        pinned = isinstance(op, Create | Update) and not op.idle and bool(op.request.inputs)
        record = replace(record, check_requested=record.check_requested or pinned)
        record = replace(record, may_forget=record.may_forget or confirm)
    return replace(next_generation(record, caller), intents=intents)


def check(record: Resource, caller: Caller, now: float) -> Resource:
    """Request a check. This raises no generation, because that would also retry failed work."""
    _require_live(record)
    if isinstance(record.operation, CheckInstance | CheckBinding):  # it may have read the secrets already
        record = replace(record, check_at=now)
    record = replace(record, check_requested=True, caller=caller, editor=record.editor or record.caller)
    return replace(record, phase=Phase.UPDATING, note=_CHECK_ACCEPTED) if record.phase.is_settled else record


def cancel_update(instance: Instance, applied_plan: Plan, caller: Caller, *, confirm: bool) -> Resource:
    """Put the applied plan and parameters back in the spec.

    With `confirm`, the user states that an uncertain update changed nothing, and that recreated input secrets hold the
    applied values.
    """
    _require_live(instance)
    current, spec = instance.current, instance.spec
    assert current is not None
    update = instance.operation if isinstance(instance.operation, Update) else None
    moved, parameters_differ = instance.plan_id != applied_plan.id, parameters_digest(spec) != current.parameters_digest
    if update and (update.effect or isinstance(update.step, Poll)):
        raise RefusedError(Code.TOO_LATE, f"the broker is working on the update of {instance.key}; wait for it to end")
    if not (update or moved or parameters_differ or current.uncertain_update or instance.failure):
        raise RefusedError(Code.NOTHING_TO_DO, f"{instance.key} has no update to cancel")
    if parameters_differ and current.parameters is None:
        message = f"the parameters that the broker has for {instance.key} are not known; edit them yourself"
        raise RefusedError(Code.PARAMETERS_UNKNOWN, message)
    if current.uncertain_update and not confirm:
        message = f"an update of {instance.key} may have taken effect; add confirm=true if you know that it has not"
        raise RefusedError(Code.CONFIRMATION_REQUIRED, message)
    inputs = tuple(replace(each, keys=()) for each in current.inputs) if confirm else current.inputs
    edits: dict[str, object] = {"plan": applied_plan.name} if moved else {}
    if parameters_differ:
        edits |= {"parameters": current.parameters, "parameters_from": [each.name for each in current.inputs]}
    return replace(
        next_generation(transitions.move(instance, update, On.CANCELLED) if update else instance, caller),
        spec=spec.model_copy(update=edits),
        plan_id=applied_plan.id,
        current=replace(current, uncertain_update=False, uncertain_keys=(), uncertain_values={}, inputs=inputs),
        may_forget=False,
        intents=Intents(),
    )


def settle_drift(old: Instance, new: Instance, *, confirm: bool) -> Instance:
    """Handle an edit of an instance that the broker has on another plan.

    Any update names a plan, and would move it back.
    """
    current, moved = old.current, new.plan_id != old.plan_id
    parameters_differ = parameters_digest(new.spec) != parameters_digest(old.spec)
    if current is None or current.reported_plan_id is None or new.spec.disabled or not (moved or parameters_differ):
        return new
    if new.plan_id == current.reported_plan_id:
        current = replace(current, address=replace(current.address, plan_id=new.plan_id), reported_plan_id=None)
        return replace(new, current=current, drift=None)
    if not (moved or confirm):
        raise RefusedError(Code.PLAN_DRIFTED, f"{_drifted(old)}, or add confirm=true to move it back")
    return replace(new, current=replace(current, reported_plan_id=None), check_at=0)


def _drifted(instance: Instance) -> str:
    advice = "name that plan in the spec"
    return f"the broker has {instance.key} on another plan than its spec, as its warning says; {advice}"


def upgrade(instance: Instance, applied_plan: Plan, caller: Caller) -> Resource:
    _require_live(instance)
    if not upgrade_available(instance, applied_plan):
        message = f"{instance.key} has no upgrade available; sync the broker if you expect one"
        raise RefusedError(Code.NOTHING_TO_DO, message)
    if instance.current and instance.current.reported_plan_id:
        raise RefusedError(Code.PLAN_DRIFTED, f"{_drifted(instance)} first")
    return replace(next_generation(instance, caller), intents=replace(instance.intents, upgrade=True))


def rotate(binding: Binding, caller: Caller, overlap_seconds: int | None) -> Resource:
    _require_live(binding)
    if binding.current and binding.current.uncertain_delete_until is not None:
        message = f"{binding.key} may have been unbound; cancel-deletion with confirm=true first"
        raise RefusedError(Code.CONFIRMATION_REQUIRED, message)
    if retiring.is_full(binding):
        message = f"{binding.key} has {RETIRING_IDS} ids that are yet to be unbound; retire them first"
        raise RefusedError(Code.LIMIT_REACHED, message)
    if overlap_seconds is None:  # asking again must not give leaked credentials the default overlap
        pending = binding.intents if binding.intents.rotate else binding.rotation.pending
        overlap_seconds = pending.overlap_seconds if pending else None
    intents = replace(binding.intents, rotate=True, overlap_seconds=overlap_seconds)
    return replace(next_generation(binding, caller), intents=intents)


def retire(binding: Binding, caller: Caller) -> Resource:
    ids = tuple(entry.address.id for entry in binding.retiring if entry.cause is Cause.ROTATED)
    if not ids:
        raise RefusedError(Code.NOTHING_TO_DO, f"{binding.key} has no predecessor to retire")
    return replace(next_generation(binding, caller), intents=replace(binding.intents, retire=ids))


def _require_live(record: Resource) -> None:
    require_not_deleted(record)
    if record.spec.disabled or record.current is None:
        raise RefusedError(Code.NOT_AT_BROKER, f"{record.key} does not exist at the broker; it is {record.phase}")
