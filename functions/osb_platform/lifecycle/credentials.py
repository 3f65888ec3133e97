"""A binding's secret: what it holds, and the operations that restore, rewrite and erase it."""

from dataclasses import replace

from osb_platform.lifecycle import attempts, rotation
from osb_platform.lifecycle.outcomes import (
    Answer,
    Custody,
    Done,
    Exchange,
    Invalid,
    Kept,
    NoSecret,
    Outcome,
    Published,
    Setback,
    Silence,
    Verdict,
    explain,
    judge,
)
from osb_platform.lifecycle.surroundings import Surroundings
from osb_platform.model.jsontext import digest
from osb_platform.model.operation import Effect, Operation
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Note
from osb_platform.model.remote import Remote
from osb_platform.model.resource import Binding, SecretState
from osb_platform.model.specs import BindingSpec

UNTRANSFORMED = digest([])

NOT_KEPT = {
    Custody.NONE_GIVEN: Note(Reason.CREDENTIALS_UNAVAILABLE, "The broker will not give the credentials a second time."),
    Custody.TOO_LARGE: Note(Reason.CREDENTIALS_TOO_LARGE, "The credentials exceed the 64 KiB that a secret can hold."),
    Custody.WRITE_FAILED: Note(Reason.SECRET_WRITE_FAILED, "Secrets Manager did not take the credentials."),
}


def transforms_digest(spec: BindingSpec) -> str:
    return digest([step.model_dump() for step in spec.secret_transforms]) if spec.secret_transforms else UNTRANSFORMED


def needs_publishing(binding: Binding, current: Remote) -> bool:
    return current.published != transforms_digest(binding.spec) or binding.readers != tuple(binding.spec.readers)


def kept(binding: Binding, current: Remote, where: Kept, now: float) -> Binding:
    if where.secret_arn is None:
        return replace(binding, current=replace(current, kept=True, published=None), original_arn=where.original_arn)
    current = replace(current, kept=True, published=UNTRANSFORMED)
    binding = replace(binding, current=current, secret=SecretState.DELIVERED, secret_arn=where.secret_arn)
    return rotation.start_overlap(binding, now)


def missing(binding: Binding, current: Remote) -> Binding:
    """Someone removed the secret, and its policy with it."""
    current = replace(current, kept=False, published=None)
    return replace(binding, current=current, secret=SecretState.UNKNOWN, readers=(), operation=None)


def custody_of(exchange: Exchange) -> Kept | Custody | None:
    """What became of the credentials, if the exchange was one that should have brought them."""
    if isinstance(exchange, Answer) and exchange.status in (200, 201) and exchange.well_formed:
        return exchange.custody
    return None


def fetch_again(op: Operation, exchange: Exchange, around: Surroundings) -> Operation:
    """A write that failed may have landed all the same, and an answer that was lost may have held the credentials."""
    unwritten = custody_of(exchange) is Custody.WRITE_FAILED
    withheld = judge(exchange) in (Verdict.UNSENT, Verdict.BUSY, Verdict.REJECTED)
    op = replace(op, recall=op.recall or unwritten, given=op.given or not withheld)
    return attempts.back_off(op, NOT_KEPT[Custody.WRITE_FAILED] if unwritten else explain(exchange), around, exchange)


def restoring(binding: Binding, op: Operation, current: Remote, outcome: Outcome, around: Surroundings) -> Binding:
    """The binding is good at the broker whatever happens here, so nothing is ever mitigated."""
    match outcome:
        case Published():
            binding = replace(
                binding,
                operation=None,
                current=replace(current, published=outcome.transforms_digest),
                secret=SecretState.DELIVERED,
                secret_arn=outcome.secret_arn,
                original_arn=outcome.original_arn or binding.original_arn,
                readers=outcome.readers,
            )
            return rotation.start_overlap(binding, around.now)
        case Kept():
            return kept(replace(binding, operation=None), current, outcome, around.now)
        case Invalid(note):
            return replace(binding, operation=None, failure=note)
        case NoSecret() if current.kept:
            return missing(binding, current)
        case NoSecret() if around.plan.bindings_retrievable:
            return replace(binding, operation=replace(op, recall=False))
        case Answer() | Setback() | Silence():
            return _refetched(binding, attempts.heard(op, outcome), current, outcome, around)
        case _:
            return _unavailable(binding, "The offering's bindings are not retrievable.")


def _refetched(binding: Binding, op: Operation, current: Remote, exchange: Exchange, around: Surroundings) -> Binding:
    custody = custody_of(exchange)
    if isinstance(custody, Kept) and isinstance(exchange, Answer):
        current = replace(current, details=attempts.merged(current.details, exchange.details))
        return kept(replace(binding, operation=None), current, custody, around.now)
    if custody in (Custody.NONE_GIVEN, Custody.TOO_LARGE):
        return _unavailable(binding, NOT_KEPT[custody].message)
    if attempts.overdue(op, around):
        return _unavailable(binding, explain(exchange).message)
    return replace(binding, operation=fetch_again(op, exchange, around))


def _unavailable(binding: Binding, why: str) -> Binding:
    message = f"The secret could not be written; retry, or rotate the binding for new credentials. {why}"
    return replace(binding, operation=None, failure=Note(Reason.CREDENTIALS_UNAVAILABLE, message))


def erasing(binding: Binding, op: Operation, effect: Effect, outcome: Outcome, around: Surroundings) -> Binding:
    if isinstance(outcome, Done):
        secret = SecretState.ABSENT if effect is Effect.DESTROY else SecretState.EMPTY
        return replace(binding, operation=None, secret=secret, readers=())
    assert isinstance(outcome, Setback | Silence)
    return replace(binding, operation=attempts.back_off(op, outcome.note, around))
