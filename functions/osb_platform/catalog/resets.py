"""What to send for a parameter that is removed from the spec.

OSB has no way to unset a parameter, and most brokers keep whatever an update leaves out. So the update sends the
parameter's default. The API and the worker both use this module, so they agree on which parameters have none.
"""

from collections.abc import Iterable, Iterator
from dataclasses import field
from typing import Any

from osb_platform.catalog import schemas
from osb_platform.catalog.parameters import overlay
from osb_platform.model.catalog import Plan
from osb_platform.model.specs import JsonObject
from osb_platform.support.frozen import Frozen
from osb_platform.support.jsontext import digest, printable
from osb_platform.support.parameter_defaults import ABSENT, create_only, default_at, value_at
from osb_platform.support.scalars import Schema

Path = tuple[str, ...]


class Resets(Frozen):
    values: JsonObject = field(default_factory=dict)
    """The defaults of the removed parameters, nested as the parameters are."""
    without_default: tuple[Path, ...] = ()


def for_removed(applied: JsonObject, wanted: JsonObject, plan: Plan, broker_defaults: JsonObject) -> Resets:
    """Find the defaults of the parameters, at any depth, that are in `applied` but not in `wanted`."""
    defaults = _Defaults(plan, broker_defaults)
    values: JsonObject = {}
    without_default: list[Path] = []
    for key, old in applied.items():
        paths = list(_removed(old, wanted.get(key, ABSENT), (key,)))
        found = _combined(defaults.reset(path, value_at(applied, path)) for path in paths)
        new = overlay(found.values, {key: wanted[key]} if key in wanted else {})
        if found.values and digest(new[key]) != digest(old) and not _can_update(plan, key, new[key]):
            found = Resets(without_default=tuple(paths))
        values |= found.values
        without_default += found.without_default
    return Resets(values, tuple(sorted(without_default)))


def has(parameters: JsonObject, path: Path) -> bool:
    return value_at(parameters, path) is not ABSENT


def names(paths: Iterable[Path]) -> str:
    """Format parameter paths for a message."""
    return printable(", ".join(".".join(path) for path in paths), 1000)


def _removed(old: Any, new: Any, path: Path) -> Iterator[Path]:
    if new is ABSENT:
        yield path
    elif isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from _removed(value, new.get(key, ABSENT), (*path, key))


def _nested(path: Path, value: Any) -> JsonObject:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}


def _combined(parts: Iterable[Resets]) -> Resets:
    values: JsonObject = {}
    without_default: list[Path] = []
    for part in parts:
        values = overlay(values, part.values) if part.values else values
        without_default += part.without_default
    return Resets(values, tuple(without_default))


def _can_update(plan: Plan, key: str, value: Any) -> bool:
    is_create_only = key in create_only(Schema.of(plan.provision_schema), Schema.of(plan.update_schema))
    return not (is_create_only or schemas.violations(plan.update_schema, {key: value}, partial=True))


class _Defaults:
    """The default values of an instance's parameters. The broker's `defaultParameters` take precedence."""

    def __init__(self, plan: Plan, broker_defaults: JsonObject) -> None:
        self._broker_defaults = broker_defaults
        self._schemas = Schema.of(plan.update_schema), Schema.of(plan.provision_schema)

    def reset(self, path: Path, old: Any) -> Resets:
        """An object with no default of its own is reset through the defaults of its keys."""
        children = old.items() if isinstance(old, dict) else ()
        inner = _combined(self.reset((*path, key), value) for key, value in children)
        default = default_at(path, self._broker_defaults, self._schemas)
        if default is not ABSENT:
            return Resets(overlay(_nested(path, default), inner.values if isinstance(default, dict) else {}))
        return inner if inner.values else Resets(without_default=(path,))
