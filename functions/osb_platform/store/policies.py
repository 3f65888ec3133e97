"""Namespace policies, in which administrators set what each namespace may do."""

from collections.abc import Iterator

from osb_platform.model.names import GLOBAL
from osb_platform.model.specs import Policy
from osb_platform.store import formats
from osb_platform.store.formats import FORMAT_VERSION, UnreadableItemError
from osb_platform.store.table import Delete, Item, ItemKey, Put, Table, items

_PREFIX = "Namespace#"


def _key(namespace: str) -> ItemKey:
    return ItemKey("Policy", _PREFIX + namespace if namespace else "Default")


def governing_keys(namespace: str) -> list[ItemKey]:
    return [_key(namespace), _key(GLOBAL)]


class Policies:
    def __init__(self, table: Table) -> None:
        self._table = table

    def find(self, namespace: str) -> Policy | None:
        item = self._table.get(_key(namespace))
        return formats.decode(Policy, item) if item else None

    def has(self, namespace: str) -> bool:
        return self._table.get(_key(namespace)) is not None

    def governing(self, namespace: str) -> Policy:
        """Return the policy in force. A namespace's own policy replaces the default one entirely."""
        found = self._table.get_many(governing_keys(namespace))
        return formats.decode(Policy, found[0]) if found else Policy()

    def of_namespaces(self, *, after: str, batch: int) -> Iterator[tuple[str, Policy | UnreadableItemError]]:
        for item in items(self._table, "Policy", prefix=_PREFIX, after=after and _PREFIX + after, batch=batch):
            yield item.key.sk.removeprefix(_PREFIX), formats.decoded_or_error(Policy, item)

    def put(self, namespace: str, policy: Policy, event: Item) -> None:
        item = Item(_key(namespace), formats.encode(policy), attributes={"format": FORMAT_VERSION})
        self._table.commit([Put(item), Put(event)])

    def delete(self, namespace: str, event: Item) -> None:
        self._table.commit([Delete(_key(namespace)), Put(event)])
