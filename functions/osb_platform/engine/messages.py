"""The worker's input and output. Running executions hold these across a deployment, so this is a stored format."""

from typing import Any, Self

from osb_platform.model.names import Key, Kind, Route
from osb_platform.support.frozen import Frozen

FORMAT = 1


class WorkerInput(Frozen, kw_only=True):
    """The input of one state machine task or one direct invocation. It never holds parameters or credentials."""

    key: Key
    token: str = ""
    route: Route = Route.WORKER
    step: str = ""
    steps: int = 0
    wait_seconds: int = 0
    done: bool = False
    polled_at: float | None = None
    """When this execution last found the operation unfinished."""
    gate: Key | None = None
    """The broker whose gate offers a slot. If this is set, `step` is the slot's number and `token` is its stamp."""

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "key": _key_to_json(self.key),
            "token": self.token,
            "route": self.route.value,
            "step": str(self.step),
            "steps": self.steps,
            "waitSeconds": self.wait_seconds,
            "done": self.done,
            "polledAt": self.polled_at or 0,
            **({"gate": _key_to_json(self.gate)} if self.gate else {}),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            key=_key(data["key"]),
            token=data.get("token", ""),
            route=Route(data.get("route", Route.WORKER)),
            step=data.get("step", ""),
            steps=int(data.get("steps", 0)),
            wait_seconds=int(data.get("waitSeconds", 0)),
            done=data.get("done", False),
            polled_at=data.get("polledAt") or None,
            gate=_key(data["gate"]) if "gate" in data else None,
        )


def _key_to_json(key: Key) -> dict[str, str]:
    return {"kind": key.kind.value, "namespace": key.namespace, "name": key.name}


def _key(data: dict[str, str]) -> Key:
    return Key(Kind(data["kind"]), data["namespace"], data["name"])
