"""Policies, the names of secrets, and what release this is."""

from osb_platform import __version__
from osb_platform.api import pages
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import PageQuery, Query
from osb_platform.api.problems import ProblemError, invalid, validated
from osb_platform.catalog import globs
from osb_platform.model.names import BUILT_IN, GLOBAL, ProblemCode
from osb_platform.model.specs import Policy
from osb_platform.model.views import Info, PolicyView, SecretView
from osb_platform.store.formats import FORMAT_VERSION
from osb_platform.support import secret_paths


def _view(namespace: str, policy: Policy) -> PolicyView:
    return PolicyView.model_validate({**policy.model_dump(), "namespace": namespace or None})


def get_policy(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    policy = api.policies.find(request.namespace)
    if policy is None and request.namespace:
        raise ProblemError(
            ProblemCode.NOT_FOUND, f"namespace {request.namespace} has no policy of its own; /v1/policies applies"
        )
    return ApiResponse(200, _view(request.namespace, policy or Policy()))


def put_policy(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    body = request.body
    if isinstance(body, dict):  # as GET or PUT returned it
        if body.get("namespace") not in (None, request.namespace):
            raise invalid("namespace", "does not agree with the path")
        body = {field: value for field, value in body.items() if field not in ("namespace", "warnings")}
    policy = validated(Policy, body)
    is_new = not api.policies.has(request.namespace)
    api.transact(lambda: api.policies.put(request.namespace, policy))
    scopes = dict.fromkeys((request.namespace, GLOBAL, BUILT_IN.namespace))
    brokers = dict.fromkeys(
        entry.broker for scope in scopes if policy.allowed_plans for entry in api.catalogs.offerings_in(scope)
    )
    plans = (plan for broker in brokers for plan in api.catalogs.plans(broker) if not plan.removed)
    idle = [f"allowedPlans: {glob} matches no plan" for glob in globs.unmatched(policy.allowed_plans or (), plans)]
    return ApiResponse(201 if is_new else 200, _view(request.namespace, policy).model_copy(update={"warnings": idle}))


def delete_policy(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    api.transact(lambda: api.policies.delete(request.namespace))
    return ApiResponse(204)


def list_policies(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    policies = api.policies.of_namespaces(after=pages.start(request), batch=request.query.limit + 1)
    rows = ((name, _view(name, policy) if isinstance(policy, Policy) else policy) for name, policy in policies)
    return ApiResponse(200, pages.page(request, rows))


def list_secrets(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    folder, after = secret_paths.inputs_folder(request.namespace), pages.start(request)
    names = sorted(path.partition(f"/{folder}/")[2] for path in api.secret_names(folder))
    return ApiResponse(200, pages.page(request, ((name, SecretView(name=name)) for name in names if name > after)))


def info(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    return ApiResponse(200, Info(release=__version__, format_version=FORMAT_VERSION))
