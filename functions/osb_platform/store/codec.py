"""Stored objects as JSON text."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from osb_platform.model.record import FORMAT_VERSION
from osb_platform.store.table import Item

T = TypeVar("T")


class NewerFormatError(Exception):
    """An older release must not rewrite what it cannot fully read."""


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encode(value: object) -> str:
    return _adapter(type(value)).dump_json(value).decode()  # type: ignore[arg-type]


def decode(kind: type[T], item: Item) -> T:
    if int(item.attributes.get("format", FORMAT_VERSION)) > FORMAT_VERSION:
        raise NewerFormatError(f"{item.key} was written by a later release; deploy that release again")
    value: T = _adapter(kind).validate_json(item.body)  # type: ignore[arg-type]
    return value
