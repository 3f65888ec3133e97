"""The operation that a record has in progress. A record has one at most.

Each type has only the fields and steps that it can use. `lifecycle/transitions.py` lists the transitions between the
steps, and `lifecycle/registry.py` names the rules that cause each transition.
"""

from dataclasses import field
from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from pydantic import Discriminator

from osb_platform.model.external import Details, ExternalRef, InputSecret, OsbContext
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Caller, Condition
from osb_platform.model.specs import JsonObject
from osb_platform.model.steps import (
    Audit,
    Fetch,
    FindStored,
    Inspect,
    Poll,
    PollOnce,
    Prepare,
    Publish,
    Send,
    SetReaders,
    Step,
    Wipe,
)
from osb_platform.support.frozen import Frozen
from osb_platform.support.jsontext import digest

_BY_NAME = Discriminator("name")


class Effect(StrEnum):
    """One call to something other than the table. Most steps have the effect of the same name."""

    PREPARE = "prepare"
    SEND = "send"
    INTERRUPT = "interrupt"
    """A DELETE that interrupts a create."""
    POLL = "poll"
    FETCH = "fetch"
    REBIND = "rebind"
    """Fetch by repeating the PUT, where bindings are not retrievable."""
    COPY = "copy"
    """Fetch from an adoption's `credentialsFrom`."""
    RECALL = "recall"
    PUBLISH = "publish"
    SET_READERS = "readers"
    AUDIT = "audit"
    INSPECT = "inspect"
    CLEAR = "clear"
    DESTROY = "destroy"

    @property
    def mutates(self) -> bool:
        return self in (Effect.SEND, Effect.INTERRUPT, Effect.REBIND)

    @property
    def asks_broker(self) -> bool:
        return self.mutates or self in (Effect.POLL, Effect.FETCH, Effect.INSPECT)


class FrozenRequest(Frozen, kw_only=True):
    """A PUT or PATCH, stored so that a retry sends the identical request."""

    body: JsonObject
    parameters_digest: str
    parameters: JsonObject | None = None
    """Instances: the spec's parameters, which become the applied ones once this request succeeds."""
    origin: OsbContext
    inputs: tuple[InputSecret, ...] = ()
    secret_keys: tuple[str, ...] | None = None
    """The parameters from input secrets that are added to the body. None means all of them."""
    maintenance_version: str | None = None

    @property
    def fingerprint(self) -> str:
        return digest([self.body, [each.version for each in self.inputs]])


class Operation(Frozen, kw_only=True):
    type: str
    step: Step
    id: str
    generation: int
    caller: Caller
    started_at: float

    effect: Effect | None = None
    """What the holder of the lease is doing."""
    claims: int = 0
    failures: int = 0
    """The number of failures in this step. The backoff grows with it."""
    next_at: float = 0
    deadline: float | None = None
    note: Condition | None = None
    http_status: int | None = None
    request_id: str | None = None
    downtime: float = 0
    """How much of the broker's total downtime the deadline already accounts for."""

    @property
    def is_failing(self) -> bool:
        """Whether the operation's last request failed."""
        if isinstance(self.step, Poll):
            return self.note is not None and self.note.reason is not Reason.IN_PROGRESS
        return self.failures > 0

    @property
    def outstanding(self) -> bool:
        """Whether the broker is, or may be, working on the operation."""
        return False

    @property
    def idle(self) -> bool:
        """Whether the operation can be dropped without losing track of anything."""
        return True


class Addressed(Operation, kw_only=True):
    """An operation on one external id."""

    address: ExternalRef


class Mutation(Addressed, kw_only=True):
    """An operation that sends a PUT, a PATCH or a DELETE."""

    verb: ClassVar[str]
    attempts: int = 0
    sent_at: float = 0
    uncertain: bool = False
    """An attempt may have taken effect. No later response clears this flag."""
    unanswered_at: float | None = None
    uncertain_in_flight: bool = False
    """An unanswered request may still be running, so the instance stays locked through the backoff."""

    @property
    def outstanding(self) -> bool:
        in_flight = self.effect is not None and self.effect.mutates
        return in_flight or self.uncertain_in_flight or isinstance(self.step, Poll | PollOnce)

    @property
    def idle(self) -> bool:
        return not (self.outstanding or self.uncertain)


class Interruption(Frozen, kw_only=True):
    """The DELETEs that were sent to interrupt a create."""

    attempts: int = 0
    next_at: float = 0
    declined: bool = False
    uncertain: bool = False


class Create(Mutation, kw_only=True):
    verb = "create"
    request: FrozenRequest
    details: Details = field(default_factory=Details)
    unanswered: int = 0
    interruption: Interruption = Interruption()


class Provision(Create, kw_only=True):
    type: Literal["provision"] = "provision"
    step: Annotated[Prepare | Send | PollOnce | Poll, _BY_NAME]


class CreateBinding(Create, kw_only=True):
    step: Annotated[Prepare | Send | PollOnce | Poll | Fetch | FindStored, _BY_NAME]
    accepted: bool = False
    """The broker answered 202."""
    given: bool = False
    """The broker may have returned the credentials already, so a response without them does not mean that there are
    none.
    """


class Bind(CreateBinding, kw_only=True):
    type: Literal["bind"] = "bind"


class Rotate(CreateBinding, kw_only=True):
    """Bind a successor to the current id."""

    type: Literal["rotate"] = "rotate"


class Update(Mutation, kw_only=True):
    verb = "update"
    type: Literal["update"] = "update"
    step: Annotated[Prepare | Send | Poll, _BY_NAME]
    request: FrozenRequest
    details: Details = field(default_factory=Details)
    changes: tuple[str, ...] | None = ()
    """The parameters that differ, or may differ, from the applied ones. None means that any may differ."""
    forgotten: tuple[tuple[str, ...], ...] | None = None
    """What `ExternalResource.forgotten` becomes. None for an update that has not compared the parameters."""
    upgrade: bool = False
    retry: bool = False
    server_errors: int = 0


class Delete(Mutation, kw_only=True):
    verb = "delete"
    step: Annotated[Send | Poll, _BY_NAME]


class Deprovision(Delete, kw_only=True):
    type: Literal["deprovision"] = "deprovision"


class Unbind(Delete, kw_only=True):
    type: Literal["unbind"] = "unbind"


class Retire(Delete, kw_only=True):
    """Delete a retiring id: an orphan, an id to confirm, or a predecessor."""

    type: Literal["retire"] = "retire"


class Adopt(Addressed, kw_only=True):
    request: FrozenRequest
    """The request that the adoption says the broker was sent. It has no body."""
    details: Details = field(default_factory=Details)


class AdoptInstance(Adopt, kw_only=True):
    type: Literal["adopt instance"] = "adopt instance"
    step: Annotated[Prepare | Inspect, _BY_NAME]


class AdoptBinding(Adopt, kw_only=True):
    type: Literal["adopt binding"] = "adopt binding"
    step: Annotated[FindStored | Inspect | Fetch, _BY_NAME]


class Verify(Addressed, kw_only=True):
    """Find out whether a resource still exists after a DELETE."""

    type: Literal["verify"] = "verify"
    step: Inspect


class CheckInstance(Addressed, kw_only=True):
    type: Literal["check instance"] = "check instance"
    step: Annotated[Audit | Inspect, _BY_NAME]


class CheckBinding(Addressed, kw_only=True):
    type: Literal["check binding"] = "check binding"
    step: Annotated[Audit | Inspect, _BY_NAME]


class Restore(Addressed, kw_only=True):
    """Update a binding's secret to match its current id and its transforms."""

    type: Literal["restore"] = "restore"
    step: Annotated[FindStored | Fetch | Publish, _BY_NAME]


class Authorize(Operation, kw_only=True):
    """Update the resource policy of a binding's secret to match its `readers`."""

    type: Literal["authorize"] = "authorize"
    step: SetReaders


class Erase(Operation, kw_only=True):
    """Empty or remove a binding's secret."""

    type: Literal["erase"] = "erase"
    step: Wipe


InstanceOperation = Annotated[
    Provision | Update | Deprovision | Retire | AdoptInstance | Verify | CheckInstance, Discriminator("type")
]
BindingOperation = Annotated[
    Bind | Rotate | Unbind | Retire | AdoptBinding | Verify | CheckBinding | Restore | Authorize | Erase,
    Discriminator("type"),
]
