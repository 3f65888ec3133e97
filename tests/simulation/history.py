"""Runs one history: users, faults and brokers drawn from a seed, then a calm in which everything must settle."""

import math
from collections import Counter
from unittest.mock import patch

from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.operations import parameter_drift, roster
from osb_platform.lifecycle.reporting import attention
from osb_platform.model.external import Cause
from osb_platform.model.names import BUILT_IN, AttentionCause, Health, Phase
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker
from osb_platform.model.resource import NOTIFICATIONS, Binding, Instance, Obstacle
from osb_platform.model.specs import DAY
from osb_platform.store import formats
from tests.simulation.auditor import Auditor, Violation, require
from tests.simulation.chaos import UNBIND_REFUSALS, ChaoticBroker, StagingCopy
from tests.simulation.cloud import Faults
from tests.simulation.count_auditor import CountAuditor
from tests.simulation.gate_auditor import GateAuditor
from tests.simulation.moves import Watch
from tests.simulation.parameter_auditor import UPDATE_SCHEMA, with_stale_inputs
from tests.simulation.revocation_auditor import RevocationAuditor
from tests.simulation.users import Users
from tests.simulation.world import World
from tests.support.broker import offering

_REQUEST_TIMEOUT = 10
_TIME_TO_SETTLE = 6 * 3600
_QUIET = 1800
_CROWDED = 0.1
"""The share of histories with a flood, an outage of a broker, and perhaps a Lambda quota. Each costs several others."""


class FailedHistoryError(Exception):
    def __init__(self, seed, cause, story):
        super().__init__(seed, cause, story)
        self.seed, self.cause, self.story = seed, cause, story

    def __str__(self):
        return f"{self.story}\n\nSeed {self.seed}: {self.cause}\nAgain: python -m tests.simulation --seed {self.seed}"


class _World(World):
    def __init__(self, seed):
        super().__init__(seed, broker_class=ChaoticBroker)
        self.input_versions = {}
        """Every value that the secret parameters have had."""

    def broker_latency(self):
        return self.random.choice((0.02, 0.02, 0.2, 1.5))


_decode = formats.decode
_decoded = {}


def _decode_once(kind, item):
    """Records are immutable, and a tenth of a run would go on parsing the same text again."""
    if item.body not in _decoded:
        _decoded[item.body] = _decode(kind, item)
    return _decoded[item.body]


@patch.object(formats, "decode", _decode_once)
def run(seed, prepare=lambda world: None):
    """Returns counts of what happened. `prepare` is called with the world before the history starts."""
    with Watch() as watch, _World(seed) as world:
        _decoded.clear()
        prepare(world)
        try:
            users = _live(world)
        except Violation as violation:
            raise FailedHistoryError(seed, str(violation), world.story()) from None
        except Exception as error:
            raise FailedHistoryError(seed, f"a crash: {error!r}", world.story()) from error
        counts = Counter(
            {"requests": len(world.broker.requests), "writes": world.writes, "executions": len(world.executions)}
        )
        counts.update({f"fault: {name}": count for name, count in world.injected.items()})
        counts.update({f"action: {name}": count for name, count in users.accepted.items()})
        counts["broker: Down"] = sum(kind == "BrokerDown" for kind, _ in world.published)
        return counts + watch.counts


def _live(world):
    draw = world.random
    width = draw.choice((1, 1, 1, 2))
    auditor = Auditor(world, width)
    RevocationAuditor(world, auditor)
    counts = CountAuditor(world, auditor)
    if draw.random() < 0.15:
        counts.limit_large_instances(draw.choice((1, 1, 2)))
    crowded = draw.random() < _CROWDED
    brokers = _brokers(world, auditor, width, crowded)
    users = Users(world, auditor, brokers)
    world.run(10)
    lag = draw.choice((0, 0, 0.1, 2, 8))
    world.vault.lag = draw.choice((lag, lag and (lambda: draw.uniform(0, lag))))
    world.vault.deletion_seconds = draw.choice((0, 3, 60))
    if draw.random() < 0.6:
        users.set_the_scene()
        if draw.random() < 0.2:  # so that the daily checks fall among the faults
            users.stop_meddling()
            world.run(DAY - draw.choice((10, 60)))
    for broker in brokers.values():
        broker.trouble, broker.asynchrony = draw.choice((0, 0.15, 0.3, 0.5)), draw.choice((0, 0.3, 0.7))
        broker.reluctance, broker.lifetime = draw.choice((0, 0, 0.5)), draw.choice((None,) * 6 + (60, 400))
        broker.unbind_refusal = draw.choice(UNBIND_REFUSALS) if draw.random() < 0.15 else None
    _start_faults(world)
    if crowded:
        _start_crowding(world, users)
    world.run(users.schedule(draw.randint(3, 10)) + draw.choice((1, 10, 100)))
    for broker in brokers.values():
        broker.trouble, broker.reluctance, broker.asynchrony, broker.lifetime = 0, 0, 0.1, None
        broker.outage, broker.unbind_refusal = ChaoticBroker.outage, None
    world.faults, world.outage = Faults(), lambda *_: False
    world.note("FAULTS STOP")
    world.run(30)
    users.stop_meddling()
    require_clean_ending(world, auditor, users)
    return users


def require_clean_ending(world, auditor, users):
    """Once the faults have stopped, everything must settle, go quiet, and be deletable with nothing left behind."""
    _settle(world, auditor, meanwhile=users.stop_schedules)  # a cancelled deletion can bring a schedule back
    _require_secrets_repaired(world, auditor, users)
    _require_changed_inputs_noticed(world, auditor, users)
    _require_quiet(world, auditor)
    users.delete_everything(lambda: _settle(world, auditor))
    _require_nothing_left(world, auditor)
    _require_recovered(world, auditor)
    require(not world.broker.violations, f"a request broke the spec: {world.broker.violations}")


def _start_faults(world):
    draw = world.random
    world.faults = Faults(
        kill=draw.choice((0, 0.005, 0.02)),
        stall=draw.choice((0, 0.05)),
        store_error=draw.choice((0, 0.02, 0.08)),
        drop=draw.choice((0, 0.03, 0.1)),
        double=draw.choice((0, 0.2)),
        delay=draw.choice((0, 0.05)),
    )
    ends = world.clock.time + draw.choice((0, 0, 0, 0, 8, 30))
    world.injected["outage"] += ends > world.clock.time
    world.outage = lambda call, _: call in ("put", "create") and world.clock.time < ends  # of Secrets Manager's writes


def _start_crowding(world, users):
    """The quota stays when the faults stop."""
    draw = world.random
    world.quota = draw.choice((math.inf, 2, 4))
    for action in (users.flood, users.break_broker):
        world.clock.spawn("user", action, draw.choice((0, 0, 1, 4)))
    world.run(draw.choice((1, 5, 60)))


def _brokers(world, auditor, width, crowded):
    """Registers the brokers, each with two URLs. Also starts an unregistered broker with other offerings."""
    brokers, gates = {"main": world.broker}, GateAuditor(world, auditor)
    if world.random.random() < 0.3:
        brokers["other"] = ChaoticBroker(clock=world.clock.now)
    unrelated = world.hosts["https://unrelated.example"] = ChaoticBroker([offering("dns")], world.clock.now)
    unrelated.join(world, auditor, gates, _REQUEST_TIMEOUT)
    for (name, broker), service in zip(brokers.items(), ("db", "mq"), strict=False):
        broker.name, broker.url = name, f"https://{name}.example"
        world.hosts |= {broker.url: broker, f"{broker.url}/moved": broker}
        world.hosts[f"{broker.url}/staging"] = StagingCopy(broker, world, auditor)
        broker.join(world, auditor, gates, _REQUEST_TIMEOUT)
        spec = _character(world.random, broker, service) | {"maxConcurrentBindingsPerInstance": width}
        spec["maxConcurrentRequests"] = world.random.choice((None, 1, 2) if crowded else (None,) * 7 + (1,))
        world.call("PUT", f"/brokers/{name}", {"spec": spec})
    return brokers


def _character(draw, broker, service):
    """Draws a broker's catalog and behaviour, and returns a spec that suits them."""
    retrievable = draw.random() < 0.75
    plans = [
        {"name": name, "binding_rotatable": draw.random() < 0.5, "maintenance_info": {"version": "1.0.0"}}
        for name in ("small", "large", "fixed")
    ]
    for plan in plans:
        plan["schemas"] = {"service_instance": {"update": {"parameters": UPDATE_SCHEMA}}}
    plans[-1] |= {"bindable": False, "plan_updateable": False}
    broker.services = [offering(service, plans, bindings_retrievable=retrievable, instances_retrievable=retrievable)]
    broker.credentials_once = draw.random() < 0.25
    updates = draw.choice(("merges", "merges, and is sent all", "refuses some", "refuses some", "replaces"))
    broker.reports_parameters = draw.random() < 0.5
    if draw.random() < 0.5:
        broker.merging_deeply.add(f"{service}-id")
    if updates == "replaces":
        broker.replacing.add(f"{service}-id")
    elif updates == "refuses some":
        broker.create_only = frozenset({"site"})
    return {
        "url": broker.url,
        "authSecret": "auth",
        "platform": draw.choice(("aws", "aws", "kubernetes")),
        "updateParameters": "all" if updates in ("replaces", "merges, and is sent all") else "changed",
        "relistSeconds": 0,
        "shareable": ["*"],
        "requestTimeoutSeconds": _REQUEST_TIMEOUT,
        "operationTimeoutSeconds": draw.choice((15, 3600, 3600)),
        "fetchTimeoutSeconds": draw.choice((10, 600)),
    }


def _awaits_user(record, auditor):
    """A binding may wait for ever on an instance that only a user can make usable."""
    if record.obstacle is not Obstacle.INSTANCE or record.observed_generation != record.generation:
        return False
    instance = auditor.records[record.instance_key]
    return instance.settled and not (instance.usable and instance.wanted)


def _owes_work(record, auditor):
    """A Failed binding whose successor is not in the secret yet must keep its predecessor, which is."""
    keeps_predecessor = record.phase is Phase.FAILED and record.current and record.current.published is None
    if any(e.not_before is not None and not (e.cause is Cause.ROTATED and keeps_predecessor) for e in record.retiring):
        return True
    if isinstance(record, Instance) and any(link & NOTIFICATIONS for link in record.roster.values()):
        return True
    if timers.due_at(record):
        return True
    if record.note.reason is Reason.BINDINGS_REMAIN and not roster.holdouts(record):  # it has not been woken yet
        return True
    live = (
        isinstance(record, Binding) and record.wanted and record.current and not record.current.uncertain_delete_until
    )
    live = live and "fixed" not in auditor.records[record.instance_key].applied_plan_id  # which takes no successor
    expiring = live and record.current.details.expires_at and not record.failure
    rotating = expiring or (live and record.rotation.pending and record.usable)
    return (rotating or not record.settled) and not _awaits_user(record, auditor)


def _unfinished(auditor):
    relisting = [name for name, broker in auditor.brokers.items() if broker.phase is not Phase.READY]
    return relisting + [record.key.name for record in auditor.records.values() if _owes_work(record, auditor)]


def _settle(world, auditor, meanwhile=lambda: None):
    end = world.clock.time + _TIME_TO_SETTLE
    while world.running or _unfinished(auditor):
        require(world.clock.time < end, f"faults have stopped, and these do not settle: {_unfinished(auditor)}")
        world.run(120)
        meanwhile()
    auditor.audit()


def _require_secrets_repaired(world, auditor, users):
    """Within a day, a secret that people have damaged is repaired, or is reported and then repaired by a retry."""

    def damaged():
        ready = (record for record in auditor.records.values() if record.phase is Phase.READY and record.settled)
        return [record for record in ready if auditor.tampered.get(record.uid) and record.uid not in auditor.confirmed]

    if not damaged():
        return
    world.run(DAY + 120)
    _settle(world, auditor)
    for binding in damaged():
        if not auditor.in_secret(binding):
            key = binding.key
            drift = world.call("GET", f"/namespaces/{key.namespace}/bindings/{key.name}")[1].status.drift
            require(drift, f"the secret of {key} is wrong, and nothing says so")
            users.retry_binding(binding)
    _settle(world, auditor)
    for binding in damaged():
        auditor.require_delivered(binding)


def _require_changed_inputs_noticed(world, auditor, users):
    """After a check, a resource has the current values of its input secret, or reports that it does not."""
    if stale := list(with_stale_inputs(world, auditor)):
        users.check_each(stale)
        world.run(1)
        _settle(world, auditor)
    for record in with_stale_inputs(world, auditor):
        is_reported = record.broker != BUILT_IN and parameter_drift.input_change(record)
        require(is_reported, f"{record.key} is Ready with an earlier input, and nothing says so")


def _require_quiet(world, auditor):
    """The platform rechecks the records that wait for a user now and then, and does nothing else."""
    waiting = any(record.obstacle for record in auditor.records.values())
    before = len(world.broker.mutations), 0 if waiting else world.calls["dispatcher"]
    timers = [record.wake.due for record in auditor.records.values() if record.wake and not record.obstacle]
    stray = [a["dueAt"] for key, a in world.table.due_items.items() if key.pk.startswith("Broker")]
    if min(timers + stray, default=world.clock.time + _QUIET + 1) > world.clock.time + _QUIET:
        world.run(200 if waiting else _QUIET)
        require(
            before == (len(world.broker.mutations), 0 if waiting else world.calls["dispatcher"]), "it does not go quiet"
        )
    for record in auditor.records.values():
        blamed = record.phase is Phase.FAILED
        trouble = attention.of(record, None, world.clock.time)
        require(trouble or not blamed, f"{record.key} has failed, and asks for no attention")
        passing = trouble and trouble.cause in (AttentionCause.RETRYING, AttentionCause.BROKER_DOWN)
        require(not passing or isinstance(record, Broker), f"{record.key} asks for attention in vain: {trouble}")
        require(record.deletion is None or blamed, f"{record.key} sticks in deletion")
        if record.deletion and record.deletion.cascaded:
            require(auditor.records[record.instance_key].deletion, f"{record.key} outlasts a cancelled cascade")
        if isinstance(record, Instance):
            bound = {
                other.member
                for other in auditor.records.values()
                if isinstance(other, Binding) and other.instance_key == record.key
            }
            require(bound == set(record.roster), f"the roster of {record.key} is wrong")


def _require_recovered(world, auditor):
    for name in [name for name, broker in auditor.brokers.items() if broker.health is not Health.HEALTHY]:
        world.call("POST", f"/brokers/{name}/sync")
        world.run(120)
        require(auditor.brokers[name].health is not Health.DOWN, f"the broker {name} works, and stays Down")


def _require_nothing_left(world, auditor):
    require(not auditor.records, f"these stick in deletion: {[key.name for key in auditor.records]}")
    require(auditor.foreign.issuperset(world.broker.things), "an orphan is left at the broker")
    require(not any("/bindings/" in name or "/originals/" in name for name in world.vault.names), "a secret is left")
    for item in world.table.items():
        require(not item.key.pk.startswith("Owner#"), "an external id still has an owner")
        require(not item.key.pk.startswith("Shared#"), "a share has outlived its instance")
        require(not item.attributes.get("tally"), "a count is not back at zero")
