"""`Frozen` behaves as `@dataclass(frozen=True)` does."""

import copy
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest
from pydantic import TypeAdapter

from osb_platform.support.frozen import Frozen


class Shared(Frozen):
    name: str
    size: int = 1
    password: str = field(default="", repr=False)
    notes: list[str] = field(default_factory=list, compare=False)


class SharedChild(Shared, kw_only=True):
    owner: str


@dataclass(frozen=True)
class Compiled:
    name: str
    size: int = 1
    password: str = field(default="", repr=False)
    notes: list[str] = field(default_factory=list, compare=False)


@dataclass(frozen=True, kw_only=True)
class CompiledChild(Compiled):
    owner: str


@pytest.mark.parametrize(("base", "child"), [(Shared, SharedChild), (Compiled, CompiledChild)])
class TestBothKinds:
    def test_wrong_arguments_are_refused(self, base, child):
        for make in (
            lambda: base(),
            lambda: base("a", name="a"),
            lambda: base("a", colour="red"),
            lambda: base(size=1, password="", notes=[], colour="red"),
            lambda: child("a"),
            lambda: child("a", 1, "", [], "me"),
        ):
            with pytest.raises(TypeError):
                make()

    def test_equality_and_the_hash_go_by_the_class_and_the_compared_fields(self, base, child):
        assert len({base("a"), base(size=1, name="a"), base("a", notes=["other"])}) == 1
        assert base("a") not in (base("b"), base("a", password="x"), child("a", owner="me"), "a")

    def test_a_value_is_changed_only_by_copying_it(self, base, child):
        value = child("a", owner="me")
        for change in (lambda: setattr(value, "size", 2), lambda: delattr(value, "size")):
            with pytest.raises(FrozenInstanceError):
                change()
        assert replace(value, size=2) == child("a", 2, owner="me") != value == copy.deepcopy(value)
        assert base("a").notes is not base("a").notes

    def test_a_secret_field_is_not_shown(self, base, child):
        assert repr(child("a", 2, "hunter2", owner="me")) == f"{child.__name__}(name='a', size=2, notes=[], owner='me')"

    def test_patterns_and_pydantic_see_the_fields(self, base, child):
        adapter, value = TypeAdapter(child), child("a", 2, owner="me")
        assert child.__match_args__ == ("name", "size", "password", "notes")
        assert adapter.validate_json(adapter.dump_json(value)) == value
