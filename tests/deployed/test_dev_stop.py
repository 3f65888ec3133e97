"""Stopping `osb dev` while the emulator is busy."""

import json

import pytest

from tests.support.deployed import DevProcess
from tests.support.waiting import eventually

SILENT_FUNCTION = {
    "Runtime": "python3.13",
    "Handler": "index.handler",
    "Role": "arn:aws:iam::000000000000:role/silent",
    "Code": {"ZipFile": "def handler(event, context): pass"},
}
TEMPLATE = {
    "Resources": {
        "Silent": {"Type": "AWS::Lambda::Function", "Properties": SILENT_FUNCTION},
        "Unanswered": {"Type": "Custom::Thing", "Properties": {"ServiceToken": {"Fn::GetAtt": ["Silent", "Arn"]}}},
    }
}


@pytest.mark.slow
def test_it_stops_and_saves_while_a_stack_waits_for_a_custom_resource(tmp_path):
    with DevProcess(tmp_path / "osb") as dev:
        cloudformation = dev.serving().aws("cloudformation")
        cloudformation.create_stack(StackName="waiting", TemplateBody=json.dumps(TEMPLATE))
        eventually(lambda: "Unanswered" in str(cloudformation.describe_stack_events(StackName="waiting")))
        assert dev.stop() == 0
    assert "Silent" in (tmp_path / "osb/state/lambda.json").read_text()
