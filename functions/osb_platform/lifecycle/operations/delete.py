"""Deprovision and unbind, of the current id or of a retiring id. The two differ in what a failure means.

`protocol/status_table.py` says how to react to each answer. `_answered` and `_polled` carry out that reaction.
"""

from abc import abstractmethod
from dataclasses import replace

from osb_platform.lifecycle import pacing, retry
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.moves import On
from osb_platform.lifecycle.operations import polling, retiring
from osb_platform.lifecycle.outcomes import Outcome
from osb_platform.lifecycle.rules import R, Rules, new
from osb_platform.model.external import Cause
from osb_platform.model.operation import Delete, Deprovision, Effect, Retire, Unbind
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.resource import Binding, Instance, Resource, SecretState
from osb_platform.protocol import exchanges, status_table
from osb_platform.protocol.exchanges import Answer, Exchange, State
from osb_platform.protocol.status_table import Do

_UPDATE_MAY_LAND = Condition(
    Reason.WAITING_FOR_OPERATION, "An earlier update may still be running, and could hide a failure of the deletion."
)


class DeleteRules(Rules[R, Delete]):
    has_deadline = False

    def mark_uncertain(self, *, may_be_running: bool) -> None:
        """Record that the DELETE may have taken effect, or still may."""

    def record_failure_details(self, exchange: Exchange) -> None:
        """Record what the broker says about the resource after a failed DELETE."""

    @abstractmethod
    def refused(self, answer: Answer) -> R: ...

    def gone(self) -> R:
        return retiring.gone(self.move(On.GONE), self.op, self.ctx)

    def again(self, condition: Condition, exchange: Exchange) -> R:
        self.record_failure_details(exchange)
        return self.back_off(condition, exchange)

    def apply(self, effect: Effect, outcome: Outcome) -> R:
        assert isinstance(outcome, Exchange)
        return self._polled(outcome) if effect is Effect.POLL else self._answered(outcome)

    def _answered(self, exchange: Exchange) -> R:
        """React to the answer to the DELETE, as `status_table` says."""
        self.op = retry.record_mutation(self.op, exchange, self.ctx.now)
        reaction = status_table.for_delete(exchange, self.ctx.broker.extra_gone_statuses)
        if reaction is Do.SUCCEED:
            return self.gone()
        if reaction in (Do.POLL, Do.REPEAT_UNCERTAIN):
            self.op = replace(self.op, uncertain=True)
            self.mark_uncertain(may_be_running=exchanges.may_land_late(exchange))
        condition = self._explain(exchange)
        if condition.reason is Reason.ASYNC_REQUIRED and not self.op.address.asynchronous:
            self.op = replace(self.op, address=replace(self.op.address, asynchronous=True))
            return self.move(On.TRY_AGAIN)
        if reaction in (Do.REPEAT, Do.REPEAT_UNCERTAIN):
            return self.again(condition, exchange)
        assert isinstance(exchange, Answer)
        return polling.start(self, exchange) if reaction is Do.POLL else self.refused(exchange)

    def _explain(self, exchange: Exchange) -> Condition:
        gone_statuses = (410, *self.ctx.broker.extra_gone_statuses)
        if isinstance(exchange, Answer) and exchange.is_page and exchange.status in gone_statuses:
            return exchanges.not_the_broker(exchange)
        return exchanges.explain(exchange)

    def _polled(self, poll: Exchange) -> R:
        """React to the answer to a poll, as `status_table` says."""
        has_failed = exchanges.final_state(poll) is State.FAILED
        match status_table.for_poll(poll).delete:
            case Do.SUCCEED:
                return self.gone()
            case Do.REPEAT_UNCERTAIN:
                condition = exchanges.failed_poll(poll) if has_failed else exchanges.explain(poll)
            case _:
                polling.schedule_next(self, poll)
                if not self.overdue:
                    return self.record
                condition = retry.timed_out(self.op)
        self.mark_uncertain(may_be_running=not has_failed)
        self.op = replace(retry.record_exchange(self.op, poll), deadline=None)
        self.move(On.RESEND)
        return self.again(condition, poll)


class _CurrentRules(DeleteRules[R]):
    kind: type[Delete]

    @classmethod
    def begin(cls, record: R, ctx: ReconcileContext) -> Delete:
        assert record.current is not None
        return new(cls.kind, record, ctx, address=record.current.address)

    def mark_uncertain(self, *, may_be_running: bool) -> None:
        """Record from when a GET can tell.

        While the DELETE may still be running, finding the resource proves nothing.
        """
        until = self.ctx.now + (self.ctx.landing_window if may_be_running else 0)
        self.set_current(
            replace(self.current, uncertain_delete_until=max(until, self.current.uncertain_delete_until or 0))
        )

    def refused(self, answer: Answer) -> R:
        self.record_failure_details(answer)
        self.set_current(
            replace(self.current, refusal=Condition(Reason.DELETE_REFUSED, exchanges.explain(answer).message))
        )
        return self.move(On.REJECTED)

    def gone(self) -> R:
        return replace(super().gone(), current=None, drift=None, check_at=None, check_warning=None)


class DeprovisionRules(_CurrentRules[Instance]):
    kind = Deprovision
    needs_no_bindings = True

    @classmethod
    def begin(cls, record: Instance, ctx: ReconcileContext) -> Delete:
        """Begin a deprovision, once no update can land late.

        Many brokers keep one last operation for an instance, so a poll could report the update's success instead.
        """
        assert record.current is not None
        op, until = super().begin(record, ctx), record.current.uncertain_update_until
        return replace(op, next_at=until, note=_UPDATE_MAY_LAND) if until > ctx.now else op

    def record_failure_details(self, exchange: Exchange) -> None:
        """Trust `instance_usable`, unless an earlier DELETE may still be running."""
        self.record_usable(exchange)
        usable = isinstance(exchange, Answer) and exchange.instance_usable
        if usable and (self.current.uncertain_delete_until or 0) <= self.ctx.now:
            self.set_current(replace(self.current, uncertain_delete_until=None))
            self.op = replace(self.op, uncertain=False)


class UnbindRules(_CurrentRules[Binding]):
    kind = Unbind

    def gone(self) -> Binding:
        binding = super().gone().with_secret(state=SecretState.UNKNOWN, overwritten=False)
        return binding.with_rotation(pending=None, unpublished=False)


class RetireRules(DeleteRules[Resource]):
    """Deletes a retiring id. This is how orphans are mitigated and predecessors are revoked."""

    @classmethod
    def begin(cls, record: Resource, ctx: ReconcileContext) -> Delete:
        entry = retiring.due(record, ctx.now)
        assert entry is not None
        return new(Retire, record, ctx, address=entry.address, failures=entry.failures, note=entry.note)

    def refused(self, answer: Answer) -> Resource:
        self.op = replace(self.op, failures=max(self.op.failures, pacing.REFUSED_FAILURES))
        return self.again(exchanges.explain(answer), answer)

    def again(self, condition: Condition, exchange: Exchange) -> Resource:
        """Back off on the id's own entry, so that an id that keeps failing blocks no other work."""
        op = self.op = retry.back_off(self.op, condition, self.ctx, exchange)
        entry = retiring.find(self.record, op.address)
        if entry.cause is not Cause.ROTATED:
            entry = entry if op.outstanding else replace(entry, failures=op.failures, note=condition)
        elif condition.reason is Reason.BROKER_BUSY and op.failures <= pacing.REFUSED_FAILURES:  # busy is not a refusal
            entry = replace(entry, failures=op.failures)
        else:
            entry = replace(entry, failures=op.failures, note=condition, requested=False)
        if op.outstanding:
            return retiring.put(self.move(On.TRY_AGAIN), entry)
        return retiring.put(self.move(On.POSTPONED), replace(entry, address=op.address, not_before=op.next_at))
