"""The possible results of a request to a broker, and what they mean. None of these types contains credentials."""

from dataclasses import field
from enum import Enum, StrEnum, auto
from typing import TypeGuard

from osb_platform.model.external import Details
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.specs import JsonObject
from osb_platform.support.frozen import Frozen


class State(StrEnum):
    """The states of `last_operation`."""

    IN_PROGRESS = "in progress"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Stored(Frozen, kw_only=True):
    """The credentials are in Secrets Manager: in the binding's own secret, or as originals yet to be transformed."""

    secret_arn: str | None = None
    secret_version: str | None = None
    original_arn: str | None = None
    empty: bool = False
    repeated: bool = False
    """The credentials have the same password as the ones that they replace."""
    has_extras: bool = False
    """The broker also gave a log drain, a route service or volume mounts."""


class NotStored(Enum):
    """The ways in which credentials were not stored."""

    NONE_GIVEN = auto()
    TOO_LARGE = auto()
    WRITE_FAILED = auto()


class Answer(Frozen, kw_only=True):
    status: int
    well_formed: bool = True
    is_json: bool = True
    is_page: bool = False
    """The body is markup, or is too large to read, so the answer came from a proxy in front of the broker."""
    is_garbled: bool = False
    """The body is broken JSON or prose. An empty body, or a word such as "OK", is not garbled."""
    error: str | None = None
    description: str = ""
    """The broker's message, with every known secret redacted."""
    location: str | None = None
    retry_after: float | None = None
    request_id: str | None = None
    operation: str | None = None
    state: State | None = None
    instance_usable: bool | None = None
    update_repeatable: bool = True
    plan_id: str | None = None
    maintenance_version: str | None = None
    parameters: JsonObject | None = field(default=None, repr=False)
    """The parameters that a GET reports, if any. They may hold secrets, and are never stored."""
    details: Details = field(default_factory=Details)
    credentials: Stored | NotStored = NotStored.NONE_GIVEN
    incomplete: bool = False
    """The answer lacks some of the credentials that an adoption supplied."""

    @property
    def is_false_success(self) -> bool:
        """The status is a 2xx, but the body shows that it cannot be trusted."""
        return self.status < 300 and (self.is_page or self.is_garbled)


class NotSent(Frozen):
    """Nothing reached the broker."""

    note: Condition
    retry_after: float | None = None
    """The `Retry-After` of a token server or a proxy."""


class NoAnswer(Frozen):
    """A request may have reached the broker, and no answer came."""

    note: Condition
    request_id: str | None = None
    may_have_stored: bool = False
    """The worker died, perhaps after it had stored the credentials."""


Exchange = Answer | NotSent | NoAnswer


class Verdict(Enum):
    """The broad class of an exchange. `status_table` has the reaction to each answer."""

    UNSENT = auto()
    UNANSWERED = auto()
    BUSY = auto()
    OK = auto()
    CREATED = auto()
    ACCEPTED = auto()
    BROKEN = auto()
    """A 5xx, a 2xx that the spec does not define, or a 2xx with a web page or a garbled body."""
    REJECTED = auto()


_GATEWAY_STATUSES = (502, 503, 504, *range(520, 600))
"""The three gateway errors of RFC 9110, and those that Cloudflare and load balancers have added."""


_BY_STATUS = {
    200: Verdict.OK,
    201: Verdict.CREATED,
    202: Verdict.ACCEPTED,
    401: Verdict.BUSY,
    408: Verdict.BUSY,
    429: Verdict.BUSY,
}


def judge(exchange: Exchange) -> Verdict:
    if isinstance(exchange, NotSent):
        return Verdict.UNSENT
    if isinstance(exchange, NoAnswer):
        return Verdict.UNANSWERED
    if (exchange.status, exchange.error) == (422, "ConcurrencyError"):
        return Verdict.BUSY
    if exchange.is_false_success:
        return Verdict.BROKEN
    return _BY_STATUS.get(exchange.status, Verdict.REJECTED if 300 <= exchange.status < 500 else Verdict.BROKEN)


def is_found(outcome: object) -> TypeGuard[Answer]:
    return isinstance(outcome, Answer) and says(outcome, 200) and outcome.well_formed


def credentials_of(exchange: Exchange) -> Stored | NotStored | None:
    """Return whether and where the credentials were stored, if the answer should have contained them."""
    if isinstance(exchange, Answer) and exchange.status in (200, 201) and exchange.well_formed:
        return exchange.credentials
    return None


def final_state(exchange: Exchange) -> State | None:
    """Return the state that a poll reports, if the operation has ended."""
    if isinstance(exchange, Answer) and exchange.status == 200 and exchange.state is not State.IN_PROGRESS:
        return exchange.state
    return None


def is_in_progress(exchange: Exchange) -> TypeGuard[Answer]:
    return isinstance(exchange, Answer) and (exchange.status, exchange.state) == (200, State.IN_PROGRESS)


def may_land_late(exchange: Exchange) -> bool:
    """Whether the request may still be running. Only an answer from the broker itself ends it; a gateway's does not."""
    if not isinstance(exchange, Answer):
        return isinstance(exchange, NoAnswer)
    if exchange.status == 202:  # the broker is at work, and without the operation's key it cannot be polled
        return exchange.is_garbled
    return exchange.status in _GATEWAY_STATUSES or (exchange.status >= 500 and not exchange.is_json)


def is_outage(exchange: Exchange) -> bool:
    """Whether the exchange suggests that the broker is unavailable.

    A refusal of this one request shows that it works.
    """
    if not isinstance(exchange, Answer):
        return True
    status = exchange.status
    return status in (401, 408, 429) or (status >= 500 and status != 501) or exchange.is_false_success


def may_be_caused_by_request(exchange: Exchange) -> bool:
    """Whether one bad request could cause this failure at a broker that works."""
    if not isinstance(exchange, Answer) or exchange.is_page:
        return False
    return exchange.status == 500 or exchange.is_false_success


def may_be_from_proxy(exchange: Exchange) -> bool:
    """Whether the answer looks like the refusal that an ingress gives when it has no broker behind it."""
    if not isinstance(exchange, Answer) or judge(exchange) is not Verdict.REJECTED:
        return False
    return exchange.is_page or exchange.status < 400 or (exchange.status == 404 and not exchange.is_json)


def failed_poll(exchange: Exchange) -> Condition:
    description = (exchange.description if isinstance(exchange, Answer) else "") or "it gave no reason"
    return Condition(Reason.OPERATION_FAILED, f"The broker reports that the operation failed: {description}")


def says(outcome: object, *statuses: int) -> bool:
    """Whether the broker itself, and not a proxy's web page, answered with one of these statuses."""
    return isinstance(outcome, Answer) and outcome.status in statuses and not outcome.is_page


def says_missing(outcome: object) -> bool:
    """Whether a GET shows that the broker does not have the resource. A 404 in prose is a router's, about the path."""
    return says(outcome, 410) or (isinstance(outcome, Answer) and says(outcome, 404) and not outcome.is_garbled)


def explain(exchange: Exchange) -> Condition:
    """Return the reason and the message for an exchange that did not succeed."""
    if not isinstance(exchange, Answer):
        return exchange.note
    if exchange.is_page and exchange.status < 300:
        return not_the_broker(exchange)
    reason, hint = _diagnose(exchange)
    description = f": {exchange.description}" if exchange.description else ""
    return Condition(reason, f"The broker answered {exchange.status}{description}{f' ({hint})' if hint else ''}")


def not_the_broker(answer: Answer) -> Condition:
    what = f"The answer was {answer.status} with a web page; look for a proxy or a sign-in page in front of the broker"
    return Condition(Reason.MALFORMED_ANSWER, f"{what}: {answer.description}" if answer.description else f"{what}.")


def _diagnose(answer: Answer) -> tuple[Reason, str]:
    match answer.status, judge(answer), answer.error:
        case 401, _, _:
            return Reason.UNAUTHORIZED, "check the broker's authSecret"
        case _, Verdict.BUSY, _:
            return Reason.BROKER_BUSY, ""
        case _, Verdict.OK | Verdict.CREATED | Verdict.ACCEPTED, _:
            return Reason.MALFORMED_ANSWER, "its body is not what the OSB spec asks for"
        case _ if answer.is_false_success:
            return Reason.MALFORMED_ANSWER, "its body is not valid JSON"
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
