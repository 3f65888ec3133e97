"""DELETE, and the actions that are POSTed to a resource. Each is accepted here and carried out by the worker."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import CascadeQuery, ConfirmQuery, DeleteQuery, Query, RotateQuery
from osb_platform.api.presenter import Presenter
from osb_platform.api.problems import ProblemError
from osb_platform.lifecycle import intents
from osb_platform.model.names import Kind, ProblemCode
from osb_platform.model.record import Broker, Deletion, Record
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.store.records import Change, instances_of_broker
from osb_platform.store.table import ConflictError, Count

R = TypeVar("R", bound=Record)


def _act(
    api: Api, request: ApiRequest[Query], kind: type[R], what: str, intent: Callable[[R, Instance | None], Record]
) -> ApiResponse:
    """`intent` is given the record and, for a binding, its instance."""

    def attempt() -> Record:
        record = api.existing(kind, request.key)
        instance = api.instance_of(record)
        after = intent(record, instance)
        return record if after is record else api.submit(Change(before=record, after=after, instance=instance), what)

    return ApiResponse(202, Presenter(api).document(api.transact(attempt)))


def delete(api: Api, request: ApiRequest[DeleteQuery]) -> ApiResponse:
    query = request.query
    deletion = Deletion(at=api.runtime.now(), caller=request.caller, interrupt=query.interrupt, cascade=query.cascade)
    if request.kind is Kind.BROKER:
        return ApiResponse(202, Presenter(api).document(api.transact(lambda: _delete_broker(api, request, deletion))))
    return _act(api, request, Resource, "Deletion was requested.", lambda record, _: intents.delete(record, deletion))


def _delete_broker(api: Api, request: ApiRequest[Query], deletion: Deletion) -> Broker:
    broker = api.existing(Broker, request.key)
    if broker.deletion:
        return broker
    unused = Count(instances_of_broker(broker.key), 0, most=0)
    try:
        change = Change(before=broker, after=intents.deleted(broker, deletion), guards=[unused])
        return api.submit(change, "Deletion was requested.")
    except ConflictError as error:
        if error.write == unused:
            way_out = f"delete them first (list them with broker={broker.key.name})"
            raise ProblemError(ProblemCode.HAS_INSTANCES, f"{broker.key} has instances; {way_out}") from None
        raise


def abandon(api: Api, request: ApiRequest[CascadeQuery]) -> ApiResponse:
    deletion = Deletion(at=api.runtime.now(), caller=request.caller, cascade=request.query.cascade, abandon=True)
    return _act(api, request, Resource, "Abandoned.", lambda record, _: intents.delete(record, deletion))


def cancel_deletion(api: Api, request: ApiRequest[ConfirmQuery]) -> ApiResponse:
    def cancel(record: Resource, instance: Instance | None) -> Resource:
        plan = api.applied_plan(instance or record)
        if instance:
            intents.require_staying(instance, record.key.namespace)
        retrievable = record.retrievable(plan)
        return intents.cancel_deletion(record, request.caller, retrievable=retrievable, confirm=request.query.confirm)

    return _act(api, request, Resource, "The deletion was cancelled.", cancel)


def retry(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    return _act(
        api, request, Resource, "A retry was requested.", lambda record, _: intents.retry(record, request.caller)
    )


def check(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    return _act(
        api, request, Resource, "A check was requested.", lambda record, _: intents.check(record, request.caller)
    )


def sync(api: Api, request: ApiRequest[ConfirmQuery]) -> ApiResponse:
    confirm = request.query.confirm

    def ask(broker: Broker, _: Instance | None) -> Broker:
        intents.require_not_deleted(broker)
        confirmed = replace(broker, verified_url=broker.spec.url, validator=None) if confirm else broker
        return intents.raised(confirmed, request.caller)

    return _act(api, request, Broker, f"A relist was requested{', and the URL confirmed' if confirm else ''}.", ask)


def cancel_update(api: Api, request: ApiRequest[ConfirmQuery]) -> ApiResponse:
    def cancel(instance: Instance, _: Instance | None) -> Resource:
        return intents.cancel_update(
            instance, api.applied_plan(instance), request.caller, confirm=request.query.confirm
        )

    return _act(api, request, Instance, "The update was cancelled.", cancel)


def upgrade(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    def ask(instance: Instance, _: Instance | None) -> Resource:
        return intents.upgrade(instance, api.applied_plan(instance), request.caller)

    return _act(api, request, Instance, "An upgrade was requested.", ask)


def rotate(api: Api, request: ApiRequest[RotateQuery]) -> ApiResponse:
    def ask(binding: Binding, instance: Instance | None) -> Resource:
        assert instance is not None
        intents.require_staying(instance, binding.key.namespace)
        return intents.rotate(binding, request.caller, request.query.overlap_seconds)

    return _act(api, request, Binding, "A rotation was requested.", ask)


def retire(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    what = "Retiring the predecessors was requested."
    return _act(api, request, Binding, what, lambda binding, _: intents.retire(binding, request.caller))
