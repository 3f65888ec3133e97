"""Whatever a broker answers and whatever a caller sends, nothing crashes. The examples are the same in every run."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from osb_platform.api import openapi
from tests.core.gateway import Gateway
from tests.core.stage import Stage
from tests.support.broker import Reply

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

_TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(["", "\ud800", "\x1b[2J\0", "x" * 2000, "#", "#/a"])
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | _TEXT


def shaped(keys, words):
    """JSON in which the keys and words that mean something turn up often."""
    names = st.sampled_from(keys.split()) | _TEXT
    return st.recursive(
        _SCALARS | st.sampled_from(words),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=4),
        max_leaves=10,
    )


def fields(keys, values, **fixed):
    return st.fixed_dictionaries(fixed, optional=dict.fromkeys(keys.split(), values))


_ANSWER_KEYS = (
    "state description error operation credentials dashboard_url metadata endpoints plan_id instance_usable "
    "update_repeatable volume_mounts syslog_drain_url"
)
_WORDS = ["succeeded", "failed", "in progress", "AsyncRequired", "ConcurrencyError", "9999-12-31T23:59:59-23:00"]
_ANSWERS = st.builds(
    Reply,
    status=st.sampled_from([200, 200, 201, 202, 400, 409, 410, 422, 500]) | st.integers(200, 999),
    body=fields(_ANSWER_KEYS, shaped("expires_at renew_before host ports", _WORDS)) | _SCALARS | st.binary(max_size=20),
    headers=st.fixed_dictionaries(
        {}, optional={"Retry-After": st.sampled_from(["1e999", "nan", "0", "Mon, 99 Jan 1"])}
    ),
    lands=st.booleans(),
)


@settings(seeded, max_examples=150)
@given(answers=st.lists(st.none() | _ANSWERS, max_size=12))
def test_any_answers_leave_a_record_that_can_be_read_and_deleted(answers):
    with Stage() as stage:
        stage.register()
        left = iter(answers)
        for verb in ("provision", "update", "bind", "unbind", "deprovision", "poll", "get_binding"):
            stage.broker.always(verb, lambda _: next(left, None))
        orders, app = stage.instance().create(), stage.binding().create()
        orders.edit(parameters={"size": 2})
        stage.run(20)
        for handle in (orders, app):
            assert handle.view.model_dump_json()
            assert handle.status.message.isprintable()
        stage.broker.heal()
        orders.post("abandon?cascade=true")
        stage.run(100)
        assert orders.gone


_SCHEMA = shaped("type properties $ref $schema $id items required pattern enum allOf definitions", ["object", "string"])
_ANY = shaped("version description costs", ["1.0.0", "true"])
_NAME = st.sampled_from("abc") | _SCALARS
_PLAN = st.builds(
    lambda plan, schema: plan | {"schemas": {"service_instance": {"create": {"parameters": schema}}}},
    fields("description free bindable metadata maintenance_info maximum_polling_duration", _ANY, id=_NAME, name=_NAME),
    _SCHEMA,
)
_OFFERING = fields(
    "description bindable tags requires metadata", _ANY, id=_NAME, name=_NAME, plans=st.lists(_PLAN | _ANY, max_size=3)
)


@settings(seeded, max_examples=120)
@given(
    catalogs=st.lists(st.lists(_OFFERING | _ANY, max_size=3), min_size=1, max_size=2),
    parameters=fields("a b", st.integers()),
)
def test_any_catalog_is_used_or_refused(catalogs, parameters):
    with Stage() as stage:
        main = stage.register()
        for services in catalogs:
            stage.broker.services = services
            assert main.post("sync").state in (("Ready", "Ready"), ("Failed", "InvalidCatalog"))
        assert stage.ok("GET", "offerings").model_dump_json()
        for plan in json.loads(stage.ok("GET", "plans").model_dump_json())["items"]:
            spec = {"offering": plan["offeringId"], "plan": plan["id"], "parameters": parameters}
            assert stage.call("PUT", "instances/x?dryRun=true", {"spec": spec})[0] in (201, 422)


_API = schemathesis.openapi.from_dict(openapi.document())
_API.config.phases.coverage.enabled = False


@pytest.fixture(scope="module")
def populated():
    with Stage() as stage:
        stage.register()
        yield stage, Gateway(stage)


@_API.parametrize()
@settings(seeded, max_examples=12)
def test_the_api_keeps_to_its_openapi_document(populated, case):
    stage, gateway = populated
    name = "orders" if "instances" in case.path else "app" if "bindings" in case.path else "main"
    existing = {"ns": "shop", "name": name}  # or nearly every example would end in a 404
    case.path_parameters = {part: existing[part] for part in existing if f"{{{part}}}" in case.path}
    for path, spec in (
        ("instances/orders", {"offering": "db", "plan": "small"}),
        ("bindings/app", {"instance": "orders"}),
    ):
        stage.call("PUT", path, {"spec": spec})
    checks = (not_a_server_error, content_type_conformance, response_schema_conformance)
    case.call_and_validate(app=gateway.wsgi, checks=checks)
    stage.run(1)
