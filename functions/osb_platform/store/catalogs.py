"""Catalogs in the table: an item for each plan, and two for each offering (by broker, and by name)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from osb_platform.model.catalog import Offering, Plan
from osb_platform.model.names import Key
from osb_platform.store import formats
from osb_platform.store.formats import FORMAT_VERSION, UnreadableItemError
from osb_platform.store.table import Delete, Item, ItemKey, Put, Table, items
from osb_platform.support.jsontext import digest

E = TypeVar("E", Offering, Plan)

_PLANS_AT_ONCE = 100
_SORTED_CHARACTERS = 48
_LARGEST_BATCH = 1000


def partition(broker: Key) -> str:
    return f"Catalog#{broker.namespace}#{broker.name}"


def plan_key(broker: Key, offering_id: str, plan_id: str) -> ItemKey:
    """Build a plan's key. Ids are opaque and can have any length, so the key holds their digests."""
    return ItemKey(partition(broker), f"Plan#{digest(offering_id)}#{digest(plan_id)}")


def offering_key(broker: Key, offering_id: str) -> ItemKey:
    return ItemKey(partition(broker), f"Offering#{digest(offering_id)}")


def _sorted_as(name: str) -> str:
    return name[:_SORTED_CHARACTERS].encode().hex()


def _stem_prefixes(stem: str) -> Iterator[str]:
    """Return the sort key prefixes of the offerings whose `name/` starts with the stem."""
    yield _sorted_as(stem)
    if stem.endswith("/"):
        yield f"{_sorted_as(stem[:-1])}#"


def _name_prefix(name: str) -> str:
    """Return a sort key prefix that sorts by name, and that is not a prefix of any other name's."""
    return f"{_sorted_as(name)}#{digest(name)}#"


def _name_key(offering: Offering) -> ItemKey:
    broker = offering.broker
    return ItemKey(f"Offering#{broker.namespace}", f"{_name_prefix(offering.name)}{broker.name}#{digest(offering.id)}")


def _put(key: ItemKey, entry: Offering | Plan) -> Put:
    return Put(Item(key, formats.encode(entry), attributes={"format": FORMAT_VERSION}))


def put_plan(plan: Plan) -> Put:
    return _put(plan_key(plan.broker, plan.offering_id, plan.id), plan)


def put_offering(offering: Offering) -> list[Put]:
    return [_put(key, offering) for key in (offering_key(offering.broker, offering.id), _name_key(offering))]


def place_of_offering(offering: Offering) -> str:
    return _name_key(offering).sk


def place_of_plan(plan: Plan) -> str:
    return plan_key(plan.broker, plan.offering_id, plan.id).sk


class Catalogs:
    def __init__(self, table: Table, on_unreadable: Callable[[UnreadableItemError], object] = lambda _: None) -> None:
        """Lists skip an entry that cannot be read. The next relist that finds the entry in the catalog rewrites it."""
        self._table = table
        self._on_unreadable = on_unreadable

    def _readable(self, kind: type[E], found: Iterable[Item]) -> Iterator[E]:
        for item in found:
            entry = formats.decoded_or_error(kind, item)
            if isinstance(entry, UnreadableItemError):
                self._on_unreadable(entry)
            else:
                yield entry

    def plan(self, broker: Key, offering_id: str, plan_id: str) -> Plan | None:
        item = self._table.get(plan_key(broker, offering_id, plan_id))
        return formats.decode(Plan, item) if item else None

    def plan_in_use(self, broker: Key, offering_id: str, plan_id: str) -> Plan:
        """Return an instance's plan, which always exists.

        A removed plan is kept, marked as removed, as long as its broker exists, and a broker cannot be deleted while it
        has instances.
        """
        plan = self.plan(broker, offering_id, plan_id)
        return plan or Plan(broker=broker, offering_id=offering_id, offering="", id=plan_id, name=plan_id, removed=True)

    def plans(
        self, broker: Key, offering_id: str | None = None, *, after: str = "", batch: int = 1000
    ) -> Iterator[Plan]:
        prefix = "Plan#" if offering_id is None else f"Plan#{digest(offering_id)}#"
        after = after if after.startswith(prefix) else ""
        return self._readable(Plan, items(self._table, partition(broker), prefix=prefix, after=after, batch=batch))

    def offering(self, broker: Key, offering_id: str) -> Offering | None:
        item = self._table.get(offering_key(broker, offering_id))
        return next(self._readable(Offering, [item] if item else []), None)

    def offerings_of(self, broker: Key) -> Iterator[Offering]:
        return self._readable(Offering, items(self._table, partition(broker), prefix="Offering#"))

    def offerings_with_id(self, brokers: Iterable[Key], offering_id: str) -> Iterator[Offering]:
        return self._readable(Offering, self._table.get_many([offering_key(key, offering_id) for key in brokers]))

    def offerings_named(self, scope: str, name: str, *, start: str = "") -> Iterator[Offering]:
        """Find offerings by name among a namespace's own brokers or the global ones, beginning at
        the position `start`.
        """
        prefix = _name_prefix(name)
        after = start[:-1] if start[:-1].startswith(prefix) else ""
        found = items(self._table, f"Offering#{scope}", prefix=prefix, after=after)
        return self._readable(Offering, (item for item in found if item.key.sk >= start))

    def offerings_in(
        self, scope: str, stems: Iterable[str] = ("",), *, start: str = "", batch: int = _LARGEST_BATCH
    ) -> Iterator[Offering]:
        """List the offerings whose `name/` starts with a stem, by name.

        Each read begins where the next match could be.
        """
        prefixes, after = tuple(sorted(prefix for stem in stems for prefix in _stem_prefixes(stem))), start[:-1]
        while ahead := [prefix for prefix in prefixes if prefix > after or after.startswith(prefix)]:
            page = self._table.query(f"Offering#{scope}", after=max(after, ahead[0]), limit=batch)
            found = (item for item in page.items if item.key.sk >= start and item.key.sk.startswith(prefixes))
            yield from self._readable(Offering, found)
            if not (page.more and page.items):
                return
            after = page.items[-1].key.sk
            batch = _LARGEST_BATCH if after.startswith(prefixes) else batch  # the caller is skipping many

    def write(self, offerings: Iterable[tuple[Offering | None, Offering]], plans: Sequence[Plan]) -> None:
        """Store catalog entries. Plans are written first, so that any offering that can be found has its plans."""
        for start in range(0, len(plans), _PLANS_AT_ONCE):
            self._table.write_many([put_plan(plan) for plan in plans[start : start + _PLANS_AT_ONCE]])
        changes = iter(offerings)
        while chunk := list(islice(changes, 25)):
            writes: list[Put | Delete] = [Delete(_name_key(old)) for old, new in chunk if old and old.name != new.name]
            writes += [put for _, new in chunk for put in put_offering(new)]
            self._table.commit(writes)

    def erase(self, broker: Key) -> None:
        self._table.write_many([Delete(_name_key(offering)) for offering in self.offerings_of(broker)])
        self._table.write_many([Delete(item.key) for item in items(self._table, partition(broker))])
