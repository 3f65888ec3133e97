"""The table, in memory. The contract tests hold it to the behaviour of the real one."""

import math
from collections import defaultdict
from itertools import islice, takewhile

from sortedcontainers import SortedDict, SortedList

from osb_platform.store.records import DUE_SHARDS
from osb_platform.store.table import (
    Batch,
    Check,
    ConflictError,
    Count,
    Delete,
    Due,
    Expect,
    Item,
    Put,
)

ITEM_LIMIT = 400 * 1024


class MemoryTable:
    def __init__(self, on_write=lambda changes: None):
        self.partitions = {}
        self.due_items = {}
        self._due = defaultdict(SortedList)
        self._listed = defaultdict(SortedList)
        self.on_write = on_write
        """Given the (old, new) items of each atomic write."""

    def get(self, key):
        return self.partitions.get(key.pk, {}).get(key.sk)

    def get_many(self, keys):
        return [item for key in keys if (item := self.get(key))]

    def get_together(self, keys):
        assert len(set(keys)) == len(keys) <= 100, "DynamoDB refuses such a transaction"
        return self.get_many(keys)

    def query(self, pk, *, prefix="", after="", limit=1000):
        partition = self.partitions.get(pk)
        onward = partition.irange(max(prefix, after), inclusive=(prefix > after, True)) if partition else ()
        keys = list(islice(takewhile(lambda sk: sk.startswith(prefix), onward), limit))
        return Batch([partition[sk] for sk in keys], more=len(keys) >= limit)

    def commit(self, writes):
        keys = [write.item.key if isinstance(write, Put) else write.key for write in writes]
        assert len(set(keys)) == len(keys) <= 100, "DynamoDB refuses such a transaction"
        for key, write in zip(keys, writes, strict=True):
            if not _holds(write, self.get(key)):
                raise ConflictError(write)
        self.on_write([self._write(key, w) for key, w in zip(keys, writes, strict=True) if not isinstance(w, Check)])

    def write_many(self, writes):
        for write in writes:
            self.commit([write])

    def _write(self, key, write):
        if key.pk not in self.partitions:
            self.partitions[key.pk] = SortedDict()
        old, partition = self.get(key), self.partitions[key.pk]
        if indexed := self.due_items.pop(key, None):
            self._due[indexed["dueShard"]].remove(Due(indexed["dueAt"], key))
        if old and "listKey" in old.attributes:
            self._listed[old.attributes["listKey"]].remove((old.attributes["listSort"], key))
        if isinstance(write, Delete):
            partition.pop(key.sk, None)
            return old, None
        new = _counted(old or Item(key, ""), write) if isinstance(write, Count) else write.item
        assert len(new.body) * 5 < ITEM_LIMIT or size_of(new) < ITEM_LIMIT, "DynamoDB refuses such an item"
        partition[key.sk] = new
        if "listKey" in new.attributes:
            self._listed[new.attributes["listKey"]].add((new.attributes["listSort"], key))
        if "dueAt" in new.attributes:
            self.due_items[key] = dict(new.attributes)
            self._due[new.attributes["dueShard"]].add(Due(new.attributes["dueAt"], key))
        return old, new

    def due(self, shard, now, limit, after=None, since=0, *, descending=False):
        if descending:
            back = self._due[shard].irange((since,), after or (now + 1,), inclusive=(True, False), reverse=True)
            return list(islice(back, limit))
        onward = self._due[shard].irange(after or (since,), inclusive=(False, True))
        return list(islice(takewhile(lambda due: due.at <= now, onward), limit))

    @property
    def next_due(self):
        return min((shard[0].at for name, shard in self._due.items() if shard and name in DUE_SHARDS), default=math.inf)

    def listing(self, group, *, after, limit, descending=False):
        index = self._listed[group]
        onward = index.irange(maximum=(after,), reverse=True) if descending else index.irange((after,))
        return list(islice((key for place, key in onward if place != after), limit))

    def items(self):
        return [item for partition in self.partitions.values() for item in partition.values()]


def size_of(item):
    """Names count as well as values."""
    fields = {**item.key._asdict(), "body": item.body, "stamp": item.stamp, "writeId": "x" * 36, **item.attributes}
    return sum(len(f"{name}{value}".encode()) for name, value in fields.items())


def _tally(item):
    return item.attributes.get("tally", 0) if item else 0


def _counted(item, count):
    attributes = {**item.attributes, **count.attributes, "tally": _tally(item) + count.delta}
    return Item(item.key, count.body or item.body, attributes=attributes)


def _holds(write, item):
    if isinstance(write, Count):
        return write.most is None or _tally(item) + write.delta <= write.most
    if isinstance(write.expect, str):
        return item is not None and item.stamp == write.expect
    return write.expect is Expect.ANYTHING or item is None
