"""A namespace may register a broker under a global broker's name. Its earlier instances stay at the global one."""

import pytest

from osb_cli.workflows.plans import plans_of
from tests.cli.gitops import PRUNE, broker, instance
from tests.cli.test_scale import _own_broker
from tests.core.counting import SPEC
from tests.support.broker import Broker, offering


@pytest.fixture(autouse=True)
def both(served, client):
    """`lab/early` is at the global broker `main`. The namespace's own `main` has the same ids, but other rules."""
    client.instance("lab", "early").put(SPEC, labels={"repo": "other"})
    client.binding("lab", "early").put({"instance": "early"})
    served.run(5)
    served.hosts["https://own.example"] = Broker([offering("db", bindings_retrievable=False)], served.now)
    served.direct(lambda stage: _own_broker(stage, "lab", "main", "https://own.example"))


def test_the_status_and_an_export_tell_the_two_apart(served, client, cli):
    client.instance("lab", "late").put(SPEC)
    client.binding("lab", "late").put({"instance": "late"})
    served.run(5)
    assert cli.json("export")["notRetrievable"] == ["lab/late"]
    for listed in (client.instances("lab"), client.bindings("lab")):
        assert [one.status.broker_namespace for one in listed] == [None, "lab"]


def test_a_prune_that_cannot_delete_the_global_broker_deletes_nothing(served, client, cli):
    client.broker("main").patch(labels={"repo": "shop"})
    client.instance("default", "old").put(SPEC, labels={"repo": "shop"})
    served.run(5)
    kept, writes = broker("second") + instance("kept", more=", broker: second"), served.writes
    assert "lab/early stays" in cli.fails(f"apply -f - {PRUNE} --recovery-window 0 --yes", kept)
    assert served.writes == writes


def test_the_namespaces_own_broker_is_pruned_despite_an_instance_at_the_global_one(client, cli):
    client.broker("main", namespace="lab").patch(labels={"repo": "shop"})
    cli(f"apply -f - {PRUNE} --yes", instance("queue", namespace="lab").replace("db, plan: small", "queue"))
    assert client.broker("main", namespace="lab").find() is None


def test_an_instance_is_offered_only_the_plans_of_its_broker(client):
    plans = plans_of(client, client.instance("lab", "early").get())
    assert sorted((one.broker_namespace, one.name) for one in plans) == [(None, "large"), (None, "small")]


def test_an_export_from_an_earlier_release_assumes_the_namespaces_own_broker(served, cli):
    def without_scope(target, document):
        for item in document.get("items", ()):
            item.get("status", {}).pop("brokerNamespace", None)
        return document

    served.rewrite = without_scope
    assert cli.json("export")["notRetrievable"] == ["lab/early"]
