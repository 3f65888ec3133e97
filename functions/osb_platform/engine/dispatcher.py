"""Turns the table's stream into worker invocations, executions and events. Nothing else starts work."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from osb_platform.engine.messages import WorkerInput
from osb_platform.engine.telemetry import Telemetry
from osb_platform.model.names import Key, Kind, Route, member_key
from osb_platform.store.table import UnavailableError
from osb_platform.support.frozen import Frozen

Image = Mapping[str, str | int]

_EVENTS_AT_ONCE = 10


class StreamRecord(Frozen):
    old: Image
    new: Image


class Outlets(Protocol):
    """The AWS services that the dispatcher calls. Each method raises `UnavailableError` when it fails."""

    def invoke(self, worker_input: WorkerInput) -> None:
        """Call the worker, without waiting for it."""

    def start(self, worker_input: WorkerInput) -> None:
        """Start the route's state machine, using the token as the execution's name. Starting it twice does nothing."""

    def publish(self, events: Sequence[tuple[str, str]]) -> None:
        """Publish events, given as pairs of a detail type and a detail."""


def dispatch(records: Sequence[StreamRecord], outlets: Outlets, telemetry: Telemetry) -> int | None:
    """Process a batch of stream records, and return the index of the first one that must be delivered again.

    A failed record does not hold up the others.
    """
    failed: list[int] = []
    for index, record in enumerate(records):
        try:
            for worker_input in _worker_inputs(record):
                (outlets.invoke if worker_input.route is Route.WORKER else outlets.start)(worker_input)
        except UnavailableError as error:
            telemetry.log("A wake could not be delivered", error=str(error))
            failed.append(index)
        except (KeyError, ValueError):  # a retry would fail in the same way, and block the shard
            telemetry.log("An item cannot be read", item=f"{record.new.get('pk')} {record.new.get('sk')}")
            telemetry.measure("UnreadableItems")
    events = [(index, record.new) for index, record in enumerate(records) if "detailType" in record.new]
    for start in range(0, len(events), _EVENTS_AT_ONCE):
        chunk = events[start : start + _EVENTS_AT_ONCE]
        try:
            outlets.publish([(str(image["detailType"]), str(image.get("body", "{}"))) for _, image in chunk])
        except UnavailableError as error:
            telemetry.log("Events could not be published", error=str(error))
            failed.append(chunk[0][0])
    return min(failed, default=None)


def _worker_inputs(record: StreamRecord) -> list[WorkerInput]:
    """Return the work that a stream record starts.

    Stream filters cannot compare the old and new images, so most writes of a busy record reach this function and start
    nothing.
    """
    old, new = record.old, record.new
    woken = "wakeToken" in new and new["wakeToken"] != old.get("wakeToken")
    # The attribute `nudge` names the instance's next binding to wake. Waking the instance wakes that binding again,
    # because an idle binding has no due time that would recover from a lost message.
    wakes_binding = "nudge" in new and (woken or new["nudge"] != old.get("nudge"))
    if not (woken or wakes_binding):
        return []
    key = _key(str(new.get("wakeFor") or f"{new['pk']}#{new['sk']}"))
    inputs = [WorkerInput(key=member_key(key, str(new["nudge"])))] if wakes_binding else []
    if woken:
        route, step, wait = Route(str(new["wakeRoute"])), str(new["wakeStep"]), int(new["wakeWait"])
        is_slot = "wakeFor" in new and route is Route.WORKER
        gate = _key(str(new["pk"]).replace("Gate", Kind.BROKER, 1)) if is_slot else None
        inputs.append(
            WorkerInput(key=key, token=str(new["wakeToken"]), route=route, step=step, wait_seconds=wait, gate=gate)
        )
    return inputs


def _key(text: str) -> Key:
    kind, namespace, name = text.split("#")
    return Key(Kind(kind), namespace, name)
