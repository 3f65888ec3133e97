"""A broker's gate in the table: the queue of tickets, the slots of requests in flight, and the count of parked records.

Each ticket and each slot is a separate item, so that workers seldom write the same one. A ticket is written together
with its record. An extra ticket is harmless: its record is woken, and releases the slot.
"""

import math
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from osb_platform.model.names import Key, Kind, Route
from osb_platform.model.resource import Resource
from osb_platform.model.ticket import Priority, Ticket
from osb_platform.store.table import ConflictError, Count, Delete, Expect, Item, ItemKey, Put, Table, Write, items
from osb_platform.support.frozen import Frozen

TIMER_STEP = "gate"

_WAITING = "Waiting"
_SHARDS = 4
"""Concurrent transactions that add to one counter conflict, so the counter is sharded."""
_TICKET, _SLOT, _PROBE = "Ticket#", "Slot#", "Probe"


class Slot(Frozen, kw_only=True):
    """The right to have one request in flight."""

    broker: Key
    number: int
    ticket: Ticket
    until: float = 0
    stamp: str = ""
    """First the token of the wake that offers the slot, then the id of the worker that holds it. Empty while free."""
    granted: bool = False
    """Whether the ticket was taken from the queue. If so, it is queued again when the slot expires."""
    probe: bool = False
    earlier_lane: str = ""
    """The `work_lane` of the previous slot."""

    @property
    def work_lane(self) -> str:
        """The lane of new work that was served last. Polls in between do not restart the rotation of lanes."""
        return self.ticket.lane if self.ticket.priority is Priority.WORK else self.earlier_lane


class Probing(Frozen, kw_only=True):
    """The state of the probes to a broker that is Down."""

    lane: str = ""
    not_before: float = 0
    timed: bool = False
    """Whether an execution has been started to call the worker at `not_before`."""
    stamp: str = ""


def _key(broker: Key, name: str) -> ItemKey:
    return ItemKey(f"Gate#{broker.namespace}#{broker.name}", name)


def _counter(broker: Key, shard: int) -> ItemKey:
    return ItemKey(_WAITING, f"{broker.namespace}#{broker.name}#{shard}")


def _queued(broker: Key, place: str) -> Put:
    return Put(Item(_key(broker, _TICKET + place), "", stamp="queued"))


def _wake(key: Key, token: str, route: Route, step: str, seconds: int) -> dict[str, str | int]:
    """Return the attributes that make the dispatcher start work. They are the same as for a record's own wake."""
    target = f"{key.kind}#{key.namespace}#{key.name}"
    return {"wakeFor": target, "wakeToken": token, "wakeRoute": route, "wakeStep": step, "wakeWait": seconds}


def _put_slot(slot: Slot, expect: str, more: dict[str, str | int]) -> Put:
    flags = {"until": math.ceil(slot.until), "granted": int(slot.granted), "probe": int(slot.probe)}
    attributes = {**flags, "earlierLane": slot.earlier_lane, **more}
    item = Item(_key(slot.broker, f"{_SLOT}{slot.number}"), slot.ticket.place, slot.stamp, attributes)
    return Put(item, expect or Expect.ABSENT)


def _put_probing(broker: Key, old: Probing, new: Probing, more: dict[str, str | int]) -> Put:
    attributes = {"notBefore": math.floor(new.not_before), **more}
    return Put(Item(_key(broker, _PROBE), new.lane, new.stamp, attributes), old.stamp or Expect.ABSENT)


def parking_writes(record: Resource, after: Resource | None) -> Iterator[Write]:
    """Return the writes that must accompany a record's, to keep the queue and the count consistent with it."""
    old, new = record.parked, after.parked if after else None
    if old == new:
        return
    if old and not (new and new.place == old.place):
        yield Delete(_key(record.broker, _TICKET + old.place))
    if new:
        yield _queued(record.broker, new.place)
    if not (old and new):
        yield Count(_counter(record.broker, zlib.crc32(record.uid.encode()) % _SHARDS), 1 if new else -1)


def waiting(table: Table, namespace: str | None = None, name: str | None = None) -> Counter[Key]:
    """Count the parked records by broker: for all brokers, for one namespace's brokers, or for the named broker."""
    counts = Counter[Key]()
    prefix = "".join(f"{part}#" for part in (namespace, name) if part is not None)
    for item in items(table, _WAITING, prefix=prefix):
        with suppress(KeyError, ValueError):
            scope, broker, _ = item.key.sk.split("#")
            counts[Key(Kind.BROKER, scope, broker)] += int(item.attributes["tally"])
    return +counts


class Gates:
    """Reads and writes the gates' items.

    An unreadable item is deleted when it is found, and the daily wake of a parked record writes its ticket again.
    """

    def __init__(self, table: Table) -> None:
        self._table = table

    def waiting(self, broker: Key) -> int:
        return waiting(self._table, broker.namespace, broker.name)[broker]

    def with_waiters(self) -> Counter[Key]:
        return waiting(self._table)

    def slots(self, broker: Key) -> list[Slot]:
        found = items(self._table, _key(broker, "").pk, prefix=_SLOT)
        return [slot for item in found if (slot := self._slot(broker, item))]

    def slot(self, broker: Key, number: int) -> Slot | None:
        item = self._table.get(_key(broker, f"{_SLOT}{number}"))
        return self._slot(broker, item) if item else None

    def _slot(self, broker: Key, item: Item) -> Slot | None:
        try:
            number, until = int(item.key.sk.removeprefix(_SLOT)), int(item.attributes["until"])
            ticket, granted, probe = Ticket.of(item.body), item.attributes["granted"], item.attributes["probe"]
        except (KeyError, ValueError):
            self._table.commit([Delete(item.key)])
            return None
        return Slot(
            broker=broker,
            number=number,
            ticket=ticket,
            until=until,
            stamp=item.stamp,
            granted=bool(granted),
            probe=bool(probe),
            earlier_lane=str(item.attributes.get("earlierLane", "")),
        )

    def probing(self, broker: Key) -> Probing:
        item = self._table.get(_key(broker, _PROBE))
        if item is None:
            return Probing()
        at, timed = item.attributes.get("notBefore"), "wakeToken" in item.attributes
        return Probing(lane=item.body, not_before=at if isinstance(at, int) else 0, timed=timed, stamp=item.stamp)

    def tickets(
        self, broker: Key, priority: Priority | None = None, *, after_lane: str = "", most: int = 1
    ) -> list[Ticket]:
        """Return the first tickets. `$` sorts after the `#` that ends a lane, and before any character of a name."""
        prefix, after = _TICKET if priority is None else f"{_TICKET}{priority:d}#", f"{_TICKET}{after_lane}$"
        after = after if after_lane and after.startswith(prefix) else ""
        found = []
        for item in self._table.query(_key(broker, "").pk, prefix=prefix, after=after, limit=most).items:
            try:
                found.append(Ticket.of(item.key.sk.removeprefix(_TICKET)))
            except ValueError:
                self._table.commit([Delete(item.key)])
                raise ConflictError from None
        return found

    def queue(self, broker: Key, ticket: Ticket) -> None:
        self._table.commit([_queued(broker, ticket.place)])

    def grant(self, slot: Slot, probing: tuple[Probing, Probing] | None = None) -> None:
        """Replace a ticket with a slot. Writing the slot wakes the ticket's record."""
        wake = _wake(slot.ticket.key, slot.stamp, Route.WORKER, str(slot.number), 0)
        writes: list[Write] = [
            _put_slot(slot, "", wake),
            Delete(_key(slot.broker, _TICKET + slot.ticket.place), "queued"),
        ]
        self._table.commit([*writes, _put_probing(slot.broker, *probing, {})] if probing else writes)

    def hold(self, old: Slot, new: Slot) -> bool:
        """Take or extend a slot. Return False if another worker holds it."""
        try:
            self._table.commit([_put_slot(new, old.stamp, {})])
        except ConflictError:
            found = self.slot(new.broker, new.number)
            if found and found.stamp == old.stamp:  # the write conflicted with another transaction
                raise
            return found is not None and found.stamp == new.stamp  # an earlier attempt succeeded
        return True

    def free(self, slot: Slot, requeue: Ticket | None = None) -> None:
        freed = Delete(_key(slot.broker, f"{_SLOT}{slot.number}"), slot.stamp)
        self._table.commit([freed, _queued(slot.broker, requeue.place)] if requeue else [freed])

    def set_timer(self, broker: Key, old: Probing, token: str, seconds: int) -> None:
        new = Probing(lane=old.lane, not_before=old.not_before, stamp=token)
        wake = _wake(broker, token, Route.AWAIT_OPERATION, TIMER_STEP, seconds)
        self._table.commit([_put_probing(broker, old, new, wake)])

    def erase(self, broker: Key) -> None:
        keys = [item.key for item in items(self._table, _key(broker, "").pk)]
        self._table.write_many([Delete(key) for key in (*keys, *(_counter(broker, n) for n in range(_SHARDS)))])
