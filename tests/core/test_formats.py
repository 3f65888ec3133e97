"""What any release stored must open whole in this one, and be carried to completion."""

import json
import math
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import get_args

import pytest

from osb_platform.lifecycle.transitions import TABLE
from osb_platform.model.external import Cause
from osb_platform.model.names import Phase, Route
from osb_platform.model.operation import Effect
from osb_platform.model.resource import Instance, Resource, SecretState
from osb_platform.model.steps import Step
from osb_platform.store.formats import FORMAT_VERSION
from osb_platform.store.table import Delete, ItemKey, Put
from osb_platform.store.upgrades import Upgrades
from tests.core.stage import DAY, HOUR, Handle, Stage
from tests.simulation import snapshots
from tests.simulation.count_auditor import require_counted

FORMATS = Path(__file__).with_name("formats")


@cache
def load(version):
    return [json.loads(line) for line in (FORMATS / f"{version}.jsonl").read_text().splitlines()]


SNAPSHOTS = [snapshot for version in range(1, FORMAT_VERSION + 1) for snapshot in load(version)]


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=range(len(SNAPSHOTS)))
def test_it_opens_whole_and_is_carried_to_completion(snapshot):
    stored = snapshots.records(snapshots.items_of(snapshot))
    with Stage() as stage:
        snapshots.thaw(snapshot, stage)
        for item, _ in stored:
            snapshots.assert_opens_whole(stage, item)
        resources = [record for _, record in stored if isinstance(record, Resource)]
        ours = set().union(*(r.external_ids for r in resources if not (r.deletion and r.deletion.abandon)))
        foreign = stage.broker.things.keys() - ours
        stage.run_upgrades(minutes=65)
        instances = [record for _, record in snapshots.records(stage.table.items()) if isinstance(record, Instance)]
        for namespace in {record.key.namespace for record in resources}:
            require_counted(stage.table, namespace, instances)
        for record in resources:
            it = Handle(stage, f"{record.key.kind.lower()}s/{record.key.name}", namespace=record.key.namespace)
            if not it.gone:
                assert it.view.settled or it.status.reason == "WaitingForInstance" or record.spec.rotation.every_seconds
                assert it.status.phase != "Ready" or record.is_user_provided or it.id in stage.broker.things
                if it.ready and it.is_binding:
                    secret = json.loads(stage.vault.get(it.status.secret_arn.removeprefix("arn:memory:")).value)
                    assert (
                        record.is_user_provided or stage.broker.things[it.id].credentials["password"] in secret.values()
                    )
                stage.call("PATCH", it.path, {"spec": {"deletionProtection": False}})
        for each in (instance.metadata for instance in stage.ok("GET", "/instances").items):
            stage.ok("DELETE", f"/namespaces/{each.namespace}/instances/{each.name}?cascade=true")
        stage.run(HOUR)
        assert stage.ok("GET", "/instances").items == stage.ok("GET", "/bindings").items == []
        abandoned = any(record.deletion and record.deletion.abandon for record in resources)
        assert abandoned or stage.broker.things.keys() <= foreign


def test_the_fixture_shows_every_state():
    current = load(FORMAT_VERSION)
    states = snapshots.states([item for snapshot in current for item in snapshots.items_of(snapshot)])
    words = {word for state in states for word in state.split()}
    claimed = set(Effect) - {Effect.POLL, Effect.PREPARE}  # which cost no write, and are stored only as steps
    assert {*Phase, *(step.__name__ for step in get_args(Step)), *claimed, *Cause, *SecretState} <= words
    assert {kind.__name__ for kind in TABLE} <= words
    assert {turn["route"] for snapshot in current for turn in snapshot["turns"]} == set(Route) - {Route.WORKER}


def thawed(stage, *states):
    """The first moment of format 1 that shows the states, once it has settled."""
    snapshots.thaw(next(each for each in load(1) if snapshots.states(snapshots.items_of(each)) >= set(states)), stage)
    stage.run(HOUR)


def test_a_broker_of_format_1_sends_all_parameters_until_it_is_told_otherwise():
    with Stage() as stage:
        thawed(stage, "Broker phase Ready")
        released = {"url": "https://broker.example", "authSecret": "auth"}
        assert stage.ok("PUT", "/brokers/main", {"spec": released}).spec.update_parameters == "all"
        told = {"spec": released | {"updateParameters": "changed"}}
        assert stage.ok("PUT", "/brokers/main", told).spec.update_parameters == "changed"
        assert not stage.register("new").view.spec.sends_all_parameters


@pytest.mark.parametrize(("spec_is_applied", "expected"), [(True, {"tls": True}), (False, {"size": 9, "tls": True})])
def test_the_applied_parameters_of_format_1_are_the_specs_where_the_digest_says_so(spec_is_applied, expected):
    def quiet(item):
        stored = json.loads(item.body)
        return item.key.pk == "Instance#shop" and stored["phase"] == "Ready" and not (stored["wake"] or {}).get("token")

    snapshot, item = next((each, item) for each in load(1) for item in snapshots.items_of(each) if quiet(item))
    with Stage() as stage:
        snapshots.thaw(snapshot, stage)
        stage.configure(updateParameters="changed")
        stage.run(HOUR)
        stored, orders = json.loads(item.body) | {"roster": {}}, stage.instance(item.key.sk)
        if not spec_is_applied:  # as after an edit that failed
            stored["spec"]["parameters"] = {"size": 9}
        stage.table.commit([Put(replace(item, body=json.dumps(stored)))])
        if not spec_is_applied:
            assert "not known" in stage.refused(409, "POST", f"{orders.path}/cancel-update")
        orders.edit(parameters={"tls": True})
        assert (orders.ready, stage.broker.seen("update")[-1].body["parameters"]) == (True, expected)


def remove_due_times(stage, partition):
    for item in list(stage.table.partitions[partition].values()):
        attributes = {name: value for name, value in item.attributes.items() if not name.startswith("due")}
        body = json.dumps(json.loads(item.body) | {"wake": None})
        stage.table.commit([Put(replace(item, body=body, attributes=attributes))])


def test_input_secrets_of_instances_that_format_2_left_without_a_due_time_are_checked(stage):
    stage.offer(instances_retrievable=False)
    stage.input("keys", {"password": "first"})
    orders = stage.instance().create(parametersFrom=["keys"])
    remove_due_times(stage, "Instance#shop")
    stage.input("keys", {"password": "second"})
    assert [each.key.name for each in Upgrades(stage.table).outdated(stage.clock.time)] == ["orders"]
    stage.table.commit([Delete(ItemKey("Upgrade", "3#inputs"))])
    stage.sweeper.catch_up(Upgrades(stage.table), math.inf)
    stage.run(DAY + HOUR)
    assert orders.status.attention_cause == "InputChanged"


def test_bindings_that_format_1_left_without_a_due_time_get_their_daily_check(stage, orders):
    stage.offer(bindings_retrievable=False)
    bindings = [stage.binding(f"app{number:03}").create() for number in range(130)]
    remove_due_times(stage, "Binding#shop")
    upgrades = Upgrades(stage.table)
    assert len(list(islice(upgrades.outdated(stage.clock.time), 120))) == 120
    assert len(list(Upgrades(stage.table).outdated(stage.clock.time))) == 30
    stage.table.commit([Delete(ItemKey("Upgrade", "2"))])
    stage.vault.schedule_deletion(bindings[-1].secret_name)
    for until in (0, math.inf):
        stage.sweeper.catch_up(upgrades, until)
    stage.run(DAY + 600)
    assert bindings[-1].works
    assert list(Upgrades(stage.table).outdated(stage.clock.time)) == []
