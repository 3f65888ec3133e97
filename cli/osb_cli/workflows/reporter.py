"""How a workflow tells what is happening, and asks. Its text may be a broker's: a reporter must show it as text."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from osb_cli.client import Failure
from osb_platform.model.names import Key
from osb_platform.model.views import Document

__all__ = ["Action", "Reporter", "Tracker"]

Action = Literal["create", "update", "none"]


class Tracker(Protocol):
    """One stretch of work, over a known number of resources."""

    def show(self, document: Document) -> None:
        """The resource that is being waited for, each time it is read."""

    def advance(self) -> None:
        """One more is done."""


class Reporter(Protocol):
    def result(self, text: str) -> None:
        """Part of the answer that was asked for."""

    def note(self, text: str) -> None:
        """An aside."""

    def warn(self, text: str) -> None:
        """Something may be wrong, and the work goes on."""

    def confirm(self, consequence: str, subjects: Iterable[str]) -> None:
        """Return only with the user's consent; else raise Failure. Nothing has been changed yet."""

    def applied(self, key: Key | str, action: Action) -> None:
        """A manifest was sent, or needed no sending."""

    def accepted(self, document: Document) -> None:
        """The API took a request, and nobody waits for what comes of it."""

    def succeeded(self, key: Key, document: Document | None, seconds: float) -> None:
        """A wait ended well. There is no document once the resource is gone."""

    def failed(self, key: Key, error: Failure) -> None:
        """One of several waits ended badly. The workflow's results have the error too."""

    def track(self, total: int, title: str) -> AbstractContextManager[Tracker]:
        """`title` follows a count, as in "3 of 10 read"."""
