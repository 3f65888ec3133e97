"""Checks the kept numbers of instances against the records, and the admissions under a quota by plan."""

from collections import Counter

from osb_platform.model.plan_use import PlanUse
from osb_platform.model.resource import Instance
from osb_platform.store import counts
from tests.simulation.auditor import require


class CountAuditor:
    def __init__(self, world, auditor):
        self._world, self._records = world, auditor.records
        self._most = None
        self._large, self._admitted = set(), set()
        world.observers.append(self._written)

    def limit_large_instances(self, most):
        """Gives every namespace a quota. Call it before the first instance exists."""
        self._most = most
        self._world.call("PUT", "/policies", {"maxInstancesByPlan": {"*/large": most}})

    def _written(self, changes):
        keys = [(new or old).key for old, new in changes if new or old]
        touched = {pk.rpartition("#")[2] for pk, _ in keys if pk.startswith(("Instance#", "Count#Namespace#"))}
        touched |= {sk.partition("#")[0] for pk, sk in keys if pk == "Count#Plans"}
        instances = [record for record in self._records.values() if isinstance(record, Instance)] if touched else []
        for namespace in touched:
            require_counted(self._world.table, namespace, instances)
        if touched and self._most:
            self._require_within_quota(instances)

    def _require_within_quota(self, instances):
        """Quotas apply to edits and provisions. An adoption only records what exists."""
        large = {(each.key.namespace, each.uid) for each in instances if _may_be_large(each)}
        is_edit = self._world.clock.task and self._world.clock.task.api_method in ("PUT", "PATCH")
        self._admitted = (self._admitted | (large - self._large if is_edit else set())) & large
        self._large = large
        admitted = Counter(namespace for namespace, _ in self._admitted)
        require(max(admitted.values(), default=0) <= self._most, "a quota by plan is exceeded")


def _may_be_large(instance):
    return any("large" in plan_id for plan_id in (instance.plan_id, instance.applied_plan_id))


def require_counted(table, namespace, instances):
    """`instances` are those of every namespace."""
    own = [each for each in instances if each.key.namespace == namespace]
    kept = counts.of_namespace(table, namespace)
    require(kept.instances == len(own), f"the number of instances in {namespace} is wrong")
    require(kept.by_plan == Counter(map(PlanUse.of, own)), f"the counts by plan in {namespace} are wrong")
    for broker, number in Counter(each.broker for each in instances).items():
        item = table.get(counts.instances_of_broker(broker))
        require(item and item.attributes["tally"] == number, f"the number of instances of {broker} is wrong")
