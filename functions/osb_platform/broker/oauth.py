"""The OAuth 2 client-credentials grant (RFC 6749, section 4.4), and what a token server's answer means."""

import base64
from dataclasses import field
from urllib.parse import quote_plus, urlencode

from osb_platform.broker.answers import retry_after
from osb_platform.broker.redaction import Redactor
from osb_platform.broker.wire import HttpRequest, HttpResponse, Transport, Trust
from osb_platform.model import limits
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.specs import DAY, JsonObject
from osb_platform.protocol.exchanges import NotSent
from osb_platform.support import jsontext
from osb_platform.support.cache import Cache
from osb_platform.support.frozen import Frozen
from osb_platform.support.runtime import Runtime

OPTIONS = ("scope", "audience", "resource")
"""The keys of a secret that are sent on as form fields."""

_DEFAULT_SECONDS = 300
"""For a token that does not say how long it lasts."""
_QUOTED_CHARACTERS = 300
_CLIENT_ERRORS = ("invalid_client", "unauthorized_client")
"""A server may give these with a 400 in place of a 401 (section 5.2)."""


class Client(Frozen, kw_only=True):
    token_url: str
    id: str
    secret: str = field(repr=False)
    options: tuple[tuple[str, str], ...]
    trust: Trust

    @property
    def basic(self) -> str:
        """Build the Basic header. The id and the secret are form-encoded first (section 2.3.1)."""
        return base64.b64encode(f"{quote_plus(self.id)}:{quote_plus(self.secret)}".encode()).decode()


class Token(Frozen):
    value: str = field(repr=False)
    seconds: float


class Refusal(Frozen):
    reason: Reason
    status: int
    error: str | None
    description: str
    hint: str
    retry_after: float | None = field(compare=False)

    @property
    def rejects_client(self) -> bool:
        """Whether the server did not accept the client's login.

        A server that reads only the form finds no client in a Basic request, and reports `invalid_request`.
        """
        return self.reason is Reason.UNAUTHORIZED or (self.status, self.error) == (400, "invalid_request")

    def __str__(self) -> str:
        return f"{self.status}: {self.description}" if self.description else str(self.status)


def form_values(name: str, value: object) -> list[str] | None:
    """Convert an option to form values, or return None if it cannot be sent.

    Scopes share one field. `resource` (RFC 8707) and `audience` (RFC 8693) are repeated.
    """
    given = value if isinstance(value, list) else [] if value is None else [value]
    if not all(type(each) in (str, int) for each in given):
        return None
    values = [text for each in given if (text := str(each).strip())]
    return [" ".join(values)] if name == "scope" and values else values


class Grants:
    """Logs in with Basic, as every server should allow, or with form fields where only those have worked."""

    def __init__(self, transport: Transport, runtime: Runtime) -> None:
        self._transport = transport
        self._runtime = runtime
        self._in_form: Cache[tuple[str, str], bool] = Cache(1024)

    def token(self, client: Client, ends: float) -> Token | NotSent:
        key = (client.token_url, client.id)
        in_form = bool(self._in_form.get(key))
        first = self._ask(client, ends, in_form=in_form)
        if not isinstance(first, Refusal):
            return first
        if not first.rejects_client:
            return _not_sent(first, str(first))
        second = self._ask(client, ends, in_form=not in_form)
        if isinstance(second, Token):
            self._in_form.put(key, not in_form)
        if not isinstance(second, Refusal):
            return second
        basic, form = (second, first) if in_form else (first, second)
        said = str(first) if first == second else f"{basic} to Basic, and {form} to form fields"
        # If both attempts failed to log in, "unauthorized" is a more useful error than a missing field.
        return _not_sent(first if second.rejects_client and first.reason is Reason.UNAUTHORIZED else second, said)

    def _ask(self, client: Client, ends: float, *, in_form: bool) -> Token | Refusal | NotSent:
        form = [("grant_type", "client_credentials"), *client.options]
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if in_form:
            form += [("client_id", client.id), ("client_secret", client.secret)]
        else:
            headers["Authorization"] = f"Basic {client.basic}"
        response = self._transport.send(
            HttpRequest(
                method="POST",
                base_url=client.token_url,
                headers=headers,
                body=urlencode(form).encode(),
                trust=client.trust,
                seconds=ends - self._runtime.now(),
                most_bytes=limits.BROKER_ANSWER,
            )
        )
        if not isinstance(response, HttpResponse):
            message = f"Could not get a token from tokenUrl. {response.note.message}"
            return NotSent(Condition(response.note.reason, message))
        return _read(response, client, self._runtime.now())


def _not_sent(refusal: Refusal, said: str) -> NotSent:
    message = f"tokenUrl answered {said}{f' ({refusal.hint})' if refusal.hint else ''}."
    return NotSent(Condition(refusal.reason, message), refusal.retry_after)


def is_bearer(token: str) -> bool:
    return bool(token) and token.isascii() and token.isprintable()


def _read(response: HttpResponse, client: Client, now: float) -> Token | Refusal:
    try:
        parsed = jsontext.loads(response.body)
    except jsontext.UnreadableError:
        parsed = None
    body: JsonObject = parsed if isinstance(parsed, dict) else {}
    texts = {name: value for name, value in body.items() if isinstance(value, str)}
    token = texts.get("access_token", "").strip()
    if response.status < 300 and is_bearer(token):
        return Token(token, _lifetime(body.get("expires_in")))
    description = ": ".join(texts[name] for name in ("error", "error_description", "message") if texts.get(name))
    if not description and response.status >= 400:  # an unreadable success response may still contain a token
        description = response.body.decode(errors="replace")
    tokens = [value for name, value in texts.items() if name.endswith("_token")]
    description = Redactor(lambda: [client.secret, client.basic, tokens]).text(
        response.body_error or description, _QUOTED_CHARACTERS
    )
    reason, hint = _diagnose(response.status, texts.get("error"))
    wait = retry_after(response.headers.get("retry-after"), now)
    return Refusal(reason, response.status, texts.get("error"), description.rstrip("."), hint, wait)


def _diagnose(status: int, error: str | None) -> tuple[Reason, str]:
    if status >= 500:
        return Reason.BROKER_ERROR, ""
    if status in (408, 429):
        return Reason.BROKER_BUSY, ""
    if error == "invalid_scope":
        return Reason.REJECTED, "check scope"
    if error == "invalid_target":
        return Reason.REJECTED, "check audience and resource"
    if status == 401 or error in _CLIENT_ERRORS:
        return Reason.UNAUTHORIZED, "check clientId and clientSecret"
    if status < 300 and error is None:
        return Reason.MALFORMED_ANSWER, "it has no access_token that is a line of ASCII text"
    if 300 <= status < 400:
        return Reason.REJECTED, "redirects are not followed; check tokenUrl"
    return Reason.REJECTED, "check tokenUrl" if status in (404, 405) else ""


def _lifetime(expires_in: object) -> float:
    """Read a token's lifetime.

    Some servers quote the number, and some use 0 for "never expires". A 401 renews the token in any case.
    """
    try:
        seconds = float(str(expires_in))
    except ValueError:
        return _DEFAULT_SECONDS
    return min(seconds, DAY) if seconds > 0 else _DEFAULT_SECONDS
