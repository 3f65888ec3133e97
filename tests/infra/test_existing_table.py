"""The custom resource that finds an existing table's stream, against a DynamoDB and a CloudFormation on loopback."""

import json
from types import SimpleNamespace

import pytest

from osb_infra.custom_resources import existing_table
from tests.support.broker import Reply
from tests.support.broker_server import Server

STREAM = "arn:aws:dynamodb:us-east-1:000000000000:table/kept/stream/2026-01-01T00:00:00.000"


@pytest.fixture
def find(default, restored, monkeypatch):
    """Runs the handler on a virtual clock, with the template's timeout. At first, DynamoDB gives `error`."""
    table = default.one("DynamoDB::Table")["Properties"] | {"TableName": "kept", "LatestStreamArn": STREAM}
    table["StreamSpecification"] = {**table["StreamSpecification"], "StreamEnabled": True}
    timeout = restored.one("Lambda::Function", "Finder")["Properties"]["Timeout"]

    def find(error, seconds):
        pauses, answers = [], []

        def respond(method, _target, _headers, body):
            if method == "PUT":
                answers.append(json.loads(body))
                return Reply(200)
            if sum(pauses) < seconds:
                return Reply(400, {"__type": f"com.amazon.coral.service#{error}", "Message": "No."})
            return Reply(200, {"Table": table})

        with Server(respond) as server:
            monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
            event = dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id") | {
                "RequestType": "Create",
                "ResponseURL": server.url,
                "ResourceProperties": {"TableName": "kept"},
            }
            monkeypatch.setattr(existing_table, "time", SimpleNamespace(sleep=pauses.append))
            context = SimpleNamespace(get_remaining_time_in_millis=lambda: (timeout - sum(pauses)) * 1000)
            existing_table.handler(event, context)
        (answer,) = answers
        return answer, sum(pauses), timeout

    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    return find


@pytest.mark.parametrize("seconds", [0, 90])
def test_a_denial_is_waited_out_while_iam_applies_the_new_right(find, seconds):
    answer, waited, _ = find("AccessDeniedException", seconds)
    assert (answer["Status"], answer["Data"], waited) == ("SUCCESS", {"StreamArn": STREAM}, seconds)


def test_a_denial_that_stays_is_reported_before_the_function_or_cloudformation_gives_up(find, restored):
    answer, waited, timeout = find("AccessDeniedException", 3600)
    assert answer["Status"] == "FAILED"
    assert "AccessDeniedException" in answer["Reason"]
    assert waited + 60 < timeout < int(restored.one("Custom::OsbExistingTable")["Properties"]["ServiceTimeout"])


def test_a_table_that_does_not_exist_is_reported_at_once(find):
    answer, waited, _ = find("ResourceNotFoundException", 3600)
    assert (answer["Status"], waited) == ("FAILED", 0)
    assert answer["Reason"].startswith("existingTableName kept: An error occurred (ResourceNotFoundException)")
