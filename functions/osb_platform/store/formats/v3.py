"""The shapes of format 3. They must not change after release: a new field needs a new format, with an upgrade."""

from typing import Any, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

Json = dict[str, Any]


@with_config(ConfigDict(extra="forbid"))
class Shape(TypedDict):
    """A model field that is missing from its shape causes an error on the first write, and is never silently lost."""


# Specs and policies, with the API's field names.


class Tls(Shape):
    caBundle: NotRequired[str]
    clientCertSecret: NotRequired[str]
    insecureSkipVerify: bool


class CatalogRestrictions(Shape):
    allow: NotRequired[list[str]]
    deny: list[str]
    freeOnly: bool


class BrokerSpec(Shape):
    url: str
    authSecret: NotRequired[str]
    tls: Tls
    apiVersion: str
    platform: str
    context: Json
    paused: bool
    maxConcurrentRequests: NotRequired[int]
    relistSeconds: int
    catalogRestrictions: CatalogRestrictions
    namespaces: NotRequired[list[str]]
    defaultParameters: dict[str, Json]
    asyncBindings: bool
    maxConcurrentBindingsPerInstance: int
    requestTimeoutSeconds: int
    operationTimeoutSeconds: int
    fetchTimeoutSeconds: int
    extraGoneStatuses: list[int]
    updateParameters: NotRequired[str]
    checkSchemas: bool
    shareable: NotRequired[list[str]]


class ResourceSpec(Shape):
    parameters: Json
    parametersFrom: list[str]
    disabled: bool
    deletionProtection: bool


class InstanceSpec(ResourceSpec):
    offering: str
    plan: NotRequired[str]
    broker: NotRequired[str]
    sharedWith: NotRequired[list[str]]
    ttlSeconds: NotRequired[int]


class Rotation(Shape):
    everySeconds: NotRequired[int]
    overlapSeconds: int
    retire: str


class BindingSpec(ResourceSpec):
    instance: str
    instanceNamespace: NotRequired[str]
    secretTransforms: list[dict[str, Json]]
    rotation: Rotation
    readers: list[str]
    type: NotRequired[str]
    stableSecretName: NotRequired[bool]
    flatten: NotRequired[bool]


class Policy(Shape):
    allowedPlans: NotRequired[list[str]]
    maxInstances: NotRequired[int]
    allowBrokers: bool
    maxInstancesByPlan: NotRequired[dict[str, int]]


# Catalogs. A relist compares digests of this text, so the order of the fields matters.


class Key(Shape):
    kind: str
    namespace: str
    name: str


class Offering(Shape):
    broker: Key
    id: str
    name: str
    description: str
    tags: list[str]
    requires: list[str]
    bindable: bool
    instances_retrievable: bool
    bindings_retrievable: bool
    metadata: Json
    removed: bool


class Plan(Shape):
    broker: Key
    offering_id: str
    offering: str
    id: str
    name: str
    description: str
    free: bool
    bindable: bool
    plan_updateable: bool
    binding_rotatable: bool
    instances_retrievable: bool
    bindings_retrievable: bool
    maximum_polling_duration: int | None
    maintenance_version: str | None
    maintenance_description: str | None
    metadata: Json
    provision_schema: Json | None
    update_schema: Json | None
    bind_schema: Json | None
    broken_schemas: NotRequired[dict[str, str]]
    removed: bool


# What every record has.


class Note(Shape):
    reason: str
    message: str


class Caller(Shape):
    arn: str
    user_id: str
    account: str


class Deletion(Shape):
    at: float
    caller: Caller
    interrupt: bool
    cascade: bool
    abandon: bool
    cascaded: NotRequired[bool]


class Wake(Shape):
    due: float
    token: str | None
    route: str
    step: str
    wait_seconds: int
    rescues: int


class Lease(Shape):
    holder: str
    until: float


class Owner(Shape):
    stackId: str
    logicalId: str
    overdueAt: NotRequired[str]
    state: NotRequired[Json]


class Record(Shape):
    key: Key
    uid: str
    created_at: float
    caller: Caller
    labels: dict[str, str]
    owner: NotRequired[Owner | None]
    generation: int
    observed_generation: int
    deletion: Deletion | None
    phase: str
    note: Note
    wake: Wake | None
    lease: Lease | None
    version: int


# Brokers.


class Validator(Shape):
    etag: str
    spec_digest: str


class Login(Shape):
    secret: str
    version: str


class LastError(Shape):
    message: str
    may_be_own_fault: bool
    withheld: str
    namespace: str


class Broker(Record):
    spec: BrokerSpec
    from_format_1: bool
    verified_url: str | None
    login: Login | None
    working_login: Login | None
    synced_at: float | None
    relist_at: float | None
    failures: int
    validator: Validator | None
    catalog_digest: str
    offerings: int
    plans: int
    warnings: list[str]
    health: NotRequired[str]
    health_since: NotRequired[float | None]
    failing: NotRequired[list[str]]
    last_failure: NotRequired[str | None]
    last_error: NotRequired[LastError | None]
    recovered_at: NotRequired[float]
    hung_at: NotRequired[float | None]
    downtime: NotRequired[float]


# Instances and bindings.


class Address(Shape):
    id: str
    plan_id: str
    instance_id: str | None
    asynchronous: bool
    lands_until: float
    revision: NotRequired[int]


class Origin(Shape):
    context: Json
    organization_guid: str
    space_guid: str
    adopted: bool
    app_guid: NotRequired[str | None]


class InputSecret(Shape):
    name: str
    version: str | None
    keys: list[str] | None


class InputDrift(Shape):
    changed: list[str]
    missing: list[str]
    clash: str | None


class Details(Shape):
    dashboard_url: str | None
    metadata: Json | None
    endpoints: list[Json]
    expires_at: float | None
    renew_before: float | None


class AbandonedBinding(Shape):
    namespace: str
    id: str
    at: float


class ExternalResource(Shape):
    address: Address
    origin: Origin
    created_at: float
    details: Details
    parameters_digest: str
    parameters: Json | None
    inputs: list[InputSecret]
    maintenance_version: str | None
    dirty: bool
    in_doubt: list[str] | None
    update_lands_until: float
    disputed: list[str]
    unrepeatable: str | None
    reported_plan_id: str | None
    unread: bool
    warnings: list[str]
    usable: bool
    suspect_until: float | None
    refusal: Note | None
    abandoned: NotRequired[list[AbandonedBinding]]
    stored: bool
    stale: bool
    published: str | None
    transformed_by: NotRequired[str | None]
    unfetchable: NotRequired[bool]
    input_drift: NotRequired[InputDrift | None]
    unconfirmed: NotRequired[Json]
    forgotten: NotRequired[list[list[str]]]
    unapplied: NotRequired[list[str]]


class Retiring(Shape):
    address: Address
    cause: str
    not_before: float | None
    generation: int
    failures: int
    note: Note | None
    expires_at: float | None
    overlap_seconds: int | None
    due_since: NotRequired[float | None]
    requested: NotRequired[bool]


class FrozenRequest(Shape):
    body: Json
    parameters_digest: str
    parameters: Json | None
    origin: Origin
    inputs: list[InputSecret]
    secret_keys: list[str] | None
    maintenance_version: str | None


class Step(Shape):
    """The step's name determines which of the other fields are present."""

    name: str
    exists: NotRequired[bool]
    key: NotRequired[str | None]
    accepted_at: NotRequired[float]
    durations: NotRequired[list[float]]
    resume: NotRequired[str]


class Interruption(Shape):
    attempts: int
    next_at: float
    declined: bool
    doubt: bool


class Operation(Shape):
    """The operation's type determines which of the optional fields are present."""

    type: str
    step: Step
    id: str
    generation: int
    caller: Caller
    started_at: float
    effect: str | None
    claims: int
    failures: int
    next_at: float
    deadline: float | None
    note: Note | None
    http_status: int | None
    request_id: str | None
    downtime: NotRequired[float]
    address: NotRequired[Address]
    request: NotRequired[FrozenRequest]
    details: NotRequired[Details]
    # Operations that send a PUT, a PATCH or a DELETE.
    attempts: NotRequired[int]
    sent_at: NotRequired[float]
    doubt: NotRequired[bool]
    unanswered_at: NotRequired[float | None]
    may_be_running: NotRequired[bool]
    # Creates.
    unanswered: NotRequired[int]
    interruption: NotRequired[Interruption]
    accepted: NotRequired[bool]
    given: NotRequired[bool]
    # Updates.
    changes: NotRequired[list[str] | None]
    forgotten: NotRequired[list[list[str]] | None]
    upgrade: NotRequired[bool]
    retry: NotRequired[bool]
    server_errors: NotRequired[int]


class Intents(Shape):
    retry: bool
    upgrade: bool
    rotate: bool
    overlap_seconds: int | None
    retire: list[str]


class PendingAdoption(Shape):
    external_id: str
    parameters_digest: str
    parameters: Json | None
    parameters_from: list[str]
    plan_id: str | None
    context: Json | None
    organization_guid: str | None
    space_guid: str | None
    maintenance_version: str | None
    credentials_from: str | None
    expires_at: float | None
    previous: list[Retiring]
    app_guid: NotRequired[str | None]
    dashboard_url: NotRequired[str | None]
    transformed_by: NotRequired[str | None]
    in_use: NotRequired[bool]
    unfetchable: NotRequired[bool]


class Parking(Shape):
    place: str
    since: float


class Resource(Record):
    broker: Key
    offering_id: str
    intents: Intents
    adoption: PendingAdoption | None
    adopted_id: NotRequired[str | None]
    current: ExternalResource | None
    retiring: list[Retiring]
    sent_inputs: NotRequired[list[InputSecret]]
    operation: Operation | None
    obstacle: str | None
    blocked_by: str | None
    parked: NotRequired[Parking | None]
    creates: int
    failure: Note | None
    failed_upgrade: bool
    check_at: float | None
    check_requested: bool
    check_warning: str | None
    drift: str | None
    clearing_since: float | None
    editor: NotRequired[Caller | None]
    stuck: bool


class Timer(Shape):
    at: float
    set_by: Caller


class Instance(Resource):
    spec: InstanceSpec
    plan_id: str
    defaults: Json
    may_forget: NotRequired[bool]
    roster: dict[str, int]
    lock_width: int
    time_to_live: Timer | None
    recovery_window: NotRequired[Timer | None]
    blocked_at: NotRequired[float | None]
    unbound_by_cascade: NotRequired[list[str]]
    unshared_by: NotRequired[dict[str, Caller]]
    inherited: NotRequired[Origin | None]
    counted_as: NotRequired[str | None]


class PlanUse(Shape):
    broker: Key
    offering_id: str
    plan_id: str
    other_plan_ids: list[str]
    has_cost: bool
    in_recovery_window: bool


class Renewal(Shape):
    at: float
    requested: bool
    overlap_seconds: int | None
    failures: int
    note: Note | None


class Binding(Resource):
    spec: BindingSpec
    secret: str
    secret_arn: str | None
    original_arn: str | None
    secret_version: str | None
    written_at: float
    overwritten: bool
    repair: bool
    readers: list[str]
    refused_readers: list[str]
    policy_in_doubt: bool
    expired: bool
    renewal: Renewal | None
    rotations: int
    succeeding: bool
    kubernetes_secret: NotRequired[str | None]
