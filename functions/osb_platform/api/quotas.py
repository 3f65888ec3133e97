"""Counts a namespace's instances, and enforces the quotas of its policy."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

from osb_platform.api.context import Api
from osb_platform.api.problems import ProblemError
from osb_platform.catalog import globs
from osb_platform.model.catalog import Plan
from osb_platform.model.names import Key, Kind, ProblemCode
from osb_platform.model.plan_use import PlanUse
from osb_platform.model.resource import Instance
from osb_platform.model.specs import Policy
from osb_platform.store import counts
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.table import Expect, Item, Put, Table

CountReader = Callable[[Table, str], counts.NamespaceCounts]
PlanReader = Callable[[Key, str, str], Plan]


class Group(NamedTuple):
    use: PlanUse
    number: int
    plans: list[Plan]
    """The plan that the instances are on, then the others whose quotas they count against."""


class Census:
    """A namespace's instances, grouped by their plans.

    The groups come from the kept counts. If those miss an instance, the records are read and counted instead.
    """

    def __init__(self, api: Api, namespace: str, found: counts.NamespaceCounts, plan: PlanReader) -> None:
        self.namespace = namespace
        self.unreadable = Counter[str]()
        """Each error, and the number of instances that it keeps out of the groups."""
        self.groups: list[Group] = []
        self.instances, kept = found
        self._plan = plan
        for use, number in (self._count_records(api) if kept is None else kept).items():
            try:
                self.groups.append(Group(use, number, self.plans_of(use)))
            except UnreadableItemError as error:
                self.unreadable[str(error)] += number

    @classmethod
    def take(cls, api: Api, namespace: str, read: CountReader = counts.of_namespace) -> Self:
        return cls(api, namespace, read(api.table, namespace), cache(api.catalogs.plan_in_use))

    def plans_of(self, use: PlanUse) -> list[Plan]:
        return [self._plan(use.broker, use.offering_id, each) for each in (use.plan_id, *use.other_plan_ids)]

    def _count_records(self, api: Api) -> Counter[PlanUse]:
        found = Counter[PlanUse]()
        for record in api.records.listed(Kind.INSTANCE, self.namespace, after="", batch=1000):
            if isinstance(record, Instance):
                found[PlanUse.of(record)] += 1
            else:
                self.unreadable[str(record)] += 1
        return found

    def matching(self, glob: str | None = None) -> Counter[PlanUse]:
        """Return the instances that count against the quota of a glob, or else all of them."""
        return Counter(
            {
                use: number
                for use, number, plans in self.groups
                if glob is None or any(globs.matches(glob, plan) and not plan.is_self_test for plan in plans)
            }
        )


def namespace_is_full(api: Api, namespace: str, most: int) -> ProblemError:
    census = Census.take(api, namespace)
    has = max(census.instances, most)  # one may have been deleted since the write was refused
    detail = _refusal(namespace, has, most) + _recovering(census.matching())
    return ProblemError(ProblemCode.QUOTA_EXCEEDED, detail)


def _refusal(namespace: str, has: int, most: int, glob: str | None = None) -> str:
    plans, field = (f" of {glob}", "maxInstancesByPlan") if glob else ("", "maxInstances")
    ways_out = ["choose another plan"] if glob else []
    ways_out += [f"delete {has - most + 1:,}"] if most else []
    return (
        f"namespace {namespace} has {has:,} instance{'s' * (has != 1)}{plans}, "
        f"and its policy allows {most:,} ({field}); {', or '.join([*ways_out, 'have the policy raised'])}"
    )


def _recovering(counted: Counter[PlanUse]) -> str:
    if not (number := sum(number for use, number in counted.items() if use.in_recovery_window)):
        return ""
    return (
        f". That includes {number:,} in a recovery window, listed as needing attention; "
        "delete one of those again, with no recovery window, to free its place now"
    )


def admit_to_plan(api: Api, namespace: str, plan: Plan, policy: Policy, moving: Instance | None = None) -> list[Put]:
    """Enforce `maxInstancesByPlan`. Return a write that lets only one concurrent admission succeed.

    `moving` is the stored instance, if the request changes its plan. It needs no second place in a quota that has it.
    """
    quotas = {glob: most for glob, most in policy.max_instances_by_plan.items() if globs.matches(glob, plan)}
    if not quotas or plan.is_self_test:
        return []
    turnstile = counts.admissions_to(namespace)
    seen = api.table.get(turnstile)
    census = Census.take(api, namespace, counts.snapshot)
    held = census.plans_of(PlanUse.of(moving)) if moving else []
    for glob, most in quotas.items():
        counted = census.matching(glob)
        if any(globs.matches(glob, each) for each in held):
            continue
        if counted.total() >= most:
            detail = _refusal(namespace, counted.total(), most, glob) + _recovering(counted)
            raise ProblemError(ProblemCode.QUOTA_EXCEEDED, detail)
        if counted.total() + census.unreadable.total() >= most:
            detail = f"the quota of {glob} may be full, and cannot be checked: {next(iter(census.unreadable))}"
            raise ProblemError(ProblemCode.UNREADABLE_ITEM, detail)
    return [Put(Item(turnstile, "", api.runtime.random_id()), seen.stamp if seen else Expect.ABSENT)]
