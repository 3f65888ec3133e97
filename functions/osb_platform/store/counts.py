"""The numbers of instances, by broker, by namespace and by plan. They are written in the instance's own transaction."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from osb_platform.model.names import Key
from osb_platform.model.plan_use import PlanUse
from osb_platform.model.resource import Instance
from osb_platform.store import formats
from osb_platform.store.formats import FORMAT_VERSION
from osb_platform.store.table import Count, ItemKey, Table, items
from osb_platform.support.jsontext import digest

_BY_PLAN = "Plan#"
_READS = 2
"""A query can see half of a transaction, so counts that do not add up are read again."""


class NamespaceCounts(NamedTuple):
    instances: int
    by_plan: Counter[PlanUse] | None
    """None if these counts miss an instance, as they do until an upgrade has stored every record again."""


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


def plan_writes(before: Instance | None, after: Instance | None) -> Iterator[Count]:
    """Move an instance from the count that included it to the one that it names now."""
    if before and after and before.counted_as == after.counted_as:
        return
    if before and before.counted_as:
        yield Count(_by_plan(before), -1)
    if after:
        yield Count(_by_plan(after), 1, body=formats.encode(PlanUse.of(after)), attributes={"format": FORMAT_VERSION})


def _by_plan(instance: Instance) -> ItemKey:
    return ItemKey(_partition(instance.key.namespace), f"{_BY_PLAN}{instance.counted_as}")


def of_namespace(table: Table, namespace: str) -> NamespaceCounts:
    for _ in range(_READS):
        found = _read(table, namespace)
        if found.by_plan is not None:
            break
    return found


def _read(table: Table, namespace: str) -> NamespaceCounts:
    instances, by_plan, is_damaged = 0, Counter[PlanUse](), False
    for item in items(table, _partition(namespace)):
        number = int(item.attributes.get("tally", 0))
        if item.key == instances_in(namespace):
            instances = number
        elif number and item.key.sk.startswith(_BY_PLAN):
            use = formats.decoded_or_error(PlanUse, item)
            if number > 0 and isinstance(use, PlanUse):
                by_plan[use] += number
            else:
                is_damaged = True
    return NamespaceCounts(instances, None if is_damaged or by_plan.total() != instances else by_plan)
