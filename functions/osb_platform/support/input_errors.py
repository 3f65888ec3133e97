"""Messages for errors in a user's input. The API, the command and the constructs share them."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from pydantic_core import ErrorDetails

from osb_platform.support.frozen import Frozen
from osb_platform.support.hints import near_matches
from osb_platform.support.pointers import FieldPath

_PATTERN_MEANINGS = {
    "^[a-z0-9]": "a DNS label: at most 63 lower-case letters, digits and hyphens, with no hyphen at either end",
    "^[A-Za-z0-9][A-Za-z0-9_.+": "a secret's name within the namespace, not a path or an ARN",
    "^arn:": "the ARN of an IAM account root, role or user",
}
"""A description of each pattern in `model.specs`, keyed by the start of the pattern."""
_LONGEST_QUOTED = 80


class InvalidField(Frozen):
    path: FieldPath
    """Empty for the input as a whole."""
    message: str

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message

    def under(self, *steps: str | int) -> "InvalidField":
        return InvalidField((*steps, *self.path), self.message)


def dotted(path: FieldPath) -> str:
    """Format a path as text, such as `spec.secretTransforms[0].add`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def undotted(field: str) -> FieldPath:
    """Parse the output of `dotted`. A key that contains a dot or a bracket is split into pieces."""
    return tuple(int(index) if index else key for index, key in re.findall(r"\[([0-9]{1,9})\]|([^.\[\]]+)", field))


def worded(
    error: ErrorDetails, fields_at: Callable[[FieldPath], Iterable[str]] = lambda _: (), *, quote: bool = False
) -> InvalidField:
    """Convert one of pydantic's errors to the platform's wording.

    `fields_at` gives the names to suggest for an unknown field of the object at a path. With `quote`, the message may
    repeat the value, so do not use it for a value that may be secret.
    """
    path = tuple(step for step in error["loc"] if step != "[key]")
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    kind = error["type"]
    if kind == "extra_forbidden":
        message = "unknown field" + near_matches(str(path[-1]), fields_at(path[:-1]))
    elif kind == "missing":
        message = "is required"
    elif kind in ("model_type", "dict_type"):
        message = "must be an object" + (" of `name: value` pairs" if quote else "")
    elif kind == "string_pattern_mismatch" and (meaning := _meaning(error["ctx"]["pattern"])):
        message = f"{error['input']!r} must be {meaning}" if quote else f"must be {meaning}"
    elif quote:
        message += _instead_of(error["input"], kind)
    return InvalidField(path, message)


def _meaning(pattern: str) -> str | None:
    return next((meaning for start, meaning in _PATTERN_MEANINGS.items() if pattern.startswith(start)), None)


def _instead_of(given: Any, kind: str) -> str:
    if not isinstance(given, str | int | float) or len(str(given)) >= _LONGEST_QUOTED:
        return ""
    if kind in ("int_type", "bool_type"):
        if isinstance(given, str) and (given.isdecimal() or given in ("true", "false")):
            return f", not {given!r}; remove the quotes"
        if isinstance(given, float) and given.is_integer():
            return f", not {given!r}; write {int(given)}"
    return f", not {given!r}"
