"""What differs between instances and bindings outside their operations, chiefly which operation each needs next."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Generic

from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.operations import parameter_drift, requests, retiring, roster, rotate
from osb_platform.lifecycle.rules import R
from osb_platform.lifecycle.secrets import secret
from osb_platform.model import operation as op
from osb_platform.model.external import ExternalResource
from osb_platform.model.limits import RETIRING_IDS
from osb_platform.model.names import Kind, guest_of
from osb_platform.model.resource import Binding, Instance, Intents, Link, Obstacle, Renewal, Resource, SecretState
from osb_platform.support import secret_paths

Work = type[op.Operation] | None
Blocker = tuple[Obstacle, str] | None


class ResourceKind(ABC, Generic[R]):
    create: type[op.Operation]
    adopt: type[op.Operation]
    delete: type[op.Operation]
    check: type[op.Operation]

    def needed(self, record: R, ctx: ReconcileContext) -> Work:
        """Return the operation that the spec and the user's requests call for.

        Scheduled checks and cleanup are not included.
        """
        current = record.current
        if current is None:
            # A create waits for the mitigation of its own generation's orphan, and for no older one.
            mitigating = any(entry.generation == record.generation for entry in retiring.orphans(record))
            if not record.wanted or record.failure or mitigating or retiring.is_full(record):
                return None
            return self.adopt if record.adoption else self.create
        if not (record.wanted or current.refusal):
            return self.delete
        if (urgent := self.urgent(record)) or not record.wanted:
            return urgent
        work = self.upkeep(record, current, ctx)
        if current.uncertain_delete_until is not None:
            work = op.Verify if record.retrievable(ctx.plan) and not record.failure else None
        return work or (self.check if record.check_requested or self.awaits_check(record, current) else None)

    def leftover(self, record: R) -> Work:
        """Return the operation that must clean up the platform's own data before anything else starts."""
        return None

    def urgent(self, record: R) -> Work:
        """Return the operation that must run even while the broker refuses to delete the resource."""
        return None

    @abstractmethod
    def upkeep(self, record: R, current: ExternalResource, ctx: ReconcileContext) -> Work: ...

    @abstractmethod
    def awaits_check(self, record: R, current: ExternalResource) -> bool:
        """Whether the resource needs a check before it is settled."""

    @abstractmethod
    def take_intents(self, record: R, intents: Intents, now: float) -> R:
        """Take up the actions that a user requested, for a resource that exists at the broker and is wanted."""

    def check_at(self, record: R, ctx: ReconcileContext) -> float | None:
        return record.check_at

    def rotation_at(self, record: R) -> float | None:
        return None

    def expiry(self, record: R) -> float | None:
        """Return when the credentials expire, unless the record is already marked as expired."""
        return None

    def with_expiry(self, record: R, now: float) -> R:
        """Mark the record as expired, or as not expired, according to the time."""
        return record

    @abstractmethod
    def lock_holder(self, record: R, ctx: ReconcileContext, *, needs_no_bindings: bool) -> Blocker: ...

    @abstractmethod
    def warnings(self, record: R) -> Iterator[str]: ...


class InstanceKind(ResourceKind[Instance]):
    create, adopt, delete, check = op.Provision, op.AdoptInstance, op.Deprovision, op.CheckInstance

    def upkeep(self, record: Instance, current: ExternalResource, ctx: ReconcileContext) -> Work:
        wanted = record.plan_id, requests.parameters_digest(record.spec)
        differs = wanted != (current.address.plan_id, current.parameters_digest) or current.uncertain_update
        differs = differs or parameter_drift.follows_its_inputs(record)
        return op.Update if not record.failure and (differs or record.intents.retry or record.intents.upgrade) else None

    def awaits_check(self, record: Instance, current: ExternalResource) -> bool:
        return current.unread

    def take_intents(self, record: Instance, intents: Intents, now: float) -> Instance:
        return replace(record, intents=Intents(retry=intents.retry, upgrade=intents.upgrade))

    def check_at(self, record: Instance, ctx: ReconcileContext) -> float | None:
        has_subject = ctx.plan.instances_retrievable or (record.current and record.current.inputs)
        return record.check_at if has_subject and not record.failure else None

    def lock_holder(self, record: Instance, ctx: ReconcileContext, *, needs_no_bindings: bool) -> Blocker:
        if needs_no_bindings and (live := roster.dependants(record)):
            return Obstacle.BINDINGS, roster.title(live[0])
        holders = roster.named(record, Link.HOLDS_LOCK)
        return (Obstacle.LOCK, roster.title(holders[0])) if holders else None

    def warnings(self, record: Instance) -> Iterator[str]:
        if timers.due_at(record) and timers.is_protected(record):
            yield "Deletion protection is on. If it is still on at deleteAt, the timer ends and nothing is deleted."
        if gone := roster.lost_to_cascade(record):
            yield f"The cancelled deletion was too late for these bindings: {roster.summary(gone)}. Create them again."
        if refusal := roster.refusal_message(record):
            yield refusal
        if leaving := roster.unbinding(record):
            yield f"These bindings are not yet revoked, although the share has ended: {roster.summary(leaving)}."


class BindingKind(ResourceKind[Binding]):
    """A binding's daily check maintains its secret even if the binding has failed or is not retrievable."""

    create, adopt, delete, check = op.Bind, op.AdoptBinding, op.Unbind, op.CheckBinding

    def leftover(self, record: Binding) -> Work:
        outlived = record.finished or (record.current is None and record.secret.state is not SecretState.EMPTY)
        return op.Erase if outlived and record.secret.state is not SecretState.ABSENT else None

    def urgent(self, record: Binding) -> Work:
        return op.Authorize if secret.needs_authorizing(record) else None

    def upkeep(self, record: Binding, current: ExternalResource, ctx: ReconcileContext) -> Work:
        if current.stored and not record.failure and not secret.is_published(record):
            return op.Restore
        if (at := self.rotation_at(record)) is not None and at <= ctx.now:
            return op.Rotate
        return op.Restore if not current.stored and not record.failure else None

    def awaits_check(self, record: Binding, current: ExternalResource) -> bool:
        return record.secret.repair

    def take_intents(self, record: Binding, intents: Intents, now: float) -> Binding:
        if intents.rotate:
            requested = Renewal(at=now, requested=True, overlap_seconds=intents.overlap_seconds)
            return record.with_rotation(pending=requested)
        # A scheduled rotation that has been failing is decided again, since the schedule may have changed.
        renewal = record.rotation.pending if record.rotation.pending and record.rotation.pending.requested else None
        if intents.retry:
            return record.with_secret(repair=True).with_rotation(
                pending=renewal and replace(renewal, at=now, note=None)
            )
        return record.with_rotation(pending=renewal)

    def rotation_at(self, record: Binding) -> float | None:
        return rotate.due_at(record, record.current) if record.current else None

    def expiry(self, record: Binding) -> float | None:
        return None if record.secret.expired else record.expires_at

    def with_expiry(self, record: Binding, now: float) -> Binding:
        expired = record.expires_at is not None and record.expires_at <= now
        return record if expired == record.secret.expired else record.with_secret(expired=expired)

    def lock_holder(self, record: Binding, ctx: ReconcileContext, *, needs_no_bindings: bool) -> Blocker:
        instance, width = ctx.instance, ctx.broker.max_concurrent_bindings_per_instance
        assert instance is not None
        # A binding that ends one operation and starts the next in the same commit keeps the lock.
        keeps_lock = roster.has(instance, record, Link.HOLDS_LOCK)
        at_gate = roster.has(instance, record, Link.AT_GATE)
        holder = roster.lock_holder(instance, width, at_gate=at_gate, reader=guest_of(record.member))
        return (Obstacle.LOCK, holder) if holder and not keeps_lock else None

    def warnings(self, record: Binding) -> Iterator[str]:
        rotation = record.spec.rotation
        if record.spec.stable_secret_name and (warning := secret_paths.partial_arn_warning(record.key.name)):
            yield warning
        for reader in record.readers.refused:
            yield f"The reader {reader} has no access: Secrets Manager refuses it. The role may have been deleted."
        if record.current and record.current.unfetchable:
            yield "These credentials were adopted as you supplied them. The broker's GET does not give all of them."
        if secret.transforms_await_rotation(record):
            yield "The adopted credentials are already transformed. New transforms and readers wait for a rotation."
        if record.spec.reshapes and secret.is_published(record) and not record.secret.original_arn:
            yield "Someone has deleted the untransformed credentials. A rotation stores new ones."
        if retiring.is_full(record):
            yield f"Rotation has stopped, as {RETIRING_IDS} ids await unbinding; retire them, or shorten the overlap."
        elif rotation.retire == "auto" and 0 < (rotation.every_seconds or 0) * RETIRING_IDS < rotation.overlap_seconds:
            yield f"The overlap is longer than {RETIRING_IDS} rotations, so rotation will stop; shorten the overlap."


_KINDS: dict[Kind, ResourceKind[Any]] = {Kind.INSTANCE: InstanceKind(), Kind.BINDING: BindingKind()}


def of(record: Resource) -> ResourceKind[Resource]:
    return _KINDS[record.key.kind]
