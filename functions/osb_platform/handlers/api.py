"""API Gateway calls this."""

from functools import cache
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayRestResolver
from aws_lambda_powertools.utilities.typing import LambdaContext

from osb_platform.api import app
from osb_platform.api.context import Api
from osb_platform.handlers import environment
from osb_platform.handlers.telemetry import LambdaTelemetry
from osb_platform.support.runtime import Runtime


@cache
def _build() -> tuple[APIGatewayRestResolver, LambdaTelemetry]:
    telemetry = LambdaTelemetry()
    api = Api(environment.table(), environment.guard(), Runtime(), _secret_names)
    return app.build(api, telemetry.logger.exception), telemetry


def _secret_names(folder: str) -> list[str]:
    return environment.vault().names(f"{environment.required('OSB_SECRET_PREFIX')}/{folder}/")


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    resolver, telemetry = _build()
    with telemetry.invocation(context):
        response = resolver.resolve(app.without_base_path(event), context)
        telemetry.log("Answered", method=event["httpMethod"], path=event["path"], status=response["statusCode"])
        return response
