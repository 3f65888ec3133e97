"""The fields that every record has, and the broker record. Times are seconds since the epoch."""

from dataclasses import field

from osb_platform.model.names import Health, Key, Phase, Route
from osb_platform.model.reasons import Reason
from osb_platform.model.specs import BrokerSpec, Owner
from osb_platform.support.frozen import Frozen

UNKNOWN_CALLER = "unknown"


class Condition(Frozen):
    reason: Reason
    message: str


class Caller(Frozen):
    """The IAM principal that made a change."""

    arn: str
    user_id: str = ""
    account: str = ""


class Wake(Frozen, kw_only=True):
    """The next scheduled work on a record.

    The dispatcher acts on each new token, and the sweeper issues one at `due`.
    """

    due: float
    token: str | None = None
    route: Route = Route.WORKER
    step: str = ""
    wait_seconds: int = 0
    rescues: int = 0


class Lease(Frozen, kw_only=True):
    """The exclusive right to act on a record. It lasts longer than the invocation that holds it."""

    holder: str
    until: float


class Deletion(Frozen, kw_only=True):
    at: float
    caller: Caller
    interrupt: bool = False
    cascade: bool = False
    abandon: bool = False
    cascaded: bool = False
    """A binding is being deleted only because its instance is, so cancelling that deletion cancels this one."""


class Record(Frozen, kw_only=True):
    key: Key
    uid: str
    created_at: float
    caller: Caller
    labels: dict[str, str] = field(default_factory=dict)
    owner: Owner | None = None
    generation: int = 1
    observed_generation: int = 0
    deletion: Deletion | None = None
    phase: Phase = Phase.PENDING
    note: Condition = Condition(Reason.ACCEPTED, "Accepted; work starts shortly.")
    wake: Wake | None = None
    lease: Lease | None = None
    version: int = 0
    parts: int = 0
    """How many additional items the record needed when it was last stored."""

    @property
    def settled(self) -> bool:
        return self.observed_generation == self.generation and self.phase.is_settled


class Validator(Frozen):
    """A catalog's ETag. It is valid only for the spec, identified by digest, under which the catalog was stored."""

    etag: str
    spec_digest: str


class Login(Frozen):
    """One version of a broker's `authSecret`."""

    secret: str
    """The secret's full name."""
    version: str


class LastError(Frozen, kw_only=True):
    """The last failure of a request to a broker. The message is safe for anyone who may see the broker."""

    message: str
    may_be_own_fault: bool = False
    """A single bad request can cause this error at a healthy broker."""
    withheld: str = ""
    """The digest of the full message, if that was left out because it may concern one namespace."""
    namespace: str = ""
    """The namespace that got the withheld message."""


class Broker(Record, kw_only=True):
    spec: BrokerSpec
    from_format_1: bool = False
    """The broker was registered before `updateParameters` existed, so that field defaults to `all`."""
    verified_url: str | None = None
    """The last URL that was known to lead to this broker. Any other URL gets only catalog requests."""
    login: Login | None = None
    """The version of the auth secret that the last relist used."""
    working_login: Login | None = None
    synced_at: float | None = None
    relist_at: float | None = None
    failures: int = 0
    validator: Validator | None = None
    catalog_digest: str = ""
    offerings: int = 0
    plans: int = 0
    warnings: tuple[str, ...] = ()
    health: Health = Health.HEALTHY
    health_since: float | None = None
    failing: tuple[str, ...] = ()
    """Some of the instances whose requests have failed since the last success."""
    last_failure: Reason | None = None
    last_error: LastError | None = None
    recovered_at: float = 0
    """When a successful request last ended a Degraded or Down period."""
    hung_at: float | None = None
    """When a PUT, a PATCH or a DELETE last went unanswered, if that has happened since `recovered_at`."""
    downtime: float = 0
    """The total length of the broker's past outages, in seconds."""
