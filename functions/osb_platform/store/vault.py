"""The few things the platform asks of Secrets Manager. Every method raises `UnavailableError` when it fails."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from botocore.exceptions import ClientError

from osb_platform.store.aws import code, translated

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient


@dataclass(frozen=True, slots=True, kw_only=True)
class Secret:
    arn: str
    version: str
    value: str | bytes = field(repr=False)
    is_current: bool = True


class Vault(Protocol):
    def get(self, name: str, version: str | None = None) -> Secret | None:
        """None also for a secret that is scheduled for deletion."""

    def put(self, name: str, version: str, value: str) -> str:
        """Add a version and make it current, creating the secret if need be. Returns the ARN.

        Repeating a put does nothing, and a version id cannot be given another value.
        """

    def revive(self, name: str) -> None:
        """Call off a scheduled deletion, if there is one."""

    def delete(self, name: str) -> None: ...

    def share(self, name: str, readers: Sequence[str]) -> None:
        """Let exactly these principals read the secret through its resource policy."""


class SecretsManagerVault:
    def __init__(self, client: "SecretsManagerClient", *, kms_key_arn: str | None, trusted_org_id: str | None) -> None:
        self._client = client
        self._kms_key_arn = kms_key_arn
        self._trusted_org_id = trusted_org_id
        self._not_found = client.exceptions.ResourceNotFoundException

    @translated("Secrets Manager")
    def get(self, name: str, version: str | None = None) -> Secret | None:
        which: dict[str, Any] = {"VersionId": version} if version else {}
        try:
            answer = self._client.get_secret_value(SecretId=name, **which)
        except ClientError as error:
            if code(error) in ("ResourceNotFoundException", "InvalidRequestException"):
                return None
            raise
        return Secret(
            arn=answer["ARN"],
            version=answer["VersionId"],
            value=answer.get("SecretString") or answer.get("SecretBinary", b""),
            is_current="AWSCURRENT" in answer.get("VersionStages", []),
        )

    @translated("Secrets Manager")
    def put(self, name: str, version: str, value: str) -> str:
        try:
            return self._client.put_secret_value(SecretId=name, ClientRequestToken=version, SecretString=value)["ARN"]
        except self._not_found:
            self._create(name)
        except self._client.exceptions.InvalidRequestException:
            self._client.restore_secret(SecretId=name)
        return self._client.put_secret_value(SecretId=name, ClientRequestToken=version, SecretString=value)["ARN"]

    def _create(self, name: str) -> None:
        key: dict[str, Any] = {"KmsKeyId": self._kms_key_arn} if self._kms_key_arn else {}
        with suppress(self._client.exceptions.ResourceExistsException):
            self._client.create_secret(Name=name, Description="Credentials of an osb-platform binding", **key)

    @translated("Secrets Manager")
    def revive(self, name: str) -> None:
        with suppress(self._not_found):
            if self._client.describe_secret(SecretId=name).get("DeletedDate"):
                self._client.restore_secret(SecretId=name)

    @translated("Secrets Manager")
    def delete(self, name: str) -> None:
        with suppress(self._not_found):
            self._client.delete_secret(SecretId=name, ForceDeleteWithoutRecovery=True)

    @translated("Secrets Manager")
    def share(self, name: str, readers: Sequence[str]) -> None:
        if not readers:
            with suppress(self._not_found):
                self._client.delete_resource_policy(SecretId=name)
            return
        statement: dict[str, Any] = {
            "Effect": "Allow",
            "Principal": {"AWS": list(readers)},
            "Action": ["secretsmanager:GetSecretValue", "secretsmanager:DescribeSecret"],
            "Resource": "*",
        }
        if self._trusted_org_id:
            statement["Condition"] = {"StringEquals": {"aws:PrincipalOrgID": self._trusted_org_id}}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        self._client.put_resource_policy(SecretId=name, ResourcePolicy=policy, BlockPublicPolicy=True)
