"""The roster: what an instance knows about its bindings. It provides the lock that allows one operation at a time.

A binding's link is a set of flags derived from its record, and is written in the same transaction as that record. Both
writes are conditional on their versions, so a decision based on a roster is still right when it commits.
"""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

from osb_platform.lifecycle.pacing import REFUSED_FAILURES
from osb_platform.lifecycle.secrets import revocation
from osb_platform.model.names import guest_of
from osb_platform.model.operation import Deprovision
from osb_platform.model.resource import NOTIFICATIONS, Binding, Instance, Link, Obstacle, Resource
from osb_platform.model.steps import Send
from osb_platform.support.hints import abridged


def link_of(binding: Binding) -> int:
    op = binding.operation
    facts = (
        (Link.WANTED, binding.wanted),
        (Link.DELETING, binding.deletion is not None),
        (Link.ABANDONED, binding.deletion is not None and binding.deletion.abandon),
        (Link.PROTECTED, binding.protected),
        (Link.BLOCKS_TIMER, binding.spec.deletion_protection and not (binding.deletion or binding.is_guest)),
        (Link.CASCADED, binding.deletion is not None and binding.deletion.cascaded),
        (Link.LIVE, bool(binding.external_ids)),
        (Link.MAY_EXIST, binding.may_exist),
        (Link.REFUSED, binding.refused and not binding.intents.retry),
        (Link.UNREVOKED, binding.is_guest and is_unrevoked(binding) and not binding.intents.retry),
        (Link.HOLDS_LOCK, op is not None and op.outstanding),
        (Link.AWAITS_LOCK, binding.obstacle is Obstacle.LOCK),
        (Link.AWAITS_INSTANCE, binding.obstacle is Obstacle.INSTANCE),
        (Link.AT_GATE, binding.obstacle in (Obstacle.DOWN, Obstacle.SATURATED) and isinstance(op and op.step, Send)),
    )
    return sum(flag.value for flag, holds in facts if holds)


def is_unrevoked(binding: Resource) -> bool:
    keeps_failing = any(entry.failures > REFUSED_FAILURES for entry in binding.retiring) or bool(
        revocation.failing(binding)
    )
    lasting = binding.stuck or (binding.deletion is not None and keeps_failing)
    return binding.refused or (lasting and not any(entry.requested for entry in binding.retiring))


def named(instance: Resource, having: int, lacking: int = 0) -> list[str]:
    """Return the bindings that have every flag of `having` and none of `lacking`."""
    having, lacking = int(having), int(lacking)
    return [name for name, link in instance.links().items() if link & having == having and not link & lacking]


def has(instance: Instance, binding: Binding, flags: int) -> bool:
    """Whether the binding's link has any of these flags."""
    return bool(instance.roster.get(binding.member, 0) & int(flags))


def guests(instance: Instance) -> Counter[str]:
    return Counter(filter(None, map(guest_of, instance.roster)))


def protected(instance: Resource) -> list[str]:
    """Return the bindings whose deletion protection blocks a cascade. A guest's protection does not."""
    return [name for name in named(instance, Link.PROTECTED) if not guest_of(name)]


def refusing(instance: Instance) -> list[str]:
    """Return former guests' bindings that the broker has refused to unbind, and that have not been retried."""
    refused = set(named(instance, Link.UNREVOKED, lacking=Link.CASCADE_PENDING))
    return [name for name in instance.unshared_bindings() if name in refused]


def unbinding(instance: Instance) -> list[str]:
    """Return the other bindings of former guests that may still exist at the broker."""
    live = set(named(instance, Link.LIVE)) - set(refusing(instance))
    return [name for name in instance.unshared_bindings() if name in live]


def refusal_message(instance: Instance) -> str | None:
    if kept := refusing(instance):
        return f"The broker has not unbound {summary(kept)}, whose credentials may still work. Unshare again."
    return None


def title(member: str, reader: str = "") -> str:
    """Name a binding for the owner, or for the guest `reader`.

    Of another's binding, only the owner learns the namespace.
    """
    if guest_of(member) == reader:
        return f"binding {member.rpartition('/')[2]}"
    return "another namespace's binding" if reader else f"a binding in namespace {guest_of(member)}"


def relink(instance: Instance, name: str, link: int | None) -> Instance:
    """Set a binding's link, or remove the binding for None. Return the same object if nothing changes."""
    old = instance.roster.get(name)
    if link == old:
        return instance
    roster = dict(instance.roster)
    if link is None or (link & ~(old or 0)) & Link.AWAITS_LOCK:
        roster.pop(name, None)  # a new waiter goes to the back of the queue
    if link is not None:
        roster[name] = link
    unbound = tuple(other for other in instance.unbound_by_cascade if other != name)  # it has been created again
    return replace(instance, roster=roster, unbound_by_cascade=unbound)


def without(instance: Instance, binding: Binding) -> Instance:
    """Remove a binding whose record has been deleted."""
    cascaded = [binding.member] if binding.deletion and binding.deletion.cascaded else []
    return replace(relink(instance, binding.member, None), unbound_by_cascade=(*instance.unbound_by_cascade, *cascaded))


def with_bindings_disabled(instance: Instance, namespaces: Container[str]) -> Instance:
    """The instance as it will be once its bindings in these namespaces are Disabled."""
    staying = named(instance, 0, lacking=Link.DELETING)
    chosen = (name for name in staying if (guest_of(name) or instance.key.namespace) in namespaces)
    disabled = {name: instance.roster[name] & Link.BLOCKS_TIMER.value for name in chosen}
    return replace(instance, roster=instance.roster | disabled)


def with_bindings_unprotected(instance: Instance) -> Instance:
    """The instance as it will be once no binding's deletion protection holds back its timers."""
    return replace(instance, roster={name: link & ~Link.BLOCKS_TIMER.value for name, link in instance.roster.items()})


def lost_to_cascade(instance: Instance) -> list[str]:
    """Return the bindings that a cancelled deletion had already removed, or had begun to unbind."""
    going = named(instance, Link.CASCADED, lacking=Link.RESTORE_PENDING)
    return [] if instance.deletion else [*instance.unbound_by_cascade, *going]


def lock_holder(instance: Instance, width: int, *, at_gate: bool = False, reader: str = "") -> str | None:
    """Name what keeps one more binding from taking the lock, if anything does.

    An instance that waits for the lock blocks new bindings, or bindings that share the lock could starve it. A binding
    at the broker's gate blocks the other bindings, or they would all alternate between the two queues.
    """
    flags = Link.HOLDS_LOCK.value | (0 if at_gate else Link.AT_GATE.value)
    holders = [name for name, link in instance.roster.items() if link & flags]
    if len(holders) >= width:
        return title(holders[0], reader)
    if instance.obstacle is Obstacle.LOCK or (instance.operation and instance.operation.outstanding):
        return f"instance {instance.key.name}"
    return None


def accepts_bindings(instance: Instance) -> bool:
    """Whether a bind may start. An instance that was enabled again while its DELETE is in flight may soon be gone."""
    op = instance.operation
    return instance.wanted and instance.usable and not (isinstance(op, Deprovision) and not op.idle)


def dependants(instance: Instance) -> list[str]:
    """Return the bindings that a deprovision waits for. One that has not seen the cascade yet may be about to bind."""
    return [name for name, link in instance.roster.items() if link & (Link.LIVE.value | Link.CASCADE_PENDING.value)]


def holdouts(instance: Resource) -> list[str]:
    """Return the bindings that will stay at the broker unless a user acts."""
    refused = named(instance, Link.LIVE | Link.REFUSED, lacking=Link.CASCADE_PENDING)
    return sorted({*refused, *named(instance, Link.LIVE | Link.WANTED, lacking=Link.CASCADE_PENDING)})


def next_to_wake(instance: Instance) -> str | None:
    """Return the one binding that could make progress now.

    The dispatcher wakes that binding whenever the name changes. Its work changes its link, which selects the next one.
    """
    flags = NOTIFICATIONS
    if lock_holder(instance, instance.lock_width) is None:
        flags |= Link.AWAITS_LOCK.value
    if accepts_bindings(instance):
        flags |= Link.AWAITS_INSTANCE.value
    return next((name for name, link in instance.roster.items() if link & flags), None)


def unblocks(before: Instance, after: Instance) -> bool:
    """Whether a change of the roster should wake an instance that waits for its bindings."""
    if after.obstacle is Obstacle.LOCK:
        return _lock_is_free(after) and not _lock_is_free(before)
    return after.obstacle is Obstacle.BINDINGS and _deprovision_blockers(before) != _deprovision_blockers(after)


def _lock_is_free(instance: Instance) -> bool:
    return not named(instance, Link.HOLDS_LOCK)


def _deprovision_blockers(instance: Instance) -> tuple[bool, bool, list[str]]:
    return bool(instance.roster), bool(dependants(instance)), holdouts(instance)


def summary(members: list[str]) -> str:
    """List the bindings in a message to the instance's owner. Guests' bindings are named only by namespace."""
    names = list(dict.fromkeys(f"those of namespace {guest_of(name)}" if guest_of(name) else name for name in members))
    return abridged(names)
