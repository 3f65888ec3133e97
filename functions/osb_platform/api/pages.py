"""Pagination: pages and their continuation tokens."""

import base64
import binascii
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

from pydantic import BaseModel

from osb_platform.api.context import ApiRequest
from osb_platform.api.inputs import CountedQuery, PageQuery
from osb_platform.api.problems import invalid
from osb_platform.model import limits
from osb_platform.model.views import Page
from osb_platform.store.formats import UnreadableItemError
from osb_platform.support.jsontext import digest

V = TypeVar("V", bound=BaseModel)

_MOST_SKIPPED = 2000
"""A filter that matches little gives a short page, not a slow one."""
_MOST_COUNTED = 2000
_MOST_SECONDS = 10
"""Large records or a slow table also give a short page. API Gateway times out after 29 seconds."""
_MOST_BYTES = 3 * limits.MIB
"""The size of the body after Lambda escapes it again. A response may have 6 MB, and one more item may follow this."""


def _seal(listing: str, place: str) -> str:
    """Return a token's checksum.

    No signature is needed, because a token only moves the start of the caller's own list.
    """
    return digest([listing, place])[:12]


def start(request: ApiRequest[PageQuery]) -> str:
    """Return the position after which the page begins, or an empty string for the first page."""
    return position(request, request.query.next) if request.query.next else ""


def position(request: ApiRequest[PageQuery], token: str) -> str:
    try:
        seal, _, place = base64.urlsafe_b64decode(token + "==").decode("ascii").partition(" ")
    except (binascii.Error, ValueError):
        seal = place = ""
    if seal != _seal(request.listing, place) or len(place) > 800:
        raise invalid("next", "is not a token of this list; start again without it")
    return place


def wants_total(request: ApiRequest[PageQuery]) -> bool:
    return isinstance(request.query, CountedQuery) and request.query.total and not request.query.next


def _count(request: ApiRequest[PageQuery], rows: Iterator[tuple[str, object]], counted: int) -> int | None:
    """Add the rest of a list to `counted`. Return None if that would read too many rows, or take too long."""
    for read, (_, view) in enumerate(rows):
        if read == _MOST_COUNTED or request.elapsed() > _MOST_SECONDS:
            return None
        counted += isinstance(view, BaseModel)
    return counted


def page(request: ApiRequest[PageQuery], rows: Iterable[tuple[str, V | UnreadableItemError | None]]) -> "Page[Any]":
    """Build a page. `rows` lazily yields positions with their views, or with None for a row that a filter skipped."""
    items: list[V] = []
    warnings: list[str] = []
    last, passed_over, size = "", 0, 0
    rows, counts = iter(rows), wants_total(request)
    for place, view in rows:
        full = len(items) == request.query.limit or size > _MOST_BYTES
        is_late = last and request.elapsed() > _MOST_SECONDS
        if (view is not None and full) or passed_over == _MOST_SKIPPED or is_late:
            token = base64.urlsafe_b64encode(f"{_seal(request.listing, last)} {last}".encode()).decode().rstrip("=")
            total = _count(request, chain([(place, view)], rows), len(items)) if counts else None
            return Page(items=items, next=token, total=total, warnings=warnings)
        last = place
        if view is None or isinstance(view, UnreadableItemError):
            passed_over += 1
            warnings += [str(view)] if view else []
        else:
            items.append(view)
            size += len(json.dumps(view.model_dump_json()))
    return Page(items=items, next=None, total=len(items) if counts else None, warnings=warnings)
