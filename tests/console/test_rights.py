"""The console starts where its user may look, and offers only what can work."""

import pytest

from tests.console.catalog import services
from tests.console.people import enforcing, signed_in
from tests.support.broker import Reply, offering
from tests.support.gateway_responses import REFUSALS, GatewayRefusal

HERE = "/namespaces/default"


@pytest.fixture(autouse=True)
def iam(served, wire):
    wire.answers = [enforcing(served)]


def offered(tab):
    return tab.all("main :is(button:not([disabled], [hidden]), a.button)")


def why(tab, name):
    assert "disabled" in tab.page.css_first(f"#do-{name}").attributes
    return tab.all(f"#why-{name}")[0]


def test_an_administrator_who_mistypes_a_namespace_is_not_addressed_as_a_member(tab):
    tab.open("/all").open("/switch?namespace=team+1")
    assert (tab.status, tab.all("h1")) == (400, ["Choose a namespace"])
    assert "'team 1' is not a valid namespace" in tab.text


def test_a_member_is_asked_for_their_namespace_once(endpoint_file):
    with signed_in(endpoint_file, "editor", "shop") as tab:
        assert (tab.status, tab.all("h1"), tab.all("nav a")) == (200, ["Which namespace is yours?"], [])
        assert "do not let you see the namespace blog" in tab.open("/switch?namespace=blog").text
        assert "Only an administrator" in tab.open("/switch?namespace=all").text
        assert tab.open("/switch?namespace=Shop").follow("osb console").path == "/namespaces/shop"
    with signed_in(endpoint_file, "editor", "shop") as tab:
        assert tab.path == "/namespaces/shop"


def test_only_an_editor_is_offered_changes_and_asking_changes_nothing(orders, served, endpoint_file):
    served.run(2)
    writes = served.writes
    pages = [HERE, f"{HERE}/instances", f"{HERE}/instances/orders", f"{HERE}/bindings/app", f"{HERE}/brokers"]
    assert "Delete" in [label for page in pages for label in offered(orders.open(page))]
    with signed_in(endpoint_file, "viewer", "default") as tab:
        assert {label for page in pages for label in offered(tab.open(page))} == {"Filter"}
        assert offered(tab.follow("Marketplace").follow("PostgreSQL")) == []
        assert "do not let you change it" in tab.open(f"{HERE}/instances/orders").text
    with signed_in(endpoint_file, "credential-reader", "default") as tab:
        assert tab.all(".side nav a") == ["Overview", "Bindings"]
        assert (offered(tab.follow("Bindings").follow("app")), tab.all("main a")) == (["Reveal credentials"], [])
        assert "password" in tab.press("Reveal credentials").text
    assert served.writes == writes


def test_a_button_that_the_api_would_refuse_is_disabled_with_the_reason(orders, cli, served):
    orders.press("Protect")
    assert {why(orders, name) for name in ("disable", "delete", "delete-later", "abandon")} == {
        "It has deletion protection; press Lift protection first."
    }
    assert why(orders.open("/all/brokers/main"), "delete") == "It has instances; delete them first."
    cli("disable binding app --yes")
    assert not {"Rotate", "Reveal credentials"} & set(offered(orders.open(f"{HERE}/bindings/app")))

    served.broker.script("provision", Reply(400))
    cli.fails("provision jobs --offering queue")
    assert "Bind" not in offered(orders.open(f"{HERE}/instances/jobs"))
    assert "a binding would only wait" in orders.all("#why-bind")[0]

    served.direct(lambda stage: stage.offer(*services(), offering("dns", ["zone"], bindable=False)))
    cli("provision zone --offering dns")
    assert not {"Bind", "Share"} & set(offered(orders.open(f"{HERE}/instances/zone")))
    assert ("dns/zone is not bindable" in orders.text, "not mark dns as shareable" in orders.text) == (True, True)


def test_a_failed_instance_has_no_bind_even_if_its_plan_requires_bind_parameters(tab, cli, served):
    schemas = {"service_binding": {"create": {"parameters": {"required": ["role"]}}}}
    served.direct(lambda stage: stage.offer(offering("db", [{"name": "one", "schemas": schemas}])))
    served.broker.script("provision", Reply(400))
    cli.fails("provision db --offering db")
    assert "Bind" not in offered(tab.open(f"{HERE}/instances/db"))
    tab.press("Retry")
    served.run(5)
    assert "Bind" in offered(tab.reload())


def test_a_policy_takes_away_what_it_would_refuse(orders, cli, client):
    cli("share orders --with reports")
    client.put_policy("reports", {"allowedPlans": []})
    assert "Bind" not in offered(orders.open("/namespaces/reports/instances"))
    assert "The policy of namespace reports does not allow postgres/small" in orders.text
    assert "The policy of reports allows no plan" in orders.follow("Marketplace").text
    assert "No broker" not in orders.text

    client.put_policy("default", {"maxInstancesByPlan": {"postgres/small": 1}})
    heads = orders.open(f"{HERE}/marketplace").follow("PostgreSQL").all("thead th")
    assert [head.endswith("Choose") for head in heads] == [True, False, True]
    assert "allows 1 instance of postgres/small, and it has 1" in heads[1]
    assert orders.follow("Choose dev").all("#plan [disabled]") == ["small (its quota is full)"]
    client.put_policy("default", {"maxInstances": 1, "maxInstancesByPlan": {"postgres/*": 1, "postgres/large": 0}})
    assert orders.open(f"{HERE}/instances/orders/edit").all("#plan [disabled]") == ["large (its quota is full)"]
    client.put_policy("default", {"allowedPlans": ["postgres/small", "postgres/dev"]})
    assert [one.split()[0] for one in orders.reload().all("#plan option:not([disabled])")] == ["dev", "small"]


def test_a_failing_or_paused_broker_is_on_everyones_overview_until_it_recovers(orders, cli, served, endpoint_file):
    with signed_in(endpoint_file, "viewer", "default") as viewer:

        def attention():
            return [*viewer.open(HERE).all("#attention"), *orders.open("/all").all("#attention")]

        served.broker.always("provision", Reply(503, {"description": "Out of disks"}))
        cli("provision jobs --offering queue --no-wait")
        served.run(2)
        assert all("The broker main Degraded" in one and "Out of disks" in one for one in attention())
        assert "Out of disks" in viewer.follow("main").all("tbody tr")[0]
        served.broker.always("provision", None)
        served.run(600)
        assert attention() == ["Needs attention Healthy Nothing needs attention."] * 2
        cli("broker update main --paused")
        assert all("The broker main Paused" in one and "Healthy" not in one for one in attention())


DENIED = "User: alice is not authorized to perform: execute-api:Invoke on resource: x with an explicit deny"


@pytest.mark.parametrize("refusal", [REFUSALS["expired"], GatewayRefusal("ACCESS_DENIED", DENIED, None)])
def test_expired_or_revoked_credentials_are_named_and_new_ones_are_used(tab, served, wire, endpoint_file, refusal):
    wire.answers = [lambda one: served.answer(one) if "AKIDNEW" in one.headers["authorization"] else refusal.answer]
    assert (tab.reload().status, "Sign in again" in tab.text) == (401, True)
    endpoint_file.write_text(endpoint_file.read_text().replace("AKIDLOCAL", "AKIDNEW"))
    assert "Provision a service" in offered(tab.reload())
