"""A broker's login overwrites no secret unasked, except the one that only this broker uses."""

import pytest

from tests.support.broker import PASSWORD, USERNAME

LOGIN, OLD = {"username": USERNAME, "password": PASSWORD}, {"username": "old", "password": "the only copy"}
ADD = f"broker add second https://second.example --username {USERNAME}"


def test_a_removed_brokers_secret_is_kept_and_named(cli, client):
    cli(ADD, PASSWORD)
    assert "osb secret remove global-secret/second.auth" in cli.run("broker remove second --yes").stderr
    assert client.get_secret(None, "second.auth") == LOGIN
    assert "is Ready" in cli(ADD, PASSWORD), "the same login overwrites nothing"
    cli("broker update main --auth-secret second.auth")
    assert "osb secret remove" not in cli.run("broker remove second --yes").output


@pytest.mark.parametrize(("command", "name"), [(ADD, "second"), (f"broker update main --username {USERNAME}", "main")])
def test_a_secret_that_is_not_the_brokers_is_overwritten_only_with_consent(cli, client, command, name):
    client.put_secret(None, f"{name}.auth", OLD)
    before = cli.json("broker list")
    report = cli.fails(command, PASSWORD)
    assert (f"global secret {name}.auth" in report, "--yes" in report, OLD["password"] in report) == (True, True, False)
    assert (client.get_secret(None, f"{name}.auth"), cli.json("broker list")) == (OLD, before)
    assert "is Ready" in cli(f"{command} --yes", PASSWORD)
    assert client.get_secret(None, f"{name}.auth") == LOGIN


def test_a_login_that_another_broker_shares_is_overwritten_only_with_consent(cli, client):
    cli(ADD, PASSWORD)
    cli("broker update main --auth-secret second.auth")
    assert "which broker main uses too" in cli.fails("broker update second --username other", "new")
    assert client.get_secret(None, "second.auth") == LOGIN


def test_a_repeated_add_corrects_a_login_that_does_not_work_and_no_other(cli, client):
    assert "Unauthorized" in cli.fails(ADD, "mistyped")
    assert "is Ready" in cli(ADD, PASSWORD)
    assert "another value" in cli.fails(f"{ADD} --yes", "mistyped")
    assert client.get_secret(None, "second.auth") == LOGIN
