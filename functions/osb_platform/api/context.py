"""The request, the response and the dependencies of a route, and the transaction loop through which routes write."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, TypeVar, cast

from pydantic import BaseModel

from osb_platform.api.inputs import Query
from osb_platform.api.problems import ProblemError
from osb_platform.broker.guard import Guard
from osb_platform.lifecycle import schedule
from osb_platform.lifecycle.context import Moment
from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.edits.intents import RefusedError
from osb_platform.lifecycle.reporting import events
from osb_platform.model.catalog import Plan
from osb_platform.model.names import Key, Kind, ProblemCode
from osb_platform.model.record import Caller, Record
from osb_platform.model.resource import Binding, Instance
from osb_platform.store.built_in import WithBuiltIn
from osb_platform.store.catalogs import Catalogs
from osb_platform.store.policies import Policies
from osb_platform.store.records import Change, Records
from osb_platform.store.table import ConflictError, Table
from osb_platform.support.frozen import Frozen
from osb_platform.support.runtime import Runtime

Q = TypeVar("Q", bound=Query, covariant=True)
R = TypeVar("R", bound=Record)
T = TypeVar("T")

_RETRY_SECONDS = 20
"""API Gateway times out after 29 seconds."""


class ApiRequest(Frozen, Generic[Q], kw_only=True):
    caller: Caller
    at: float
    """When the request arrived. The timers that it starts count from this time."""
    kind: Kind
    namespace: str
    """Empty if the route has no namespace."""
    name: str
    query: Q
    body: Any = None
    listing: str = ""
    """The request's path. Page tokens are valid only for the path that issued them."""
    elapsed: Callable[[], float]
    """Returns the seconds since the request arrived."""

    @property
    def key(self) -> Key:
        return Key(self.kind, self.namespace, self.name)


class ApiResponse(Frozen):
    status: int
    view: BaseModel | None = None


class Api:
    def __init__(self, table: Table, guard: Guard, runtime: Runtime, secret_names: Callable[[str], list[str]]) -> None:
        """`secret_names` lists a folder under the platform's prefix. The API can read no secret's value."""
        self.table = table = WithBuiltIn(table)
        self.secret_names = secret_names
        self.guard = guard
        self.runtime = runtime
        self.records = Records(table)
        self.catalogs = Catalogs(table)
        self.policies = Policies(table)

    def reading_from(self, table: Table) -> "Api":
        return Api(table, self.guard, self.runtime, self.secret_names)

    def moment(self) -> Moment:
        return Moment(self.runtime.now(), self.runtime.random_id())

    def find(self, kind: type[R], key: Key) -> R | None:
        record = self.records.find(kind, key)
        if isinstance(record, Instance):
            return cast(R, timers.spend_if_protected(record, self.runtime.now()))
        return record

    def existing(self, kind: type[R], key: Key) -> R:
        record = self.find(kind, key)
        if record is None:
            raise ProblemError(ProblemCode.NOT_FOUND, f"there is no {key}")
        return record

    def instance_of(self, record: Record) -> Instance | None:
        if not isinstance(record, Binding):
            return None
        instance = self.find(Instance, record.instance_key)
        if instance is None:  # an instance outlives its bindings, so the binding was just deleted too
            raise ConflictError
        return instance

    def applied_plan(self, instance: Record | None) -> Plan:
        assert isinstance(instance, Instance)
        return self.catalogs.plan_in_use(instance.broker, instance.offering_id, instance.applied_plan_id)

    def transact(self, attempt: Callable[[], T]) -> T:
        """Run an attempt that reads, decides and writes. Repeat it from the start whenever the write conflicts."""
        give_up_at, tries = self.runtime.now() + _RETRY_SECONDS, 0
        while True:
            try:
                return attempt()
            except RefusedError as error:
                raise ProblemError(error.code, str(error)) from None
            except ConflictError:
                if self.runtime.now() > give_up_at:
                    raise ProblemError(
                        ProblemCode.CONTENTION, "too many changes at once; nothing was stored, so try again"
                    ) from None
                self.runtime.back_off(tries := tries + 1)

    def submit(self, change: Change[R], what: str) -> R:
        """Store a user's change, together with the wake that makes the worker act on it."""
        moment = self.moment()
        history = [*events.of_request(what), *change.events] if what else change.events
        woken = replace(change, after=schedule.wake_now(change.after, moment), events=history)
        return self.records.save(woken, moment)[0]
