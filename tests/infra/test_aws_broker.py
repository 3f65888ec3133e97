"""The `AwsBroker` construct: its template, and its function's rights as an evaluator of IAM judges them."""

import ast
import json
import re
from functools import cache
from pathlib import Path

import botocore.session
import pytest
from aws_cdk import NestedStack, Stack
from botocore import xform_name
from cfnlint import api as cfn_lint

import osb_aws_broker
from osb_aws_broker.names import Names
from osb_aws_broker.settings import Settings
from osb_infra import AwsBroker, PlatformAccess
from osb_infra.offering_set import service_role_name
from tests.infra import nag
from tests.infra.templates import compiled
from tests.support.iam import ACCOUNT, REGION, Deployed, Evaluator, Request, arn
from tests.support.synthesis import listed, new_app, template_of

NAMES = Names.of_broker("Services")
IAM = f"arn:aws:iam::{ACCOUNT}"
API, WORKER = arn("execute-api", "a1b2c3d4e5/api"), f"{IAM}:role/worker"
STACK = arn("cloudformation", f"stack/{NAMES.stack('queue', 'orders')}/1111")
SERVICE_ROLE = f"{IAM}:role/{service_role_name(NAMES, 'queue', REGION)}"
POLICY = f"{IAM}:policy{NAMES.policy_root}stack/binding"
BUCKET = f"arn:aws:s3:::{NAMES.stack_prefix('bucket')}1a2-bucket-3b4c"
OWN_POLICY, TAGGED = ("iam:PolicyARN", POLICY), ("aws:ResourceTag/osb-bind", "shop")
WITH_ROLE, TO_CLOUDFORMATION = (
    ("cloudformation:RoleArn", SERVICE_ROLE),
    ("iam:PassedToService", "cloudformation.amazonaws.com"),
)
IN_ACCOUNT = ("aws:ResourceAccount", ACCOUNT)

# (the finding, the construct's path): why it does not apply.
NAG_EXCEPTIONS = {
    ("L1", "/Default/Resource$"): "The runtime is pinned, since the native wheels and the bytecode are built for it.",
    ("S1", "/Templates/"): "It holds only copies of the stack's own assets.",
    ("SMG4", "/Login/"): "The password is a second lock behind IAM, and `osb secret set` changes it.",
    (rf"IAM5\[.*{NAMES.prefix}.*\*.*\]", "."): "Stacks, their resources and policies are named at run time.",
    (r"IAM5\[.*(Templates.*/\*|/\*\.json)\]", "Handler/"): "The keys of templates are hashes of their contents.",
    (r"IAM5\[.*:(role|user|group)/\*\]", "Broker/Handler/"): "Conditions limit these; the tests below judge them.",
    (r"IAM5\[.*:rds!db-\*\]", "Postgres/"): "RDS names these secrets. A condition limits them to the broker's servers.",
    (r"IAM5\[Resource::\*\]", "."): "These actions only list or describe, and take no resource.",
    (r"IAM5\[.*(:key/\*|aws-service-role/.*)\]", "ServiceRole"): "test_offering_roles.py judges the service roles.",
}


def platform(stack, **changes):
    attributes = {"api_url": "https://api.example", "api_arn": API, "worker_role_arn": WORKER} | changes
    return PlatformAccess.from_attributes(stack, "Platform", **attributes)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The shipped offerings, and one whose earlier version had a topic."""
    folder = tmp_path_factory.mktemp("broker")
    earlier = folder / "jobs-1.0.0.json"
    earlier.write_text(json.dumps(compiled("Resources: {Topic: {Type: AWS::SNS::Topic}}").template))
    app = new_app(folder / "out")
    stack = Stack(app, "Services")
    own = [compiled(block="version: 2.0.0").template]
    AwsBroker(stack, "Broker", platform=platform(stack), offerings=own, earlier_versions=[earlier])
    return app, Deployed(template_of(app, stack))


@pytest.fixture(scope="module")
def stack(built):
    return built[1]


@pytest.fixture(scope="module")
def evaluator():
    with Evaluator() as evaluator:
        yield evaluator


def requests(actions, resource, *context):
    service, _, names = actions.partition(":")
    return {Request(f"{service}:{name}", resource, context) for name in names.split()}


@pytest.fixture(scope="module")
def settings(stack):
    return Settings.from_environment(stack.environment("BrokerHandler"))


@pytest.fixture(scope="module")
def job(settings):
    published = ("cloudformation:TemplateUrl", f"{settings.template_bucket_url}/1a2b/offerings/queue.json")
    return {
        *requests("cloudformation:CreateStack", STACK, WITH_ROLE, published),
        *requests("cloudformation:CreateChangeSet", STACK, WITH_ROLE),
        *requests("cloudformation:DescribeChangeSet ExecuteChangeSet DeleteChangeSet DeleteStack", STACK),
        *requests("cloudformation:DescribeStacks DescribeStackEvents ListStackResources GetTemplate", STACK),
        *requests("cloudformation:ContinueUpdateRollback RollbackStack TagResource UntagResource", STACK),
        *requests("iam:PassRole", SERVICE_ROLE, TO_CLOUDFORMATION),
        *requests("iam:CreatePolicy DeletePolicy TagPolicy UntagPolicy ListPolicyTags ListEntitiesForPolicy", POLICY),
        *requests("iam:CreatePolicyVersion DeletePolicyVersion GetPolicyVersion ListPolicyVersions", POLICY),
        *requests("iam:ListPolicies", "*"),
        *requests("iam:GetRole", f"{IAM}:role/team/app"),
        *requests("iam:AttachRolePolicy", f"{IAM}:role/team/app", OWN_POLICY, TAGGED),
        *requests("iam:DetachRolePolicy", f"{IAM}:role/no-longer-tagged", OWN_POLICY),
        *requests("iam:DetachUserPolicy", f"{IAM}:user/ann", OWN_POLICY),
        *requests("iam:DetachGroupPolicy", f"{IAM}:group/team", OWN_POLICY),
        *requests("s3:GetObject", f"arn:aws:s3:::{settings.template_bucket}/1a2b/index.json"),
        *requests("s3:ListBucketVersions", BUCKET, IN_ACCOUNT),
        *requests("s3:DeleteObjectVersion", f"{BUCKET}/folder/file", IN_ACCOUNT),
        *requests("secretsmanager:GetSecretValue", settings.login_secret),
    }


def test_the_function_can_do_its_job(stack, evaluator, job):
    assert evaluator.denied(stack.policies_of("BrokerHandler"), job) == set()


def test_the_job_has_every_call_in_the_source_and_the_role_has_no_other(stack, job):
    named = set()
    for file in Path(osb_aws_broker.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Call(ast.Attribute(_, "get_paginator"), [ast.Constant(method)]) | ast.Attribute(_, method):
                    named.add(method)
    actions = {
        "s3:ListObjectVersions": "s3:ListBucketVersions",
        "s3:DeleteObject": "s3:DeleteObjectVersion",  # every call names a version
        "s3:DeleteObjects": "s3:DeleteObjectVersion",
    }
    services = ("cloudformation", "iam", "s3", "secretsmanager")
    called = {
        actions.get(f"{service}:{operation}", f"{service}:{operation}")
        for service in services
        for operation in botocore.session.get_session().get_service_model(service).operation_names
        if xform_name(operation) in named
    }
    implied = {"iam:PassRole", "cloudformation:TagResource", "cloudformation:UntagResource"}
    assert called | implied == {request.action for request in job}
    statements = [statement for policy in stack.policies_of("BrokerHandler") for statement in policy["Statement"]]
    granted = {action for one in statements for action in listed(one["Action"]) if action.startswith(services)}
    # S3 may authorize the deletion of an unversioned object's `null` version as DeleteObject.
    assert granted == called | implied | {"s3:DeleteObject"}


def test_the_function_reaches_nothing_else(stack, evaluator, settings):
    app, administrator = f"{IAM}:role/app", ("iam:PolicyARN", "arn:aws:iam::aws:policy/AdministratorAccess")
    other = Names.of_broker("Staging")
    published = ("cloudformation:TemplateUrl", f"{settings.template_bucket_url}/1a2b/offerings/queue.json")
    stacks = ("OsbPlatform", "Services", other.stack("queue", "orders"))
    forbidden = {
        *requests("dynamodb:GetItem Query Scan PutItem DeleteTable", arn("dynamodb", "table/OsbPlatform-Table")),
        *requests("execute-api:Invoke", f"{API}/GET/v1/instances"),
        *requests("secretsmanager:PutSecretValue", settings.login_secret),
        *(
            request
            for name in ("osb/brokers/other", "osb/namespaces/shop/bindings/app/1", "osb/namespaces/shop/inputs/key")
            for request in requests("secretsmanager:GetSecretValue", arn("secretsmanager", f"secret:{name}-AbCdEf"))
        ),
        *(
            request
            for name in stacks
            for request in requests(
                "cloudformation:DescribeStacks GetTemplate CreateChangeSet ExecuteChangeSet DeleteStack CreateStack",
                arn("cloudformation", f"stack/{name}/1111"),
                WITH_ROLE,
                published,
            )
        ),
        # Its own stacks, but under another role, with no role, from another template, or past the change set.
        *requests("cloudformation:CreateStack CreateChangeSet", STACK, ("cloudformation:RoleArn", app), published),
        *requests("cloudformation:CreateStack CreateChangeSet", STACK, published),
        *requests("cloudformation:CreateStack", STACK, WITH_ROLE),
        *requests("cloudformation:UpdateStack UpdateTerminationProtection", STACK, WITH_ROLE),
        *requests("iam:PassRole", app, TO_CLOUDFORMATION),
        *requests("iam:PassRole", SERVICE_ROLE, ("iam:PassedToService", "lambda.amazonaws.com")),
        *requests("iam:AttachRolePolicy", app, OWN_POLICY),
        *requests("iam:AttachRolePolicy DetachRolePolicy", app, administrator, TAGGED),
        *requests("iam:AttachRolePolicy DetachRolePolicy", app, ("iam:PolicyARN", f"{IAM}:policy/team"), TAGGED),
        *requests(
            "iam:AttachRolePolicy DetachRolePolicy", app, ("iam:PolicyARN", f"{IAM}:policy{other.policy_root}a"), TAGGED
        ),
        *requests("iam:AttachUserPolicy", f"{IAM}:user/ann", OWN_POLICY, TAGGED),
        *requests("iam:TagRole UntagRole PutRolePolicy CreateRole UpdateAssumeRolePolicy", app, TAGGED),
        *requests("iam:CreateAccessKey", f"{IAM}:user/ann"),
        *requests("iam:CreatePolicy CreatePolicyVersion DeletePolicy", f"{IAM}:policy/team"),
        *requests("s3:PutObject DeleteObject", f"arn:aws:s3:::{settings.template_bucket}/1a2b/index.json", IN_ACCOUNT),
        *requests("s3:GetObject PutObject", f"{BUCKET}/file", IN_ACCOUNT),
        *requests("s3:DeleteObjectVersion", "arn:aws:s3:::invoices/file", IN_ACCOUNT),
        *requests("sqs:ReceiveMessage DeleteQueue", arn("sqs", NAMES.stack("queue", "orders"))),
    }
    assert evaluator.allowed(stack.policies_of("BrokerHandler"), forbidden) == set()


def test_the_publisher_can_change_only_its_own_broker_bucket_and_roles(stack, evaluator, settings):
    file = f"arn:aws:s3:::{settings.template_bucket}/1a2b/index.json"
    routes = [f"{method}/v1/brokers/aws" for method in ("GET", "PUT", "PATCH", "DELETE")] + ["POST/v1/brokers/aws/sync"]
    job = {*(Request("execute-api:Invoke", f"{API}/{route}") for route in routes)}
    job |= requests("s3:PutObject DeleteObject", file) | requests("cloudformation:GetTemplate DescribeStacks", STACK)
    job |= requests("iam:DeleteRole DeleteRolePolicy", SERVICE_ROLE)
    others = ("PUT/v1/brokers/other", "PUT/v1/brokers/aws-2", "DELETE/v1/namespaces/shop/instances/aws")
    forbidden = {*(Request("execute-api:Invoke", f"{API}/{route}") for route in others)}
    forbidden |= requests("cloudformation:DeleteStack UpdateStack", STACK) | requests("s3:DeleteObject", f"{BUCKET}/a")
    forbidden |= requests("secretsmanager:GetSecretValue", settings.login_secret)
    forbidden |= requests("iam:CreateRole PutRolePolicy PassRole", SERVICE_ROLE) | requests("iam:DeleteRole", WORKER)
    assert evaluator.allowed(stack.policies_of("PublisherHandler"), job | forbidden) == job


def test_each_offering_has_a_role_that_covers_its_earlier_versions(stack):
    roles = {
        name: stack.resolve(stack.properties("IAM::Role", f"ServiceRole{name}"))
        for name in ("bucket", "jobs", "queue", "table", "topic")
    }
    assert len(stack.template.resources("IAM::Role", "ServiceRole")) == len(roles), "postgres-dedicated needs a VPC"
    assert f"{IAM}:role/{roles['queue']['RoleName']}" == SERVICE_ROLE
    assert {"sns:DeleteTopic", "sqs:DeleteQueue"} <= set(re.findall(r"\w+:\w+", json.dumps(roles["jobs"]["Policies"])))
    assert "sns:" not in json.dumps(roles["queue"]["Policies"])
    assert len(service_role_name(NAMES, "x" * 63, "ap-southeast-10")) <= 64


def test_only_the_worker_is_granted_the_function(stack):
    assert stack.properties("Lambda::Permission")["Principal"] == WORKER
    assert stack.template.resources("Lambda::Url") == {}
    assert stack.properties("SecretsManager::Secret")["Name"] == "osb/brokers/aws"


def test_new_offerings_make_the_platform_fetch_the_catalog(stack):
    """CloudFormation calls a custom resource only if its properties change."""
    (publication,) = stack.template.resources("OsbOfferings")
    assert {"Ref": publication} in stack.properties("OsbBrokerRegistration").values()


def test_a_refused_check_changes_no_role_and_a_refused_deletion_keeps_everything(stack):
    resources = stack.template.body["Resources"]

    @cache
    def needs(name):
        written = json.dumps(resources[name])
        direct = {other for other in resources if f'"{other}"' in written} - {name}
        return direct.union(*map(needs, direct))

    (check,), (registration,) = map(stack.template.resources, ("OsbOfferingCheck", "OsbBrokerRegistration"))
    assert all(check in needs(role) for role in stack.template.resources("IAM::Role", "ServiceRole"))
    for name in stack.template.resources("IAM::Role", "ServiceRole"):
        (cleanup,) = needs(name) & stack.template.resources("OsbServiceRoleCleanup").keys()
        assert resources[cleanup]["Properties"]["RoleName"] == resources[name]["Properties"]["RoleName"]
        assert resources[name]["DeletionPolicy"] == "Retain"
    assert resources.keys() - needs(registration) == {registration}


def test_cdk_nag_finds_only_what_has_a_reason(built):
    app, _ = built
    nag.assert_excused(nag.findings_in(app), NAG_EXCEPTIONS)


def test_cfn_lint_accepts_the_template(stack):
    # W3005 is a DependsOn that a reference implies anyway. The CDK writes one for every role.
    assert cfn_lint.lint(stack.template.file.read_text(), config={"ignore_checks": ["W3005"]}) == []


def test_mistakes_are_refused_at_synthesis(tmp_path):
    app, jobs = new_app(tmp_path), compiled().template
    needy = compiled("Parameters: {keyId: {Type: String}}", "settings: [keyId]").template
    (tmp_path / "source.yaml").write_text("Resources: {}")
    mistakes = {
        "must be lists": {"offerings": "jobs.yaml"},
        "two offerings are named jobs": {"offerings": [jobs, jobs]},
        "qeue is not one of the shipped offerings": {"shipped": ["qeue"]},
        "the offering jobs needs the settings keyId": {"offerings": [needy]},
        "is not the template of an instance's stack": {"earlier_versions": [tmp_path / "source.yaml"]},
    }
    for number, (message, arguments) in enumerate(mistakes.items()):
        stack = Stack(app, f"Stack{number}")
        with pytest.raises(ValueError, match=message):
            AwsBroker(stack, "Broker", platform=platform(stack), **{"shipped": [], **arguments})
    with pytest.raises(ValueError, match="only one AwsBroker"):
        AwsBroker(stack, "Second", platform=stack.node.find_child("Platform"))
    stack = Stack(app, "Other")
    unknown_worker = platform(stack, worker_role_arn=None)
    with pytest.raises(ValueError, match="needs worker_role_arn"):
        AwsBroker(stack, "Broker", platform=unknown_worker)
    with pytest.raises(ValueError, match="not a nested stack"):
        AwsBroker(NestedStack(stack, "Nested"), "Broker", platform=unknown_worker)
