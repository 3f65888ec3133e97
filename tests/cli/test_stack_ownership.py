"""Which stack owns a resource: adoption, retention, rollbacks, and deployments that CloudFormation cancels."""

import pytest

from tests.cli.gitops import instance
from tests.cli.stacks import CLEANUP, ROLLBACK, ROLLBACK_CLEANUP, Answer
from tests.support.broker import Reply

DB = {"Offering": "db", "Plan": "small", "Name": "orders"}
DESTROYED = DB | {"Deprovision": "true"}
ADOPTED = DESTROYED | {"Adopt": "true"}
MADE_UP = "Shop-MyInstance-1A2B3C4D5E6F"


@pytest.fixture
def orders(served, client):
    return client.instance("default", "orders")


def owner(handle):
    found = handle.get().metadata.owner
    return found and (found.stack_id.split("/")[1], found.logical_id)


def destructions(cli):
    return len(cli.broker.seen("deprovision"))


def test_renaming_a_logical_id_with_adopt_and_deprovision_destroys_nothing(stack, orders, cli):
    old = stack.create(ADOPTED, logical_id="Old")
    new = stack.create(ADOPTED, logical_id="New")
    cleanup = stack.delete(old, CLEANUP)
    assert (new.failure, new.id, cleanup.failure, cleanup.losses) == (None, old.id, None, [])
    assert (owner(orders), len(cli.broker.seen("provision")), destructions(cli)) == (("Shop", "New"), 1, 0)
    assert (stack.delete(new).failure, cli.broker.things) == (None, {})


def test_a_rename_that_rolls_back_returns_the_instance_as_it_was(stack, orders, cli, served):
    old = stack.create(DESTROYED | {"Labels": {"team": "a"}}, logical_id="Old")
    before = orders.get()
    new = stack.create(ADOPTED | {"Plan": "large", "TtlSeconds": "600"}, logical_id="New")
    assert stack.delete(new, ROLLBACK_CLEANUP).failure is None
    assert orders.get().status.plan == "small"
    served.run(1200)
    after = orders.get()
    assert (after.spec, after.metadata.labels, after.metadata.owner) == (
        before.spec,
        before.metadata.labels,
        before.metadata.owner,
    )
    assert (destructions(cli), stack.delete(old).failure, destructions(cli)) == (0, None, 1)


@pytest.mark.parametrize("how", ["rollback", "cancelled", "parent", "on-failure", "refused"])
def test_no_kind_of_rollback_deletes_what_was_adopted(stack, cloudformation, orders, cli, served, how):
    cli("provision orders --offering db --plan small -l team=a")
    if how in ("refused", "rollback"):  # in the second case, the broker refuses the way back
        cli.broker.script("update", *([None] if how == "rollback" else []), Reply(400, {"description": "No."}))
    adopted = stack.create(ADOPTED | {"Plan": "large", "TtlSeconds": "600"})
    assert bool(adopted.failure) == (how == "refused")
    status = "ROLLBACK_IN_PROGRESS"
    if how == "parent":
        parent = cloudformation.stack("Parent")
        parent.status, status, stack.description["ParentId"] = status, "DELETE_IN_PROGRESS", parent.id
    if how == "on-failure":
        reason = "The following resource(s) failed to create: [Other]. Delete requested by user."
        status, stack.description["StackStatusReason"] = "DELETE_IN_PROGRESS", reason
    undone = stack.delete(adopted, status, MADE_UP if how == "cancelled" else None)
    assert bool(undone.failure) == (how == "rollback")
    served.run(1200)
    assert (destructions(cli), owner(orders), orders.get().metadata.labels) == (0, None, {"team": "a"})
    assert stack.delete(adopted, status).failure is None


def test_a_retained_instance_can_be_adopted_and_the_refusal_says_so(stack, cloudformation, orders, cli):
    made = stack.create(DB)
    stack.delete(made)
    assert (owner(orders), cli("get instances -l cloudformation/stack=Shop -o name")) == (None, "instance/orders\n")
    again = cloudformation.stack("Other")
    assert "Adopt: true" in again.create(DB).failure
    assert (again.create(ADOPTED).id, owner(orders)) == (made.id, ("Other", "MyInstance"))


def test_a_repeated_rollback_spares_what_the_same_logical_id_had_retained(stack, orders, cli):
    stack.create(DB)  # and then removed under a DeletionPolicy, of which the handler hears nothing
    again = stack.create(ADOPTED)
    assert [stack.delete(again, ROLLBACK_CLEANUP).failure for _ in range(2)] == [None, None]
    assert (owner(orders), destructions(cli)) == (None, 0)


def test_a_manifest_needs_no_take_over_for_what_a_stack_has_retained(stack, cli):
    made = stack.create(DB)
    assert "Shop" in cli.fails("apply -f -", instance("orders"))
    stack.delete(made)
    cli("apply -f -", instance("orders"))


def test_a_change_of_name_can_be_reverted(stack, orders):
    first = stack.create(DB)
    second = stack.update(first, DB | {"Name": "renamed"})
    stack.delete(first, CLEANUP)
    assert "Adopt: true" in stack.update(second, DB).failure
    assert stack.update(second, DB | {"Adopt": "true"}).id == first.id


def test_another_stacks_instance_is_adopted_only_once_that_stack_has_let_go(stack, cloudformation, orders):
    made, other = stack.create(DESTROYED), cloudformation.stack("Other")
    stack.record(made, "CREATE_COMPLETE")
    assert "belongs to the stack Shop" in other.create(ADOPTED).failure
    assert "cannot be read from this account" in cloudformation.stack("Far", "111122223333").create(ADOPTED).failure
    stack.record(made, "DELETE_SKIPPED")
    assert other.create(ADOPTED).id == made.id

    other.status = "DELETE_COMPLETE"
    assert cloudformation.stack("Third").create(ADOPTED).id == made.id
    assert (stack.delete(made).failure, owner(orders)) == (None, ("Third", "MyInstance"))


def test_only_an_instance_of_the_same_offering_is_adopted(stack, orders, cli):
    cli("provision orders --offering queue")
    before = orders.get()
    assert "the template has another offering" in stack.create(ADOPTED).failure
    assert orders.get() == before


def test_a_binding_is_adopted_with_its_secret(stack, cli):
    cli("provision orders --offering db --plan small")
    cli("bind app --instance orders")
    arn, binding = cli.json("get binding app")["status"]["secretArn"], {"Name": "app", "Adopt": "true"}
    assert "another instance" in stack.create(binding | {"Instance": "other"}, "Binding").failure
    assert stack.create(binding | {"Instance": "orders"}, "Binding").data["SecretArn"] == arn


def test_a_stack_leaves_alone_what_was_taken_over_until_it_adopts_it(stack, orders, cli):
    made = stack.create(DESTROYED)
    cli("apply -f - --take-over", instance("orders"))
    refused = stack.update(made, DESTROYED | {"Plan": "large"})
    assert "was taken over" in refused.failure
    assert stack.update(refused, DESTROYED, ROLLBACK).failure is None
    assert (stack.delete(made).failure, destructions(cli), owner(orders)) == (None, 0, None)
    assert (stack.update(made, ADOPTED).id, owner(orders)) == (made.id, ("Shop", "MyInstance"))


def test_a_restored_instance_stays_its_stacks_under_the_same_physical_id(stack, cli):
    made = stack.create(DESTROYED)
    made.id = "default/orders/the-uid-before-the-restore"
    assert stack.update(made, DESTROYED | {"Plan": "large"}).id == made.id
    assert (stack.delete(made).failure, destructions(cli)) == (None, 1)


@pytest.fixture
def of_release_1(orders, served):
    labels = {"cloudformation/stack": "Shop", "cloudformation/request": "earlier"}
    uid = orders.put({"offering": "db", "plan": "small", "ttlSeconds": 9000}, labels=labels).metadata.uid
    served.run(5)
    return Answer(f"default/orders/{uid}", None, {}, [], DESTROYED | {"TtlSeconds": "9000"}, "Instance", "Old")


def test_a_resource_of_release_1_is_deleted_by_its_own_stack_alone(of_release_1, stack, cloudformation, cli):
    other = cloudformation.stack("Other")
    assert "belongs to the stack Shop" in other.create(ADOPTED).failure
    assert (other.delete(of_release_1).failure, destructions(cli)) == (None, 0)
    assert (stack.delete(of_release_1).failure, destructions(cli)) == (None, 1)


def test_a_resource_of_release_1_gets_its_owner_at_the_next_update(of_release_1, stack, orders):
    assert stack.update(of_release_1, DESTROYED).id == of_release_1.id
    assert (owner(orders), orders.get().spec.ttl_seconds) == (("Shop", "Old"), None)


@pytest.mark.parametrize("rolls_back", [False, True])
def test_a_resource_of_release_1_survives_a_rename(of_release_1, stack, cli, rolls_back):
    new = stack.create(ADOPTED, logical_id="New")
    leaving, staying = (new, of_release_1) if rolls_back else (of_release_1, new)
    for _ in range(2):  # Lambda may deliver a request twice
        answer = stack.delete(leaving, ROLLBACK_CLEANUP if rolls_back else CLEANUP)
        assert (answer.failure, destructions(cli)) == (None, 0)
    assert (stack.delete(staying).failure, destructions(cli)) == (None, 1)


@pytest.mark.parametrize("name", [{"Name": "orders"}, {}])
def test_a_delete_under_a_made_up_id_deletes_what_that_create_made_and_nothing_else(stack, cli, name):
    neighbour = stack.create(DB | {"Name": "neighbour"}, logical_id="Neighbour")
    made = stack.create({"Offering": "db", "Plan": "small", **name})
    binding = stack.create({"Instance": "neighbour"}, "Binding")
    assert (stack.delete(made, CLEANUP, MADE_UP).failure, len(cli.phases())) == (None, 3)
    for cancelled in (binding, made):
        assert stack.delete(cancelled, "ROLLBACK_IN_PROGRESS", MADE_UP).failure is None
    assert (list(cli.phases()), len(cli.broker.things)) == ([neighbour.data["Name"]], 1)


def test_a_delete_under_a_made_up_id_spares_what_the_same_logical_id_left_earlier(stack, cloudformation, served, cli):
    retained = stack.create(DB)
    stack.record(retained, "DELETE_SKIPPED")
    served.run(60)
    stack.description["LastUpdatedTime"] = cloudformation.now()
    assert (stack.delete(retained, ROLLBACK_CLEANUP, MADE_UP).failure, destructions(cli)) == (None, 0)


@pytest.mark.parametrize("replacing", [False, True])
def test_a_slow_create_deletes_its_own_work_once_the_stack_rolls_back(stack, cloudformation, served, cli, replacing):
    first = stack.create(DB | {"Name": "first"})
    cli.broker.slow("provision", seconds=200)
    cloudformation.while_waiting = lambda: setattr(stack, "status", ROLLBACK)
    cancelled = stack.update(first, DB) if replacing else stack.create(DB, logical_id="Second")
    assert "no longer waits" in cancelled.failure
    served.run(600)
    assert (cli.phases(), len(cli.broker.things)) == ({"first": "Ready"}, 1)


def test_a_create_that_is_still_waiting_does_not_remake_what_was_deleted(stack, cloudformation, orders, cli, served):
    cli.broker.slow("provision", seconds=20)

    def delete():
        orders.delete()
        served.run(120)

    cloudformation.while_waiting = delete
    assert "was deleted while" in stack.create(DB).failure
    assert (len(cli.broker.seen("provision")), cli.phases()) == (1, {})


@pytest.mark.parametrize("how", ["adoption", "update"])
def test_a_rollback_does_not_start_a_spent_timer_again(stack, orders, cli, served, how):
    made = stack.create(DB) if how == "update" else cli("provision orders --offering db --plan small")
    orders.patch({"ttlSeconds": 60, "deletionProtection": True})
    served.run(120)
    orders.patch({"deletionProtection": False})
    if how == "update":
        undone = stack.update(stack.update(made, DB | {"TtlSeconds": "86400"}), DB, ROLLBACK)
    else:
        undone = stack.delete(stack.create(ADOPTED | {"TtlSeconds": "86400"}), ROLLBACK_CLEANUP)
    served.run(600)
    assert (undone.failure, destructions(cli)) == (None, 0)
    assert orders.get().status.delete_at is None


@pytest.mark.parametrize("ending", ["spent", "cancelled"])
@pytest.mark.parametrize(
    "failed", [{"TtlSeconds": "86400"}, {}, {"Plan": "missing"}, {"TtlSeconds": "60", "Plan": "large"}]
)
def test_a_templates_own_timer_that_has_ended_starts_only_with_a_new_value(stack, orders, cli, served, ending, failed):
    made = stack.create(DB | {"TtlSeconds": "60"})
    if ending == "spent":
        orders.patch({"deletionProtection": True})
        served.run(120)
        orders.patch({"deletionProtection": False})
    else:
        orders.cancel_deletion()
    undone = stack.update(stack.update(made, DB | failed), made.properties, ROLLBACK)
    assert (undone.failure, orders.get().status.delete_at) == (None, None)

    later = stack.update(undone, made.properties | {"Labels": {"team": "a"}})
    assert (later.failure, orders.get().status.delete_at) == (None, None)
    stack.update(later, DB | {"TtlSeconds": "90"})
    served.run(600)
    assert destructions(cli) == 1


@pytest.mark.parametrize("failed", [{"TtlSeconds": "86400"}, {}, {"Plan": "missing"}])
def test_a_rollback_keeps_a_timer_that_was_running(stack, cli, served, failed):
    made = stack.update(stack.create(DB), DB | {"TtlSeconds": "60"})
    assert stack.update(stack.update(made, DB | failed), made.properties, ROLLBACK).failure is None
    served.run(600)
    assert destructions(cli) == 1
