"""The ways out of trouble, from the command's advice to the broker, over the in-memory platform."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.broker import PASSWORD, USERNAME, Reply, offering

DOWN = Reply(500, {"description": "Down"})


@pytest.fixture
def db(cli):
    """The instance `db`, as its broker has it."""
    made = cli.json("provision db --offering db --plan small -p size=5")
    return cli.broker.things[made["status"]["externalId"]]


@pytest.fixture
def expired(cli, served, db):
    """The binding `app`, whose credentials ran out while its broker would give no others."""
    expires = datetime.fromtimestamp(served.now() + 3600, UTC).strftime("%Y-%m-%dT%H:%M:%S.0Z")
    cli.broker.binding_fields = {"metadata": {"expires_at": expires}}
    cli("bind app --instance db")
    credentials = json.loads(cli("credentials app"))
    cli.broker.always("bind", Reply(400, {"description": "No more users"}))
    served.run(3700)
    return credentials


@pytest.mark.usefixtures("db")
def test_an_update_that_always_fails_is_cancelled(cli):
    cli.broker.always("update", DOWN)
    assert "osb cancel-update db" in cli.fails("update db -p size=6")
    sent = cli.broker.mutations
    assert "confirm" in cli.fails("cancel-update db")
    kept = cli.json("cancel-update db --confirm")
    assert (kept["status"]["phase"], kept["spec"]["parameters"], cli.broker.mutations) == ("Ready", {"size": 5}, sent)


def test_a_check_finds_another_plan_and_an_edit_then_needs_confirm(cli, db):
    assert "drifted" not in cli("check db")
    db.body["plan_id"] = "db-large-id"
    checked = cli.run("check db")
    assert "instance default/db has drifted" in checked.stdout
    assert "large" in checked.output
    assert "confirm" in cli.fails("update db -p size=6")
    spec = {"offering": "db", "plan": "small", "parameters": {"size": 6}}
    manifest = json.dumps({"kind": "Instance", "metadata": {"name": "db"}, "spec": spec})
    assert "Nothing was sent" in cli.fails("apply -f -", manifest)
    assert "1 to update" in cli("diff -f -", manifest)
    assert cli.broker.seen("update") == []
    cli("update db -p size=6 --confirm")
    assert len(cli.broker.seen("update")) == 1


@pytest.mark.usefixtures("db")
def test_a_check_leaves_what_was_failed_failed(cli):
    cli.broker.script("update", Reply(400, {"description": "Too big"}))
    cli.fails("update db -p size=6")
    fetched = len(cli.broker.seen("get_instance"))
    assert "Too big" in cli.fails("check db")
    assert len(cli.broker.seen("get_instance")) == fetched + 1


@pytest.mark.usefixtures("db")
def test_another_brokers_catalog_is_taken_only_with_confirm(cli):
    cli.broker.services = [offering("mail")]
    refused = cli.fails("broker update main --url https://unrelated.example")
    assert "CatalogMismatch" in refused
    assert "osb broker sync main --confirm" in refused
    assert "CatalogMismatch" in cli.fails("broker sync main")
    assert "is Ready" in cli("broker sync main --confirm")


def test_a_wrong_password_is_reported_with_the_way_back(cli):
    cli(f"broker update main --username {USERNAME}", PASSWORD)
    refused = cli.fails(f"broker update main --username {USERNAME}", "mistyped")
    assert "The login has changed. To go back:" in refused
    assert "osb broker update main --username" in refused
    assert "The login has changed" in cli("events broker/main")
    assert "is Ready" in cli(f"broker update main --username {USERNAME}", PASSWORD)


@pytest.mark.usefixtures("expired")
def test_rotating_expired_credentials_fails_until_the_broker_gives_new_ones(cli):
    assert "osb rotate app" in cli("describe app")
    assert "no usable credentials" in cli.fails("credentials app")
    assert "CredentialsExpired" in cli.fails("rotate app")
    cli.broker.heal()
    cli.broker.binding_fields = {}
    cli("rotate app")
    assert cli.broker.accepts(json.loads(cli("credentials app")))


def test_a_binding_with_expired_credentials_is_exported_and_imported(cli, client, expired):
    external_id = cli.json("get app")["status"]["externalId"]
    exported = cli.run("export --secrets -o json")
    assert "cannot be imported" not in exported.stderr
    assert [one["value"] for one in json.loads(exported.stdout)["credentials"]] == [expired]
    cli("abandon app --yes")
    assert "Bindings: 1 imported" in cli("import -f -", exported.stdout)
    assert cli.json("get app")["status"]["externalId"] == external_id
    assert not client.has_secret("default", "osb-import.app")
    assert "Bindings: 1 here already" in cli("import -f -", exported.stdout)


@pytest.mark.usefixtures("db")
def test_a_repeated_filter_means_both(cli):
    cli.broker.script("provision", Reply(400))
    cli.fails("provision jobs --offering queue")
    for either in ("--phase ready --phase failed", "--offering db --offering queue", "--plan small --plan basic"):
        assert cli(f"get instances {either} -o name").split() == ["instance/db", "instance/jobs"]


def test_a_glob_that_matches_no_plan_is_pointed_out(cli):
    warned = cli.run("policy set --allow 'dv/*' --allow 'db/*'").stderr
    assert ("dv/*" in warned, "db/*" in warned) == (True, False)
    assert "warnings" not in cli.json("export")["policies"][0]


@pytest.mark.parametrize(("target", "fetch"), [("instance db", "get_instance"), ("binding app", "get_binding")])
def test_a_check_that_gets_no_answer_fails(cli, db, target, fetch):
    cli("bind app --instance db")
    cli.broker.script(fetch, Reply(503, {"description": "The server is down"}))
    report = cli.fails(f"check {target}")
    assert ("could not be completed" in report, "The server is down" in report) == (True, True)
    assert "had no result" in cli.json(f"get {target}")["status"]["checkError"]
    assert cli.json(f"check {target}")["status"]["checkError"] is None


def test_a_check_that_cannot_ask_the_broker_fails_and_the_others_are_still_made(cli, db):
    cli("provision jobs --offering queue")
    db.body["plan_id"] = "db-large-id"
    report = cli.fails("check -A --broker main")
    assert [text for text in ("not retrievable", "default/db has drifted", "1 of 2") if text not in report] == []


@pytest.mark.parametrize("by_manifest", [False, True])
def test_a_parameter_that_a_broker_with_all_may_keep_is_reported(cli, db, by_manifest):
    cli("broker update main --update-parameters all")
    manifest = json.dumps({"kind": "Instance", "metadata": {"name": "db"}, "spec": {"offering": "db", "plan": "small"}})
    result = cli.run("apply -f -", manifest) if by_manifest else cli.run("update db --unset parameters.size")
    [warning] = cli.json("get db")["status"]["warnings"]
    assert ("size" in warning, "may still have" in warning, warning in result.stderr) == (True, True, True)
