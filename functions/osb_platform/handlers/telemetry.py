"""Structured logs and embedded metrics, through Powertools."""

from collections.abc import Iterator
from contextlib import contextmanager

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.utilities.typing import LambdaContext


class LambdaTelemetry:
    def __init__(self) -> None:
        self.logger = Logger()
        self._metrics = Metrics(namespace="OsbPlatform")
        self._measured = False

    @contextmanager
    def invocation(self, context: LambdaContext, **fields: object) -> Iterator[None]:
        self.logger.clear_state()
        self.logger.append_keys(function_request_id=context.aws_request_id, **fields)
        try:
            yield
        finally:
            if self._measured:
                self._measured = False
                self._metrics.flush_metrics()

    def log(self, message: str, **fields: object) -> None:
        self.logger.info(message, extra=fields, stacklevel=3)

    def measure(self, name: str, value: float = 1, unit: str = "Count") -> None:
        self._metrics.add_metric(name, unit, float(value))
        self._measured = True
