"""What needs attention, and the fleet in figures."""

from dataclasses import dataclass

from starlette.responses import Response

from osb_cli.client import Client, Listing
from osb_cli.console.pages import buttons
from osb_cli.console.visit import Visit, if_permitted
from osb_cli.workflows import fleet
from osb_platform.model.names import AttentionCause, Phase
from osb_platform.model.views import BindingView, BrokerHealthView, Document, InstanceView, UsageView

_MOST_BARS = 12


@dataclass(frozen=True)
class Bar:
    label: str
    amount: float
    whole: float | None
    """The value of a full bar. None for a quota without a limit."""
    namespace: str

    @property
    def percent(self) -> float:
        return 0 if self.whole is None else round(min(100, 100 * self.amount / self.whole), 2) if self.whole else 100


@dataclass(frozen=True)
class _Survey:
    """What one pass over a list finds."""

    troubled: list[Document]
    phases: dict[str, int]


def overview(visit: Visit) -> Response:
    client, namespace = visit.client, visit.namespace
    bindings = _survey(client.bindings(namespace, attention=True, phases=True))  # every access level may list these
    instances = if_permitted(lambda: _survey(client.instances(namespace, attention=True, phases=True)))
    usages = if_permitted(lambda: fleet.usages(client, namespace))
    return visit.render(
        "overview.html",
        attention=instances
        and if_permitted(lambda: _attention(client, namespace, instances.troubled + bindings.troubled)),
        timer_buttons=buttons.for_timers,
        phases={"instances": instances and instances.phases, "bindings": bindings.phases},
        spend=None if usages is None else _spend(usages, by_plan=bool(namespace)),
        unpriced=sum(usage.unpriced for usage in usages or ()),
        quotas=None if usages is None else _quotas(usages, with_namespace=not namespace),
        most_bars=_MOST_BARS,
    )


def _survey(listing: Listing[InstanceView] | Listing[BindingView]) -> _Survey:
    troubled: list[Document] = list(listing)
    counts = listing.phases
    return _Survey(troubled, {one: counts[one] for one in sorted(counts, key=lambda one: (one != Phase.READY, one))})


def _attention(
    client: Client, namespace: str | None, troubled: list[Document]
) -> tuple[list[BrokerHealthView], list[tuple[str, list[Document]]]]:
    brokers = list(fleet.brokers(client, namespace))
    unhealthy = fleet.ailing_brokers(client.broker_health(namespace) if namespace else brokers)
    others = [one for one in brokers if one.status.attention_cause != AttentionCause.BROKER_DOWN]
    return unhealthy, fleet.by_cause([*(one for one in others if one.status.attention), *troubled])


def _spend(usages: list[UsageView], by_plan: bool) -> dict[str, list[Bar]]:
    """Build one cost chart per currency, because currencies cannot share a scale."""
    if by_plan:
        rows = [
            (f"{plan.offering}/{plan.plan}", one.namespace, plan.monthly_cost) for one in usages for plan in one.plans
        ]
    else:
        rows = [(one.namespace, one.namespace, one.monthly_cost) for one in usages]
    charts = {}
    for currency in sorted({currency for _, _, cost in rows for currency in cost if cost[currency]}):
        most = max(cost.get(currency, 0) for _, _, cost in rows)
        bars = [Bar(label, cost[currency], most, namespace) for label, namespace, cost in rows if cost.get(currency)]
        charts[currency] = sorted(bars, key=lambda bar: -bar.amount)
    return charts


def _quotas(usages: list[UsageView], with_namespace: bool) -> list[Bar]:
    """Return the quotas, fullest first."""
    bars = []
    for usage in usages:
        name = usage.namespace
        bars.append(Bar(name if with_namespace else "All plans", usage.instances, usage.max_instances, name))
        prefix = f"{name}: " if with_namespace else ""
        bars += [Bar(prefix + quota.plans, quota.instances, quota.max_instances, name) for quota in usage.quotas]
    return sorted(bars, key=lambda bar: (-bar.percent, -bar.amount))
