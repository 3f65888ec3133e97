"""Many teams: who sees which broker, policies, and what stays out of sight."""

import json

import pytest

from tests.core.stage import DAY
from tests.support.broker import PASSWORD, USERNAME, Reply, offering

SPEC = {"offering": "db", "plan": "small"}


def own_broker(stage, name="own"):
    stage.ok("PUT", "/policies/shop", {"allowBrokers": True})
    stage.input("login", {"username": USERNAME, "password": PASSWORD})
    stage.ok("PUT", f"brokers/{name}", {"spec": {"url": "https://own.example", "authSecret": "login"}})
    stage.run(1)


def test_a_global_broker_is_seen_by_the_namespaces_it_names(stage, orders):
    stage.configure(namespaces=["shop2"])
    assert {each.broker for path in ("plans", "offerings") for each in stage.ok("GET", path).items} == {"built-in"}
    assert "no offering db" in stage.refused(422, "PUT", "instances/new", {"spec": SPEC})
    assert len(stage.ok("GET", "/namespaces/shop2/plans?broker=main").items) == 2
    orders.edit(parameters={"size": 2}).edit(disabled=True)
    assert "no longer sees" in stage.refused(422, "PATCH", orders.path, {"spec": {"disabled": False}})
    assert orders.delete().gone


def test_a_namespaced_broker_needs_leave_shadows_a_global_one_and_is_its_namespaces_alone(stage):
    assert "allowBrokers" in stage.refused(403, "PUT", "brokers/own", {"spec": {"url": "https://own.example"}})
    own_broker(stage)
    assert stage.instance("a").create().status.broker == "own"
    assert stage.instance("b").create(broker="main").status.broker == "main"
    assert {plan.broker for plan in stage.ok("GET", "/namespaces/shop2/plans").items} == {"main", "built-in"}
    assert "no broker own" in stage.refused(
        422, "PUT", "/namespaces/shop2/instances/c", {"spec": SPEC | {"broker": "own"}}
    )


def test_a_namespaced_broker_cannot_reach_the_secrets_of_global_ones(stage):
    own_broker(stage)
    stage.ok("PATCH", "brokers/own", {"spec": {"authSecret": "auth"}})
    stage.run(1)
    assert "osb/namespaces/shop/inputs/auth does not exist" in stage.ok("GET", "brokers/own").status.message


def test_an_ambiguous_name_needs_its_broker(stage):
    stage.register("second")
    assert "main, second" in stage.refused(422, "PUT", "instances/orders", {"spec": SPEC})
    assert stage.instance().create(broker="second").works


def test_allowed_plans(stage, orders):
    stage.offer(offering("db"), offering("queue"))
    stage.ok("PUT", "/policies", {"allowedPlans": ["db/large"]})
    assert [plan.name for plan in stage.ok("GET", "plans").items] == ["large"]
    assert [entry.name for entry in stage.ok("GET", "offerings").items] == ["db"]
    assert "allowedPlans" in stage.refused(422, "PUT", "instances/new", {"spec": SPEC})
    assert "(allowedPlans) allows none" in stage.refused(422, "PUT", "instances/new", {"spec": {"offering": "queue"}})
    assert orders.edit(parameters={"size": 2}).works
    stage.ok("PUT", "/policies/shop", {})  # a namespace's own policy replaces the default
    assert len(stage.ok("GET", "plans").items) == 5
    assert [policy.namespace for policy in stage.ok("GET", "/namespace-policies").items] == ["shop"]
    stage.ok("DELETE", "/policies/shop")
    stage.refused(404, "GET", "/policies/shop")


def test_the_quota_holds_under_concurrent_creates(stage, orders):
    stage.ok("PUT", "/policies/shop", {"maxInstances": 4})
    answers = []
    for number in range(20):
        stage.clock.spawn("user", lambda n=number: answers.append(stage.call("PUT", f"instances/i{n}", {"spec": SPEC})))
    stage.run(5)
    assert sorted(status for status, _ in answers) == [201] * 3 + [409] * 17
    assert "maxInstances" in answers[-1][1]
    orders.delete()
    assert stage.instance("more").create().works


def test_page_tokens_do_not_cross_namespaces(stage):
    for name in ("a", "b"):
        stage.instance(name).create()
    token = stage.ok("GET", "instances?limit=1").next
    for path in ("/namespaces/shop2/instances", "/instances", "bindings"):
        assert "next" in stage.refused(422, "GET", f"{path}?next={token}")


@pytest.mark.parametrize("shape", ["description", "plain", "json", "poll", "location"])
def test_secrets_that_a_broker_echoes_are_redacted(stage, broker, shape):
    token = 'param/"marker" é&1'
    stage.input("keys", {"nested": {"token": token}})
    orders = stage.instance().create(parametersFrom=["keys"])
    app = stage.binding().create(parametersFrom=["keys"])
    password = app.secret["password"]
    stage.input("keys", {"nested": {"token": "a newer one"}})
    stage.redeploy()

    def echo(request):
        heard = [request.headers["authorization"], PASSWORD, token, *[password] * bool(request.binding_id)]
        return {
            "description": Reply(400, {"description": "x" * 950 + " ".join(heard[::-1])}),
            "plain": Reply(400, " ".join(heard).encode()),
            "json": Reply(400, {"debug": heard}),
            "poll": Reply(200, {"state": "failed", "description": str(heard)})
            if request.verb == "poll"
            else Reply(202),
            "location": Reply(302, headers={"Location": f"https://b.example/?{'&'.join(heard)}"}),
        }[shape]

    for verb in ("update", "unbind", "poll", "catalog"):
        broker.always(verb, echo if verb != "catalog" else Reply(500, PASSWORD.encode()))
    stored = []
    stage.observers.append(lambda changes: stored.extend(new.body for _, new in changes if new))
    orders.edit(plan="large")
    app.delete()
    stage.ok("POST", "/brokers/main/sync")
    stage.run(10)
    logged = [words for _, _, words in stage.trace if words[0] == "Asked a broker"]
    everything = json.dumps([stored, stage.published, logged, [e.input.to_json() for e in stage.executions.values()]])
    assert "[redacted]" in everything
    for marker in (PASSWORD[:8], "marker", password[:12], broker.authorization[6:18]):
        assert marker not in everything


@pytest.mark.parametrize(
    "reply",
    [
        Reply(201, b'{"credentials": {"password": "marker-1"'),
        Reply(201, b"marker-1"),
        Reply(500, b'{"credentials": {"password": "marker-1"'),
        Reply(500, {"credentials": {"password": "marker-1"}}),
        Reply(500, {"credentials": {"password": "marker-1"}, "description": "made marker-1, then failed"}),
        Reply(201, {"credentials": "marker-1"}),
    ],
)
def test_credentials_in_a_broken_answer_are_not_quoted(stage, broker, orders, reply):
    broker.always("bind", reply)
    stage.binding().create()
    stage.run(DAY)
    assert not stage.items_with("marker-1")


def test_fetched_credentials_and_those_of_predecessors_are_redacted_too(stage, broker, orders):
    broker.slow("bind", seconds=2)
    app = stage.binding().create()
    stage.run(4)
    old = app.secret["password"]
    app.post("rotate")
    stage.run(4)
    broker.script("unbind", Reply(403, {"description": f"{old} {app.secret['password']}"}))
    assert app.delete().status.message.endswith("403: [redacted] [redacted]")


def test_the_brokers_message_is_withheld_when_secrets_cannot_be_read(stage, broker, orders):
    app = stage.binding().create()
    broker.script("unbind", Reply(403, {"description": app.secret["password"]}))
    stage.redeploy()
    stage.outage = lambda call, arguments: call == "get" and "/originals/" in arguments[0]
    assert "withheld" in app.delete().status.message
