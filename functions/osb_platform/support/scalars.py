"""Interprets unquoted values with the help of a JSON Schema.

`1.10`, `no` and `007` are text to one parser and a number or a boolean to another. They are kept as written until a
schema gives their type, and are refused if none does and the interpretations differ. The custom resources bundle this
module, so it uses only the standard library.
"""

import math
import re
from typing import Any, Self

from osb_platform.support.frozen import Frozen
from osb_platform.support.pointers import FieldPath
from osb_platform.support.schema_walk import SchemaDocument, as_list, as_object, first_keyword, subschemas

DEEPEST = 100
"""The deepest nesting allowed in a file: more than the API accepts, and less than Python's recursion limit."""

_INTEGER = re.compile(r"[-+]?[0-9]{1,4000}|0x[0-9a-fA-F]{1,64}|0o[0-7]{1,64}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_BOOLEANS = {"true": True, "false": False}
_LOOSE_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False, "y": True, "n": False}
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


class Bare(str):
    """A value written without quotes."""

    __slots__ = ()


class Ambiguous(ValueError):
    def __init__(self, path: FieldPath, text: str, number: float) -> None:
        super().__init__(f'{text} could be text or a number: write "{text}" with the quotes, or {number}')
        self.path = path


class Schema(Frozen):
    """The parts of a JSON Schema that may apply to one value. A broker wrote it, so any shape is tolerated."""

    documents: tuple[SchemaDocument, ...] = ()
    parts: tuple[dict[str, Any], ...] = ()

    @classmethod
    def of(cls, *roots: Any) -> Self:
        return cls(tuple(map(SchemaDocument, roots)))._among(list(roots))

    def keyword(self, name: str) -> Any:
        return first_keyword(self.parts, name)

    @property
    def types(self) -> set[str]:
        """The types that the value may have. Empty if the schema does not say."""
        found: set[str] = set()
        for part in self.parts:
            declared = part.get("type")
            found.update(name for name in as_list(declared) or [declared] if isinstance(name, str))
            choices = as_list(part.get("enum")) + ([part["const"]] if "const" in part else [])
            found.update(_TYPE_NAMES.get(type(choice), "null") for choice in choices)
        return found

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in as_object(part.get("properties"))))

    def field(self, name: str) -> Self:
        named = [as_object(part.get("properties")).get(name) for part in self.parts]
        if any(found is not None for found in named):
            return self._among(named)
        # Patterns are not run, because a malicious one could hang. Any of them is assumed to apply.
        patterned = [found for part in self.parts for found in as_object(part.get("patternProperties")).values()]
        return self._among([*patterned, *(part.get("additionalProperties") for part in self.parts)])

    def item(self) -> Self:
        return self._among([part.get("items") for part in self.parts])

    def _among(self, candidates: list[Any]) -> Self:
        return type(self)(self.documents, tuple(subschemas(candidates, self.documents, ("allOf", "anyOf", "oneOf"))))


def typed(value: Any, schema: Schema, path: FieldPath = ()) -> Any:
    """Convert each `Bare` in `value` to the type that the schema asks for. Raises `Ambiguous`."""
    if isinstance(value, dict):
        return {key: typed(item, schema.field(key), (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item, schema.item(), (*path, index)) for index, item in enumerate(value)]
    return _scalar(str(value), schema.types, path) if isinstance(value, Bare) else value


def _scalar(text: str, types: set[str], path: FieldPath) -> Any:
    textual = "string" in types
    if not types or "boolean" in types:
        booleans = _LOOSE_BOOLEANS if types and not textual else _BOOLEANS
        if text.lower() in booleans:
            return booleans[text.lower()]
    number = _number(text)
    numeric = bool(types & {"integer", "number"})
    if number is None or (textual and not numeric):
        return text
    if str(number) == text:
        return number
    if textual:
        return text
    # A leading zero is octal in YAML 1.1 and decimal in 1.2, so the value is ambiguous even with a schema.
    if numeric and not re.match(r"[-+]?0[0-9]", text):
        return number
    raise Ambiguous(path, text, number)


def _number(text: str) -> float | None:
    if _INTEGER.fullmatch(text):
        return int(text, 0 if text[1:2] in ("x", "o") else 10)
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return None
