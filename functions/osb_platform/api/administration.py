"""Policies, and what release this is."""

from osb_platform import __version__
from osb_platform.api import paging
from osb_platform.api.context import Api, Call, Reply
from osb_platform.api.inputs import PageQuery, Query
from osb_platform.api.problems import ProblemError, invalid, validated
from osb_platform.model.record import FORMAT_VERSION
from osb_platform.model.specs import Policy
from osb_platform.model.views import Info, PolicyView


def _view(namespace: str, policy: Policy) -> PolicyView:
    return PolicyView.model_validate({**policy.model_dump(), "namespace": namespace or None})


def get_policy(api: Api, call: Call[Query]) -> Reply:
    policy = api.policies.find(call.namespace)
    if policy is None and call.namespace:
        raise ProblemError(404, f"namespace {call.namespace} has no policy of its own; /v1/policies applies")
    return Reply(200, _view(call.namespace, policy or Policy()))


def put_policy(api: Api, call: Call[Query]) -> Reply:
    body = call.body
    if isinstance(body, dict) and "namespace" in body:  # as GET returned it
        if body["namespace"] not in (None, call.namespace):
            raise invalid("namespace", "does not agree with the path")
        body = {field: value for field, value in body.items() if field != "namespace"}
    policy = validated(Policy, body)
    is_new = api.policies.find(call.namespace) is None
    api.transact(lambda: api.policies.put(call.namespace, policy))
    return Reply(201 if is_new else 200, _view(call.namespace, policy))


def delete_policy(api: Api, call: Call[Query]) -> Reply:
    api.transact(lambda: api.policies.delete(call.namespace))
    return Reply(204)


def list_policies(api: Api, call: Call[PageQuery]) -> Reply:
    policies = api.policies.of_namespaces(after=paging.start(call), batch=call.query.limit + 1)
    return Reply(200, paging.page(call, ((namespace, _view(namespace, policy)) for namespace, policy in policies)))


def info(api: Api, call: Call[Query]) -> Reply:
    return Reply(200, Info(release=__version__, format_version=FORMAT_VERSION))
