"""Scenes that the code of 9576134 stored: sharing, timers, user-provided instances, shaped secrets and parked work."""

import json
from pathlib import Path

import pytest

from tests.core.stage import DAY, HOUR, Handle, Stage
from tests.simulation import snapshots
from tests.support.broker import offering

_LINES = (Path(__file__).with_name("formats") / "2-features.jsonl").read_text().splitlines()
SCENES = {scene["scene"]: scene for scene in map(json.loads, _LINES)}


@pytest.fixture
def upgraded():
    with Stage(seed=1) as stage:  # seed 0 would draw the scenes' own ids again

        def thaw(scene):
            snapshots.thaw(SCENES[scene], stage)
            return stage

        yield thaw
        assert stage.broker.violations == []


def guest(stage):
    return Handle(stage, "bindings/app", namespace="lab")


@pytest.mark.parametrize("wait", [0, HOUR], ids=["at once", "later"])
@pytest.mark.parametrize("holder", ["protection", "the protection of a binding"])
def test_a_time_that_passed_under_protection_destroys_nothing_even_when_that_is_lifted(upgraded, holder, wait):
    stage = upgraded(f"timer overdue under {holder}")
    orders, app = stage.instance(), stage.binding()
    stage.run(wait)
    assert orders.status.attention_cause == "DeletionBlocked"
    (orders if holder == "protection" else app).edit(deletionProtection=False)
    stage.run(2 * DAY)
    assert (orders.works, app.works, stage.broker.mutations) == (True, True, [])


@pytest.mark.parametrize("scene", ["running", "overdue", "fired", "running with a bind parked"])
def test_a_timer_that_nothing_holds_fires_at_its_time(upgraded, scene):
    stage = upgraded(f"timer {scene}")
    orders = stage.instance()
    if "running" in scene:
        stage.run(orders.status.delete_at.timestamp() - stage.clock.time - 5)
        assert orders.works
    stage.run(120)
    stage.configure(paused=False)
    stage.run(HOUR)
    assert (orders.gone, stage.broker.things) == (True, {})


def test_a_protected_binding_that_was_parked_holds_the_timer(upgraded):
    stage = upgraded("timer running with a protected bind parked")
    stage.run(HOUR)
    assert (stage.instance().works, stage.instance().status.attention_cause) == (True, "DeletionBlocked")


def test_a_cancelled_timer_stays_off(upgraded):
    stage = upgraded("timer cancelled")
    orders = stage.instance(ttlSeconds=60).create()
    stage.run(HOUR)
    assert (orders.works, orders.status.delete_at) == (True, None)


def test_guests_keep_their_bindings_and_are_counted_in_the_losses(upgraded):
    stage = upgraded("shared with guests")
    losses = stage.ok("DELETE", "instances/orders?cascade=true&dryRun=true").losses
    assert [(loss.namespace, loss.name or loss.count, loss.effect) for loss in losses[1:]] == [
        (namespace, name, "CredentialsRevoked") for namespace, name in (("shop", "app"), ("lab", 1), ("ops", 1))
    ]
    assert guest(stage).post("rotate").works


@pytest.mark.parametrize("scene", ["unshare just accepted", "unshare refused"])
def test_an_unshare_is_finished(upgraded, scene):
    stage = upgraded(scene)
    stage.run(300)
    stage.instance().edit("?cascade=true")
    assert (guest(stage).gone, len(stage.broker.things)) == (True, 1)


def test_user_provided_instances_keep_giving_their_values(upgraded):
    stage = upgraded("user provided")
    stage.instance().edit(parameters={"host": "moved"})
    stage.run(120)
    assert stage.binding().secret == guest(stage).secret == {"host": "moved", "password": "given-by-hand"}


def test_an_update_of_a_user_provided_instance_reaches_its_binding(upgraded):
    stage = upgraded("user provided just updated")
    stage.run(300)
    assert stage.binding().secret == {"host": "db2.example", "password": "typed-in-the-spec"}


@pytest.mark.parametrize("name", ["flat", "stable", "both"])
def test_shaped_secrets_keep_their_names_through_a_rotation_and_go_with_their_bindings(upgraded, name):
    stage = upgraded("flatten and stable names")
    binding = stage.binding(name)
    secret_name = binding.status.secret_name
    stage.run(60)
    assert (binding.post("rotate").ready, binding.status.secret_name) == (True, secret_name)
    values = json.loads(stage.vault.get(secret_name).value)
    assert values["password"] == stage.broker.things[binding.id].credentials["password"]
    assert all(isinstance(value, str) for value in values.values()) == (name != "stable")
    binding.delete()
    stage.run(120)
    assert (binding.gone, stage.vault.get(secret_name)) == (True, None)


@pytest.mark.parametrize(
    ("scene", "instances", "bindings"),
    [("parked by a pause", 2, 2), ("parked by an outage", 5, 0), ("cascade parked", 0, 0)],
)
def test_parked_work_goes_on(upgraded, scene, instances, bindings):
    stage = upgraded(scene)
    stage.broker.services = stage.broker.services or [offering("db")]  # or the edit's relist would remove the plan
    stage.configure(paused=False)
    stage.run(2 * HOUR)
    phases = [[one.status.phase for one in stage.ok("GET", plural).items] for plural in ("instances", "bindings")]
    assert phases == [["Ready"] * instances, ["Ready"] * bindings]


@pytest.mark.parametrize("scene", SCENES)
def test_each_scene_opens_whole(upgraded, scene):
    stage = upgraded(scene)
    for item, _ in snapshots.records(snapshots.items_of(SCENES[scene])):
        snapshots.assert_opens_whole(stage, item)
