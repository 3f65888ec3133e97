"""A namespace's usage, compared with its quotas and priced at list prices."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from itertools import islice

from osb_platform.api import pages
from osb_platform.api.administration import namespaces_in_use, policy_view
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import PageQuery, Query
from osb_platform.api.quotas import Census
from osb_platform.catalog import prices
from osb_platform.model.catalog import Plan
from osb_platform.model.names import GLOBAL
from osb_platform.model.specs import Policy
from osb_platform.model.views import PlanUsage, QuotaUsage, UsageView
from osb_platform.store import counts
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.table import READ_AT_ONCE


def get_usage(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    own = api.policies.find(request.namespace)
    policy = own or api.policies.find(GLOBAL) or Policy()
    return ApiResponse(200, _usage(Census.take(api, request.namespace), policy, is_own=own is not None))


def list_usage(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    default, plan = cache(lambda: api.policies.find(GLOBAL) or Policy()), cache(api.catalogs.plan_in_use)
    namespaces = namespaces_in_use(api, request)

    def rows() -> Iterator[tuple[str, UsageView | UnreadableItemError]]:
        while policies := dict(islice(namespaces, min(request.query.limit + 1, READ_AT_ONCE))):
            kept = counts.of_namespaces(api.table, list(policies))
            for (namespace, own), found in zip(policies.items(), kept, strict=True):
                try:
                    if isinstance(own, UnreadableItemError):
                        raise own
                    policy = own or default()
                except UnreadableItemError as error:
                    yield namespace, UnreadableItemError(error.key, f"cannot be read, so {namespace} is left out")
                else:
                    yield namespace, _usage(Census(api, namespace, found, plan), policy, is_own=own is not None)

    return ApiResponse(200, pages.page(request, rows()))


def _usage(census: Census, policy: Policy, *, is_own: bool) -> UsageView:
    by_plan: dict[tuple[str, ...], tuple[Plan, Counter[bool]]] = {}
    for use, number, (plan, *_) in census.groups:
        place = (plan.offering, plan.name, plan.broker.name, plan.broker.namespace, plan.offering_id, plan.id)
        by_plan.setdefault(place, (plan, Counter()))[1][use.has_cost] += number
    plans = [_of_plan(plan, costing.total(), costing[True]) for _, (plan, costing) in sorted(by_plan.items())]
    return UsageView(
        namespace=census.namespace,
        instances=census.instances,
        max_instances=policy.max_instances,
        policy=policy_view(census.namespace if is_own else GLOBAL, policy),
        monthly_cost=_sum(each.monthly_cost for each in plans),
        unpriced=sum(each.unpriced for each in plans) + census.unreadable.total(),
        quotas=[
            QuotaUsage(plans=glob, instances=census.matching(glob).total(), max_instances=most)
            for glob, most in policy.max_instances_by_plan.items()
        ],
        plans=plans,
        warnings=list(census.unreadable)[:100],
    )


def _of_plan(plan: Plan, instances: int, existing: int) -> PlanUsage:
    price = prices.monthly(plan)
    return PlanUsage(
        broker=plan.broker.name,
        offering=plan.offering,
        plan=plan.name,
        instances=instances,
        monthly_cost={name: float(round(amount * existing, 2)) for name, amount in (price or {}).items() if existing},
        unpriced=existing if price is None else 0,
    )


def _sum(costs: Iterable[dict[str, float]]) -> dict[str, float]:
    total = defaultdict[str, Decimal](Decimal)
    for cost in costs:
        for currency, amount in cost.items():
            total[currency] += Decimal(str(amount))
    return {currency: float(amount) for currency, amount in sorted(total.items())}
