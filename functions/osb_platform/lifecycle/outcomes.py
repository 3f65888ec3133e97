"""What can come of an effect. Credentials never get this far: the core hears only what became of them."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from osb_platform.model.reasons import Reason
from osb_platform.model.record import Note
from osb_platform.model.remote import Details, Input


class State(StrEnum):
    """The states of `last_operation`."""

    IN_PROGRESS = "in progress"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


@dataclass(frozen=True, slots=True, kw_only=True)
class Kept:
    """The credentials are in Secrets Manager: in the binding's own secret, or as originals yet to be transformed."""

    secret_arn: str | None = None
    original_arn: str | None = None


class Custody(Enum):
    """The ways in which credentials were not kept."""

    NONE_GIVEN = auto()
    TOO_LARGE = auto()
    WRITE_FAILED = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    status: int
    well_formed: bool = True
    error: str | None = None
    words: str = ""
    """What to tell the user, with every known secret struck out."""
    location: str | None = None
    retry_after: float | None = None
    request_id: str | None = None
    operation: str | None = None
    state: State | None = None
    instance_usable: bool = True
    update_repeatable: bool = True
    plan_id: str | None = None
    details: Details = field(default_factory=Details)
    custody: Kept | Custody = Custody.NONE_GIVEN


@dataclass(frozen=True, slots=True)
class Setback:
    """Nothing reached the broker."""

    note: Note


@dataclass(frozen=True, slots=True)
class Silence:
    """A request may have reached the broker, and no answer came."""

    note: Note
    request_id: str | None = None


Exchange = Answer | Setback | Silence


@dataclass(frozen=True, slots=True)
class Prepared:
    inputs: tuple[Input, ...]


@dataclass(frozen=True, slots=True)
class Invalid:
    """Input that no repeat will mend."""

    note: Note


@dataclass(frozen=True, slots=True, kw_only=True)
class Published:
    secret_arn: str
    original_arn: str | None
    transforms_digest: str
    readers: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class NoSecret:
    """The credentials are not in Secrets Manager."""


@dataclass(frozen=True, slots=True)
class Done:
    """An effect with nothing to report."""


Outcome = Exchange | Prepared | Invalid | Kept | Published | NoSecret | Done


class Verdict(Enum):
    """An exchange, judged by its status alone."""

    UNSENT = auto()
    SILENT = auto()
    BUSY = auto()
    OK = auto()
    CREATED = auto()
    ACCEPTED = auto()
    BROKEN = auto()
    """5xx, or a 2xx that the spec does not know."""
    REJECTED = auto()


_BY_STATUS = {
    200: Verdict.OK,
    201: Verdict.CREATED,
    202: Verdict.ACCEPTED,
    401: Verdict.BUSY,
    408: Verdict.BUSY,
    429: Verdict.BUSY,
}


def judge(exchange: Exchange) -> Verdict:
    if isinstance(exchange, Setback):
        return Verdict.UNSENT
    if isinstance(exchange, Silence):
        return Verdict.SILENT
    if (exchange.status, exchange.error) == (422, "ConcurrencyError"):
        return Verdict.BUSY
    return _BY_STATUS.get(exchange.status, Verdict.REJECTED if 300 <= exchange.status < 500 else Verdict.BROKEN)


def explain(exchange: Exchange) -> Note:
    """Why an exchange was not what was hoped for."""
    if not isinstance(exchange, Answer):
        return exchange.note
    reason, hint = _diagnose(exchange)
    words = f": {exchange.words}" if exchange.words else ""
    return Note(reason, f"The broker answered {exchange.status}{words}{f' ({hint})' if hint else ''}")


def _diagnose(answer: Answer) -> tuple[Reason, str]:
    match answer.status, judge(answer), answer.error:
        case 401, _, _:
            return Reason.UNAUTHORIZED, "check the broker's authSecret"
        case _, Verdict.BUSY, _:
            return Reason.BROKER_BUSY, ""
        case _, Verdict.OK | Verdict.CREATED | Verdict.ACCEPTED, _:
            return Reason.MALFORMED_ANSWER, "its body is not what the OSB spec asks for"
        case _, Verdict.BROKEN, _:
            return Reason.BROKER_ERROR, ""
        case 409, _, _:
            return Reason.CONFLICT, ""
        case 412, _, _:
            return Reason.REJECTED, "set the broker's apiVersion to one that it supports"
        case 422, _, "AsyncRequired":
            return Reason.ASYNC_REQUIRED, ""
        case 422, _, "MaintenanceInfoConflict":
            return Reason.MAINTENANCE_INFO_CONFLICT, "the catalog has changed and is being relisted; then retry"
        case status, _, _ if status < 400:
            return Reason.REJECTED, f"redirects are not followed; it points to {answer.location or 'no location'}"
        case _:
            return Reason.REJECTED, ""
