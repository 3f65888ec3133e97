"""The worker's loop: read, decide, claim, act, apply, commit. An outcome and the next claim share one write."""

from contextlib import suppress
from dataclasses import replace

from osb_platform.engine import relister, tenant_text
from osb_platform.engine.effects import Interpreter
from osb_platform.engine.gate_session import GateSession
from osb_platform.engine.invocation import Invocation
from osb_platform.engine.messages import WorkerInput
from osb_platform.engine.services import Services
from osb_platform.engine.sweeper import Sweeper
from osb_platform.lifecycle import schedule
from osb_platform.lifecycle.apply import apply
from osb_platform.lifecycle.context import Moment, ReconcileContext
from osb_platform.lifecycle.decide import decide
from osb_platform.lifecycle.gate import health, queueing
from osb_platform.lifecycle.operations import roster
from osb_platform.lifecycle.outcomes import Outcome
from osb_platform.lifecycle.registry import rules_of
from osb_platform.lifecycle.reporting import events
from osb_platform.lifecycle.schedule import Act, Action, Leased, Remove, Wait
from osb_platform.model.catalog import Plan
from osb_platform.model.names import Health, Kind, Phase, Route
from osb_platform.model.operation import Delete, Effect, Mutation
from osb_platform.model.record import Broker
from osb_platform.model.resource import NOTIFICATIONS, Binding, Instance, Resource
from osb_platform.model.steps import Poll
from osb_platform.protocol.exchanges import Answer, Exchange, State, is_in_progress
from osb_platform.store.catalogs import Catalogs, plan_key
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.gate import TIMER_STEP
from osb_platform.store.read_ahead import ReadAhead
from osb_platform.store.records import Change, Records, item_key
from osb_platform.store.table import ConflictError, UnavailableError
from osb_platform.support.frozen import Frozen


class _Loaded(Frozen):
    """A record and the related records, as they were last read or written."""

    record: Resource
    instance: Instance | None
    broker: Broker
    plans: dict[str, Plan]
    """The plans that have been read so far, by id."""


def work(services: Services, worker_input: WorkerInput, seconds: float) -> WorkerInput:
    """Advance one record until it has to wait, and return the state machine's next input."""
    invocation = Invocation.begin(services.runtime, seconds)
    gate_session, answer = GateSession(services.gatekeeper, invocation, worker_input), replace(worker_input, done=True)
    try:
        if worker_input.key.kind is not Kind.BROKER:
            answer = _Run(services, worker_input, invocation, gate_session).run_until_waiting()
        elif worker_input.step == TIMER_STEP:
            gate_session.admit_next(worker_input.key)
        else:
            relister.reconcile_broker(services, worker_input.key, invocation, gate_session)
    except UnreadableItemError as error:  # a retry cannot help; the record keeps its due time
        services.telemetry.log("An item cannot be read", error=str(error))
        services.telemetry.measure("UnreadableItems")
    gate_session.leave()
    return answer


class _Run:
    def __init__(
        self, services: Services, worker_input: WorkerInput, invocation: Invocation, gate_session: GateSession
    ) -> None:
        self._services = services
        self._input = worker_input
        self._invocation = invocation
        self._gate_session = gate_session
        self._execution = (
            None
            if worker_input.route is Route.WORKER
            else schedule.Execution(worker_input.token, worker_input.route, worker_input.steps)
        )
        self._pending: tuple[Act, Outcome] | None = None
        self._excused = False
        self._durations: tuple[float, ...] = ()
        self._polled_at = worker_input.polled_at
        self._has_started = False

    def run_until_waiting(self) -> WorkerInput:
        loaded, is_current = None, False
        while True:
            try:
                loaded, is_current = loaded if is_current else self._read(loaded), True
                if loaded is None:
                    return replace(self._input, done=True)
                before = loaded
                loaded, action, ctx = self._commit(before)
                if not isinstance(action, Act) and self._missed_cascade(before, loaded):
                    is_current = False
                    continue
            except (ConflictError, UnavailableError) as error:
                # An outcome is never dropped. The retry applies it again to the latest version of the record.
                self._invocation.try_again(error, has_outcome=self._has_started)
                is_current = False
                continue
            self._invocation.progressed()
            if not isinstance(action, Act):
                return self._next_input(loaded.record, action, ctx)
            loaded = self._perform(loaded, action, ctx)

    def _read(self, earlier: _Loaded | None) -> _Loaded | None:
        """Load the record.

        After a write conflict, only the items that could have caused it are read again, because a faster retry is more
        likely to win.
        """
        records = self._services.records
        record = records.find(Resource, self._input.key)
        # The wake token is checked before an effect is performed, never after.
        if record is None or (self._execution and not self._has_started and not self._execution.drives(record)):
            return None
        if earlier and (earlier.record.uid, earlier.record.generation) != (record.uid, record.generation):
            earlier = None
        instance = records.find(Instance, record.instance_key) if isinstance(record, Binding) else None
        owner = instance or record
        if not isinstance(owner, Instance):  # an instance outlives its bindings, so the binding was just deleted
            return None
        if earlier:
            return _Loaded(record, instance, earlier.broker, dict(earlier.plans))
        plan_ids = {owner.applied_plan_id} if instance else {owner.applied_plan_id, owner.plan_id}
        return self._with_broker_and_plans(record, instance, plan_ids)

    def _with_broker_and_plans(self, record: Resource, instance: Instance | None, plan_ids: set[str]) -> _Loaded | None:
        table, offering = ReadAhead(self._services.table), (record.broker, record.offering_id)
        table.load([item_key(record.broker), *(plan_key(*offering, each) for each in sorted(plan_ids))])
        broker = Records(table).find(Broker, record.broker)
        if broker is None:  # a broker outlives its resources, so the record was just deleted
            return None
        return _Loaded(
            record, instance, broker, {each: Catalogs(table).plan_in_use(*offering, each) for each in plan_ids}
        )

    def _plan(self, loaded: _Loaded, plan_id: str) -> Plan:
        if plan_id not in loaded.plans:
            record = loaded.record
            loaded.plans[plan_id] = self._services.catalogs.plan_in_use(record.broker, record.offering_id, plan_id)
        return loaded.plans[plan_id]

    def _context(self, loaded: _Loaded, record: Resource, moment: Moment) -> ReconcileContext:
        owner, broker = loaded.instance or record, loaded.broker
        assert isinstance(owner, Instance)
        return ReconcileContext(
            moment=moment,
            lease=self._invocation.lease,
            seconds_left=self._invocation.ends_at - moment.now,
            deployment=self._services.deployment,
            broker=broker.spec,
            plan=self._plan(loaded, owner.applied_plan_id if loaded.instance else owner.plan_id),
            applied_plan=self._plan(loaded, owner.applied_plan_id),
            url_verified=broker.verified_url == broker.spec.url,
            down_since=broker.health_since if broker.health is Health.DOWN else None,
            downtime=health.downtime(broker, moment.now),
            instance=loaded.instance,
            durations=self._durations,
        )

    def _commit(self, loaded: _Loaded) -> tuple[_Loaded, Action, ReconcileContext]:
        stored, moment = loaded.record, self._services.moment()
        record = stored
        if self._pending:
            ctx = replace(self._context(loaded, stored, moment), excused=self._excused)
            record = apply(stored, *self._pending, ctx)
        ctx = self._context(loaded, record, moment)  # the outcome may have changed the applied plan
        record, action = self._decide(record, ctx, loaded.broker)
        record = schedule.after(stored, record, action, moment, self._execution)
        remove = isinstance(action, Remove)
        if record is not stored or remove:
            self._has_started = True  # a write that seems to fail may have succeeded, and taken the lease
            change = Change(
                before=stored,
                after=record,
                remove=remove,
                events=events.of_removal(stored, record) if remove else events.of_work(stored, record),
                instance=loaded.instance,
                takes_cascade=record.generation > stored.generation,
                lock_width=ctx.broker.max_concurrent_bindings_per_instance,
            )
            record, instance = self._services.records.save(change, moment)
            loaded = replace(loaded, record=record, instance=instance)
        self._pending = None
        return loaded, action, ctx

    def _decide(self, record: Resource, ctx: ReconcileContext, broker: Broker) -> tuple[Resource, Action]:
        """Decide the next action.

        The gate is asked last, so that only a request that is otherwise ready takes a slot or joins the queue.
        """
        decided, action = decide(record, ctx)
        if isinstance(action, Act) and action.effect.asks_broker and not self._keeps_claim(record, decided):
            ticket = queueing.ticket(rules_of(decided, ctx), action.effect)
            if not self._gate_session.may_send(broker, ticket):
                decided, action = decide(record, replace(ctx, turned_away=True))
        if decided.parked:
            self._gate_session.admit_next(broker.key)
        return decided, action

    def _keeps_claim(self, record: Resource, decided: Resource) -> bool:
        """Whether this worker already holds the claim: the gate admitted it, and then a write only seemed to fail."""
        return record.lease == self._invocation.lease and decided is record

    def _missed_cascade(self, before: _Loaded, after: _Loaded) -> bool:
        """Whether a cascade began while this worker held the lease.

        The wake that it sent found the lease taken, and only the instance's record changed.
        """
        released = before.record.lease is not None and after.record.lease is None
        # Otherwise that write already checked the instance.
        if not (released and before.instance and after.instance is before.instance):
            return False
        instance = self._services.records.find(Instance, before.instance.key)
        return (
            instance is not None
            and isinstance(after.record, Binding)
            and roster.has(instance, after.record, NOTIFICATIONS)
        )

    def _perform(self, loaded: _Loaded, act: Act, ctx: ReconcileContext) -> _Loaded:
        interpreter = Interpreter(self._services, loaded.record, loaded.broker, ctx, act.effect)
        outcome = interpreter.run()
        self._pending, self._excused, self._has_started = (act, outcome), False, True
        if interpreter.asked and isinstance(outcome, Exchange):
            evidence = self._evidence(loaded, act, outcome)
            loaded = replace(loaded, broker=self._gate_session.report_health(loaded.broker, evidence))
            if evidence and evidence.failure:
                self._excused = loaded.broker.health is Health.DOWN
                self._pending = act, health.as_outcome(loaded.broker, act, outcome)
            if self._excused and not ctx.paused:
                self._services.telemetry.measure("BrokerDown")
        if isinstance(outcome, Answer):
            self._record_outcome(loaded.record, act, outcome, ctx)
        return loaded

    def _evidence(self, loaded: _Loaded, act: Act, exchange: Exchange) -> health.Evidence | None:
        evidence = health.evidence(loaded.broker, loaded.record, act, exchange)
        if evidence and evidence.failure and isinstance(exchange, Answer):
            said = f"{exchange.description} {exchange.location or ''}"
            return replace(evidence, names_tenant=tenant_text.mentions(said, loaded.record, loaded.instance))
        return evidence

    def _record_outcome(self, record: Resource, act: Act, outcome: Answer, ctx: ReconcileContext) -> None:
        services = self._services
        op = act.operation
        if isinstance(op, Mutation) and outcome.status == 202 and act.effect is not Effect.INTERRUPT:
            self._durations = services.durations.recent(record, op)
        if isinstance(op, Mutation) and act.effect is Effect.POLL:
            self._record_duration(record, op, outcome, ctx.now)
        if outcome.error == "MaintenanceInfoConflict":
            with suppress(ConflictError, UnavailableError, UnreadableItemError):
                Sweeper(services.records, services.runtime, services.telemetry).reconcile(record.broker)

    def _record_duration(self, record: Resource, op: Mutation, answer: Answer, now: float) -> None:
        """Record how long a finished operation took.

        It finished between two polls, and using the time of the later poll would make the estimate drift upwards.
        """
        if is_in_progress(answer):
            self._polled_at = now
        elif isinstance(op.step, Poll) and (
            answer.state is State.SUCCEEDED or (answer.status == 410 and isinstance(op, Delete))
        ):
            accepted_at, never_polled = op.step.accepted_at, op.http_status == 202
            unfinished_at = accepted_at if never_polled else self._polled_at
            if unfinished_at and unfinished_at >= accepted_at:
                self._services.durations.add(record, op, (unfinished_at + now) / 2 - accepted_at)

    def _next_input(self, record: Resource, action: Action, ctx: ReconcileContext) -> WorkerInput:
        if record.stuck and not isinstance(action, Remove):
            self._services.telemetry.measure("StuckDeletions" if record.phase is Phase.DELETING else "StuckOrphans")
        worker_input = self._input
        if not (self._execution and self._execution.drives(record) and isinstance(action, Wait | Leased)):
            return replace(worker_input, done=True)
        return replace(
            worker_input,
            step=action.step if isinstance(action, Wait) else worker_input.step,
            steps=worker_input.steps + 1,
            wait_seconds=schedule.seconds_until(action.until, ctx.moment),
            polled_at=self._polled_at,
        )
