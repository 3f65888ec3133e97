"""A typical invocation of each handler, and a server on loopback that stands in for AWS and a broker.

The server reads from a table that the stage has filled. It accepts writes and drops them, so every run is the same.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from ipaddress import ip_network
from typing import Any

from boto3.dynamodb.types import TypeSerializer

from osb_platform.broker.guard import Guard
from osb_platform.engine.messages import WorkerInput
from osb_platform.model.names import Key, Kind
from osb_platform.store.records import item_key
from osb_platform.store.table import Item, ItemKey
from osb_platform.store.upgrades import Upgrades
from tests.core.counting import SPEC
from tests.core.stage import HOUR, Stage
from tests.simulation.cloud import PREFIX
from tests.simulation.world import NAMESPACE
from tests.support.broker import Reply
from tests.support.broker_server import Server

Json = dict[str, Any]

PROOF = {"api": "TransactWriteItems", "dispatcher": "POST", "worker": "PUT", "sweeper": "Query"}
"""The call which shows that an invocation did its work."""
_LOOPBACK = "127.0.0.0/8"
_PENDING = Key(Kind.INSTANCE, NAMESPACE, "pending")


@contextmanager
def served() -> Iterator[tuple[dict[str, str], dict[str, Json], list[str]]]:
    """Yield the functions' environment, an event for each handler, and a list of the calls that the server gets."""
    calls: list[str] = []
    with Stage() as stage, Server(partial(_respond, stage, calls)) as server:
        stage.api.guard = Guard(allow_http=True, allowed_cidrs=(ip_network(_LOOPBACK),))
        stage.register(url=server.url)
        for now in range(0, 2 * HOUR, 60):  # as the sweeps after a deployment do; one pass waits before it starts
            list(Upgrades(stage.table).outdated(now))
        stage.ok("PUT", f"instances/{_PENDING.name}", {"spec": SPEC})
        yield _environment(server.url), _events(stage), calls


def _environment(url: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": "eu-west-1",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "OSB_ACCOUNT_ID": "111122223333",
        "OSB_ALLOW_HTTP": "true",
        "OSB_ALLOWED_CIDRS": _LOOPBACK,
        "OSB_EVENT_BUS": "bus",
        "OSB_SECRET_PREFIX": PREFIX,
        "OSB_STATE_MACHINES": "{}",
        "OSB_TABLE_NAME": "table",
        "OSB_WORKER_FUNCTION": "worker",
    }


def _events(stage: Stage) -> dict[str, Json]:
    """The three steps of a provision, and an idle sweep."""
    path = f"/v1/namespaces/{NAMESPACE}/instances/orders"
    return {
        "api": {"httpMethod": "PUT", "path": path, "body": json.dumps({"spec": SPEC})},
        "dispatcher": {"Records": [{"dynamodb": {"NewImage": _image(stage.table.get(item_key(_PENDING)))}}]},
        "worker": WorkerInput(key=_PENDING).to_json(),
        "sweeper": {},
    }


def _image(item: Item) -> Json:
    fields = {**item.attributes, **item.key._asdict(), "body": item.body, "stamp": item.stamp}
    return {name: TypeSerializer().serialize(value) for name, value in fields.items()}


def _respond(stage: Stage, calls: list[str], method: str, _path: str, headers: Any, body: bytes) -> Reply:
    """A call without a target is the dispatcher's to Lambda, or the worker's to the broker."""
    calls.append(call := headers.get("X-Amz-Target", method).rpartition(".")[2])
    return Reply(201 if call == "PUT" else 200, _answer(stage, call, json.loads(body)))


def _answer(stage: Stage, call: str, request: Json) -> Json:
    def images(*keys: Json) -> list[Json]:
        return [_image(item) for item in stage.table.get_many([ItemKey(k["pk"]["S"], k["sk"]["S"]) for k in keys])]

    match call, request:
        case "GetItem", {"Key": key}:
            return {"Item": stored[0]} if (stored := images(key)) else {}
        case "BatchGetItem", {"RequestItems": tables}:
            return {"Responses": {name: images(*each["Keys"]) for name, each in tables.items()}}
        case "Query", {"IndexName": _}:
            return {"Items": []}
        case "Query", {"ExpressionAttributeValues": values}:
            found = stage.table.query(values[":pk"]["S"], prefix=values.get(":prefix", {"S": ""})["S"])
            return {"Items": [_image(item) for item in found.items]}
        case "GetSecretValue", {"SecretId": name}:
            secret = stage.vault.get(name)
            return {"ARN": secret.arn, "VersionId": secret.version, "SecretString": secret.value}
    return {}
