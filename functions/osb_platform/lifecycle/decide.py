"""Decides what an instance or a binding needs next. Start reading at `decide`, and then at `_next_action`."""

from dataclasses import replace

from osb_platform.lifecycle import kinds, pacing
from osb_platform.lifecycle.apply import apply
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.edits import cascade, timers
from osb_platform.lifecycle.gate import queueing
from osb_platform.lifecycle.operations import retiring, roster
from osb_platform.lifecycle.registry import RULES, rules_of
from osb_platform.lifecycle.reporting import status
from osb_platform.lifecycle.rules import Rules
from osb_platform.lifecycle.schedule import Act, Action, Blocked, Leased, Remove, Rest, Wait, wait_for
from osb_platform.lifecycle.secrets import revocation, secret
from osb_platform.model.external import Cause
from osb_platform.model.names import Route
from osb_platform.model.operation import Addressed, Effect, Erase, Mutation, Operation, Retire
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.resource import Binding, Instance, Intents, Link, Obstacle, Resource
from osb_platform.protocol.exchanges import NoAnswer

_TIME_TO_STORE = 45
"""The seconds that an invocation reserves, beyond the request timeout, to store credentials and commit."""
_NEEDS_NO_CLAIM = (Effect.POLL, Effect.PREPARE)
"""Reads that two workers may safely both make. They take no lease, which saves a write."""
_AT_THE_GATE = (Obstacle.PAUSE, Obstacle.URL, Obstacle.DOWN, Obstacle.SATURATED)
_DIED = Condition(Reason.BROKER_TIMEOUT, "The worker stopped before it could record the answer.")

Decision = tuple[Resource, Action]
AnyRules = Rules[Resource, Operation]


def decide(record: Resource, ctx: ReconcileContext) -> Decision:
    """Return the updated record and its next action. The caller must commit the record before it acts."""
    record = _withdraw_outdated_claim(record, ctx)
    if leased := _action_under_lease(record, ctx):
        return record, leased
    record = _recover_from_dead_worker(record, ctx)
    record = queueing.extend_deadline(record, ctx)
    record = _follow_instance(record, ctx)
    record = _apply_timers(record, ctx.now)
    record = _reconsider_operation(record, ctx)
    record, action = _next_action(record, ctx)
    record = _unpark(record)
    record = status.describe(record, ctx)
    return record, _sleep_if_at_gate(record, action, ctx)


def _withdraw_outdated_claim(record: Resource, ctx: ReconcileContext) -> Resource:
    """Give up this worker's own claim if something else must now come first.

    If the write of a claim seems to fail, the worker reads the record and its broker again. It then finds its own
    claim, together with whatever users have changed in between. Nothing was sent, so the claim is not a failed attempt.
    """
    op, lease = record.operation, record.lease
    if not (op and op.effect and lease and lease.holder == ctx.lease.holder):
        return record
    is_revoking = op.effect is Effect.SET_READERS
    revokes_first = isinstance(record, Binding) and not is_revoking and _must_revoke_readers(record, op, ctx.now)
    if not (revokes_first or _needs_verified_url(op.effect, ctx)):
        return record
    if isinstance(op, Mutation) and op.effect.mutates:
        op = replace(op, attempts=op.attempts - 1)
    return replace(record, operation=replace(op, effect=None, claims=op.claims + 1), lease=None)


def _action_under_lease(record: Resource, ctx: ReconcileContext) -> Act | Leased | None:
    """Return the action if a lease is in force, so that only one worker sends a request."""
    op, lease = record.operation, record.lease
    if not (op and op.effect and lease):
        return None
    if lease.holder == ctx.lease.holder:  # this worker's claim was stored, although the write seemed to fail
        return Act(op.effect, op)
    return Leased(lease.until) if lease.until > ctx.now else None


def _recover_from_dead_worker(record: Resource, ctx: ReconcileContext) -> Resource:
    """Treat the request of an expired lease as unanswered. Its worker may have stored credentials before it died."""
    op, lease = record.operation, record.lease
    if not (op and op.effect and lease):
        return record
    record = record.with_secret(written_at=lease.until) if isinstance(record, Binding) else record
    died = NoAnswer(_DIED, may_have_stored=rules_of(record, ctx).stores_credentials(op.effect))
    return apply(record, Act(op.effect, op), died, ctx)


def _follow_instance(record: Resource, ctx: ReconcileContext) -> Resource:
    """Apply to a binding the deletion, unsharing or update of its instance."""
    return cascade.follow(record, ctx.instance, ctx.now) if isinstance(record, Binding) and ctx.instance else record


def _apply_timers(record: Resource, now: float) -> Resource:
    """Delete an instance whose timer has ended, and mark a binding whose credentials have expired."""
    if isinstance(record, Instance):
        record = timers.fire_if_due(record, now)
    return kinds.of(record).with_expiry(record, now)


def _reconsider_operation(record: Resource, ctx: ReconcileContext) -> Resource:
    """Abandon, drop or hurry the operation under way, according to what the user has asked for since it began."""
    if record.operation is None:
        return record
    rules = rules_of(record, ctx)
    op, is_outdated = rules.op, rules.op.generation != record.generation
    if record.deletion and record.deletion.abandon and not isinstance(op, Erase):
        return rules.abandon()
    if rules.is_obsolete() or (op.idle and (is_outdated or _starves_other_work(record, op, ctx))):
        return rules.drop()
    if is_outdated and record.intents.retry and not isinstance(op, Retire):
        intents = replace(record.intents, retry=False)
        record = replace(record, operation=replace(op, next_at=ctx.now), intents=intents)
    return record if record.wanted else rules_of(record, ctx).stop_unwanted()


def _starves_other_work(record: Resource, op: Operation, ctx: ReconcileContext) -> bool:
    """Whether an operation that makes no progress should give way.

    Any operation gives way to a retiring id that is due, once its own backoff has ended. A check gives way to any
    work. A check also restarts after waiting for an hour, so that it reads the secret again.
    """
    kind, now = kinds.of(record), ctx.now
    failing = op.failures > 0 and op.next_at <= now and not isinstance(op, Retire | Erase)
    waiting = record.obstacle in (Obstacle.INSTANCE, Obstacle.BINDINGS)
    if isinstance(op, kind.check) and (failing or record.parked):
        if kind.needed(record, ctx) not in (None, kind.check) or op.started_at + pacing.HOUR <= now:
            return True
        waiting = True
    return (failing or waiting) and retiring.due(record, now) is not None


def _next_action(record: Resource, ctx: ReconcileContext) -> Decision:
    """Start an operation if one is needed. Then claim its next effect, unless something else must come first."""
    if record.operation is None:
        record = _start_operation(_observe_generation(record, ctx.now), ctx)
    record = replace(record, obstacle=None, blocked_by=None) if record.obstacle else record
    if record.operation is None:
        return _rest(record, ctx)
    rules = rules_of(record, ctx)
    effect = rules.effect()
    return (
        _revoke_removed_readers(rules)
        or _wait_until_due(rules, effect)
        or _park_if_gate_is_closed(rules, effect)
        or _wait_for_instance_or_lock(rules, effect)
        or _apply_local_outcome(rules, effect)
        or _wait_for_new_invocation(rules)
        or _park_if_gate_is_full(rules, effect)
        or _claim(rules, effect)
    )


def _observe_generation(record: Resource, now: float) -> Resource:
    """Begin work on the newest generation: clear earlier failures, and take up the actions that the user requested."""
    if record.observed_generation == record.generation:
        return record
    intents, current = record.intents, record.current
    if current and current.refusal and (intents.retry or record.wanted):
        current = replace(current, refusal=None)
    record = replace(record, observed_generation=record.generation, current=current, intents=Intents())
    record = replace(record, creates=0, failure=None, failed_upgrade=False)
    record = retiring.release(record, lambda e: e.cause is Cause.HELD or e.address.id in intents.retire, now)
    everything = intents.retry or not record.wanted
    record = revocation.send_now(record, lambda entry: everything or entry.address.id in intents.retire, now)
    if intents.retry:
        due_now = tuple(replace(entry, not_before=now) if entry.failures else entry for entry in record.retiring)
        record = replace(record, retiring=due_now)
    return kinds.of(record).take_intents(record, intents, now) if current and record.wanted else record


def _start_operation(record: Resource, ctx: ReconcileContext) -> Resource:
    """Begin the record's next operation, if any: cleanup first, then what the user asked for, then the daily check."""
    kind = kinds.of(record)
    if record.current is None:
        record = retiring.release(record, lambda entry: entry.cause is Cause.ROTATED, ctx.now)
    retires = not record.finished and retiring.due(record, ctx.now)
    if cleanup := kind.leftover(record) or (Retire if retires else None):
        return replace(record, operation=RULES[cleanup].begin(record, ctx))
    work = None if record.finished else kind.needed(record, ctx)
    check_at = kind.check_at(record, ctx) if record.wanted and record.current else None
    if work is None and check_at is not None and check_at <= ctx.now:
        work = kind.check
    return replace(record, operation=RULES[work].begin(record, ctx), intents=Intents()) if work else record


def _rest(record: Resource, ctx: ReconcileContext) -> Decision:
    """With no operation to run, remove a deleted record, or wait for the next timer or retiring id."""
    if record.finished:
        return (replace(record, obstacle=Obstacle.BINDINGS), Blocked()) if record.links() else (record, Remove())
    kind, entry = kinds.of(record), retiring.upcoming(record)
    times = (kind.check_at(record, ctx), kind.expiry(record), kind.rotation_at(record))
    due = (*(times if record.wanted and record.current else ()), timers.due_at(record))
    timer = min((at for at in due if at is not None), default=None)
    if entry is None or entry.not_before is None:
        return record, Rest(timer)
    until = min(entry.not_before, timer or entry.not_before)
    if entry.cause is Cause.ROTATED and not entry.failures:  # an overlap, which may last for days
        return record, Rest(until)
    step = entry.cause if until == entry.not_before else "timer"
    return record, queueing.leave_to_sweeper_if_down(Wait(until, Route.MITIGATE_ORPHAN, step), ctx)


def _revoke_removed_readers(rules: AnyRules) -> Decision | None:
    """Revoke a removed reader between two steps. The operation may take days, and may bring new credentials."""
    record, op = rules.record, rules.op
    if not (isinstance(record, Binding) and _must_revoke_readers(record, op, rules.ctx.now)):
        return None
    op = replace(op, effect=Effect.SET_READERS, claims=op.claims + 1)
    claimed: Resource = secret.setting_readers(record)
    return replace(claimed, operation=op, lease=rules.ctx.lease), Act(Effect.SET_READERS, op)


def _must_revoke_readers(binding: Binding, op: Operation, now: float) -> bool:
    is_due = op.next_at <= now or not binding.readers.uncertain
    return isinstance(op, Mutation) and binding.deletion is None and secret.has_removed_readers(binding) and is_due


def _wait_until_due(rules: AnyRules, effect: Effect) -> Decision | None:
    """Wait for the end of a backoff or for the next poll, or for a timer that ends sooner."""
    record = rules.record
    if rules.due_at() <= rules.ctx.now:
        return None
    times = (rules.due_at(), kinds.of(record).expiry(record), timers.due_at(record))
    wait = wait_for(rules.op, min(filter(None, times)))
    return record, queueing.leave_to_sweeper_if_down(wait, rules.ctx) if effect.asks_broker else wait


def _park_if_gate_is_closed(rules: AnyRules, effect: Effect) -> Decision | None:
    """Send nothing to a broker's unverified URL, and start nothing new during a pause."""
    if _needs_verified_url(effect, rules.ctx):
        return queueing.park(rules, effect, Obstacle.URL), Blocked()
    if rules.ctx.paused and rules.op.idle and rules.pausable and effect is not Effect.AUDIT:
        return queueing.park(rules, effect, Obstacle.PAUSE), Blocked()
    return None


def _needs_verified_url(effect: Effect, ctx: ReconcileContext) -> bool:
    return effect.asks_broker and not ctx.url_verified


def _wait_for_instance_or_lock(rules: AnyRules, effect: Effect) -> Decision | None:
    if (blocker := _blocker(rules, effect)) is None:
        return None
    ahead = len(roster.named(rules.ctx.instance, Link.AWAITS_LOCK)) if rules.ctx.instance else 0
    return replace(rules.record, obstacle=blocker[0], blocked_by=blocker[1]), Blocked(ahead)


def _blocker(rules: AnyRules, effect: Effect) -> kinds.Blocker:
    """Find what blocks the effect. The lock is checked last, so that only records that are otherwise ready queue."""
    record, op, ctx = rules.record, rules.op, rules.ctx
    if op.idle and rules.needs_instance and ctx.instance and not roster.accepts_bindings(ctx.instance):
        return Obstacle.INSTANCE, f"instance {ctx.instance.key.name}"
    if op.outstanding or not effect.mutates:
        return None
    return kinds.of(record).lock_holder(record, ctx, needs_no_bindings=rules.needs_no_bindings)


def _apply_local_outcome(rules: AnyRules, effect: Effect) -> Decision | None:
    """If the effect's outcome is known without any I/O, apply it and decide again."""
    if rules.op.idle and (outcome := rules.local_outcome(effect)):
        return _next_action(apply(rules.record, Act(effect, rules.op), outcome, rules.ctx), rules.ctx)
    return None


def _wait_for_new_invocation(rules: AnyRules) -> Decision | None:
    """Start no request that this invocation might not have the time to finish and record."""
    if rules.ctx.seconds_left < rules.ctx.broker.request_timeout_seconds + _TIME_TO_STORE:
        return rules.record, wait_for(rules.op, rules.ctx.now)
    return None


def _park_if_gate_is_full(rules: AnyRules, effect: Effect) -> Decision | None:
    if rules.ctx.turned_away:
        return queueing.park(rules, effect, Obstacle.DOWN if rules.ctx.down else Obstacle.SATURATED), Blocked()
    return None


def _claim(rules: AnyRules, effect: Effect) -> Decision:
    """Take the lease. The id, the request and the lease are committed before anything is sent."""
    op, ctx, instance = rules.op, rules.ctx, rules.ctx.instance
    if effect in _NEEDS_NO_CLAIM:
        return rules.record, Act(effect, op)
    if isinstance(op, Addressed) and op.idle and instance and instance.current:  # the instance may have changed
        parent = instance.current.address
        address = replace(op.address, instance_id=parent.id, plan_id=parent.plan_id, revision=parent.revision)
        op = replace(op, address=address)
    if op.deadline is None and rules.has_deadline:
        timeout = ctx.broker.operation_timeout_seconds if effect.mutates else ctx.broker.fetch_timeout_seconds
        op = replace(op, deadline=ctx.now + timeout)
    if isinstance(op, Mutation) and effect.mutates:
        op = replace(op, attempts=op.attempts + 1, sent_at=ctx.now)
    if op.note and op.note.reason is Reason.WAITING_FOR_OPERATION:  # that wait is over
        op = replace(op, note=None)
    op = replace(op, effect=effect, claims=op.claims + 1)
    return replace(rules.claimed(effect), operation=op, lease=ctx.lease), Act(effect, op)


def _unpark(record: Resource) -> Resource:
    """Take the record out of the gate's queue if the gate no longer blocks it."""
    return replace(record, parked=None) if record.parked and record.obstacle not in _AT_THE_GATE else record


def _sleep_if_at_gate(record: Resource, action: Action, ctx: ReconcileContext) -> Action:
    """Turn a wait at the gate, which may be long, into a rest. The gate wakes the record when its turn comes."""
    at_gate = isinstance(action, Blocked) and (record.parked or ctx.gate_closed)
    return queueing.next_look(record, ctx.now) if at_gate else action
