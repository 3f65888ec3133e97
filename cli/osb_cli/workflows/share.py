"""Sharing an instance with other namespaces, and taking that back."""

import time
from collections.abc import Sequence

from osb_cli.client import Client, Failure
from osb_cli.client.resources import poll_interval
from osb_cli.documents import is_user_provided, key_of
from osb_cli.text import count
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.wait import WaitPolicy
from osb_platform.model.views import InstanceView
from osb_platform.support.hints import near_matches

__all__ = ["guests_lost", "unshare"]

EVICTING = "This deletes other teams' bindings, whatever their protection:"


def guests_lost(instance: InstanceView, namespaces: Sequence[str] | None = None) -> list[str]:
    """What those namespaces lose, or all of its guests."""
    effect = "nothing is revoked" if is_user_provided(instance) else "the credentials stop working"
    return [
        f"{count(number, 'binding')} of namespace {guest} to {key_of(instance)}: {effect}"
        for guest, number in instance.status.guests.items()
        if namespaces is None or guest in namespaces
    ]


def unshare(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    instance: InstanceView,
    namespaces: Sequence[str],
    *,
    cascade: bool = False,
) -> InstanceView:
    """Waits until the guests' bindings are gone. Asked again, it repeats the unbinds that the broker refused."""
    key, known = key_of(instance), [*instance.spec.shared_with, *instance.status.guests]
    if strangers := [namespace for namespace in namespaces if namespace not in known]:
        raise Failure(f"{key} is not shared with {strangers[0]}{near_matches(strangers[0], known)}")
    if lost := guests_lost(instance, namespaces):
        if not cascade:
            raise Failure("\n  ".join(["these are in the way; add --cascade to delete them:", *lost]))
        reporter.confirm(EVICTING, lost)
    handle, started = client.instance(key.namespace, key.name), time.monotonic()
    again = set(namespaces) - set(instance.spec.shared_with)
    instance = handle.unshare(*namespaces, cascade=cascade)
    if again and instance.status.refused_guests:
        instance = handle.retry()
    while waiting.wait and (left := guests_lost(instance, namespaces)):
        if refused := sorted(set(instance.status.refused_guests) & set(namespaces)):
            raise Failure(f"the broker refuses to unbind {', '.join(refused)}, whose credentials still work")
        if waiting.seconds_left() == 0:
            raise Failure("\n  ".join([f"{key} is no longer shared, and these are still being deleted:", *left]))
        time.sleep(poll_interval(time.monotonic() - started))
        instance = handle.get()
    return instance
