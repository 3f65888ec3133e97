"""How a workflow reports progress and asks for consent.

The text may come from a broker, so a reporter must show it as plain text.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from typing import Literal, Protocol, TypeVar

from osb_cli.client import Failure
from osb_platform.model.names import Key
from osb_platform.model.views import Document

__all__ = ["Action", "Reporter", "Tracker"]

T = TypeVar("T")

Action = Literal["create", "update", "none"]


class StepTitle(StrEnum):
    """The titles of stages that take a few requests for each resource. A log needs no count of these."""

    READ = "read"
    CHECKED = "checked"
    SENT = "sent"


class Tracker(Protocol):
    """Tracks one stage of work over a known number of resources."""

    def show(self, document: Document) -> None:
        """Show the resource that is being waited for. This is called each time the resource is read."""

    def advance(self) -> None:
        """Count one more resource as done."""


class Reporter(Protocol):
    def result(self, text: str) -> None:
        """Show part of the requested output."""

    def note(self, text: str) -> None:
        """Show additional information."""

    def warn(self, text: str) -> None:
        """Show a warning. The work continues."""

    def confirm(self, consequence: str, subjects: Iterable[str]) -> None:
        """Return if the user consents, and raise Failure otherwise. Nothing has been changed yet."""

    def applied(self, key: Key | str, action: Action) -> None:
        """Report that a manifest was sent, or was already up to date."""

    def accepted(self, document: Document) -> None:
        """Report that the API accepted a request whose outcome is not waited for."""

    def succeeded(self, key: Key, document: Document | None, seconds: float) -> None:
        """Report that a wait succeeded. There is no document if the resource was deleted."""

    def failed(self, key: Key, error: Failure) -> None:
        """Report that one of several waits failed. The workflow's results also contain the error."""

    def track(self, total: int, title: str) -> AbstractContextManager[Tracker]:
        """Start tracking progress. `title` follows a count, as in "3 of 10 read"."""


@contextmanager
def counting(reporter: Reporter | None, items: Sequence[T], step: StepTitle) -> Iterator[Iterable[T]]:
    """Show the progress of a loop over several items. The loop must not ask the user a question."""
    if reporter is None or len(items) < 2:
        yield items
        return

    def advancing(tracker: Tracker) -> Iterator[T]:
        for item in items:
            yield item
            tracker.advance()

    with reporter.track(len(items), step) as tracker:
        yield advancing(tracker)
