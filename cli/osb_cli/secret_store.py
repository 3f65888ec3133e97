"""Secrets Manager, reached with the caller's own rights: credentials never pass through the API."""

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from osb_cli.endpoint import Endpoint, aws_errors
from osb_cli.errors import Failure, MissingSecret

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient


class SecretStore:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._client: SecretsManagerClient | None = None

    def input_id(self, namespace: str | None, name: str) -> str:
        """The full name of a secret that a spec calls `name`; without a namespace, a global broker's."""
        folder = f"namespaces/{namespace}/inputs" if namespace else "brokers"
        return f"{self._endpoint.secret_prefix}/{folder}/{name}"

    def read(self, secret_id: str) -> dict[str, Any]:
        with aws_errors(f"cannot read the secret {secret_id}"):
            aws = self._aws()
            try:
                text = aws.get_secret_value(SecretId=secret_id).get("SecretString", "")
            except aws.exceptions.ResourceNotFoundException:
                raise MissingSecret(f"there is no secret {secret_id}") from None
        try:
            value = json.loads(text)
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise Failure(f"the secret {secret_id} does not hold a JSON object")
        return value

    def write(self, secret_id: str, value: Mapping[str, Any], replace: bool) -> None:
        text = json.dumps(value, ensure_ascii=False)
        with aws_errors(f"cannot store the secret {secret_id}"):
            aws = self._aws()
            try:
                aws.create_secret(Name=secret_id, SecretString=text)
            except aws.exceptions.ResourceExistsException:
                if replace:
                    aws.put_secret_value(SecretId=secret_id, SecretString=text)
                elif self.read(secret_id) != value:
                    raise Failure(f"the secret {secret_id} exists already, with another value") from None

    def delete(self, secret_id: str) -> None:
        """At once: a secret that awaits deletion would keep its name from being used again."""
        with aws_errors(f"cannot delete the secret {secret_id}"):
            aws = self._aws()
            with suppress(aws.exceptions.ResourceNotFoundException):
                aws.delete_secret(SecretId=secret_id, ForceDeleteWithoutRecovery=True)

    def _aws(self) -> "SecretsManagerClient":
        # botocore's clients may be shared between threads, but making them is not safe there.
        with self._lock:
            if self._client is None:
                self._client = self._endpoint.aws("secretsmanager")
            return self._client
