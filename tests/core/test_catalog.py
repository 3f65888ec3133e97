"""Relisting: what a broker's catalog may do, and what it does to the stored one."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest

from osb_platform.engine.messages import WorkerInput
from osb_platform.model.names import Key, Kind
from tests.core.stage import DAY, HOUR, Stage
from tests.simulation.cloud import PREFIX
from tests.support.broker import PASSWORD, USERNAME, Drop, Hang, Reply, offering
from tests.support.catalogs import PUBLIC_CATALOGS, generated


def plans(stage, query=""):
    items = stage.ok("GET", f"plans?limit=500{query}").items
    return {
        f"{plan.offering}/{plan.name}": "removed" if plan.removed else "" for plan in items if plan.broker != "built-in"
    }


def provision(stage, **spec):
    return stage.call("PUT", "instances/new?dryRun=true", {"spec": spec})


@pytest.fixture
def main(stage):
    return stage.register()


@pytest.mark.parametrize(
    ("reply", "reason", "words"),
    [
        (Reply(500, {"description": "Down"}), "BrokerError", "Down"),
        (Reply(401), "Unauthorized", "authSecret"),
        (Reply(204, b""), "BrokerError", "204"),
        (Reply(200, b"<html>"), "InvalidCatalog", "not JSON"),
        (Reply(200, {}), "InvalidCatalog", "`services`"),
        (Reply(200, {"services": None}), "InvalidCatalog", "`services`"),
        (Reply(200, {"services": [offering("a"), offering("b", id="a-id")]}), "InvalidCatalog", "a-id"),
        (Reply(200, {"services": [offering("a", ["x", "x"])]}), "InvalidCatalog", "a-x-id"),
        (
            Reply(200, {"services": [offering("a", [{"name": "x", "id": "db-small-id"}])]}),
            "InvalidCatalog",
            "db-small-id",
        ),
        (Reply(200, {"services": [offering("a", map(str, range(5001)))]}), "InvalidCatalog", "5,000"),
        (Drop(), "BrokerTimeout", "answer"),
    ],
)
def test_on_any_failure_the_stored_catalog_stays_and_the_broker_heals(stage, broker, main, reply, reason, words):
    broker.script("catalog", reply)
    main.post("sync")
    assert (main.state, main.status.usable) == (("Failed", reason), True)
    assert words in main.status.message
    assert plans(stage) == {"db/small": "", "db/large": ""}
    stage.run(65)
    assert main.ready


def test_what_disappears_is_marked_removed_and_still_serves_its_instances(stage, orders):
    stage.offer(offering("other"))
    assert plans(stage) == {"db/small": "removed", "db/large": "removed", "other/small": "", "other/large": ""}
    assert "removed" in provision(stage, offering="db", plan="small")[1]
    assert orders.edit(parameters={"size": 2}).works
    assert stage.binding().create().works
    stage.offer(plans=["large"])
    assert "removed" in provision(stage, offering="db", plan="small")[1]
    stage.offer()
    assert provision(stage, offering="db", plan="small")[0] == 201
    assert stage.announced("main").count("CatalogChanged") == 4


def test_a_rename_never_moves_a_live_instance(stage, broker, orders):
    swapped = [{"name": "large", "id": "db-small-id"}, {"name": "small", "id": "db-large-id"}]
    stage.offer(offering("postgres", swapped, id="db-id"))
    orders.edit(parameters={"size": 2})
    assert (broker.things[orders.id].plan_id, orders.status.plan) == ("db-small-id", "large")
    assert [entry.name for entry in stage.ok("GET", "offerings").items] == ["postgres", "user-provided"]
    assert orders.edit(offering="postgres", plan="large").seen() == ["provision", "update"]


def test_ids_are_case_sensitive_and_order_does_not_matter(stage, broker):
    entries = [{"name": "a", "id": "X"}, {"name": "b", "id": "x"}]
    stage.offer(plans=entries)
    stage.calls.clear()
    stage.offer(plans=entries[::-1])
    assert stage.calls["write_many"] == 0
    assert stage.announced("main").count("CatalogChanged") == 2


def test_lesser_errors_are_warnings(stage, main):
    broken = {"service_instance": {"create": {"parameters": {"type": "thing"}}}}
    odd = [{"name": "x", "description": None, "schemas": broken, "free": "false"}, {"name": "y", "id": None}]
    stage.offer(offering("empty", []), offering("db", odd), "nonsense")
    assert (main.ready, main.status.offerings, main.status.plans) == (True, 2, 1)
    for words in ("empty: it has no plans", "no description", "schema is broken", "no usable `id`", "services[2]"):
        assert any(words in warning for warning in main.status.warnings), words
    assert provision(stage, offering="db", parameters={"any": 1})[0] == 201


def test_the_dashboard_secret_is_never_stored(stage):
    stage.offer(dashboard_client={"id": "client", "secret": "dashboard-secret"})
    assert not stage.items_with("dashboard-secret")


def test_restrictions_remove_what_they_newly_exclude(stage, broker):
    stage.offer(offering("db", ["small", {"name": "large", "free": False}]), offering("queue"))
    stage.configure(catalogRestrictions={"allow": ["db/*", "queue"], "deny": ["q*/small"], "freeOnly": True})
    assert plans(stage) == {"db/small": "", "db/large": "removed", "queue/small": "removed", "queue/large": ""}
    assert provision(stage, offering="db")[1].spec.plan is None  # the one plan left is the default


def test_relists_follow_the_schedule_and_use_the_etag(stage, broker, main):
    broker.etag = '"v1"'
    stage.configure(relistSeconds=HOUR)
    broker.requests.clear()
    stage.run(3 * HOUR + 200)
    assert [request.reply.status for request in broker.requests] == [304] * 3
    assert (main.ready, main.view.metadata.generation) == (True, 2)
    stage.configure(catalogRestrictions={"deny": ["*/large"]})
    assert plans(stage)["db/large"] == "removed"
    stage.configure(relistSeconds=0)
    broker.requests.clear()
    stage.run(DAY)
    assert broker.requests == []


def test_a_relist_that_dies_halfway_is_not_followed_by_a_304(stage, broker, main):
    broker.etag = '"v1"'
    main.post("sync")
    services, broker.etag = broker.services, '"v2"'

    def die_after_a_plan(changes):
        if any(new and new.key.sk.startswith("Plan#") for _, new in changes):
            stage.clock.task.dies_at = stage.clock.time

    stage.observers.append(die_after_a_plan)
    stage.offer(offering("other"))
    stage.observers.clear()
    broker.services, broker.etag = services, '"v1"'
    stage.run(600)
    assert plans(stage) == {"db/small": "", "db/large": ""}


def test_a_change_or_request_during_a_relist_is_not_lost(stage, broker, main):
    stage.sweeping = False
    broker.script("catalog", Hang(), None, Hang())
    main.post("sync").edit(catalogRestrictions={"deny": ["*/large"]})
    stage.run(61)
    assert (main.ready, plans(stage)["db/large"]) == (True, "removed")
    main.post("sync").delete()
    stage.run(61)
    assert main.gone
    assert not [item for item in stage.table.items() if not item.key.pk.startswith("History#")]


def test_a_broker_with_instances_cannot_be_deleted(stage, main, orders):
    assert "has instances" in stage.refused(409, "DELETE", main.path)
    orders.delete()
    assert main.delete().gone
    assert plans(stage) == {}


def test_a_broker_heals_once_its_secret_exists_and_again_once_it_is_right(stage):
    late = stage.register("late", authSecret="late")
    assert (late.state, late.status.usable) == (("Failed", "SecretUnavailable"), False)
    assert f"{PREFIX}/brokers/late" in late.status.message
    stage.run(DAY / 4)
    for secret, reason in (
        ("user:pass", "SecretUnavailable"),
        ({"user": "x"}, "SecretUnavailable"),
        ({"token": "no"}, "Unauthorized"),
    ):
        stage.put_secret("brokers/late", secret)
        stage.run(360)
        assert late.state == ("Failed", reason)
    stage.put_secret("brokers/late", {"username": USERNAME, "password": PASSWORD})
    stage.run(360)
    assert late.ready


def test_a_sync_tries_the_secret_as_it_is_now(stage, main):
    stage.put_secret("brokers/auth", {"token": "wrong"})
    assert main.post("sync").state == ("Failed", "Unauthorized")


def test_a_wake_for_a_broker_that_needs_nothing_does_nothing(stage, broker, main):
    stage.invoke(WorkerInput(key=Key(Kind.BROKER, "", "main")))
    broker.requests.clear()
    stage.run(1)
    assert broker.requests == []


def test_a_rotated_password_costs_no_failure(stage, broker):
    broker.authorization = "Bearer fresh-token"
    stage.put_secret("brokers/auth", {"token": "fresh-token\n"})
    assert stage.instance().create().works


def test_five_thousand_plans_sync_and_an_unchanged_relist_writes_none(stage, main):
    stage.offer(*generated(offerings=50, plans=100))
    stage.run(5)
    assert (main.ready, main.status.plans) == (True, 5000)
    written = []
    stage.observers.append(lambda changes: written.extend(new.key.pk.partition("#")[0] for _, new in changes))
    main.post("sync")
    stage.run(5)
    assert main.ready
    assert set(written) == {"Broker", "History"}


@pytest.mark.parametrize(("path", "offerings", "count"), PUBLIC_CATALOGS)
def test_public_catalogs_register_and_every_plan_can_be_named(path, offerings, count):
    services = json.loads(Path(path).read_bytes())["services"]
    with Stage(services=services) as stage:
        main = stage.register()
        assert (main.ready, main.status.offerings, main.status.plans) == (True, offerings, count)
        stage.input("none", {})
        named = [(service["name"], plan["name"], plan["id"]) for service in services for plan in service["plans"]]
        for index, (service, name, plan_id) in enumerate(named):
            # With parametersFrom the API leaves required parameters to the worker, so only the name is checked.
            spec = {"offering": service, "plan": name, "parametersFrom": ["none"], "disabled": True}
            stage.ok("PUT", f"instances/i{index}", {"spec": spec})
            found = stage.ok("GET", f"instances?plan={quote(plan_id)}").items
            assert [item.metadata.name for item in found] == [f"i{index}"]
