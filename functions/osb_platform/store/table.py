"""The operations that the platform needs from its table. Reads are consistent unless they use an index."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from osb_platform.support.frozen import Frozen

READ_AT_ONCE = 100
"""The most items that DynamoDB returns from one batch read or one transaction."""


class ItemKey(NamedTuple):
    pk: str
    sk: str


class Due(NamedTuple):
    at: int
    key: ItemKey


class Item(Frozen):
    key: ItemKey
    body: str
    """JSON text, so that users' and brokers' data is not subject to DynamoDB's rules on numbers and nesting."""
    stamp: str = ""
    """Changes with every write of the item. Conditional writes compare it."""
    attributes: Mapping[str, str | int] = field(default_factory=dict)
    """The attributes that the indexes, the stream filters and the dispatcher read."""


class Expect(Enum):
    ABSENT = auto()
    ANYTHING = auto()


class Put(Frozen):
    item: Item
    expect: str | Expect = Expect.ANYTHING


class Delete(Frozen):
    key: ItemKey
    expect: str | Expect = Expect.ANYTHING


class Check(Frozen):
    key: ItemKey
    expect: str | Expect


class Count(Frozen):
    """Add to a counter, provided that the result is at most `most`."""

    key: ItemKey
    delta: int
    most: int | None = None
    body: str = ""
    """If given, it is stored with the counter, to say what is counted."""
    attributes: Mapping[str, str | int] = field(default_factory=dict)
    """Stored with the body."""


Write = Put | Delete | Check | Count


class ConflictError(Exception):
    """Nothing was written. `write` is a write whose condition failed, or None if another transaction conflicted."""

    def __init__(self, write: Write | None = None) -> None:
        super().__init__("the write conflicted with another")
        self.write = write


class UnavailableError(Exception):
    """AWS did not answer, or refused the request. A write may or may not have taken effect."""


class Batch(Frozen):
    items: list[Item]
    more: bool
    """There may be items after the last."""


class Table(Protocol):
    def get(self, key: ItemKey) -> Item | None: ...

    def get_many(self, keys: Sequence[ItemKey]) -> list[Item]:
        """Return the items that exist, in the order of the keys."""

    def get_together(self, keys: Sequence[ItemKey]) -> list[Item]:
        """As `get_many`, but in one transaction: it shows all of a commit or none. At most 100 keys and 4 MB."""

    def query(self, pk: str, *, prefix: str = "", after: str = "", limit: int = 1000) -> Batch: ...

    def commit(self, writes: Sequence[Write]) -> None:
        """Apply all of the writes, or none of them."""

    def write_many(self, writes: Sequence[Put | Delete]) -> None:
        """Apply the writes with no conditions and no transaction."""

    def due(
        self, shard: str, now: int, limit: int, after: Due | None = None, since: int = 0, *, descending: bool = False
    ) -> list[Due]:
        """Query the `due` index, the longest overdue item first, or last with `descending`."""

    def listing(self, group: str, *, after: str, limit: int, descending: bool = False) -> list[ItemKey]:
        """Query the `listing` index, in `listSort` order. Fewer than `limit` results means that there are no more.

        With `descending`, the order is reversed, and `after` must not be empty.
        """


def items(table: Table, pk: str, *, prefix: str = "", after: str = "", batch: int = 1000) -> Iterator[Item]:
    """Yield a partition's items in order. They are read lazily, in batches of increasing size."""
    while True:
        page = table.query(pk, prefix=prefix, after=after, limit=batch)
        yield from page.items
        if not (page.more and page.items):
            return
        after, batch = page.items[-1].key.sk, max(batch, min(4 * batch, 1000))
