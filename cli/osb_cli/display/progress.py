"""What long work looks like: one live line on a terminal. In a log, a wait has a line for each change."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from osb_cli.display.rows import phase_text
from osb_cli.display.screen import Screen, joined, styled
from osb_cli.documents import key_of, operation_of, phase_of
from osb_cli.text import duration, relative
from osb_cli.workflows.reporter import StepTitle
from osb_platform.model.views import Document, OperationView

_BAR_WIDTH = 24


class Progress:
    """Shows the resource being waited for and, among several, how many are done."""

    def __init__(self, screen: Screen, total: int = 1, title: str = "done") -> None:
        self._screen = screen
        self._results = screen.out
        self._total = total
        self._title = title
        self._done = 0
        self._document: Document | None = None
        self._logged: object = None
        self._started = time.monotonic()
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if self._screen.err.is_interactive:
            self._live = Live(
                console=self._screen.err,
                get_renderable=self.render,
                transient=True,
                refresh_per_second=10,
                redirect_stdout=False,
            )
            # Only output that goes through the live line's own console is printed above that line, and is not erased
            # with it.
            if self._results.is_terminal:
                self._screen.out = self._screen.err
            self._screen.is_live = True
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
            self._screen.is_live = False
            self._screen.out = self._results

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def show(self, document: Document) -> None:
        self._document = document
        status = document.status
        state = (document.metadata.uid, status.phase, status.message)
        caught_up = status.observed_generation == document.metadata.generation
        if not self._live and caught_up and not document.settled and state != self._logged:
            self._logged = state
            self._screen.note(f"{key_of(document)}: {status.phase}" + (f": {status.message}" if status.message else ""))

    def advance(self) -> None:
        self._document = None
        self._done += 1
        tenth = max(self._total // 10, 10)
        if not self._live and self._done % tenth == 0 and not isinstance(self._title, StepTitle):
            self._screen.note(f"{self._done} of {self._total} {self._title}")

    def render(self) -> RenderableType:
        lines: list[RenderableType] = []
        clock = styled(duration(self.elapsed), "dim")
        if document := self._document:
            operation = operation_of(document)
            lines.append(_line(self._spinner, joined(str(key_of(document)), phase_text(phase_of(document)), clock)))
            if document.status.message and not document.settled:
                lines.append(_line(" ", joined(styled(document.status.message, "dim"), _retry(operation))))
            if operation and operation.expected_finish_at:
                lines.append(_line(" ", *_estimate(operation.started_at, operation.expected_finish_at)))
        if self._total > 1:
            bar = ProgressBar(self._total, self._done, width=_BAR_WIDTH)
            lines.append(
                _line(" " if document else self._spinner, bar, styled(f"{self._done} of {self._total} {self._title}"))
            )
        return Group(*lines)


@contextmanager
def reading_page(screen: Screen, number: int, items: int) -> Iterator[None]:
    """Show that a long list is being read, unless other progress is on the screen."""
    if screen.is_live or not screen.err.is_interactive:
        yield
        return
    spinner = Spinner("dots", styled(f"Reading page {number}; {items:,} found so far"), style="cyan")
    with Live(spinner, console=screen.err, transient=True, refresh_per_second=10, redirect_stdout=False):
        yield


def _line(*parts: RenderableType) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_row(*parts)
    return grid


def _retry(operation: OperationView | None) -> Text:
    if not (operation and operation.next_attempt_at and operation.attempts and operation.step != "poll"):
        return Text()
    if operation.next_attempt_at <= datetime.now(UTC):
        return Text()
    return styled(f"(trying again {relative(operation.next_attempt_at)})", "yellow")


def _estimate(started: datetime, expected: datetime) -> tuple[ProgressBar, Text]:
    whole = max((expected - started).total_seconds(), 1)
    left = (expected - datetime.now(UTC)).total_seconds()
    # It is an estimate: the bar is never full while the broker is still at work.
    bar = ProgressBar(whole, min(max(whole - left, 0), whole * 0.97), width=_BAR_WIDTH)
    words = f"about {duration(left + 1)} left" if left > 0 else f"usually done in {duration(whole)}"
    return bar, styled(words, "dim")
