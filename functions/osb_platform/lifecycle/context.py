"""Everything outside the record that a decision may depend on."""

import hashlib
import uuid

from osb_platform.model.catalog import Plan
from osb_platform.model.record import Lease
from osb_platform.model.resource import Instance
from osb_platform.model.specs import BrokerSpec
from osb_platform.protocol.profiles import Deployment
from osb_platform.support.frozen import Frozen


class Moment(Frozen):
    """The time, and a fresh random seed from which the core derives its ids and jitter."""

    now: float
    seed: str

    def _draw(self, purpose: str) -> bytes:
        return hashlib.blake2b(f"{self.seed}/{purpose}".encode(), digest_size=16).digest()

    def new_id(self, purpose: str) -> str:
        return str(uuid.UUID(bytes=self._draw(purpose), version=4))

    @property
    def jitter(self) -> float:
        """A random number in [0, 1)."""
        return self._draw("jitter")[0] / 256


class ReconcileContext(Frozen, kw_only=True):
    moment: Moment
    lease: Lease
    """The lease that this invocation would take."""
    seconds_left: float
    deployment: Deployment
    broker: BrokerSpec
    plan: Plan
    """For an instance, the plan in its spec. For a binding, the plan that its instance is on."""
    applied_plan: Plan
    """The plan that the instance is on at the broker. It differs from `plan` only during a change of plan."""
    url_verified: bool = True
    down_since: float | None = None
    downtime: float = 0
    """The total of seconds for which the broker has been Down."""
    turned_away: bool = False
    """The broker's gate has no room for the request that was decided on."""
    excused: bool = False
    """The outcome is a failure at a broker that is Down, so it counts against no attempt limit and no deadline."""
    instance: Instance | None = None
    """A binding's instance."""
    durations: tuple[float, ...] = ()
    """Recent durations of this operation on this plan. They are loaded only when a broker has just accepted a request.
    """

    @property
    def now(self) -> float:
        return self.moment.now

    @property
    def paused(self) -> bool:
        return self.broker.paused or self.deployment.paused

    @property
    def down(self) -> bool:
        return self.down_since is not None

    @property
    def gate_closed(self) -> bool:
        """Whether new work may have to wait at the gate for an unlimited time."""
        return self.paused or self.down or not self.url_verified

    @property
    def reads_details(self) -> bool:
        """Whether a GET of the instance follows a poll that says `succeeded`."""
        return self.plan.instances_retrievable and not self.paused

    @property
    def attempt_cost(self) -> int:
        """How many attempts a failed outcome counts as: none while the broker is Down."""
        return 0 if self.excused else 1

    @property
    def landing_window(self) -> float:
        """For how many seconds an unanswered request is assumed to keep running at the broker."""
        return 5 * self.broker.request_timeout_seconds
