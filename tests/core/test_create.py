"""Provision and bind: each answer that a broker can give."""

from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.core.stage import DAY, HOUR
from tests.simulation.world import Unreachable
from tests.support.broker import BUSY, Drop, Hang, Reply


def test_a_synchronous_success_takes_one_request_and_no_execution(stage, it):
    it.create()
    assert it.works
    assert it.seen() == [it.creates]
    assert stage.routes == []
    assert stage.announced(it.name) == ["ResourceReady"]


def test_200_is_success_too(broker, it):
    broker.script(it.creates, lambda request: Reply(200, broker.obey(request).body, {"Content-Type": "text/html"}))
    assert it.create().works


def test_an_empty_body_is_enough_for_a_provision(stage, broker):
    broker.script("provision", Reply(201, b"", lands=True))
    assert stage.instance().create().works


def test_null_fields_are_absent(broker, it):
    nulls = {"dashboard_url": None, "operation": None, "metadata": None, "endpoints": None, "unknown": 1}
    broker.script(it.creates, lambda request: Reply(201, broker.obey(request).body | nulls))
    assert it.create().works


def test_202_is_polled_with_the_brokers_key(stage, broker, it):
    broker.slow(it.creates, seconds=5)
    it.create()
    assert it.state == ("Creating", "InProgress")
    stage.run(3)
    assert it.status.message == f"The {it.creates} is in progress"
    stage.run(5)
    assert it.works
    assert stage.routes == ["await_operation"]
    expected = {"service_id": "db-id", "plan_id": "db-small-id", "operation": broker.jobs[it.id].key}
    assert {tuple(poll.query.items()) for poll in broker.seen("poll")} == {tuple(expected.items())}


def test_the_dashboard_and_metadata_of_a_202_are_kept(stage, broker):
    body = {"dashboard_url": "https://d.example/1", "metadata": {"labels": {"tier": "gold"}}}
    broker.script("provision", Reply(202, body, lands=True))
    orders = stage.instance().create()
    assert orders.status.dashboard_url == "https://d.example/1"
    stage.run(2)
    assert orders.works
    assert (orders.status.dashboard_url, orders.status.metadata) == tuple(body.values())
    assert "operation" not in broker.seen("poll")[0].query


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Unreachable(), "BrokerUnreachable"),
        (Reply(408), "BrokerBusy"),
        (Reply(429), "BrokerBusy"),
        (BUSY, "BrokerBusy"),
        (Reply(401), "Unauthorized"),
    ],
)
def test_what_changed_nothing_is_repeated_and_never_mitigated(stage, broker, it, reply, reason):
    broker.script(it.creates, *[reply] * 5)
    it.create()
    assert it.state == ("Creating", reason)
    stage.run(40)
    assert it.works
    assert set(it.seen()) == {it.creates}
    assert {request.id for request in broker.seen(it.creates)} == {it.id}


def test_backoff_doubles_from_a_second_to_twenty_minutes(stage, broker, it):
    broker.always(it.creates, BUSY)
    it.create()
    stage.run(2 * HOUR)
    gaps = [later.at - earlier.at for earlier, later in pairwise(broker.seen(it.creates))]
    assert len(gaps) > 12
    for index, gap in enumerate(gaps):
        full = min(2**index, 1200)
        assert full * 0.75 <= gap <= full + 1.2


@pytest.mark.parametrize(("header", "seconds"), [("90", 90), ("date", 600), ("999999", HOUR), ("soon", 1), ("-5", 1)])
def test_retry_after_is_a_floor_of_at_most_an_hour(stage, broker, it, header, seconds):
    header = formatdate(stage.clock.time + 601, usegmt=True) if header == "date" else header
    broker.script(it.creates, Reply(429, headers={"Retry-After": header}))
    it.create()
    stage.invoke_sweeper(lambda sweeper: sweeper.reconcile(next(iter(stage.executions.values())).input.key))
    stage.run(HOUR + 10)
    first, second = broker.seen(it.creates)
    assert seconds - 1 <= second.at - first.at <= seconds + 2


def test_a_broker_that_stays_busy_fails_it_at_the_deadline_without_mitigation(stage, broker, it):
    stage.configure(operationTimeoutSeconds=100)
    broker.always(it.creates, BUSY)
    it.create()
    stage.run(103)
    assert it.state == ("Failed", "DeadlineExceeded")
    assert set(it.seen()) == {it.creates}


@pytest.mark.parametrize("silence", [Hang(lands=True), Drop(lands=True), Hang(), Drop()])
def test_silence_is_met_with_the_identical_request(stage, broker, it, silence):
    broker.script(it.creates, silence, silence)
    it.create(parameters={"size": 1})
    stage.run(130)
    assert it.works
    assert len({(request.target, request.raw) for request in broker.seen(it.creates)}) == 1
    assert it.seen() == [it.creates] * 3


def test_a_repeat_is_identical_whatever_the_spec_and_its_secrets_have_become(stage, broker):
    stage.input("keys", {"token": "first-token"})
    broker.script("provision", Hang(lands=True))
    orders = stage.instance().create(parameters={"size": 1}, parametersFrom=["keys"])
    stage.input("keys", {"token": "second-token"})
    orders.edit(parameters={"size": 2})
    stage.redeploy()
    stage.run(65)
    first, repeat, update = broker.seen("provision", "update")
    assert first.raw == repeat.raw
    assert update.body["parameters"] == {"size": 2, "token": "second-token"}


def test_three_silences_are_mitigated_and_it_is_created_under_a_new_id(stage, broker, it):
    broker.script(it.creates, *[Drop(lands=True)] * 3)
    first = it.create().id
    stage.run(10)
    assert it.works
    assert it.seen() == [it.creates] * 3 + [it.deletes, it.creates]
    assert it.at_broker() == [it.id] != [first]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(500, lands=True),
        Reply(204, b"", lands=True),
        Reply(201, b"{not json", lands=True),
        Reply(201, [], lands=True),
        Reply(202, {"operation": 5}, lands=True),
        Reply(202, {"operation": "x" * 10_001}, lands=True),
    ],
)
def test_a_broken_answer_is_mitigated(stage, broker, it, reply):
    broker.script(it.creates, reply)
    it.create()
    assert it.status.phase == "Mitigating"
    stage.run(2)
    assert it.works
    assert it.at_broker() == [it.id]
    assert stage.routes == ["mitigate_orphan"]
    assert stage.announced(it.name) == ["OrphanMitigated", "ResourceReady"]


def test_three_creates_in_all_and_then_it_waits_for_the_user(stage, broker, it):
    broker.always(it.creates, Reply(500, {"description": "Out of disks"}, lands=True))
    it.create()
    stage.run(HOUR)
    assert it.state == ("Failed", "BrokerError")
    assert "Out of disks" in it.status.message
    assert it.seen() == [it.creates, it.deletes] * 3
    assert len({request.id for request in broker.seen(it.creates)}) == 3
    assert it.at_broker() == []
    broker.heal()
    assert it.post("retry").works


@pytest.mark.parametrize("reply", [Reply(200, b"<html>", lands=True), Reply(409, lands=True)])
def test_a_malformed_200_or_a_conflict_is_not_mitigated_but_a_delete_reaches_the_broker(stage, broker, it, reply):
    broker.script(it.creates, reply)
    it.create()
    stage.run(DAY)
    assert it.status.phase == "Failed"
    assert it.at_broker() == [it.id]
    assert it.delete().gone
    assert it.at_broker() == []


def test_a_retry_after_a_conflict_leaves_nothing_behind(broker, it):
    broker.script(it.creates, Reply(409, lands=True))
    assert it.create().post("retry").works
    assert it.at_broker() == [it.id]


@pytest.mark.parametrize("seconds", [0.1, 10])
def test_a_conflict_with_our_own_lost_request_is_resolved_by_a_poll(stage, broker, it, seconds):
    broker.slow(it.creates, seconds=seconds)
    broker.script(it.creates, Drop(lands=True), Reply(409))
    broker.script("poll", Unreachable())
    it.create()
    stage.run(15)
    assert it.works
    assert it.deletes not in it.seen()


def test_an_unusable_key_in_that_poll_is_left_out(stage, broker, it):
    broker.script(it.creates, Drop(lands=True), Reply(409))
    broker.script("poll", Reply(200, {"state": "in progress", "operation": "\ud800"}))
    it.create()
    stage.run(5)
    assert it.works


def test_a_conflict_that_one_poll_cannot_explain_is_mitigated(stage, broker, it):
    broker.script(it.creates, Drop(lands=True), Reply(409))
    broker.script("poll", Reply(400))
    it.create()
    stage.run(5)
    assert it.seen() == [it.creates, it.creates, "poll", it.deletes, it.creates]
    assert it.at_broker() == [it.id]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(400, {"error": "Bad", "description": "size must be even"}), "400: size must be even"),
        (Reply(403, {"error": "QuotaExceeded"}), "403: QuotaExceeded"),
        (Reply(404, b"<h1>nginx:\n\x1b[31mnot here</h1>"), "nginx: [31mnot here"),
        (Reply(412), "apiVersion"),
        (Reply(301, headers={"Location": "https://new.example/"}), "https://new.example/"),
    ],
)
def test_a_rejection_fails_with_the_brokers_message(stage, broker, it, reply, words):
    broker.script(it.creates, reply)
    it.create()
    stage.run(HOUR)
    assert it.state == ("Failed", "Rejected")
    assert words in it.status.message
    assert it.delete().gone
    assert it.seen() == [it.creates]


@pytest.mark.parametrize("reply", [Reply(400), Reply(200, b"?")])
def test_an_uncertain_attempt_stays_uncertain(stage, broker, it, reply):
    broker.script(it.creates, Drop(lands=True), BUSY, reply)
    first = it.create().id
    stage.run(10)
    assert first not in it.at_broker()


def test_a_maintenance_conflict_relists_the_catalog(stage, broker):
    broker.script("provision", Reply(422, {"error": "MaintenanceInfoConflict"}))
    orders = stage.instance().create()
    assert orders.state == ("Failed", "MaintenanceInfoConflict")
    assert len(broker.seen("catalog")) == 2


def test_a_polled_failure_is_mitigated_and_stays_failed(stage, broker, it):
    broker.slow(it.creates, seconds=2)
    broker.failing = {it.creates}
    it.create()
    stage.run(DAY)
    assert it.state == ("Failed", "OperationFailed")
    assert it.seen() == [it.creates, "poll", "poll", it.deletes]
    assert it.at_broker() == []
    broker.failing = set()
    it.edit(parameters={"size": 2})
    stage.run(4)
    assert it.works


@pytest.mark.parametrize(
    "reply",
    [Reply(410), Reply(404), Reply(500), Reply(200, b"{"), Reply(200, {"state": "done"}), Drop(), Unreachable()],
)
def test_polling_goes_on_through_anything_that_is_not_a_state(stage, broker, it, reply):
    broker.slow(it.creates, seconds=1)
    broker.script("poll", *[reply] * 5)
    it.create()
    stage.run(10)
    assert it.works


def test_retry_after_paces_polls(stage, broker, it):
    broker.slow(it.creates)
    broker.always("poll", Reply(200, {"state": "in progress"}, {"Retry-After": "30"}))
    it.create()
    stage.run(100)
    assert [round(later.at - earlier.at) for earlier, later in pairwise(broker.seen("poll"))] == [30, 30, 30]


@pytest.mark.parametrize(("plan_limit", "broker_limit"), [(50, 500), (500, 50)])
def test_the_deadline_is_the_smaller_limit_and_counts_as_failed(stage, broker, it, plan_limit, broker_limit):
    stage.offer(plans=[{"name": "small", "maximum_polling_duration": plan_limit}])
    stage.configure(operationTimeoutSeconds=broker_limit)
    broker.slow(it.creates)
    it.create()
    stage.run(48)
    assert it.status.phase == "Creating"
    stage.run(6)
    assert it.state == ("Failed", "DeadlineExceeded")
    assert it.at_broker() == []


def test_an_outage_of_the_platform_past_the_deadline_does_not_cost_a_finished_create(stage, broker, it):
    stage.configure(operationTimeoutSeconds=50)
    broker.slow(it.creates, seconds=10)
    it.create()
    stage.outage = lambda *_: True
    stage.run(600)
    stage.outage = lambda *_: False
    stage.run(HOUR)
    assert it.works


@pytest.mark.slow
def test_a_seven_day_operation_hands_over_long_before_the_history_limit(stage, broker, it):
    broker.slow(it.creates, seconds=7 * DAY - HOUR)
    it.create()
    stage.run(7 * DAY)
    assert it.works
    assert len(stage.executions) > 1
    assert max(execution.events for execution in stage.executions.values()) < 10_000
