"""Errors that name their cause and, where there is one, the way out."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

M = TypeVar("M", bound=BaseModel)

_MOST_FAULTS = 10
_PATTERN_HINTS = {
    "^[a-z0-9]": "must be a DNS label: at most 63 lower-case letters, digits and hyphens, with no hyphen at either end",
    "^[A-Za-z0-9][A-Za-z0-9_.+": "must be a secret's name within the namespace, not a path or an ARN",
    "^arn:": "must be the ARN of an IAM account root, role or user",
}


class ProblemError(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail


def invalid(field: str, why: str) -> ProblemError:
    return ProblemError(422, f"{field}: {why}")


def near(word: str, choices: Iterable[str]) -> str:
    """A hint to end a message with; empty if there is nothing to offer."""
    names = sorted(set(choices))
    lowered = {name.lower(): name for name in names}
    if close := get_close_matches(word.lower()[:100], lowered, n=3, cutoff=0.6):
        return f"; did you mean {' or '.join(lowered[name] for name in close)}?"
    return f"; there {'is' if len(names) == 1 else 'are'}: {', '.join(names)}" if 0 < len(names) <= 10 else ""


def validated(model: type[M], value: object, where: str = "") -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        faults = [_fault(model, each, where) for each in error.errors(include_input=False)[:_MOST_FAULTS]]
        raise ProblemError(422, "; ".join(faults)) from None


def _fault(model: type[BaseModel], error: ErrorDetails, where: str) -> str:
    steps = [step for step in error["loc"] if step != "[key]"]
    path = (where + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)).lstrip(".")
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if error["type"] == "extra_forbidden":
        hint = near(str(steps[-1]), _field_names(model))
        message = f"unknown field{hint if hint.endswith('?') else ''}"
    elif error["type"] == "missing":
        message = "is required"
    elif error["type"] in ("model_type", "dict_type"):
        message = "must be an object"
    elif error["type"] == "string_pattern_mismatch":
        pattern = error.get("ctx", {})["pattern"]
        message = next((hint for start, hint in _PATTERN_HINTS.items() if pattern.startswith(start)), message)
    return f"{path or 'the body'}: {message}"


@cache
def _field_names(model: type[BaseModel]) -> frozenset[str]:
    """Of the model and all within it: a field at the wrong level deserves a hint as much as a misspelt one."""
    names = {field.alias or name for name, field in model.model_fields.items()}
    for field in model.model_fields.values():
        for part in (field.annotation, *get_args(field.annotation)):
            if isinstance(part, type) and issubclass(part, BaseModel):
                names |= _field_names(part)
    return frozenset(names)
