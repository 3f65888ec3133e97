"""Brokers and their catalogs, on the deployed stack."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.broker import PASSWORD, USERNAME, Hang, Reply
from tests.support.broker_server import ServedBroker
from tests.support.catalogs import PUBLIC_CATALOGS, generated
from tests.support.waiting import eventually


def relist(scene, services):
    scene.broker.services = services
    scene.ok("POST", f"/brokers/{scene.namespace}/sync")
    return scene.settled(f"/brokers/{scene.namespace}", timeout=180)


@pytest.mark.slow
@pytest.mark.parametrize(("path", "offerings", "plans"), PUBLIC_CATALOGS)
def test_public_catalogs(scene, path, offerings, plans):
    services = json.loads(path.read_bytes())["services"]
    status = relist(scene, services)
    assert (status["offerings"], status["plans"]) == (offerings, plans)
    for service, plan in [(each, plan) for each in services for plan in each["plans"]]:
        spec = {
            "offering": service["name"],
            "plan": plan["name"],
            "broker": scene.namespace,
            "parametersFrom": ["later"],
        }
        scene.ok("PUT", "instances/any?dryRun=true", {"spec": spec})


@pytest.mark.slow
def test_five_thousand_plans(scene):
    assert relist(scene, generated(offerings=50, plans=100, padding=2900))["plans"] == 5000
    assert scene.settled(scene.provision(offering="o49", plan="p99"))["planId"] == "o49-p99-id"


def test_a_broker_heals_once_its_secret_exists_and_is_right(scene):
    name = f"{scene.namespace}-late"
    spec = {"url": scene.broker.url, "authSecret": name, "namespaces": [name], "relistSeconds": 0}
    scene.ok("PUT", f"/brokers/{name}", {"spec": spec})
    assert scene.settled(f"/brokers/{name}", "Failed")["reason"] == "SecretUnavailable"
    scene.platform.put_secret(f"brokers/{name}", {"username": USERNAME, "password": "wrong"})
    scene.shows(f"/brokers/{name}", "Unauthorized")
    scene.platform.put_secret(f"brokers/{name}", {"username": USERNAME, "password": PASSWORD})
    scene.shows(f"/brokers/{name}", "Ready")
    scene.ok("DELETE", f"/brokers/{name}")
    scene.gone(f"/brokers/{name}")


def test_hanging_brokers_do_not_delay_a_healthy_one(scene):
    """They hang until the test ends, so the healthy provision cannot have waited for them."""
    name = f"{scene.namespace}-hung"
    with ServedBroker() as hung:
        hung.register(scene.platform, name, namespaces=[scene.namespace], requestTimeoutSeconds=300, relistSeconds=0)
        hung.always("provision", Hang())
        stuck = [scene.provision(f"hung{n}", broker=name) for n in range(4)]
        eventually(lambda: len(hung.seen("provision")) == 4)
        scene.settled(scene.provision())
        assert [scene.status(path)["reason"] for path in stuck] == ["Requesting"] * 4


def test_the_quota_holds_under_concurrent_creates(scene):
    scene.ok("PUT", f"/policies/{scene.namespace}", {"maxInstances": 3})
    body = {"spec": {"offering": "db", "plan": "small", "broker": scene.namespace, "disabled": True}}
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda n: scene.call("PUT", f"instances/i{n}", body).status_code, range(8))
    assert sorted(answers) == [201] * 3 + [409] * 5


def test_marker_passwords_appear_nowhere_but_in_secrets(scene):
    platform, broker, heard = scene.platform, scene.broker, scene.listen()
    platform.put_secret(f"namespaces/{scene.namespace}/inputs/keys", {"token": "parameter-marker-1"})
    broker.slow("bind", seconds=0.2)

    def echo(status, **fields):
        known = [[thing.body, thing.credentials] for thing in broker.things.values()]
        return lambda request: Reply(status, {"description": f"{PASSWORD} {request.headers} {known}", **fields})

    orders, app = scene.provision(parametersFrom=["keys"]), scene.bind(parametersFrom=["keys"])
    password = scene.secret(scene.settled(app)["secretArn"])["password"]
    assert broker.seen("bind")[0].body["parameters"] == {"token": "parameter-marker-1"}
    broker.script("unbind", Reply(202), echo(403))
    broker.script("poll", echo(200, state="in progress"), echo(200, state="failed"))
    scene.ok("DELETE", app)
    assert "[redacted]" in scene.settled(app, "Failed")["message"]
    eventually(lambda: any(event["detail-type"] == "ResourceFailed" for event in heard()))

    table = platform.aws("dynamodb").get_paginator("scan").paginate(TableName=platform.outputs["TableName"])
    places = {
        "table": list(table.search("Items[]")),
        "logs": [platform.logs(function) for function in platform.functions],
        "events": heard(),
        "executions": [scene.history(execution) for execution in scene.executions()],
        "API": [scene.ok("GET", path + more) for path in (orders, app) for more in ("", "/events")],
    }
    for place, content in places.items():
        text = json.dumps(content, default=str)
        assert scene.namespace in text, place
        for marker in (PASSWORD, broker.authorization.split()[1], "parameter-marker-1", password):
            assert marker not in text, place
