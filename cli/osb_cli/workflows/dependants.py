"""Finds the bindings that depend on instances."""

from collections.abc import Collection, Sequence

from osb_cli.client import Client, Failure
from osb_cli.documents import key_of
from osb_platform.model.names import Key, Kind
from osb_platform.model.views import BindingView, Document, InstanceView

__all__ = ["guests_disabled_by", "with_bindings"]


def with_bindings(client: Client, documents: Sequence[Document], cascade: bool = True) -> list[Document]:
    """Return the documents and, with `cascade`, their bindings. Each appears once, after what it depends on."""
    bindings = [binding for document in documents for binding in _every_binding(client, document)] if cascade else []
    unique = {key_of(document): document for document in (*documents, *bindings)}
    return sorted(unique.values(), key=lambda document: list(Kind).index(document.kind))


def guests_disabled_by(client: Client, instance: InstanceView, disabled: Collection[Key]) -> list[str]:
    """Return the guests that have no enabled binding to the instance once the bindings in `disabled` are disabled."""
    owner = key_of(instance)

    def has_none_left(guest: str) -> bool:
        bindings = client.bindings(guest, instance=f"{owner.namespace}/{owner.name}")
        return all(one.spec.disabled or one.metadata.deleted_at or key_of(one) in disabled for one in bindings)

    return list(filter(has_none_left, sorted(instance.status.guests.keys() & {key.namespace for key in disabled})))


def _every_binding(client: Client, instance: Document) -> list[BindingView]:
    """List an instance's bindings.

    An unreadable binding matches no filter, so only the instance's own count shows that one is missing.
    """
    if not isinstance(instance, InstanceView):
        return []
    listing = client.bindings(instance.metadata.namespace, instance=instance.metadata.name)
    bindings = list(listing)
    if listing.warnings and len(bindings) < instance.status.bindings - sum(instance.status.guests.values()):
        problem = f"{key_of(instance)} has bindings that the platform cannot read, so nothing was changed:"
        raise Failure("\n  ".join([problem, *listing.warnings]))
    return bindings
