"""The events that a write adds to the history.

They are stored in the same transaction, and the dispatcher publishes them.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.gate import health
from osb_platform.lifecycle.operations import drift, relist, retiring
from osb_platform.lifecycle.secrets import revocation, secret
from osb_platform.model.external import AbandonedBinding
from osb_platform.model.names import BUILT_IN, USER_PROVIDED, EventType, Health, Kind, Phase
from osb_platform.model.record import UNKNOWN_CALLER, Broker, Record
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.support.frozen import Frozen

REQUESTED = "Requested"
STATUS_CHANGED = "StatusChanged"
LOGIN_CHANGED = "LoginChanged"
OLD_CREDENTIALS_UNBOUND = "OldCredentialsUnbound"

_ON_SETTLING = {
    Phase.READY: EventType.RESOURCE_READY,
    Phase.FAILED: EventType.RESOURCE_FAILED,
    Phase.DISABLED: EventType.RESOURCE_DISABLED,
}


class Event(Frozen):
    type: str
    message: str
    caller: str | None = None
    """Who asked for the change, if that is not the caller of the record's last change."""


def of_request(what: str) -> list[Event]:
    return [Event(REQUESTED, what)]


def of_removal(before: Record, record: Record) -> list[Event]:
    abandoned = record.deletion is not None and record.deletion.abandon
    left = sorted(record.external_ids) if isinstance(record, Resource) and abandoned else []
    message = f"Abandoned. These ids may remain at the broker: {', '.join(left)}" if left else "Deleted."
    if isinstance(record, Binding) and (record.broker, record.offering_id) == (BUILT_IN, USER_PROVIDED):
        message = "Deleted. Its credentials were user-provided, so nothing was revoked."
    return [*_OF_KIND[record.key.kind](before, record), Event(EventType.RESOURCE_DELETED, message)]


def of_work(before: Record, after: Record) -> list[Event]:
    """Return the events of a worker's write. A progress report changes only the message, and adds no event."""
    events = list(_OF_KIND[after.key.kind](before, after))
    if after.settled and not (before.settled and before.phase is after.phase):
        events.append(Event(_ON_SETTLING[after.phase], after.note.message))
    elif (before.phase, before.note.reason) != (after.phase, after.note.reason):
        events.append(Event(STATUS_CHANGED, after.note.message))
    return events


def of_abandonment(guest: Record, left: tuple[AbandonedBinding, ...]) -> list[Event]:
    """Return the events for the instance's history when a guest abandons a binding."""
    return [Event(EventType.REVOCATION_FAILED, text, guest.caller.arn) for text in revocation.abandoned_messages(left)]


def of_health(before: Broker, after: Broker, waiting: int) -> list[Event]:
    """Return the event for a broker that has just become Down, or has just recovered."""
    if outage := health.outage(after):
        return [Event(EventType.BROKER_DOWN, f"{outage.message} Waiting: {waiting}.")]
    since = datetime.fromtimestamp(before.health_since or 0, UTC).isoformat(timespec="seconds")
    news = (
        "The broker answers again"
        if after.health is Health.HEALTHY
        else "The broker serves its catalog; nothing else is confirmed"
    )
    return [Event(EventType.BROKER_RECOVERED, f"{news}. It was down since {since}. Waiting: {waiting}.")]


def _of_resource(before: Resource, after: Resource) -> list[Event]:
    remaining = {entry.address.id for entry in retiring.orphans(after)}
    events = [
        Event(EventType.ORPHAN_MITIGATED, f"{entry.address.id} is gone from the broker.")
        for entry in retiring.orphans(before)
        if entry.address.id not in remaining
    ]
    if after.stuck and not before.stuck:
        failing = [entry.note.message for entry in after.retiring if entry.note]
        why = after.note.message if after.phase is Phase.DELETING or not failing else failing[0]
        events.append(Event(EventType.DELETION_STUCK, f"The broker has still not deleted it after an hour. {why}"))
    if after.drift and after.drift != before.drift:
        events.append(Event(EventType.DRIFT_DETECTED, after.drift))
    return events


def _of_instance(before: Instance, after: Instance) -> Iterator[Event]:
    if after.deletion and not before.deletion:
        timer = "recovery window" if before.timer is before.recovery_window else "time to live"
        set_by = "" if after.caller.arn == UNKNOWN_CALLER else f", which {after.caller.arn} set,"
        yield Event(REQUESTED, f"Its {timer}{set_by} has ended, so the platform deletes it with its bindings.")
    if after.blocked_at != before.blocked_at:
        yield Event(EventType.DELETION_BLOCKED, timers.blocked_message(after))
    yield from _of_resource(before, after)


def _of_binding(before: Binding, after: Binding) -> Iterator[Event]:
    if after.is_guest and after.deletion and not before.deletion:
        yield Event(
            REQUESTED, f"Deleted by the owner of {after.instance_key}, who has unshared or deleted that instance."
        )
    if before.deletion and not after.deletion:
        yield Event(REQUESTED, f"The deletion of {after.instance_key} was cancelled, so this binding is kept.")
    yield from _of_resource(before, after)
    if after.rotation.completed > before.rotation.completed:
        same = secret.same_password_warning(after) if secret.repeats_password(after) else None
        yield Event(EventType.BINDING_ROTATED, same or "The secret holds new credentials.")
    yield from _of_predecessors(before, after)
    if after.secret.expired and not before.secret.expired and after.wanted:
        yield Event(EventType.CREDENTIALS_EXPIRED, "The credentials have expired, and no new ones are in place.")
    if after.secret.overwritten and not before.secret.overwritten:
        yield Event(EventType.DRIFT_DETECTED, drift.OVERWRITTEN)


def _of_predecessors(before: Binding, after: Binding) -> Iterator[Event]:
    """Report revocations. A failure is reported once, and again for each attempt that a user asks for."""
    announced = {entry.address.id for entry in revocation.failing(before) if not entry.requested}
    if failed := [e for e in revocation.failing(after) if not e.requested and e.address.id not in announced]:
        yield Event(EventType.REVOCATION_FAILED, revocation.failure_message(failed))
    remaining = {entry.address.id for entry in revocation.predecessors(after)}
    for entry in () if after.is_user_provided else revocation.predecessors(before):
        if entry.address.id not in remaining:
            yield Event(OLD_CREDENTIALS_UNBOUND, f"The broker has unbound the old binding id {entry.address.id}.")


def _of_broker(before: Broker, after: Broker) -> Iterator[Event]:
    if before.login and after.login and before.login != after.login:
        yield Event(LOGIN_CHANGED, relist.login_change(after.key, before.working_login or before.login, after.login))
    if before.catalog_digest != after.catalog_digest:
        yield Event(EventType.CATALOG_CHANGED, f"Offerings: {after.offerings}. Plans: {after.plans}.")


_OF_KIND: dict[Kind, Callable[[Any, Any], Iterable[Event]]] = {
    Kind.BROKER: _of_broker,
    Kind.INSTANCE: _of_instance,
    Kind.BINDING: _of_binding,
}
