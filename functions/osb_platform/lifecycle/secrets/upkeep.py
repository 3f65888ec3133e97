"""The operations on a binding's secret: write it again, set its readers, and erase it."""

from dataclasses import replace

from osb_platform.lifecycle import outcomes, retry, transitions
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.moves import On
from osb_platform.lifecycle.outcomes import NoSecret, Outcome
from osb_platform.lifecycle.rules import Rules, new
from osb_platform.lifecycle.secrets import fetching
from osb_platform.lifecycle.secrets.secret import (
    NO_READERS,
    NOT_STORED,
    delivered,
    has_removed_readers,
    lost,
    setting_readers,
    stored,
    with_readers,
)
from osb_platform.model.operation import Authorize, Effect, Erase, Restore
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.resource import Binding, SecretState
from osb_platform.model.steps import Fetch
from osb_platform.protocol import exchanges
from osb_platform.protocol.exchanges import Answer, Exchange, NoAnswer, NotSent, NotStored, Stored


class RestoreRules(Rules[Binding, Restore]):
    """Writes the secret again. The binding is valid at the broker whatever happens here, so nothing is mitigated."""

    pausable = False

    @classmethod
    def begin(cls, record: Binding, ctx: ReconcileContext) -> Restore:
        assert record.current is not None
        begin = transitions.begin
        step = begin(Restore, On.STORED) if record.current.stored else begin(Restore, On.START, resume="fetch")
        return new(Restore, record, ctx, step, address=record.current.address)

    def claimed(self, effect: Effect) -> Binding:
        if effect is Effect.PUBLISH:
            self.set_current(replace(self.current, published=None))
        return self.record

    def apply(self, effect: Effect, outcome: Outcome) -> Binding:
        now = self.ctx.now
        match outcome:
            case outcomes.Published():
                done = self.move(On.SUCCEEDED).with_secret(
                    original_arn=outcome.original_arn or self.record.secret.original_arn
                )
                return delivered(done, outcome.transforms_digest, outcome.secret_arn, outcome.secret_version, now)
            case Stored():
                return stored(self.move(On.SUCCEEDED), outcome, now)
            case outcomes.Invalid(condition):
                return self.fail(condition)
            case NoSecret() if effect is Effect.PUBLISH:
                return lost(self.move(On.SECRET_LOST))
            case NoSecret() if self.current.unfetchable or self.current.transformed_by:
                return self._unavailable("The broker's copy is not the one that was adopted.")
            case NoSecret() if self.ctx.plan.bindings_retrievable:
                return fetching.resume(self)
            case Answer() | NotSent() | NoAnswer():
                return self._fetched(outcome)
            case _:
                return self._unavailable("The offering's bindings are not retrievable.")

    def _fetched(self, exchange: Exchange) -> Binding:
        self.op, credentials = retry.record_exchange(self.op, exchange), exchanges.credentials_of(exchange)
        if isinstance(credentials, Stored) and isinstance(exchange, Answer):
            self.set_current(replace(self.current, details=self.current.details.updated(exchange.details)))
            return stored(self.move(On.SUCCEEDED), credentials, self.ctx.now)
        if credentials is NotStored.NONE_GIVEN or credentials is NotStored.TOO_LARGE:
            return self._unavailable(NOT_STORED[credentials].message)
        if not self.overdue:
            return fetching.try_again(self, exchange)
        if isinstance(self.op.step, Fetch) and (credentials or not fetching.may_have_stored(exchange)):
            return self._unavailable(exchanges.explain(exchange).message)
        return self.fail(exchanges.explain(exchange))  # the credentials may be safe, so they are not called unavailable

    def _unavailable(self, why: str) -> Binding:
        message = f"The secret could not be written; retry, or rotate the binding for new credentials. {why}"
        return self.fail(Condition(Reason.CREDENTIALS_UNAVAILABLE, message))


class AuthorizeRules(Rules[Binding, Authorize]):
    """Writes the secret's resource policy, so that it allows the binding's `readers`."""

    pausable = False

    @classmethod
    def begin(cls, record: Binding, ctx: ReconcileContext) -> Authorize:
        return new(Authorize, record, ctx)

    def claimed(self, effect: Effect) -> Binding:
        return setting_readers(self.record)

    def apply(self, effect: Effect, outcome: Outcome) -> Binding:
        if isinstance(outcome, outcomes.ReadersSet):
            return with_readers(self.move(On.SUCCEEDED), outcome, self.ctx.now)
        if isinstance(outcome, NoSecret):
            return lost(with_readers(self.move(On.SECRET_LOST), NO_READERS, self.ctx.now))
        assert isinstance(outcome, NotSent | NoAnswer)
        # Revoking a reader is never given up, because a rotation would give that reader the new credentials.
        if isinstance(outcome, NotSent) and self.overdue and not has_removed_readers(self.record):
            message = f"The readers could not be given access to the secret. {outcome.note.message}"
            return self.fail(Condition(Reason.SECRET_WRITE_FAILED, message))
        return self.back_off(outcome.note)


class EraseRules(Rules[Binding, Erase]):
    """Empties the secret of a binding that is no longer at the broker, or deletes it with the binding."""

    pausable = False

    @classmethod
    def begin(cls, record: Binding, ctx: ReconcileContext) -> Erase:
        return new(Erase, record, ctx)

    def effect(self) -> Effect:
        return Effect.DESTROY if self.record.finished else Effect.CLEAR

    def apply(self, effect: Effect, outcome: Outcome) -> Binding:
        if isinstance(outcome, NotSent | NoAnswer):
            return self.back_off(outcome.note)
        state = SecretState.ABSENT if effect is Effect.DESTROY else SecretState.EMPTY
        return with_readers(self.move(On.SUCCEEDED), NO_READERS, self.ctx.now).with_secret(state=state)
