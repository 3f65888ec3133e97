"""Kinds, keys, phases and the other names that all packages share."""

from enum import StrEnum

from osb_platform.support.frozen import Frozen

__all__ = [
    "DNS_LABEL",
    "GLOBAL",
    "AttentionCause",
    "EventType",
    "Health",
    "Key",
    "Kind",
    "LossEffect",
    "Phase",
    "ProblemCode",
    "Route",
]

DNS_LABEL = r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"

EVENT_SOURCE = "osb.platform"

EXTRAS_KEY = "osb:binding"
"""The key under which a binding's secret holds its drain URL, route service URL and volume mounts."""

GLOBAL = ""
"""The namespace of a global broker."""


class Kind(StrEnum):
    BROKER = "Broker"
    INSTANCE = "Instance"
    BINDING = "Binding"


class Key(Frozen):
    kind: Kind
    namespace: str
    name: str

    def __str__(self) -> str:
        path = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind.lower()} {path}"


BUILT_IN = Key(Kind.BROKER, "~", "built-in")
"""The broker that the worker implements itself.

`~` is not a valid namespace, so a registered broker named `built-in` has a different key.
"""
USER_PROVIDED = "user-provided"
SELF_TEST = "self-test"
"""The built-in offering that `osb doctor` uses."""
SELF_TEST_EVENT = "SelfTest"
"""The detail type of a self-test's events on the bus, chosen so that they match none of the users' rules."""
EVENT_DELIVERED = "EventDelivered"
"""A self-test's history gets this entry for each of its events that comes back from the bus."""


def member_key(instance: Key, member: str) -> Key:
    return Key(Kind.BINDING, guest_of(member) or instance.namespace, member.rpartition("/")[2])


def guest_of(member: str) -> str:
    """Return the namespace of a binding in a roster, or an empty string if it is the instance's own."""
    return member.rpartition("/")[0]


class SelfTestPlan(StrEnum):
    SYNCHRONOUS = "synchronous"
    ASYNCHRONOUS = "asynchronous"
    FAILING = "failing"


class Phase(StrEnum):
    PENDING = "Pending"
    CREATING = "Creating"
    READY = "Ready"
    UPDATING = "Updating"
    DELETING = "Deleting"
    MITIGATING = "Mitigating"
    FAILED = "Failed"
    DISABLED = "Disabled"

    @property
    def is_settled(self) -> bool:
        return self in (Phase.READY, Phase.FAILED, Phase.DISABLED)


class Health(StrEnum):
    """A broker's health, judged by its responses to real requests."""

    HEALTHY = "Healthy"
    DEGRADED = "Degraded"
    """The last request failed."""
    DOWN = "Down"


class AttentionCause(StrEnum):
    """Why a resource needs a person's attention. Later releases may add causes, so a status holds the cause as text."""

    BROKER_DOWN = "BrokerDown"
    EXPIRED = "Expired"
    FAILED = "Failed"
    STUCK = "Stuck"
    REVOCATION_FAILING = "RevocationFailing"
    ROTATION_FAILING = "RotationFailing"
    RETRYING = "Retrying"
    DRIFTED = "Drifted"
    INPUT_CHANGED = "InputChanged"
    PLAN_WITHDRAWN = "PlanWithdrawn"
    LEFT_BY_STACK = "LeftByStack"
    DELETION_SCHEDULED = "DeletionScheduled"
    DELETION_BLOCKED = "DeletionBlocked"


class LossEffect(StrEnum):
    """The irreversible effect that a request has on a resource."""

    DATA_DESTROYED = "DataDestroyed"
    CREDENTIALS_REVOKED = "CredentialsRevoked"
    RECORD_FORGOTTEN = "RecordForgotten"


class Route(StrEnum):
    """What handles a wake: the worker directly, or one of the state machines."""

    WORKER = "worker"
    AWAIT_OPERATION = "await_operation"
    FETCH_BINDING = "fetch_binding"
    MITIGATE_ORPHAN = "mitigate_orphan"


class EventType(StrEnum):
    """The detail types published on the event bus."""

    RESOURCE_READY = "ResourceReady"
    RESOURCE_FAILED = "ResourceFailed"
    RESOURCE_DISABLED = "ResourceDisabled"
    RESOURCE_DELETED = "ResourceDeleted"
    BINDING_ROTATED = "BindingRotated"
    REVOCATION_FAILED = "RevocationFailed"
    CREDENTIALS_EXPIRED = "CredentialsExpired"
    ORPHAN_MITIGATED = "OrphanMitigated"
    DELETION_STUCK = "DeletionStuck"
    DELETION_SCHEDULED = "DeletionScheduled"
    DELETION_BLOCKED = "DeletionBlocked"
    DRIFT_DETECTED = "DriftDetected"
    CATALOG_CHANGED = "CatalogChanged"
    BROKER_DOWN = "BrokerDown"
    BROKER_RECOVERED = "BrokerRecovered"


class ProblemCode(StrEnum):
    """Why the API refused a request. Later releases may add codes, so a problem's `code` is read as text."""

    MALFORMED_BODY = "MalformedBody"
    BROKERS_NOT_ALLOWED = "BrokersNotAllowed"
    NOT_FOUND = "NotFound"
    NO_SUCH_ROUTE = "NoSuchRoute"
    METHOD_NOT_ALLOWED = "MethodNotAllowed"
    ALREADY_EXISTS = "AlreadyExists"
    PRECONDITION_FAILED = "PreconditionFailed"
    EXTERNAL_ID_TAKEN = "ExternalIdTaken"
    BEING_DELETED = "BeingDeleted"
    PROTECTED = "Protected"
    CONFIRMATION_REQUIRED = "ConfirmationRequired"
    LOSSES_CHANGED = "LossesChanged"
    HAS_BINDINGS = "HasBindings"
    NOT_SHARED = "NotShared"
    HAS_INSTANCES = "HasInstances"
    QUOTA_EXCEEDED = "QuotaExceeded"
    LIMIT_REACHED = "LimitReached"
    NOT_AT_BROKER = "NotAtBroker"
    NOTHING_TO_DO = "NothingToDo"
    TOO_LATE = "TooLate"
    PARAMETERS_UNKNOWN = "ParametersUnknown"
    PLAN_DRIFTED = "PlanDrifted"
    TOO_LARGE = "TooLarge"
    INVALID_FIELD = "InvalidField"
    IMMUTABLE_FIELD = "ImmutableField"
    SCHEMA_VIOLATION = "SchemaViolation"
    UNREADABLE_ITEM = "UnreadableItem"
    INTERNAL_ERROR = "InternalError"
    CONTENTION = "Contention"
    UNAVAILABLE = "Unavailable"
