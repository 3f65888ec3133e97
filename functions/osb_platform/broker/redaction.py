"""Striking secrets out of what a broker says, before any of it is stored."""

import base64
import html
import json
from collections.abc import Callable, Iterable
from urllib.parse import quote, quote_plus

from osb_platform.model import jsontext

STRUCK = "[redacted]"
WITHHELD = "[withheld, because the secrets to strike out of it could not be read]"

_SHORTEST = 4
"""Shorter strings, and numbers as short as a port's, would shred ordinary words and hide nothing."""
_SHORTEST_NUMBER = 6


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


def _leaves(values: Iterable[object]) -> set[str]:
    nodes = [node for value in values for _, node in jsontext.walk(value)]
    strings = {node for node in nodes if isinstance(node, str) and len(node) >= _SHORTEST}
    return strings | {str(node) for node in nodes if type(node) in (int, float) and len(str(node)) >= _SHORTEST_NUMBER}


class Redactor:
    """`secrets` gives JSON values, or None if they cannot be read. It is called only once there is text to clean."""

    def __init__(self, secrets: Callable[[], Iterable[object] | None]) -> None:
        self._secrets = secrets

    def including(self, *more: object) -> "Redactor":
        return Redactor(lambda: None if (known := self._secrets()) is None else [*known, *more])

    def text(self, text: str, limit: int) -> str:
        """Secrets go before the text is cut short, so that no part of one is left at the end."""
        if not text:
            return text
        secrets = self._secrets()
        if secrets is None:
            return WITHHELD
        spellings = {spelling for secret in _leaves(secrets) for spelling in _spellings(secret)}
        for spelling in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelling, "\0")
        return jsontext.printable(text.replace("\0", STRUCK), limit)
