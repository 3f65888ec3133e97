"""The API's responses. Clients must ignore fields that they do not know, because later releases may add some."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from osb_platform.model.event_views import EventView, FeedEventView
from osb_platform.model.names import Health, Kind, LossEffect, Phase
from osb_platform.model.specs import BindingSpec, BrokerSpec, InstanceSpec, JsonObject, Owner, Policy, unset
from osb_platform.model.view_base import View

__all__ = [
    "AbandonedBindingView",
    "BindingStatus",
    "BindingView",
    "BrokerHealthView",
    "BrokerStatus",
    "BrokerView",
    "Document",
    "DryRun",
    "EventView",
    "FeedEventView",
    "FieldError",
    "Info",
    "InstanceStatus",
    "InstanceView",
    "Loss",
    "Metadata",
    "NamespaceView",
    "OfferingView",
    "OperationView",
    "Page",
    "PlanUsage",
    "PlanView",
    "PolicyView",
    "Predecessor",
    "Problem",
    "QuotaUsage",
    "ResourceStatus",
    "Schemas",
    "SecretView",
    "SharedInstanceView",
    "Status",
    "UsageView",
    "View",
]

T = TypeVar("T")


class Metadata(View):
    name: str
    namespace: str | None = Field(description="Null for a global broker")
    uid: str
    generation: int
    labels: dict[str, str]
    created_at: datetime
    deleted_at: datetime | None
    owner: Owner | None = unset(description="Absent unless a CloudFormation stack manages it")


class Loss(View):
    """Something that a request destroys, revokes or forgets."""

    kind: Kind | Literal["Policy"]
    namespace: str | None
    name: str | None = unset(description="Absent for another namespace's bindings")
    count: int | None = unset(description="For another namespace's bindings: how many")
    effect: LossEffect
    at: datetime | None = Field(description="Null for now")
    message: str = Field(description="All of the above in one line, for people")


class DryRun(View):
    """The fields that only the response to a dry run has."""

    losses: list[Loss] | None = unset(description="Dry runs: what the request destroys, now or by a timer")
    losses_token: str | None = unset(description="Dry runs: send it with the real request, as `lossesToken`")
    needs_consent: bool | None = unset(description="Dry runs: whether a person should agree to the losses first")


class OperationView(View):
    type: str = Field(
        description="provision, update, deprovision, bind, rotate, unbind, mitigate, retire, adopt, restore, "
        "authorize, verify, check or erase"
    )
    step: str = Field(
        description="prepare, send, probe, poll, fetch, recall, publish, readers, audit, inspect or erase"
    )
    started_at: datetime
    attempts: int
    next_attempt_at: datetime | None
    last_http_status: int | None
    request_id: str | None
    blocked_by: str | None
    expected_finish_at: datetime | None = None
    deadline: datetime | None = Field(default=None, description="When the platform gives up on this attempt")


class Status(View):
    phase: Phase
    usable: bool
    observed_generation: int
    reason: str
    message: str
    attention: str | None = Field(default=None, description="Why it needs a person's attention; null if it does not")
    attention_cause: str | None = Field(default=None, description="The cause, as a stable identifier")


class BrokerStatus(Status):
    offerings: int
    plans: int
    warnings: list[str]
    synced_at: datetime | None
    health: Health = Field(default=Health.HEALTHY, description="Judged by its responses to all but catalog requests")
    health_since: datetime | None = Field(default=None, description="Null if no request has ever failed")
    last_error: str | None = Field(default=None, description="Why it is Degraded or Down")
    last_error_reason: str | None = Field(default=None, description="The reason that goes with `lastError`")
    waiting: int = Field(default=0, description="How many instances and bindings are parked at its gate")


class ResourceStatus(Status):
    external_id: str | None
    broker: str
    broker_namespace: str | None = Field(default=None, description="Null unless it is the namespace's own broker")
    context: JsonObject | None = Field(description="As sent when it was created")
    drift: str | None
    check_error: str | None = Field(default=None, description="Why the last check was not completed; also a warning")
    operation: OperationView | None
    retiring: list[str] = Field(description="External ids that are no longer wanted and not yet known to be gone")
    warnings: list[str] = Field(default=[])
    adopted_id: str | None = Field(default=None, description="The external id under which it was adopted, if it was")
    app_guid: str | None = Field(default=None, description="The application that binds name, if an adoption set it")


class AbandonedBindingView(View):
    namespace: str
    external_id: str
    abandoned_at: datetime


def _default_parameters(when: str) -> Any:
    description = (
        f"The broker's `defaultParameters` {when}. It has only the parameters in the plan's schemas, and null in place "
        "of a secret. Absent if there are none"
    )
    return Field(default={}, exclude_if=lambda values: not values, description=description)


class InstanceStatus(ResourceStatus):
    plan: str | None = Field(description="As applied at the broker")
    plan_id: str | None
    service_id: str
    organization_guid: str | None
    space_guid: str | None
    dashboard_url: str | None
    metadata: JsonObject | None = Field(description="The broker's labels and attributes")
    maintenance_version: str | None
    upgrade_available: bool
    bindings: int = Field(description="In all namespaces")
    delete_at: datetime | None = Field(default=None, description="When its time to live or its recovery window ends")
    recoverable_until: datetime | None = Field(default=None, description="Set while it is in a recovery window")
    guests: dict[str, int] = Field(default={}, description="The number of bindings in each other namespace")
    abandoned_bindings: list[AbandonedBindingView] = Field(
        default=[],
        description="Bindings that guests abandoned after a refused unbind. Their credentials may still work",
    )
    refused_guests: list[str] = Field(
        default=[], description="The namespaces with a binding that the broker refuses to unbind"
    )
    default_parameters: JsonObject = _default_parameters("as they were when the instance was created")


class Predecessor(View):
    external_id: str
    retire_at: datetime | None = Field(description="When its overlap ends, or ended. Null while it waits for /retire")
    revoking: bool = Field(default=False, description="Its overlap has ended, and the broker has not yet unbound it")
    error: str | None = Field(default=None, description="Why the last attempt to unbind it failed")


class BindingStatus(ResourceStatus):
    secret_arn: str | None
    original_secret_arn: str | None = Field(description="The credentials before secretTransforms and flatten")
    endpoints: list[JsonObject]
    expires_at: datetime | None
    renew_before: datetime | None
    previous: list[Predecessor]
    password_repeated: bool = Field(default=False, description="The last rotation brought the same password again")
    secret_name: str | None = Field(default=None, description="Null while `secretArn` is null")
    secret_version: str | None = Field(
        default=None, description="The version that holds the credentials. Reads may briefly return an older one"
    )
    original_secret_version: str | None = Field(default=None, description="The same for `originalSecretArn`")
    offering: str | None = None
    plan: str | None = Field(default=None, description="The plan of its instance")
    tags: list[str] = Field(default=[], description="The offering's")
    instance_external_id: str | None = None
    credentials_transformed: bool = Field(
        default=False,
        description="The credentials were adopted already transformed, so no original exists until the next rotation",
    )
    kubernetes_secret: str | None = Field(default=None, description="Imported from Service Catalog: its Secret there")
    delete_at: datetime | None = Field(default=None, description="When a timer deletes the binding and its instance")


class Document(DryRun):
    """The fields that every kind of resource has."""

    kind: Kind
    metadata: Metadata
    status: Status

    @property
    def settled(self) -> bool:
        return self.status.observed_generation == self.metadata.generation and self.status.phase.is_settled


class BrokerView(Document):
    kind: Literal[Kind.BROKER] = Kind.BROKER
    spec: BrokerSpec
    status: BrokerStatus


class InstanceView(Document):
    kind: Literal[Kind.INSTANCE] = Kind.INSTANCE
    spec: InstanceSpec
    status: InstanceStatus


class BindingView(Document):
    kind: Literal[Kind.BINDING] = Kind.BINDING
    spec: BindingSpec
    status: BindingStatus


class SharedInstanceView(View):
    """What a guest namespace can see of a shared instance."""

    namespace: str
    name: str
    offering: str
    plan: str
    phase: Phase
    usable: bool
    delete_at: datetime | None = None


class BrokerHealthView(View):
    """What a namespace can see of a broker that it may use, including a global one."""

    name: str
    namespace: str | None = Field(description="Null for a global broker")
    health: Health
    health_since: datetime | None
    last_error: str | None
    paused: bool


class SecretView(View):
    name: str = Field(description="As a spec names it")


class OfferingView(View):
    broker: str
    broker_namespace: str | None
    name: str
    id: str
    description: str
    tags: list[str]
    requires: list[str]
    bindable: bool
    instances_retrievable: bool
    bindings_retrievable: bool
    metadata: JsonObject
    removed: bool


class Schemas(View):
    """The JSON Schemas of a plan's parameters."""

    provision: JsonObject | None
    update: JsonObject | None
    bind: JsonObject | None


class PlanView(View):
    broker: str
    broker_namespace: str | None
    offering: str
    offering_id: str
    name: str
    id: str
    description: str
    free: bool
    bindable: bool
    plan_updateable: bool
    binding_rotatable: bool
    maintenance_version: str | None
    maintenance_description: str | None
    metadata: JsonObject = Field(description="The broker's own; `costs` and `bullets` by convention")
    schemas: Schemas
    broken_schemas: dict[str, str] = Field(default={}, description="Why one of `schemas` is null although it was given")
    removed: bool
    default_parameters: JsonObject = _default_parameters("for a new instance")


def _left_out_if_empty(description: str) -> Any:
    return Field(default=[], exclude_if=lambda items: not items, description=description)


class PolicyView(DryRun, Policy):
    namespace: str | None = Field(description="Null for the default policy, which applies where a namespace has none")
    warnings: list[str] = _left_out_if_empty("In the answer to a PUT: the globs that match no plan")


class NamespaceView(View):
    name: str


Money = dict[str, float]
"""Amounts by currency, such as `usd`."""


class PlanUsage(View):
    broker: str
    offering: str
    plan: str
    instances: int
    monthly_cost: Money
    unpriced: int


class QuotaUsage(View):
    """One glob of a policy's `maxInstancesByPlan`."""

    plans: str
    instances: int
    max_instances: int


class UsageView(View):
    namespace: str
    instances: int = Field(description="Every instance that has a record, as `maxInstances` counts them")
    max_instances: int | None
    policy: PolicyView = Field(description="The policy in force")
    monthly_cost: Money = Field(description="List prices, by currency")
    unpriced: int = Field(description="Instances of plans that are not free, but list no price per period of time")
    quotas: list[QuotaUsage]
    plans: list[PlanUsage]
    warnings: list[str] = _left_out_if_empty("Names each stored item that cannot be read, and so is not priced")


class Page(View, Generic[T]):
    items: list[T]
    next: str | None
    total: int | None = unset(description="With `total=true`, on the first page, unless the list is too long to count")
    phases: dict[str, int] | None = unset(
        description="With `phases=true`: the records that this page read, by phase. A record whose change has yet to "
        "start counts as Pending or Deleting, and one that is Ready with drift as Drifted."
    )
    warnings: list[str] = _left_out_if_empty("Names each stored item that belongs on this page and cannot be read")


class Info(View):
    release: str
    format_version: int


class FieldError(View):
    field: str = Field(description="Such as `spec.readers[0]`, or a parameter of the query or path; empty for the body")
    message: str


class Problem(View):
    """An error response, as defined by RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="For people. Programs read `code` and `errors`")
    code: str | None = unset(description="A stable identifier, listed in api.md. Later releases may add more")
    errors: list[FieldError] = _left_out_if_empty("For invalid input: what is wrong with each field")
