"""Finds the bindings that depend on instances, and the instances that depend on brokers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from osb_cli.client import Client, Failure
from osb_cli.documents import broker_of, instance_of, key_of
from osb_platform.model.names import Key, Kind
from osb_platform.model.views import BindingView, Document, InstanceView

__all__ = ["guests_disabled_by", "with_bindings"]

_NAMES_IN_A_QUERY = 40
"""With the longest `namespace/name`, these take under 6,000 of the 10,240 bytes that API Gateway allows."""


def with_bindings(client: Client, documents: Sequence[Document], cascade: bool = True) -> list[Document]:
    """Return the documents and, with `cascade`, their bindings. Each appears once, after what it depends on."""
    bindings = bindings_of(client, [one for one in documents if cascade and isinstance(one, InstanceView)])
    unique = {key_of(document): document for document in (*documents, *bindings)}
    return sorted(unique.values(), key=lambda document: list(Kind).index(document.kind))


def bindings_of(client: Client, instances: Sequence[InstanceView]) -> list[BindingView]:
    """Return the bindings that the instances have in their own namespaces."""
    by_key = {key_of(one): one for one in instances}
    return [
        binding
        for namespace, names in batches((key.namespace, key.name) for key in by_key)
        for binding in _every_binding(client, [by_key[Key(Kind.INSTANCE, namespace, name)] for name in names])
    ]


def guests_disabled_by(client: Client, instance: InstanceView, disabled: Collection[Key]) -> list[str]:
    """Return the guests that have no enabled binding to the instance once the bindings in `disabled` are disabled."""
    owner = key_of(instance)

    def has_none_left(guest: str) -> bool:
        bindings = client.bindings(guest, instance=f"{owner.namespace}/{owner.name}")
        return all(one.spec.disabled or one.metadata.deleted_at or key_of(one) in disabled for one in bindings)

    return list(filter(has_none_left, sorted(instance.status.guests.keys() & {key.namespace for key in disabled})))


def instances_of(client: Client, brokers: Sequence[Key]) -> dict[Key, list[InstanceView]]:
    """Return each broker's instances."""
    found: dict[Key, list[InstanceView]] = {broker: [] for broker in brokers}
    for scope, names in batches((broker.namespace, broker.name) for broker in brokers):
        for instance in client.instances(scope or None, broker=names):
            if broker_of(instance).namespace == scope:  # the filter also matches another scope's broker of that name
                found[broker_of(instance)].append(instance)
    return found


def batches(wanted: Iterable[tuple[str, str]]) -> Iterator[tuple[str, list[str]]]:
    """Group pairs of a namespace and a filter's value, so that one list serves each group."""
    by_namespace: dict[str, list[str]] = defaultdict(list)
    for namespace, name in wanted:
        by_namespace[namespace].append(name)
    for namespace, names in by_namespace.items():
        for start in range(0, len(names), _NAMES_IN_A_QUERY):
            yield namespace, names[start : start + _NAMES_IN_A_QUERY]


def _every_binding(client: Client, instances: Sequence[InstanceView]) -> list[BindingView]:
    """List the bindings of some instances of one namespace.

    An unreadable binding matches no filter, so only an instance's own count shows that one is missing.
    """
    listing = client.bindings(instances[0].metadata.namespace, instance=[one.metadata.name for one in instances])
    bindings = list(listing)
    found = Counter(map(instance_of, bindings))
    for instance in instances if listing.warnings else ():
        if found[key_of(instance)] < instance.status.bindings - sum(instance.status.guests.values()):
            problem = f"{key_of(instance)} has bindings that the platform cannot read, so nothing was changed:"
            raise Failure("\n  ".join([problem, *listing.warnings]))
    return bindings
