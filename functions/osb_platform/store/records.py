"""Brokers, instances and bindings in the table.

`Change` turns one record's transition into a transaction. Everything that must stay consistent with a record is derived
here from its old and new state: the instance's roster, the owners of external ids, the counts, the shares and the
history.
"""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Generic, TypeVar, cast

from osb_platform.lifecycle import schedule
from osb_platform.lifecycle.context import Moment
from osb_platform.lifecycle.operations import roster, unverified
from osb_platform.lifecycle.reporting import events
from osb_platform.lifecycle.reporting.events import Event
from osb_platform.lifecycle.secrets import revocation
from osb_platform.model.names import Key, Kind
from osb_platform.model.operation import Create
from osb_platform.model.record import Broker, Record
from osb_platform.model.resource import NOTIFICATIONS, Binding, Instance, Resource
from osb_platform.store import counts, formats, gate, history, parts, shares
from osb_platform.store.formats import FORMAT_VERSION, UnreadableItemError
from osb_platform.store.table import (
    READ_AT_ONCE,
    Check,
    Count,
    Delete,
    Due,
    Expect,
    Item,
    ItemKey,
    Put,
    Table,
    Write,
    items,
)
from osb_platform.support.frozen import Frozen
from osb_platform.support.jsontext import digest

R = TypeVar("R", bound=Record)

DUE_SHARDS = tuple(str(shard) for shard in range(8))
CLASSES: dict[Kind, type[Record]] = {Kind.BROKER: Broker, Kind.INSTANCE: Instance, Kind.BINDING: Binding}
_NAMESPACE_BATCH = 100
_WAKE_NEXT_BINDING_AGAIN = 120
"""The seconds until an instance wakes its next binding again, in case the first wake was lost.

A binding that is waiting out an outage has no early due time of its own.
"""


def item_key(key: Key) -> ItemKey:
    return ItemKey(f"{key.kind}#{key.namespace}", key.name)


def key_of(item: ItemKey) -> Key:
    kind, _, namespace = item.pk.partition("#")
    if kind not in CLASSES:
        raise UnreadableItemError(item, "is of a kind that this release does not know")
    return Key(Kind(kind), namespace, item.sk)


def _id_key(what: str, broker: Key, kind: Kind, external_id: str) -> ItemKey:
    return ItemKey(f"{what}#{digest(external_id)}", f"{broker.namespace}#{broker.name}#{kind}")


def owner_key(record: Resource, external_id: str) -> ItemKey:
    return _id_key("Owner", record.broker, record.key.kind, external_id)


def _tombstone_key(record: Resource, external_id: str) -> ItemKey:
    return _id_key("Deleted", record.broker, record.key.kind, external_id)


def unchanged(record: Record) -> Check:
    return Check(item_key(record.key), _stamp(record))


def _stamp(record: Record) -> str:
    return f"{record.uid}/{record.generation}/{record.version}"


def _expected(before: Record | None) -> str | Expect:
    return _stamp(before) if before else Expect.ABSENT


def item_of(record: Record, now: float) -> Item:
    key, wake = record.key, record.wake
    attributes: dict[str, str | int] = {"format": FORMAT_VERSION}
    if key.namespace:
        attributes |= {"listKey": key.kind, "listSort": position(key)}
    due = wake.due if wake else math.inf
    if isinstance(record, Instance) and (name := roster.next_to_wake(record)):
        attributes["nudge"], due = name, min(due, now + _WAKE_NEXT_BINDING_AGAIN)
    if due != math.inf:
        shard = DUE_SHARDS[zlib.crc32(record.uid.encode()) % len(DUE_SHARDS)]
        attributes |= {"dueShard": shard, "dueAt": math.ceil(due)}
    if wake and wake.token:
        attributes |= {
            "wakeToken": wake.token,
            "wakeRoute": wake.route,
            "wakeStep": wake.step,
            "wakeWait": wake.wait_seconds,
        }
    return Item(item_key(key), formats.encode(record), _stamp(record), attributes)


def _written(before: R | None, record: R, now: float) -> tuple[R, list[Write]]:
    """Return the record as it will be stored, and the writes that replace `before` with it."""
    if isinstance(record, Instance):
        record = cast(R, counts.counted(record))
    item, rest = parts.split(item_of(record, now))
    writes: list[Write] = [Put(item, _expected(before)), *rest, *parts.surplus(item.key, record.parts, len(rest))]
    writes += counts.plan_writes(before, record)
    return record if record.parts == len(rest) else replace(record, parts=len(rest)), writes


def position(key: Key) -> str:
    """Return a record's position in the listing across namespaces."""
    return f"{key.namespace}#{key.name}"


def _owned(record: Record | None) -> frozenset[str]:
    if not isinstance(record, Resource):
        return frozenset()
    ids = set(record.external_ids)
    if isinstance(op := record.operation, Create) and op.attempts:
        ids.add(op.address.id)
    if adoption := record.adoption:
        ids |= {adoption.external_id, *(entry.address.id for entry in adoption.previous)}
    return frozenset(ids)


class Change(Frozen, Generic[R], kw_only=True):
    before: R | None
    """The record as it was read. None for a new record."""
    after: R
    remove: bool = False
    events: Sequence[Event] = ()
    instance: Instance | None = None
    """A binding's instance as it was read. Required unless the change cannot alter the binding's roster entry."""
    takes_cascade: bool = False
    lock_width: int | None = None
    most_instances: int | None = None
    guards: Sequence[Write] = ()

    def counts(self) -> list[Count]:
        """The counters that the write changes or is conditional on."""
        return [write for write in (*self.guards, *_counts(self)) if isinstance(write, Count)]


class Records:
    def __init__(self, table: Table) -> None:
        self._table = table

    def find(self, kind: type[R], key: Key) -> R | None:
        record = self._record(self._table.get(item_key(key)))
        return record if isinstance(record, kind) else None

    def find_many(self, keys: Iterable[Key]) -> Iterator[Record]:
        """Return the records that exist and can be read."""
        return (each for each in self.named(list(keys)) if isinstance(each, Record))

    def _record(self, first: Item | None) -> Record | None:
        if (item := parts.joined(self._table, first)) is None:
            return None
        record = formats.decode(CLASSES[key_of(item.key).kind], item)
        # Every conditional write of this record would fail.
        if item_key(record.key) != item.key or _stamp(record) != item.stamp:
            raise UnreadableItemError(item.key, "does not agree with its key or its stamp")
        return replace(record, parts=parts.count(item)) if parts.count(item) else record

    def listed(
        self, kind: Kind, namespace: str | None, *, after: str, batch: int, prefix: str = ""
    ) -> Iterator[Record | UnreadableItemError]:
        """List one namespace's records by name, or all namespaces' through an index that may lack the newest.

        `prefix` selects by name in one namespace.
        """
        return self._each(
            self._everywhere(kind, after, batch)
            if namespace is None
            else items(self._table, f"{kind}#{namespace}", prefix=prefix, after=after, batch=batch)
        )

    def named(self, keys: Sequence[Key]) -> Iterator[Record | UnreadableItemError]:
        """List the records that exist, in the order of the keys."""
        return self._each(self._in_batches([item_key(key) for key in keys]))

    def _each(self, found: Iterable[Item]) -> Iterator[Record | UnreadableItemError]:
        for item in found:
            try:
                if record := self._record(item):
                    yield record
            except UnreadableItemError as error:
                yield error

    def _everywhere(self, kind: Kind, after: str, batch: int) -> Iterator[Item]:
        while True:
            keys = self._table.listing(kind, after=after, limit=batch)
            yield from self._in_batches(keys)
            if len(keys) < batch:
                return
            after = position(key_of(keys[-1]))

    def _in_batches(self, keys: Sequence[ItemKey]) -> Iterator[Item]:
        """Read items only as they are needed, because a page of large records is full after a few."""
        for start in range(0, len(keys), READ_AT_ONCE):
            yield from self._table.get_many(keys[start : start + READ_AT_ONCE])

    def namespaces(self, kind: Kind, after: str) -> Iterator[str]:
        """List the namespaces that have a record of the kind. Each read of the index skips the rest of a namespace."""
        while keys := self._table.listing(kind, after=after and f"{after}#~", limit=_NAMESPACE_BATCH):
            for after in dict.fromkeys(key_of(key).namespace for key in keys):
                yield after
            if len(keys) < _NAMESPACE_BATCH:
                return

    def overdue(self, shard: str, now: float, limit: int, after: Due | None) -> list[Due]:
        return self._table.due(shard, math.floor(now), limit, after)

    def count(self, counter: ItemKey) -> int:
        return counts.tally(self._table.get(counter))

    def owner(self, broker: Key, kind: Kind, external_id: str) -> Key | None:
        item = self._table.get(_id_key("Owner", broker, kind, external_id))
        return formats.decode(Key, item) if item else None

    def has_deleted(self, record: Resource, external_id: str) -> bool:
        """Whether the id was adopted once, and then deleted at the record's broker."""
        return self._table.get(_tombstone_key(record, external_id)) is not None

    def save(self, change: Change[R], moment: Moment) -> tuple[R, Instance | None]:
        """Commit a change, and return the updated record and a binding's updated instance.

        Raises `ConflictError` if either has changed since it was read.
        """
        before, after = change.before, replace(change.after, version=change.after.version + 1)
        writes: list[Write]
        if change.remove:
            key = item_key(after.key)
            writes = [Delete(key, _expected(before)), *parts.surplus(key, after.parts, 0)]
            writes += counts.plan_writes(before, None)
        else:
            after, writes = _written(before, after, moment.now)
        instance = change.instance
        if instance and (relinked := _relinked(change, instance, moment)) is not instance:
            left = revocation.left_behind(after, moment.now) if change.remove and isinstance(after, Binding) else ()
            instance, more = _written(instance, revocation.with_abandoned(relinked, left), moment.now)
            writes += more
            writes += map(Put, history.entries(instance, events.of_abandonment(after, left), moment.now))
        writes += change.guards
        writes += _claims(change)
        writes += _counts(change)
        writes += shares.writes(before, None if change.remove else after)
        if isinstance(after, Resource) and isinstance(before, Resource):
            writes += gate.parking_writes(before, None if change.remove else after)
        writes += (Put(item) for item in history.entries(after, change.events, moment.now))
        self._table.commit(writes)
        return after, instance


def _relinked(change: Change[R], instance: Instance, moment: Moment) -> Instance:
    binding = change.after
    assert isinstance(binding, Binding)
    news = 0 if change.takes_cascade else instance.roster.get(binding.member, 0) & NOTIFICATIONS
    if change.remove:
        relinked = roster.without(instance, binding)
    else:
        relinked = roster.relink(instance, binding.member, roster.link_of(binding) | news)
    relinked = unverified.cleared_by(relinked, binding)
    if change.lock_width not in (None, instance.lock_width):
        relinked = replace(relinked, lock_width=change.lock_width or 1)
    # A roster that already names a new binding was read before an earlier binding of that name was removed.
    if relinked is instance and change.before is not None:
        return instance
    if roster.unblocks(instance, relinked):
        relinked = schedule.wake_now(relinked, moment)
    return replace(relinked, version=instance.version + 1)


def _claims(change: Change[R]) -> Iterator[Write]:
    record = change.after
    if isinstance(record, Resource):
        had, has = _owned(change.before), _owned(None if change.remove else record)
        for external_id in sorted(has - had):
            yield Put(Item(owner_key(record, external_id), formats.encode(record.key)), Expect.ABSENT)
        for external_id in sorted(had - has):
            yield Delete(owner_key(record, external_id))
        # The file that the record was imported from still lists this id.
        if record.adopted_id in had and record.adopted_id not in record.external_ids:
            yield Put(Item(_tombstone_key(record, record.adopted_id), formats.encode(record.key)))


def _counts(change: Change[R]) -> Iterator[Write]:
    record = change.after
    if isinstance(record, Instance) and (change.remove or change.before is None):
        delta = -1 if change.remove else 1
        yield Count(counts.instances_in(record.key.namespace), delta, change.most_instances)
        yield Count(counts.instances_of_broker(record.broker), delta)
    if isinstance(record, Broker) and change.remove:
        yield Delete(counts.instances_of_broker(record.key))
