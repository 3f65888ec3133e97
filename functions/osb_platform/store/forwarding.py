"""The base class for a table that changes a few operations of another table."""

from collections.abc import Sequence

from osb_platform.store.table import Batch, Delete, Due, Item, ItemKey, Put, Table, Write


class ForwardingTable:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, key: ItemKey) -> Item | None:
        return self._table.get(key)

    def get_many(self, keys: Sequence[ItemKey]) -> list[Item]:
        return self._table.get_many(keys)

    def get_together(self, keys: Sequence[ItemKey]) -> list[Item]:
        return self._table.get_together(keys)

    def query(self, pk: str, *, prefix: str = "", after: str = "", limit: int = 1000) -> Batch:
        return self._table.query(pk, prefix=prefix, after=after, limit=limit)

    def commit(self, writes: Sequence[Write]) -> None:
        self._table.commit(writes)

    def write_many(self, writes: Sequence[Put | Delete]) -> None:
        self._table.write_many(writes)

    def due(
        self, shard: str, now: int, limit: int, after: Due | None = None, since: int = 0, *, descending: bool = False
    ) -> list[Due]:
        return self._table.due(shard, now, limit, after, since, descending=descending)

    def listing(self, group: str, *, after: str, limit: int, descending: bool = False) -> list[ItemKey]:
        return self._table.listing(group, after=after, limit=limit, descending=descending)
