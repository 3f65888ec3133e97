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


class _Pass(NamedTuple):
    name: str
    kind: Kind
    selects: Callable[[Resource], object]
    wakes: bool = True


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
    # Format 2 kept no counts by plan. Storing an instance counts it.
    _Pass("3#counts", Kind.INSTANCE, lambda each: isinstance(each, Instance) and not each.counted_as, wakes=False),
)


class Upgrades:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._done = False

    def outdated(self) -> Iterator[Outdated]:
        """Yield the records that must be stored again.

        The caller must store each one before taking the next. If it stops early, a later call continues from there.
        """
        for each in () if self._done else _PASSES:
            yield from self._continue(each)
        self._done = True

    def _continue(self, upgrade: _Pass) -> Iterator[Outdated]:
        key = ItemKey("Upgrade", upgrade.name)
        progress = self._table.get(key)
        if progress and progress.body == _DONE:
            return
        records = Records(self._table).listed(upgrade.kind, None, after=progress.body if progress else "", batch=_BATCH)
        for count, record in enumerate((each for each in records if isinstance(each, Resource)), 1):
            if upgrade.selects(record):
                yield Outdated(record.key, upgrade.wakes)
            if count % _BATCH == 0:
                self._table.commit([Put(Item(key, position(record.key)))])
        self._table.commit([Put(Item(key, _DONE))])
