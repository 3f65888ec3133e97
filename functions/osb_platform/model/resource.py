"""The records of instances and bindings."""

from collections.abc import Iterable
from dataclasses import field, replace
from enum import IntFlag, StrEnum
from typing import Any, Self

from osb_platform.model.catalog import Plan
from osb_platform.model.external import Cause, ExternalResource, InputSecret, OsbContext, Retiring
from osb_platform.model.names import BUILT_IN, SELF_TEST, USER_PROVIDED, Key, Kind, guest_of
from osb_platform.model.operation import BindingOperation, InstanceOperation, Mutation, Operation
from osb_platform.model.record import Caller, Condition, Record
from osb_platform.model.specs import BindingSpec, InstanceSpec, JsonObject, ResourceSpec
from osb_platform.support import secret_paths
from osb_platform.support.frozen import Frozen


class Intents(Frozen, kw_only=True):
    """Actions that a user has requested. Each is kept until the commit that starts it."""

    retry: bool = False
    upgrade: bool = False
    rotate: bool = False
    overlap_seconds: int | None = None
    retire: tuple[str, ...] = ()
    """The predecessors that existed at the time of the request. One that a running rotation adds is not included."""


class PendingAdoption(Frozen, kw_only=True):
    """An adoption that has not yet succeeded."""

    external_id: str
    parameters_digest: str
    parameters: JsonObject | None = None
    parameters_from: tuple[str, ...] = ()
    plan_id: str | None = None
    """This and `parameters` are what the adoption says the broker has.

    Later edits of the spec are applied as an update.
    """
    context: JsonObject | None = None
    organization_guid: str | None = None
    space_guid: str | None = None
    app_guid: str | None = None
    maintenance_version: str | None = None
    dashboard_url: str | None = None
    credentials_from: str | None = None
    transformed_by: str | None = None
    in_use: bool = False
    unfetchable: bool = False
    expires_at: float | None = None
    previous: tuple[Retiring, ...] = ()


class Obstacle(StrEnum):
    LOCK = "lock"
    INSTANCE = "instance"
    BINDINGS = "bindings"
    PAUSE = "pause"
    URL = "url"
    DOWN = "down"
    SATURATED = "saturated"


class Parking(Frozen, kw_only=True):
    """The record is parked at the broker's gate, which will wake it."""

    place: str
    """The position of the record's ticket in the queue."""
    since: float
    """The wait until this time has already been added to the operation's deadline."""


class Resource(Record, kw_only=True):
    spec: ResourceSpec
    broker: Key
    offering_id: str
    intents: Intents = field(default_factory=Intents)
    adoption: PendingAdoption | None = None
    adopted_id: str | None = None
    """The external id of a successful adoption. It is kept even if that id is later replaced or deleted."""

    current: ExternalResource | None = None
    retiring: tuple[Retiring, ...] = ()
    sent_inputs: tuple[InputSecret, ...] = ()
    """The latest versions of input secrets that were sent. The broker may quote one that the spec no longer names."""
    operation: Operation | None = None
    obstacle: Obstacle | None = None
    blocked_by: str | None = None
    parked: Parking | None = None

    creates: int = 0
    """The number of creates that failed in this generation."""
    failure: Condition | None = None
    """Why the platform gave up on this generation."""
    failed_upgrade: bool = False
    check_at: float | None = None
    check_requested: bool = False
    check_warning: str | None = None
    """Why the last check was inconclusive."""
    drift: str | None = None
    clearing_since: float | None = None
    editor: Caller | None = None
    """Who last requested work at the broker.

    Set if `caller` has since only requested a check, or edited fields that are not sent to the broker.
    """
    stuck: bool = False

    @property
    def is_self_test(self) -> bool:
        return (self.broker, self.offering_id) == (BUILT_IN, SELF_TEST)

    @property
    def wanted(self) -> bool:
        return self.deletion is None and not self.spec.disabled

    @property
    def protected(self) -> bool:
        """Whether deletion protection applies.

        It covers anything that may exist at the broker, including an adoption that has not failed.
        """
        adopting = self.adoption is not None and self.failure is None
        return self.spec.deletion_protection and (adopting or bool(self.external_ids))

    @property
    def is_user_provided(self) -> bool:
        return (self.broker, self.offering_id) == (BUILT_IN, USER_PROVIDED)

    @property
    def usable(self) -> bool:
        return self.current is not None and self.current.usable and self.current.uncertain_delete_until is None

    @property
    def external_ids(self) -> frozenset[str]:
        """Every id of this record that may exist at the broker."""
        ids = {entry.address.id for entry in self.retiring}
        if self.current:
            ids.add(self.current.address.id)
        if isinstance(self.operation, Mutation) and not self.operation.idle:
            ids.add(self.operation.address.id)
        return frozenset(ids)

    @property
    def may_exist(self) -> bool:
        """Whether the broker has the resource, may have it, or is about to be asked to create it."""
        given_up = self.failure is not None and self.observed_generation == self.generation
        return bool(self.external_ids) or (self.wanted and not given_up)

    @property
    def finished(self) -> bool:
        """Whether the resource is being deleted, and nothing is left to do at the broker."""
        return self.deletion is not None and (self.deletion.abandon or not self.external_ids)

    @property
    def refused(self) -> bool:
        return self.current is not None and self.current.refusal is not None

    def retrievable(self, plan: Plan) -> bool:
        return plan.instances_retrievable

    def links(self) -> dict[str, int]:
        """The `Link` of each binding that depends on this resource."""
        return {}

    def with_cascade(self, *, pending: bool) -> Self:
        """Mark the dependent bindings for a cascading delete, or cancel that."""
        return self


class Link(IntFlag):
    """What an instance knows about one of its bindings. The numeric values are stored, so they must not change."""

    WANTED = 1
    DELETING = 2
    ABANDONED = 4
    PROTECTED = 8
    LIVE = 16
    """The binding may exist at the broker."""
    REFUSED = 32
    HOLDS_LOCK = 64
    AWAITS_LOCK = 128
    AWAITS_INSTANCE = 256
    CASCADE_PENDING = 512
    """The binding has not yet started the instance's cascading delete."""
    AT_GATE = 1024
    """The binding is next to take the lock, once the broker's gate admits it."""
    OUTDATED = 2048
    """The binding has not yet processed an update of the instance that changes its credentials."""
    UNREVOKED = 4096
    """The binding belongs to a guest, and the broker refuses to delete one of its ids."""
    BLOCKS_TIMER = 8192
    """The binding has `deletionProtection` and is not a guest's. It need not exist at the broker yet."""
    MAY_EXIST = 16384
    """The binding is live, or is about to be created or adopted."""
    CASCADED = 32768
    """The binding is being deleted only because the instance is."""
    RESTORE_PENDING = 65536
    """The binding has not yet processed the cancellation of the instance's deletion."""


NOTIFICATIONS = Link.CASCADE_PENDING.value | Link.OUTDATED.value | Link.RESTORE_PENDING.value
"""The flags that the instance sets, and that the binding clears as it processes them."""


class Timer(Frozen):
    """When an instance is to be deleted with its bindings, and who asked for that."""

    at: float
    set_by: Caller


class Instance(Resource, kw_only=True):
    spec: InstanceSpec
    operation: InstanceOperation | None = None
    plan_id: str
    """The plan that the spec named, resolved when it was set."""
    defaults: JsonObject = field(default_factory=dict)
    may_forget: bool = False
    """A user has confirmed that the next update may leave removed parameters at the broker."""
    inherited: OsbContext | None = None
    """The context that the instance's creates send, in a namespace that was migrated from Kubernetes."""
    roster: dict[str, int] = field(default_factory=dict)
    """The `Link` of each binding, keyed by `Binding.member`. Waiting bindings are in order of arrival."""
    unshared_by: dict[str, Caller] = field(default_factory=dict)
    """For each namespace that was removed from `sharedWith`, the caller who had its bindings deleted."""
    lock_width: int = 1
    """How many bindings may share the lock."""
    time_to_live: Timer | None = None
    recovery_window: Timer | None = None
    blocked_at: float | None = None
    """When a timer expired while deletion protection was on."""
    unbound_by_cascade: tuple[str, ...] = ()
    """The bindings that the instance's deletion has removed. They are reported if that deletion is cancelled."""
    counted_as: str | None = None
    """The count by plan that includes the instance. None until this release first stores the record."""

    @property
    def timer(self) -> Timer | None:
        """The timer that expires first."""
        return min(filter(None, (self.recovery_window, self.time_to_live)), key=lambda timer: timer.at, default=None)

    @property
    def delete_at(self) -> float | None:
        return timer.at if (timer := self.timer) else None

    @property
    def applied_plan_id(self) -> str:
        return self.current.address.plan_id if self.current else self.plan_id

    def links(self) -> dict[str, int]:
        return self.roster

    def with_cascade(self, *, pending: bool) -> Self:
        cascade, restore, unshared = (
            Link.CASCADE_PENDING.value,
            Link.RESTORE_PENDING.value,
            set(self.unshared_bindings()),
        )

        def updated(name: str, link: int) -> int:
            if pending:
                return link & ~restore | cascade
            if name in unshared:  # an unshare is deleting it too
                return link
            return link & ~cascade | (restore if link & Link.CASCADED else 0)

        return replace(self, roster={name: updated(name, link) for name, link in self.roster.items()})

    def flagged(self, members: Iterable[str], flag: Link) -> Self:
        return replace(self, roster=self.roster | {name: self.roster[name] | flag.value for name in members})

    def unshared_bindings(self) -> list[str]:
        """The bindings of the namespaces with which the instance is no longer shared."""
        return [name for name in self.roster if guest_of(name) not in ("", *self.spec.shared_with)]


class SecretState(StrEnum):
    ABSENT = "absent"
    EMPTY = "empty"
    """The secret may exist, and holds no credentials."""
    UNKNOWN = "unknown"
    DELIVERED = "delivered"


class Renewal(Frozen, kw_only=True):
    """A rotation that was requested or has failed. It is kept until a rotation succeeds."""

    at: float
    requested: bool = False
    overlap_seconds: int | None = None
    failures: int = 0
    note: Condition | None = None


class SecretStatus(Frozen, kw_only=True):
    """What the platform knows about a binding's secret in Secrets Manager."""

    state: SecretState = SecretState.ABSENT
    arn: str | None = None
    original_arn: str | None = None
    """The second secret, which holds the credentials as they were before `secretTransforms`."""
    version: str | None = None
    """The version that the platform last made current."""
    written_at: float = 0
    """When either secret may last have been written. Reads may not show that write for a while."""
    overwritten: bool = False
    """Someone else has put another value in the secret."""
    repair: bool = False
    """A user asked for a retry, so the next check rewrites the secret if it is overwritten."""
    expired: bool = False
    """The credentials in the secret have expired."""


class ReadersStatus(Frozen, kw_only=True):
    """What the platform knows about the resource policy of a binding's secret."""

    admitted: tuple[str, ...] = ()
    """The principals that the policy may allow to read the secret."""
    refused: tuple[str, ...] = ()
    """The principals in `admitted` that Secrets Manager does not recognize."""
    uncertain: bool = False
    """The policy may differ from `admitted`, so it must be written again."""


class RotationStatus(Frozen, kw_only=True):
    """The progress of a binding's rotations."""

    pending: Renewal | None = None
    completed: int = 0
    unpublished: bool = False
    """The current id has replaced a predecessor, and its credentials are not yet in the secret."""


class Binding(Resource, kw_only=True):
    spec: BindingSpec
    operation: BindingOperation | None = None
    secret: SecretStatus = SecretStatus()
    readers: ReadersStatus = ReadersStatus()
    rotation: RotationStatus = RotationStatus()
    kubernetes_secret: str | None = None

    def with_secret(self, **changes: Any) -> Self:
        return replace(self, secret=replace(self.secret, **changes))

    def with_readers(self, **changes: Any) -> Self:
        return replace(self, readers=replace(self.readers, **changes))

    def with_rotation(self, **changes: Any) -> Self:
        return replace(self, rotation=replace(self.rotation, **changes))

    def secret_name(self, prefix: str) -> str:
        uid = None if self.spec.stable_secret_name else self.uid
        return secret_paths.binding_secret(prefix, self.key.namespace, self.key.name, uid)

    @property
    def instance_key(self) -> Key:
        return Key(Kind.INSTANCE, self.spec.instance_namespace or self.key.namespace, self.spec.instance)

    @property
    def is_guest(self) -> bool:
        return self.spec.instance_namespace not in (None, self.key.namespace)

    @property
    def member(self) -> str:
        """The binding's name in its instance's roster."""
        return f"{self.key.namespace}/{self.key.name}" if self.is_guest else self.key.name

    @property
    def usable(self) -> bool:
        return super().usable and self.secret.state is SecretState.DELIVERED and not self.secret.expired

    @property
    def expires_at(self) -> float | None:
        """When the credentials in the secret expire. They are the predecessor's until the successor is published."""
        waiting = [entry for entry in self.retiring if entry.cause is Cause.ROTATED and not entry.not_before]
        if self.rotation.unpublished and waiting:
            return waiting[-1].expires_at
        return self.current.details.expires_at if self.current else None

    def retrievable(self, plan: Plan) -> bool:
        return plan.bindings_retrievable
