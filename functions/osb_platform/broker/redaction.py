"""Redacts secrets from a broker's response before any of it is stored."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from urllib.parse import quote, quote_plus, unquote

from osb_platform.support import jsontext
from osb_platform.support.frozen import Frozen

REDACTED = "[redacted]"
WITHHELD = "[withheld, because the secrets to redact from it could not be read]"
MISSING = object()
BEING_REPLACED = object()
"""A missing secret for which the request sends a new value. The broker uses the old one unless the request succeeds."""

Secrets = Callable[[], Sequence[object] | None]

_SHORTEST = 4
"""Redacting shorter strings, or numbers as short as a port, would garble ordinary words and hide nothing."""
_SHORTEST_NUMBER = 6

_IDENTIFYING = re.compile(
    r"(?i)^(?!.*(pass|pwd|secret|token|key|auth|credential))"
    r".*(user|login|name|host|region|zone|location|database|db|schema|domain|protocol|scheme)$"
)
_PASSWORD_KEY = re.compile(r"(?i)(password|passwd|pwd|secret|token|pin)$")
_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_IN_CONNECTION_STRING = re.compile(r"(?i)(?:password|pwd|secret|token|key)=([^;&\s]+)")
_LONGEST_IDENTIFIER = 24
_WORD = re.compile("[A-Za-z]{1,11}")
_AS_TOKEN = "(?<![A-Za-z0-9]){}(?![A-Za-z0-9])"
_AS_WORD = "(?:(?<![A-Za-z])|(?<=%..)){}(?![A-Za-z])"
_AS_USER_OR_VALUE = "(?<=[/:]){0}(?=[^/]*@)|(?<==){0}(?![^&#])"


def _spellings(secret: str) -> set[str]:
    """The forms in which a server is likely to echo a value."""
    raw = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1]
    return {
        secret,
        escaped,
        escaped.replace("/", "\\/"),
        escaped.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        repr(secret)[1:-1],
        html.escape(secret),
        quote(raw, safe=""),
        quote_plus(raw),
        base64.b64encode(raw).decode().rstrip("="),
    }


def _passwords_in(text: str) -> set[str]:
    """Find the passwords inside a URL or a connection string. A broker may quote such a password by itself."""
    found = {*_IN_URL.findall(text), *_IN_CONNECTION_STRING.findall(text)}
    return found | set(map(unquote, found))


def _short_passwords(values: Iterable[object]) -> "Private":
    fields = (
        field
        for value in values
        for _, node in jsontext.walk(value)
        if isinstance(node, dict)
        for field in node.items()
    )
    return Private([{key: value} for key, value in fields if _PASSWORD_KEY.search(key) and type(value) in (str, int)])


def _leaves(values: Iterable[object]) -> set[str]:
    nodes = [node for value in values for _, node in jsontext.walk(value)]
    strings = {node for node in nodes if isinstance(node, str) and len(node) >= _SHORTEST}
    strings |= {part for text in strings for part in _passwords_in(text) if len(part) >= _SHORTEST}
    return strings | {str(node) for node in nodes if type(node) in (int, float) and len(str(node)) >= _SHORTEST_NUMBER}


def _identifiers(values: Iterable[object]) -> set[str]:
    """Find the short values that appear only under keys such as `username` and `region`."""
    objects = [node for value in values for _, node in jsontext.walk(value) if isinstance(node, dict)]
    texts = [(key, value) for node in objects for key, value in node.items() if isinstance(value, str)]
    named = {value for key, value in texts if _IDENTIFYING.search(key) and len(value) < _LONGEST_IDENTIFIER}
    return named - {value for key, value in texts if not _IDENTIFYING.search(key)}


class Private(Frozen):
    """Values, such as another namespace's parameters, that are redacted even when they are very short, provided that
    the text also contains their key.
    """

    values: object

    def short(self, text: str) -> Iterator[str]:
        for _, node in jsontext.walk(self.values):
            for key, value in node.items() if isinstance(node, dict) else ():
                for each in (value if isinstance(value, list) else [value]) if key.lower() in text.lower() else ():
                    if not isinstance(each, dict | list) and each != "":
                        yield from {str(each), json.dumps(each).strip('"')}


class Redactor:
    """Removes secrets from text.

    `secrets` returns JSON values, or None if they cannot be read. It is called only when there is text to redact.
    `MISSING` among the values stands for a secret that no longer exists, and so cannot be recognised.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def including(self, *more: object) -> "Redactor":
        return self.joined(lambda: more)

    def joined(self, others: Secrets) -> "Redactor":
        return Redactor(
            lambda: None if (own := self._secrets()) is None or (more := others()) is None else [*own, *more]
        )

    def after_success(self) -> "Redactor":
        """Return a redactor for an answer which says that the request has been carried out."""
        return Redactor(lambda: (found := self._secrets()) and [each for each in found if each is not BEING_REPLACED])

    def fixed(self) -> "Redactor":
        """Return a redactor that uses the secrets as they are now, and does not read them again."""
        secrets = self._secrets()
        return Redactor(lambda: secrets)

    @property
    def knows_all(self) -> bool:
        return self._known() is not None

    def _known(self) -> list[object] | None:
        secrets = self._secrets()
        return None if secrets is None or MISSING in secrets or BEING_REPLACED in secrets else list(secrets)

    def text(self, text: str, limit: int) -> str:
        """Redact text and then truncate it. In that order, no fragment of a secret can be left at the end."""

        def patterns(secrets: list[object]) -> dict[str, str]:
            values = [each.values if isinstance(each, Private) else each for each in secrets]
            keyed = [_short_passwords(values), *(each for each in secrets if isinstance(each, Private))]
            short = (value for each in keyed for value in each.short(text))
            return dict.fromkeys(short, _AS_TOKEN) | dict.fromkeys(_leaves(values), "{}")

        return self._redacted(text, limit, patterns)

    def url(self, url: str, limit: int) -> str:
        """Redact a URL. A damaged URL is useless, so `admin` is not redacted from `pgadmin.example`."""

        def patterns(secrets: list[object]) -> dict[str, str]:
            secrets = [each.values if isinstance(each, Private) else each for each in secrets]
            names = _identifiers(secrets)
            return {
                secret: _AS_USER_OR_VALUE if secret in names else _AS_WORD if _WORD.fullmatch(secret) else "{}"
                for secret in _leaves(secrets)
            }

        return self._redacted(url, limit, patterns)

    def _redacted(self, text: str, limit: int, patterns: Callable[[list[object]], dict[str, str]]) -> str:
        if not text:
            return text
        if (secrets := self._known()) is None:
            return WITHHELD
        places = {each: where for secret, where in patterns(secrets).items() for each in _spellings(secret)}
        for spelling in sorted(places, key=len, reverse=True):
            if spelling in text:
                text = re.sub(places[spelling].format(re.escape(spelling)), "\0", text)
        return jsontext.printable(text.replace("\0", REDACTED), limit)
