"""Rules are checked again when a request is sent, and for its destination, not only when the API accepts it."""

import pytest

from tests.core.stage import DAY, HOUR
from tests.support.broker import PASSWORD, USERNAME, Broker, Reply, offering


def test_a_bind_that_waited_behind_a_change_to_an_unbindable_plan_fails(stage, broker):
    stage.offer(plans=["small", {"name": "large", "bindable": False}])
    broker.slow("update", seconds=5)
    stage.instance().create().edit(plan="large")
    app = stage.binding().create()
    stage.run(10)
    assert (app.state, app.seen()) == (("Failed", "PlanNotBindable"), [])
    assert "db/large is not bindable" in app.status.message


def test_a_bind_that_waited_is_held_to_the_new_plans_schema(stage, broker):
    schemas = {"service_binding": {"create": {"parameters": {"required": ["role"]}}}}
    stage.offer(plans=["small", {"name": "large", "schemas": schemas}])
    broker.slow("update", seconds=5)
    stage.instance().create().edit(plan="large")
    app = stage.binding().create()
    stage.run(10)
    assert (app.state, app.seen()) == (("Failed", "InvalidParameters"), [])


def test_a_revert_during_a_change_to_a_fixed_plan_is_not_sent(stage, broker):
    stage.offer(plans=["small", {"name": "large", "plan_updateable": False}])
    broker.slow("update", seconds=5)
    orders = stage.instance().create().edit(plan="large").edit(plan="small")
    stage.run(10)
    assert (orders.state, len(broker.seen("update"))) == (("Failed", "PlanNotUpdateable"), 1)
    assert orders.post("cancel-update").ready
    assert orders.view.spec.plan == "large"


def test_a_provision_that_waited_takes_the_catalog_as_it_is_by_then(stage, broker):
    stage.offer(plans=["large", {"name": "small", "maintenance_info": {"version": "1.0.0"}}])
    broker.script("provision", *[Reply(429, headers={"Retry-After": "60"})] * 2)
    kept, dropped = stage.instance().create(), stage.instance("other").create(plan="large")
    stage.offer(plans=[{"name": "small", "maintenance_info": {"version": "2.0.0"}}])
    stage.run(70)
    assert (kept.status.maintenance_version, dropped.state) == ("2.0.0", ("Failed", "PlanRemoved"))


@pytest.fixture
def other_broker(stage):
    stage.hosts["https://other.example"] = other_broker = Broker([offering("mq")], stage.clock.now)
    return other_broker


@pytest.mark.parametrize("shares_an_unused_offering", [False, True])
def test_another_brokers_url_gets_no_request(stage, broker, other_broker, shares_an_unused_offering):
    stage.offer(offering("db"), *[offering("mq")] * shares_an_unused_offering)
    orders = stage.instance().create()
    stage.configure(url="https://other.example")
    orders.delete()
    stage.run(HOUR)
    status = stage.ok("GET", "/brokers/main").status
    assert (status.phase, status.reason) == ("Failed", "CatalogMismatch")
    assert (orders.state, {request.verb for request in other_broker.requests}) == (
        ("Deleting", "CatalogMismatch"),
        {"catalog"},
    )
    assert "db" in [entry.name for entry in stage.ok("GET", "offerings").items if not entry.removed]
    stage.configure(url="https://broker.example")
    stage.run(90)
    assert (orders.gone, broker.things) == (True, {})


def test_an_operation_under_way_waits_for_the_right_url_too(stage, broker, other_broker):
    broker.slow("provision", seconds=30)
    orders = stage.instance().create()
    stage.configure(url="https://other.example")
    stage.run(600)
    stage.configure(url="https://moved.example")
    stage.run(90)
    assert (orders.works, {request.verb for request in other_broker.requests}) == (True, {"catalog"})


def test_confirm_accepts_a_new_url_whatever_its_catalog(stage, orders, other_broker):
    stage.configure(url="https://other.example")
    stage.ok("POST", "/brokers/main/sync?confirm=true")
    stage.run(1)
    assert stage.ok("GET", "/brokers/main").status.phase == "Ready"
    assert (orders.delete().gone, len(other_broker.seen("deprovision"))) == (True, 1)


def test_a_broker_with_no_instances_may_move_anywhere(stage, other_broker):
    stage.configure(url="https://other.example")
    assert stage.ok("GET", "/brokers/main").status.phase == "Ready"


@pytest.fixture
def drifted(stage, broker):
    stage.offer(plans=["small", "large", "huge"])
    broker.preload("old", "db-large-id")
    return stage.instance().adopt("old")


def test_an_edit_does_not_undo_a_plan_that_has_drifted(stage, broker, drifted):
    (warning,) = drifted.status.warnings
    assert "plan large, not small" in warning
    assert "confirm" in stage.refused(409, "PATCH", drifted.path, {"spec": {"parameters": {"gb": 2}}})
    stage.configure(updateParameters="all")
    assert drifted.post("retry").state == ("Failed", "PlanDrifted")
    assert drifted.edit(plan="large").ready
    assert (drifted.status.plan, drifted.status.drift, drifted.status.warnings) == ("large", None, [])
    assert broker.seen("update") == []


@pytest.mark.parametrize(("query", "spec", "plan"), [("?confirm=true", {}, "small"), ("", {"plan": "huge"}, "huge")])
def test_a_new_plan_or_confirm_lets_the_edit_through(broker, drifted, query, spec, plan):
    assert drifted.edit(query, parameters={"gb": 2}, **spec).ready
    assert (broker.things["old"].plan_id, drifted.status.drift, drifted.status.warnings) == (f"db-{plan}-id", None, [])


def test_an_upgrade_does_not_undo_it_either(stage, drifted):
    stage.offer(plans=[{"name": "small", "maintenance_info": {"version": "2.0.0"}}, "large"])
    assert "another plan" in stage.refused(409, "POST", f"{drifted.path}/upgrade")


def test_an_adoption_takes_what_else_the_broker_tells(stage, broker):
    told = {"dashboard_url": "https://db.example/1", "maintenance_info": {"version": "1.4.0"}}
    broker.script("get_instance", Reply(200, told | {"parameters": {"gb": 20, "tls": True, "password": "hunter-22"}}))
    spec = {"offering": "db", "plan": "small", "parameters": {"gb": 10, "tls": True}}
    status = stage.instance().adopt("old", spec=spec).status
    assert (status.dashboard_url, status.maintenance_version) == ("https://db.example/1", "1.4.0")
    assert status.warnings == ["At the adoption, the broker had other values than the spec for gb."]
    assert not stage.items_with("hunter-22")


def test_an_adoption_that_cannot_be_verified_says_so(stage, broker):
    stage.offer(instances_retrievable=False, bindings_retrievable=False)
    stage.input("old", {"password": "hunter-22"})
    for it in (stage.instance().adopt("one"), stage.binding().adopt("two", credentialsFrom="old")):
        assert it.ready
        assert "not verified" in it.status.warnings[0]
        assert not any("whether it exists" in event.message for event in it.history)


def test_a_check_runs_now_and_is_waited_for(stage, broker, it):
    it.create()
    del broker.things[it.id]
    accepted = stage.ok("POST", f"{it.path}/check")
    assert (accepted.settled, accepted.status.reason) == (False, "Verifying")
    stage.run(0.5)
    assert (it.ready, it.status.drift, it.view.metadata.generation) == (
        True,
        "The broker says that it no longer exists.",
        1,
    )


def test_a_check_that_learns_nothing_says_so(stage, broker, it):
    broker.script(it.gets, Reply(500, {"description": "Out of order"}))
    assert "Out of order" in it.create().post("check").status.warnings[0]
    assert it.post("check").status.warnings == []
    stage.offer(instances_retrievable=False, bindings_retrievable=False)
    assert "not retrievable" in it.post("check").status.warnings[0]
    assert "does not exist" in stage.refused(409, "POST", f"{it.edit(disabled=True).path}/check")


def test_a_check_does_not_retry_what_has_failed(broker, orders):
    broker.script("update", Reply(400))
    assert orders.edit(plan="large").post("check").state == ("Failed", "Rejected")
    assert orders.seen() == ["provision", "update", "get_instance"]


def test_a_changed_login_is_in_the_history_with_the_way_back(stage):
    working = stage.vault.get("osb/brokers/auth").version
    stage.put_secret("brokers/auth", {"username": USERNAME, "password": "a slip"})
    stage.offer()
    (event,) = [event for event in stage.ok("GET", "/brokers/main/events").items if event.type == "LoginChanged"]
    for message in (event.message, stage.ok("GET", "/brokers/main").status.message):
        assert f"--secret-id osb/brokers/auth --version-stage AWSCURRENT --move-to-version-id {working}" in message


def test_the_way_back_from_another_secret_is_the_old_one(stage):
    stage.put_secret("brokers/main.auth", {"username": USERNAME, "password": PASSWORD + "!"})
    stage.configure(authSecret="main.auth")
    assert "`osb broker update main --auth-secret auth`" in stage.ok("GET", "/brokers/main").status.message


def test_a_dry_run_knows_the_quota(stage, orders):
    stage.ok("PUT", "/policies", {"maxInstances": 1})
    body = {"spec": {"offering": "db", "plan": "small"}}
    assert "maxInstances" in stage.refused(409, "PUT", "instances/more?dryRun=true", body)
    stage.ok("PUT", f"{orders.path}?dryRun=true", body)


def test_repeated_filters_mean_any_and_a_binding_follows_its_instances_plan(stage, broker, orders):
    def names(path):
        return [item.metadata.name for item in stage.ok("GET", path).items]

    stage.binding().create()
    stage.instance("off").create(disabled=True)
    assert names("instances?phase=Ready&phase=Disabled") == ["off", "orders"]
    orders.edit(plan="large")
    assert (names("bindings?plan=small"), names("bindings?plan=large")) == ([], ["app"])
    assert names("instances?plan=small&plan=large") == ["off", "orders"]
    assert "twice" in stage.refused(422, "DELETE", f"{orders.path}?cascade=false&cascade=true")


def test_a_glob_that_matches_no_plan_is_a_warning(stage):
    answer = stage.ok("PUT", "/policies/shop", {"allowedPlans": ["db/small", "db/smal"]})
    assert answer.warnings == ["allowedPlans: db/smal matches no plan"]
    assert stage.ok("PUT", "/policies/shop", answer.model_dump() | {"allowedPlans": ["db"]}).warnings == []
    stage.configure(catalogRestrictions={"deny": ["db/large", "*/xl"]}, defaultParameters={"bd": {"a": 1}})
    assert stage.ok("GET", "/brokers/main").status.warnings == [
        f"the glob {glob} in the spec matches no plan" for glob in ("*/xl", "bd")
    ]


def test_the_daily_check_of_a_secret_goes_on_through_a_pause(stage, broker, orders):
    app = stage.binding().create()
    stage.configure(paused=True)
    stage.vault.schedule_deletion(app.secret_name)
    stage.run(DAY + 120)
    assert (app.works, app.seen()) == (True, ["bind"])
