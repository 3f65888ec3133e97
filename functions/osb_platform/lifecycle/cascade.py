"""What an instance's changes do to its bindings, in whatever namespace.

The instance only sets a flag in its roster. Each binding takes that on in a write of its own, as a new generation.
"""

from dataclasses import replace

from osb_platform.lifecycle import roster
from osb_platform.model.names import BUILT_IN
from osb_platform.model.record import Deletion
from osb_platform.model.resource import Binding, Instance, Link, Renewal


def taken(binding: Binding, instance: Instance, now: float) -> Binding:
    if roster.has(instance, binding, Link.CASCADE_PENDING):
        return _deleted(binding, instance, now)
    if roster.has(instance, binding, Link.OUTDATED):
        renewal = binding.renewal and replace(binding.renewal, at=now, note=None)
        binding = replace(binding, caller=instance.caller, generation=binding.generation + 1, renewal=renewal)
    # Judged by the revision and not by the flag: a bind that was under way may yet bring the earlier values.
    if is_outdated(binding, instance) and not (binding.renewal and binding.renewal.requested):
        return replace(binding, renewal=Renewal(at=now, requested=True, overlap_seconds=0))
    return binding


def is_outdated(binding: Binding, instance: Instance) -> bool:
    own, parent = binding.current, instance.current
    if not (binding.wanted and own and parent):
        return False
    # Credentials that were imported may be older than the secret that came with their instance.
    return own.address.revision != parent.address.revision or (own.unfetchable and binding.broker == BUILT_IN)


def _deleted(binding: Binding, instance: Instance, now: float) -> Binding:
    """Along with the instance, or because that is no longer shared with its namespace."""
    caller = instance.caller if instance.deletion else instance.unshared_by[binding.key.namespace]
    deletion = replace(instance.deletion or Deletion(at=now, caller=caller), at=now, cascade=False)
    if own := binding.deletion:
        deletion = replace(own, abandon=own.abandon or deletion.abandon, interrupt=own.interrupt or deletion.interrupt)
    intents = replace(
        binding.intents, retry=binding.intents.retry or binding.refused or (binding.is_guest and bool(own))
    )
    return replace(binding, deletion=deletion, caller=caller, generation=binding.generation + 1, intents=intents)
