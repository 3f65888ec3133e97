"""From a broker's secrets to an `Authorization` header and a TLS configuration."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlencode, urlsplit

from osb_platform.broker.wire import Call, Response, Transport, Trust
from osb_platform.model import jsontext, limits
from osb_platform.model.cache import Cache
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Note
from osb_platform.model.runtime import Runtime
from osb_platform.model.specs import JsonObject

ReadSecret = Callable[[str, str, bool], JsonObject]
"""Given a namespace, a name and whether to pass over any cache. Raises `AuthError`."""

_TOKEN_SECONDS = 300
"""For a token that does not say how long it lasts."""
_TOKEN_MARGIN = 0.8


class AuthError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.note = Note(reason, message)


class _BadSecretError(AuthError):
    """The secret was read, and what it holds does not work."""


@dataclass(frozen=True, slots=True)
class Access:
    trust: Trust
    authorization: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """What a broker must not be quoted as saying."""


def _strings(secret: JsonObject, *names: str) -> list[str] | None:
    """A PIN saved as a number is a password all the same."""
    values = [secret.get(name) for name in names]
    return [str(value) for value in values] if all(type(value) in (str, int) for value in values) else None


def _basic(username: str, password: str) -> str:
    return base64.b64encode(f"{username}:{password}".encode()).decode()


def _bearer(token: str, source: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise _BadSecretError(Reason.SECRET_UNAVAILABLE, f"The token from {source} is not a line of ASCII text.")
    return token


class Authenticator:
    def __init__(self, read_secret: ReadSecret, transport: Transport, runtime: Runtime) -> None:
        self._read_secret = read_secret
        self._transport = transport
        self._runtime = runtime
        self._tokens: Cache[str, str] = Cache(1024)

    def access(self, broker: Broker, seconds: float, *, fresh: bool) -> Access:
        """A cached secret that is of no use may have been corrected since."""
        try:
            return self._access(broker, seconds, fresh=fresh)
        except _BadSecretError:
            if fresh:
                raise
            return self._access(broker, seconds, fresh=True)

    def _access(self, broker: Broker, seconds: float, *, fresh: bool) -> Access:
        trust, name = self._trust(broker, fresh=fresh), broker.spec.auth_secret
        if name is None:
            return Access(trust)
        secret = self._read_secret(broker.key.namespace, name, fresh)
        if basic := _strings(secret, "username", "password"):
            return Access(trust, f"Basic {_basic(*basic)}", (basic[1], _basic(*basic)))
        if bearer := _strings(secret, "token"):
            token = _bearer(bearer[0], f"the secret {name}")
            return Access(trust, f"Bearer {token}", (token,))
        if client := _strings(secret, "tokenUrl", "clientId", "clientSecret"):
            key = jsontext.digest([broker.uid, secret])
            token = (not fresh and self._tokens.get(key, self._runtime.now())) or ""
            if not token:
                token, lifetime = self._grant(_token_call(broker, trust, client, secret.get("scope"), seconds))
                self._tokens.put(key, token, self._runtime.now() + lifetime * _TOKEN_MARGIN)
            return Access(trust, f"Bearer {token}", (token, client[2]))
        shapes = "username and password; or token; or tokenUrl, clientId and clientSecret"
        raise _BadSecretError(Reason.SECRET_UNAVAILABLE, f"The secret {name} must hold {shapes}.")

    def _trust(self, broker: Broker, *, fresh: bool) -> Trust:
        tls, pem = broker.spec.tls, None
        if name := tls.client_cert_secret:
            parts = _strings(self._read_secret(broker.key.namespace, name, fresh), "certificate", "privateKey")
            if parts is None:
                raise _BadSecretError(
                    Reason.SECRET_UNAVAILABLE, f"The secret {name} must hold certificate and privateKey."
                )
            pem = "\n".join(parts)
        return Trust(ca_bundle=tls.ca_bundle, skip_verify=tls.insecure_skip_verify, client_pem=pem)

    def _grant(self, call: Call) -> tuple[str, float]:
        response = self._transport.send(call)
        if not isinstance(response, Response):
            raise AuthError(response.note.reason, f"No token could be had from tokenUrl. {response.note.message}")
        try:
            body = jsontext.loads(response.body)
        except jsontext.UnreadableError:
            body = None
        if response.status != 200 or not isinstance(body, dict) or not isinstance(body.get("access_token"), str):
            message = f"tokenUrl answered {response.status} without a token; check clientId and clientSecret."
            raise _BadSecretError(Reason.UNAUTHORIZED, message)
        lifetime = body.get("expires_in")
        return _bearer(body["access_token"], "tokenUrl"), min(lifetime, 86_400) if type(
            lifetime
        ) is int else _TOKEN_SECONDS


def _token_call(broker: Broker, trust: Trust, client: list[str], scope: object, seconds: float) -> Call:
    """The client-credentials grant of RFC 6749, section 4.4."""
    url, client_id, client_secret = client[0].strip(), client[1], client[2]
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if isinstance(scope, str) else {})
    if not _same_host(url, broker.spec.url):  # the broker's certificate and its waiver are for the broker alone
        trust = Trust(ca_bundle=trust.ca_bundle, also_public=trust.ca_bundle is not None)
    return Call(
        method="POST",
        base_url=url,
        headers={
            "Authorization": f"Basic {_basic(quote_plus(client_id), quote_plus(client_secret))}",
            "Content-Type": "application/x-www-form-urlencoded",
        },
        body=urlencode(form).encode(),
        trust=trust,
        seconds=seconds,
        most_bytes=limits.BROKER_ANSWER,
    )


def _same_host(one: str, other: str) -> bool:
    try:
        return urlsplit(one).hostname == urlsplit(other).hostname
    except ValueError:
        return False
