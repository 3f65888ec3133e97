"""Counts its invocations in the store."""

import json
import os
import urllib.request

import boto3

secrets = boto3.client("secretsmanager")


def count(_event: object, _context: object) -> dict[str, object]:
    # Read at each call, so that a rotation needs no deployment. A busy function would cache it for some minutes.
    credentials = json.loads(secrets.get_secret_value(SecretId=os.environ["STORE_SECRET_ARN"])["SecretString"])

    def store(method: str, path: str, value: bytes | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {credentials['token']}"}
        request = urllib.request.Request(credentials["uri"] + path, value, headers, method=method)
        with urllib.request.urlopen(request, timeout=10) as answer:
            return answer.read()

    visits = int(store("GET", "/visits")) + 1
    store("PUT", "/visits", str(visits).encode())
    return {"visits": visits, "plan": json.loads(store("GET", ""))["plan"]}
