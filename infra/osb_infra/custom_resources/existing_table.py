"""A custom resource that checks a table from an earlier deployment, and gives the ARN of its stream."""

from collections.abc import Mapping
from typing import Any

import boto3

from .cloudformation import fail, succeed

_KEYS = {None: ["pk", "sk"], "due": ["dueShard", "dueAt"], "listing": ["listKey", "listSort"]}


def stream_of(table: Mapping[str, Any]) -> str:
    name = table["TableName"]
    found = {
        index.get("IndexName"): [key["AttributeName"] for key in index["KeySchema"]]
        for index in (table, *table.get("GlobalSecondaryIndexes", ()))
    }
    for index, keys in _KEYS.items():
        if found.get(index) != keys:
            what = f"the index {index} on" if index else "the keys"
            raise ValueError(f"{name} is not a table of this platform: it lacks {what} {' and '.join(keys)}")
    stream = table.get("StreamSpecification") or {}
    if not stream.get("StreamEnabled") or stream.get("StreamViewType") != "NEW_AND_OLD_IMAGES":
        raise ValueError(
            f"{name} has no stream of new and old images, as is so after a restore. Run: aws dynamodb update-table "
            f"--table-name {name} --stream-specification StreamEnabled=true,StreamViewType=NEW_AND_OLD_IMAGES"
        )
    return str(table["LatestStreamArn"])


def handler(event: dict[str, Any], _context: object) -> None:
    if event["RequestType"] == "Delete":
        succeed(event, event["PhysicalResourceId"])
        return
    name = event["ResourceProperties"]["TableName"]
    try:
        stream = stream_of(boto3.client("dynamodb").describe_table(TableName=name)["Table"])
    except Exception as error:  # Left unanswered, CloudFormation would wait for its timeout and name no cause.
        fail(event, f"existingTableName {name}: {error}")
    else:
        succeed(event, name, {"StreamArn": stream})
