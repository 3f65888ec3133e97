"""From a binding to a running application, with IAM enforced."""

import json
import sys

import aws_cdk
import pytest
from aws_cdk import aws_ecs as ecs

from osb_infra import PlatformAccess, ServiceBinding, ServiceInstance
from tests.cli.running import Cli
from tests.support.deployed import OSB
from tests.support.synthesis import ROOT, Template, new_app, text
from tests.support.waiting import eventually


def test_a_credential_reader_runs_an_application_on_a_stable_tagged_secret(platform, sample, namespace, tmp_path):
    cli, name = Cli(platform.endpoint_file, namespace), f"osb/namespaces/{namespace}/bindings/visits"
    cli("provision store --offering kv --plan instant")
    keys = platform.member(namespace, "CredentialReader")
    fields = {"accessKeyId": keys.access_key_id, "secretAccessKey": keys.secret_access_key}
    (tmp_path / "reader.json").write_text(json.dumps(json.loads(platform.endpoint_file.read_text()) | fields))
    settings = {"OSB_ENDPOINT_FILE": str(tmp_path / "reader.json"), "OSB_NAMESPACE": namespace}
    application = [sys.executable, str(ROOT / "examples/apps/local/visits.py")]
    for visit, selection in enumerate((["--binding", "visits"], ["-l", "app=shop"]), 1):
        cli("bind visits --instance store --stable-secret-name -l app=shop")
        result = platform.run([*OSB, "run", *selection, "--", *application], environment=settings)
        assert (result.returncode, result.stdout) == (0, f"Visit number {visit}\n")
        assert name in Cli(tmp_path / "reader.json", namespace)("kubernetes")
        tags = {
            tag["Key"]: tag["Value"]
            for tag in platform.aws("secretsmanager", keys).describe_secret(SecretId=name)["Tags"]
        }
        assert (tags["osb:namespace"], tags["osb:instance"], tags["osb:binding"]) == (namespace, "store", "visits")
        cli("unbind visits --yes")


@pytest.mark.slow
def test_a_rotation_deploys_an_ecs_service_anew(platform, sample, namespace, tmp_path):
    tasks = platform.aws("ecs")
    tasks.create_cluster(clusterName=namespace)
    tasks.register_task_definition(
        family=namespace, containerDefinitions=[{"name": "web", "image": "web", "memory": 64}]
    )
    arn = tasks.create_service(cluster=namespace, serviceName="web", taskDefinition=namespace, desiredCount=0)[
        "service"
    ]["serviceArn"]
    cli = Cli(platform.endpoint_file, namespace)
    cli("provision store --offering kv --plan instant")
    cli("bind other --instance store")

    app = new_app(tmp_path / "out")
    stack = aws_cdk.Stack(app, namespace)
    access = PlatformAccess.from_stack_name(stack, "Osb")
    store = ServiceInstance.from_name(stack, "Store", platform=access, namespace=namespace, name="store")
    service = ecs.BaseService.from_service_arn_with_cluster(stack, "Web", arn)
    ServiceBinding(stack, "Access", instance=store, name="web", flatten=True).restart_on_rotation(service)
    app.synth()
    result = platform.cdk("deploy", "--app", app.outdir, "--require-approval=never", "--method=direct")
    assert result.returncode == 0, result.stdout
    template = Template(tmp_path / f"out/{namespace}.template.json")
    assert template.grants("MachineRole") == {("ecs:updateService", text(arn))}

    (machine,) = template.resources("StateMachine")
    found = platform.aws("cloudformation").describe_stack_resource(StackName=namespace, LogicalResourceId=machine)
    machine_arn = found["StackResourceDetail"]["PhysicalResourceId"]

    def deployments():
        return {
            one["id"]
            for one in tasks.describe_services(cluster=namespace, services=["web"])["services"][0]["deployments"]
        }

    def runs():
        return [
            one["status"]
            for one in platform.aws("stepfunctions").list_executions(stateMachineArn=machine_arn)["executions"]
        ]

    before = deployments()
    cli("rotate other")
    cli("rotate web")
    eventually(lambda: runs() and "RUNNING" not in runs())
    assert runs() == ["SUCCEEDED"]
    assert deployments() - before
    platform.delete_stack(namespace)
