"""What the platform knows about the broker's side: the external ids that a record is responsible for."""

from dataclasses import field
from enum import StrEnum

from osb_platform.model.record import Condition
from osb_platform.model.specs import JsonObject
from osb_platform.support.frozen import Frozen


class ExternalRef(Frozen, kw_only=True):
    """Everything that is needed to poll or delete one external id."""

    id: str
    plan_id: str
    instance_id: str | None = None
    """For a binding, the external id of its instance."""
    asynchronous: bool = True
    """Whether requests include `accepts_incomplete`."""
    uncertain_create_until: float = 0
    """A create that went unanswered may still take effect until then, even after a DELETE."""
    revision: int = 0
    """Counts the updates that made an instance's credentials outdated.

    A binding has the count from when it was created.
    """


class OsbContext(Frozen, kw_only=True):
    """The context, organization and space that the broker was given for a resource."""

    context: JsonObject
    organization_guid: str
    space_guid: str
    adopted: bool = False
    """Another platform created the resource, and later requests keep sending that platform's context."""
    app_guid: str | None = None
    """The application that bind requests name, if it is not the one that this platform would choose."""


class InputSecret(Frozen):
    """A secret of `parametersFrom`, identified by name and, once known, by version. The value is never stored."""

    name: str
    version: str | None = None
    keys: tuple[str, ...] | None = None
    """The names of the parameters in this version, kept in case the version is deleted. None if they are not known.

    Empty if the version is gone and a user has confirmed that the secret's present values count as applied.
    """

    def has_any(self, paths: tuple[tuple[str, ...], ...]) -> bool:
        """Whether this version supplied any of the parameters."""
        return any(path[0] in (self.keys or ()) for path in paths)


class InputDrift(Frozen, kw_only=True):
    """The secrets of `parametersFrom` that a check found to differ from the applied versions."""

    changed: tuple[str, ...]
    missing: tuple[str, ...]
    clash: str | None
    """Names a key that is now given twice."""


class Details(Frozen, kw_only=True):
    """What the broker reports about an instance or binding, apart from credentials."""

    dashboard_url: str | None = None
    metadata: JsonObject | None = None
    endpoints: tuple[JsonObject, ...] = ()
    expires_at: float | None = None
    renew_before: float | None = None

    def updated(self, new: "Details") -> "Details":
        """Merge in newer details. A field that the response omits keeps its value."""
        return Details(
            dashboard_url=new.dashboard_url or self.dashboard_url,
            metadata=self.metadata if new.metadata is None else new.metadata,
            endpoints=new.endpoints or self.endpoints,
            expires_at=new.expires_at or self.expires_at,
            renew_before=new.renew_before or self.renew_before,
        )


class AbandonedBinding(Frozen, kw_only=True):
    """An external id that a guest namespace abandoned after the broker refused to unbind it."""

    namespace: str
    id: str
    at: float


class ExternalResource(Frozen, kw_only=True):
    """An instance or binding that exists at the broker."""

    address: ExternalRef
    origin: OsbContext
    created_at: float
    details: Details
    parameters_digest: str
    parameters: JsonObject | None = None
    """Instances: the spec's parameters as last applied. None if they are not known."""
    inputs: tuple[InputSecret, ...] = ()
    input_drift: InputDrift | None = None
    maintenance_version: str | None = None
    uncertain_update: bool = False
    """An update failed or went unanswered, so the broker may have another plan or other parameters than the applied
    ones.
    """
    uncertain_keys: tuple[str, ...] | None = ()
    """The parameters that such updates may have changed. None means that any may have changed."""
    uncertain_values: JsonObject = field(default_factory=dict)
    """The parameters that such updates carried, apart from secret ones. They show which nested keys may be set."""
    forgotten: tuple[tuple[str, ...], ...] = ()
    """The paths of parameters that left the spec with no default to send, so the broker may still have them."""
    unapplied: tuple[str, ...] = ()
    """The applied parameters that the broker did not report, or reported with other values, at the last check."""
    uncertain_update_until: float = 0
    """An update that went unanswered may still take effect until then, and would undo a later one."""
    disputed: tuple[str, ...] = ()
    """The parameters whose values at the broker differed from the spec's at the time of adoption."""
    unrepeatable: str | None = None
    """The fingerprint of an update that the broker has said will fail again."""
    reported_plan_id: str | None = None
    """A different plan that the broker reports for the instance. Any update would move the instance off that plan."""
    unread: bool = False
    """The dashboard URL and the metadata still have to be fetched, because a poll returns only the state."""
    warnings: tuple[str, ...] = ()
    usable: bool = True
    """False once the broker has said `instance_usable: false`."""
    uncertain_delete_until: float | None = None
    """Set once a DELETE may have taken effect. After this time, a GET shows whether it did."""
    refusal: Condition | None = None
    """Set if the broker refused to delete the resource."""
    abandoned: tuple[AbandonedBinding, ...] = ()
    """Instances: the latest ids that guests have abandoned."""
    stored: bool = False
    """Bindings: its credentials are in Secrets Manager."""
    stale: bool = False
    """Bindings: these credentials are due for renewal no later than the previous ones, so rotating
    early gains nothing.
    """
    published: str | None = None
    """Bindings: the digest of the transforms that produced the secret's current version from these credentials."""
    transformed_by: str | None = None
    """Bindings: the digest of the transforms that were applied to the credentials before they were adopted."""
    unfetchable: bool = False
    """Bindings: the broker's GET does not give all of the credentials that were adopted."""


class Cause(StrEnum):
    ORPHAN = "orphan"
    """A create failed, and may have left a resource at the broker."""
    HELD = "held"
    """A create failed in a way that the spec says not to mitigate. The id is held until the user's next change."""
    CONFIRM = "confirm"
    """The resource is gone, but an unanswered create could still bring it back."""
    ROTATED = "rotated"


class Retiring(Frozen, kw_only=True):
    """An external id that is no longer wanted."""

    address: ExternalRef
    cause: Cause
    not_before: float | None
    """The earliest time at which to delete the id. None while something else must happen first."""
    generation: int
    failures: int = 0
    note: Condition | None = None
    expires_at: float | None = None
    overlap_seconds: int | None = None
    """A predecessor's overlap, which starts once its successor is published.

    None once it has started, or if the user retires the predecessor manually.
    """
    due_since: float | None = None
    """When a predecessor's overlap ended."""
    requested: bool = False
    """A user has asked for another attempt to unbind this predecessor, and it has not been answered yet."""
