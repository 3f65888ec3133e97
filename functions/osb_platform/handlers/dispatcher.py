"""The Lambda handler that the table's stream calls."""

import json
from functools import cache
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from osb_platform.engine.dispatcher import StreamRecord, dispatch
from osb_platform.handlers import environment, imports_done
from osb_platform.handlers.outlets import AwsOutlets
from osb_platform.handlers.telemetry import LambdaTelemetry
from osb_platform.store.dynamo import plain

imports_done()


@cache
def _build() -> tuple[AwsOutlets, LambdaTelemetry]:
    outlets = AwsOutlets(
        worker=environment.required("OSB_WORKER_FUNCTION"),
        state_machines=json.loads(environment.required("OSB_STATE_MACHINES")),
        bus=environment.required("OSB_EVENT_BUS"),
    )
    return outlets, LambdaTelemetry()


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    outlets, telemetry = _build()
    changes = [record["dynamodb"] for record in event["Records"]]
    with telemetry.invocation(context):
        records = [StreamRecord(plain(each.get("OldImage", {})), plain(each.get("NewImage", {}))) for each in changes]
        failed = dispatch(records, outlets, telemetry)
        telemetry.log("Dispatched", records=len(records), complete=failed is None)
    return {"batchItemFailures": [] if failed is None else [{"itemIdentifier": changes[failed]["SequenceNumber"]}]}
