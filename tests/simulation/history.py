"""One history: users, faults and a chaotic broker, drawn from a seed; then calm, in which all must settle."""

from collections import Counter
from unittest.mock import patch

from osb_platform.lifecycle import roster
from osb_platform.model.names import Key, Kind, Phase
from osb_platform.model.remote import Cause
from osb_platform.model.resource import Binding, Instance, Link, Obstacle
from osb_platform.store import codec
from tests.simulation.auditor import Auditor, Violation, require
from tests.simulation.chaos import ChaoticBroker
from tests.simulation.cloud import Faults
from tests.simulation.users import Users
from tests.simulation.world import World
from tests.support.broker import offering

_REQUEST_TIMEOUT = 10
_TIME_TO_SETTLE = 6 * 3600
_QUIET = 1800


class FailedHistoryError(Exception):
    def __init__(self, seed, cause, story):
        super().__init__(seed, cause, story)
        self.seed, self.cause, self.story = seed, cause, story

    def __str__(self):
        return f"{self.story}\n\nSeed {self.seed}: {self.cause}\nAgain: python -m tests.simulation --seed {self.seed}"


class _World(World):
    def broker_latency(self):
        return self.random.choice((0.02, 0.02, 0.2, 1.5))


_decode = codec.decode
_decoded = {}


def _decode_once(kind, item):
    """Records are immutable, and a tenth of a run would go on parsing the same text again."""
    if item.body not in _decoded:
        _decoded[item.body] = _decode(kind, item)
    return _decoded[item.body]


@patch.object(codec, "decode", _decode_once)
def run(seed, prepare=lambda world: None):
    """Returns what happened, counted. `prepare` lets a test take a safeguard away."""
    with _World(seed, broker_class=ChaoticBroker) as world:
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
        return counts


def _live(world):
    draw, broker = world.random, world.broker
    width = draw.choice((1, 1, 1, 2))
    auditor = Auditor(world, width)
    _register(world, auditor, width)
    users = Users(world, auditor)
    if draw.random() < 0.6:
        users.set_the_scene()
    broker.trouble, broker.asynchrony = draw.choice((0, 0.15, 0.3, 0.5)), draw.choice((0, 0.3, 0.7))
    broker.reluctance = draw.choice((0, 0, 0.5))
    world.faults = Faults(
        kill=draw.choice((0, 0.005, 0.02)),
        stall=draw.choice((0, 0.05)),
        store_error=draw.choice((0, 0.02, 0.08)),
        drop=draw.choice((0, 0.03, 0.1)),
        double=draw.choice((0, 0.2)),
        delay=draw.choice((0, 0.05)),
    )
    outage_ends = world.clock.time + draw.choice((0, 0, 0, 0, 8, 30))
    world.outage = lambda call, _: call == "put" and world.clock.time < outage_ends  # of Secrets Manager's writes
    world.run(users.schedule(draw.randint(3, 9)) + draw.choice((1, 10, 100)))
    broker.trouble, broker.reluctance, broker.asynchrony, world.faults = 0, 0, 0.1, Faults()
    outage_ends = 0
    world.note("FAULTS STOP")
    world.run(30)
    users.stop_the_clockwork()
    _settle(world, auditor)
    _require_quiet(world, auditor)
    users.delete_everything(lambda: _settle(world, auditor))
    _require_nothing_left(world, auditor)
    require(not broker.violations, f"a request broke the spec: {broker.violations}")
    return users


def _register(world, auditor, width):
    draw, retrievable = world.random, world.random.random() < 0.75
    plans = [
        {"name": name, "binding_rotatable": draw.random() < 0.5, "maintenance_info": {"version": "1.0.0"}}
        for name in ("small", "large")
    ]
    world.broker.services = [offering("db", plans, bindings_retrievable=retrievable, instances_retrievable=retrievable)]
    world.broker.credentials_once = draw.random() < 0.25
    world.broker.join(world, auditor, _REQUEST_TIMEOUT)
    spec = {
        "url": "https://broker.example",
        "authSecret": "auth",
        "relistSeconds": 0,
        "requestTimeoutSeconds": _REQUEST_TIMEOUT,
        "operationTimeoutSeconds": draw.choice((15, 3600, 3600)),
        "fetchTimeoutSeconds": draw.choice((5, 600)),
        "maxConcurrentBindingsPerInstance": width,
        "maxConcurrentRequests": draw.choice((None,) * 7 + (1,)),
    }
    world.call("PUT", "/brokers/main", {"spec": spec})
    world.run(3)


def _awaits_user(record, auditor):
    """A binding may wait for ever on an instance that only a user can make usable."""
    if record.obstacle is not Obstacle.INSTANCE or record.observed_generation != record.generation:
        return False
    instance = auditor.records[Key(Kind.INSTANCE, record.key.namespace, record.spec.instance)]
    return instance.settled and not (instance.usable and instance.wanted)


def _owes_work(record, auditor):
    """A Failed binding whose successor is not in the secret yet must keep its predecessor, which is."""
    keeps_predecessor = record.phase is Phase.FAILED and record.current and record.current.published is None
    if any(e.not_before is not None and not (e.cause is Cause.ROTATED and keeps_predecessor) for e in record.retiring):
        return True
    if isinstance(record, Instance) and roster.named(record, Link.SUMMONED):
        return True
    rotating = isinstance(record, Binding) and record.renewal and record.wanted and record.usable
    return (rotating or not record.settled) and not _awaits_user(record, auditor)


def _unfinished(auditor):
    return [record.key.name for record in auditor.records.values() if _owes_work(record, auditor)]


def _settle(world, auditor):
    end = world.clock.time + _TIME_TO_SETTLE
    while world.running or _unfinished(auditor):
        require(world.clock.time < end, f"faults have stopped, and these do not settle: {_unfinished(auditor)}")
        world.run(120)
    auditor.audit()


def _require_quiet(world, auditor):
    """What waits for a user is looked at now and then. Nothing else stirs."""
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
        require(record.deletion is None or blamed, f"{record.key} sticks in deletion")
        if isinstance(record, Instance):
            bound = {
                other.key.name
                for other in auditor.records.values()
                if getattr(other.spec, "instance", 0) == record.key.name
            }
            require(bound == set(record.roster), f"the roster of {record.key} is wrong")


def _require_nothing_left(world, auditor):
    require(not auditor.records, f"these stick in deletion: {[key.name for key in auditor.records]}")
    require(auditor.foreign.issuperset(world.broker.things), "an orphan is left at the broker")
    require(not any("/bindings/" in name or "/originals/" in name for name in world.vault.versions), "a secret is left")
    for item in world.table.items():
        require(not item.key.pk.startswith("Owner#"), "an external id still has an owner")
        require(not item.attributes.get("tally"), "a count is not back at zero")
