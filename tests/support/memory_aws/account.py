"""An AWS account in memory, behind real boto3 clients, with injected faults.

Each call's parameters are validated against botocore's model of the service.
"""

import io
import json
import uuid
from collections import Counter
from functools import cache

import boto3
from botocore import xform_name
from botocore.validate import validate_parameters

from osb_aws_broker.aws import Clients
from osb_platform.support.runtime import Runtime
from tests.support.memory_aws.cloudformation import CloudFormation
from tests.support.memory_aws.errors import REGION, AwsError, throttling
from tests.support.memory_aws.iam import Iam
from tests.support.memory_aws.s3 import S3


class Died(BaseException):
    """The function's process is gone. No handler in the broker gets to act on it."""


FAULTS = {
    "dies before": ("before", Died),
    "dies after": ("after", Died),
    "throttled": ("before", throttling),
    "error after it lands": ("after", lambda: AwsError("InternalFailure", "Try again")),
}
"""For each fault, the hook of `Account` that raises it, and what that raises."""


class Clock(Runtime):
    """Sleeping takes no real time. `base` lets the clock follow another one."""

    def __init__(self, base=lambda: 1_800_000_000.0):
        self._base, self._slept = base, 0

    def now(self):
        return self._base() + self._slept

    def sleep(self, seconds):
        self._slept += seconds

    def random_id(self):
        return str(uuid.uuid4())


class SecretsManager:
    def __init__(self):
        self.values = {}

    def get_secret_value(self, SecretId):
        return {"SecretString": json.dumps(self.values[SecretId])}


class ParameterStore:
    def __init__(self):
        self.values = {}

    def get_parameters_by_path(self, Path):
        children = [name for name in self.values if name.rpartition("/")[0] == Path]
        return {"Parameters": [{"Name": name, "Value": self.values[name]} for name in children]}


class Lambda:
    def __init__(self):
        self.handlers = {}
        """By function name. Each takes an event and returns a result."""

    def invoke(self, FunctionName, Payload):
        if FunctionName not in self.handlers:
            raise AwsError("ResourceNotFoundException", f"Function not found: {FunctionName}")
        try:
            return {"Payload": io.StringIO(json.dumps(self.handlers[FunctionName](json.loads(Payload))))}
        except Died:
            return {"FunctionError": "Unhandled", "Payload": io.StringIO('{"errorType": "Sandbox.Timedout"}')}


@cache
def _real_client(service):
    return boto3.Session("unused", "unused", region_name=REGION).client(service, endpoint_url="http://127.0.0.1:9")


class Account:
    def __init__(self, clock=None):
        self.clock = clock or Clock()
        self.s3, self.iam, self.secrets = S3(self.clock), Iam(), SecretsManager()
        self.parameters, self.functions = ParameterStore(), Lambda()
        self.cloudformation = CloudFormation(self.clock, self.s3)
        self.calls = []
        """Each call's operation, such as `DescribeStacks`."""
        self.requests = []
        """Each call's service, operation and parameters."""
        self.before = self.after = lambda operation: None
        """Hooks around each call, which may raise `AwsError` or `Died`."""
        self.clients = Clients(
            cloudformation=self._client("cloudformation", self.cloudformation),
            iam=self._client("iam", self.iam),
            s3=self._client("s3", self.s3),
            secrets=self._client("secretsmanager", self.secrets),
            functions=self._client("lambda", self.functions),
            parameters=self._client("ssm", self.parameters),
        )

    def _client(self, service, backend):
        shared = _real_client(service)  # making a client is slow, so each account gets a copy
        client = object.__new__(type(shared))
        vars(client).update(vars(shared))

        def call(operation, parameters):
            validate_parameters(parameters, client.meta.service_model.operation_model(operation).input_shape)
            self.calls.append(operation)
            self.requests.append((service, operation, parameters))
            try:
                self.before(operation)
                self.cloudformation.catch_up()
                result = getattr(backend, xform_name(operation))(**parameters) or {}
                self.after(operation)
            except AwsError as error:
                raise error.as_raised_by(client, operation) from None
            return result | ({"Body": io.BytesIO(result["Body"])} if "Body" in result else {})

        client._make_api_call = call
        return client

    def wait(self, seconds=600):
        self.clock.sleep(seconds)
        self.cloudformation.catch_up()

    def counted(self, action):
        """Return the calls that the action makes."""
        start = len(self.calls)
        action()
        return Counter(self.calls[start:])

    def leftovers(self):
        """Everything that the broker has made and that still exists."""
        self.cloudformation.catch_up()
        return [*self.cloudformation.stacks, *self.cloudformation.resources, *self.iam.policies]
