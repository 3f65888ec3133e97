"""Brokers, instances and bindings in the table.

`Change` turns one record's transition into a transaction. Everything that must agree with a record is derived here
from its old and new state: the instance's roster, who owns an external id, the counts, and the history.
"""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from osb_platform.lifecycle import roster, wakes
from osb_platform.lifecycle.events import Event
from osb_platform.lifecycle.surroundings import Moment
from osb_platform.model.jsontext import digest
from osb_platform.model.names import Key, Kind
from osb_platform.model.operation import OpType
from osb_platform.model.record import FORMAT_VERSION, Broker, Record
from osb_platform.model.resource import Binding, Instance, Link, Resource
from osb_platform.store import codec, history
from osb_platform.store.table import Check, Count, Delete, Expect, Item, ItemKey, Put, Table, Write, items

R = TypeVar("R", bound=Record)

DUE_SHARDS = tuple(str(shard) for shard in range(8))
CLASSES: dict[Kind, type[Record]] = {Kind.BROKER: Broker, Kind.INSTANCE: Instance, Kind.BINDING: Binding}


def item_key(key: Key) -> ItemKey:
    return ItemKey(f"{key.kind}#{key.namespace}", key.name)


def key_of(item: ItemKey) -> Key:
    kind, _, namespace = item.pk.partition("#")
    return Key(Kind(kind), namespace, item.sk)


def instances_of_broker(broker: Key) -> ItemKey:
    return ItemKey(f"Count#Broker#{broker.namespace}#{broker.name}", "instances")


def instances_in(namespace: str) -> ItemKey:
    return ItemKey(f"Count#Namespace#{namespace}", "instances")


def owner_key(record: Resource, external_id: str) -> ItemKey:
    return ItemKey(f"Owner#{digest(external_id)}", f"{record.broker.namespace}#{record.broker.name}#{record.key.kind}")


def unchanged(record: Record) -> Check:
    return Check(item_key(record.key), _stamp(record))


def _stamp(record: Record) -> str:
    return f"{record.uid}/{record.generation}/{record.version}"


def _item(record: Record) -> Item:
    key, wake = record.key, record.wake
    attributes: dict[str, str | int] = {"format": FORMAT_VERSION}
    if isinstance(record, Resource):
        attributes |= {"listKey": key.kind, "listSort": position(key)}
    if wake:
        shard = DUE_SHARDS[zlib.crc32(record.uid.encode()) % len(DUE_SHARDS)]
        attributes |= {"dueShard": shard, "dueAt": math.ceil(wake.due)}
    if wake and wake.token:
        attributes |= {
            "wakeToken": wake.token,
            "wakeRoute": wake.route,
            "wakeStep": wake.step,
            "wakeWait": wake.wait_seconds,
        }
    if isinstance(record, Instance) and (name := roster.next_to_wake(record)):
        attributes["nudge"] = name
    return Item(item_key(key), codec.encode(record), _stamp(record), attributes)


def position(key: Key) -> str:
    """Where a record stands in the listing across namespaces."""
    return f"{key.namespace}#{key.name}"


def _owned(record: Record | None) -> frozenset[str]:
    if not isinstance(record, Resource):
        return frozenset()
    ids = set(record.external_ids)
    if (op := record.operation) and op.type is OpType.CREATE and op.attempts:
        ids.add(op.address.id)
    if takeover := record.takeover:
        ids |= {takeover.external_id, *(entry.address.id for entry in takeover.previous)}
    return frozenset(ids)


@dataclass(frozen=True, slots=True, kw_only=True)
class Change(Generic[R]):
    before: R | None
    """As it was read; None for a new record."""
    after: R
    remove: bool = False
    events: Sequence[Event] = ()
    instance: Instance | None = None
    """A binding's instance as it was read. Needed unless the change cannot alter the link."""
    answers_summons: bool = False
    lock_width: int | None = None
    most_instances: int | None = None
    guards: Sequence[Write] = ()


class Records:
    def __init__(self, table: Table) -> None:
        self._table = table

    def find(self, kind: type[R], key: Key) -> R | None:
        item = self._table.get(item_key(key))
        record = codec.decode(CLASSES[key.kind], item) if item else None
        return record if isinstance(record, kind) else None

    def in_namespace(self, kind: Kind, namespace: str, *, after: str, batch: int) -> Iterator[Record]:
        for item in items(self._table, f"{kind}#{namespace}", after=after, batch=batch):
            yield codec.decode(CLASSES[kind], item)

    def everywhere(self, kind: Kind, *, after: str, batch: int) -> Iterator[Record]:
        """Through an index, so a new record may take a moment to show."""
        while True:
            keys = self._table.listing(kind, after=after, limit=batch)
            yield from (codec.decode(CLASSES[kind], item) for item in self._table.get_many(keys))
            if len(keys) < batch:
                return
            after = position(key_of(keys[-1]))

    def overdue(self, shard: str, now: float, limit: int) -> list[Key]:
        return [key_of(key) for key in self._table.due(shard, math.floor(now), limit)]

    def owner(self, record: Resource, external_id: str) -> Key | None:
        item = self._table.get(owner_key(record, external_id))
        return codec.decode(Key, item) if item else None

    def save(self, change: Change[R], moment: Moment) -> tuple[R, Instance | None]:
        """Returns the record, and a binding's instance, as they now stand. Raises `ConflictError` if either moved."""
        before, after = change.before, replace(change.after, version=change.after.version + 1)
        expect = _stamp(before) if before else Expect.ABSENT
        writes: list[Write] = [Delete(item_key(after.key), expect) if change.remove else Put(_item(after), expect)]
        instance = change.instance
        if instance and (relinked := _relinked(change, instance, moment)) is not instance:
            writes.append(Put(_item(relinked), _stamp(instance)))
            instance = relinked
        writes += change.guards
        writes += _claims(change)
        writes += _counts(change)
        writes += (Put(item) for item in history.entries(after, change.events, moment.now))
        self._table.commit(writes)
        return after, instance


def _relinked(change: Change[R], instance: Instance, moment: Moment) -> Instance:
    binding, name = change.after, change.after.key.name
    assert isinstance(binding, Binding)
    summons = 0 if change.answers_summons else instance.roster.get(name, 0) & Link.SUMMONED.value
    relinked = roster.relink(instance, name, None if change.remove else roster.link_of(binding) | summons)
    if change.lock_width not in (None, instance.lock_width):
        relinked = replace(relinked, lock_width=change.lock_width or 1)
    if relinked is instance:
        return instance
    if roster.unblocks(instance, relinked):
        relinked = wakes.wake_now(relinked, moment)
    return replace(relinked, version=instance.version + 1)


def _claims(change: Change[R]) -> Iterator[Write]:
    record = change.after
    if isinstance(record, Resource):
        had, has = _owned(change.before), _owned(None if change.remove else record)
        for external_id in sorted(has - had):
            yield Put(Item(owner_key(record, external_id), codec.encode(record.key)), Expect.ABSENT)
        for external_id in sorted(had - has):
            yield Delete(owner_key(record, external_id))


def _counts(change: Change[R]) -> Iterator[Write]:
    record = change.after
    if isinstance(record, Instance) and (change.remove or change.before is None):
        delta = -1 if change.remove else 1
        yield Count(instances_in(record.key.namespace), delta, change.most_instances)
        yield Count(instances_of_broker(record.broker), delta)
    if isinstance(record, Broker) and change.remove:
        yield Delete(instances_of_broker(record.key))
