"""The constructs' handler is the API's other client, and may be newer than the platform that it calls."""

import json

import pytest

from osb_infra.custom_resources.api import Api, Refused
from osb_infra.custom_resources.service import Change


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"code": "ImmutableField", "detail": "other words"}, "changing offering replaces"),
        ({"detail": "as the first release answers"}, "changing offering replaces"),
        ({"code": "InvalidField", "detail": "there is no offering immutable"}, "there is no offering"),
    ],
)
def test_a_replacement_is_told_by_the_problems_code(wire, monkeypatch, answer, outcome):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "testing")
    stored = {"metadata": {"name": "db", "uid": "1"}, "spec": {"offering": "pg"}, "status": {"broker": "main"}}
    wire.answers = [(200, stored), (422, answer)]
    event = {
        "RequestType": "Update",
        "RequestId": "request",
        "PhysicalResourceId": "shop/db/1",
        "ResourceProperties": {
            "Kind": "instance",
            "Namespace": "shop",
            "Name": "db",
            "TimeoutSeconds": "60",
            "Spec": json.dumps({"offering": "kv"}),
        },
    }
    with pytest.raises(Refused, match=outcome):
        Change(event, Api(wire.url, "us-east-1")).advance()
