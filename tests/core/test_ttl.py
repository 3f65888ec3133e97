"""Preview environments: instances that delete themselves."""

import pytest

from tests.core.stage import DAY, HOUR
from tests.support.broker import Reply


def test_it_goes_with_its_bindings_when_the_time_is_up(stage, broker):
    it = stage.instance().create(ttlSeconds=3 * DAY)
    app = stage.binding().create()
    assert (it.status.delete_at - it.view.metadata.created_at).total_seconds() == 3 * DAY
    stage.run(3 * DAY - 60)
    assert it.ready
    stage.run(180)
    assert (it.gone, app.gone, broker.things) == (True, True, {})
    assert [event.message for event in it.history if event.type == "Requested"][-1].startswith(
        "Its ttlSeconds have run out"
    )


def test_only_a_change_of_the_field_moves_the_time_and_that_sends_nothing(stage, broker):
    it = stage.instance().create(ttlSeconds=HOUR)
    first = it.status.delete_at
    stage.run(600)
    assert it.edit(parameters={"size": 2}, ttlSeconds=HOUR).status.delete_at == first
    assert 600 < (it.edit(ttlSeconds=HOUR + 1).status.delete_at - first).total_seconds() < 610
    assert it.edit(ttlSeconds=None).status.delete_at is None
    stage.run(DAY)
    assert (it.ready, broker.mutations) == (True, ["provision", "update"])


@pytest.mark.parametrize("state", ["failed", "disabled", "polling", "backing off"])
def test_it_goes_from_any_state(stage, broker, state):
    if state == "polling":
        broker.slow("provision", seconds=2 * HOUR)
    broker.script("provision", *{"failed": [Reply(400)], "backing off": [Reply(429)] * 100}.get(state, []))
    it = stage.instance().create(ttlSeconds=HOUR, disabled=state == "disabled")
    stage.run(HOUR + 120)
    assert it.gone or it.state[0] == "Deleting"
    stage.until(lambda: it.gone, 2 * HOUR)
    assert broker.things == {}


@pytest.mark.parametrize("holder", ["instance", "binding"])
def test_never_under_protection(stage, holder):
    it, app = stage.instance().create(ttlSeconds=HOUR), stage.binding().create()
    protected = (it if holder == "instance" else app).edit(deletionProtection=True)
    stage.run(2 * HOUR)
    writes = stage.writes
    stage.run(600)
    assert (it.ready, app.ready, stage.writes) == (True, True, writes)
    assert "overrules its ttlSeconds" in it.status.warnings[0]
    protected.edit(deletionProtection=False)
    assert it.gone


def test_cancelling_a_refused_deletion_calls_the_time_off(stage, broker):
    broker.always("deprovision", Reply(403))
    it = stage.instance().create(ttlSeconds=60)
    stage.run(180)
    assert it.state == ("Failed", "DeleteRefused")
    it.post("cancel-deletion")
    stage.run(HOUR)
    assert (it.ready, it.status.delete_at, len(broker.seen("deprovision"))) == (True, None, 1)


def test_so_does_cancelling_one_that_was_asked_for_before_the_time_was_up(stage, broker):
    broker.script("deprovision", Reply(403))
    it = stage.instance().create(ttlSeconds=HOUR).delete()
    stage.run(2 * HOUR)
    it.post("cancel-deletion")
    stage.run(HOUR)
    assert it.works
