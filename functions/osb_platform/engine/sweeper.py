"""Gives every overdue record a new wake token, so that a lost message only delays work."""

from collections.abc import Callable, Sequence

from osb_platform.engine.messages import WorkerInput
from osb_platform.engine.telemetry import Telemetry
from osb_platform.lifecycle import schedule
from osb_platform.lifecycle.context import Moment
from osb_platform.lifecycle.operations import relist, roster
from osb_platform.lifecycle.reporting.events import Event
from osb_platform.model.names import EVENT_DELIVERED, Key
from osb_platform.model.record import Broker, Record
from osb_platform.model.resource import Instance
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.records import DUE_SHARDS, Change, Records, key_of
from osb_platform.store.table import ConflictError, Due, UnavailableError
from osb_platform.store.upgrades import Upgrades
from osb_platform.support.runtime import Runtime

_PAGE = 100
_TRIES = 5


class Sweeper:
    def __init__(self, records: Records, runtime: Runtime, telemetry: Telemetry) -> None:
        self._records = records
        self._runtime = runtime
        self._telemetry = telemetry

    def sweep(self, until: float) -> None:
        """Wake overdue records.

        Shards are read in rotation, one page at a time, so that a backlog or a run of bad items in one shard cannot
        starve the others.
        """
        now, failures = self._runtime.now(), list[UnavailableError]()
        pages: list[tuple[str, Due | None]] = [(shard, None) for shard in DUE_SHARDS]
        rescues, unreadable, longest = 0, 0, 0.0
        while pages and self._runtime.now() < until:
            shard, after = pages.pop(0)
            try:
                page = self._records.overdue(shard, now, _PAGE, after)
            except UnavailableError as error:
                failures.append(error)
                continue
            for due in page:
                try:
                    record = self._rescue(key_of(due.key), now)
                except (ConflictError, UnavailableError, UnreadableItemError) as error:  # left to the next sweep
                    self._telemetry.log("A record could not be woken", item=" ".join(due.key), error=str(error))
                    unreadable += isinstance(error, UnreadableItemError)
                    continue
                if record and record.wake:
                    rescues += record.wake.token is not None
                    longest = max(longest, now - record.wake.due)
            if len(page) == _PAGE:
                pages.append((shard, page[-1]))
        self._telemetry.measure("Rescues", rescues)
        self._telemetry.measure("OverdueSeconds", longest, "Seconds")
        if unreadable:
            self._telemetry.measure("UnreadableItems", unreadable)
        if failures:  # raised last, so that a failure in one shard does not stop the others from being swept
            raise failures[0]

    def catch_up(self, upgrades: Upgrades, until: float) -> None:
        for key, needs_wake in upgrades.outdated(self._runtime.now()):
            self._wake(key, schedule.wake_now if needs_wake else lambda record, _: record)
            if self._runtime.now() >= until:
                return

    def _rescue(self, key: Key, now: float) -> Record | None:
        """Wake a record that the index lists as overdue. The index may be stale, so the record itself is checked."""
        return self._wake(
            key, lambda record, moment: schedule.rescue(record, moment) if _overdue(record, now) else None
        )

    def execution_ended(self, worker_input: WorkerInput) -> None:
        """Wake the record of a failed or stopped execution.

        If later executions fail too, a doubling due time paces them.
        """

        def rescue(record: Record, moment: Moment) -> Record | None:
            wake = record.wake
            return (
                schedule.rescue(record, moment)
                if wake and wake.token == worker_input.token and not wake.rescues
                else None
            )

        self._wake(worker_input.key, rescue)

    def reconcile(self, key: Key) -> bool:
        """Wake a record now, and return whether it exists."""

        def wake(record: Record, moment: Moment) -> Record:
            return relist.requested(record, moment) if isinstance(record, Broker) else schedule.wake_now(record, moment)

        return self._wake(key, wake) is not None

    def acknowledge(self, key: Key) -> None:
        """Record in a self-test's history that its event came through the bus. `osb doctor` reads that history."""

        def unchanged(record: Record, _: Moment) -> Record | None:
            return record if isinstance(record, Instance) and record.is_self_test else None

        self._wake(key, unchanged, [Event(EVENT_DELIVERED, "An event has come back from the bus.")])

    def _wake(
        self, key: Key, change: Callable[[Record, Moment], Record | None], events: Sequence[Event] = ()
    ) -> Record | None:
        """Apply a change to a record. Return the record as it was before, if it was changed."""
        attempt = 0
        while True:
            record, moment = self._records.find(Record, key), Moment(self._runtime.now(), self._runtime.random_id())
            if record is None or (woken := change(record, moment)) is None:
                return None
            try:
                self._records.save(Change(before=record, after=woken, events=events), moment)
            except ConflictError:
                if (attempt := attempt + 1) == _TRIES:
                    raise
                self._runtime.back_off(attempt)
            else:
                return record


def _overdue(record: Record, now: float) -> bool:
    """Whether the record needs a wake. That includes an instance with a next binding, which its wake also wakes."""
    has_next_binding = isinstance(record, Instance) and roster.next_to_wake(record) is not None
    return has_next_binding or (record.wake is not None and record.wake.due <= now)
