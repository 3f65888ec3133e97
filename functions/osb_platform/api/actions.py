"""DELETE, and the actions that are POSTed to a resource. Each is accepted here and carried out by the worker."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from osb_platform.api import admission, writes
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import CascadeQuery, ConfirmQuery, DeleteQuery, RotateQuery, WriteQuery
from osb_platform.api.problems import invalid
from osb_platform.lifecycle.edits import intents, timers
from osb_platform.lifecycle.operations import roster
from osb_platform.lifecycle.reporting.events import Event
from osb_platform.model.names import EventType, Kind
from osb_platform.model.record import Broker, Deletion, Record
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.store.counts import instances_of_broker
from osb_platform.store.records import Change
from osb_platform.store.table import Count

R = TypeVar("R", bound=Record)


def _act(
    api: Api,
    request: ApiRequest[WriteQuery],
    kind: type[R],
    what: str | Callable[[Record], str],
    intent: Callable[[R, Instance | None], Record | Change[Any]],
    *,
    repeats_a_request: bool = False,
) -> ApiResponse:
    """Store a user's requested action.

    `intent` receives the record and, for a binding, its instance. The event's message, `what`, may depend on the
    result.
    """

    def attempt() -> ApiResponse:
        record = api.existing(kind, request.key)
        instance = api.instance_of(record)
        after = intent(record, instance)
        change = after if isinstance(after, Change) else Change(before=record, after=after, instance=instance)
        message = what(change.after) if callable(what) else what
        return writes.commit(api, request, change, message, 202, repeats_a_request=repeats_a_request)

    return api.transact(attempt)


def delete(api: Api, request: ApiRequest[DeleteQuery]) -> ApiResponse:
    query = request.query
    deletion = Deletion(at=request.at, caller=request.caller, interrupt=query.interrupt, cascade=query.cascade)
    if query.instances_deleted and not query.dry_run:
        raise invalid("instancesDeleted", "is for dry runs only")
    if query.after_seconds:
        return api.transact(lambda: _delete_later(api, request, deletion))
    if request.kind is Kind.BROKER:
        return api.transact(lambda: _delete_broker(api, request, deletion))

    def ask(record: Resource, instance: Instance | None) -> Resource:
        if instance:
            intents.require_not_abandoned(instance)
        return intents.delete(record, deletion)

    return _act(api, request, Resource, "Deletion was requested.", ask)


def _delete_later(api: Api, request: ApiRequest[DeleteQuery], deletion: Deletion) -> ApiResponse:
    if request.kind is not Kind.INSTANCE:
        raise invalid("afterSeconds", "is for instances; a binding or a broker has no recovery window")
    if deletion.interrupt:
        raise invalid("afterSeconds", "cannot be combined with interrupt, which deletes at once")
    instance = api.existing(Instance, request.key)
    after = intents.delete_later(instance, deletion, request.query.after_seconds)
    history = [] if after.deletion else [Event(EventType.DELETION_SCHEDULED, timers.recovery_message(after))]
    change = Change(before=instance, after=after, events=history)
    return writes.commit(api, request, change, "Deletion was requested.", 202)


def _delete_broker(api: Api, request: ApiRequest[DeleteQuery], deletion: Deletion) -> ApiResponse:
    broker = api.existing(Broker, request.key)
    after = broker if broker.deletion else intents.deleted(broker, deletion)
    is_empty = Count(instances_of_broker(broker.key), 0, most=0)
    change = Change(before=broker, after=after, guards=[] if request.query.instances_deleted else [is_empty])
    return writes.commit(api, request, change, "Deletion was requested.", 202)


def abandon(api: Api, request: ApiRequest[CascadeQuery]) -> ApiResponse:
    deletion = Deletion(at=request.at, caller=request.caller, cascade=request.query.cascade, abandon=True)
    return _act(api, request, Resource, "Abandoned.", lambda record, _: intents.delete(record, deletion))


def cancel_deletion(api: Api, request: ApiRequest[ConfirmQuery]) -> ApiResponse:
    def cancel(record: Resource, instance: Instance | None) -> Resource:
        plan = api.applied_plan(instance or record)
        if instance:
            intents.require_staying(instance, record.key.namespace)
        retrievable = record.retrievable(plan)
        return intents.cancel_deletion(record, request.caller, retrievable=retrievable, confirm=request.query.confirm)

    def outcome(record: Record) -> str:
        gone = roster.lost_to_cascade(record) if isinstance(record, Instance) else []
        return "The deletion was cancelled." + (
            f" These bindings are already gone: {roster.summary(gone)}." if gone else ""
        )

    return _act(api, request, Resource, outcome, cancel)


def renew(api: Api, request: ApiRequest[WriteQuery]) -> ApiResponse:
    what = "The time to live was started again."
    return _act(api, request, Instance, what, lambda instance, _: intents.renew(instance, request.caller, request.at))


def retry(api: Api, request: ApiRequest[ConfirmQuery]) -> ApiResponse:
    def ask(record: Resource, _: Instance | None) -> Resource | Change[Instance]:
        retried = intents.retry(record, request.caller, confirm=request.query.confirm)
        if isinstance(record, Instance) and isinstance(retried, Instance):
            return admission.on_returned_plan(api, record, retried)
        return retried

    return _act(api, request, Resource, "A retry was requested.", ask, repeats_a_request=True)


def check(api: Api, request: ApiRequest[WriteQuery]) -> ApiResponse:
    def ask(record: Resource, _: Instance | None) -> Resource:
        return intents.check(record, request.caller, api.moment().now)

    return _act(api, request, Resource, "A check was requested.", ask)


def sync(api: Api, request: ApiRequest[ConfirmQuery]) -> ApiResponse:
    confirm = request.query.confirm

    def ask(broker: Broker, _: Instance | None) -> Broker:
        intents.require_not_deleted(broker)
        confirmed = replace(broker, verified_url=broker.spec.url, validator=None) if confirm else broker
        return intents.next_generation(confirmed, request.caller)

    return _act(api, request, Broker, f"A relist was requested{', and the URL confirmed' if confirm else ''}.", ask)


def cancel_update(api: Api, request: ApiRequest[ConfirmQuery]) -> ApiResponse:
    def cancel(instance: Instance, _: Instance | None) -> Resource:
        return intents.cancel_update(
            instance, api.applied_plan(instance), request.caller, confirm=request.query.confirm
        )

    return _act(api, request, Instance, "The update was cancelled.", cancel)


def upgrade(api: Api, request: ApiRequest[WriteQuery]) -> ApiResponse:
    def ask(instance: Instance, _: Instance | None) -> Resource:
        return intents.upgrade(instance, api.applied_plan(instance), request.caller)

    return _act(api, request, Instance, "An upgrade was requested.", ask)


def rotate(api: Api, request: ApiRequest[RotateQuery]) -> ApiResponse:
    def ask(binding: Binding, instance: Instance | None) -> Resource:
        assert instance is not None
        intents.require_staying(instance, binding.key.namespace)
        return intents.rotate(binding, request.caller, request.query.overlap_seconds)

    return _act(api, request, Binding, "A rotation was requested.", ask)


def retire(api: Api, request: ApiRequest[WriteQuery]) -> ApiResponse:
    what = "Retiring the predecessors was requested."
    return _act(api, request, Binding, what, lambda binding, _: intents.retire(binding, request.caller))
