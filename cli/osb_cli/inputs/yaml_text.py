"""YAML as JSON values, with unquoted scalars left Bare and errors that name the line and the usual causes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from osb_cli.client import Failure
from osb_platform.model.limits import MIB
from osb_platform.support.scalars import DEEPEST, Bare

# What aliases may add to a file: a few of them can otherwise stand for gigabytes.
ALIASED_VALUES = 100_000
ALIASED_MIB = 8

_BARE = "bare"
_CORE = "tag:yaml.org,2002:"
_NULLS = ("", "~", "null", "Null", "NULL")
_SPACE = r"[\u00a0\u2000-\u200b\u202f\u3000]"
_ODD_SPACE = re.compile(rf"(?m)(?:^[ -]*|:)({_SPACE})")
# The parser's own words quote the tag or alias, which may be an unquoted password.
_TAG = "a value that starts with ! is a tag, and tags are not supported; quote it if it is text"
_REWORDED = {
    "'\\t'": "indent with spaces, not tabs",
    "undefined alias": "a value that starts with * is an alias, and this one has no anchor; quote it if it is text",
    "undefined tag handle": _TAG,
}


class _KeepBare(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return Tag(suffix=_BARE) if kind is ScalarNode and implicit[0] else super().resolve(kind, value, implicit)


def _compose(text: str) -> Iterator[Node]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = _KeepBare
    nodes: Iterator[Node] = yaml.compose_all(text)
    return nodes


def parse(name: str, text: str) -> Iterator[tuple[Any, Node]]:
    """Each document's value, and its nodes, which know their lines."""
    builder = _Builder(name, values_left=ALIASED_VALUES + len(text), text_left=ALIASED_MIB * MIB + len(text))
    try:
        for node in _compose(text):
            yield builder.build(node, 0), node
    except MarkedYAMLError as error:
        problem = next((words for sign, words in _REWORDED.items() if sign in str(error.problem)), str(error.problem))
        line = (error.problem_mark or error.context_mark).line + 1
        # The parser stumbles only on the line after such a space.
        if odd := [found for found in _ODD_SPACE.finditer(text) if 0 <= line - _line_of(text, found.start()) <= 1]:
            line, problem = _line_of(text, odd[0].end()), _odd_space(odd[0][1])
        elif error.context and error.context_mark and error.context_mark.line + 1 != line:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        raise Failure(f"{name}:{line}: not valid YAML: {problem}") from None
    except ReaderError as error:
        line = _line_of(text, error.position)
        raise Failure(f"{name}:{line}: not valid YAML: remove the character U+{error.character:04X}") from None
    except (YAMLError, AssertionError, ValueError) as error:
        raise Failure(f"{name}: not valid YAML: {error}") from None


@dataclass
class _Builder:
    source: str
    values_left: int
    text_left: int

    def build(self, node: Node, depth: int) -> Any:
        self._charge(node)
        if depth > DEEPEST:
            self._refuse(node, "values are nested too deeply, or an alias refers to itself")
        tag = str(node.tag).removeprefix(_CORE)
        if tag == "map" and isinstance(node, MappingNode):
            return self._mapping(node, depth)
        if tag == "seq" and isinstance(node, SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        if not isinstance(node, ScalarNode) or tag not in (_BARE, "null", "bool", "int", "float", "str", "timestamp"):
            self._refuse(node, _TAG)
        if tag in ("str", "timestamp"):
            return _joined(node.value)
        if len(node.value) > 1 and node.value[0] in "\u2018\u201c" and node.value[-1] in "\u2019\u201d":
            self._refuse(node, 'the value has curly quotes, which YAML keeps as text; use straight ones (")')
        self._check_spaces(node)
        return None if node.value in _NULLS else Bare(node.value)

    def _mapping(self, node: MappingNode, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value_node in node.value:
            if not isinstance(key, ScalarNode):
                self._refuse(key, "a key must be text; is a {{ template }} left unfilled?")
            self._charge_text(key)
            if str(key.tag) == _BARE:
                self._check_spaces(key)
                if ":" in key.value and node.flow_style and value_node.value == "":
                    self._refuse(key, "a key and its value are read as one word; put a space after the colon")
            value = self.build(value_node, depth + 1)
            if key.value == "<<" and str(key.tag) == _BARE:
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        self._refuse(key, "<< merges objects only")
                    merged = base | merged
            elif key.value in own:
                self._refuse(key, f"the key {key.value!r} is given twice; is a --- missing between documents?")
            else:
                own[_joined(key.value)] = value
        return merged | own

    def _charge(self, node: Node) -> None:
        self.values_left -= 1
        if self.values_left < 0:
            self._refuse(node, f"aliases expand to too many values; they may add {ALIASED_VALUES:,}")
        if isinstance(node, ScalarNode):
            self._charge_text(node)

    def _charge_text(self, node: ScalarNode) -> None:
        self.text_left -= len(node.value)
        if self.text_left < 0:
            self._refuse(node, f"aliases expand to too much text; they may add {ALIASED_MIB} MiB")

    def _check_spaces(self, node: ScalarNode) -> None:
        """Text copied from a web page has no-break spaces, which YAML takes for part of a word."""
        if found := re.search(rf"^({_SPACE})|({_SPACE})$|:({_SPACE})", node.value):
            self._refuse(node, _odd_space(found[0][-1]))

    def _refuse(self, node: Node, problem: str) -> NoReturn:
        raise Failure(f"{self.source}:{node.start_mark.line + 1}: {problem}")


def _joined(text: str) -> str:
    """JSON writers escape an emoji as two surrogates, which YAML's parser leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _odd_space(character: str) -> str:
    return f"U+{ord(character):04X} looks like a space, but YAML reads it as text; use an ordinary space, or quotes"


def _line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def outline(text: str) -> Node | None:
    """The nodes of one document, for their lines alone. None for one so large that they are not worth the wait."""
    if len(text) > MIB:
        return None
    try:
        return next(_compose(text))
    except YAMLError:
        return None
