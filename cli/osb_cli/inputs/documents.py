"""YAML and JSON documents that remember where each value was written."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from osb_cli.errors import Failure
from osb_cli.inputs import files
from osb_cli.inputs.scalars import Ambiguous, Bare, Path, Schema, dotted, typed

_BARE = "bare"
_CORE = "tag:yaml.org,2002:"
_NULLS = ("", "~", "null", "Null", "NULL")
_DEEPEST = 100


@dataclass(frozen=True)
class Document:
    """A value from a file. Unquoted YAML scalars in it are Bare, until `typed` settles them."""

    source: str
    value: Any
    _root: Callable[[], Node | None]
    _first_line: int = 1
    _path: Path = ()

    def child(self, step: str | int) -> "Document":
        return replace(self, value=self.value[step], _path=(*self._path, step))

    def where(self, path: Path = ()) -> str:
        """`file:line` of the value at `path`, or of the nearest thing above it that was written."""
        node = self._root()
        line = node.start_mark.line if node else 0
        for step in (*self._path, *path):
            if isinstance(node, MappingNode):
                marked, node = next((pair for pair in node.value if pair[0].value == step), (None, None))
            elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
                marked = node = node.value[step]
            else:
                break
            line = marked.start_mark.line if marked else line
        return f"{self.source}:{line + self._first_line}"

    def fault(self, path: Path, problem: str) -> Failure:
        return Failure(f"{self.where(path)}: {dotted(path) + ': ' if path else ''}{problem}")

    def typed(self, value: Any, schema: Schema, path: Path = ()) -> Any:
        """`value`, which stands at `path` in this document, as plain JSON."""
        try:
            return typed(value, schema, path)
        except Ambiguous as error:
            raise self.fault(error.path, str(error)) from None


def read_documents(source: str) -> list[Document]:
    """The documents of a file, without the empty ones."""
    text = files.read_text(source)
    name = files.label(source)
    # YAML reads most broken JSON as something, and wrongly, so what looks like JSON is held to JSON's rules.
    looks_like_json = re.match(r'[\s\[]*\{\s*"', text) and not name.lower().endswith((".yaml", ".yml"))
    parse = _json_documents if looks_like_json or name.lower().endswith(".json") else _yaml_documents
    try:
        return [document for document in parse(name, text) if document.value is not None]
    except RecursionError:
        raise Failure(f"{name}: values are nested too deeply") from None


def read_object(source: str) -> Document:
    """A file that holds one object."""
    documents = read_documents(source)
    if not documents:
        raise Failure(f"{files.label(source)} is empty; for an object with nothing in it, write {{}}")
    if len(documents) > 1:
        raise documents[1].fault((), "a second document starts here, but this file must hold one object")
    if not isinstance(documents[0].value, dict):
        raise documents[0].fault((), "this file must hold an object of `name: value` pairs")
    return documents[0]


def read_items(sources: Iterable[str]) -> Iterator[Document]:
    """Every object in the sources, with lists and `items:` wrappers opened."""
    for source in files.expand(sources):
        for document in read_documents(source):
            yield from _items(document)


def _items(document: Document) -> Iterator[Document]:
    value = document.value
    if isinstance(value, list):
        for index in range(len(value)):
            yield from _items(document.child(index))
    elif not isinstance(value, dict):
        raise document.fault((), "expected an object with kind, metadata and spec")
    elif isinstance(value.get("items"), list) and str(value.get("kind", "List")).endswith("List"):
        yield from _items(document.child("items"))
    else:
        yield document


def _json_documents(name: str, text: str) -> Iterator[Document]:
    """One value, or several in a row as jq and `get --watch` write them."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_not_a_number, parse_float=_finite)
    blank = re.compile(r"\s*")
    start, line = 0, 1
    while (begin := blank.match(text, start).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, begin)
        try:
            value, start = decoder.raw_decode(text, begin)
        except json.JSONDecodeError as error:
            raise Failure(f"{name}:{error.lineno}: not valid JSON: {_json_problem(error)}") from None
        except _Refused as error:
            found = [*re.finditer(error.pattern, text[begin:])]
            line += text.count("\n", begin, begin + found[-1].start()) if found else 0
            raise Failure(f"{name}:{line}: {error}") from None
        except ValueError as error:
            raise Failure(f"{name}:{line}: not valid JSON: {error}") from None
        if _depth(value) > _DEEPEST:
            raise RecursionError
        yield Document(name, value, cache(partial(_outline, text[begin:start])), line)
        line += text.count("\n", begin, start)


class _Refused(Exception):
    def __init__(self, problem: str, pattern: str) -> None:
        super().__init__(problem)
        self.pattern = pattern


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise _Refused(f"the key {key!r} is given twice", re.escape(json.dumps(key, ensure_ascii=False)) + r"\s*:")
        found[key] = value
    return found


def _not_a_number(word: str) -> NoReturn:
    raise _Refused(f"{word} is not a number that JSON can carry", rf"[:,\[]\s*{re.escape(word)}")


def _finite(word: str) -> float:
    return number if math.isfinite(number := float(word)) else _not_a_number(word)


def _depth(value: Any) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, children), default=0)


def _json_problem(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos : error.pos + 2]
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove it, or use YAML"
    if (before == "," and after[:1] in ("]", "}")) or "trailing comma" in error.msg:
        return "remove the comma before the closing bracket"
    if after and after[0] in "'\u2018\u2019\u201c\u201d":
        return f'JSON needs straight double quotes ("), not {after[0]}'
    found = f", found {after[0]!r}" if after else ""
    return f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')} at column {error.colno}{found}"


def _outline(text: str) -> Node | None:
    """Python's JSON parser keeps no positions. JSON is YAML, so an error's line is found with that parser."""
    try:
        return next(_compose(text))
    except YAMLError:
        return None


class _KeepBare(VersionedResolver):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return Tag(suffix=_BARE) if kind is ScalarNode and implicit[0] else super().resolve(kind, value, implicit)


def _compose(text: str) -> Iterator[Node]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver = _KeepBare
    nodes: Iterator[Node] = yaml.compose_all(text)
    return nodes


def _yaml_documents(name: str, text: str) -> Iterator[Document]:
    builder = _Builder(name, budget=100_000 + len(text))
    try:
        for node in _compose(text):
            yield Document(name, builder.build(node, 0), partial(lambda root: root, node))
    except MarkedYAMLError as error:
        problem = "indent with spaces, not tabs" if "'\\t'" in str(error.problem) else str(error.problem)
        line = (error.problem_mark or error.context_mark).line + 1
        if error.context and error.context_mark and error.context_mark.line + 1 != line:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        raise Failure(f"{name}:{line}: not valid YAML: {problem}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Failure(f"{name}:{line}: not valid YAML: remove the character U+{error.character:04X}") from None
    except (YAMLError, AssertionError, ValueError) as error:
        raise Failure(f"{name}: not valid YAML: {error}") from None


@dataclass
class _Builder:
    source: str
    budget: int
    """How many more values may be made: a few aliases can otherwise stand for billions."""

    def build(self, node: Node, depth: int) -> Any:
        self.budget -= 1
        if self.budget < 0:
            self._refuse(node, "aliases expand to too many values")
        if depth > _DEEPEST:
            self._refuse(node, "values are nested too deeply, or an alias refers to itself")
        tag = str(node.tag).removeprefix(_CORE)
        if tag == "map" and isinstance(node, MappingNode):
            return self._mapping(node, depth)
        if tag == "seq" and isinstance(node, SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        if not isinstance(node, ScalarNode) or tag not in (_BARE, "null", "bool", "int", "float", "str", "timestamp"):
            self._refuse(node, f"the tag {tag} is not supported")
        if tag in ("str", "timestamp"):
            return _joined(node.value)
        if len(node.value) > 1 and node.value[0] in "\u2018\u201c" and node.value[-1] in "\u2019\u201d":
            self._refuse(node, f'{node.value} has curly quotes, which YAML keeps as text; use straight ones (")')
        return None if node.value in _NULLS else Bare(node.value)

    def _mapping(self, node: MappingNode, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value_node in node.value:
            if not isinstance(key, ScalarNode):
                self._refuse(key, "a key must be text; is a {{ template }} left unfilled?")
            if str(key.tag) == _BARE and key.value[:1].isspace():
                self._refuse(key, f"the line is indented with U+{ord(key.value[0]):04X}; use ordinary spaces")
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

    def _refuse(self, node: Node, problem: str) -> NoReturn:
        raise Failure(f"{self.source}:{node.start_mark.line + 1}: {problem}")


def _joined(text: str) -> str:
    """JSON writers escape an emoji as two surrogates, which YAML's parser leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
