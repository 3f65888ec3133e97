"""What the worker is called with, and answers. Running executions hold these, so this is a stored format."""

from dataclasses import dataclass
from typing import Any, Self

from osb_platform.model.names import Key, Kind, Route

FORMAT = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """One turn of a state machine, or one direct invocation. It never holds parameters or credentials."""

    key: Key
    token: str = ""
    route: Route = Route.WORKER
    step: str = ""
    steps: int = 0
    wait_seconds: int = 0
    done: bool = False
    polled_at: float | None = None
    """When this execution last found the operation unfinished."""

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "key": {"kind": self.key.kind.value, "namespace": self.key.namespace, "name": self.key.name},
            "token": self.token,
            "route": self.route.value,
            "step": str(self.step),
            "steps": self.steps,
            "waitSeconds": self.wait_seconds,
            "done": self.done,
            "polledAt": self.polled_at or 0,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        key = data["key"]
        return cls(
            key=Key(Kind(key["kind"]), key["namespace"], key["name"]),
            token=data.get("token", ""),
            route=Route(data.get("route", Route.WORKER)),
            step=data.get("step", ""),
            steps=int(data.get("steps", 0)),
            wait_seconds=int(data.get("waitSeconds", 0)),
            done=data.get("done", False),
            polled_at=data.get("polledAt") or None,
        )
