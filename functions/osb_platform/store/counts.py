"""The numbers of instances, by broker, by namespace and by plan. They are written in the instance's own transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from osb_platform.model.names import Key
from osb_platform.model.plan_use import PlanUse
from osb_platform.model.record import Record
from osb_platform.model.resource import Instance
from osb_platform.store import formats
from osb_platform.store.formats import FORMAT_VERSION
from osb_platform.store.table import READ_AT_ONCE, Count, Item, ItemKey, Table, items
from osb_platform.support.jsontext import digest

_BY_PLAN = "Count#Plans"
"""All namespaces share this partition, so that one query reads the counts of many."""
_PLANS_EXPECTED = 4
_READS = 2
"""A write can start a count after the query has passed its place, so counts that do not add up are read again."""


class NamespaceCounts(NamedTuple):
    instances: int
    by_plan: Counter[PlanUse] | None
    """None if these counts may miss an instance, as they do until an upgrade has stored every record again."""


def instances_of_broker(broker: Key) -> ItemKey:
    return ItemKey(f"Count#Broker#{broker.namespace}#{broker.name}", "instances")


def _partition(namespace: str) -> str:
    return f"Count#Namespace#{namespace}"


def instances_in(namespace: str) -> ItemKey:
    return ItemKey(_partition(namespace), "instances")


def admissions_to(namespace: str) -> ItemKey:
    """Return the key of the item that serializes the requests to which a quota by plan applies."""
    return ItemKey(_partition(namespace), "admissions")


def counted(instance: Instance) -> Instance:
    """Return the instance with the name of the count that it now belongs in."""
    use = PlanUse.of(instance)
    plans = [use.broker.namespace, use.broker.name, use.offering_id, use.plan_id, *use.other_plan_ids]
    name = digest([plans, use.has_cost, use.in_recovery_window])
    return instance if instance.counted_as == name else replace(instance, counted_as=name)


def plan_writes(before: Record | None, after: Record | None) -> Iterator[Count]:
    """Move an instance from the count that included it to the one that it names now."""
    if isinstance(before, Instance) and isinstance(after, Instance) and before.counted_as == after.counted_as:
        return
    if isinstance(before, Instance) and before.counted_as:
        yield Count(_by_plan(before), -1)
    if isinstance(after, Instance):
        yield Count(_by_plan(after), 1, body=formats.encode(PlanUse.of(after)), attributes={"format": FORMAT_VERSION})


def _by_plan(instance: Instance) -> ItemKey:
    return ItemKey(_BY_PLAN, f"{instance.key.namespace}#{instance.counted_as}")


def _namespace_of(item: Item) -> str:
    return item.key.sk.partition("#")[0]


def snapshot(table: Table, namespace: str) -> NamespaceCounts:
    """Return a namespace's counts as they were at one instant, which is what a quota needs.

    A query can miss an instance that is moving between two counts, so it only finds their keys. A transaction then
    reads them with the total. If they add up to it, no other count had an instance at that instant.
    """
    for _ in range(_READS):
        in_use = [item.key for item in items(table, _BY_PLAN, prefix=f"{namespace}#") if tally(item)]
        if len(in_use) >= READ_AT_ONCE:
            return NamespaceCounts(tally(table.get(instances_in(namespace))), None)
        by_key = {item.key: item for item in table.get_together([instances_in(namespace), *in_use])}
        found = _compared(by_key.pop(instances_in(namespace), None), by_key.values())
        if found.by_plan is not None:
            break
    return found


def of_namespace(table: Table, namespace: str) -> NamespaceCounts:
    """Return a namespace's counts for a report. Writes can cancel a transaction, so this avoids one if it can."""
    found = _compared(table.get(instances_in(namespace)), items(table, _BY_PLAN, prefix=f"{namespace}#"))
    return snapshot(table, namespace) if found.by_plan is None else found


def of_namespaces(table: Table, namespaces: Sequence[str]) -> Iterator[NamespaceCounts]:
    """Yield the counts of consecutive namespaces, in a few calls for all of them."""
    totals = {item.key: item for item in table.get_many([instances_in(each) for each in namespaces])}
    onward = items(table, _BY_PLAN, after=namespaces[0], batch=_PLANS_EXPECTED * len(namespaces))
    by_plan = defaultdict[str, list[Item]](list)
    for item in takewhile(lambda item: _namespace_of(item) <= namespaces[-1], onward):
        by_plan[_namespace_of(item)].append(item)
    for namespace in namespaces:
        found = _compared(totals.get(instances_in(namespace)), by_plan[namespace])
        yield snapshot(table, namespace) if found.by_plan is None else found


def tally(item: Item | None) -> int:
    return int(item.attributes.get("tally", 0)) if item else 0


def _compared(total: Item | None, counters: Iterable[Item]) -> NamespaceCounts:
    instances, by_plan = tally(total), Counter[PlanUse]()
    for item in filter(tally, counters):
        use = formats.decoded_or_error(PlanUse, item)
        if tally(item) < 0 or not isinstance(use, PlanUse):
            return NamespaceCounts(instances, None)
        by_plan[use] += tally(item)
    return NamespaceCounts(instances, by_plan if by_plan.total() == instances else None)
