"""The table of routes. The router and the OpenAPI document are both built from it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_origin

from pydantic import BaseModel

from osb_platform.api import (
    actions,
    administration,
    adoptions,
    documents,
    feed,
    inputs,
    lists,
    marketplace,
    reader_dry_runs,
    sharing,
    usage,
)
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.problems import invalid, validated
from osb_platform.model import views
from osb_platform.model.adoption import Adoption
from osb_platform.model.names import Kind
from osb_platform.model.record import Caller
from osb_platform.model.specs import Policy
from osb_platform.support.frozen import Frozen

ModelType = type[BaseModel]


class ApiRoute(Frozen):
    method: str
    path: str
    summary: str
    handler: Callable[[Api, ApiRequest[Any]], ApiResponse]
    answers: tuple[ModelType, ...]
    """The response models. There is more than one if the kind depends on the request."""
    statuses: tuple[int, ...] = (200,)
    query: type[inputs.Query] = inputs.Query
    body: ModelType | None = None
    paged: bool = False
    kind: Kind = Kind.BROKER

    def serve(
        self, api: Api, caller: Caller, names: Mapping[str, str], query: Mapping[str, list[str]], body: bytes
    ) -> ApiResponse:
        path = validated(inputs.PathParameters, names)
        repeatable = {field.alias for field in self.query.model_fields.values() if get_origin(field.annotation) is list}
        for name, values in query.items():
            if name not in repeatable and len(set(values)) > 1:
                raise invalid(name, "is given twice, and differently")
        single = {name: values if name in repeatable else values[-1] for name, values in query.items() if values}
        if not self.body:
            inputs.refuse_body(body)
        arrived_at = api.runtime.now()
        request = ApiRequest(
            caller=caller,
            at=arrived_at,
            elapsed=lambda: api.runtime.now() - arrived_at,
            kind=self.kind,
            namespace=path.ns or "",
            name=path.name or "",
            query=validated(self.query, single),
            body=inputs.read_body(body) if self.body else None,
            listing=self.path.format(**names),
        )
        return self.handler(api, request)


_VIEWS: dict[Kind, ModelType] = {
    Kind.BROKER: views.BrokerView,
    Kind.INSTANCE: views.InstanceView,
    Kind.BINDING: views.BindingView,
}
_Action = tuple[str, str, Callable[[Api, ApiRequest[Any]], ApiResponse], type[inputs.Query]]
_RESOURCE_ACTIONS: tuple[_Action, ...] = (
    ("retry", "Try again now", actions.retry, inputs.ConfirmQuery),
    (
        "cancel-deletion",
        "End its timers, and cancel a delete that was refused or never sent",
        actions.cancel_deletion,
        inputs.ConfirmQuery,
    ),
    ("abandon", "Remove the record and leave the broker alone", actions.abandon, inputs.CascadeQuery),
    ("check", "Run the daily check now", actions.check, inputs.WriteQuery),
)
_ACTIONS: dict[Kind, tuple[_Action, ...]] = {
    Kind.BROKER: (
        ("sync", "Relist the catalog", actions.sync, inputs.ConfirmQuery),
        ("retry", "Relist the catalog", actions.sync, inputs.ConfirmQuery),
    ),
    Kind.INSTANCE: (
        *_RESOURCE_ACTIONS,
        ("renew", "Restart the time to live", actions.renew, inputs.WriteQuery),
        ("upgrade", "Apply the plan's maintenance_info", actions.upgrade, inputs.WriteQuery),
        (
            "cancel-update",
            "Put the applied plan and parameters back in the spec",
            actions.cancel_update,
            inputs.ConfirmQuery,
        ),
    ),
    Kind.BINDING: (
        *_RESOURCE_ACTIONS,
        ("rotate", "Replace the credentials", actions.rotate, inputs.RotateQuery),
        ("retire", "Unbind the predecessors now", actions.retire, inputs.WriteQuery),
    ),
}


def _listing(kind: Kind, path: str, *, across: bool = False) -> ApiRoute:
    summary = f"List {kind.lower()}s{' across namespaces' if across else ''}"
    handler = lists.list_across_namespaces if across else lists.list_in_scope
    return ApiRoute("GET", path, summary, handler, (_VIEWS[kind],), query=inputs.ListQuery, paged=True, kind=kind)


def _collection(kind: Kind, path: str) -> Iterator[ApiRoute]:
    one, view, body, noun = f"{path}/{{name}}", (_VIEWS[kind],), documents.INPUTS[kind], kind.lower()
    yield _listing(kind, path)
    yield ApiRoute("GET", one, f"Read the {noun}", documents.get, view, kind=kind)
    yield ApiRoute(
        "PUT", one, f"Create or replace the {noun}", documents.put, view, (200, 201), inputs.EditQuery, body, kind=kind
    )
    yield ApiRoute(
        "PATCH",
        one,
        f"Merge changes into the {noun}",
        documents.patch,
        view,
        (200,),
        inputs.EditQuery,
        body,
        kind=kind,
    )
    yield ApiRoute("DELETE", one, f"Delete the {noun}", actions.delete, view, (202,), inputs.DeleteQuery, kind=kind)
    yield ApiRoute(
        "GET",
        f"{one}/dry-run",
        "Try a PUT, a PATCH or a DELETE, with only the right to read",
        reader_dry_runs.dry_run,
        view,
        query=inputs.ReaderDryRunQuery,
        kind=kind,
    )
    history = (views.EventView,)
    yield ApiRoute(
        "GET",
        f"{one}/events",
        "Read its history",
        documents.events,
        history,
        query=inputs.PageQuery,
        paged=True,
        kind=kind,
    )
    for verb, summary, handler, query in _ACTIONS[kind]:
        yield ApiRoute("POST", f"{one}/{verb}", summary, handler, view, (202,), query, kind=kind)


def _policy(path: str, whose: str) -> Iterator[ApiRoute]:
    view = (views.PolicyView,)
    yield ApiRoute("GET", path, f"Read {whose}", administration.get_policy, view)
    yield ApiRoute("PUT", path, f"Set {whose}", administration.put_policy, view, (200, 201), inputs.WriteQuery, Policy)
    yield ApiRoute("DELETE", path, f"Remove {whose}", administration.delete_policy, view, (200, 204), inputs.WriteQuery)


def _catalog(noun: str, handler: Callable[[Api, ApiRequest[Any]], ApiResponse], view: ModelType) -> ApiRoute:
    summary = f"List the {noun} that the namespace may use"
    return ApiRoute(
        "GET", f"/v1/namespaces/{{ns}}/{noun}", summary, handler, (view,), query=inputs.CatalogQuery, paged=True
    )


def _paged(
    path: str,
    summary: str,
    handler: Callable[[Api, ApiRequest[Any]], ApiResponse],
    view: ModelType,
    query: type[inputs.PageQuery] = inputs.PageQuery,
) -> ApiRoute:
    return ApiRoute("GET", path, summary, handler, (view,), query=query, paged=True)


ROUTES: tuple[ApiRoute, ...] = (
    *_collection(Kind.INSTANCE, "/v1/namespaces/{ns}/instances"),
    *_collection(Kind.BINDING, "/v1/namespaces/{ns}/bindings"),
    *_collection(Kind.BROKER, "/v1/namespaces/{ns}/brokers"),
    *_collection(Kind.BROKER, "/v1/brokers"),
    _catalog("offerings", marketplace.list_offerings, views.OfferingView),
    _catalog("plans", marketplace.list_plans, views.PlanView),
    _paged(
        "/v1/namespaces/{ns}/broker-health",
        "List the health of the brokers that the namespace may use",
        marketplace.list_broker_health,
        views.BrokerHealthView,
    ),
    _paged(
        "/v1/namespaces/{ns}/shared-instances",
        "List what is shared with the namespace",
        sharing.list_shared,
        views.SharedInstanceView,
    ),
    _paged(
        "/v1/namespaces/{ns}/secrets",
        "List the names of its input secrets",
        administration.list_secrets,
        views.SecretView,
    ),
    _paged(
        "/v1/secrets", "List the names of the global brokers' secrets", administration.list_secrets, views.SecretView
    ),
    _paged("/v1/namespaces", "List the namespaces in use", administration.list_namespaces, views.NamespaceView),
    _paged("/v1/namespaces/{ns}/events", "Read its events", feed.list_events, views.FeedEventView, inputs.FeedQuery),
    _paged("/v1/events", "Read all events", feed.list_events, views.FeedEventView, inputs.FeedQuery),
    ApiRoute(
        "GET", "/v1/namespaces/{ns}/usage", "Read its policy, quotas and cost", usage.get_usage, (views.UsageView,)
    ),
    _paged("/v1/usage", "List the usage of the namespaces in use", usage.list_usage, views.UsageView),
    _listing(Kind.INSTANCE, "/v1/instances", across=True),
    _listing(Kind.BINDING, "/v1/bindings", across=True),
    _listing(Kind.BROKER, "/v1/namespace-brokers", across=True),
    ApiRoute(
        "POST",
        "/v1/adoptions",
        "Take over an instance or binding that exists at the broker",
        adoptions.adopt,
        (views.InstanceView, views.BindingView),
        (200, 201),
        query=inputs.ConfirmQuery,
        body=Adoption,
    ),
    *_policy("/v1/policies", "the default policy"),
    *_policy("/v1/policies/{ns}", "a namespace's policy"),
    _paged("/v1/namespace-policies", "List the policies of namespaces", administration.list_policies, views.PolicyView),
    ApiRoute("GET", "/v1/info", "The release and its format version", administration.info, (views.Info,)),
)
