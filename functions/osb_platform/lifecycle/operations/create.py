"""Provision, bind and rotate, up to the point where the new external id is current or retiring.

`protocol/status_table.py` says how to react to each answer. `answered` and `_polled` carry out that reaction.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from osb_platform.lifecycle import outcomes, pacing, retry, transitions
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.moves import On
from osb_platform.lifecycle.operations import polling, requests, retiring, rotate
from osb_platform.lifecycle.outcomes import Outcome
from osb_platform.lifecycle.rules import R, Rules, Secrets, new
from osb_platform.lifecycle.secrets import fetching, secret
from osb_platform.model.external import Cause, ExternalResource, Retiring
from osb_platform.model.operation import (
    Adopt,
    Bind,
    Create,
    CreateBinding,
    Effect,
    Interruption,
    Provision,
    Retire,
    Rotate,
)
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.resource import Binding, Instance, SecretState
from osb_platform.model.specs import JsonObject
from osb_platform.model.steps import Fetch, FindStored, Poll, PollOnce, Send
from osb_platform.protocol import exchanges, status_table
from osb_platform.protocol.exchanges import Answer, Exchange, NoAnswer, NotSent, NotStored, Verdict
from osb_platform.protocol.status_table import Do
from osb_platform.support.frozen import Frozen

C = TypeVar("C", bound=Create)

MAX_CREATES = 3
"""How many times a create is tried, each time under a new id."""
MAX_UNANSWERED = 3
"""The first request and two repeats."""
_MAX_LOST_POLLS = 6
"""About a minute of backoff. Some brokers that never work asynchronously answer every poll with a 500."""


class CreatePolicy(Frozen, kw_only=True):
    """How a first create and a rotation differ. Both send the same requests and read the answers in the same way."""

    on_success: Callable[[Any, Any], Any]
    """Takes the record from before and after the new id became current, and returns the final record."""
    on_failure: Callable[[Any, Condition, ReconcileContext], Any]
    retries_after_mitigation: bool
    """Whether a mitigated create is tried again under a new id, without counting as a failure."""
    holds_ids: bool
    """Whether an id can be held until a user's next change. If not, it is mitigated at once."""
    waits_for_inputs: bool
    """Whether the create waits for an input secret that cannot be read. If not, it fails."""


FIRST_CREATE = CreatePolicy(
    on_success=lambda _before, after: after,
    on_failure=lambda record, condition, _ctx: replace(record, failure=condition),
    retries_after_mitigation=True,
    holds_ids=True,
    waits_for_inputs=True,
)
ROTATION = CreatePolicy(
    on_success=rotate.retire_predecessor,
    on_failure=rotate.postpone,
    retries_after_mitigation=False,
    holds_ids=False,
    waits_for_inputs=False,
)
"""A rotation runs unattended and has a schedule of retries of its own."""


def with_current(record: R, op: Create | Adopt, now: float, uncertain_delete_until: float | None = None) -> R:
    current = ExternalResource(
        address=op.address,
        origin=op.request.origin,
        created_at=now,
        details=op.details,
        parameters_digest=op.request.parameters_digest,
        parameters=op.request.parameters,
        inputs=op.request.inputs,
        maintenance_version=op.request.maintenance_version,
        uncertain_delete_until=uncertain_delete_until,
    )
    if record.current and "predecessor_binding_id" in op.request.body:  # the broker copies the predecessor's parameters
        current = replace(current, inputs=record.current.inputs, input_drift=record.current.input_drift)
    check_at = pacing.daily(record.uid, now)
    return replace(record, current=current, failure=None, drift=None, check_at=check_at, check_warning=None)


class CreateRules(Rules[R, C]):
    """What provision and bind have in common."""

    @property
    def policy(self) -> CreatePolicy:
        return ROTATION if isinstance(self.op, Rotate) else FIRST_CREATE

    @abstractmethod
    def precondition_failure(self) -> Condition | None:
        """Say why the request must not be sent. The plan or the catalog may have changed since the API accepted it."""

    @abstractmethod
    def schema(self) -> JsonObject | None: ...

    @abstractmethod
    def created(self, answer: Answer) -> R:
        """React to a successful PUT."""

    @abstractmethod
    def finished(self, poll: Exchange) -> R:
        """React to a poll that says `succeeded`."""

    def prepare(self, wanted: Secrets, applied: Secrets) -> outcomes.Prepared | outcomes.Invalid:
        request = replace(self.op.request, inputs=tuple(wanted))
        whole = requests.joined(self.record.spec, request.body.get("parameters", {}), wanted)
        if isinstance(whole, outcomes.Invalid):
            return whole
        return requests.schema_errors(self.schema(), whole, self.ctx, secret=bool(wanted)) or outcomes.Prepared(request)

    def local_outcome(self, effect: Effect) -> outcomes.Prepared | outcomes.Invalid | None:
        if effect is Effect.PREPARE:
            return None if self.op.request.inputs else self.prepare({}, {})
        return outcomes.Invalid(condition) if (condition := self.precondition_failure()) else None

    def claimed(self, effect: Effect) -> R:
        return requests.with_sent_inputs(self.record, self.op.request.inputs)

    def _interrupt_at(self) -> float | None:
        asked = self.record.deletion is not None and self.record.deletion.interrupt
        possible = isinstance(self.op.step, Poll | PollOnce) and not self.op.interruption.declined
        return self.op.interruption.next_at if asked and possible else None

    def due_at(self) -> float:
        at = self._interrupt_at()
        return self.op.next_at if at is None else min(at, self.op.next_at)

    def effect(self) -> Effect:
        if (at := self._interrupt_at()) is not None and at <= self.ctx.now:
            return Effect.INTERRUPT
        return Effect.POLL if isinstance(self.op.step, PollOnce) else super().effect()

    def apply(self, effect: Effect, outcome: Outcome) -> R:
        match outcome:
            case outcomes.Prepared(request):
                self.op = replace(self.op, request=request, failures=0, note=None)
                return self.move(On.PREPARED)
            case outcomes.Invalid(condition):
                return self.give_up(condition)
            case outcomes.InputReplaced(condition):  # no repeat could be identical, so the create starts again
                return self.mitigate(condition, again=True) if self.op.uncertain else self.drop()
            case _:
                assert isinstance(outcome, Exchange)
        if effect is Effect.PREPARE:
            condition = exchanges.explain(outcome)
            return self.back_off(condition) if self.policy.waits_for_inputs else self.give_up(condition)
        if effect is Effect.INTERRUPT:
            return self._interrupted(outcome)
        return self._polled(outcome) if effect is Effect.POLL else self.answered(outcome)

    def sent(self, exchange: Exchange) -> None:
        op = retry.record_mutation(self.op, exchange, self.ctx.now)
        if exchanges.may_land_late(exchange):
            op = replace(op, address=replace(op.address, uncertain_create_until=self.ctx.now + self.ctx.landing_window))
        self.op = replace(op, unanswered=op.unanswered + isinstance(exchange, NoAnswer) * self.ctx.attempt_cost)

    def answered(self, exchange: Exchange) -> R:
        """React to the answer to the PUT, as `status_table` says."""
        self.sent(exchange)
        reaction, condition = status_table.for_request(exchange).create, exchanges.explain(exchange)
        if reaction in (Do.REPEAT, Do.REPEAT_TWICE):
            return self.repeat(exchange)
        assert isinstance(exchange, Answer)
        match reaction:
            case Do.SUCCEED:
                self.op = replace(self.op, details=self.op.details.updated(exchange.details))
                return self.created(exchange)
            case Do.POLL:
                return self.accepted(exchange)
            case Do.FAIL:
                return self.rejected(condition)
            case Do.HOLD if not self.op.uncertain:
                return self.hold(condition)
            case Do.HOLD if exchange.status == 409:  # the conflict may be with our own earlier attempt
                self.op = replace(self.op, note=condition, next_at=self.ctx.now)
                return self.move(On.REPEAT_ANSWERED)
            case _:  # MITIGATE, or a malformed 200 after an attempt that may have taken effect
                return self.mitigate(condition, again=True, retry_after=exchange.retry_after)

    def repeat(self, exchange: Exchange) -> R:
        self.back_off(exchanges.explain(exchange), exchange)
        return self.give_up_if_exhausted()

    def give_up_if_exhausted(self) -> R:
        """End the create if too many requests went unanswered, or if its deadline has passed."""
        if isinstance(self.op.step, Send) and self.op.unanswered >= MAX_UNANSWERED:
            message = f"The broker left {self.op.unanswered} identical requests unanswered."
            return self.mitigate(Condition(Reason.BROKER_TIMEOUT, message), again=True)
        return self.give_up(retry.timed_out(self.op)) if self.overdue else self.record

    def accepted(self, answer: Answer) -> R:
        self.op = replace(self.op, details=self.op.details.updated(answer.details))
        return polling.start(self, answer)

    def rejected(self, condition: Condition) -> R:
        return self.give_up(condition)

    def _polled(self, poll: Exchange) -> R:
        """React to the answer to a poll, as `status_table` says."""
        is_polling = isinstance(self.op.step, Poll)
        match status_table.for_poll(poll, fails_with_400=is_polling and polling.fails_with_400(self.ctx)).create:
            case Do.SUCCEED:
                return self.finished(poll)
            case Do.MITIGATE:
                return self.mitigate(exchanges.failed_poll(poll), again=False)
            case _ if not is_polling:
                return self._polled_once(poll)
            case _ if self._shows_interruption(poll):
                return self.mitigate(exchanges.explain(poll), again=False)
            case _:
                polling.schedule_next(self, poll)
                return self.give_up_if_exhausted()

    def _shows_interruption(self, poll: Exchange) -> bool:
        """Whether a poll shows that an interrupting DELETE, whose own answer proved nothing, has ended the create.

        Soon after a broker has accepted a create, the same answer may mean that the create has not begun yet.
        """
        step = self.op.step
        has_begun = isinstance(step, Poll) and self.ctx.now >= step.accepted_at + self.ctx.landing_window
        return has_begun and self.op.interruption.uncertain and exchanges.says(poll, 404, 410)

    def _polled_once(self, poll: Exchange) -> R:
        """React to the single poll that follows a repeated PUT, when that poll reports no final state."""
        if isinstance(poll, NotSent) or self._polls_again(poll):  # this poll does not count
            return self.repeat(poll)
        if exchanges.is_in_progress(poll):
            return self.accepted(poll)
        if self.op.step == PollOnce(exists=True):
            return self.promote()
        return self.mitigate(self.op.note or exchanges.explain(poll), again=True)

    def _polls_again(self, poll: Exchange) -> bool:
        """Whether to poll again.

        A poll that met an outage proves nothing, and must not make a half-made instance Ready.
        """
        patient = self.op.step == PollOnce(exists=True) and self.op.failures < _MAX_LOST_POLLS
        return self.ctx.excused or (patient and exchanges.is_outage(poll))

    def _interrupted(self, exchange: Exchange) -> R:
        """React to the answer to a DELETE that was sent to interrupt the create.

        Only 200 and 202 end the create, because a 410 may mean that it has not begun yet. Polling continues between
        attempts.
        """
        op, ctx, verdict = retry.record_exchange(self.op, exchange), self.ctx, exchanges.judge(exchange)
        if verdict is Verdict.OK:
            return retiring.gone(self.move(On.INTERRUPTED), op, ctx)
        if isinstance(exchange, Answer) and verdict is Verdict.ACCEPTED:
            record = retiring.put(self.move(On.INTERRUPTED), self._entry(Cause.ORPHAN, ctx.now))
            step = transitions.begin(
                Retire, On.ACCEPTED, key=exchange.operation, accepted_at=ctx.now, durations=ctx.durations
            )
            retire = new(Retire, self.record, ctx, step, address=op.address, attempts=op.attempts, sent_at=op.sent_at)
            retire = replace(retry.record_exchange(retire, exchange), generation=op.generation, caller=op.caller)
            return replace(record, operation=retry.start_polling(retire, exchange, ctx))
        attempts = op.interruption.attempts + ctx.attempt_cost
        interruption = Interruption(
            attempts=attempts,
            next_at=ctx.now + pacing.backoff(attempts, ctx.moment, retry.retry_after(exchange)),
            declined=verdict in (Verdict.REJECTED, Verdict.BROKEN, Verdict.CREATED) and not ctx.excused,
            uncertain=op.interruption.uncertain or verdict in (Verdict.UNANSWERED, Verdict.BROKEN),
        )
        self.op = replace(op, interruption=interruption)
        return self.move(On.TRY_AGAIN)

    def promote(self) -> R:
        """Make the new id the current one. A DELETE that was sent to interrupt the create may still take effect."""
        op, before = self.op, self.record
        until = op.sent_at + 2 * self.ctx.landing_window if op.interruption.uncertain else None
        after: R = self.policy.on_success(before, with_current(self.move(On.SUCCEEDED), op, self.ctx.now, until))
        return after

    def _entry(self, cause: Cause, not_before: float | None, condition: Condition | None = None) -> Retiring:
        return Retiring(
            address=self.op.address, cause=cause, not_before=not_before, generation=self.op.generation, note=condition
        )

    def fail(self, condition: Condition, trigger: On = On.FAILED) -> R:
        self.record = self.policy.on_failure(self.record, condition, self.ctx)
        return self.move(trigger)

    def give_up(self, condition: Condition) -> R:
        """Fail the create. Mitigate it if an earlier attempt may have taken effect, whatever the last answer was."""
        return self.mitigate(condition, again=False) if self.op.uncertain else self.fail(condition, On.REJECTED)

    def mitigate(self, condition: Condition, *, again: bool, retry_after: float | None = None) -> R:
        """Put the id on the retiring list, from which `delete.RetireRules` deletes it after a backoff.

        With `again`, a create under a new id follows, up to `MAX_CREATES` in all. Otherwise the create fails.
        """
        creates = self.record.creates + self.ctx.attempt_cost
        not_before = self.ctx.now + pacing.backoff(min(creates, MAX_CREATES), self.ctx.moment, retry_after)
        self.record = retiring.put(
            replace(self.record, creates=creates), self._entry(Cause.ORPHAN, not_before, condition)
        )
        retries = again and self.policy.retries_after_mitigation and creates < MAX_CREATES
        return self.move(On.ORPHANED) if retries else self.fail(condition, On.ORPHANED)

    def hold(self, condition: Condition) -> R:
        """Fail, and delete the id only at the user's next change.

        The spec says not to mitigate a 409 or a malformed 200.
        """
        if not self.policy.holds_ids:
            return self.mitigate(condition, again=False)
        self.record = retiring.put(self.record, self._entry(Cause.HELD, None))
        return self.fail(condition, On.REJECTED)

    def abandon(self) -> R:
        """Abandon the create. The id stays on the retiring list, so that the last event can name it."""
        record = super().abandon()
        return record if self.op.idle else retiring.put(record, self._entry(Cause.ORPHAN, None))

    def stop_unwanted(self) -> R:
        """Mitigate a create that is no longer wanted. One that the broker has accepted is first polled to its end."""
        interrupt = self.record.deletion is not None and self.record.deletion.interrupt
        if not isinstance(self.op.step, Send) or (self.op.uncertain_in_flight and not interrupt):
            return self.record
        return retiring.put(self.move(On.ORPHANED), self._entry(Cause.ORPHAN, self.ctx.now))


class ProvisionRules(CreateRules[Instance, Provision]):
    @classmethod
    def begin(cls, record: Instance, ctx: ReconcileContext) -> Provision:
        address = requests.address(ctx.moment.new_id("external id"), ctx)
        return new(Provision, record, ctx, address=address, request=requests.provision(record, ctx))

    def schema(self) -> JsonObject | None:
        return self.ctx.plan.provision_schema

    def precondition_failure(self) -> Condition | None:
        return requests.plan_removed(self.ctx.plan)

    def is_obsolete(self) -> bool:
        return self.op.idle and self.op.request.maintenance_version != self.ctx.plan.maintenance_version

    def created(self, answer: Answer) -> Instance:
        if answer.status != 200 or not self.op.uncertain or self.ctx.plan.instances_retrievable:
            return self.promote()
        # Brokers from before OSB 2.14 answer a repeat with 200 while the first is still at work.
        self.op = replace(self.op, note=None, next_at=self.ctx.now)
        return self.move(On.REPEAT_ANSWERED, exists=True)

    def finished(self, poll: Exchange) -> Instance:
        self.record = self.promote()
        self.set_current(replace(self.current, unread=self.ctx.reads_details))
        return self.record


class BindRules(CreateRules[Binding, CreateBinding]):
    """The rules of `Bind` and `Rotate`. A rotation is a bind for a binding that has a current id already."""

    needs_instance = True

    @classmethod
    def begin(cls, record: Binding, ctx: ReconcileContext) -> CreateBinding:
        address = requests.address(ctx.moment.new_id("external id"), ctx)
        return new(Rotate if record.current else Bind, record, ctx, address=address, request=requests.bind(record, ctx))

    def schema(self) -> JsonObject | None:
        return None if "predecessor_binding_id" in self.op.request.body else self.ctx.plan.bind_schema

    def precondition_failure(self) -> Condition | None:
        message = f"The instance's plan {requests.named(self.ctx.plan)} is not bindable."
        return None if self.ctx.plan.bindable else Condition(Reason.PLAN_NOT_BINDABLE, message)

    def local_outcome(self, effect: Effect) -> outcomes.Prepared | outcomes.Invalid | None:
        """A stable secret name must be checked first, so that no credentials are requested while another secret has
        that name.
        """
        claims_name = effect is Effect.PREPARE and self.record.spec.stable_secret_name
        return None if claims_name else super().local_outcome(effect)

    def is_obsolete(self) -> bool:
        was = self.op.address.plan_id, self.op.request.body.get("predecessor_binding_id")
        return self.op.idle and was != (self.ctx.plan.id, requests.predecessor(self.record, self.ctx))

    def effect(self) -> Effect:
        by_put = isinstance(self.op.step, Fetch) and not self.ctx.plan.bindings_retrievable
        return Effect.REBIND if by_put else super().effect()

    def stores_credentials(self, effect: Effect) -> bool:
        return effect is Effect.SEND or super().stores_credentials(effect)

    def claimed(self, effect: Effect) -> Binding:
        first_write = self.stores_credentials(effect) and self.record.secret.state is SecretState.ABSENT
        record = super().claimed(effect)
        return record.with_secret(state=SecretState.EMPTY) if first_write else record

    def apply(self, effect: Effect, outcome: Outcome) -> Binding:
        if isinstance(outcome, exchanges.Stored):
            # The answer that carried endpoints and expiry was lost with the worker, so a check fetches them at once.
            return replace(secret.stored(self.promote(), outcome, self.ctx.now), check_at=self.ctx.now)
        if isinstance(outcome, outcomes.NoSecret):
            fetching.resume(self)
            return self.give_up_if_exhausted()
        if effect in (Effect.FETCH, Effect.REBIND, Effect.RECALL) and isinstance(outcome, Exchange):
            return self._fetched(outcome, rebind=effect is Effect.REBIND)
        return super().apply(effect, outcome)

    def sent(self, exchange: Exchange) -> None:
        super().sent(exchange)
        self.op = replace(self.op, given=self.op.given or exchanges.may_land_late(exchange))

    def repeat(self, exchange: Exchange) -> Binding:
        fetching.try_again(self, exchange)
        return self.give_up_if_exhausted()

    def give_up_if_exhausted(self) -> Binding:
        """Never give up while the credentials may be in the secret."""
        return self.record if isinstance(self.op.step, FindStored) else super().give_up_if_exhausted()

    def rejected(self, condition: Condition) -> Binding:
        if condition.reason is Reason.ASYNC_REQUIRED and not self.op.address.asynchronous:
            retrievable = self.ctx.plan.bindings_retrievable
            why = "the broker's asyncBindings is off" if retrievable else "the offering is not bindings_retrievable"
            condition = Condition(
                condition.reason, f"{condition.message} (an asynchronous bind was not offered because {why})"
            )
        return super().rejected(condition)

    def created(self, answer: Answer) -> Binding:
        sending = isinstance(self.op.step, Send)
        match answer.credentials:
            case exchanges.Stored():
                return secret.stored(self.promote(), answer.credentials, self.ctx.now)
            case NotStored.WRITE_FAILED:
                if sending:
                    self._start_fetching()
                self.op = replace(self.op, given=True)
                return self.repeat(answer)
            case NotStored.NONE_GIVEN if sending and self.ctx.plan.bindings_retrievable:
                return self._start_fetching()
            case lost:
                return self.mitigate(secret.NOT_STORED[lost], again=lost is NotStored.NONE_GIVEN)

    def finished(self, poll: Exchange) -> Binding:
        self.op = replace(retry.record_exchange(self.op, poll), accepted=isinstance(self.op.step, Poll))
        return self._start_fetching()

    def _start_fetching(self) -> Binding:
        now, timeout = self.ctx.now, self.ctx.broker.fetch_timeout_seconds
        self.op = replace(self.op, uncertain=True, failures=0, next_at=now, deadline=now + timeout, note=None)
        return self.move(On.EXISTS)

    def _fetched(self, exchange: Exchange, *, rebind: bool) -> Binding:
        """React to the answer to a GET of the binding, or to the repeated PUT if the binding is not retrievable."""
        if rebind:
            self.sent(exchange)
        self.op, verdict = retry.record_exchange(self.op, exchange), exchanges.judge(exchange)
        if isinstance(exchange, Answer) and exchanges.credentials_of(exchange):
            self.op = replace(self.op, details=self.op.details.updated(exchange.details))
            return self.created(exchange)
        if rebind and verdict is Verdict.REJECTED:
            return self.mitigate(secret.NOT_STORED[NotStored.NONE_GIVEN], again=True)
        if verdict not in (Verdict.UNSENT, Verdict.BUSY, Verdict.REJECTED):  # it may have held credentials
            self.op = replace(self.op, given=True)
        return self.repeat(exchange)

    def promote(self) -> Binding:
        return secret.awaiting_credentials(super().promote())

    def stop_unwanted(self) -> Binding:
        """Keep a binding that the broker has created, so that it is unbound normally and a refusal is reported."""
        return self.promote() if self.op.step in (Fetch(), FindStored(resume="fetch")) else super().stop_unwanted()
