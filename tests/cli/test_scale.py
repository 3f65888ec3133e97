"""The cost of everyday work follows the work, and not the size of the platform. Long work shows its progress."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from osb_cli.main import app
from tests.cli import scaling
from tests.cli.manifests import manifests
from tests.core.counting import SPEC
from tests.support.broker import Broker, offering

TERMINAL = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}


def test_costs_follow_the_work_and_not_the_platform():
    def costs(instances, namespaces):
        with scaling.metered_platform() as platform:
            platform.fill(instances, namespaces)
            return scaling.reading(platform, instances) | scaling.writing(platform, instances)

    small, large = costs(20, 2), costs(60, 12)
    for name in ("describe", "instance page", "provision"):
        assert large[name] == small[name], name
    for name in ("status", "usage", "overview", "namespace picker"):
        assert large[name].requests == small[name].requests, name
    for name in ("prune", "apply", "delete"):
        assert large[name].items <= 3.6 * small[name].items, name


def test_usage_needs_no_more_memory_for_more_instances():
    peaks = scaling.usage_memory([2, 40], kilobytes=60)
    assert peaks[40] - peaks[2] < 10 * 60_000


def _own_broker(stage, namespace, name="own", url="https://broker.example"):
    stage.ok("PUT", f"/policies/{namespace}", {"allowBrokers": True})
    stage.put_secret(f"namespaces/{namespace}/inputs/auth", stage.vault.get("osb/brokers/auth").value)
    spec = {"url": url, "authSecret": "auth", "relistSeconds": 0}
    stage.ok("PUT", f"/namespaces/{namespace}/brokers/{name}", {"spec": spec})
    stage.run(1)


def _populate(served, client, namespaces):
    for namespace in namespaces:
        client.instance(namespace, "db").put(SPEC)
        client.binding(namespace, "app").put({"instance": "db"})
    served.run(5)


def _requests(wire, run):
    wire.requests.clear()
    run()
    return [one.target for one in wire.requests]


def test_work_across_namespaces_makes_no_request_for_each(served, wire, client, cli):
    served.direct(lambda stage: _own_broker(stage, "lab"))
    client.put_policy(None, {"allowBrokers": True})
    lines = ["get brokers -A", "export", "diff -f - --prune -l repo=shop"]

    def counts():
        return [len(_requests(wire, lambda line=line: cli(line, manifests()))) for line in lines]

    _populate(served, client, ["a"])
    few = counts()
    _populate(served, client, ["b", "c", "d"])
    assert counts() == few
    assert cli("get brokers -A -o name").split() == ["broker/main", "lab/broker/own"]
    assert [one["metadata"]["name"] for one in cli.json("export")["items"][:2]] == ["main", "own"]


def test_the_bindings_of_many_instances_are_listed_together(served, wire, client, cli, monkeypatch):
    monkeypatch.setattr("osb_cli.workflows.dependants._NAMES_IN_A_QUERY", 2)
    for name in ("a", "b", "c"):
        client.instance("default", name).put(SPEC)
        client.binding("default", name).put({"instance": name})
    served.run(5)
    sent = _requests(wire, lambda: cli("disable instance a b c --cascade --yes"))
    assert sum("/bindings?" in target for target in sent) == 2
    assert {one.status.phase for one in client.bindings("default")} == {"Disabled"}


def test_the_instances_shared_with_a_guest_are_listed_once(served, wire, client, cli):
    client.broker("main").patch({"shareable": ["db"]})
    client.instance("lab", "db").put(SPEC | {"sharedWith": ["default"]})
    served.run(5)
    spec = {"instance": "db", "instanceNamespace": "lab", "parameters": {"readOnly": True}}
    file = "".join(f"---\n{json.dumps({'kind': 'Binding', 'metadata': {'name': n}, 'spec': spec})}\n" for n in "abc")
    assert sum("/shared-instances" in target for target in _requests(wire, lambda: cli("diff -f -", file))) == 1


def test_a_global_broker_is_not_held_back_by_the_instances_of_one_that_hides_it(served, client, cli):
    served.direct(lambda stage: _own_broker(stage, "lab", "main"))
    _populate(served, client, ["lab", "default"])
    broker = {
        "kind": "Broker",
        "metadata": {"name": "main"},
        "spec": {"url": "https://broker.example", "authSecret": "auth"},
    }
    instance = {"kind": "Instance", "metadata": {"name": "db"}, "spec": SPEC}
    result = cli.run("delete -f - --cascade --yes", f"---\n{json.dumps(broker)}\n---\n{json.dumps(instance)}")
    assert result.output.count("causes these losses") == 1
    assert client.broker("main").find() is None
    assert client.instance("lab", "db").get().status.usable


def test_completion_reads_only_the_names_that_start_alike(wire, client, cli):
    for name in ("cache", "orders", "other"):
        client.instance("default", name).put(SPEC)
    words = {"_OSB_COMPLETE": "complete_bash", "COMP_WORDS": "osb deprovision o", "COMP_CWORD": "2"}
    result = CliRunner().invoke(app, env=cli.environment | words, prog_name="osb")
    assert result.stdout.split() == ["orders", "other"]
    assert "prefix=o&" in wire.requests[-1].target


@pytest.mark.parametrize(("read_seconds", "pause"), [(0.1, 0.5), (4, 12), (100, 60)])
def test_a_watch_rests_longer_after_a_slow_read(served, cli, monkeypatch, read_seconds, pause):
    reads, pauses = [], []

    def sleep(seconds):
        pauses.append(seconds)
        raise KeyboardInterrupt

    served.rewrite = lambda target, document: reads.append(read_seconds) or document
    monkeypatch.setattr("osb_cli.commands.watch.time", SimpleNamespace(sleep=sleep, monotonic=lambda: sum(reads)))
    cli.run("get instances -A --watch", exit_code=130)
    assert pauses == [pause]


def test_an_export_judges_each_instance_by_its_own_broker(served, client, cli):
    own = Broker([offering("db", bindings_retrievable=False)], served.now)
    served.hosts["https://own.example"] = own
    served.direct(lambda stage: _own_broker(stage, "b", "main", "https://own.example"))
    _populate(served, client, ["a", "b", "c"])
    assert cli.json("export")["notRetrievable"] == ["b/db"]


def test_usage_fails_if_a_namespace_is_missing_from_the_totals(served, client, cli):
    served.rewrite = lambda target, document: document | {"warnings": ["a policy cannot be read, so lab is left out"]}
    assert "lab is left out" in cli.fails("usage -A -o csv")


@pytest.fixture
def short_pages(served, wire):
    wire.answers = [lambda request: served.answer(replace(request, target=request.target.replace("=500", "=1")))]


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("diff -f -", ["2 of 2 checked"]),
        ("apply -f - --prune -l repo=shop --recovery-window 0 --cascade --yes", ["2 of 2 read", "2 of 2 sent"]),
        ("deprovision -l repo=shop --yes", ["2 of 2 checked", "2 of 2 sent", "2 of 2 done"]),
        ("get instances -A", ["Reading page 2; 1 found so far"]),
    ],
)
def test_long_work_shows_progress_on_a_terminal(served, client, cli, short_pages, line, steps):
    for name in ("a", "b"):
        client.instance("default", name).put(SPEC, labels={"repo": "shop"})
    served.run(5)
    cli.environment |= TERMINAL
    result = cli.run(f"{line} -o json", manifests())
    assert [step for step in steps if step in result.stderr] == steps
    assert json.loads(result.stdout)


def test_a_log_gets_no_progress_of_checks_and_reads(client, cli, short_pages):
    file = "".join(
        f"---\n{json.dumps({'kind': 'Instance', 'metadata': {'name': n}, 'spec': SPEC})}\n" for n in "abcdefghij"
    )
    assert cli.run("diff -f -", file).stderr == ""
    assert cli.run("apply -f - --no-wait", file).stderr == ""
    assert cli.run("get instances -A").stderr == ""
