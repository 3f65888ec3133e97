"""The broker's boto3 clients, and what their errors mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from osb_aws_broker.osb import OsbError

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient
    from mypy_boto3_iam import IAMClient
    from mypy_boto3_lambda import LambdaClient
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_secretsmanager import SecretsManagerClient
    from mypy_boto3_ssm import SSMClient

_CONFIG = Config(connect_timeout=2, read_timeout=15, retries={"mode": "standard", "total_max_attempts": 4})
_ONCE = Config(connect_timeout=2, read_timeout=50, retries={"total_max_attempts": 1})
"""For invoking the Postgres function. A retry's answer could hide that the first attempt changed something."""
_THROTTLING = {"Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded", "SlowDown"}


@dataclass(frozen=True)
class Clients:
    cloudformation: "CloudFormationClient"
    iam: "IAMClient"
    s3: "S3Client"
    secrets: "SecretsManagerClient"
    functions: "LambdaClient"
    parameters: "SSMClient"

    @classmethod
    def connect(cls) -> Self:
        return cls(
            cloudformation=boto3.client("cloudformation", config=_CONFIG),
            iam=boto3.client("iam", config=_CONFIG),
            s3=boto3.client("s3", config=_CONFIG),
            secrets=boto3.client("secretsmanager", config=_CONFIG),
            functions=boto3.client("lambda", config=_ONCE),
            parameters=boto3.client("ssm", config=_CONFIG),
        )


def code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def message(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Message", "")


def is_throttling(error: ClientError) -> bool:
    return code(error) in _THROTTLING


def describe(error: ClientError) -> str:
    return f"AWS answered {code(error)} to {error.operation_name}: {message(error)}"


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if code(error) not in codes:
            raise


@contextmanager
def after_a_change() -> Iterator[None]:
    """Report every error as a 500, because a 429 would tell the platform that the request changed nothing."""
    try:
        yield
    except ClientError as error:
        raise OsbError(500, describe(error)) from error
