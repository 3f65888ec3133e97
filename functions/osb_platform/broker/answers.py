"""Reads a broker's response: first the status, then whatever is usable in the body. `null` means absent."""

import math
from dataclasses import field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from http.client import responses
from typing import Any, TypeVar

from osb_platform.broker.redaction import Redactor, Secrets
from osb_platform.broker.wire import HttpResponse
from osb_platform.model import limits
from osb_platform.model.external import Details
from osb_platform.model.names import EXTRAS_KEY
from osb_platform.model.specs import JsonObject
from osb_platform.protocol.exchanges import Answer, State
from osb_platform.support import jsontext
from osb_platform.support.frozen import Frozen

T = TypeVar("T")

_EXTRAS = ("syslog_drain_url", "route_service_url", "volume_mounts")
_SNIPPET_CHARACTERS = 200
_PLAIN_SUCCESSES = ("ok", "success", "done", "deleted", "updated")
_LATEST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


class About(Enum):
    INSTANCE = auto()
    BINDING = auto()
    """The answer may hold credentials."""
    OTHER = auto()


class Reading(Frozen):
    answer: Answer
    credentials: JsonObject = field(default_factory=dict, repr=False)
    """The values that belong in a binding's secret."""


def _typed(body: JsonObject, name: str, kind: type[T]) -> T | None:
    value = body.get(name)
    return value if isinstance(value, kind) else None


def _identifier(body: JsonObject, name: str) -> str | None:
    return value if jsontext.is_storable(value := _typed(body, name, str), 4096) else None


def read(
    response: HttpResponse,
    about: About,
    redactor: Redactor,
    *,
    request_id: str,
    now: float,
    other_tenants: Secrets = list,
) -> Reading:
    """Parse and redact a response.

    `other_tenants` gives other namespaces' values. They are redacted from everything except the dashboard URL, which
    must keep working.
    """
    parsed = _parse(response, about)
    body = parsed or {}
    credentials = _credentials(body)
    redactor = redactor.including(body.get("credentials"), credentials)
    tenant_redactor = redactor.joined(other_tenants)
    state = next((state for state in State if state == body.get("state")), None)
    well_formed = parsed is not None and _fields_fit(response.status, about, body)
    is_good = response.status < 300 and well_formed
    needs_message = not is_good or (about is About.OTHER and state is not State.SUCCEEDED)
    is_done = about is About.INSTANCE and response.status in (200, 201)
    answer = Answer(
        status=response.status,
        well_formed=well_formed,
        is_json=parsed is not None and bool(response.body.strip()),
        is_page=bool(response.body_error) or response.body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"),
        is_garbled=parsed is None and not _is_json_or_plain(response),
        error=_typed(body, "error", str),
        description=_message(response, parsed, about, tenant_redactor) if needs_message else "",
        location=tenant_redactor.text(response.headers.get("location", ""), 300)
        if 300 <= response.status < 400
        else None,
        retry_after=retry_after(response.headers.get("retry-after"), now),
        request_id=request_id,
        operation=(body.get("operation") or None) if _is_key(body.get("operation")) else None,
        state=state,
        instance_usable=_typed(body, "instance_usable", bool),
        update_repeatable=body.get("update_repeatable") is not False,
        plan_id=_identifier(body, "plan_id"),
        maintenance_version=_identifier(_typed(body, "maintenance_info", dict) or {}, "version"),
        parameters=_typed(body, "parameters", dict),
        details=_details(body, about, redactor.after_success() if is_done else redactor, other_tenants)
        if is_good
        else Details(),
    )
    return Reading(answer, credentials)


def _parse(response: HttpResponse, about: About) -> JsonObject | None:
    """Parse the body. An empty body counts as `{}`, unless it should have contained credentials."""
    if response.body_error:
        return None
    if not response.body.strip():
        return None if about is About.BINDING and response.status != 202 else {}
    try:
        body = jsontext.loads(response.body)
    except jsontext.UnreadableError:
        return None
    return body if isinstance(body, dict) and jsontext.depth(body) <= 4 * limits.PARAMETER_LEVELS else None


def _is_json_or_plain(response: HttpResponse) -> bool:
    """Web frameworks send the status's own phrase, such as "OK" or "Not Found", when a handler gives no body."""
    try:
        body = jsontext.loads(response.body)
    except jsontext.UnreadableError:
        body = response.body.decode(errors="replace")
    if not isinstance(body, str):  # a JSON string is treated like plain text
        return True
    text = body.lower().strip().removeprefix(str(response.status)).strip(" .!")
    return text in ("", responses.get(response.status, "").lower(), *_PLAIN_SUCCESSES)


def _fields_fit(status: int, about: About, body: JsonObject) -> bool:
    if status == 202:
        return body.get("operation") is None or _is_key(body["operation"])
    return about is not About.BINDING or isinstance(body.get("credentials"), dict | None)


def _is_key(key: object) -> bool:
    return isinstance(key, str) and len(key) <= limits.OPERATION_KEY_CHARACTERS and jsontext.is_unicode(key)


def _credentials(body: JsonObject) -> JsonObject:
    credentials = _typed(body, "credentials", dict) or {}
    extras = {name: body[name] for name in _EXTRAS if body.get(name)}
    return {**credentials, EXTRAS_KEY: extras} if extras else credentials


def _message(response: HttpResponse, body: JsonObject | None, about: About, redactor: Redactor) -> str:
    if response.body_error:
        return response.body_error
    if body and (said := _description(body)):
        return redactor.text(said, limits.MESSAGE_CHARACTERS)
    if body == {} or (body and response.status < 300):
        return ""
    text = response.body.decode(errors="replace")
    # Credentials in a body that cannot be parsed cannot be recognised, so such a body is not quoted.
    if "credentials" in text.lower() and body is None:
        return ""
    return "" if about is About.BINDING and response.status < 300 else redactor.text(text, _SNIPPET_CHARACTERS)


def _description(body: JsonObject) -> str:
    """Find the error text in a body.

    The spec's field is `description`. Web frameworks and gateways use other fields, next to a bare `error`.
    """
    words = [_typed(body, name, str) for name in ("error", "message", "Message", "error_description", "detail")]
    return _typed(body, "description", str) or ": ".join(dict.fromkeys(filter(None, words)))


def _details(body: JsonObject, about: About, redactor: Redactor, other_tenants: Secrets) -> Details:
    metadata = _typed(body, "metadata", dict)
    if about is About.BINDING:
        endpoints = [_endpoint(raw) for raw in _typed(body, "endpoints", list) or [] if isinstance(raw, dict)]
        return Details(
            endpoints=tuple(endpoints) if jsontext.is_storable(endpoints, limits.ANSWER_METADATA) else (),
            expires_at=_time((metadata or {}).get("expires_at")),
            renew_before=_time((metadata or {}).get("renew_before")),
        )
    storable = metadata is not None and jsontext.is_storable(metadata, limits.ANSWER_METADATA)
    url = _typed(body, "dashboard_url", str)
    if not (url or storable) or not (redactor := redactor.fixed()).knows_all:  # the earlier details are kept
        return Details()
    tenant_redactor = redactor.joined(other_tenants).fixed() if storable else redactor
    return Details(
        dashboard_url=redactor.url(url or "", 4096) or None,
        metadata=_cleaned(metadata, tenant_redactor) if storable and tenant_redactor.knows_all else None,
    )


def _endpoint(raw: JsonObject) -> JsonObject:
    return {name: raw[name] for name in ("host", "ports", "protocol") if raw.get(name) is not None}


def _cleaned(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(child, redactor) for key, child in value.items()}
    if isinstance(value, list):
        return [_cleaned(child, redactor) for child in value]
    if not isinstance(value, str):
        return value
    return (redactor.url if value.startswith(("http://", "https://")) else redactor.text)(value, limits.ANSWER_METADATA)


def _time(value: object) -> float | None:
    """Parse a timestamp. Go's zero time, which it writes for an unset value, counts as absent."""
    try:
        parsed = datetime.fromisoformat(value) if isinstance(value, str) else None
        seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() if parsed else 0
    except (ValueError, OverflowError):
        return None
    return seconds if 0 < seconds < _LATEST_TIME else None


def retry_after(header: str | None, now: float) -> float | None:
    """Parse `Retry-After`, which is a number of seconds or an HTTP date."""
    if header is None:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            date = parsedate_to_datetime(header)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
        except (ValueError, OverflowError):
            return None
    return seconds if math.isfinite(seconds) and seconds > 0 else None
