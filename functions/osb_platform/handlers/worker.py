"""The Lambda handler that the dispatcher and the state machines call with a `WorkerInput`."""

from functools import cache
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from osb_platform.broker.connections import Connections
from osb_platform.broker.invocations import Invocations
from osb_platform.engine.messages import WorkerInput
from osb_platform.engine.services import Services
from osb_platform.engine.worker import work
from osb_platform.handlers import environment, imports_done
from osb_platform.handlers.telemetry import LambdaTelemetry
from osb_platform.protocol.profiles import Deployment
from osb_platform.support.runtime import Runtime

imports_done()


@cache
def _build() -> tuple[Services, LambdaTelemetry]:
    telemetry, guard = LambdaTelemetry(), environment.guard()
    services = Services(
        table=environment.table(),
        vault=environment.vault(),
        transport=Invocations(guard, Connections(guard)),
        secret_prefix=environment.required("OSB_SECRET_PREFIX"),
        deployment=Deployment(
            account=environment.required("OSB_ACCOUNT_ID"),
            region=environment.required("AWS_REGION"),
            paused=environment.flag("OSB_PAUSED"),
        ),
        runtime=Runtime(),
        telemetry=telemetry,
    )
    return services, telemetry


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    (services, telemetry), worker_input = _build(), WorkerInput.from_json(event)
    with telemetry.invocation(context, resource=str(worker_input.key), route=worker_input.route):
        answer = work(services, worker_input, context.get_remaining_time_in_millis() / 1000)
        telemetry.log("Worked", wait_seconds=None if answer.done else answer.wait_seconds)
        return answer.to_json()
