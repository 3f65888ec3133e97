"""Deploying the AWS broker on the emulator: templates of one's own, the construct, and removal."""

import json
import re

import aws_cdk
import pytest

from osb_aws_broker.names import Names
from osb_cli.deployment.stacks import find_stack
from osb_infra import AwsBroker, PlatformAccess, ServiceInstance
from tests.cli.running import Cli
from tests.deployed.aws_services import STACK, AwsServices, denied
from tests.support.deployed import DevProcess
from tests.support.synthesis import new_app
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

APPROVED = ("--require-approval=never", "--method=direct")
ALERTS = """
  Alerts:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: !Sub ${AWS::StackName}-alerts

Outputs:
"""


def edit(file, *pairs):
    text = file.read_text()
    for old, new in pairs:
        assert old in text, old
        text = text.replace(old, new)
    file.write_text(text)


def starter(osb, folder, name):
    """The starting template, with a topic that later versions may remove."""
    file = folder / f"{name}.yaml"
    osb(f"offering init {name} --file {file}")
    edit(file, ("\nOutputs:\n", ALERTS), ("replaceable: []", "replaceable: [Alerts]"))
    return file


def listed(osb):
    return {one["name"]: one for one in osb.json("offering list")["items"]}


def service_rights(aws, offering):
    """The actions of the offering's service role, or None if there is no such role."""
    iam = aws.client("iam")
    for role in iam.get_paginator("list_roles").paginate().search("Roles[].RoleName"):
        if role.startswith("service-osb-") and f"-{offering}-" in role:
            return set(re.findall(r"\w+:[A-Z]\w+", str(iam.get_role_policy(RoleName=role, PolicyName="Resources"))))
    return None


def test_a_template_of_ones_own_from_init_to_upgrade_and_removal(aws, tmp_path):
    osb, name, role = aws.osb, f"jobs{aws.namespace[-6:]}", aws.role(aws.namespace)
    before, file = aws.everything(), starter(osb, tmp_path, name)
    assert "has no faults" in osb(f"offering check {file}")
    assert "sns:CreateTopic" in osb(f"offering deploy {file} --dry-run")
    refusal = osb.fails(f"offering deploy {file}")
    assert "sqs:CreateQueue" in refusal
    assert "add --yes" in refusal
    assert name not in listed(osb)

    deployed = {one["name"]: one for one in osb.json(f"offering deploy {file} --yes")["items"]}
    assert deployed.keys() >= {name, "queue", "bucket", "table", "topic"}
    assert aws.broker.get().spec.namespaces == [aws.namespace, aws.guest], "an administrator's settings stay"
    for instance in ("work", "laggard"):
        osb(f"provision {instance} --offering {name} --plan long -p delaySeconds=1")
    url, sqs = aws.bind("app", "work", role)["url"], aws.client("sqs", role)
    sqs.send_message(QueueUrl=url, MessageBody="kept")

    edit(file, (ALERTS, "\nOutputs:\n"), ("[Alerts]", "[]"), ("Default: 0", "Default: 5"))
    edit(file, ("      VisibilityTimeout:", "      MaximumMessageSize: 2048\n      VisibilityTimeout:"))
    assert "its version is still 1.0.0" in osb.fails(f"offering deploy {file} --yes")
    edit(file, ("version: 1.0.0", "version: 1.1.0"))
    assert "2 instance(s) keep their version" in osb.run(f"offering deploy {file} --yes").output
    assert (listed(osb)[name]["version"], listed(osb)[name]["instances"]) == ("1.1.0", {"1.0.0": 2})
    assert (aws.status("work").maintenance_version, aws.status("work").upgrade_available) == ("1.0.0", True)

    osb("upgrade work")
    attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    assert [attributes[key] for key in ("MaximumMessageSize", "DelaySeconds", "VisibilityTimeout")] == [
        "2048",
        "1",
        "3600",
    ]
    assert (aws.status("work").maintenance_version, aws.status("work").upgrade_available) == ("1.1.0", False)
    osb("update instance laggard -p delaySeconds=2")
    assert listed(osb)[name]["instances"] == {"1.0.0": 1, "1.1.0": 1}

    # Version 2 renames the queue's resource, so CloudFormation would delete the queue and make another.
    edit(file, ("version: 1.1.0", "version: 2.0.0"), ("  Queue:\n", "  Jobs:\n"), ("-jobs\n", "-work\n"))
    edit(file, ("!Ref Queue", "!Ref Jobs"), ("!GetAtt Queue", "!GetAtt Jobs"))
    osb(f"offering deploy {file} --yes")
    assert "sns:DeleteTopic" in service_rights(aws, name), "the laggard still has a topic"
    assert "remove Queue (AWS::SQS::Queue)" in osb.fails("upgrade work")
    assert (aws.status("work").usable, aws.status("work").maintenance_version) == (True, "1.1.0")
    assert [one["Body"] for one in sqs.receive_message(QueueUrl=url)["Messages"]] == ["kept"]

    assert f"has instances; deprovision them first: {aws.namespace}/laggard" in osb.fails(
        f"offering remove {name} --yes"
    )
    osb("deprovision laggard --yes")
    file.unlink()
    osb("offering deploy --yes")
    assert listed(osb)[name]["version"] == "2.0.0", "earlier files stay"
    assert "sns:DeleteTopic" not in service_rights(aws, name)

    osb("deprovision work --cascade --yes")
    osb(f"offering remove {name} --yes")
    assert name not in listed(osb)
    assert name not in osb("marketplace")
    assert service_rights(aws, name) is None
    assert aws.everything() == before
    files = aws.client("s3").list_objects_v2(Bucket=aws.outputs["TemplateBucket"])["Contents"]
    assert len(files) == len(listed(osb)) + 1, "one template for each offering, and the index"


def test_a_deployment_registers_the_broker_again_and_the_password_can_be_changed(aws):
    if list(aws.platform.client.instances(broker="aws")):
        pytest.skip("another test has left an instance")
    aws.osb("broker remove aws --yes")
    AwsServices(aws.platform, aws.namespace)
    assert "queue" in aws.osb("marketplace")
    aws.osb("secret set aws --global -f -", typed="{username: platform, password: another password}")
    aws.osb("offering deploy --yes")  # This fetches the catalog, with the new password.
    assert aws.platform.client.get_secret(None, "aws")["password"] == "another password"


def ended(cloudformation, name):
    """The stack's status once it is no longer changing, or None if it is gone."""
    eventually(lambda: not find_stack(cloudformation, name).get("StackStatus", "").endswith("_IN_PROGRESS"), 300)
    return find_stack(cloudformation, name).get("StackStatus")


@pytest.fixture(scope="module")
def own_platform(tmp_path_factory):
    """These tests take the name `aws`, and the last one removes the platform."""
    with DevProcess(tmp_path_factory.mktemp("own") / "osb") as dev:
        yield dev.serving()


def test_the_construct_registers_the_broker_and_strands_no_instance(own_platform, tmp_path):
    platform, osb = own_platform, Cli(own_platform.endpoint_file, "shop")
    cloudformation, file, attempts = platform.aws("cloudformation"), starter(osb, tmp_path, "jobs"), iter(range(9))

    def deploy(with_instance=True, **arguments):
        app = new_app(tmp_path / f"out{next(attempts)}")
        stack = aws_cdk.Stack(app, "Services")
        access = PlatformAccess.from_stack_name(stack, "Platform")
        broker = AwsBroker(stack, "Broker", platform=access, shipped=["topic"], **arguments)
        if with_instance:
            spec = {"namespace": "shop", "name": "work", "offering": "jobs", "plan": "short"}
            ServiceInstance(stack, "Work", platform=access, **spec).node.add_dependency(broker)
        app.synth()
        return platform.cdk("deploy", "--app", app.outdir, *APPROVED)

    def refusal(**arguments):
        result = deploy(**arguments)
        assert (result.returncode, ended(cloudformation, "Services")) == (1, "UPDATE_ROLLBACK_COMPLETE"), result.stdout
        return " ".join(result.stdout.split())

    result = deploy(offerings=[file])
    assert result.returncode == 0, result.stdout
    offered = {one.name for one in platform.client.offerings("shop", broker="aws")}
    assert offered == {"jobs", "topic"}
    for line in ("offering list", "offering remove jobs --yes"):
        assert "was not deployed by `osb offering deploy`" in osb.fails(line)
    assert "already has a broker named aws" in osb.fails("offering deploy --yes")

    assert "the offering jobs has instances; deprovision them first: shop/work" in refusal()
    edit(file, (ALERTS, "\nOutputs:\n"), ("[Alerts]", "[]"))
    assert "its version is still 1.0.0" in refusal(offerings=[file])
    edit(file, ("version: 1.0.0", "version: 1.1.0"))
    stack = re.search(r"its role would lose rights .* --stack-name (\S+)", refusal(offerings=[file]))[1]
    saved = tmp_path / "jobs-1.0.0.json"
    saved.write_text(json.dumps(cloudformation.get_template(StackName=stack)["TemplateBody"]))
    assert deploy(with_instance=False, offerings=[file], earlier_versions=[saved]).returncode == 0
    osb("upgrade work")

    cloudformation.delete_stack(StackName="Services")
    assert ended(cloudformation, "Services") == "DELETE_FAILED"
    assert "deprovision them first: shop/work" in str(cloudformation.describe_stack_events(StackName="Services"))
    osb("deprovision work --yes")
    cloudformation.delete_stack(StackName="Services")
    assert ended(cloudformation, "Services") is None
    eventually(lambda: platform.client.broker("aws").find() is None)
    assert not platform.client.has_secret(None, "aws")
    roles = platform.aws("iam").list_roles()["Roles"]
    assert [role for role in roles if Names.of_broker("Services").prefix in role["RoleName"]] == []


def test_a_construct_that_leaves_its_stack_keeps_the_roles_of_its_instances(own_platform, tmp_path):
    platform, osb, attempts = own_platform, Cli(own_platform.endpoint_file, "shop"), iter(range(9))
    prefix = f"service-{Names.of_broker('Stays').prefix}-"

    def roles_after_deploying(with_broker):
        app = new_app(tmp_path / f"out{next(attempts)}")
        stack = aws_cdk.Stack(app, "Stays")
        aws_cdk.CfnResource(stack, "Other", type="AWS::SNS::Topic")
        if with_broker:
            access = PlatformAccess.from_stack_name(stack, "Platform")
            AwsBroker(stack, "Broker", platform=access, shipped=["queue", "topic"])
        app.synth()
        result = platform.cdk("deploy", "--app", app.outdir, *APPROVED)
        assert result.returncode == 0, result.stdout
        iam = platform.aws("iam")
        names = [role["RoleName"] for role in iam.list_roles()["Roles"] if role["RoleName"].startswith(prefix)]
        assert all(iam.get_role_policy(RoleName=name, PolicyName="Resources") for name in names)
        return {name.removeprefix(prefix).split("-")[0] for name in names}

    assert roles_after_deploying(with_broker=True) == {"queue", "topic"}
    osb("provision alerts --offering topic --plan standard")
    assert roles_after_deploying(with_broker=False) == {"topic"}
    assert roles_after_deploying(with_broker=True) == {"queue", "topic"}
    osb("deprovision alerts --yes")
    assert roles_after_deploying(with_broker=False) == set()
    eventually(lambda: platform.client.broker("aws").find() is None)


def test_removing_the_platform_deletes_no_instance(own_platform):
    aws, cloudformation = AwsServices(own_platform, "shop"), own_platform.aws("cloudformation")
    role = aws.role("shop")
    aws.osb("provision jobs --offering queue --plan standard")
    credentials, sqs, instance = aws.bind("app", "jobs", role), aws.client("sqs", role), aws.stack_of("jobs")
    sqs.send_message(QueueUrl=credentials["url"], MessageBody="kept")

    cloudformation.delete_stack(StackName="OsbPlatform")
    assert ended(cloudformation, "OsbPlatform") is None
    cloudformation.delete_stack(StackName=STACK)
    assert ended(cloudformation, STACK) == "DELETE_FAILED"
    assert aws.stack(instance["StackName"]) == instance
    assert service_rights(aws, "queue")
    assert [one["Body"] for one in sqs.receive_message(QueueUrl=credentials["url"])["Messages"]] == ["kept"]

    # As docs/operate/removal.md says to finish.
    aws.client("iam").detach_role_policy(RoleName=role.name, PolicyArn=credentials["policyArn"])
    aws.client("iam").delete_policy(PolicyArn=credentials["policyArn"])
    with denied():
        sqs.send_message(QueueUrl=credentials["url"], MessageBody="x")
    for name in (instance["StackName"], STACK):
        cloudformation.delete_stack(StackName=name)
        assert ended(cloudformation, name) is None
    assert aws.everything() == set()
