"""`osb status`, `osb usage` and the feeds of `osb events`."""

import csv
import json
from datetime import UTC, datetime

import pytest

from tests.cli.running import catalog
from tests.core.stage import DAY, HOUR
from tests.support.broker import Broker, Reply, offering

DB = "--offering db --plan small"


def one_of_each(stage):
    """Each trouble has a broker of its own. Returns the cause, by the name that `-o name` prints."""

    def at(name, **spec):
        broker = stage.hosts[f"https://{name}.example"] = Broker([offering(name)], stage.clock.now)
        stage.register(name, url=f"https://{name}.example")
        return broker, stage.instance(name, offering=name, **spec)

    broker, it = at("hung")
    broker.slow("provision")
    it.create()
    broker, it = at("rotating")
    it.create()
    app = stage.binding("rotating", "rotating").create()
    broker.always("bind", Reply(400))
    app.post("rotate")
    broker, it = at("expired")
    it.create()
    broker.binding_fields = {"metadata": {"expires_at": stage.iso(HOUR)}}
    stage.binding("expired", "expired").create()
    broker.always("bind", Reply(400))
    stage.run(DAY)

    broker, it = at("failed")
    broker.always("provision", Reply(400, {"description": "No \x1b[2Jroom"}))
    it.create()
    broker, it = at("stuck")
    broker.always("deprovision", Reply(500))
    it.create().delete()
    broker, it = at("drifted")
    it.create()
    broker.things.clear()
    it.post("check")
    broker, it = at("withdrawn")
    it.create()
    broker.services = [offering("withdrawn", ["large"])]
    stage.ok("POST", "/brokers/withdrawn/sync")
    stage.run(HOUR)

    broker, it = at("retrying")
    it.create()
    broker.always("update", Reply(429))
    it.edit(plan="large")
    broker, it = at("down")
    broker.always("provision", Reply(503))
    broker.always("deprovision", Reply(503))
    for name in ("down-1", "down-2", "down-3"):
        stage.instance(name, offering="down").create()
    stage.run(900)
    broker, it = at("brief")
    broker.always("provision", Reply(429))
    it.create()
    stage.run(60)
    return {
        "instance/hung": "Stuck",
        "binding/rotating": "RotationFailing",
        "binding/expired": "Expired",
        "instance/failed": "Failed",
        "instance/stuck": "Stuck",
        "instance/drifted": "Drifted",
        "instance/withdrawn": "PlanWithdrawn",
        "instance/retrying": "Retrying",
        "broker/down": "BrokerDown",
        **{f"instance/down-{number}": None for number in (1, 2, 3)},
    }


def a_thousand_healthy(stage):
    for number in range(1000):
        stage.ok("PUT", f"/namespaces/team-{number % 7}/instances/i{number}", {"spec": {"offering": "queue"}})
    stage.run(60)


@pytest.mark.slow
def test_status_shows_exactly_what_is_in_trouble_among_a_thousand_that_are_not(cli, served):
    expected = served.direct(one_of_each)
    served.direct(a_thousand_healthy)
    items = json.loads(cli.run("status -A -o json", exit_code=1).stdout)["items"]
    found = {f"{one['kind'].lower()}/{one['metadata']['name']}": one["status"]["attentionCause"] for one in items}
    assert found == {name: cause or found.get(name, "something") for name, cause in expected.items()}
    shown = cli.fails("status -A")
    for words in (
        "A broker is down (",
        "Failed: Rejected (1)",
        "--interrupt",
        "osb rotate expired",
        "osb check",
        "--plan",
    ):
        assert words in shown
    assert "\x1b" not in shown
    assert "Nothing needs attention in team-1" not in cli.fails("status -n team-1")  # it sees the broker
    assert cli("get -n team-1 --attention -o name") == ""


def test_status_is_quiet_and_content_when_all_is_well(cli):
    cli(f"provision db {DB}")
    assert cli("status") == "Nothing needs attention in default.\n"


def test_a_namespaces_own_broker_is_in_the_status_and_the_export_of_all(cli, served):
    cli("policy set --allow-brokers")
    cli.fails("broker add own -n lab https://broker.example")
    assert cli.run("status -A -o name", exit_code=1).stdout == "lab/broker/own\n"
    assert "own" in [one["metadata"]["name"] for one in cli.json("export")["items"]]


def test_a_deletion_behind_a_hung_create_names_the_flag_and_the_deadline(cli):
    cli.broker.slow("provision")
    cli(f"provision db {DB} --no-wait")
    cli.fails("wait db --timeout 5")
    cli.fails("deprovision db --yes --timeout 5")
    advice = cli("describe db").partition("Next")[2]
    assert ("osb deprovision db --interrupt" in advice, "its deadline" in advice) == (True, True)


def test_refusals_name_flags_and_not_query_parameters(cli):
    cli(f"provision db {DB}")
    cli.broker.always("update", Reply(500))
    cli.fails("update db --plan large --timeout 5")
    assert "add --confirm if" in cli.fails("cancel-update db")
    assert "osb get instances -A --broker main" in cli.fails("broker remove main --yes")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("usage -n shop", "GET /v1/namespaces/shop/usage, in the namespace shop"),
        ("events -A", "GET /v1/events, which is for administrators"),
    ],
)
def test_a_refusal_by_iam_names_the_route_and_the_namespace(cli, wire, line, words):
    wire.answers = [lambda _: (403, {"Message": "Forbidden"})]
    assert words in cli.fails(line)


def test_usage_for_a_team_and_for_all(cli):
    cli("policy set -n shop --max-instances 5 --max-of-plan '*/large=2' --max-of-plan queue=1")
    cli("policy set -n shop --max-of-plan queue=any")
    for namespace in ("shop", "lab"):
        cli(f"provision db -n {namespace} --offering db --plan large")
    own = " ".join(cli("usage -n shop").split())
    assert "Instances 1 of 5 Of */large 1 of 2 A month 99.00 USD" in own
    assert [" ".join(line.split()) for line in cli("usage -A").splitlines()] == [
        "NAMESPACE INSTANCES UNPRICED A MONTH QUOTAS BY PLAN",
        "lab 1 0 99.00 USD",
        "shop 1 of 5 0 99.00 USD */large: 1 of 2",
        "(all) 2 0 198.00 USD",
    ]


@pytest.mark.parametrize("name", ["=HYPERLINK(1)", "@SUM(1)", "-1", " +1", 'a",=1', "a;=1"])
def test_no_cell_of_the_csv_is_a_formula(cli, name):
    plans = [{"name": name, "id": "p", "metadata": {"costs": [{"amount": {"eur": 2.5}, "unit": "MONTHLY"}]}}]
    cli.broker.services = [*catalog(), offering("odd", plans)]
    cli("broker sync main")
    cli("provision a --offering odd")
    cli("provision b --offering db --plan large")
    text = cli("usage -A -o csv")
    header, *rows = csv.reader(text.splitlines())
    assert [row[-2:] for row in (header, *rows)] == [["monthly eur", "monthly usd"], ["0", "99.0"], ["2.5", "0"]]
    for delimiter in ",;":
        cells = [cell for row in csv.reader(text.splitlines(), delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_events_without_a_name_are_the_namespaces_or_everyones(cli, served, monkeypatch):
    class Virtual(datetime):
        @classmethod
        def now(cls, tz=UTC):
            return datetime.fromtimestamp(served.now(), tz)

    monkeypatch.setattr("osb_cli.commands.inspection.datetime", Virtual)
    cli(f"provision old {DB}")
    served.run(3 * HOUR)
    cli(f"provision new {DB} -n lab")
    cli("policy set -n lab --max-instances 3")
    assert {event["name"] for event in cli.json("events")["items"]} == {"old"}
    recent = cli("events -A --since 2h --caller alice")
    assert ("instance lab/new" in recent, '"maxInstances":3' in recent, "old" in recent) == (True, True, False)
    cli.run("events old --since 2h", exit_code=2)
