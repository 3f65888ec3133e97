"""What lists read, and what they report besides their items."""

from collections import Counter

from tests.core import counting
from tests.core.stage import Handle
from tests.core.test_bad_items import damage
from tests.support.broker import Reply


def pages(stage, path):
    found = [stage.ok("GET", path)]
    while found[-1].next:
        found.append(stage.ok("GET", f"{path}&next={found[-1].next}"))
    return found


def names(stage, path):
    return [f"{each.metadata.namespace}/{each.metadata.name}" for page in pages(stage, path) for each in page.items]


def share_and_bind(stage):
    stage.configure(shareable=["*"])
    for name in ("orders", "carts"):
        stage.instance(name).create(sharedWith=["lab"])
        stage.binding(f"{name}-b", name).create()
        stage.binding(f"a-{name}", name).create()
        Handle(stage, f"bindings/{name}", {"instance": name, "instanceNamespace": "shop"}, "lab").create()


def test_the_filter_by_instance_finds_own_and_guest_bindings(stage):
    share_and_bind(stage)
    own = ["shop/a-orders", "shop/orders-b"]
    assert names(stage, "bindings?limit=1&instance=orders") == own
    assert names(stage, "bindings?instance=shop/orders&instance=orders") == own
    assert names(stage, "/bindings?instance=orders") == own
    assert names(stage, "/bindings?limit=1&instance=shop/orders") == ["lab/orders", *own]
    assert names(stage, "/namespaces/lab/bindings?instance=shop/orders") == ["lab/orders"]
    assert names(stage, "bindings?limit=3&instance=orders&instance=carts") == sorted(
        [*own, "shop/a-carts", "shop/carts-b"]
    )
    assert names(stage, "instances?instance=orders&instance=none") == ["shop/orders"]
    for unmatched in ("orders", "shop/", "/orders", "a/shop/orders", "shop/" + "x" * 2000):
        assert names(stage, f"/namespaces/lab/bindings?instance={unmatched}") == []
    assert names(stage, "/namespaces/lab/instances?instance=shop/orders") == []


def test_the_bindings_of_an_instance_cost_the_same_among_many_others(stage, orders):
    stage.binding().create()
    alone = counting.cost(stage, lambda: stage.ok("GET", "bindings?instance=orders"))
    stage.instance("carts").create()
    for number in range(10):
        stage.binding(f"b{number}", "carts").create()
    assert counting.cost(stage, lambda: stage.ok("GET", "bindings?instance=orders")) == alone


def test_a_prefix_selects_by_name(stage):
    for name in ("a", "db", "db-1", "dc"):
        stage.instance(name).create()
    for path in ("instances", "/instances"):
        assert names(stage, f"{path}?limit=1&prefix=db") == ["shop/db", "shop/db-1"]
    assert counting.cost(stage, lambda: stage.ok("GET", "instances?prefix=z")) == (1, 0)
    assert "prefix" in stage.refused(422, "GET", "instances?prefix=%23")


def test_the_bindings_of_a_damaged_instance_are_still_listed(stage, orders):
    stage.binding().create()
    damage(stage, "Instance#shop", "orders")
    assert names(stage, "bindings?instance=orders") == ["shop/app"]


def test_phases_count_each_record_once_whatever_the_filter_and_the_pages(stage):
    for name in "abc":
        stage.broker.script("provision", Reply(400))
        stage.instance(f"{name}-failed").create()
        stage.instance(f"{name}-ready").create()
    drifted = stage.instance("drifted").create()
    del stage.broker.things[drifted.id]
    drifted.post("check")
    stage.faults.drop = 1
    stage.instance("b-ready").edit(plan="large")
    stage.instance("c-ready").delete()
    for path in ("instances?attention=true&limit=1", "/instances?limit=2&total=true", "instances?label=none"):
        counted = sum((Counter(page.phases) for page in pages(stage, f"{path}&phases=true")), Counter())
        assert counted == {"Failed": 3, "Ready": 1, "Drifted": 1, "Pending": 1, "Deleting": 1}
    assert stage.ok("GET", "instances").phases is None


def test_the_brokers_of_all_namespaces_are_listed_without_the_global_ones(stage):
    stage.ok("PUT", "/policies", {"allowBrokers": True})
    for namespace in ("shop", "lab"):
        stage.ok("PUT", f"/namespaces/{namespace}/brokers/own", {"spec": {"url": "https://own.example"}})
    assert names(stage, "/namespace-brokers?limit=1") == ["lab/own", "shop/own"]


def test_a_slow_table_gives_short_pages_that_still_add_up(stage, monkeypatch):
    for number in range(250):
        stage.ok("PUT", f"instances/i{number:03}", {"spec": counting.SPEC})
    read = stage.table.get_many

    def slowly(keys):
        stage.clock.time += 6
        return read(keys)

    monkeypatch.setattr(stage.table, "get_many", slowly)
    found = pages(stage, "/instances?limit=500&total=true")
    assert (len(found) > 1, found[0].total) == (True, None)
    assert [each.metadata.name for page in found for each in page.items] == [f"i{number:03}" for number in range(250)]
