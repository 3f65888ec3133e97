"""What any release stored must open whole in this one, and be carried to completion."""

import json
from pathlib import Path

import pytest

from osb_platform.model.names import Phase, Route
from osb_platform.model.operation import Effect, OpType, Step
from osb_platform.model.record import FORMAT_VERSION
from osb_platform.model.remote import Cause
from osb_platform.model.resource import Resource, SecretState
from osb_platform.store import codec
from tests.core.stage import HOUR, Handle, Stage
from tests.simulation import snapshots

FORMATS = Path(__file__).with_name("formats")


def load(version):
    return [json.loads(line) for line in (FORMATS / f"{version}.jsonl").read_text().splitlines()]


def within(old, new):
    """Whether everything in `old` is still in `new`."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


SNAPSHOTS = [snapshot for version in range(1, FORMAT_VERSION + 1) for snapshot in load(version)]


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=range(len(SNAPSHOTS)))
def test_it_opens_whole_and_is_carried_to_completion(snapshot):
    stored = snapshots.records(snapshots.items_of(snapshot))
    for item, record in stored:
        assert within(json.loads(item.body), json.loads(codec.encode(record)))

    with Stage() as stage:
        snapshots.thaw(snapshot, stage)
        resources = [record for _, record in stored if isinstance(record, Resource)]
        ours = set().union(*(r.external_ids for r in resources if not (r.deletion and r.deletion.abandon)))
        foreign = stage.broker.things.keys() - ours
        stage.run(HOUR)
        for record in resources:
            it = Handle(stage, f"{record.key.kind.lower()}s/{record.key.name}")
            if not it.gone:
                assert it.view.settled or it.status.reason == "WaitingForInstance" or record.spec.rotation.every_seconds
                assert it.status.phase != "Ready" or it.id in stage.broker.things
                if it.ready and it.is_binding:
                    assert stage.broker.things[it.id].credentials["password"] in it.secret.values()
                stage.call("PATCH", it.path, {"spec": {"deletionProtection": False}})
        for instance in stage.ok("GET", "instances").items:
            stage.ok("DELETE", f"instances/{instance.metadata.name}?cascade=true")
        stage.run(HOUR)
        assert stage.ok("GET", "instances").items == stage.ok("GET", "bindings").items == []
        abandoned = any(record.deletion and record.deletion.abandon for record in resources)
        assert abandoned or stage.broker.things.keys() <= foreign


def test_the_fixture_shows_every_state():
    current = load(FORMAT_VERSION)
    items = [item for snapshot in current for item in snapshots.items_of(snapshot)]
    words = {word for state in snapshots.states(items) for word in state.split()}
    assert {*Phase, *OpType, *Step, *Effect, *Cause, *SecretState} <= words
    assert {turn["route"] for snapshot in current for turn in snapshot["turns"]} == set(Route) - {Route.WORKER}
