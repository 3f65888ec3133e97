"""A broker's new URL gets no operation until it is known to lead to the broker that has the instances."""

import pytest

from tests.core.crowds import status
from tests.core.stage import HOUR, Handle
from tests.support.broker import Broker, Hang, Reply

STAGING, MOVED = "https://staging.example", "https://moved.example"


@pytest.fixture
def staging(stage, broker):
    """It has the same catalog and login as the broker, and none of its instances."""
    stage.hosts[STAGING] = copy = Broker(broker.services, stage.clock.now)
    return copy


def test_a_staging_copy_gets_no_delete(stage, broker, orders, staging):
    stage.configure(url=STAGING)
    orders.delete()
    stage.run(HOUR)
    found = status(stage)
    assert (found.phase, found.reason, orders.state) == ("Failed", "CatalogMismatch", ("Deleting", "CatalogMismatch"))
    assert all(part in found.message for part in (STAGING, "https://broker.example", "404"))
    assert {request.verb for request in staging.requests} == {"catalog", "get_instance"}
    stage.configure(url="https://broker.example")
    stage.run(90)
    assert (orders.gone, broker.things) == (True, {})


def test_a_staging_copy_gets_no_unbind_whose_claim_only_seemed_to_fail(stage, broker, orders, staging):
    app = stage.binding().create()
    stage.edit_behind_next_claim("app", "/brokers/main", url=STAGING)
    orders.delete("?cascade=true")
    stage.run(60)
    assert (staging.mutations, app.state) == ([], ("Deleting", "CatalogMismatch"))
    stage.configure(url="https://broker.example")
    stage.run(90)
    assert (orders.gone, broker.things) == (True, {})


def test_one_instance_that_is_found_is_enough(stage, broker):
    lost, kept = stage.instance("a").create(), stage.instance("b").create()
    del broker.things[lost.id]
    stage.configure(url=MOVED)
    assert status(stage).phase == "Ready"
    assert [request.id for request in broker.seen("get_instance")] == [lost.id, kept.id]


@pytest.mark.parametrize("reply", [Reply(200, b"<html>Hello</html>"), Reply(200, b"{"), Reply(503), Hang()])
def test_a_get_that_fails_is_no_proof_and_is_repeated(stage, broker, orders, reply):
    broker.always("get_instance", reply)
    stage.configure(url=MOVED)
    stage.run(120)
    assert status(stage).reason == "CatalogMismatch"
    broker.heal()
    stage.run(400)
    assert status(stage).phase == "Ready"


def test_the_broker_does_not_quote_what_it_was_sent_about_an_instance(stage, broker):
    orders = Handle(stage, "instances/orders", {"offering": "db", "plan": "small"}, "lab").create()
    broker.always("get_instance", Reply(404, {"description": "No database payroll"}))
    stage.configure(url=MOVED)
    assert not any(private in status(stage).message for private in ("payroll", "orders", "lab", orders.id))


def test_instances_that_cannot_be_fetched_need_confirm(stage, broker):
    stage.offer(instances_retrievable=False)
    orders = stage.instance().create()
    stage.configure(url=MOVED)
    assert "instances_retrievable" in status(stage).message
    assert (orders.delete().gone, broker.seen("get_instance")) == (False, [])
    stage.ok("POST", "/brokers/main/sync?confirm=true")
    stage.run(5)
    assert (orders.gone, broker.things) == (True, {})


def test_instances_that_are_not_at_the_broker_hold_nothing_up(stage, orders, staging):
    orders.edit(disabled=True)
    stage.configure(url=STAGING)
    assert status(stage).phase == "Ready"


def test_an_instance_that_the_index_lacks_is_not_taken_for_absent(stage, orders, staging, monkeypatch):
    stage.instance("idle").create(disabled=True)
    listing = stage.table.listing
    monkeypatch.setattr(stage.table, "listing", lambda *a, **k: [key for key in listing(*a, **k) if key.sk != "orders"])
    stage.configure(url=STAGING)
    assert status(stage).reason == "CatalogMismatch"


@pytest.mark.parametrize("tried_before", [False, True])
def test_an_edit_with_confirm_accepts_the_url_and_the_history_has_both(stage, orders, staging, tried_before):
    main = Handle(stage, "/brokers/main")
    if tried_before:
        assert main.edit(url=STAGING).state == ("Failed", "CatalogMismatch")
    assert main.edit("?confirm=true", url=STAGING).ready
    requests = " ".join(event.message for event in main.history if event.type == "Requested")
    assert all(part in requests for part in ("https://broker.example", STAGING, "The URL was confirmed."))
    generation = main.view.metadata.generation
    assert main.edit("?confirm=true", url=STAGING).view.metadata.generation == generation
