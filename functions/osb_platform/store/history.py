"""A resource's events. They are stored under the resource's name, so they outlive its record."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from osb_platform.lifecycle.gate import health
from osb_platform.lifecycle.reporting.events import REQUESTED, Event
from osb_platform.model.event_views import EventView, FeedEventView
from osb_platform.model.names import SELF_TEST_EVENT, EventType, Key, Kind
from osb_platform.model.record import Record
from osb_platform.model.resource import Resource
from osb_platform.model.specs import DAY
from osb_platform.store import feed
from osb_platform.store.formats import FORMAT_VERSION, UnreadableItemError
from osb_platform.store.table import Item, ItemKey, Table, items

KEPT_FOR = 30 * DAY


def _partition(key: Key) -> str:
    return f"History#{key.kind}#{key.namespace}#{key.name}"


def _detail_type(record: Record, event: Event) -> str | None:
    if isinstance(record, Resource) and record.is_self_test:
        return SELF_TEST_EVENT if event.type == REQUESTED and record.key.kind is Kind.INSTANCE else None
    return event.type if isinstance(event.type, EventType) else None


def entries(record: Record, events: Sequence[Event], now: float) -> Iterator[Item]:
    """Build the items for events. Each body is an `EventView`. The dispatcher publishes those with a `detailType`."""
    for index, event in enumerate(events):
        detail = EventView(
            id=f"{record.uid}-{record.version}-{index}",
            time=datetime.fromtimestamp(now, UTC),
            type=event.type,
            kind=record.key.kind,
            namespace=record.key.namespace or None,
            name=record.key.name,
            uid=record.uid,
            generation=record.generation,
            phase=record.phase,
            reason=health.shown(record).reason,
            message=event.message,
            caller=event.caller or record.caller.arn,
        )
        attributes: dict[str, str | int] = {"format": FORMAT_VERSION, "expires": int(now + KEPT_FOR)}
        attributes |= feed.attributes(record.key.namespace, detail.id, now, record.version % 100 * 10 + min(index, 9))
        if detail_type := _detail_type(record, event):
            attributes["detailType"] = detail_type
        # The record's version orders its events exactly. The clocks of different functions might not.
        order = f"{int(record.created_at * 1000):015d}#{record.uid}#{record.version:010d}#{index:02d}"
        yield Item(ItemKey(_partition(record.key), order), detail.model_dump_json(), attributes=attributes)


def policy_entry(namespace: str, message: str, caller: str, event_id: str, now: float) -> Item:
    """Build the item for a change of a policy. Only the feeds show it."""
    detail = FeedEventView(
        id=event_id,
        time=datetime.fromtimestamp(now, UTC),
        type="PolicyChanged",
        kind="Policy",
        namespace=namespace or None,
        name=namespace or "default",
        message=message,
        caller=caller,
    )
    kept = {"format": FORMAT_VERSION, "expires": int(now + KEPT_FOR), **feed.attributes(namespace, event_id, now)}
    return Item(ItemKey(f"History#Policy#{namespace}", event_id), detail.model_dump_json(), attributes=kept)


def read(
    table: Table, key: Key, *, after: str, batch: int, now: float
) -> Iterator[tuple[str, EventView | UnreadableItemError]]:
    """Yield a resource's events, oldest first, each with its position. DynamoDB takes days to remove expired items."""
    for item in items(table, _partition(key), after=after, batch=batch):
        try:
            if int(item.attributes["expires"]) > now:
                yield item.key.sk, EventView.model_validate_json(item.body)
        except (KeyError, ValueError):
            yield item.key.sk, UnreadableItemError(item.key, "is damaged")
