"""Changes that look harmless, and let an instance's time to live destroy it."""

from datetime import UTC, datetime, timedelta

from osb_cli.client import Client
from osb_cli.documents import instance_of, is_guest
from osb_cli.text import duration
from osb_cli.workflows.delete import loss
from osb_cli.workflows.dependants import with_bindings
from osb_cli.workflows.share import guests_lost
from osb_platform.model.views import BindingView, InstanceView

_AS_GOOD_AS_NOW = timedelta(minutes=5)


def losses_by_ttl(client: Client, instance: InstanceView, seconds: int) -> list[str]:
    return [f"in {duration(seconds)}, {one}" for one in _losses(client, instance)]


def losses_by_unprotecting(client: Client, document: InstanceView | BindingView) -> list[str]:
    """Protection, the instance's or a binding's, may be all that holds back a time that is up."""
    if not document.spec.deletion_protection or (isinstance(document, BindingView) and is_guest(document)):
        return []
    if isinstance(document, BindingView):
        key = instance_of(document)
        document = client.instance(key.namespace, key.name).get()
    if (at := document.status.delete_at) is None or at > datetime.now(UTC) + _AS_GOOD_AS_NOW:
        return []
    return [f"once nothing is protected, as its time to live is up, {one}" for one in _losses(client, document)]


def _losses(client: Client, instance: InstanceView) -> list[str]:
    return [*map(loss, with_bindings(client, [instance])), *guests_lost(instance)]
