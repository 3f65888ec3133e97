"""A binding's secret gives away no key that was removed, and a secret that is not the platform's is left alone."""

import json
from dataclasses import replace

import pytest

from osb_platform.lifecycle.secrets import secret
from osb_platform.store import credentials
from tests.core.stage import DAY, HOUR

pytestmark = pytest.mark.usefixtures("orders")

READER = "arn:aws:iam::444455556666:role/reader"
STABLE = "osb/namespaces/shop/bindings/app"
NO_PASSWORD = [{"remove": {"key": "password"}}]


def readable_keys(stage, app):
    return {key for value in stage.vault.readable(app.secret_name) for key in json.loads(value)}


@pytest.mark.parametrize("lag", [0, 5])
@pytest.mark.parametrize("earlier", [[], [{"remove": {"key": "primary"}}]])
def test_a_key_that_is_removed_later_cannot_be_read_from_any_version(stage, earlier, lag):
    stage.vault.lag = lag
    app = stage.binding().create(secretTransforms=earlier)
    stage.until(lambda: app.ready)
    app.post("rotate")
    stage.until(lambda: app.ready)
    assert "password" in readable_keys(stage, app)
    admitted_too_soon = []
    name = app.secret_name
    stage.vault.on_write = lambda: admitted_too_soon.extend(
        value for value in stage.vault.readable(name) if stage.vault.readers(name) and "password" in value
    )
    app.edit(secretTransforms=NO_PASSWORD, readers=[READER])
    stage.until(lambda: app.ready)
    assert (readable_keys(stage, app), stage.vault.readers(name)) == ({"username", "primary"}, [READER])
    assert admitted_too_soon == []


def test_it_stays_unreadable_through_everything_that_rewrites_the_secret_or_its_policy(stage):
    app = stage.binding().create(readers=[READER]).edit(secretTransforms=NO_PASSWORD)
    for step in (
        lambda: app.edit(readers=[]),
        lambda: app.post("rotate"),
        lambda: app.edit(flatten=True),
        lambda: app.edit(disabled=True),
        lambda: app.edit(disabled=False),
        lambda: stage.run(DAY + HOUR),
    ):
        step()
        assert (app.view.settled, "password" in readable_keys(stage, app)) == (True, False)
    assert app.edit(secretTransforms=[], flatten=False).works
    assert stage.vault.state(app.secret_name).policy is None


def test_the_next_check_protects_a_secret_that_an_earlier_release_transformed(stage, monkeypatch):
    with monkeypatch.context() as patch:
        for module in (secret, credentials):
            patch.setattr(module, "version_prefix", lambda _: "")
        app = stage.binding().create().edit(secretTransforms=NO_PASSWORD)
    assert "password" in readable_keys(stage, app)
    stage.run(DAY + HOUR)
    assert (app.ready, "password" in readable_keys(stage, app)) == (True, False)
    versions = len(stage.vault.versions(app.secret_name))
    stage.run(DAY)
    assert len(stage.vault.versions(app.secret_name)) == versions


def make_by_hand(stage):
    stage.vault.put(STABLE, "by-hand", '{"password": "theirs"}', {"team": "shop"})
    stage.vault.set(STABLE, replace(stage.vault.state(STABLE), readers=("arn:aws:iam::999999999999:root",)))
    return stage.vault.state(STABLE)


@pytest.mark.parametrize("transforms", [[], NO_PASSWORD])
def test_a_secret_that_someone_made_under_the_stable_name_is_never_written_or_deleted(stage, broker, transforms):
    theirs = make_by_hand(stage)
    app = stage.binding(stableSecretName=True, secretTransforms=transforms).create(readers=[READER])
    assert app.state == ("Failed", "SecretWriteFailed")
    assert f"{STABLE} was not created by the platform" in app.status.message
    assert (app.delete().gone, broker.seen("bind"), stage.vault.state(STABLE)) == (True, [], theirs)
    app.create()
    stage.vault.delete(STABLE)
    assert app.post("retry").ready


def test_nor_is_it_by_an_adoption(stage, broker, orders):
    theirs = make_by_hand(stage)
    broker.preload("old", "db-small-id", orders.id)
    app = stage.binding(stableSecretName=True).adopt("old")
    assert "was not created by the platform" in app.status.message
    app.delete()
    stage.until(lambda: app.gone)
    assert stage.vault.state(STABLE) == theirs


@pytest.mark.parametrize("ending", ["disable", "delete"])
def test_nor_is_one_that_has_replaced_the_bindings_own(stage, broker, ending):
    app = stage.binding(stableSecretName=True).create(readers=[READER])
    stage.run(60)
    stage.vault.delete(STABLE)
    theirs = make_by_hand(stage)
    assert (app.post("check").state, app.status.usable) == (("Failed", "SecretWriteFailed"), False)
    app.edit(readers=[]).post("rotate")
    app.edit(disabled=True) if ending == "disable" else app.delete()
    stage.until(lambda: app.gone or app.status.phase == "Disabled")
    assert (app.at_broker(), stage.vault.state(STABLE)) == ([], theirs)


def test_the_bindings_own_secret_is_recognised_without_its_tags(stage, broker):
    app = stage.binding(stableSecretName=True).create()
    stage.vault.set(STABLE, replace(stage.vault.state(STABLE), tags={}))
    assert app.post("rotate").ready
    assert json.loads(stage.vault.get(STABLE).value) == broker.things[app.id].credentials
    assert (app.delete().gone, stage.vault.get(STABLE)) == (True, None)


def lose_the_answer_to_a_write(stage):
    """The next write to Secrets Manager takes effect, and its worker dies."""

    def kill():
        stage.clock.task.dies_at, stage.vault.on_write = stage.clock.time, lambda: None

    stage.vault.on_write = kill


def miss_the_first_write(stage):
    stage.vault.on_write = lambda: lose_the_answer_to_a_write(stage)  # the originals are written first
    return stage.binding().create(secretTransforms=[{"add": {"key": "kind", "value": "db"}}])


def miss_the_write_that_put_the_key_back(stage):
    app = stage.binding().create(secretTransforms=NO_PASSWORD)
    lose_the_answer_to_a_write(stage)
    return app.edit(secretTransforms=[])


@pytest.mark.parametrize("bind", [miss_the_first_write, miss_the_write_that_put_the_key_back])
def test_a_removed_key_is_unreadable_after_a_write_that_the_record_missed(stage, bind):
    app = bind(stage)
    assert "password" in app.secret
    app.edit(secretTransforms=NO_PASSWORD)
    stage.until(lambda: app.ready)
    assert readable_keys(stage, app) == {"username", "primary"}
