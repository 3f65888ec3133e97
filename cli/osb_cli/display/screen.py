"""All terminal output. Results go to standard output; progress, warnings and questions go to standard error."""

import sys
from collections.abc import Iterable, Sequence
from textwrap import wrap
from typing import Any

from pydantic import BaseModel
from rich.console import Console
from rich.text import Text

from osb_cli.client import Failure
from osb_cli.display.formats import to_json, to_yaml
from osb_cli.text import one_line, printable
from osb_platform.model.names import Kind

Cell = str | Text
"""A `str` is made printable here. A Text must come from `styled`."""

_GAP = 2
_NARROWEST_LAST_COLUMN = 24


def styled(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def joined(*cells: Cell) -> Text:
    """The cells that are not empty, with spaces between them."""
    return Text(" ").join(styled(cell) if isinstance(cell, str) else cell for cell in cells if cell)


class Screen:
    def __init__(self, output: str = "text", namespace: str | None = None) -> None:
        self.output = output
        self.namespace = namespace
        """The namespace that `-o name` leaves out, if any."""
        self.for_people = output == "text"
        self.is_live = False
        """Whether a line of progress is being redrawn."""
        self._warned: set[str] = set()
        self.out = Console(markup=False, emoji=False, highlight=False)
        self.err = Console(markup=False, emoji=False, highlight=False, stderr=True)

    def line(self, *cells: Cell) -> None:
        """Print a line of text as a result. If standard output carries data, the line goes to standard error."""
        (self.out if self.for_people else self.err).print(joined(*cells), soft_wrap=True)

    def note(self, *cells: Cell) -> None:
        self.err.print(joined(*cells), soft_wrap=True)

    def warn(self, message: str) -> None:
        self.note(styled("warning:", "yellow"), message)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)

    @property
    def has_warned(self) -> bool:
        return bool(self._warned)

    def heading(self, title: str) -> None:
        self.line()
        self.line(styled(title, "bold"))

    def mark(self, good: bool) -> Cell:
        if not self.out.is_terminal:
            return ""
        return styled("✓", "green") if good else styled("✗", "red")

    def table(
        self,
        rows: Iterable[Sequence[Cell]],
        header: Sequence[str] = (),
        indent: int = 0,
        at_least: Sequence[int] = (),
    ) -> list[int]:
        """Aligned columns; returns their widths. Nothing is cut, and only a terminal wraps the last column."""
        lines = [[styled(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        if header:
            lines.insert(0, [styled(title.upper(), "bold") for title in header])
        widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
        widths = [max(pair) for pair in zip(widths, at_least or widths, strict=False)]
        console = self.out if self.for_people else self.err
        if lines:
            console.print(Text("\n").join(_row(console, line, widths, indent) for line in lines), soft_wrap=True)
        return widths

    def fields(self, pairs: Iterable[tuple[str, Cell | None]], indent: int = 2) -> None:
        """Names and values, without those that are empty."""
        self.table(([styled(name, "dim"), value] for name, value in pairs if value), indent=indent)

    def data(self, value: Any, *, streaming: bool = False) -> None:
        """A document, or a list of them, in the format that scripts asked for."""
        if isinstance(value, list):
            value = {"items": [_dumped(item) for item in value]}
        value = _dumped(value)
        if self.output == "name":
            for item in value["items"] if set(value) == {"items"} else [value]:
                self.raw(one_line(_name(item, self.namespace)))
        elif self.output == "yaml":
            self.raw(("---\n" if streaming else "") + to_yaml(value))
        else:
            self.raw(to_json(value, indent=None if streaming else 2))

    def raw(self, text: str) -> None:
        """Print the text unchanged to a pipe. On a terminal, control characters are still escaped."""
        sys.stdout.write((printable(text) if sys.stdout.isatty() else text) + "\n")
        sys.stdout.flush()

    def confirm(self, consequence: str, subjects: Iterable[object], yes: bool) -> None:
        """Show what is about to be destroyed, and continue only with the user's consent."""
        self.note(styled(consequence, "yellow"))
        self.err.print(Text("\n").join(Text("  ") + styled(str(subject)) for subject in subjects), soft_wrap=True)
        if yes:
            return
        # Never read the answer from a pipe: the next line may be a loop's next name, or the output of `yes`.
        if not (sys.stdin and sys.stdin.isatty()):
            raise Failure("nothing was changed, since there is no terminal to ask on; add --yes to go ahead")
        self.err.print(Text("Continue? [y/N] ", "bold"), end="")
        answer = sys.stdin.readline()
        if not answer:
            self.note()
        if answer.strip().lower() not in ("y", "yes"):
            raise Failure("nothing was changed")


def _row(console: Console, cells: list[Text], widths: list[int], indent: int) -> Text:
    row = Text(" " * indent)
    for cell, width in zip(cells[:-1], widths, strict=False):
        row.append_text(cell).append(" " * (width - cell.cell_len + _GAP))
    start, last = row.cell_len, cells[-1]
    # A word longer than the room, such as an ARN or a URL, stays whole so that it can be copied.
    if console.is_terminal and start + last.cell_len > console.width:
        if console.width - start < _NARROWEST_LAST_COLUMN:
            start = indent + 2 * _GAP
            row.rstrip()
            row.append("\n" + " " * start)
        pieces = last.divide(_breaks(last.plain, console.width - start))
        for piece in pieces:
            piece.rstrip()
        last = Text("\n" + " " * start).join(pieces)
    row.append_text(last).rstrip()
    return row


def _breaks(text: str, room: int) -> list[int]:
    offsets, position = [], 0
    for line in wrap(text, max(room, 1), break_long_words=False, break_on_hyphens=False):
        position = text.index(line, position)
        offsets.append(position)
        position += len(line)
    return offsets[1:]


def _dumped(value: Any) -> Any:
    if not isinstance(value, BaseModel):
        return value
    return dict(sorted(value.model_dump(mode="json").items(), key=lambda field: field[0] == "status"))


def _name(item: dict[str, Any], implied: str | None) -> str:
    if "kind" in item:
        identity = item.get("metadata", item)
        # A broker's name alone means the global one, whatever the namespace.
        is_implied = identity["namespace"] == implied and item["kind"] != Kind.BROKER
        namespace = None if is_implied else identity["namespace"]
        return "/".join(filter(None, [namespace, item["kind"].lower(), identity["name"]]))
    if "usable" in item:  # a shared instance, as `--instance` takes it
        reads_as_kind = item["namespace"].removesuffix("s").capitalize() in list(Kind)
        return f"{item['namespace']}/{'instance/' if reads_as_kind else ''}{item['name']}"
    return "/".join(str(item[part]) for part in ("offering", "name", "namespace") if item.get(part))
