"""The events of a namespace, and of the whole platform, in time order.

They are the items of `history`, read through the table's two indexes. A feed therefore needs no items of its own, and a
table from an earlier release needs no new index.
"""

from collections.abc import Iterator

from osb_platform.model.event_views import FeedEventView
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.table import Due, ItemKey, Table

_PLATFORM = "Event"
"""A shard of the `due` index that the sweeper never reads."""
_END_OF_TIME = 2**53

Entry = tuple[str, FeedEventView | UnreadableItemError | None]


def attributes(namespace: str, event_id: str, now: float, rank: int = 0) -> dict[str, str | int]:
    """Return an event's index attributes. `rank`, which is below 1,000, orders the events of one millisecond."""
    at = _tick(now) + rank
    own = {"listKey": f"{_PLATFORM}#{namespace}", "listSort": f"{at:016d}#{event_id}"} if namespace else {}
    return {"dueShard": _PLATFORM, "dueAt": at, **own}


def _tick(seconds: float) -> int:
    return int(seconds * 1000) * 1000


def of_namespace(
    table: Table, namespace: str, *, since: float, after: str, batch: int, newest_first: bool = False
) -> Iterator[Entry]:
    """Yield a namespace's events, each with its position."""
    oldest = f"{_tick(since):016d}"
    after = after or (str(_END_OF_TIME) if newest_first else oldest)
    while keys := table.listing(f"{_PLATFORM}#{namespace}", after=after, limit=batch, descending=newest_first):
        found = table.get_many(keys)
        for item in found:
            after = str(item.attributes["listSort"])
            if newest_first and after < oldest:
                return
            yield after, _decoded(item.key, item.body)
        if len(keys) < batch or not found:
            return


def of_platform(table: Table, *, since: float, after: str, batch: int, newest_first: bool = False) -> Iterator[Entry]:
    at, _, key = after.partition(" ")
    last = Due(int(at), ItemKey(*key.split(" "))) if at.isdecimal() and key.count(" ") == 1 else None
    since_tick = min(last.at if last and not newest_first else _tick(since), _END_OF_TIME)
    if last and last.at < since_tick:  # DynamoDB refuses a start outside the range
        return
    while page := table.due(_PLATFORM, _END_OF_TIME, batch, last, since=since_tick, descending=newest_first):
        bodies = {item.key: item.body for item in table.get_many([due.key for due in page])}
        for last in page:
            event = _decoded(last.key, bodies[last.key]) if last.key in bodies else None
            yield f"{last.at} {last.key.pk} {last.key.sk}", event
        if len(page) < batch:
            return


def _decoded(key: ItemKey, body: str) -> FeedEventView | UnreadableItemError:
    try:
        return FeedEventView.model_validate_json(body)
    except ValueError:
        return UnreadableItemError(key, "is damaged")
