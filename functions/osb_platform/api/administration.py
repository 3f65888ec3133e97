"""The routes for policies, the lists of namespaces and secrets, and the release information."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

from osb_platform import __version__
from osb_platform.api import differences, losses, pages
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import PageQuery, Query, WriteQuery
from osb_platform.api.problems import ProblemError, invalid, validated
from osb_platform.catalog import globs
from osb_platform.model.catalog import Plan
from osb_platform.model.names import BUILT_IN, GLOBAL, Kind, ProblemCode
from osb_platform.model.specs import Policy, declared
from osb_platform.model.views import Info, NamespaceView, PolicyView, SecretView
from osb_platform.store import history
from osb_platform.store.formats import FORMAT_VERSION, UnreadableItemError
from osb_platform.store.table import Item
from osb_platform.support import jsontext, secret_paths


def policy_view(namespace: str, policy: Policy) -> PolicyView:
    return PolicyView.model_validate({**policy.model_dump(), "namespace": namespace or None})


def get_policy(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    policy = api.policies.find(request.namespace)
    if policy is None and request.namespace:
        raise ProblemError(
            ProblemCode.NOT_FOUND, f"namespace {request.namespace} has no policy of its own; the default one applies"
        )
    return ApiResponse(200, policy_view(request.namespace, policy or Policy()))


def put_policy(api: Api, request: ApiRequest[WriteQuery]) -> ApiResponse:
    body = request.body
    if isinstance(body, dict):  # accept the document that GET or PUT returned
        if body.get("namespace") not in (None, request.namespace):
            raise invalid("namespace", "does not agree with the path")
        read_only = declared(PolicyView).keys() - declared(Policy).keys()
        body = {field: value for field, value in body.items() if field not in read_only}
    policy = validated(Policy, body)
    is_new, old, warnings = not api.policies.has(request.namespace), None, []
    with suppress(UnreadableItemError):  # a PUT is how an unreadable policy is repaired
        old = api.policies.find(request.namespace)
    if policy != old and not request.query.dry_run:
        losses.NONE.require_token(request.query.losses_token)
        what = _difference(old, policy)
        api.transact(lambda: api.policies.put(request.namespace, policy, _event(api, request, what)))
    for field, listed in (("allowedPlans", policy.allowed_plans), ("maxInstancesByPlan", policy.max_instances_by_plan)):
        idle = globs.unmatched(listed, _plans(api, request.namespace)) if listed else ()
        warnings += [f"{field}: {glob} matches no plan" for glob in idle]
    extra = {"warnings": warnings, **(losses.NONE.fields() if request.query.dry_run else {})}
    view = policy_view(request.namespace, policy).model_copy(update=extra)
    return ApiResponse(201 if is_new else 200, view)


def _plans(api: Api, namespace: str) -> Iterator[Plan]:
    scopes = dict.fromkeys((namespace, GLOBAL, BUILT_IN.namespace))
    brokers = dict.fromkeys(entry.broker for scope in scopes for entry in api.catalogs.offerings_in(scope))
    return (
        plan for broker in brokers for plan in api.catalogs.plans(broker) if not (plan.removed or plan.is_self_test)
    )


def _difference(old: Policy | None, new: Policy) -> str:
    changed = differences.of_specs(old or Policy(), new)
    return jsontext.printable(
        differences.sentence(changed) if old else f"Set: {jsontext.dumps(new.model_dump())}.", 4000
    )


def _event(api: Api, request: ApiRequest[Query], what: str) -> Item:
    return history.policy_entry(request.namespace, what, request.caller.arn, api.runtime.random_id(), api.runtime.now())


def delete_policy(api: Api, request: ApiRequest[WriteQuery]) -> ApiResponse:
    exists = api.policies.has(request.namespace)
    lost = losses.of_policy_removal(request.namespace) if exists else losses.NONE
    if request.query.dry_run:
        policy = None
        with suppress(UnreadableItemError):  # an unreadable policy can still be deleted
            policy = api.policies.find(request.namespace)
        return ApiResponse(200, policy_view(request.namespace, policy or Policy()).model_copy(update=lost.fields()))
    if exists:
        lost.require_token(request.query.losses_token)
        api.transact(lambda: api.policies.delete(request.namespace, _event(api, request, "Removed.")))
    return ApiResponse(204)


def namespaces_in_use(
    api: Api, request: ApiRequest[PageQuery]
) -> Iterator[tuple[str, Policy | UnreadableItemError | None]]:
    """Yield the namespaces from the start of the page, each with its own policy.

    A namespace is never created explicitly: it exists while it has a record or a policy.
    """
    after = pages.start(request)
    with_policy = api.policies.of_namespaces(after=after, batch=request.query.limit + 1)
    with_records = (((name, None) for name in api.records.namespaces(kind, after)) for kind in Kind)
    merged: Iterator[tuple[str, Policy | UnreadableItemError | None]]
    merged = heapq.merge(with_policy, *with_records, key=itemgetter(0))
    return (next(same) for _, same in groupby(merged, key=itemgetter(0)))  # the merge is stable, so a policy is first


def list_namespaces(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    rows = ((name, NamespaceView(name=name)) for name, _ in namespaces_in_use(api, request))
    return ApiResponse(200, pages.page(request, rows))


def list_policies(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    policies = api.policies.of_namespaces(after=pages.start(request), batch=request.query.limit + 1)
    rows = ((name, policy_view(name, policy) if isinstance(policy, Policy) else policy) for name, policy in policies)
    return ApiResponse(200, pages.page(request, rows))


def list_secrets(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    folder, after = secret_paths.inputs_folder(request.namespace), pages.start(request)
    names = sorted(path.partition(f"/{folder}/")[2] for path in api.secret_names(folder))
    return ApiResponse(200, pages.page(request, ((name, SecretView(name=name)) for name in names if name > after)))


def info(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    return ApiResponse(200, Info(release=__version__, format_version=FORMAT_VERSION))
