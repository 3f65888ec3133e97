"""The constructs' handler against the real API, with the test in the part of CloudFormation."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import boto3
import pytest

from osb_cli.local.emulator import aws_settings
from osb_cli.local.sample.broker import SampleBroker
from osb_infra.custom_resources import service
from tests.support.sample import count, operations_held
from tests.support.waiting import eventually

INSTANT = {"offering": "kv", "plan": "instant"}


class CloudFormation(HTTPServer):
    def __init__(self, platform, namespace):
        super().__init__(("127.0.0.1", 0), Answer)
        self.answers = []
        self.common = {"ApiUrl": platform.endpoint.api_url, "Region": platform.endpoint.region, "Namespace": namespace}

    def event(self, action, spec, previous=None, **settings):
        defaults = {"Kind": "instance", "NamePrefix": "db", "Labels": "{}", "Wait": "true", "TimeoutSeconds": "90"}
        event = {
            "RequestType": action,
            "RequestId": str(uuid.uuid4()),
            "StackId": "arn:aws:cloudformation:us-east-1:000000000000:stack/Shop/1",
            "LogicalResourceId": "Db",
            "ResponseURL": f"http://127.0.0.1:{self.server_port}",
            "ResourceProperties": {**self.common, **defaults, "Spec": json.dumps(spec), **settings},
        }
        if previous:
            event |= {"PhysicalResourceId": previous.id, "OldResourceProperties": previous.properties}
        return event

    def deliver(self, event, milliseconds=900_000):
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: milliseconds, invoked_function_arn="itself")
        service.handler(json.loads(json.dumps(event)), context)
        if not self.answers:
            return None
        answer = self.answers.pop()
        assert (answer["Status"] == "FAILED") == ("Reason" in answer)
        return SimpleNamespace(
            id=answer["PhysicalResourceId"],
            name=answer.get("Data", {}).get("Name"),
            failure=answer.get("Reason"),
            properties=event["ResourceProperties"],
        )

    def __call__(self, *arguments, **settings):
        return self.deliver(self.event(*arguments, **settings))


class Answer(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.answers.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response_only(200)
        self.end_headers()


@pytest.fixture
def cloudformation(platform, sample, namespace, monkeypatch):
    for name, value in {**aws_settings(platform.root), "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    with CloudFormation(platform, namespace) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_repeated_create_makes_one_instance_and_a_taken_name_is_left_alone(cloudformation, sample):
    event = cloudformation.event("Create", INSTANT, Name="orders")
    first = cloudformation.deliver(event)
    assert cloudformation.deliver(event).id == first.id

    rival = cloudformation("Create", INSTANT, Name="orders")
    assert "already exists" in rival.failure
    assert cloudformation("Delete", INSTANT, rival, Name="orders").failure is None
    unanswered = SimpleNamespace(id="Shop-Db-1A2B3C", properties=rival.properties)
    assert cloudformation("Delete", INSTANT, unanswered, Name="orders").failure is None
    assert count(sample, "stores") == 1


def test_a_delete_spares_a_namesake_and_an_update_does_not_recreate(cloudformation, platform, namespace, monkeypatch):
    created, instance = cloudformation("Create", INSTANT, Name="orders"), platform.client.instance(namespace, "orders")
    instance.delete()
    instance.wait_deleted(60)
    namesake = instance.put(INSTANT)
    stack = {"StackStatus": "UPDATE_IN_PROGRESS"}
    monkeypatch.setattr(boto3, "client", lambda _: SimpleNamespace(describe_stacks=lambda **_: {"Stacks": [stack]}))
    assert "deleted outside CloudFormation" in cloudformation("Update", INSTANT, created, Name="orders").failure
    stack["StackStatus"] = "UPDATE_ROLLBACK_IN_PROGRESS"
    rolled_back = cloudformation("Update", INSTANT, created, Name="orders")
    assert (rolled_back.id, rolled_back.failure) == (created.id, None)
    assert cloudformation("Delete", INSTANT, created).failure is None
    assert instance.wait(60).metadata.uid == namesake.metadata.uid


def test_an_immutable_change_makes_a_successor_and_leaves_the_old_one_to_cloudformation(cloudformation, sample):
    instance = cloudformation("Create", INSTANT)
    spec = {"instance": instance.name}
    old = cloudformation("Create", spec, Kind="binding")
    changed = {**spec, "parameters": {"readOnly": True}}
    assert "needs another name" in cloudformation("Update", changed, old, Kind="binding", Name=old.name).failure

    new = cloudformation("Update", changed, old, Kind="binding")
    assert (new.failure, count(sample, "tokens")) == (None, 2)
    assert new.id != old.id
    assert cloudformation("Delete", spec, old, Kind="binding").failure is None
    assert count(sample, "tokens") == 1
    assert new.name in cloudformation("Delete", INSTANT, instance).failure


def test_a_failed_replacement_rolls_back_to_the_instance_that_holds_the_data(
    cloudformation, sample, namespace, platform
):
    old = cloudformation("Create", INSTANT)
    overfull = {**INSTANT, "parameters": {"seed": {str(key): "" for key in range(11)}}}
    failed = cloudformation("Update", overfull, old, Name="renamed")
    assert "the plan instant holds 10 keys" in failed.failure
    assert failed.id == old.id

    rolled_back = cloudformation("Update", INSTANT, failed)
    assert (rolled_back.id, rolled_back.failure) == (old.id, None)
    eventually(lambda: [found.metadata.name for found in platform.client.instances(namespace)] == [old.name])


def test_another_name_for_the_same_broker_or_offering_keeps_the_instance(
    cloudformation, platform, namespace, monkeypatch
):
    old = cloudformation("Create", INSTANT, Name="orders")
    renamed = SampleBroker(None).catalog()
    renamed.name = "store"
    monkeypatch.setattr(SampleBroker, "catalog", lambda _: renamed)
    assert platform.request("POST", f"/brokers/{namespace}/sync").is_success
    platform.client.broker(namespace).wait(60)

    for spec in ({**INSTANT, "broker": namespace}, INSTANT, {**INSTANT, "offering": "store"}):
        updated = cloudformation("Update", spec, old)
        assert (updated.id, updated.failure) == (old.id, None)
    for field in ("broker", "offering"):
        refused = cloudformation("Update", {**INSTANT, field: "other"}, old, Name="orders")
        assert f"changing {field} replaces" in refused.failure


def test_an_update_keeps_the_protection_that_was_set_by_hand(cloudformation, platform, namespace):
    created = cloudformation("Create", INSTANT)
    assert platform.request(
        "PATCH", f"/namespaces/{namespace}/instances/{created.name}", {"spec": {"deletionProtection": True}}
    ).is_success
    assert cloudformation("Update", INSTANT, created, Labels='{"team": "a"}').failure is None
    found = platform.client.instance(namespace, created.name).get()
    assert (found.spec.deletion_protection, found.metadata.labels["team"]) == (True, "a")
    assert "deletionProtection" in cloudformation("Delete", INSTANT, created).failure


def test_a_create_that_outlasts_its_time_is_deleted_and_one_that_is_not_awaited_goes_on(
    cloudformation, platform, sample, namespace
):
    slow = {"offering": "kv", "plan": "small"}
    with operations_held():
        unawaited = cloudformation("Create", slow, Wait="false")
        assert "gave up after 1 s: instance" in cloudformation("Create", slow, TimeoutSeconds="1").failure
    eventually(lambda: [found.metadata.name for found in platform.client.instances(namespace)] == [unawaited.name])
    platform.client.instance(namespace, unawaited.name).wait(60)
    assert count(sample, "stores") == 1


def test_an_invocation_that_runs_short_of_time_hands_over(cloudformation, sample, monkeypatch):
    handed = []
    monkeypatch.setattr(boto3, "client", lambda _: SimpleNamespace(invoke=lambda **call: handed.append(call)))
    assert cloudformation.deliver(cloudformation.event("Create", INSTANT), milliseconds=1000) is None

    (call,) = handed
    assert (call["FunctionName"], call["InvocationType"]) == ("itself", "Event")
    assert "StartedAt" in json.loads(call["Payload"])
    assert cloudformation.deliver(json.loads(call["Payload"])).failure is None
    assert count(sample, "stores") == 1
