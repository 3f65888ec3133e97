"""Logs and metrics, as the loops see them."""

from typing import Protocol


class Telemetry(Protocol):
    def log(self, message: str, **fields: object) -> None: ...

    def measure(self, name: str, value: float = 1, unit: str = "Count") -> None: ...
