"""Upgrades the records that nothing would otherwise read, and that an upgrade on read therefore misses.

After a deployment, the sweeper runs each pass below once, and stores the records that the pass selects again. An item
records the progress of each pass.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from osb_platform.model.names import Key, Kind
from osb_platform.model.resource import Instance, Resource
from osb_platform.store.records import Records, position
from osb_platform.store.table import Item, ItemKey, Put, Table

_DONE = "done"
_BATCH = 100
_LONGEST_GAP = 300
"""In seconds. The sweeper runs every minute."""


class _Pass(NamedTuple):
    name: str
    kind: Kind
    selects: Callable[[Resource], object]
    wakes: bool = True
    delay: int = 0
    """The seconds from the first sweep after the deployment until the pass starts."""

    @property
    def key(self) -> ItemKey:
        return ItemKey("Upgrade", self.name)


class Outdated(NamedTuple):
    key: Key
    needs_wake: bool


_PASSES = (
    # Format 1 gave no due time to a binding that is not retrievable, since it had no daily check.
    _Pass("2", Kind.BINDING, lambda binding: binding.wake is None and binding.current and binding.wanted),
    # Format 2 did not tell an instance whether a binding that is not at the broker is protected.
    _Pass("3#bindings", Kind.BINDING, lambda binding: not (binding.external_ids or binding.deletion)),
    # Format 2 gave no due time to a timer under deletion protection.
    _Pass("3#instances", Kind.INSTANCE, lambda instance: isinstance(instance, Instance) and instance.timer),
    # Format 2 gave no due time to an instance that is not retrievable, whose input secrets are now checked daily.
    _Pass("3#inputs", Kind.INSTANCE, lambda instance: instance.wake is None and instance.spec.parameters_from),
    # Format 2 kept no counts by plan. Storing an instance counts it, but also makes it unreadable to the earlier
    # release. The pass therefore waits until that release's workers have ended, and CloudFormation cannot roll back.
    _Pass(
        "3#counts",
        Kind.INSTANCE,
        lambda each: isinstance(each, Instance) and not each.counted_as,
        wakes=False,
        delay=3600,
    ),
)


class Upgrades:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._unfinished = list(_PASSES)

    def outdated(self, now: float) -> Iterator[Outdated]:
        """Yield the records that must be stored again.

        The caller must store each one before taking the next. If it stops early, a later call continues from there.
        """
        for each in list(self._unfinished):
            progress = self._table.get(each.key)
            is_waiting = "startsAt" in progress.attributes if progress else each.delay > 0
            if not is_waiting or self._record_wait(each, progress, now) <= now:
                yield from self._continue(each, progress.body if progress else "")
                self._unfinished.remove(each)

    def _record_wait(self, upgrade: _Pass, progress: Item | None, now: float) -> int:
        """Record this sweep, and return the time at which the pass starts.

        A gap between sweeps may mean that the deployment was rolled back and then repeated, so the wait starts again.
        """
        starts_at = int(now + upgrade.delay)
        if progress and now - int(progress.attributes.get("sweptAt", 0)) <= _LONGEST_GAP:
            starts_at = int(progress.attributes["startsAt"])
        self._table.commit([Put(Item(upgrade.key, "", attributes={"startsAt": starts_at, "sweptAt": int(now)}))])
        return starts_at

    def _continue(self, upgrade: _Pass, after: str) -> Iterator[Outdated]:
        if after == _DONE:
            return
        records = Records(self._table).listed(upgrade.kind, None, after=after, batch=_BATCH)
        for count, record in enumerate((each for each in records if isinstance(each, Resource)), 1):
            if upgrade.selects(record):
                yield Outdated(record.key, upgrade.wakes)
            if count % _BATCH == 0:
                self._table.commit([Put(Item(upgrade.key, position(record.key)))])
        self._table.commit([Put(Item(upgrade.key, _DONE))])
