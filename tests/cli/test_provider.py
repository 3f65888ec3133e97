"""A namespace's provider, against the in-memory platform, with the test in the part of CloudFormation."""

import json
import uuid
from types import SimpleNamespace

import pytest

from osb_infra.custom_resources import properties, service
from osb_platform.model.specs import BindingSpec, InstanceSpec, Rotation

DB = {"Offering": "db", "Plan": "small", "Name": "orders"}


@pytest.fixture
def send(served, wire, decoy, monkeypatch):
    """Gives the answer to CloudFormation, with `properties` as they were sent."""
    settings = {
        "OSB_NAMESPACE": "default",
        "OSB_API_URL": f"{wire.url}/live",
        "OSB_REGION": "eu-west-1",
        "no_proxy": "*",
    }
    for name, value in {**settings, "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(service, "time", SimpleNamespace(time=served.now, sleep=served.sleep))

    def run(action, given, previous=None, *, kind="Instance", status="UPDATE_IN_PROGRESS", **more):
        stacks = SimpleNamespace(describe_stacks=lambda **_: {"Stacks": [{"StackStatus": status}]})
        monkeypatch.setattr(service.boto3, "client", lambda _: stacks)
        event = {
            "RequestType": action,
            "ResourceType": f"Custom::Osb{kind}",
            "RequestId": str(uuid.uuid4()),
            "StackId": "arn:aws:cloudformation:eu-west-1:000000000000:stack/Shop/1",
            "LogicalResourceId": "MyDb",
            "ResponseURL": decoy.url,
            "ResourceProperties": {"ServiceToken": "itself", **given},
        }
        if previous:
            event |= {
                "PhysicalResourceId": previous["PhysicalResourceId"],
                "OldResourceProperties": previous["properties"],
            }
        service.handler(event | more, SimpleNamespace(get_remaining_time_in_millis=lambda: 900_000))
        return json.loads(decoy.requests.pop().body) | {"properties": given}

    return run


def test_the_handler_knows_every_field_that_is_not_text():
    fields = {
        field.alias: field.annotation
        for model in (InstanceSpec, BindingSpec, Rotation)
        for field in model.model_fields.values()
    }
    assert {name for name, kind in fields.items() if kind is bool} == set(properties.BOOLEANS)
    assert {name for name, kind in fields.items() if kind in (int, int | None)} == set(properties.INTEGERS)


def test_text_gets_its_types_from_the_spec_and_the_plans_schema(send, cli):
    parameters = {"size": "20", "version": "1.10", "free": {"on": "true", "n": "3"}}
    made = send("Create", DB | {"Parameters": parameters, "DeletionProtection": "true", "TtlSeconds": "3600"})
    spec = cli.json("get instance orders")["spec"]
    assert spec["parameters"] == {"size": 20, "version": "1.10", "free": {"on": True, "n": 3}}
    assert (spec["deletionProtection"], spec["ttlSeconds"]) == (True, 3600)
    assert made["Data"]["DashboardUrl"].startswith("https://dashboard.example/")

    steps = [{"Add": {"Key": "Mode", "Value": {"Flatten": "no"}}}]
    binding = {"Instance": "orders", "Parameters": {"readOnly": "true"}, "SecretTransforms": steps}
    bound = send("Create", binding | {"Rotation": {"EverySeconds": "86400"}}, kind="Binding")
    assert bound["Data"]["Name"].startswith("mydb-")
    assert cli.json(f"credentials {bound['Data']['Name']}")["Mode"] == {"Flatten": "no"}
    same = send("Update", binding | {"Parameters": '{"readOnly": true}'}, bound, kind="Binding")
    assert (same["PhysicalResourceId"], cli.broker.seen("bind")[0].body["parameters"]) == (
        bound["PhysicalResourceId"],
        {"readOnly": True},
    )


def test_json_text_means_what_it_says(send, cli):
    send("Create", DB | {"Parameters": '{"pin": "1234", "ratio": 1.10}'})
    assert cli.broker.seen("provision")[0].body["parameters"] == {"pin": "1234", "ratio": 1.1}


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"Parameters": {"ratio": "1.10"}}, "Parameters.ratio: could be text or a number"),
        ({"Parameters": "size: 20"}, "must be JSON"),
        ({"Parameters": {"size": "big"}}, "spec.parameters.size"),
        ({"Deprovision": "yes"}, "must be true or false"),
        ({"TtlSeconds": "1h"}, "TtlSeconds: must be a whole number"),
        ({"Paramters": {}}, "did you mean parameters"),
        ({"Labels": ["a"]}, "Labels: must be a map"),
        ({"Name": "Orders_DB"}, "lower-case"),
        ({"ServiceTimeout": "soon"}, "whole number"),
    ],
)
def test_a_bad_template_fails_with_the_cause_and_rolls_back(send, cli, given, reason):
    failed = send("Create", DB | given)
    assert reason in failed["Reason"]
    assert (send("Delete", DB | given, failed)["Status"], cli.phases()) == ("SUCCESS", {})


def test_a_refused_update_rolls_back(send):
    made = send("Create", DB)
    failed = send("Update", DB | {"TtlSeconds": "1h"}, made)
    back = send("Update", DB, failed, status="UPDATE_ROLLBACK_IN_PROGRESS")
    assert [one["Status"] for one in (failed, back)] == ["FAILED", "SUCCESS"]
    assert back["PhysicalResourceId"] == made["PhysicalResourceId"]


@pytest.mark.parametrize(
    ("deprovision", "status", "stays"),
    [
        ({}, "DELETE_IN_PROGRESS", True),
        ({}, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", True),
        ({"Deprovision": "false"}, "DELETE_IN_PROGRESS", True),
        ({"Deprovision": "true"}, "DELETE_IN_PROGRESS", False),
        ({}, "ROLLBACK_IN_PROGRESS", False),
        ({}, "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", False),
    ],
)
def test_an_instance_is_retained_unless_the_template_or_a_rollback_says_otherwise(
    send, cli, deprovision, status, stays
):
    made = send("Create", DB | deprovision)
    assert send("Delete", DB | deprovision, made, status=status)["Status"] == "SUCCESS"
    assert bool(cli.broker.things) == stays


def test_no_event_takes_it_out_of_its_namespace(send, cli, wire, decoy):
    cli("provision orders -n other --offering db --plan small")
    theirs = cli.json("get instance orders -n other")
    wire.requests.clear()
    constructs = {
        "ApiUrl": decoy.url,
        "Region": "x",
        "Kind": "instance",
        "Namespace": "other",
        "Spec": "{}",
        "Deprovision": "true",
    }
    for physical_id in (f"other/orders/{theirs['metadata']['uid']}", "x/..%2F..%2Fother%2Finstances%2Forders/x"):
        previous = {"PhysicalResourceId": physical_id, "properties": constructs}
        for action in ("Create", "Update", "Delete"):
            for kind in ("Instance", "ServiceInstance"):
                for given in (constructs, DB | {"Name": "../../other/instances/orders", "Deprovision": "true"}):
                    send(action, given, previous, kind=kind)
    for instance in (
        {"Instance": "../../other/instances/orders"},
        {"Instance": "orders", "InstanceNamespace": "other"},
    ):
        assert send("Create", instance | {"Parameters": {"a": "b"}}, kind="Binding")["Status"] == "FAILED"
    assert {request.target.split("/")[4] for request in wire.requests} == {"default"}
    assert not [request.target for request in wire.requests if ".." in request.target]
    assert (decoy.requests, cli.json("get instance orders -n other")) == ([], theirs)


PROTECTED = DB | {"DeletionProtection": "true", "Deprovision": "true"}


def test_protection_holds_a_delete_and_not_the_rollback_of_the_deployment_that_set_it(send, cli):
    made = send("Create", PROTECTED)
    assert send("Delete", PROTECTED, made, status="DELETE_IN_PROGRESS")["Status"] == "FAILED"
    assert send("Delete", PROTECTED, made, status="ROLLBACK_IN_PROGRESS")["Status"] == "SUCCESS"
    assert cli.broker.things == {}


def test_a_protected_create_that_is_given_up_leaves_no_orphan(send, cli, served):
    cli.broker.slow("provision", seconds=100)
    assert send("Create", PROTECTED | {"TimeoutSeconds": "10"})["Status"] == "FAILED"
    served.run(300)
    assert (cli.broker.things, cli.phases()) == ({}, {})


def test_a_wrong_type_can_be_rolled_back(send):
    refused = send("Create", DB, kind="Instanec")
    assert (refused["Status"], send("Delete", DB, refused, kind="Instanec")["Status"]) == ("FAILED", "SUCCESS")


def test_a_binding_must_be_waited_for(send):
    assert "Wait" in send("Create", {"Instance": "orders", "Wait": "false"}, kind="Binding")["Reason"]


def test_a_delete_keeps_to_its_timeout(send, cli):
    given = DB | {"Deprovision": "true", "TimeoutSeconds": "30"}
    made = send("Create", given)
    cli.broker.slow("deprovision")
    assert "gave up after 30 s" in send("Delete", given, made)["Reason"]
