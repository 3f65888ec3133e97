"""The operations that the platform needs from Secrets Manager. Each raises `UnavailableError` when it fails."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from botocore.exceptions import ClientError

from osb_platform.store.aws import code, translated
from osb_platform.store.table import UnavailableError
from osb_platform.support.frozen import Frozen

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient
    from mypy_boto3_secretsmanager.type_defs import TagTypeDef

T = TypeVar("T")
Tags = Mapping[str, str]

_DESCRIPTION = "Credentials of an osb-platform binding"


class Secret(Frozen, kw_only=True):
    arn: str
    version: str
    value: str | bytes = field(repr=False)


class VersionTakenError(UnavailableError):
    """The version id has another value already."""


class PolicyResult(Enum):
    DONE = auto()
    REFUSED = auto()
    """One of the principals does not exist. The policy is as it was."""
    NO_SECRET = auto()


class Vault(Protocol):
    """Reads are eventually consistent: they may not show a recent write."""

    def get(self, name: str, version: str | None = None, *, restore: bool = False) -> Secret | None:
        """Read a secret. One that is scheduled for deletion counts as absent, unless `restore` cancels the deletion."""

    def put(self, name: str, version: str, value: str, tags: Tags, *, likely_new: bool = False) -> str:
        """Add a version and make it current, restoring the secret or creating it with the tags. Returns the ARN.

        Repeating a put does nothing, and a version id cannot be given another value. `likely_new` only chooses which
        call is tried first.
        """

    def create(self, name: str, version: str, value: str, tags: Tags) -> str:
        """Like `put`, but if a secret already has the name, leave it unchanged and fail."""

    def tags(self, name: str) -> Tags | None:
        """Return the tags, or None if there is no such secret. A secret that is being deleted still has its tags."""

    def arn(self, name: str) -> str | None:
        """Return the ARN, or None if there is no such secret.

        A secret that is recreated under its name gets a new ARN.
        """

    def tag(self, name: str, tags: Tags) -> None: ...

    def names(self, prefix: str) -> list[str]:
        """List the secrets with this prefix that are not being deleted. The list may lag behind a change by minutes."""

    def delete(self, name: str) -> None: ...

    def set_readers(self, name: str, readers: Sequence[str], version_prefix: str = "") -> PolicyResult:
        """Let exactly these principals read the secret through its resource policy.

        With `version_prefix`, only the worker can read a version whose id does not start with it.
        """


def _listed(tags: Tags) -> "list[TagTypeDef]":
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class SecretsManagerVault:
    def __init__(
        self,
        client: "SecretsManagerClient",
        *,
        kms_key_arn: str | None,
        trusted_org_id: str | None,
        worker_role_arn: str | None = None,
    ) -> None:
        self._client = client
        self._kms_key_arn = kms_key_arn
        self._trusted_org_id = trusted_org_id
        self._worker_role_arn = worker_role_arn
        self._errors = client.exceptions

    def _restoring(self, name: str, call: Callable[[], T]) -> T:
        """Make a call, restoring the secret if needed.

        A secret that is scheduled for deletion cannot be read or written, and its policy cannot be changed.
        """
        try:
            return call()
        except self._errors.InvalidRequestException:
            self._client.restore_secret(SecretId=name)
            return call()

    @translated("Secrets Manager")
    def get(self, name: str, version: str | None = None, *, restore: bool = False) -> Secret | None:
        which: dict[str, Any] = {"VersionId": version} if version else {}
        read = partial(self._client.get_secret_value, SecretId=name, **which)
        try:
            answer = self._restoring(name, read) if restore else read()
        except ClientError as error:
            if code(error) == "ResourceNotFoundException" or (code(error) == "InvalidRequestException" and not restore):
                return None
            raise
        return Secret(
            arn=answer["ARN"],
            version=answer["VersionId"],
            value=answer.get("SecretString") or answer.get("SecretBinary", b""),
        )

    @translated("Secrets Manager")
    def put(self, name: str, version: str, value: str, tags: Tags, *, likely_new: bool = False) -> str:
        """A new secret is created together with its value, because a second call might not find the secret yet."""
        if likely_new:
            with suppress(self._errors.ResourceExistsException, self._errors.InvalidRequestException):
                return self._create(name, version, value, tags)
        content: dict[str, Any] = {"ClientRequestToken": version, "SecretString": value}
        try:
            return self._restoring(name, partial(self._client.put_secret_value, SecretId=name, **content))["ARN"]
        except self._errors.ResourceExistsException:
            raise VersionTakenError("Secrets Manager has another value under that version") from None
        except self._errors.ResourceNotFoundException:
            return self._create(name, version, value, tags)

    @translated("Secrets Manager")
    def create(self, name: str, version: str, value: str, tags: Tags) -> str:
        return self._create(name, version, value, tags)

    def _create(self, name: str, version: str, value: str, tags: Tags) -> str:
        key: dict[str, Any] = {"KmsKeyId": self._kms_key_arn} if self._kms_key_arn else {}
        return self._client.create_secret(
            Name=name,
            Description=_DESCRIPTION,
            ClientRequestToken=version,
            SecretString=value,
            Tags=_listed(tags),
            **key,
        )["ARN"]

    @translated("Secrets Manager")
    def tags(self, name: str) -> Tags | None:
        try:
            return {tag["Key"]: tag["Value"] for tag in self._client.describe_secret(SecretId=name).get("Tags", ())}
        except self._errors.ResourceNotFoundException:
            return None

    @translated("Secrets Manager")
    def arn(self, name: str) -> str | None:
        try:
            return self._client.describe_secret(SecretId=name)["ARN"]
        except self._errors.ResourceNotFoundException:
            return None

    @translated("Secrets Manager")
    def tag(self, name: str, tags: Tags) -> None:
        self._client.tag_resource(SecretId=name, Tags=_listed(tags))

    @translated("Secrets Manager")
    def names(self, prefix: str) -> list[str]:
        pages = self._client.get_paginator("list_secrets").paginate(
            Filters=[{"Key": "name", "Values": [prefix]}], PaginationConfig={"PageSize": 100}
        )
        return [each["Name"] for page in pages for each in page["SecretList"] if each["Name"].startswith(prefix)]

    @translated("Secrets Manager")
    def delete(self, name: str) -> None:
        with suppress(self._errors.ResourceNotFoundException):
            self._client.delete_secret(SecretId=name, ForceDeleteWithoutRecovery=True)

    @translated("Secrets Manager")
    def set_readers(self, name: str, readers: Sequence[str], version_prefix: str = "") -> PolicyResult:
        write: Callable[[], object] = partial(self._client.delete_resource_policy, SecretId=name)
        statements = [self._allow(readers)] if readers else []
        statements += [self._deny_other_versions(version_prefix)] if version_prefix else []
        if statements:
            policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
            write = partial(
                self._client.put_resource_policy, SecretId=name, ResourcePolicy=policy, BlockPublicPolicy=True
            )
        try:
            self._restoring(name, write)
        except self._errors.ResourceNotFoundException:
            return PolicyResult.NO_SECRET
        except self._errors.MalformedPolicyDocumentException:
            return PolicyResult.REFUSED
        return PolicyResult.DONE

    def _allow(self, readers: Sequence[str]) -> dict[str, Any]:
        statement: dict[str, Any] = {
            "Effect": "Allow",
            "Principal": {"AWS": list(readers)},
            "Action": ["secretsmanager:GetSecretValue", "secretsmanager:DescribeSecret"],
            "Resource": "*",
        }
        if self._trusted_org_id:
            statement["Condition"] = {"StringEquals": {"aws:PrincipalOrgID": self._trusted_org_id}}
        return statement

    def _deny_other_versions(self, prefix: str) -> dict[str, Any]:
        """Build the statement that denies reads of other versions by id.

        Secrets Manager cannot delete a version, and any reader of a secret can ask for any version by its id. A request
        that names no id is not affected. Caching clients name the current version's id, so that id is allowed.
        """
        assert self._worker_role_arn, "only the worker sets policies"
        return {
            "Effect": "Deny",
            "Principal": {"AWS": "*"},
            "Action": "secretsmanager:GetSecretValue",
            "Resource": "*",
            "Condition": {
                "Null": {"secretsmanager:VersionId": "false"},
                "StringNotLike": {"secretsmanager:VersionId": f"{prefix}*"},
                "ArnNotEquals": {"aws:PrincipalArn": self._worker_role_arn},
            },
        }
