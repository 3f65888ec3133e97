"""Which instances are shared with a namespace: an item for each, written in the instance's own transaction."""

from collections.abc import Iterator

from osb_platform.model.names import Key, Kind
from osb_platform.model.record import Record
from osb_platform.model.resource import Instance
from osb_platform.store.formats import FORMAT_VERSION
from osb_platform.store.table import Delete, Item, ItemKey, Put, Table, Write, items


def place(instance: Key) -> str:
    return f"{instance.namespace}#{instance.name}"


def _keys(record: Record | None) -> set[ItemKey]:
    if not isinstance(record, Instance):
        return set()
    return {ItemKey(f"Shared#{guest}", place(record.key)) for guest in record.spec.shared_with}


def writes(before: Record | None, after: Record | None) -> Iterator[Write]:
    had, has = _keys(before), _keys(after)
    yield from (Put(Item(key, "{}", attributes={"format": FORMAT_VERSION})) for key in sorted(has - had))
    yield from map(Delete, sorted(had - has))


def shared_with(table: Table, namespace: str, *, after: str, batch: int) -> Iterator[Key]:
    for item in items(table, f"Shared#{namespace}", after=after, batch=batch):
        owner, _, name = item.key.sk.partition("#")
        yield Key(Kind.INSTANCE, owner, name)
