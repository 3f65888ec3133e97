"""List prices, quotas by plan, and the counts that both come from."""

import json
from dataclasses import replace
from decimal import Decimal

import pytest

from osb_platform.catalog import prices
from osb_platform.model.catalog import Plan
from osb_platform.model.names import BUILT_IN, Key, Kind
from osb_platform.model.resource import Binding, Instance
from osb_platform.store import counts
from osb_platform.store.records import Change
from osb_platform.store.table import Delete, Put, UnavailableError
from tests.core import counting
from tests.core.stage import HOUR, Handle
from tests.core.test_bad_items import damage
from tests.simulation.world import NAMESPACE
from tests.support.broker import offering

POLICY = f"/policies/{NAMESPACE}"


def costs(*entries):
    return {"costs": [{"amount": amount, "unit": unit} for amount, unit in entries]}


@pytest.mark.parametrize(
    ("metadata", "free", "monthly"),
    [
        (costs(({"usd": 99.0}, "MONTHLY"), ({"usd": 0.99}, "1GB of messages over 20GB")), False, {"usd": "99"}),
        (costs(({"USD": 0.1}, "HOUR"), ({"usd": 5}, "monthly estimate")), False, {"usd": "78"}),
        (costs(({"usd": 10, "eur": 9}, "MONTHLY(estimated)")), True, {"usd": "10", "eur": "9"}),
        (costs(({"usd": 0}, "MONTHLY")), False, {}),
        ({}, True, {}),
        ({}, False, None),
        (costs(({"usd": 0.02}, "GB per month")), True, None),
        (costs(({"usd": "ask"}, "MONTHLY"), ({"usd": True}, "MONTHLY"), ({"usd": 10**400}, "MONTHLY")), False, None),
        (costs(({"=cmd()": 1}, "MONTHLY"), ({"usd": -1}, "MONTHLY")), False, None),
        ({"costs": [7, {"amount": 7}]}, False, None),
        ({"costs": "cheap"}, False, None),
    ],
)
def test_a_monthly_price(metadata, free, monthly):
    plan = Plan(broker=BUILT_IN, offering_id="o", offering="o", id="p", name="p", free=free, metadata=metadata)
    assert prices.monthly(plan) == (monthly and {currency: Decimal(amount) for currency, amount in monthly.items()})


def test_currencies_stay_apart_and_what_has_no_price_is_counted(stage):
    plans = [
        {"name": "small", "metadata": costs(({"usd": 0.1}, "MONTHLY"))},
        {"name": "euro", "metadata": costs(({"eur": 1}, "DAILY"))},
        {"name": "ask", "free": False},
    ]
    stage.offer(offering("db", plans))
    stage.ok("PUT", "/policies", {"maxInstances": 9})
    for name, plan in zip("abcde", ("small", "small", "small", "euro", "ask"), strict=True):
        stage.instance(name, plan=plan).create()
    stage.instance("off").create().edit(disabled=True)
    usage = stage.ok("GET", "usage")
    assert (usage.instances, usage.max_instances, usage.policy.namespace) == (6, 9, None)
    assert (usage.monthly_cost, usage.unpriced) == ({"eur": 30.42, "usd": 0.3}, 1)
    assert [(one.plan, one.instances) for one in usage.plans] == [("ask", 1), ("euro", 1), ("small", 4)]


def large(name):
    return "PUT", f"instances/{name}", {"spec": {"offering": "db", "plan": "large"}}


def test_a_quota_by_plan_holds_for_creates_and_for_changes_of_plan(stage):
    first, small = stage.instance("first", plan="large").create(), stage.instance("small").create()
    assert stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"*/large": 1, "nosuch": 0}}).warnings == [
        "maxInstancesByPlan: nosuch matches no plan"
    ]
    for name in ("second", "second?dryRun=true", "small"):
        assert "has 1 instance of */large, and its policy allows 1" in stage.refused(409, *large(name))
    first.edit(parameters={"size": 2})
    stage.instance("more").create()
    assert [(one.instances, one.max_instances) for one in stage.ok("GET", "usage").quotas] == [(1, 1), (0, 0)]

    stage.broker.slow("update", seconds=60)
    first.edit(plan="small")
    stage.refused(409, *large("small"))
    stage.run(120)
    small.edit(plan="large")


@pytest.mark.parametrize(
    ("policy", "ending"),
    [
        (
            {"maxInstances": 2},
            "3 instances, and its policy allows 2 (maxInstances); delete 2, or have the policy raised",
        ),
        ({"maxInstances": 0}, "allows 0 (maxInstances); have the policy raised"),
        ({"maxInstancesByPlan": {"db": 3}}, "choose another plan, or delete 1, or have the policy raised"),
    ],
)
def test_a_refusal_says_how_many_must_go(stage, policy, ending):
    for name in "abc":
        stage.ok(*large(name))
    stage.ok("PUT", POLICY, policy)
    assert stage.refused(409, *large("d")).endswith(ending)


def test_a_move_within_a_full_glob_is_allowed(stage):
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db": 1}})
    assert stage.instance().create().edit(plan="large").status.plan == "large"


def test_requests_that_race_cannot_both_take_the_last_place(stage):
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/large": 2}})
    statuses = []
    for number in range(8):
        stage.clock.spawn("user", lambda number=number: statuses.append(stage.call(*large(f"i{number}"))[0]))
    stage.run(30)
    assert sorted(statuses) == [201] * 2 + [409] * 6


def test_a_quota_counts_an_instance_that_moves_between_counts_during_the_query(stage, monkeypatch):
    """The query misses the large instance. A new small one makes up for it, so the query's counts still add up."""
    stage.instance(plan="large").create()
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/large": 1}})
    query = stage.table.query

    def query_during_writes(pk, **options):
        if pk != "Count#Plans":
            return query(pk, **options)
        monkeypatch.undo()
        stage.ok("DELETE", "instances/orders?afterSeconds=600")
        stage.ok("PUT", "instances/small", {"spec": counting.SPEC})
        found = query(pk, **options)
        return replace(found, items=[item for item in found.items if "db-small-id" in item.body])

    monkeypatch.setattr(stage.table, "query", query_during_writes)
    status, answer = stage.call(*large("second"))
    assert status == 409
    assert "has 1 instance of db/large" in answer


def test_provisions_between_the_reads_of_the_counts_do_not_make_usage_read_the_records(stage, orders, monkeypatch):
    query, partitions = stage.table.query, []

    def provision_and_query(pk, **options):
        partitions.append(pk)
        if pk == "Count#Plans":
            stage.ok("PUT", f"instances/i{len(partitions)}", {"spec": counting.SPEC})
        return query(pk, **options)

    monkeypatch.setattr(stage.table, "query", provision_and_query)
    assert by_plan(stage) == [("small", 3)]
    assert "Instance#shop" not in partitions


def test_a_namespace_may_use_more_plans_than_one_transaction_can_read(stage):
    plans = [f"p{number:03}" for number in range(100)]
    stage.offer(offering("db", plans))
    for plan in plans:
        stage.ok("PUT", f"instances/{plan}", {"spec": {"offering": "db", "plan": plan}})
    assert counts.of_namespace(stage.table, NAMESPACE).by_plan.total() == 100
    assert counts.snapshot(stage.table, NAMESPACE) == (100, None)
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/p00*": 11}})
    stage.ok("PUT", "instances/eleventh", {"spec": {"offering": "db", "plan": "p000"}})
    stage.refused(409, "PUT", "instances/twelfth", {"spec": {"offering": "db", "plan": "p001"}})


def test_usage_and_a_full_namespace_are_reported_while_writes_cancel_transactional_reads(stage, orders, monkeypatch):
    def cancelled(keys):
        raise UnavailableError("DynamoDB keeps cancelling the request")

    stage.ok("PUT", POLICY, {"maxInstances": 1})
    monkeypatch.setattr(stage.table, "get_together", cancelled)
    assert by_plan(stage) == [("small", 1)]
    stage.refused(409, *large("second"))


def test_a_write_of_a_binding_recounts_the_instance_that_it_stores(stage, orders):
    stage.faults.drop, records = 1, stage.api.records
    stage.binding().create()
    orders.delete("?cascade=true&afterSeconds=600")
    instance = records.find(Instance, Key(Kind.INSTANCE, NAMESPACE, "orders"))
    binding = records.find(Binding, Key(Kind.BINDING, NAMESPACE, "app"))
    change = Change(before=binding, after=binding, remove=True, instance=replace(instance, recovery_window=None))
    records.save(change, stage.api.moment())
    assert [use.in_recovery_window for use in counts.of_namespace(stage.table, NAMESPACE).by_plan] == [False]


def test_usage_and_a_quota_cost_the_same_in_a_larger_namespace(stage):
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/large": 100}})
    costs = []
    for size in (3, 30):
        for number in range(size):
            stage.ok(*large(f"i{number}"))
        reads = (lambda: stage.ok("GET", "usage"), lambda size=size: stage.ok(*large(f"last{size}")))
        costs.append([counting.cost(stage, read) for read in reads])
    assert costs[0] == costs[1]


def test_a_provision_that_succeeds_is_counted_once(stage):
    stage.broker.slow("provision", seconds=5)
    written = []
    stage.observers.append(lambda changes: written.extend(new.key for _, new in changes if new))
    orders = stage.instance().create()
    stage.until(lambda: orders.ready)
    assert sum(key.pk == "Count#Plans" for key in written) == 1


def by_plan(stage):
    return [(one.plan, one.instances) for one in stage.ok("GET", "usage").plans]


def as_format_2(stage):
    """Takes the counts by plan out of the table."""
    for item in list(stage.table.partitions["Instance#shop"].values()):
        stored = {name: value for name, value in json.loads(item.body).items() if name != "counted_as"}
        stage.table.commit([Put(replace(item, body=json.dumps(stored), attributes={**item.attributes, "format": 2}))])
    stage.table.write_many([Delete(item.key) for item in stage.table.query("Count#Plans").items])


def test_usage_and_quotas_are_right_at_every_stage_of_an_upgrade(stage):
    moved, deleted, _, _ = (stage.instance(name, plan="large").create() for name in "abcd")
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/large": 3}})
    as_format_2(stage)
    assert by_plan(stage) == [("large", 4)]
    moved.edit(plan="small")
    stage.refused(409, *large("e"))
    deleted.delete()
    stage.ok(*large("e"))
    stage.run(5)
    assert by_plan(stage) == [("large", 3), ("small", 1)]

    stage.run_upgrades(minutes=55)  # in the first hour, the deployment could still be rolled back
    assert counts.of_namespace(stage.table, NAMESPACE).by_plan is None
    stage.calls.clear()
    stage.run_upgrades(minutes=10)
    assert (counts.of_namespace(stage.table, NAMESPACE).by_plan.total(), stage.calls["worker"]) == (4, 0)
    assert by_plan(stage) == [("large", 3), ("small", 1)]
    stage.refused(409, *large("f"))


def test_a_deployment_after_one_that_rolled_back_waits_a_whole_hour_too(stage, orders):
    as_format_2(stage)
    stage.run_upgrades(minutes=5)
    stage.run(HOUR)  # the earlier release is back
    stage.run_upgrades(minutes=55)
    assert stage.table.partitions["Instance#shop"]["orders"].attributes["format"] == 2
    stage.run_upgrades(minutes=10)
    assert counts.of_namespace(stage.table, NAMESPACE).by_plan.total() == 1


def test_a_damaged_count_is_replaced_by_counting_the_records(stage, orders):
    damage(stage, *stage.table.query("Count#Plans").items[0].key)
    assert by_plan(stage) == [("small", 1)]
    assert orders.delete().gone
    assert by_plan(stage) == []


def test_a_damaged_instance_still_counts(stage):
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/large": 1}})
    stage.instance(plan="large").create()
    damage(stage, "Instance#shop", "orders")
    assert by_plan(stage) == [("large", 1)]
    stage.refused(409, *large("second"))


def test_a_damaged_instance_that_is_in_no_count_may_be_the_one_that_fills_a_quota(stage):
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/large": 1}})
    stage.instance(plan="large").create()
    damage(stage, "Instance#shop", "orders")
    damage(stage, *stage.table.query("Count#Plans").items[0].key)
    assert "the quota of db/large may be full" in stage.refused(500, *large("second"))
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/large": 2}})
    stage.ok(*large("second"))


def test_a_quota_follows_a_plan_that_is_renamed(stage):
    stage.instance(plan="large").create()
    stage.offer(offering("db", [{"name": "small"}, {"name": "huge", "id": "db-large-id"}]))
    stage.ok("PUT", POLICY, {"maxInstancesByPlan": {"db/huge": 1}})
    assert by_plan(stage) == [("huge", 1)]
    stage.refused(409, "PUT", "instances/second", {"spec": {"offering": "db", "plan": "huge"}})


def test_the_usage_of_all_namespaces_is_that_of_each(stage, orders):
    stage.ok("PUT", "/policies", {"maxInstances": 9})
    for namespace in ("lab", "lab-2", "empty"):
        stage.ok("PUT", f"/policies/{namespace}", {"maxInstancesByPlan": {"db": 5}})
    Handle(stage, "instances/a", counting.SPEC, "lab").create()
    first = stage.ok("GET", "/usage?limit=2")
    listed = first.items + stage.ok("GET", f"/usage?next={first.next}").items
    assert listed == [stage.ok("GET", f"/namespaces/{each}/usage") for each in ("empty", "lab", "lab-2", "shop")]

    as_format_2(stage)
    assert stage.ok("GET", "/usage").items == listed

    damage(stage, "Policy", "Namespace#lab")
    page = stage.ok("GET", "/usage")
    assert [each.namespace for each in page.items] == ["empty", "lab-2", "shop"]
    assert "lab is left out" in page.warnings[0]
