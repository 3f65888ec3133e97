"""The synthesized policies, as an evaluator of IAM judges them: over every call that the code makes, and some more."""

import ast
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import botocore.session
import pytest
from botocore import xform_name

from osb_infra import bundle
from osb_infra.definitions import state_machine_files
from osb_platform.api.routes import ROUTES
from osb_platform.handlers import api, environment, sweeper
from osb_platform.store import parts
from tests.core.stage import DAY, HOUR, Stage
from tests.core.test_usage import as_format_2
from tests.simulation import history
from tests.simulation.aws_calls import AwsCalls
from tests.simulation.cloud import PREFIX
from tests.support.iam import Deployed, Evaluator, Request, arn
from tests.support.synthesis import KEY_ARN

FUNCTIONS = ("Api", "Worker", "Sweeper", "Dispatcher")
HISTORIES = 15
READER = "arn:aws:iam::444455556666:role/reader"
IN_SHOP = (("aws:PrincipalTag/osb-namespace", "shop"),)


@pytest.fixture(scope="module")
def iam():
    with Evaluator() as evaluator:
        yield evaluator


@pytest.fixture(params=["default", "customized", "restored"])
def stack(request):
    return Deployed(request.getfixturevalue(request.param))


@pytest.fixture(scope="module")
def calls():
    calls = AwsCalls()
    for seed in range(HISTORIES):
        history.run(seed, calls.watch)
    with Stage() as stage, pytest.MonkeyPatch.context() as patch:
        calls.watch(stage)
        # These two handlers make calls of their own, which the simulation does not.
        patch.setenv("OSB_SECRET_PREFIX", PREFIX)
        patch.setattr(environment, "vault", lambda: stage._remote_vault)
        patch.setattr(environment, "table", lambda: stage._remote_table)
        patch.setattr(sweeper, "Runtime", lambda: stage.clock)
        patch.setattr(sweeper, "_build", sweeper._build.__wrapped__)
        stage.api.secret_names = api._secret_names
        make_every_kind_of_call(stage)
    return calls


def make_every_kind_of_call(stage):
    """So that no test depends on what the histories happen to draw."""
    main = stage.register()
    stage.broker.slow("provision", seconds=1)
    orders = stage.instance().create()
    stage.until(lambda: orders.ready)
    app = stage.binding().create(readers=[READER])
    stage.run(60)
    stage.vault.set(app.secret_name, replace(stage.vault.state(app.secret_name), tags={}, deleting=True))
    stage.run(DAY + 120)
    app.edit(readers=[])
    with pytest.MonkeyPatch.context() as patch:  # so that each function reads a record that has several items
        patch.setattr(parts, "PART", 1000)
        orders.post("check")
        stage.run(DAY + 120)
    orders.post("check")  # which stores it in one item again
    stage.ok("PUT", "/policies/shop", {})
    stage.ok("DELETE", "/policies/shop")
    stage.configure(url="https://moved.example")
    for route in ROUTES:
        if route.method == "GET":
            stage.call("GET", route.path.removeprefix("/v1").format(ns="shop", name="orders"))

    # Only the sweeper notices the end of a deployment's pause.
    stage.redeploy(paused=True)
    parked = stage.instance("parked").create()
    stage.redeploy()
    context = SimpleNamespace(aws_request_id="sweep", get_remaining_time_in_millis=lambda: 60_000)
    reconcile = {"detail-type": "ReconcileRequested", "detail": {"kind": "Broker", "name": "main"}}
    as_format_2(stage)
    for event in ({}, reconcile, {}):  # the last sweep is late enough to count the instances of format 2
        stage.invoke_sweeper(lambda _, event=event: sweeper.handler(event, context))
        stage.run(HOUR)

    for resource in (app, parked, orders, main):
        resource.delete()
        stage.until(lambda resource=resource: resource.gone)


def requests_of(stack, function, needs):
    """The names come from the function's own environment, so a grant on another table or bus does not pass."""
    settings = stack.environment(function)
    settings |= json.loads(settings.get("OSB_STATE_MACHINES", "{}"))
    for action, pattern in needs:
        service, resource = action.partition(":")[0], pattern.format_map(settings)
        yield Request(action, resource if resource.startswith(("arn:", "*")) else arn(service, resource))
        if "OSB_KMS_KEY_ARN" in stack.environment("Worker"):
            yield from uses_of_the_key(action)


def uses_of_the_key(action):
    """What DynamoDB and Secrets Manager ask of a customer key, in the caller's name."""
    service, _, verb = action.partition(":")
    writes = verb in ("CreateSecret", "PutSecretValue")
    via = (("kms:ViaService", f"{service}.us-east-1.amazonaws.com"),)
    if service == "dynamodb" or writes or verb == "GetSecretValue":
        yield Request("kms:Decrypt", KEY_ARN, via)
    if writes:
        yield Request("kms:GenerateDataKey", KEY_ARN, via)


def test_every_method_of_boto3_that_the_source_names_was_seen(calls):
    """If this fails, have `make_every_kind_of_call` reach the new call."""
    named, services = set(), set()
    for file in bundle.SOURCE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        imported = {alias.name for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names}
        for node in nodes:
            match node:
                case ast.Call(ast.Attribute(ast.Name("boto3"), "client"), [ast.Constant(service), *_]):
                    services.add(service)
                case ast.Attribute(ast.Name(owner)) if owner in imported:
                    pass  # of a module or a class, as in `administration.get_policy`
                case ast.Attribute(_, method) | ast.Call(ast.Attribute(_, "get_paginator"), [ast.Constant(method)]):
                    named.add(method)
    models = map(botocore.session.get_session().get_service_model, services)
    methods = {xform_name(operation) for model in models for operation in model.operation_names}
    assert named & methods == calls.methods


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_may_make_every_call_that_it_makes(iam, stack, calls, function):
    assert iam.denied(stack.policies_of(function), set(requests_of(stack, function, calls.needs[function]))) == set()


@pytest.mark.parametrize("function", ["Api", "Worker", "Sweeper"])
def test_a_function_uses_every_right_that_it_has_to_the_table_and_the_secrets(default, calls, function):
    """This also shows that the recording reaches far enough, function by function."""

    def kinds(pairs):
        stores = ("dynamodb:", "secretsmanager:")
        return {(action, resource.partition("/index/")[2]) for action, resource in pairs if action.startswith(stores)}

    assert kinds(default.grants(f"{function}Role")) == kinds(calls.needs[function])


@pytest.mark.parametrize("function", FUNCTIONS)
def test_lambda_may_log_and_keep_failures_for_a_function(iam, stack, function):
    group = stack.resolve(stack.properties("Lambda::Function", function)["LoggingConfig"]["LogGroup"])
    stream = arn("logs", f"log-group:{group}:log-stream:first")
    requests = {Request("logs:CreateLogStream", stream), Request("logs:PutLogEvents", stream)}
    for kind in ("EventInvokeConfig", "EventSourceMapping"):
        for source in stack.template.resources(kind, function).values():
            queue = stack.resolve(source["Properties"]["DestinationConfig"]["OnFailure"]["Destination"])
            requests.add(Request("sqs:SendMessage", queue))
    assert iam.denied(stack.policies_of(function), requests) == set()


def test_lambda_may_read_the_stream_for_the_dispatcher(iam, stack):
    stream = stack.resolve(stack.properties("EventSourceMapping")["EventSourceArn"])
    reads = {Request(f"dynamodb:{verb}", stream) for verb in ("DescribeStream", "GetRecords", "GetShardIterator")}
    assert iam.denied(stack.policies_of("Dispatcher"), {*reads, Request("dynamodb:ListStreams", "*")}) == set()


def on_interfaces(*verbs, context=()):
    interface = arn("ec2", "network-interface/eni-0a1b2c3d")
    return {Request(f"ec2:{verb}", "*" if verb.startswith("Describe") else interface, context) for verb in verbs}


def test_lambda_may_delete_the_workers_interfaces_whether_or_not_it_is_still_in_a_vpc(iam, stack):
    requests = on_interfaces("DescribeNetworkInterfaces", "DeleteNetworkInterface")
    assert iam.denied(stack.policies_of("Worker"), requests) == set()


def test_lambda_may_make_interfaces_only_for_a_worker_in_a_vpc(iam, default, customized):
    requests = on_interfaces(
        "CreateNetworkInterface", "DescribeSubnets", "AssignPrivateIpAddresses", "UnassignPrivateIpAddresses"
    )
    assert iam.denied(Deployed(customized).policies_of("Worker"), requests) == set()
    assert iam.allowed(Deployed(default).policies_of("Worker"), requests) == set()


def test_the_workers_own_code_may_touch_no_interface(iam, stack):
    from_code = (("lambda:SourceFunctionArn", arn("lambda", "function:worker")),)
    verbs = ("CreateNetworkInterface", "DescribeNetworkInterfaces", "DeleteNetworkInterface")
    assert iam.allowed(stack.policies_of("Worker"), on_interfaces(*verbs, context=from_code)) == set()


@pytest.mark.parametrize("route", state_machine_files())
def test_a_state_machine_may_run_each_of_its_tasks(iam, stack, route):
    name = route.title().replace("_", "")
    names = stack.resolve(stack.properties("StateMachine", name)["DefinitionSubstitutions"])
    definition = re.sub(r"\$\{(\w+)\}", lambda found: names[found[1]], state_machine_files()[route].read_text())
    tasks = [state for state in json.loads(definition)["States"].values() if state["Type"] == "Task"]
    assert {task["Resource"] for task in tasks} == {"arn:aws:states:::lambda:invoke"}
    requests = {Request("lambda:InvokeFunction", task["Arguments"]["FunctionName"]) for task in tasks}
    assert iam.denied(stack.policies_of(name, "StateMachine"), requests) == set()


def test_the_finder_may_describe_its_table_and_not_read_it(iam, restored):
    stack = Deployed(restored)
    table = arn("dynamodb", f"table/{stack.properties('Custom::OsbExistingTable')['TableName']}")
    describe = Request("dynamodb:DescribeTable", table)
    assert iam.allowed(stack.policies_of("Finder"), {describe, Request("dynamodb:GetItem", table)}) == {describe}


def on_secrets(stack, verbs, *paths, context=()):
    prefix = stack.environment("Worker")["OSB_SECRET_PREFIX"]
    secrets = [arn("secretsmanager", f"secret:{prefix}/{path}-AbC123") for path in paths]
    return {Request(f"secretsmanager:{verb}", secret, context) for verb in verbs.split() for secret in secrets}


INPUTS = ("brokers/auth", "namespaces/shop/inputs/keys")
CREDENTIALS = ("namespaces/shop/bindings/app/uid", "originals/shop/app/uid")


@pytest.mark.parametrize("function", ["Api", "Sweeper", "Dispatcher"])
def test_no_function_but_the_worker_reads_or_writes_a_secret(iam, stack, function):
    requests = on_secrets(stack, "GetSecretValue PutSecretValue PutResourcePolicy", *INPUTS, *CREDENTIALS)
    assert iam.allowed(stack.policies_of(function), requests) == set()


def test_the_worker_changes_no_input_and_reaches_nothing_outside_its_platform(iam, stack):
    requests = on_secrets(stack, "PutSecretValue DeleteSecret PutResourcePolicy", *INPUTS) | {
        Request("secretsmanager:GetSecretValue", arn("secretsmanager", "secret:other/brokers/auth-AbC123")),
        Request("dynamodb:GetItem", arn("dynamodb", "table/other")),
        Request("kms:Decrypt", KEY_ARN),
    }
    assert iam.allowed(stack.policies_of("Worker"), requests) == set()


def test_the_worker_may_invoke_only_the_listed_functions_and_the_api_none(iam, default, customized):
    listed = Request("lambda:InvokeFunction", "arn:aws:lambda:eu-west-1:444455556666:function:broker")
    requests = {
        listed,
        listed._replace(resource=f"{listed.resource}-2"),
        listed._replace(resource=arn("lambda", "function:a")),
    }
    assert iam.allowed(Deployed(customized).policies_of("Worker"), requests) == {listed}
    assert iam.allowed(Deployed(customized).policies_of("Api"), requests) == set()
    assert iam.allowed(Deployed(default).policies_of("Worker"), requests) == set()


def on_routes(stack, routes, namespace, name="orders", context=IN_SHOP):
    stage = stack.resolve(stack.template.body["Outputs"]["ApiArn"]["Value"])
    paths = (route.method + route.path.format(ns=namespace, name=name) for route in routes)
    return {Request("execute-api:Invoke", f"{stage}/{path}", context) for path in paths}


@pytest.mark.parametrize(
    ("level", "pattern"),
    [
        ("Viewer", r"GET /v1/(info|namespaces/.*)"),
        ("CredentialReader", r"GET /v1/(info|namespaces/\{ns\}/bindings.*)"),
        ("Editor", r"GET /v1/info|\w+ /v1/namespaces/.*"),
    ],
)
def test_a_member_reaches_the_routes_of_its_level_in_its_namespace_and_no_other(iam, default, level, pattern):
    stack = Deployed(default)
    own = [route for route in ROUTES if re.fullmatch(pattern, f"{route.method} {route.path}")]
    # One name begins as the member's namespace does, and another namespace has resources that are called as it is.
    requests = on_routes(stack, ROUTES, "shop") | on_routes(stack, ROUTES, "shop-2", name="shop")
    assert iam.allowed(stack.managed_policy(level), requests) == on_routes(stack, own, "shop")


def test_an_editor_without_the_tag_reaches_no_namespace(iam, default):
    stack = Deployed(default)
    allowed = iam.allowed(stack.managed_policy("Editor"), on_routes(stack, ROUTES, "shop", context=()))
    assert [request.resource.partition("/api/")[2] for request in allowed] == ["GET/v1/info"]


def test_an_administrator_reaches_every_route(iam, default):
    stack = Deployed(default)
    assert iam.denied(stack.managed_policy("Administrator"), on_routes(stack, ROUTES, "shop", context=())) == set()


@pytest.mark.parametrize(
    ("level", "reads", "writes"),
    [
        ("Viewer", [], []),
        ("CredentialReader", [CREDENTIALS[0]], []),
        ("Editor", [CREDENTIALS[0], INPUTS[1]], [INPUTS[1]]),
    ],
)
def test_a_member_reaches_the_secrets_of_its_level_in_its_namespace_and_no_other(iam, default, level, reads, writes):
    stack = Deployed(default)
    paths = (*INPUTS, *CREDENTIALS, "namespaces/shop-2/inputs/keys", "namespaces/shop-2/bindings/shop/uid")
    requests = on_secrets(stack, "GetSecretValue PutSecretValue PutResourcePolicy", *paths, context=IN_SHOP)
    assert iam.allowed(stack.managed_policy(level), requests) == (
        on_secrets(stack, "GetSecretValue", *reads, context=IN_SHOP)
        | on_secrets(stack, "PutSecretValue", *writes, context=IN_SHOP)
    )
