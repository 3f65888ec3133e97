"""The sweeper's Lambda handler.

EventBridge calls it every minute, when an execution fails or is stopped, on a reconcile request, and for a self-test's
event.
"""

import json
import re
from functools import cache
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from osb_platform.engine.gatekeeper import Gatekeeper
from osb_platform.engine.messages import WorkerInput
from osb_platform.engine.sweeper import Sweeper
from osb_platform.handlers import environment, imports_done
from osb_platform.handlers.telemetry import LambdaTelemetry
from osb_platform.model import names
from osb_platform.model.names import DNS_LABEL, Key, Kind
from osb_platform.store.records import Records
from osb_platform.store.upgrades import Upgrades
from osb_platform.support.runtime import Runtime

imports_done()

_SPARE_SECONDS = 10


@cache
def _build() -> tuple[Sweeper, Gatekeeper, Upgrades, Runtime, LambdaTelemetry]:
    table, runtime, telemetry = environment.table(), Runtime(), LambdaTelemetry()
    gatekeeper = Gatekeeper(table, runtime, telemetry, paused=environment.flag("OSB_PAUSED"))
    return Sweeper(Records(table), runtime, telemetry), gatekeeper, Upgrades(table), runtime, telemetry


def handler(event: dict[str, Any], context: LambdaContext) -> None:
    sweeper, gatekeeper, upgrades, runtime, telemetry = _build()
    with telemetry.invocation(context):
        match event.get("detail-type"), event.get("detail"):
            case "Step Functions Execution Status Change", {"input": str(text)}:
                worker_input = WorkerInput.from_json(json.loads(text))
                telemetry.log("An execution ended early", resource=str(worker_input.key))
                sweeper.execution_ended(worker_input)
            case "ReconcileRequested", detail:
                key = _requested(detail)
                found = key is not None and sweeper.reconcile(key)
                telemetry.log("Reconciling" if found else "ReconcileRequested names no resource", resource=str(key))
            case names.SELF_TEST_EVENT, detail:
                if key := _requested(detail):
                    sweeper.acknowledge(key)
            case _:
                until = runtime.now() + context.get_remaining_time_in_millis() / 1000 - _SPARE_SECONDS
                try:
                    gatekeeper.sweep()  # first, because a backlog may take all the time that is left
                finally:
                    sweeper.sweep(until)
                sweeper.catch_up(upgrades, until)


def _requested(detail: object) -> Key | None:
    """Parse a reconcile request.

    Anyone with access to the bus can send one, so a malformed one is logged, not retried.
    """
    if not isinstance(detail, dict):
        return None
    kind, namespace, name = str(detail.get("kind")).capitalize(), detail.get("namespace") or "", detail.get("name")
    labels = [name, namespace] if namespace else [name]
    if kind not in tuple(Kind) or not all(isinstance(each, str) and re.fullmatch(DNS_LABEL, each) for each in labels):
        return None
    return Key(Kind(kind), namespace, str(name))
