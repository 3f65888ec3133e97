"""One HTTP exchange, as the OSB client sees it."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Protocol

from osb_platform.model import limits
from osb_platform.protocol.exchanges import NoAnswer, NotSent
from osb_platform.support.frozen import Frozen


class Trust(Frozen, kw_only=True):
    """A TLS configuration. Brokers with equal configurations share their connections."""

    ca_bundle: str | None = None
    also_public: bool = False
    """Trust the public authorities as well as the bundle."""
    skip_verify: bool = False
    client_pem: str | None = field(default=None, repr=False)


class HttpRequest(Frozen, kw_only=True):
    method: str
    base_url: str
    target: str = ""
    """Path and query below `base_url`, already percent-encoded and sent exactly so."""
    headers: Mapping[str, str] = field(repr=False)
    body: bytes | None = field(default=None, repr=False)
    trust: Trust
    seconds: float
    """The timeout for the whole exchange."""
    most_bytes: int
    """The size limit of the body, after decompression."""
    to_global_broker: bool = False
    """Only such a request may invoke a function. One to a token server, whose URL is in a secret, may not."""


class HttpResponse(Frozen):
    status: int
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: bytes = field(repr=False)
    body_error: str | None = None
    """Why the body was not read."""


class Transport(Protocol):
    def send(self, call: HttpRequest) -> HttpResponse | NotSent | NoAnswer: ...


def read_response(status: int, headers: Mapping[str, str], chunks: Iterable[bytes], most_bytes: int) -> HttpResponse:
    """Build a response from its raw body. The headers' names must be in lower case."""
    try:
        compressed = headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
        body = _body(chunks, most_bytes, compressed=compressed)
        body_error = f"its body is over {most_bytes // limits.MIB} MiB" if body is None else None
    except zlib.error:
        body, body_error = None, "its body cannot be decompressed"
    return HttpResponse(status, headers, body or b"", body_error)


def _body(chunks: Iterable[bytes], most_bytes: int, *, compressed: bool) -> bytes | None:
    """Read the body, or return None as soon as it is too large. A chunk is never decompressed beyond the limit."""
    inflater, body, received = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray(), 0
    for chunk in chunks:
        received += len(chunk)
        body += inflater.decompress(chunk, most_bytes + 1 - len(body)) if compressed else chunk
        if max(len(body), received) > most_bytes:
            return None
    return bytes(body)
