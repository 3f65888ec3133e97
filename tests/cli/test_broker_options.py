import json
import shlex

import pytest
from typer.testing import CliRunner

from osb_cli.main import app
from osb_platform.model.specs import BrokerSpec
from tests.cli import documents

PEM = "-----BEGIN THING-----\nAAAA\n-----END THING-----\n"


@pytest.fixture
def add(wire, endpoint_file):
    """Runs `osb broker add`, and gives the spec and the secrets that it sent."""

    def answer(request):
        stored = {json.loads(one.body).get("Name") for one in wire.requests[1:]}
        if (secret := json.loads(request.body).get("SecretId")) and secret not in stored:
            return 400, {"__type": "ResourceNotFoundException"}
        return 200, documents.dry_run(documents.broker())

    def run(options, typed=""):
        wire.answers = [(404, {"code": "NotFound", "detail": "there is no broker main"}), answer]
        line = f"broker add main https://broker.test --no-wait --endpoint-file {endpoint_file} {options}"
        result = CliRunner().invoke(app, shlex.split(line), typed, catch_exceptions=False)
        if result.exit_code:
            return result.stderr
        bodies = [json.loads(request.body) for request in wire.requests[1:]]
        return bodies[-1]["spec"], {one["Name"]: json.loads(one["SecretString"]) for one in bodies if "Name" in one}

    return run


def test_every_field_of_the_spec_has_an_option(add, saved):
    pem, defaults = saved(PEM.replace("\n", "\r\n").encode("utf-8-sig"), "a.pem"), saved("'db/*': {encrypted: true}")
    spec, secrets = add(
        f"--auth-secret shared --ca-bundle {pem} --client-cert {pem} --client-key {pem} --no-verify-tls "
        "--api-version 2.10 --platform kubernetes --context clusterid=c1 --paused --max-concurrent-requests 4 "
        f"--relist 0 --allow 'db/*' --deny '*/xl' --free-only --visible-to shop --default-parameters {defaults} "
        "--no-async-bindings --max-concurrent-bindings 2 --request-timeout 2m --operation-timeout 1d "
        "--fetch-timeout 90 --gone-status 404 --update-parameters all --no-check-schemas --shareable db"
    )
    assert BrokerSpec.model_validate(spec).model_fields_set == set(BrokerSpec.model_fields)
    assert spec == {
        "url": "https://broker.test",
        "authSecret": "shared",
        "tls": {"caBundle": PEM, "clientCertSecret": "main.tls", "insecureSkipVerify": True},
        "shareable": ["db"],
        "apiVersion": "2.10",
        "platform": "kubernetes",
        "context": {"clusterid": "c1"},
        "paused": True,
        "maxConcurrentRequests": 4,
        "relistSeconds": 0,
        "catalogRestrictions": {"allow": ["db/*"], "deny": ["*/xl"], "freeOnly": True},
        "namespaces": ["shop"],
        "defaultParameters": {"db/*": {"encrypted": True}},
        "asyncBindings": False,
        "maxConcurrentBindingsPerInstance": 2,
        "requestTimeoutSeconds": 120,
        "operationTimeoutSeconds": 86_400,
        "fetchTimeoutSeconds": 90,
        "extraGoneStatuses": [404],
        "updateParameters": "all",
        "checkSchemas": False,
    }
    assert secrets == {"osb/brokers/main.tls": {"certificate": PEM, "privateKey": PEM}}


@pytest.mark.parametrize(
    ("options", "secret"),
    [
        ("--username ada", {"username": "ada", "password": " pä ss "}),
        ("--bearer", {"token": " pä ss "}),
        (
            "--token-url https://id.test --client-id c",
            {"tokenUrl": "https://id.test", "clientId": "c", "clientSecret": " pä ss "},
        ),
        (
            "--token-url https://id.test --client-id c --scope 'a b' --audience 42 --resource https://r.test",
            {"tokenUrl": "https://id.test", "clientId": "c", "clientSecret": " pä ss "}
            | {"scope": "a b", "audience": "42", "resource": "https://r.test"},
        ),
    ],
)
def test_a_login_comes_from_the_pipe_and_goes_to_secrets_manager_alone(add, options, secret):
    spec = {"url": "https://broker.test", "authSecret": "main.auth"}
    assert add(options, " pä ss \r\n") == (spec, {"osb/brokers/main.auth": secret})


@pytest.mark.parametrize("typed", ["", "ada\nsecret\n"])
def test_a_pipe_without_one_password_stores_nothing(add, wire, typed):
    assert "must hold the password, on one line" in add("--username ada", typed)
    assert [request.target.partition("?")[2] for request in wire.requests] == ["", "dryRun=true"]


def test_what_is_asked_of_a_token_server_stays_text(cli, client):
    cli("secret set login --global -f -", "scope: true\naudience: 0042\nresource: 1.10\n")
    assert client.get_secret(None, "login") == {"scope": "true", "audience": "0042", "resource": "1.10"}
