"""Secrets Manager as it is on AWS, and people who touch secrets."""

import pytest

from osb_platform.store.vault import PolicyResult, SecretsManagerVault
from tests.core.stage import DAY, HOUR
from tests.support.broker import Hang, Reply

A, B, C = (f"arn:aws:iam::444455556666:role/{name}" for name in "abc")
RENAME = [{"rename": {"from": "password", "to": "PASSWORD"}}]
KEYS = "osb/namespaces/shop/inputs/keys"

pytestmark = pytest.mark.usefixtures("orders")


@pytest.fixture(params=[True, False], ids=["retrievable", "not retrievable"])
def retrievable(request, stage):
    stage.offer(bindings_retrievable=request.param)
    return request.param


def bound(stage, **spec):
    """A binding whose writes are long past."""
    app = stage.binding().create(**spec)
    stage.run(60)
    return app


@pytest.mark.parametrize("lag", [0.1, 2, 20])
@pytest.mark.parametrize("spec", [{}, {"secretTransforms": RENAME}, {"readers": [A]}])
def test_reads_that_lag_cost_no_credentials(stage, broker, retrievable, lag, spec):
    stage.run(lag)
    stage.vault.lag, broker.credentials_once = lag, True
    app = stage.binding().create(**spec)
    stage.run(90)
    assert (app.ready, app.seen(), stage.vault.readers(app.secret_name)) == (True, ["bind"], spec.get("readers", []))
    assert broker.things[app.id].credentials["password"] in app.secret.values()


def test_a_lagging_read_does_not_pass_for_nothing_to_change(stage):
    app = bound(stage)
    stage.vault.lag = 5
    app.edit(secretTransforms=RENAME).edit(secretTransforms=[])
    stage.run(60)
    assert app.works


def test_credentials_that_come_once_outlast_an_outage_of_minutes(stage, broker):
    broker.credentials_once, ends = True, stage.clock.time + 240
    stage.outage = lambda call, _: call == "put" and stage.clock.time < ends
    app = stage.binding().create()
    stage.run(250)
    assert (app.works, app.seen()) == (True, ["bind"])


def test_a_deleted_role_keeps_nobody_else_in_or_out(stage):
    app = bound(stage, readers=[A, B])
    stage.vault.deleted_roles.add(A)
    assert app.edit(readers=[A]).ready
    assert stage.vault.readers(app.secret_name) == []
    assert A in app.status.warnings[0]
    first = app.id
    assert app.edit(readers=[A, C]).post("rotate").works
    assert (app.id != first, stage.vault.readers(app.secret_name)) == (True, [C])


def test_a_role_that_iam_did_not_know_yet_is_soon_admitted(stage):
    stage.vault.deleted_roles.add(A)
    app = stage.binding().create(readers=[A, B])
    stage.vault.deleted_roles.clear()
    stage.run(200)
    assert (stage.vault.readers(app.secret_name), app.status.warnings) == ([A, B], [])


def test_a_reader_is_revoked_from_a_secret_that_is_scheduled_for_deletion(stage, retrievable):
    app = bound(stage, readers=[A])
    stage.vault.schedule_deletion(app.secret_name)
    assert app.edit(readers=[]).works
    assert stage.vault.readers(app.secret_name) == []


def test_a_secret_that_a_rotation_recreates_admits_its_readers(stage, retrievable):
    app = bound(stage, readers=[A])
    stage.vault.delete(app.secret_name)
    assert app.post("rotate").works
    assert stage.vault.readers(app.secret_name) == [A]


def test_so_does_one_that_is_missed_when_the_readers_change(stage):
    app = bound(stage, readers=[A])
    stage.vault.delete(app.secret_name)
    assert app.edit(readers=[B]).works
    assert stage.vault.readers(app.secret_name) == [B]


@pytest.mark.parametrize(("readers", "phase"), [([A, B], "Failed"), ([], "Updating")])
def test_admitting_a_reader_is_given_up_and_putting_one_out_is_not_and_neither_holds_up_an_unbind(
    stage, readers, phase
):
    app = bound(stage, readers=[A])
    stage.outage = lambda call, _: call == "set_readers"
    app.edit(readers=readers)
    stage.run(2 * HOUR)
    assert app.status.phase == phase
    assert app.post("retry").delete().gone


def test_a_reader_is_revoked_while_the_broker_refuses_the_unbind(stage, broker):
    broker.always("unbind", Reply(403))
    app = bound(stage, readers=[A]).edit(disabled=True).edit(readers=[])
    assert (app.state, stage.vault.readers(app.secret_name)) == (("Failed", "DeleteRefused"), [])


@pytest.mark.parametrize("spec", [{}, {"secretTransforms": [{"add": {"key": "host", "path": "nowhere"}}]}])
def test_the_daily_check_calls_off_a_deletion(stage, retrievable, spec):
    bound(stage, **spec)
    (name,) = [name for name in stage.vault.names if "/app/" in name]
    stage.vault.schedule_deletion(name)
    stage.run(DAY + 120)
    assert stage.vault.get(name)


@pytest.mark.parametrize("transforms", [[], RENAME, [{"addFrom": {"secret": "keys"}}]])
def test_an_overwritten_secret_is_reported_and_a_retry_restores_it(stage, retrievable, transforms):
    stage.input("keys", {"region": "north"})
    app = bound(stage, secretTransforms=transforms)
    before = app.secret
    stage.run(DAY)
    assert app.status.drift is None
    stage.vault.put(app.secret_name, "by hand", '{"password": "guess"}')
    stage.run(DAY + 120)
    assert ("overwritten" in app.status.drift, app.secret) == (True, {"password": "guess"})
    assert stage.announced("app").count("DriftDetected") == 1
    assert app.post("retry").ready
    assert (app.secret, app.status.drift, app.seen().count("bind")) == (before, None, 1)


def test_a_secret_that_is_saved_again_as_it_was_has_not_drifted(stage):
    app = bound(stage)
    stage.vault.put(app.secret_name, "by hand", stage.vault.get(app.secret_name).value)
    assert app.post("check").status.drift is None


def test_a_check_that_cannot_read_the_secret_says_so(stage):
    app = bound(stage)
    stage.outage = lambda call, arguments: call == "get" and arguments[0] == name
    name = app.secret_name
    app.post("check")
    stage.run(90)
    assert "could not read the secret" in app.status.warnings[0]


def make_anew(stage, value):
    stage.vault.delete(KEYS)
    stage.input("keys", value)
    stage.redeploy()


@pytest.mark.parametrize("first", [Hang(lands=True), Reply(429)])
def test_an_input_that_is_recreated_during_a_create_restarts_the_create(stage, broker, first):
    stage.input("keys", {"token": "the old one"})
    broker.script("bind", first)
    app = stage.binding().create(parametersFrom=["keys"])
    make_anew(stage, {"token": "the new one"})
    stage.run(HOUR)
    assert (app.works, app.at_broker()) == (True, [app.id])
    assert broker.things[app.id].body["parameters"] == {"token": "the new one"}


def test_during_an_update_it_has_the_new_values_sent(stage, broker, orders):
    stage.input("keys", {"token": "the old one"})
    broker.script("update", Hang(lands=True))
    orders.edit(parametersFrom=["keys"])
    make_anew(stage, {"token": "the new one"})
    stage.run(HOUR)
    assert (orders.ready, broker.things[orders.id].body["parameters"]) == (True, {"token": "the new one"})


@pytest.mark.parametrize("how", ["unreadable", "deleted"])
def test_details_stay_as_they_were_while_an_input_cannot_be_read(stage, broker, how):
    stage.input("keys", {"token": "a-long-secret"})
    told = {"dashboard_url": "https://db.example/?token=a-long-secret", "metadata": {"labels": {"a": "b"}}}
    broker.script("provision", Reply(201, told, lands=True))
    broker.always("get_instance", Reply(200, told))
    it = stage.instance("other").create(parametersFrom=["keys"])
    if how == "deleted":
        stage.vault.delete(KEYS)
    else:
        stage.outage = lambda call, arguments: call == "get" and arguments[0] == KEYS
    stage.run(DAY + 120)
    assert (it.status.dashboard_url, it.status.metadata) == ("https://db.example/?token=[redacted]", told["metadata"])


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://pgadmin.example/admin/eu-west-1", None),
        ("https://secretary.example/", None),
        ("https://admin:secret@db.example/?user=admin", "https://[redacted]:[redacted]@db.example/?user=[redacted]"),
        ("https://db.example/login/xk9-Q2.zz/go", "https://db.example/login/[redacted]/go"),
        ("https://db.example/?dsn=db%3Asecret%40host", "https://db.example/?dsn=db%3A[redacted]%40host"),
        ("https://db.example/login/q7-w8", "https://db.example/login/[redacted]"),
        ("https://db.example/sxk9-Q2.zz", "https://db.example/s[redacted]"),
    ],
)
def test_a_url_stays_whole_but_for_real_secrets(stage, broker, url, shown):
    names = {"username": "admin", "region": "eu-west-1"}
    stage.input("keys", names | {"password": "secret", "licence": "xk9-Q2.zz", "key_for_user": "q7-w8"})
    broker.script("provision", Reply(201, {"dashboard_url": url, "metadata": {"docs": url}}))
    status = stage.instance("other").create(parametersFrom=["keys"]).status
    assert status.dashboard_url == status.metadata["docs"] == (shown or url)


@pytest.mark.parametrize("busy_with", ["a rotation", "an unbind"])
def test_a_reader_is_revoked_at_once_whatever_the_binding_is_busy_with(stage, broker, busy_with):
    app = bound(stage, readers=[A, B])
    broker.slow("bind", "unbind")
    app.post("rotate") if busy_with == "a rotation" else app.edit(disabled=True)
    stage.run(HOUR)
    assert stage.vault.readers(app.edit(readers=[B]).secret_name) == [B]


def test_no_new_credentials_are_stored_until_it_is_out(stage, broker):
    app = bound(stage, readers=[A])
    old, stage.outage = app.secret, lambda call, _: call == "set_readers"
    broker.slow("bind", seconds=5)
    app.post("rotate").edit(readers=[])
    stage.run(600)
    assert app.secret == old
    stage.outage = lambda *_: False
    stage.run(HOUR)
    assert (app.works, app.secret != old, stage.vault.readers(app.secret_name)) == (True, True, [])


def test_a_reader_that_is_removed_while_a_claim_seems_to_fail_is_revoked_before_the_bind(stage, broker):
    app, readers_at_bind = bound(stage, readers=[A]), []
    name = app.secret_name
    stage.edit_behind_next_claim("app", "bindings/app", readers=[])
    broker.script("bind", lambda _: readers_at_bind.append(stage.vault.readers(name)))
    app.post("rotate")
    stage.run(30)
    assert (readers_at_bind, app.works) == ([[]], True)


def test_a_reader_that_is_removed_while_a_claim_seems_to_fail_is_revoked_before_the_fetch(stage, broker):
    app, readers_at_fetch = bound(stage, readers=[A]), []
    name = app.secret_name
    broker.slow("bind", seconds=5)
    app.post("rotate")
    stage.edit_behind_next_claim("app", "bindings/app", readers=[])
    broker.script("get_binding", lambda _: readers_at_fetch.append(stage.vault.readers(name)))
    stage.run(30)
    assert (readers_at_fetch, app.works) == ([[]], True)


def test_an_unbind_that_gives_way_to_a_removed_reader_is_not_a_failed_revocation(stage, broker):
    app = bound(stage, readers=[A]).post("rotate")
    stage.edit_behind_next_claim("app", "bindings/app", readers=[])
    app.post("retire")
    stage.run(30)
    assert (app.view.spec.readers, len(broker.seen("unbind")), app.state) == ([], 1, ("Ready", "Ready"))
    assert "RevocationFailed" not in stage.announced("app")


def test_a_bind_that_gives_way_to_a_removed_reader_keeps_its_last_attempt(stage, broker):
    stage.configure(operationTimeoutSeconds=60)
    app = bound(stage, readers=[A])
    broker.script("bind", Reply(429, headers={"Retry-After": "60"}))
    app.post("rotate")
    stage.edit_behind_next_claim("app", "bindings/app", readers=[])
    stage.run(63)
    assert (app.view.spec.readers, len(broker.seen("bind")), app.state) == ([], 3, ("Ready", "Ready"))


def test_a_message_is_withheld_once_a_secret_that_it_might_quote_is_gone(stage, broker):
    stage.input("keys", {"password": "xk9-Q2.zz"})
    broker.slow("provision")
    it = stage.instance("other").create(parametersFrom=["keys"])
    stage.vault.delete(KEYS)
    stage.redeploy()
    broker.always("poll", Reply(200, {"state": "failed", "description": "weak password xk9-Q2.zz"}))
    stage.run(60)
    assert "withheld" in it.status.message


def test_the_update_that_sends_a_recreated_secret_may_bring_a_new_url(stage, broker):
    stage.input("keys", {"token": "the old one"})
    it = stage.instance("other").create(parametersFrom=["keys"])
    make_anew(stage, {"token": "the new one"})
    broker.script("update", Reply(200, {"dashboard_url": "https://new.example/"}))
    assert it.post("retry").status.dashboard_url == "https://new.example/"


@pytest.mark.parametrize(
    ("update", "poll"),
    [
        (Reply(400, {"description": "It stays the-old-one"}), None),
        (Reply(503, {"description": "It stays the-old-one"}), None),
        (Reply(202), Reply(200, {"state": "failed", "description": "It stays the-old-one"})),
        (Reply(202, {"dashboard_url": "https://new.example/?token=the-old-one"}), Reply(200, {"state": "failed"})),
    ],
)
def test_a_recreated_secrets_old_value_stays_private_until_the_update_succeeds(stage, broker, update, poll):
    stage.input("keys", {"token": "the-old-one"})
    it = stage.instance("other").create(parametersFrom=["keys"])
    make_anew(stage, {"token": "the-new-one"})
    broker.always("update", update)
    broker.always("poll", poll)
    it.post("retry")
    stage.run(30)
    assert "update" in broker.mutations
    assert not stage.items_with("the-old-one")


@pytest.mark.parametrize(("can_be_read", "shown"), [(True, "https://new.example/"), (False, "https://old.example/")])
def test_the_url_in_a_202_is_not_trusted_while_the_old_secret_is_in_use(stage, broker, can_be_read, shown):
    stage.offer(instances_retrievable=can_be_read)
    stage.input("keys", {"token": "the-old-one"})
    broker.script("provision", Reply(201, {"dashboard_url": "https://old.example/"}))
    it = stage.instance("other").create(parametersFrom=["keys"])
    make_anew(stage, {"token": "the-new-one"})
    broker.script("update", Reply(202, {"dashboard_url": "https://new.example/"}))
    broker.always("poll", Reply(200, {"state": "succeeded"}))
    broker.always("get_instance", Reply(200, {"dashboard_url": "https://new.example/"}))
    it.post("retry")
    stage.run(30)
    assert (it.ready, it.status.dashboard_url) == (True, shown)


def test_a_recreated_secrets_old_value_stays_private_when_a_rotation_is_refused(stage, broker, orders):
    stage.input("keys", {"token": "the-old-one"})
    app = stage.binding().create(parametersFrom=["keys"])
    make_anew(stage, {"token": "the-new-one"})
    broker.script("bind", Reply(400, {"description": "It stays the-old-one"}))
    assert "withheld" in app.post("rotate").status.message


def test_originals_that_were_deleted_for_good_are_a_warning(stage):
    app = bound(stage, secretTransforms=RENAME)
    stage.vault.delete(app.status.original_secret_arn.removeprefix("arn:memory:"))
    assert (app.post("check").status.original_secret_arn, "untransformed" in app.status.warnings[0]) == (None, True)
    assert app.post("rotate").status.warnings == []


def test_a_secret_that_the_broker_cannot_refill_is_taken_back_if_someone_restores_it(stage, broker):
    app = bound(stage)
    versions = dict(stage.vault.versions(app.secret_name))
    stage.vault.delete(app.secret_name)
    broker.always("get_binding", Reply(500))
    app.post("check")
    stage.run(2 * HOUR)
    assert app.state == ("Failed", "CredentialsUnavailable")
    for version, secret in versions.items():
        stage.vault.put(app.secret_name, version, secret.value)
    assert app.post("retry").works


def test_a_secret_that_does_not_show_for_a_moment_gets_no_good_reader_refused(stage, monkeypatch):
    set_readers, blinks = SecretsManagerVault.set_readers, [PolicyResult.NO_SECRET]

    def blinking(vault, name, readers, prefix):
        return blinks.pop() if blinks and list(readers) == [B] else set_readers(vault, name, readers, prefix)

    monkeypatch.setattr(SecretsManagerVault, "set_readers", blinking)
    stage.vault.deleted_roles.add(A)
    app = stage.binding().create(readers=[A, B])
    stage.run(10)
    assert (blinks, stage.vault.readers(app.secret_name), len(app.status.warnings)) == ([], [B], 1)


def test_a_poll_never_restores_a_secret(stage, broker):
    """A duplicate poll can end after the unbind has, when the secret is being deleted."""
    app = bound(stage)
    name = app.secret_name
    broker.slow("unbind")
    app.delete()
    stage.until(lambda: broker.seen("poll"))
    stage.vault.schedule_deletion(name)
    stage.redeploy()
    polls = len(broker.seen("poll"))
    stage.until(lambda: len(broker.seen("poll")) > polls + 1)
    assert stage.vault.state(name).deleting
