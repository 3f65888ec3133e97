"""A dump of a real Service Catalog, where OSB_TEST_ESTATE names a folder with estate.yaml and its catalog-*.json."""

import base64
import json
import os
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from osb_cli.workflows.handover import differences
from tests.support.broker import Broker

pytestmark = pytest.mark.slow

LEFT_BEHIND = {
    "Instance": {"delete-blocked", "failed", "mid-provision", "stuck-deleting", "update-erroring"},
    "Binding": {"binary", "delete-blocked", "failed", "stuck-unbinding", "update-erroring"},
}


def credentials(password):
    """What the dump's brokers gave."""
    fields = {"host": "db.example", "hosts": ["a", "b"], "none": None, "port": 5432, "quota": 10**7, "ratio": 0.5}
    fields |= {"admin": {"password": "made-up-root", "user": "root"}, "tls": True, "uri": "postgres://app@db.example/x"}
    return fields | {"username": "app", "password": password}


class EstateBroker(Broker):
    def _credentials(self, external_id):
        return credentials(f"made-up-{external_id[:4]}")


@pytest.fixture
def estate(served):
    """The objects, and one broker in memory for each that they name."""
    if not (folder := os.environ.get("OSB_TEST_ESTATE")):
        pytest.skip("OSB_TEST_ESTATE is not set")
    documents = YAML(typ="safe").load_all(Path(folder, "estate.yaml"))
    objects = [item for document in documents for item in document.get("items", [document])]
    things = {}
    for one in (one for one in objects if one["kind"].endswith("ServiceBroker")):
        name = "team" if one["kind"] == "ServiceBroker" else one["metadata"]["name"].partition(".")[0]
        one["spec"]["url"] = f"https://{name}.example"
        services = json.loads(Path(folder, f"catalog-{name}.json").read_text())["services"]
        broker = served.hosts[one["spec"]["url"]] = EstateBroker(services, served.now)
        broker.authorization, broker.things = None, things
    for one in (one for one in objects if one["kind"] in ("ServiceInstance", "ServiceBinding")):
        broker.preload(one["spec"]["externalID"], "any", "its instance" if one["kind"] == "ServiceBinding" else None)
    return objects


def test_the_estate_moves_in_unchanged_rotates_and_is_there_the_second_time(cli, client, served, estate):
    def run(options=""):
        result = cli.run(f"import -f - -o json {options}", json.dumps(estate), exit_code=1)
        return json.loads(result.stdout)["items"]

    def left(results):
        return {kind: {r["name"] for r in results if r["kind"] == kind and r["problem"]} for kind in LEFT_BEHIND}

    for namespace in ("shop", "lab"):
        cli(f"policy set -n {namespace} --allow-brokers")
    assert left(run("--dry-run")) == left(first := run()) == LEFT_BEHIND
    assert {request.method for broker in served.hosts.values() for request in broker.requests} == {"GET"}
    assert not [note for result in first for note in result["notes"] if "differs" in note]
    writes = served.writes
    assert {result["result"] for result in run()} == {"present", "left behind"}
    assert served.writes == writes

    secrets = {(o["metadata"]["namespace"], o["metadata"]["name"]): o["data"] for o in estate if o["kind"] == "Secret"}
    bindings = list(client.bindings())
    assert len(bindings) == sum(one["kind"] == "ServiceBinding" for one in estate) - len(LEFT_BEHIND["Binding"])
    for binding in bindings:
        namespace, status = binding.metadata.namespace, binding.status
        held = {
            key: base64.b64decode(text).decode() for key, text in secrets[namespace, status.kubernetes_secret].items()
        }
        handle = client.binding(namespace, binding.metadata.name)
        assert handle.credentials() == held
        handle.rotate()
        old, new = (f"made-up-{each[:4]}" for each in (status.external_id, handle.wait().status.external_id))
        # Go printed this number as a float.
        expected = {key: text.replace(old, new).replace("1e+07", "10000000") for key, text in held.items()}
        assert (old != new, differences(handle.credentials(), expected)) == (True, ""), binding.metadata.name
