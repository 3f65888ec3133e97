"""Builds an `Authorization` header and a TLS configuration from a broker's secrets."""

import base64
from collections.abc import Callable
from dataclasses import field
from urllib.parse import urlsplit

from osb_platform.broker import oauth
from osb_platform.broker.wire import Transport, Trust
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Condition
from osb_platform.model.specs import JsonObject
from osb_platform.protocol.exchanges import NotSent
from osb_platform.support import jsontext
from osb_platform.support.cache import Cache
from osb_platform.support.frozen import Frozen
from osb_platform.support.runtime import Runtime

ReadSecret = Callable[[str, str, bool], JsonObject]
"""Takes a namespace, a name, and whether to bypass the cache. Raises `AuthError`."""

_BASIC = ("username", "password")
_BEARER = ("token",)
_OAUTH = ("tokenUrl", "clientId", "clientSecret")
_CERTIFICATE = ("certificate", "privateKey")

_TOKEN_MARGIN = 0.8
_LISTED_CHARACTERS = 200


class AuthError(Exception):
    def __init__(self, reason: Reason, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.note = Condition(reason, message)


class _BadSecretError(AuthError):
    """The secret was read, but its contents do not work."""


class Access(Frozen):
    trust: Trust
    authorization: str | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The values to redact from the broker's messages."""
    warnings: tuple[str, ...] = field(default=(), compare=False)


def _strings(secret: JsonObject, *names: str) -> list[str] | None:
    """Read a secret's values as text. A password that was saved as a number, such as a PIN, is accepted."""
    values = [secret.get(name) for name in names]
    return [str(value) for value in values] if all(type(value) in (str, int) for value in values) else None


def _basic(username: str, password: str) -> str:
    return base64.b64encode(f"{username}:{password}".encode()).decode()


class _Secrets(Frozen):
    """The secrets that a broker's spec names. Each is empty if the spec names none."""

    login: JsonObject = field(repr=False)
    certificate: JsonObject = field(repr=False)


class Authenticator:
    def __init__(self, read_secret: ReadSecret, transport: Transport, runtime: Runtime) -> None:
        self._read_secret = read_secret
        self._runtime = runtime
        self._grants = oauth.Grants(transport, runtime)
        self._tokens: Cache[str, str] = Cache(1024)

    def access(self, broker: Broker, seconds: float, *, fresh: bool) -> Access:
        """Return the login for a broker.

        If the cached secret does not work, it is read again in case it was corrected.
        """
        ends, secrets = self._runtime.now() + seconds, self._secrets(broker, fresh=fresh)
        try:
            return self._access(broker, secrets, ends, fresh=fresh)
        except _BadSecretError:
            # The same login is not tried again, since token servers lock a client out after a few failures.
            if fresh or (corrected := self._secrets(broker, fresh=True)) == secrets:
                raise
            return self._access(broker, corrected, ends, fresh=True)

    def _secrets(self, broker: Broker, *, fresh: bool) -> _Secrets:
        names = (broker.spec.auth_secret, broker.spec.tls.client_cert_secret)
        return _Secrets(*(self._read_secret(broker.key.namespace, name, fresh) if name else {} for name in names))

    def _access(self, broker: Broker, secrets: _Secrets, ends: float, *, fresh: bool) -> Access:
        trust, name, login = _trust(broker, secrets.certificate), broker.spec.auth_secret, secrets.login
        warnings = _warnings(broker, secrets)
        if name is None:
            return Access(trust, warnings=warnings)
        if basic := _strings(login, *_BASIC):
            return Access(trust, f"Basic {_basic(*basic)}", (basic[1], _basic(*basic)), warnings)
        if bearer := _strings(login, *_BEARER):
            if not oauth.is_bearer(token := bearer[0].strip()):
                message = f"The token from the secret {name} is not a line of ASCII text."
                raise _BadSecretError(Reason.SECRET_UNAVAILABLE, message)
            return Access(trust, f"Bearer {token}", (token,), warnings)
        if client := _oauth_client(broker, trust, login):
            key = jsontext.digest([broker.uid, login])
            cached = None if fresh else self._tokens.get(key, self._runtime.now())
            token = cached or self._grant(key, client, ends, warnings)
            return Access(trust, f"Bearer {token}", (token, client.secret), warnings)
        shapes = "username and password; or token; or tokenUrl, clientId and clientSecret"
        raise _BadSecretError(Reason.SECRET_UNAVAILABLE, f"The secret {name} must hold {shapes}.")

    def _grant(self, key: str, client: oauth.Client, ends: float, warnings: tuple[str, ...]) -> str:
        """Get an OAuth token. A refusal includes the warnings, because a misspelt key may have caused it."""
        token = self._grants.token(client, ends)
        if isinstance(token, NotSent):
            raise _BadSecretError(token.note.reason, " ".join((token.note.message, *warnings)), token.retry_after)
        return self._tokens.put(key, token.value, self._runtime.now() + token.seconds * _TOKEN_MARGIN)


def _trust(broker: Broker, secret: JsonObject) -> Trust:
    tls, pem = broker.spec.tls, None
    if name := tls.client_cert_secret:
        parts = _strings(secret, *_CERTIFICATE)
        if parts is None:
            raise _BadSecretError(Reason.SECRET_UNAVAILABLE, f"The secret {name} must hold certificate and privateKey.")
        pem = "\n".join(parts)
    return Trust(ca_bundle=tls.ca_bundle, skip_verify=tls.insecure_skip_verify, client_pem=pem)


def _oauth_client(broker: Broker, trust: Trust, login: JsonObject) -> oauth.Client | None:
    if not (parts := _strings(login, *_OAUTH)):
        return None
    url = parts[0].strip()
    # The client certificate and relaxed TLS checks apply only to the broker's host.
    if not _same_host(url, broker.spec.url):
        trust = Trust(ca_bundle=trust.ca_bundle, also_public=trust.ca_bundle is not None)
    options = tuple((name, value) for name in oauth.OPTIONS for value in oauth.form_values(name, login.get(name)) or ())
    return oauth.Client(token_url=url, id=parts[1], secret=parts[2], options=options, trust=trust)


def _warnings(broker: Broker, secrets: _Secrets) -> tuple[str, ...]:
    """Warn about keys that have no effect. One secret may serve as both the login and the certificate."""
    login_name, certificate_name = broker.spec.auth_secret, broker.spec.tls.client_cert_secret
    used = {(login_name, key) for key in _login_keys(secrets.login)} | {(certificate_name, k) for k in _CERTIFICATE}
    warnings = []
    for name, secret in {login_name: secrets.login, certificate_name: secrets.certificate}.items():
        if unused := sorted(key for key in secret if (name, key) not in used):
            listed = jsontext.printable(", ".join(unused), _LISTED_CHARACTERS)
            warnings.append(f"The secret {name} has keys that are ignored: {listed}.")
    return tuple(warnings)


def _login_keys(login: JsonObject) -> tuple[str, ...]:
    shape = next((shape for shape in (_BASIC, _BEARER, _OAUTH) if _strings(login, *shape)), ())
    options = (name for name in oauth.OPTIONS if oauth.form_values(name, login.get(name)) is not None)
    return (*shape, *options) if shape == _OAUTH else shape


def _same_host(one: str, other: str) -> bool:
    try:
        return urlsplit(one).hostname == urlsplit(other).hostname
    except ValueError:
        return False
