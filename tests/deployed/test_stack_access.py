"""The ready-made policies, with IAM enforced."""

import json

import pytest
from botocore.exceptions import ClientError

from tests.support.deployed import OSB

INSTANCE = {"spec": {"offering": "kv", "plan": "instant"}}


@pytest.fixture
def neighbour(namespace):
    """A namespace whose name merely starts the same."""
    return f"{namespace}-2"


@pytest.fixture
def secrets(platform, sample, namespace, neighbour):
    """Both namespaces get an instance, a binding and an input, under names that could pass for folders."""
    sample.register(platform.endpoint, namespace, namespaces=[namespace, neighbour])
    platform.client.broker(namespace).wait(60)
    arns = {"broker": f"osb/brokers/{namespace}"}
    for owner, name in (("own", namespace), ("other", neighbour)):
        platform.client.instance(name, "bindings").put(INSTANCE["spec"])
        binding = platform.client.binding(name, "inputs")
        binding.put({"instance": "bindings", "secretTransforms": [{"remove": {"key": "uri"}}]})
        status = binding.wait(60).status
        arns |= {f"{owner} binding": status.secret_arn, f"{owner} original": status.original_secret_arn}
        arns[f"{owner} input"] = platform.put_secret(f"namespaces/{name}/inputs/extra", {})
    return arns


def allowed(call, **arguments):
    try:
        call(**arguments)
    except ClientError as error:
        if "AccessDenied" not in error.response["Error"]["Code"]:
            raise
        return False
    return True


def reach(platform, user, secrets):
    """Which of the secrets the user can read, and which it can write."""
    mine, root = platform.aws("secretsmanager", user), platform.aws("secretsmanager")
    values = {name: root.get_secret_value(SecretId=arn)["SecretString"] for name, arn in secrets.items()}
    return (
        {name for name, arn in secrets.items() if allowed(mine.get_secret_value, SecretId=arn)},
        {
            name
            for name, arn in secrets.items()
            if allowed(mine.put_secret_value, SecretId=arn, SecretString=values[name])
        },
    )


def test_each_level_reaches_what_it_should_and_no_more(platform, namespace, neighbour, secrets):
    here, there = f"/namespaces/{namespace}", f"/namespaces/{neighbour}"
    adoption = {"kind": "Instance", "namespace": namespace, "name": "taken", "externalId": "x", **INSTANCE}
    calls = {
        "info": ("GET", "/info", None),
        "list instances": ("GET", f"{here}/instances", None),
        "read an instance": ("GET", f"{here}/instances/bindings", None),
        "list bindings": ("GET", f"{here}/bindings", None),
        "read a binding": ("GET", f"{here}/bindings/inputs", None),
        "provision": ("PUT", f"{here}/instances/new", INSTANCE),
        "label": ("PATCH", f"{here}/instances/bindings", {"metadata": {"labels": {"a": "b"}}}),
        "deprovision": ("DELETE", f"{here}/instances/new", None),
        "read next door": ("GET", f"{there}/bindings/inputs", None),
        "list next door": ("GET", f"{there}/instances", None),
        "provision next door": ("PUT", f"{there}/instances/new", INSTANCE),
        "bind next door": ("PUT", f"{there}/bindings/mine", {"spec": {"instance": "bindings"}}),
        "rotate next door": ("POST", f"{there}/bindings/inputs/rotate", None),
        "delete next door": ("DELETE", f"{there}/bindings/inputs", None),
        "own path inside another": ("GET", f"{there}/instances/GET/v1{here}/instances", None),
        "list everything": ("GET", "/instances", None),
        "adopt": ("POST", "/adoptions", adoption),
        "set a policy": ("PUT", f"/policies/{namespace}", {"allowBrokers": True}),
        "register a global broker": ("PUT", "/brokers/mine", {"spec": {"url": "http://127.0.0.1:9"}}),
        "register a broker here": ("PUT", f"{here}/brokers/mine", {"spec": {"url": "http://127.0.0.1:9"}}),
    }
    bindings = {"info", "list bindings", "read a binding"}
    reading = bindings | {"list instances", "read an instance"}
    expected = {
        "Viewer": (reading, set(), set()),
        "CredentialReader": (bindings, {"own binding"}, set()),
        "Editor": (reading | {"provision", "label", "deprovision"}, {"own binding", "own input"}, {"own input"}),
    }
    for level, (routes, readable, writable) in expected.items():
        user = platform.member(namespace, level)
        statuses = {name: platform.request(*call, credentials=user).status_code for name, call in calls.items()}
        assert {name for name, status in statuses.items() if status < 300} == routes, level
        assert {status for name, status in statuses.items() if name not in routes} == {403}, statuses
        assert reach(platform, user, secrets) == (readable, writable), level

    create = platform.aws("secretsmanager", platform.member(namespace)).create_secret
    assert allowed(create, Name=f"osb{here}/inputs/new", SecretString="{}")
    assert not allowed(create, Name=f"osb{there}/inputs/new", SecretString="{}")

    administrator = platform.user(policy_arn=platform.outputs["AdministratorPolicyArn"])
    for name in ("list everything", "read next door", "set a policy"):
        assert platform.request(*calls[name], credentials=administrator).is_success, name
    readable, writable = reach(platform, administrator, secrets)
    assert readable == secrets.keys()
    assert writable >= {"broker", "own input", "other input"}


def test_a_member_finds_the_platform_by_its_stack_and_reads_no_other_stack(platform, namespace):
    user = platform.member(namespace, "Viewer")
    keys = {"AWS_ACCESS_KEY_ID": user.access_key_id, "AWS_SECRET_ACCESS_KEY": user.secret_access_key}
    result = platform.run([*OSB, "get", "instances", "-n", namespace], environment={**keys, "OSB_ENDPOINT_FILE": ""})
    assert result.returncode == 0, result.stdout
    assert not allowed(platform.aws("cloudformation", user).describe_stacks, StackName="CDKToolkit")


def test_a_namespace_policy_grants_no_namespace_to_a_principal_without_the_tag(platform, namespace):
    untagged = platform.user(policy_arn=platform.outputs["EditorPolicyArn"])
    assert platform.request("GET", f"/namespaces/{namespace}/instances", credentials=untagged).status_code == 403


def test_the_gateway_refuses_an_unsigned_request_with_a_problem_document(platform):
    answer = platform.request("GET", "/info", signed=False)
    assert (answer.status_code, answer.headers["content-type"]) == (403, "application/problem+json")
    assert json.loads(answer.text) == {
        "type": "about:blank",
        "title": "Forbidden",
        "status": 403,
        "detail": "Missing Authentication Token",
    }
