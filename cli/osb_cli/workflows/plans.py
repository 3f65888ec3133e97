"""The plan that a spec means, and the schema of its parameters."""

from dataclasses import dataclass, field

from osb_cli.client import AccessDenied, Client, NotFound
from osb_cli.documents import key_of
from osb_platform.model.names import Key, Kind, Phase
from osb_platform.model.views import InstanceView, PlanView, SharedInstanceView
from osb_platform.support.plan_names import by_name_or_id, matching_plans
from osb_platform.support.scalars import Schema

__all__ = ["parameter_schema", "plan_for", "plan_of", "plans_of", "shared_plan"]


@dataclass(frozen=True)
class Fetched:
    """The lists that a series of look-ups has fetched so far."""

    plans: dict[tuple[str, str | None, str | None], list[PlanView]] = field(default_factory=dict)
    """By namespace, broker and offering."""
    shared: dict[str, dict[Key, SharedInstanceView]] = field(default_factory=dict)
    """By guest namespace."""


def plan_for(
    client: Client, namespace: str, offering: str, plan: str | None, broker: str | None, fetched: Fetched | None = None
) -> PlanView | None:
    """The plan that these names would choose, or None where the API will have to explain why there is none."""
    plans = (one for one in _plans(client, namespace, broker, offering, fetched) if not one.removed)
    matching = matching_plans((one.model_dump() for one in plans), offering, plan, broker)
    return PlanView.model_validate(matching[0]) if len(matching) == 1 else None


def plans_of(client: Client, instance: InstanceView, fetched: Fetched | None = None) -> list[PlanView]:
    """Those of an instance's offering, which may have been renamed since; also the removed ones."""
    own = instance.status.broker_namespace, instance.status.service_id
    for offering in (instance.spec.offering, None):
        plans = _plans(client, key_of(instance).namespace, instance.status.broker, offering, fetched)
        if plans := [plan for plan in plans if (plan.broker_namespace, plan.offering_id) == own]:
            break
    return plans


def plan_of(
    client: Client, instance: InstanceView, new_plan: str | None = None, fetched: Fetched | None = None
) -> PlanView | None:
    """The plan that an instance has, or would have with `new_plan`."""
    status, plans = instance.status, plans_of(client, instance, fetched)
    # The spec keeps the name that it was given, which the broker may since have changed or given to another plan.
    is_applied = instance.spec.plan in (None, status.plan) or (instance.settled and status.phase is Phase.READY)
    if new_plan in (None, instance.spec.plan) and status.plan_id and is_applied:
        return next((plan for plan in plans if plan.id == status.plan_id), None)
    name = new_plan or instance.spec.plan
    listed = [plan for plan in plans if not plan.removed]
    return next(iter(by_name_or_id(listed, name, lambda plan: (plan.name, plan.id))), None)


def shared_plan(client: Client, guest: str, instance: Key, fetched: Fetched | None = None) -> PlanView | None:
    """The plan of another namespace's instance, as far as the guest's own marketplace has it."""
    fetched = fetched or Fetched()
    if guest not in fetched.shared:
        listed = client.shared_instances(guest)
        fetched.shared[guest] = {Key(Kind.INSTANCE, one.namespace, one.name): one for one in listed}
    found = fetched.shared[guest].get(instance)
    return plan_for(client, guest, found.offering, found.plan, None, fetched) if found else None


def parameter_schema(plan: PlanView | None, kind: Kind) -> Schema:
    if plan is None:
        return Schema()
    if kind is Kind.BINDING:
        return Schema.of(plan.schemas.bind)
    # A spec keeps what only a provision may set beside what only an update may, and all of it needs its type.
    return Schema.of(plan.schemas.provision, plan.schemas.update)


def _plans(
    client: Client, namespace: str, broker: str | None, offering: str | None, fetched: Fetched | None
) -> list[PlanView]:
    known, query = (fetched or Fetched()).plans, (namespace, broker, offering)
    if query not in known:
        try:
            known[query] = list(client.plans(namespace, broker=broker, offering=offering))
        except (AccessDenied, NotFound):
            known[query] = []
    return known[query]
