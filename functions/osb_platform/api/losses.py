"""Works out what a request destroys, revokes or forgets, now or by a timer.

This is a pure function of the records before and after the request. Every front end shows its result, and has no rules
of its own. An instance's roster has all that is needed about its bindings, so no other record is read.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any, NamedTuple

from osb_platform.api.problems import ProblemError
from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.operations import roster
from osb_platform.model.external import Cause
from osb_platform.model.names import Key, Kind, LossEffect, ProblemCode, member_key
from osb_platform.model.record import Record
from osb_platform.model.resource import NOTIFICATIONS, Binding, Instance, Link, Resource
from osb_platform.model.views import Loss
from osb_platform.support.frozen import Frozen
from osb_platform.support.jsontext import digest, printable


class Losses(Frozen):
    items: list[Loss]
    token: str
    needs_consent: bool

    def fields(self) -> dict[str, Any]:
        """Return the fields that a dry run adds to its response."""
        return {"losses": self.items, "losses_token": self.token, "needs_consent": self.needs_consent}

    def require_token(self, token: str | None) -> None:
        """Refuse the request if it has a token that does not match these losses. A token is never required."""
        if token not in (None, self.token):
            listed = "; ".join(loss.message for loss in self.items[:10]) or "nothing"
            more = f"; and {len(self.items) - 10} more" if len(self.items) > 10 else ""
            detail = f"the losses are no longer those of the dry run, so nothing was changed. They are now: {listed}"
            raise ProblemError(ProblemCode.LOSSES_CHANGED, detail + more)


NONE = Losses([], digest([]), needs_consent=False)


class _Ending(IntEnum):
    """The ways in which an instance or a binding can end, from the least destructive to the most."""

    TIMER = 1
    DISABLED = 2
    DELETED = 3
    ABANDONED = 4


class _Scheduled(NamedTuple):
    """The ending and the timer that are already scheduled for an instance or a binding."""

    ending: _Ending | None = None
    timer: float | None = None
    has_deletion: bool = False
    """Also true of a binding whose deletion was refused. A timer that started before the refusal did not name it."""


class _Entry(Frozen):
    """One loss, before another namespace's bindings are counted together."""

    kind: Kind
    namespace: str
    name: str | None
    effect: LossEffect
    at: float | None
    what: str
    needs_consent: bool


def of_change(before: Record | None, after: Record, instance: Instance | None, now: float) -> Losses:
    """Return the losses of a change. For a binding, `instance` is its instance as it was before the request."""
    entries: list[_Entry] = []
    fixed_times: set[float | None] = {None}
    if isinstance(after, Instance):
        assert before is None or isinstance(before, Instance)
        entries += _of_instance(before, after, after.key.namespace)
        fixed_times |= _timer_times(before)
    elif isinstance(after, Binding) and instance:
        assert before is None or isinstance(before, Binding)
        news = instance.roster.get(after.member, 0) & NOTIFICATIONS
        relinked = roster.relink(instance, after.member, roster.link_of(after) | news)
        entries += _of_instance(instance, relinked, after.key.namespace)
        entries += () if after.is_user_provided else _of_old_credentials(before, after, now)
        fixed_times |= _timer_times(instance) | set(_adopted_retirements(after))
    elif before and after.deletion and not before.deletion:
        key, what = after.key, "its catalog leaves the marketplace"
        entries.append(_Entry(key.kind, key.namespace, key.name, LossEffect.RECORD_FORGOTTEN, None, what, True))
    if not entries:
        return NONE
    counted = Counter(entries)
    # The end of a timer that this request starts moves while the user decides, so the token uses the timer's length.
    listed = sorted(
        digest([each.kind, each.namespace, each.name, each.effect, each.what, count, when])
        for each, count in counted.items()
        for when in [each.at if each.at in fixed_times else f"in {round((each.at or 0) - now)}"]
    )
    needs_consent, owner = any(entry.needs_consent for entry in entries), before and before.owner
    token = digest([before and before.uid, owner and [owner.stack_id, owner.logical_id], needs_consent, listed])
    items = [_view(entry, count, after) for entry, count in counted.items()]
    return Losses(items, token, needs_consent)


def of_policy_removal(namespace: str) -> Losses:
    if namespace:
        message = f"the policy of namespace {namespace}: it is removed, and the default policy takes its place"
    else:
        message = "the default policy: it is removed, and its limits are lifted"
    loss = Loss(
        kind="Policy",
        namespace=namespace or None,
        name=namespace or "default",
        effect=LossEffect.RECORD_FORGOTTEN,
        at=None,
        message=message,
    )
    return Losses([loss], digest(message), needs_consent=True)


def _timer_times(instance: Instance | None) -> set[float]:
    return {timer.at for timer in (instance.time_to_live, instance.recovery_window) if timer} if instance else set()


def _of_instance(before: Instance | None, after: Instance, viewer: str) -> Iterator[_Entry]:
    """List the losses of an instance and its bindings. Only the bindings in the namespace `viewer` are named."""
    exists = (before or after).may_exist
    old_timer, timer = _timer(before) if before else None, _timer(after)
    if before and after.recovery_window and not before.recovery_window:
        old_timer = None  # consent to a time to live does not cover a recovery window, which renewing cannot postpone
    was = _Scheduled(_instance_ending(before, exists), old_timer) if before else None
    for ending, at, asks in _changed_endings(was, _Scheduled(_instance_ending(after, exists), timer)):
        effect, what = _instance_effect(after, ending, exists)
        yield _Entry(Kind.INSTANCE, after.key.namespace, after.key.name, effect, at, what, asks)
    for member, link in sorted(after.roster.items()):
        key, was, exists = member_key(after.key, member), None, bool(link & Link.MAY_EXIST)
        if before and member in before.roster:
            old_link = before.roster[member]
            exists = bool(old_link & Link.MAY_EXIST)
            was = _Scheduled(_binding_ending(before, old_link, exists), old_timer, bool(old_link & Link.DELETING))
        will_be = _Scheduled(_binding_ending(after, link, exists), timer, bool(link & Link.DELETING))
        for ending, at, asks in _changed_endings(was, will_be):
            effect, what = _binding_effect(after, ending, exists)
            yield _Entry(
                Kind.BINDING, key.namespace, key.name if key.namespace == viewer else None, effect, at, what, asks
            )


def _changed_endings(was: _Scheduled | None, will_be: _Scheduled) -> Iterator[tuple[_Ending, float | None, bool]]:
    """Yield each ending that is new or has moved, with its time and whether it needs consent.

    `was` is None for a create.
    """
    old, ending, timer = was or _Scheduled(), will_be.ending, will_be.timer
    if ending and ending > (old.ending or 0):
        yield ending, None, True
    was_leaving, is_leaving = ((each or 0) >= _Ending.DELETED for each in (old.ending, ending))
    is_kept = was_leaving or (old.has_deletion and not will_be.has_deletion)
    if timer and (timer != old.timer or is_kept) and not is_leaving:
        yield _Ending.TIMER, timer, was is not None and timer < (old.timer or math.inf)


def _timer(instance: Instance) -> float | None:
    """Return the timer that will delete the instance.

    A timer destroys nothing while deletion protection is on, so the loss belongs to the request that turns the
    protection off.
    """
    return None if timers.is_protected(instance) else timers.due_at(instance)


def _instance_ending(instance: Instance, exists: bool) -> _Ending | None:
    if instance.deletion and instance.deletion.abandon:
        return _Ending.ABANDONED
    if instance.refused and not instance.intents.retry:  # nothing more is sent until someone asks again
        return None
    if instance.deletion:
        return _Ending.DELETED
    return _Ending.DISABLED if instance.spec.disabled and exists and not instance.is_user_provided else None


def _binding_ending(instance: Instance, link: int, exists: bool) -> _Ending | None:
    if link & Link.ABANDONED or (link & Link.CASCADE_PENDING and instance.deletion and instance.deletion.abandon):
        return _Ending.ABANDONED
    if link & Link.CASCADE_PENDING:
        return _Ending.DELETED
    # A cascaded binding may still be restored.
    if link & Link.REFUSED or (link & Link.CASCADED and not instance.deletion):
        return None
    if link & Link.DELETING:
        return _Ending.DELETED
    return _Ending.DISABLED if exists and not link & Link.WANTED else None


_NOT_AT_BROKER = "the record is deleted; nothing exists at the broker"


def _instance_effect(instance: Instance, ending: _Ending, exists: bool) -> tuple[LossEffect, str]:
    """Describe an instance's loss. A timer deletes whatever exists when it expires, regardless of what exists now."""
    if instance.is_user_provided:
        return LossEffect.RECORD_FORGOTTEN, "it is user-provided, so nothing is destroyed, but the record is deleted"
    if not exists and ending is not _Ending.TIMER:
        return LossEffect.RECORD_FORGOTTEN, _NOT_AT_BROKER
    if ending is _Ending.ABANDONED:
        return LossEffect.RECORD_FORGOTTEN, "the record is forgotten; the broker keeps the data, and may charge for it"
    return LossEffect.DATA_DESTROYED, "all its data is destroyed"


def _binding_effect(instance: Instance, ending: _Ending, exists: bool) -> tuple[LossEffect, str]:
    if not exists and ending is not _Ending.TIMER:
        return LossEffect.RECORD_FORGOTTEN, _NOT_AT_BROKER
    if instance.is_user_provided:
        erased = "emptied" if ending is _Ending.DISABLED else "deleted"
        return LossEffect.RECORD_FORGOTTEN, f"it is user-provided, so nothing is revoked, but the secret is {erased}"
    if ending is _Ending.ABANDONED:
        return LossEffect.RECORD_FORGOTTEN, "the record and the secret are forgotten; the credentials keep working"
    return LossEffect.CREDENTIALS_REVOKED, "the credentials stop working"


def _of_old_credentials(before: Binding | None, after: Binding, now: float) -> Iterator[_Entry]:
    """List the credentials that stop working: those that a rotation replaces or `retire` revokes, and an adoption's
    predecessors.
    """
    key, asked = after.key, after.intents
    revoked = _Entry(key.kind, key.namespace, key.name, LossEffect.CREDENTIALS_REVOKED, None, "", needs_consent=False)
    if before is None:
        for at in _adopted_retirements(after):
            yield replace(revoked, at=at, what="credentials that an earlier rotation replaced stop working")
        return
    if set(asked.retire) - set(before.intents.retire):
        yield replace(revoked, what=f"its old credentials ({len(asked.retire)}) stop working", needs_consent=True)
    if asked.rotate and (True, asked.overlap_seconds) != (before.intents.rotate, before.intents.overlap_seconds):
        rotation, overlap = after.spec.rotation, asked.overlap_seconds
        if overlap is None and rotation.retire == "auto":
            overlap = rotation.overlap_seconds
        if overlap:
            yield replace(revoked, at=now + overlap, what="its current credentials stop working")
        elif overlap == 0:
            older = " and all older ones" if any(entry.cause is Cause.ROTATED for entry in after.retiring) else ""
            yield replace(revoked, what=f"its current credentials{older} stop working as soon as new ones are stored")


def _adopted_retirements(binding: Binding) -> list[float]:
    return (
        sorted({entry.not_before for entry in binding.adoption.previous if entry.not_before})
        if binding.adoption
        else []
    )


def _view(entry: _Entry, count: int, requested: Record) -> Loss:
    if entry.name is None:
        instance = requested.instance_key if isinstance(requested, Binding) else requested.key
        subject = f"{count} binding{'s' * (count > 1)} of namespace {entry.namespace} to {instance}"
    else:
        subject = f"{entry.kind.lower()} {'/'.join(filter(None, (entry.namespace, entry.name)))}"
    detail = "" if entry.at is None else f" at {timers.time_text(entry.at)}"
    if isinstance(requested, Resource) and requested.key == Key(entry.kind, entry.namespace, entry.name or ""):
        detail += _ids_left_behind(requested)
    return Loss(
        kind=entry.kind,
        namespace=entry.namespace or None,
        name=entry.name,
        count=None if entry.name else count,
        effect=entry.effect,
        at=None if entry.at is None else datetime.fromtimestamp(round(entry.at, 3), UTC),
        message=f"{subject}: {entry.what}{detail}",
    )


def _ids_left_behind(record: Resource) -> str:
    """List the external ids for an abandon's message.

    Afterwards they are the only way to find the resource at the broker.
    """
    if not (record.deletion and record.deletion.abandon and record.external_ids) or record.is_user_provided:
        return ""
    return f" (at broker {record.broker.name}: {printable(', '.join(sorted(record.external_ids)), 1000)})"
