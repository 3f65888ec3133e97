"""What each function asks of boto3, noted while the platform runs in memory.

Whatever reaches the table, the vault or the dispatcher's outlets also goes through the class that does it on AWS.
"""

import re
from collections import Counter, defaultdict
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

from osb_platform.handlers.outlets import AwsOutlets
from osb_platform.model.names import Route
from osb_platform.store.dynamo import DynamoTable
from tests.simulation.cloud import PREFIX
from tests.simulation.secrets_manager import SecretsManager

_FUNCTION_OF_TASK = {"user": "Api", "dispatcher": "Dispatcher", "sweeper": "Sweeper"} | dict.fromkeys(Route, "Worker")
_MEMBERS = {verb: f"{verb}Item" for verb in ("Get", "Put", "Update", "Delete", "ConditionCheck")}
_NOTHING = {"Items": [], "Responses": {}, "FailedEntryCount": 0, "SecretList": []}


class Need(NamedTuple):
    """In `resource`, the last part of an ARN, braces stand for one of the function's settings."""

    action: str
    resource: str


def _needs(service, method, arguments):
    """The actions that AWS authorizes a call as. A call of a shape that is not here fails the test."""
    action = f"{service}:{method.title().replace('_', '')}"
    match service, arguments:
        case "dynamodb", {"TransactItems": members}:
            parts = (part for member in members for part in member.items())
            return [Need(f"dynamodb:{_MEMBERS[verb]}", f"table/{fields['TableName']}") for verb, fields in parts]
        case "dynamodb", {"RequestItems": tables}:
            return [Need(action, f"table/{table}") for table in tables]
        case "dynamodb", {"TableName": table, "IndexName": index}:
            return [Need(action, f"table/{table}/index/{index}")]
        case "dynamodb", {"TableName": table}:
            return [Need(action, f"table/{table}")]
        case "secretsmanager", {"Name": name, "Tags": [_, *_]}:
            return [Need(action, _secret(name)), Need("secretsmanager:TagResource", _secret(name))]
        case "secretsmanager", {"SecretId": name} | {"Name": name}:
            return [Need(action, _secret(name))]
        case "secretsmanager", {"Filters": _}:
            return [Need(action, "*")]
        case "lambda", {"FunctionName": function} if method == "invoke":
            return [Need("lambda:InvokeFunction", f"function:{function}")]
        case "states", {"stateMachineArn": machine}:
            return [Need(action, machine)]
        case "events", {"Entries": entries}:
            return [Need(action, f"event-bus/{entry['EventBusName']}") for entry in entries]
    raise AssertionError(f"say here what IAM asks of {action} with {sorted(arguments)}")


def _secret(name):
    """Secrets Manager ends an ARN with six characters of its own. Uids are made alike, to keep the needs few."""
    path = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}", "uid", name.removeprefix(PREFIX))
    return f"secret:{{OSB_SECRET_PREFIX}}{path}-AbC123"


class _Client:
    """Without a service behind it, it finds nothing and fails at nothing."""

    def __init__(self, note, behind=None):
        self._note, self._behind = note, behind
        self.exceptions = behind.exceptions if behind else SimpleNamespace(ExecutionAlreadyExists=())

    def __getattr__(self, method):
        def call(**arguments):
            self._note(method, arguments)
            return getattr(self._behind, method)(**arguments) if self._behind else _NOTHING

        return call

    def get_paginator(self, method):
        def paginate(**arguments):
            self._note(method, arguments)
            return [_NOTHING]

        return SimpleNamespace(paginate=paginate)


def _both(first, second, *arguments, **options):
    first(*arguments, **options)
    return second(*arguments, **options)


class _Mirrored:
    def __init__(self, on_aws, in_memory):
        self._stores = on_aws, in_memory

    def __getattr__(self, name):
        return partial(_both, *(getattr(store, name) for store in self._stores))


class AwsCalls:
    def __init__(self):
        self.needs = defaultdict(set)
        """By function."""
        self.methods = set()
        self.counts = Counter()
        """By function and method."""

    def watch(self, cloud):
        def client(service, behind=None):
            return _Client(partial(self._note, cloud, service), behind)

        cloud._remote_table._store = _Mirrored(DynamoTable(client("dynamodb"), "{OSB_TABLE_NAME}"), cloud.table)
        cloud._remote_vault._store._client = client("secretsmanager", SecretsManager(cloud.vault))
        outlets = AwsOutlets("{OSB_WORKER_FUNCTION}", {route: f"{{{route}}}" for route in Route}, "{OSB_EVENT_BUS}")
        outlets._lambda, outlets._steps, outlets._events = client("lambda"), client("states"), client("events")
        for name in ("invoke", "start", "publish"):
            setattr(cloud, name, partial(_both, getattr(outlets, name), getattr(cloud, name)))

    def _note(self, cloud, service, method, arguments):
        task = cloud.clock.task
        function = _FUNCTION_OF_TASK[task.name.partition("(")[0] if task else "user"]
        self.methods.add(method)
        self.counts[function, method] += 1
        self.needs[function].update(_needs(service, method, arguments))
