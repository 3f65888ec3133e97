"""`ttlSeconds`: an instance that deletes itself, with its bindings, when its time is up."""

from dataclasses import replace

from osb_platform.lifecycle import roster
from osb_platform.model.record import Deletion
from osb_platform.model.resource import Instance, Resource


def restarted(instance: Instance, now: float) -> Instance:
    seconds = instance.spec.ttl_seconds
    return replace(instance, delete_at=now + seconds if seconds else None)


def is_held(instance: Instance) -> bool:
    """Its own protection counts even while it is disabled. A binding's counts while that is at the broker."""
    return instance.spec.deletion_protection or bool(roster.protected(instance))


def due_at(record: Resource) -> float | None:
    if not isinstance(record, Instance) or record.delete_at is None or record.deletion or is_held(record):
        return None
    return record.delete_at


def applied(instance: Instance, now: float) -> Instance:
    if (at := due_at(instance)) is None or now < at:
        return instance
    deletion = Deletion(at=now, caller=instance.caller, cascade=True)
    intents = replace(instance.intents, retry=instance.intents.retry or instance.refused)
    deleted = replace(instance, deletion=deletion, generation=instance.generation + 1, intents=intents)
    return deleted.with_cascade(pending=True)
