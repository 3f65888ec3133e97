"""The Lambda function that API Gateway calls."""

from functools import cache
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from osb_platform.api import app
from osb_platform.api.context import Api
from osb_platform.handlers import environment, imports_done
from osb_platform.handlers.telemetry import LambdaTelemetry
from osb_platform.support.runtime import Runtime

imports_done()


@cache
def _build() -> tuple[Api, LambdaTelemetry]:
    return Api(environment.table(), environment.guard(), Runtime(), _secret_names), LambdaTelemetry()


def _secret_names(folder: str) -> list[str]:
    return environment.vault().names(f"{environment.required('OSB_SECRET_PREFIX')}/{folder}/")


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    api, telemetry = _build()
    with telemetry.invocation(context):
        response = app.handle(api, app.without_base_path(event), telemetry.logger.exception)
        telemetry.log("Answered", method=event["httpMethod"], path=event["path"], status=response["statusCode"])
        return response
