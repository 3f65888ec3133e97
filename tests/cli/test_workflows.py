"""The workflows as a front end with no terminal uses them, over the in-memory platform."""

import json
from dataclasses import replace

import pytest

from osb_cli.client import Failure
from osb_cli.inputs.manifests import load
from osb_cli.inputs.migration.export_format import inventory_of
from osb_cli.workflows.advice import next_steps
from osb_cli.workflows.apply import apply
from osb_cli.workflows.brokers import add_broker
from osb_cli.workflows.delete import abandon, delete, delete_manifests
from osb_cli.workflows.diff import diff
from osb_cli.workflows.export import export
from osb_cli.workflows.import_ import import_
from osb_cli.workflows.rotation import retire, rotate
from osb_cli.workflows.upgrade import upgrade
from osb_cli.workflows.wait import WaitPolicy, raise_failures, settle
from osb_platform.model.names import GLOBAL, Key, Kind
from osb_platform.model.views import InstanceView
from tests.cli.recording import RecordingReporter
from tests.support.broker import Reply

REFUSAL = Reply(400, {"description": "Not now"})


@pytest.fixture
def reporter(capsys):
    yield RecordingReporter()
    assert capsys.readouterr() == ("", "")


@pytest.fixture
def run(served, client, reporter):
    return lambda workflow, *arguments, **options: workflow(client, reporter, WaitPolicy(), *arguments, **options)


@pytest.fixture
def manifests(saved):
    def make(binding=(), **instance):
        items = [
            {"kind": "Binding", "metadata": {"name": "app"}, "spec": {"instance": "db", **dict(binding)}},
            {"kind": "Instance", "metadata": {"name": "db"}, "spec": {"offering": "db", "plan": "small", **instance}},
        ]
        return load([saved(json.dumps(items), "shop.json")], "shop")

    return make


@pytest.fixture
def ready(run, manifests, reporter):
    """The documents of the instance `db` and its binding `app`."""
    documents = [result.document for result in run(apply, manifests())]
    reporter.told.clear()
    return documents


def test_apply_reports_each_manifest_and_then_how_it_ended(run, served, client, manifests, reporter):
    served.broker.slow("provision", seconds=30)
    assert [one.action for one in diff(client, reporter, manifests()).changes] == ["create", "create"]
    assert [result.error for result in run(apply, manifests())] == [None, None]
    assert reporter.of("applied") == [("db", "create"), ("app", "create")]
    assert "Creating" in reporter.of("show")
    assert reporter.of("succeeded") == [("db", "Ready"), ("app", "Ready")]
    run(apply, manifests(parameters={"size": 5}))
    assert reporter.of("applied")[2:] == [("db", "update"), ("app", "none")]
    assert served.broker.mutations == ["provision", "bind", "update"]


def test_without_consent_nothing_is_destroyed(run, served, manifests, ready, reporter):
    reporter.consents = False
    with pytest.raises(Failure, match="declined"):
        run(apply, manifests({"disabled": True}, disabled=True))
    for workflow in (delete, abandon):
        with pytest.raises(Failure, match="declined"):
            run(workflow, ready[:1], cascade=True)
    served.run(60)
    assert [name for name, *_ in reporter.told] == ["confirm"] * 3
    assert reporter.of("confirm")[1] == [
        "instance shop/db: all its data is destroyed",
        "binding shop/app: the credentials stop working",
    ]
    assert served.broker.mutations == ["provision", "bind"]


def test_a_delete_takes_bindings_first_and_passes_over_what_is_gone(run, served, manifests, ready, reporter):
    run(delete_manifests, [replace(manifests()[0], key=Key(Kind.INSTANCE, "shop", "other")), *manifests()])
    assert reporter.of("result") == ["instance shop/other does not exist"]
    assert (reporter.of("succeeded"), served.broker.things) == ([("app", None), ("db", None)], {})


def test_a_refused_unbind_spares_the_instance_and_comes_with_advice(run, served, client, ready):
    served.broker.script("unbind", Reply(403, {"description": "Backups are running"}))
    with pytest.raises(Failure, match=r"(?s)Backups are running.*No instance was touched"):
        run(delete, ready)
    assert "deprovision" not in served.broker.mutations
    steps = dict(next_steps(client, client.binding("shop", "app").get()))
    assert "osb cancel-deletion binding app -n shop" in steps


def test_advice_names_the_global_broker_when_the_namespace_has_one_of_that_name(run, client, ready):
    client.put_policy("shop", {"allowBrokers": True})
    client.broker("main", namespace="shop").put({"url": client.broker("main").get().spec.url})
    document = client.instance("shop", "db").get().model_dump(mode="json")
    document["status"]["reason"] = "BrokerError"
    assert "osb describe broker main" in dict(next_steps(client, InstanceView.model_validate(document)))

    del document["status"]["brokerNamespace"]  # as in release 1.0.0, which leaves only the name to go by
    assert "osb describe broker main -n shop" in dict(next_steps(client, InstanceView.model_validate(document)))


def test_no_batch_of_upgrades_starts_after_a_failure(run, served, client, reporter):
    run(settle, [client.instance("shop", name).put({"offering": "db", "plan": "small"}) for name in "abc"])
    served.broker.services[0]["plans"][0]["maintenance_info"] = {"version": "2.0.0"}
    run(settle, [client.broker("main").sync()])
    served.broker.script("update", REFUSAL)
    results = run(upgrade, list(client.instances("shop")), batch=2)
    assert reporter.of("confirm") == [[f"instance shop/{name} from 1.0.0 to 2.0.0" for name in "abc"]]
    assert (len(results), len(reporter.of("failed")), len(served.broker.seen("update"))) == (2, 1, 2)
    assert reporter.of("warn") == ["stopped after a failure; 1 upgrade did not start"]
    with pytest.raises(Failure, match="1 of 2 did not succeed"):
        raise_failures(client, results)


def test_an_export_is_imported_again_with_no_request_that_changes_anything(run, served, client, ready, reporter):
    credentials = client.binding("shop", "app").credentials()
    exported = export(client, reporter, with_secrets=True)
    run(abandon, ready)
    for dry_run, verdict in ((True, "planned"), (False, "imported"), (False, "present")):
        results = run(import_, inventory_of(exported), dry_run=dry_run)
        assert [result.verdict for result in results] == ["present", verdict, verdict]
    assert client.binding("shop", "app").credentials() == credentials
    assert served.broker.mutations == ["provision", "bind"]


def test_a_failed_rotation_is_an_error_although_the_binding_is_ready(run, served, ready):
    served.broker.script("bind", REFUSAL)
    [failed] = run(rotate, ready[1:])
    assert (failed.document.status.phase, "Not now" in str(failed.error)) == ("Ready", True)
    [rotated] = run(rotate, ready[1:])
    [retired] = run(retire, [rotated.document])
    assert (len(rotated.document.status.previous), retired.document.status.previous) == (1, [])


def test_no_password_is_asked_for_a_broker_that_would_be_refused(run):
    with pytest.raises(Failure, match=r"spec\.url"):
        run(add_broker, Key(Kind.BROKER, GLOBAL, "new"), {"url": "ftp://b.test"}, {}, lambda: pytest.fail("asked"))


def test_a_wait_can_be_skipped_or_bounded(served, client, reporter):
    served.broker.slow("provision")
    accepted = [client.instance("shop", "db").put({"offering": "queue"})]
    assert settle(client, reporter, WaitPolicy(wait=False), accepted)[0].error is None
    assert reporter.told == [("accepted", "db")]
    [late] = settle(client, reporter, WaitPolicy(timeout=5), accepted)
    assert "instance shop/db is still Creating after 5s" in str(late.error)
