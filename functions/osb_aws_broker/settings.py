"""The broker function's environment, and the index that tells it which offerings are published."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

HANDLER = "osb_aws_broker.handler.handler"
TIMEOUT_SECONDS = 55
"""The function's timeout. It is shorter than the platform's default request timeout."""

_VARIABLE_PREFIX = "OSB_BROKER_"


class Settings(BaseModel):
    """Each field is an environment variable: `prefix` is `OSB_BROKER_PREFIX`."""

    model_config = ConfigDict(frozen=True)

    prefix: str
    """`Names.prefix`"""
    partition: str
    account: str
    region: str
    login_secret: str
    """The name or ARN of the secret with the `username` and `password` that callers must send."""
    template_bucket: str
    template_bucket_url: str
    """The URL at which CloudFormation reads the bucket, with no slash at the end."""
    index_key: str
    """The key of the `Index` in the bucket. The function reads it once, so a changed index needs a new key."""
    postgres_function: str = ""
    """The function that does the work on PostgreSQL servers. It is empty in that function's own settings."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        variables = {field: _VARIABLE_PREFIX + field.upper() for field in cls.model_fields}
        return cls(**{field: environment[name] for field, name in variables.items() if name in environment})

    def to_environment(self) -> dict[str, str]:
        return {_VARIABLE_PREFIX + field.upper(): value for field, value in self.model_dump().items() if value}


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


class IndexEntry(_Document):
    """The version of one offering that new instances get."""

    template_key: str
    """The key of the published template in the bucket."""
    role_arn: str
    """The service role that CloudFormation uses for the offering's stacks."""
    settings: dict[str, str] = {}
    """The operator's values for the offering's `settings`, as CloudFormation's text. Other keys are ignored."""


class Index(_Document):
    offerings: tuple[IndexEntry, ...] = ()
