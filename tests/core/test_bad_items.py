"""One bad item harms no other, and no record outgrows the table."""

import json
from dataclasses import replace

import pytest

from osb_platform.model import limits
from osb_platform.model.resource import Instance
from osb_platform.store import parts
from osb_platform.store.records import Change, key_of
from osb_platform.store.table import Item, ItemKey, Put
from tests.core.stage import HOUR
from tests.simulation.memory import ITEM_LIMIT, MemoryTable, size_of
from tests.support.broker import Reply, offering

SPOILS = {
    "not JSON": lambda item: replace(item, body="{"),
    "another shape": lambda item: replace(item, body="[]"),
    "another shape, of format 1": lambda item: replace(item, body="{}", attributes={**item.attributes, "format": 1}),
    "a later format": lambda item: replace(item, attributes={**item.attributes, "format": 99, "wakeRoute": "new"}),
    "a lost part": lambda item: replace(item, attributes={**item.attributes, "parts": 1}),
}


def damage(stage, pk, sk, how="not JSON"):
    stage.table.commit([Put(SPOILS[how](stage.table.get(ItemKey(pk, sk))))])


@pytest.mark.parametrize("how", SPOILS)
def test_the_rest_go_on_and_lists_name_it(stage, how):
    stage.faults.drop = 1
    bad, good = stage.instance("bad").create(), stage.instance("good").create()
    stage.faults.drop = 0
    damage(stage, "Instance#shop", "bad", how)
    stage.run(120)
    assert good.works
    assert stage.metrics["UnreadableItems"] > 0
    for path in ("instances", "/instances", "instances?phase=Ready"):
        page = stage.ok("GET", path)
        assert [item.metadata.name for item in page.items] == ["good"]
        assert "Instance#shop bad" in page.warnings[0]
    assert "Instance#shop bad" in stage.refused(500, "GET", bad.path)


def test_pages_of_a_later_format_do_not_hide_what_is_due_behind_them(stage):
    stage.faults.drop = 1
    good = stage.instance().create()
    stage.faults.drop = 0
    item = stage.table.get(ItemKey("Instance#shop", "orders"))
    later = {"format": 99, "dueShard": item.attributes["dueShard"], "dueAt": 1}
    stage.table.write_many(
        [Put(replace(item, key=ItemKey("Gadget#shop", f"g{n}"), attributes=later)) for n in range(250)]
    )
    stage.run(120)
    assert good.works


def test_a_bad_broker_or_plan_does_not_close_the_marketplace(stage, broker):
    broker.services = [offering("mq")]
    stage.register("other")
    broker.etag = '"1"'
    stage.offer()
    damage(stage, "Broker#", "other")
    plans = [item for item in stage.table.partitions["Catalog##main"].values() if "db-large-id" in item.body]
    damage(stage, *plans[0].key)
    page = stage.ok("GET", "plans")
    assert ([plan.name for plan in page.items], len(page.warnings)) == (["small", "default"], 2)
    assert stage.instance().create().works
    stage.ok("POST", "/brokers/main/sync?confirm=true")
    stage.run(1)
    assert len(stage.ok("GET", "plans?broker=main").items) == 2


def test_a_bad_event_or_policy_is_named_too(stage, orders):
    events = len(orders.history)
    damage(stage, "History#Instance#shop#orders", min(stage.table.partitions["History#Instance#shop#orders"]))
    page = stage.ok("GET", f"{orders.path}/events")
    assert (len(page.items), len(page.warnings)) == (events - 1, 1)
    stage.ok("PUT", "/policies/shop", {})
    damage(stage, "Policy", "Namespace#shop")
    assert "Namespace#shop" in stage.ok("GET", "/namespace-policies").warnings[0]
    stage.ok("PUT", "/policies/shop", {})
    assert stage.ok("GET", "/namespace-policies").warnings == []


def test_a_stored_spec_stays_readable_when_the_api_would_refuse_it(stage, orders):
    item = stage.table.get(ItemKey("Instance#shop", "orders"))
    stored = json.loads(item.body)
    stored["spec"]["offering"] = "x" * 2000
    stage.table.commit([Put(replace(item, body=json.dumps(stored)))])
    assert orders.delete().gone


@pytest.mark.slow
def test_the_largest_record_fits_the_table_and_is_carried_to_the_end(stage, broker):
    def largest(letter):
        return {"text": letter * ((limits.PARAMETERS - 20) // len(letter.encode()))}

    wide = "\N{GRINNING FACE}"
    plans = [{"name": name, "id": name + wide * 1000} for name in ("small", "large")]
    stage.offer(offering("db", plans, id=wide * 1024))
    stage.configure(defaultParameters={"db": largest("d")}, context={"note": wide * 2000})
    errors = Reply(500, {"description": "错" * 2000})
    broker.always("provision", errors)
    broker.always("deprovision", errors)
    orders, labels = stage.instance(), {f"{n:0128}": "\x01" * 128 for n in range(32)}
    spec = {"offering": "db", "plan": "small", "parameters": largest("a")}
    stage.ok("PUT", orders.path, {"spec": spec, "metadata": {"labels": labels}})
    while len(orders.status.retiring) < limits.RETIRING_IDS - 2:
        orders.edit(broker=None if orders.view.spec.broker else "main")
    broker.always("provision", None)
    orders.edit(plan="large").edit(plan="small")
    stage.until(lambda: orders.status.usable)
    broker.always("update", Reply(202, {"operation": wide * limits.OPERATION_KEY_CHARACTERS}))
    broker.always("poll", Reply(200, {"state": "in progress", "description": "错" * 2000}))
    orders.edit(parameters=largest("b")).edit(parameters=largest("错"))
    item = stage.table.get(ItemKey("Instance#shop", "orders"))
    instance = stage.api.records.find(Instance, key_of(item.key))
    roster = {f"{n:063}": 1023 for n in range(limits.BINDINGS_PER_INSTANCE)}
    full, _ = stage.api.records.save(
        Change(before=instance, after=replace(instance, roster=roster)), stage.api.moment()
    )
    sizes = [
        size_of(item) for item in stage.table.items() if "Instance#shop" in item.key.pk and "History" not in item.key.pk
    ]
    assert len(orders.status.retiring) >= limits.RETIRING_IDS - 3
    assert ITEM_LIMIT < sum(sizes) < 4 * limits.MIB / 2  # a transaction holds 4 MB, and may write a binding too
    assert max(sizes) < ITEM_LIMIT
    stage.api.records.save(Change(before=full, after=replace(full, roster={})), stage.api.moment())
    broker.heal()
    stage.run(2 * HOUR)
    assert (orders.works, orders.status.retiring) == (True, [])
    assert broker.things[orders.id].body["parameters"] == largest("错")
    assert orders.delete().gone
    assert not any(item.key.pk.startswith("Part#") for item in stage.table.items())


def test_a_record_that_is_rewritten_between_its_parts_is_read_again():
    table, key = MemoryTable(), ItemKey("Instance#shop", "orders")

    def write(letter):
        first, rest = parts.split(Item(key, letter * parts.PART, stamp=letter))
        table.commit([Put(first), *rest])
        return first

    stale, _ = write("错"), write("对")
    assert parts.joined(table, stale).body == "对" * parts.PART
