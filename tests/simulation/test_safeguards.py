"""The auditors notice when a safeguard is missing.

Each script is played twice. It passes on the platform as it is, and breaks a promise once the safeguard is removed.
"""

import pytest

from tests.core import crowds
from tests.core.stage import Handle
from tests.simulation import removals
from tests.simulation.auditor import Violation
from tests.simulation.cloud import PREFIX, Faults
from tests.simulation.scripted import PLANS, play
from tests.simulation.users import TRANSFORMS
from tests.simulation.world import Unreachable
from tests.support.broker import Drop, Hang, Reply, offering

ROLE, DELETED_ROLE = (f"arn:aws:iam::444455556666:role/{name}" for name in ("app", "deleted"))
CASES = []


def noticed(removal, cause):
    """Registers a script, the safeguard that it needs, and what the auditors must report without that safeguard."""

    def register(script):
        CASES.append(pytest.param(script, removal, cause, id=removal.__name__))
        return script

    return register


def guest_binding(stage, **spec):
    return Handle(stage, "bindings/guest", {"instance": "orders", "instanceNamespace": "shop", **spec}, "lab").create()


@noticed(removals.without_the_lease, "two senders")
def second_worker_starts_during_a_request(stage):
    stage.broker.script("provision", Hang())
    stage.instance().create()
    (key,) = stage.auditor.records
    stage.invoke_sweeper(lambda sweeper: sweeper.reconcile(key))


@noticed(removals.without_counting_a_change_of_plan, "the counts by plan in shop are wrong")
def plan_changes(stage):
    stage.instance().create().edit(plan="large")


@noticed(removals.without_serialized_admissions, "a quota by plan is exceeded")
def provisions_race_for_the_last_place(stage):
    commit, spec = stage.table.commit, {"spec": {"offering": "db", "plan": "large"}}

    def commit_late(writes):
        stage.clock.sleep(0.2)
        commit(writes)

    stage.counts.limit_large_instances(1)
    stage.table.commit = commit_late
    for name in "ab":
        stage.clock.spawn("user", lambda name=name: stage.call("PUT", f"instances/{name}", spec))


@noticed(removals.without_the_lock, "two operations overlap")
def two_slow_binds(stage):
    stage.instance().create()
    stage.broker.slow("bind", seconds=10)
    stage.binding("first").create()
    stage.binding("second").create()


@noticed(removals.without_sticky_doubt, "no record accounts for")
def repeat_of_an_unanswered_provision_is_refused(stage):
    stage.broker.script("provision", Drop(lands=True), Reply(400))
    stage.broker.script("poll", Reply(410))
    stage.instance().create()


@noticed(removals.without_the_generation_rule, "never tried")
def edit_during_an_update_that_fails(stage):
    orders = stage.instance().create()
    stage.broker.slow("update", seconds=5)
    stage.broker.failing = {"update"}
    orders.edit(parameters={"size": 2}).edit(parameters={"size": 3})


@noticed(removals.without_the_confirmed_410, "no record accounts for")
@noticed(removals.without_doubt_behind_a_gateway, "no record accounts for")
def provision_lands_after_its_deprovision(stage):
    stage.broker.script("provision", Reply(502, {"message": "Bad gateway"}))
    stage.instance().create().delete()
    stage.run(30)
    stage.broker.obey(stage.broker.seen("provision")[0])


@noticed(removals.without_the_sweeper, "do not settle")
def stream_record_is_lost(stage):
    stage.faults = Faults(drop=1)
    stage.instance().create()
    stage.faults = Faults()


@noticed(removals.without_the_look_for_kept_credentials, "credentials are in use")
def worker_dies_after_it_stores_credentials(stage):
    def kill_the_worker():
        stage.clock.task.dies_at, stage.vault.on_write = stage.clock.time, stage.auditor.audit

    stage.offer(plans=PLANS, bindings_retrievable=False)
    stage.broker.credentials_once = True
    stage.instance().create()
    stage.vault.on_write = kill_the_worker
    stage.binding().create()


@noticed(removals.without_the_choice_of_changed_parameters, "sends what nobody changed")
def one_of_two_parameters_changes(stage):
    stage.instance().create(parameters={"site": "north", "size": 1}).edit(parameters={"size": 2})


@noticed(removals.without_the_parameters_in_doubt, "Ready with other parameters")
def unanswered_update_is_reverted(stage):
    orders = stage.instance().create(parameters={"size": 1, "tls": True})
    stage.broker.script("update", Drop(lands=True), Reply(400))
    orders.edit(parameters={"size": 2})
    stage.until(lambda: orders.status.phase == "Failed")
    orders.edit(parameters={"size": 1, "tls": False})


@noticed(removals.without_defaults_for_unset_parameters, "Ready with other parameters")
def parameter_is_unset(stage):
    stage.instance().create(parameters={"size": 1, "tls": True}).edit(parameters={"tls": None})


@noticed(removals.without_the_look_at_input_secrets, "Ready with an earlier input")
def input_secret_changes(stage):
    stage.instance().create(parametersFrom=["extra"])
    stage.users.set_input("shop")


@noticed(removals.without_patience_for_lagging_reads, "kept credentials are given up")
def secret_is_read_before_its_write_shows(stage):
    stage.offer(plans=PLANS, bindings_retrievable=False)
    stage.instance().create()
    stage.vault.lag = 8
    stage.binding().create(secretTransforms=TRANSFORMS)


@noticed(removals.without_the_search_for_refused_readers, "does not admit its readers")
def one_reader_is_a_deleted_role(stage):
    stage.vault.deleted_roles.add(DELETED_ROLE)
    stage.instance().create()
    stage.binding().create(readers=[ROLE, DELETED_ROLE])


@noticed(removals.without_the_daily_look_at_the_secret, "nothing says so")
def secret_is_overwritten(stage):
    stage.instance().create()
    app = stage.binding().create()
    stage.auditor.tampered[app.view.metadata.uid] = {"overwritten"}
    stage.vault.put(app.secret_name, "by-hand", '{"password": "guess"}')


@noticed(removals.without_the_check_of_a_new_url, "went to another broker")
def url_changes_to_an_unrelated_broker(stage):
    orders = stage.instance().create()
    stage.configure(url="https://unrelated.example")
    orders.delete()
    stage.configure(url="https://broker.example")


@noticed(removals.without_withdrawing_a_claim, "went to another broker")
def url_changes_while_a_claim_seems_to_fail(stage):
    orders = stage.instance().create()
    stage.binding().create()
    stage.edit_behind_next_claim("app", "/brokers/main", url="https://unrelated.example")
    orders.delete("?cascade=true")
    stage.run(30)
    stage.configure(url="https://broker.example")


@noticed(removals.without_withdrawing_a_claim, "while a removed reader is admitted")
def reader_is_removed_while_a_claim_seems_to_fail(stage):
    stage.instance().create()
    app = stage.binding().create(readers=[ROLE], rotation={"overlapSeconds": 60})
    stage.edit_behind_next_claim("app", "bindings/app", readers=[])
    app.post("rotate")


@noticed(removals.without_the_last_check_before_sending, "not bindable is bound")
def plan_changes_while_a_binding_waits(stage):
    orders = stage.instance().create()
    app = stage.binding().create(disabled=True)
    stage.broker.slow("update", seconds=5)
    orders.edit(plan="fixed")
    app.edit(disabled=False)


@noticed(removals.without_the_wait_for_an_earlier_secret, "an earlier binding's secret is readable")
def stable_secret_name_is_reused(stage):
    stage.vault.deletion_seconds = 60
    stage.instance().create()
    app = stage.binding(stableSecretName=True).create().delete()
    stage.until(lambda: app.gone)
    app.create()


@noticed(removals.with_a_second_pass_of_the_transforms, "transformed 2 times")
def transformed_credentials_are_adopted(stage):
    orders = stage.instance().create()
    stage.auditor.foreign.add("theirs")
    stage.auditor.transformed.add("theirs")
    credentials = dict(stage.broker.preload("theirs", "db-small-id", orders.id).credentials)
    credentials |= {"username": "user@db", "PASSWORD": credentials.pop("password")}
    stage.input("given", credentials)
    stage.binding(secretTransforms=TRANSFORMS).adopt("theirs", credentialsFrom="given", credentialsTransformed=True)


@noticed(removals.without_redacting_other_namespaces, "crossed a namespace")
def error_quotes_a_guests_parameter(stage):
    orders = stage.instance().create(sharedWith=["lab"])
    guest_binding(stage, parameters={"app": "private-to-lab"})
    stage.broker.script("update", Reply(400, {"description": "Not with private-to-lab"}))
    orders.edit(plan="large")


@noticed(removals.without_withholding_until_a_secret_is_replaced, "a secret is in the table")
def refused_update_quotes_the_deleted_secret_that_it_would_replace(stage):
    orders = stage.instance().create(parametersFrom=["extra"])
    (old,) = (value for value in stage.input_versions.values() if "of-shop" in value)
    stage.vault.delete(f"{PREFIX}/namespaces/shop/inputs/extra")
    stage.redeploy()
    stage.users.set_input("shop")
    stage.broker.script("update", Reply(400, {"description": f"Not with {old}"}))
    orders.post("retry")


@noticed(removals.without_withholding_for_a_value_left_at_the_broker, "a secret is in the table")
def refused_update_quotes_a_deleted_secret_that_was_left_at_the_broker(stage):
    orders = stage.instance().create(parametersFrom=["extra"])
    (old,) = (value for value in stage.input_versions.values() if "of-shop" in value)
    orders.edit("?confirm=true", parametersFrom=[])
    stage.vault.delete(f"{PREFIX}/namespaces/shop/inputs/extra")
    stage.redeploy()
    stage.broker.script("update", Reply(400, {"description": f"Not with {old}"}))
    orders.edit(plan="large")


@noticed(removals.without_waiting_for_a_late_update_before_a_deprovision, "no record accounts for")
def late_update_lands_after_a_failed_deprovision(stage):
    orders, broker = stage.instance().create(), stage.broker
    broker.always("update", Reply(504))
    broker.always("poll", Reply(429))
    broker.slow("deprovision", seconds=1)
    broker.failing = {"deprovision"}
    orders.edit(plan="large").delete()
    stage.run(40)
    broker.obey(broker.seen("update")[0])


@noticed(removals.without_deleting_guests_on_an_unshare, "outstays its share")
def instance_with_a_guest_is_unshared(stage):
    orders = stage.instance().create(sharedWith=["lab"])
    guest_binding(stage)
    orders.edit("?cascade=true", sharedWith=[])


@noticed(removals.without_following_an_update_of_what_is_provided, "without working credentials")
def user_provided_values_change(stage):
    given = Handle(stage, "instances/orders", {"offering": "user-provided"})
    given.create(parameters={"username": "given", "size": 1})
    stage.binding().create()
    given.edit(parameters={"size": 2})


@noticed(removals.with_a_time_to_live_that_ignores_protection, "expires under protection")
@noticed(removals.with_a_timer_that_waits_for_the_protection_to_go, "timer")
def time_to_live_ends_under_protection(stage):
    orders = stage.instance().create(ttlSeconds=60).edit(deletionProtection=True)
    stage.run(180)
    orders.edit(deletionProtection=False)


@noticed(removals.without_the_check_of_the_token, "without being named")
def binding_is_created_after_the_dry_run(stage):
    def bind():
        stage.users.consent.send("PUT", "bindings/app", {"spec": {"instance": "orders"}})
        stage.clock.sleep(1)

    stage.instance().create()
    stage.send_with_consent("DELETE", "instances/orders?cascade=true", meanwhile=bind)


@noticed(removals.without_the_owner_in_the_token, "has another owner than in the dry run")
def stack_takes_over_after_the_dry_run(stage):
    def take_over():
        stage.call("PATCH", "instances/orders", {"metadata": {"owner": {"stackId": "green", "logicalId": "Orders"}}})

    stage.instance().create()
    stage.send_with_consent("DELETE", "instances/orders", meanwhile=take_over)


@noticed(removals.with_a_move_to_a_returned_plan_in_every_edit, "moves to another plan unasked")
def plan_returns_under_another_id(stage):
    orders = stage.instance().create()
    stage.offer(offering("db", [{**PLANS[0], "id": "db-small-id+"}, *PLANS[1:]]))
    orders.edit(parameters={"size": 2})
    orders.edit(plan="small")
    assert [thing.plan_id for thing in stage.broker.things.values()] == ["db-small-id+"]


@noticed(removals.without_comparing_the_brokers_plan, "has drifted, and nothing says so")
def instance_is_adopted_before_its_reissued_plan_is_listed(stage):
    plans = [{**PLANS[0], "id": "db-small-id+"}, *PLANS[1:]]
    stage.auditor.foreign.add("theirs")
    stage.broker.preload("theirs", "db-small-id+")
    adoption = {"kind": "Instance", "namespace": "shop", "name": "orders", "externalId": "theirs"}
    stage.ok("POST", "/adoptions", adoption | {"spec": {"offering": "db", "plan": "small"}})
    stage.run(5)
    stage.offer(offering("db", plans))
    orders = stage.instance().edit(plan="small")
    assert (orders.status.drift, stage.broker.mutations) == (None, [])


@noticed(removals.without_taking_a_cascade_back, "outlasts a cancelled cascade")
def cascade_is_cancelled_after_a_refused_unbind(stage):
    orders = stage.instance().create()
    stage.binding().create()
    stage.broker.always("unbind", Reply(403))
    orders.delete("?cascade=true")
    stage.run(5)
    orders.post("cancel-deletion")


@noticed(removals.without_tickets, "parked and forgotten")
@noticed(removals.with_a_move_of_its_own, "outside the table")
@noticed(removals.with_a_trigger_that_the_table_lacks, "outside the table")
def parked_instance_is_deleted(stage):
    stage.broker.script("provision", Unreachable())
    orders = stage.instance().create()
    stage.configure(paused=True)
    stage.run(10)
    orders.delete()
    stage.configure(paused=False)


@noticed(removals.without_the_limit, "more requests are in flight")
def more_provisions_than_slots(stage):
    stage.configure(maxConcurrentRequests=1)
    stage.broker_latency = lambda: 3
    crowds.flood(stage, 2)


@noticed(removals.without_the_trickle, "more than a trickle")
def provisions_wait_for_a_broker_that_hangs(stage):
    stage.broker.always("provision", Hang())
    crowds.flood(stage, 4)
    stage.run(60)


@noticed(removals.with_a_refusal_by_the_gate_taken_for_a_poll, "given up unpolled")
def last_poll_finds_no_free_slot(stage):
    stage.configure(maxConcurrentRequests=1, operationTimeoutSeconds=15, requestTimeoutSeconds=30)
    stage.broker.slow("provision", seconds=20)
    stage.broker.script("poll", Reply(200, {"state": "in progress"}, {"Retry-After": "20"}))
    stage.instance().create()
    stage.until(lambda: stage.broker.seen("poll"))
    stage.broker.script("provision", Hang())
    stage.instance("other").create()


@pytest.mark.parametrize(("script", "removal", "cause"), CASES)
def test_a_missing_safeguard_is_noticed(monkeypatch, script, removal, cause):
    play(script)
    removal(monkeypatch)
    with pytest.raises(Violation, match=cause):
        play(script)


def test_a_binding_that_is_kept_after_a_refused_deletion_is_named_under_its_instances_timer():
    def script(stage):
        orders, app = stage.instance().create(), stage.binding().create()
        stage.broker.script("unbind", Reply(503, headers={"Retry-After": "5"}), Reply(403))
        app.delete()
        orders.delete("?cascade=true&afterSeconds=60")
        stage.until(lambda: app.status.reason == "DeleteRefused")
        assert app.post("cancel-deletion?confirm=true").ready
        stage.run(300)
        assert app.gone

    play(script)


def test_an_instance_is_recounted_when_a_write_of_its_binding_ends_its_recovery_window():
    def script(stage):
        orders, app, other = stage.instance().create(), stage.binding().create(), stage.binding("other").create()
        stage.sweeping, stage.faults = False, Faults(drop=1)
        orders.delete("?cascade=true&afterSeconds=5")
        stage.run(10)
        app.edit(deletionProtection=True)
        other.delete()
        stage.sweeping, stage.faults = True, Faults()

    play(script)
