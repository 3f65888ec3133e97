"""The base class of the platform's immutable dataclasses.

`@dataclass(frozen=True)` compiles six methods for each class whenever its module is imported, which would double what
the platform's own code adds to a cold start. These classes share one set of methods instead. They are still
dataclasses, so `replace`, `fields`, `match` and pydantic work as usual.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """Subclass this where you would write `@dataclass(frozen=True)`. The class keyword `kw_only` is not inherited."""

    __match_args__: ClassVar[tuple[str, ...]]
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    _names: ClassVar[frozenset[str]]
    _compared: ClassVar[Callable[[Any], object]]
    """Returns the values that equality and the hash go by."""
    _defaults: ClassVar[dict[str, Any]]
    _factories: ClassVar[dict[str, Callable[[], Any]]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        super().__init_subclass__()
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` makes one, with the slow `inspect.signature`
        declared = fields(dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only))
        compared = [each.name for each in declared if each.compare]
        cls._names = frozenset(each.name for each in declared)
        cls._compared = attrgetter(*compared) if compared else lambda _: ()
        cls._defaults = {each.name: each.default for each in declared if each.default is not MISSING}
        cls._factories = {each.name: each.default_factory for each in declared if each.default_factory is not MISSING}

    def __init__(self, /, *positional: Any, **given: Any) -> None:
        if positional:
            expected = len(given) + len(positional)
            given.update(zip(self.__match_args__, positional, strict=False))
            if len(given) != expected:
                raise TypeError(f"{type(self).__name__} got too many positional arguments, or one of them twice")
        if len(given) < len(self._names):
            given = self._defaults | given
            for name, factory in self._factories.items():
                if name not in given:
                    given[name] = factory()
        if given.keys() != self._names:
            wrong = ", ".join(sorted(given.keys() ^ self._names))
            raise TypeError(f"{type(self).__name__} has missing or unknown arguments: {wrong}")
        object.__setattr__(self, "__dict__", given)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        compared = type(self)._compared
        return self is other or compared(self) == compared(other)

    def __hash__(self) -> int:
        return hash(type(self)._compared(self))

    def __repr__(self) -> str:
        shown = (each.name for each in fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")
