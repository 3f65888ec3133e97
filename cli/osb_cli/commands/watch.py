"""`--watch`: polls the API and prints what has changed."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from osb_cli.client import Unreachable
from osb_cli.commands import lookup
from osb_cli.commands.session import Session
from osb_cli.display.rows import Row, cells, event_row, resource_row
from osb_cli.display.screen import styled
from osb_cli.documents import key_of
from osb_cli.resources import Resource, poll_interval
from osb_platform.model.views import Document, FeedEventView

T = TypeVar("T")

_INDEX_LAG = timedelta(minutes=1)
"""An event may enter the feed after later ones, so each read goes back this far."""
_REST, _LONGEST_REST = 3, 60
"""A long list is read less often: the pause is this many times as long as the read, up to this many seconds."""


def watch_events(session: Session, resource: Resource[Any]) -> None:
    stream = _Stream(session)
    seen: set[str] = set()
    for events in _polled(session, lambda: list(resource.events())):
        stream.add([(event, event_row(event)) for event in events if event.id not in seen])
        seen.update(event.id for event in events)


def watch_feed(
    session: Session,
    read: Callable[[datetime], list[FeedEventView]],
    since: datetime,
    row: Callable[[FeedEventView], Row],
) -> None:
    def recent() -> list[FeedEventView]:
        return read(since)

    stream, seen = _Stream(session), set[str]()
    for events in _polled(session, recent):
        stream.add([(event, row(event)) for event in events if event.id not in seen])
        seen = {event.id for event in events}
        since = max([since, *(event.time - _INDEX_LAG for event in events)])


def watch_resources(session: Session, read: Callable[[], list[Document]], with_namespace: bool) -> None:
    def row(document: Document, gone: bool = False) -> Row:
        full = resource_row(document, with_namespace)
        key = key_of(document)
        return {
            "time": styled(time.strftime("%H:%M:%S"), "dim"),
            "resource": str(key)
            if with_namespace or key != session.key(key.kind, key.name)
            else f"{key.kind.lower()} {key.name}",
            "phase": styled("Deleted", "dim") if gone else full["phase"],
            "notes": "" if gone else full["notes"],
        }

    def compared(document: Document) -> object:
        """Return the value to compare between polls.

        In text output that is only the row, so a change of `nextAttemptAt` prints nothing.
        """
        return [str(cell) for cell in row(document).values()][1:] if session.screen.for_people else document

    stream = _Stream(session)
    known: dict[str, Document] = {}
    for documents in _polled(session, read):
        now = {document.metadata.uid: document for document in documents}
        left = [one for uid, one in known.items() if uid not in now]
        # A resource that left the list may still exist, and only have stopped matching the filter.
        after = [(one, lookup.handle(session, one).find()) for one in left]
        stream.add(
            [
                (still, row(still))
                if still and still.metadata.uid == one.metadata.uid
                else (one.model_dump(mode="json") | {"deleted": True}, row(one, gone=True))
                for one, still in after
            ]
            + [(one, row(one)) for uid, one in now.items() if uid not in known or compared(known[uid]) != compared(one)]
        )
        known = now


def _polled(session: Session, read: Callable[[], T]) -> Iterator[T]:
    started = time.monotonic()
    last = read()
    changed = time.monotonic()
    took = changed - started
    while True:
        yield last
        time.sleep(max(poll_interval(time.monotonic() - changed), 0.5, min(_REST * took, _LONGEST_REST)))
        started = time.monotonic()
        try:
            latest = read()
        except Unreachable as error:
            session.screen.warn(f"{error}; still watching")
            continue
        took = time.monotonic() - started
        if latest != last:
            last, changed = latest, time.monotonic()


class _Stream:
    """A table that grows downwards, or one document after another."""

    def __init__(self, session: Session) -> None:
        self._screen = session.screen
        self._widths: list[int] = []

    def add(self, entries: Sequence[tuple[Any, Row]]) -> None:
        if not self._screen.for_people:
            for item, _ in entries:
                self._screen.data(item, streaming=True)
        elif rows := [row for _, row in entries]:
            header = [] if self._widths else list(rows[0])
            roomy = self._widths or [len("Mitigating") if title == "phase" else 0 for title in header]
            self._widths = self._screen.table(cells(rows), header, at_least=roomy)
