"""Reads in one call the items that several stores are about to ask for."""

from collections.abc import Iterable, Sequence

from osb_platform.store.forwarding import ForwardingTable
from osb_platform.store.table import Delete, Item, ItemKey, Put, Table, Write


class ReadAhead(ForwardingTable):
    """Serves one attempt to read, decide and write. It answers from memory only for the keys that it was told to load.

    DynamoDB reads a batch in no particular order, so do not load an item together with one that must be read before it.
    """

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._loaded: dict[ItemKey, Item | None] = {}

    def load(self, keys: Iterable[ItemKey]) -> None:
        self._loaded |= self._read(keys)

    def forget(self, key: ItemKey) -> None:
        self._loaded.pop(key, None)

    def _read(self, keys: Iterable[ItemKey]) -> dict[ItemKey, Item | None]:
        missing: dict[ItemKey, Item | None] = {key: None for key in keys if key not in self._loaded}
        return missing | {item.key: item for item in self._table.get_many(list(missing))} if missing else {}

    def get(self, key: ItemKey) -> Item | None:
        return self._loaded[key] if key in self._loaded else self._table.get(key)

    def get_many(self, keys: Sequence[ItemKey]) -> list[Item]:
        known = self._loaded | self._read(keys)
        return [item for key in keys if (item := known[key])]

    def commit(self, writes: Sequence[Write]) -> None:
        self._table.commit(writes)
        for write in writes:
            if isinstance(write, Put) and write.item.key in self._loaded:
                self._loaded[write.item.key] = write.item
            elif isinstance(write, Delete):
                self.forget(write.key)
