"""What work costs, in calls. These are counts on a virtual clock, so no machine's speed comes into them."""

import pytest

from tests.core import counting
from tests.core.stage import HOUR


def test_a_bind_costs_no_more_than_a_provision_and_the_write_of_its_secret():
    provision, bind = counting.creating().values()
    assert (provision.total(), bind.total()) == (12, 11)
    assert [(method, count) for (_, method), count in bind.items() if "secret" in method] == [("create_secret", 1)]


def test_a_poll_without_news_takes_one_invocation_and_mostly_no_write_and_no_secret():
    cost = counting.polling(seconds=280)
    assert (cost.turns, cost.secret_reads) == (cost.polls, 0)
    assert cost.writes < cost.polls / 3


def test_reading_costs_the_same_in_a_larger_table():
    small, large = counting.reading([150, 1500]).values()
    assert small == large
    assert small["idle sweep"] == (8, 0)


@pytest.mark.slow
def test_calls_grow_linearly_with_a_queue_of_bindings():
    assert counting.queueing(200, apart=0.1) < 4.2 * counting.queueing(50, apart=0.1)


def test_polling_learns_how_long_a_plan_takes(stage, broker):
    broker.slow("provision", seconds=600)
    polls = []
    for number in range(6):
        orders = stage.instance(f"db{number}").create()
        expected = orders.status.operation.expected_finish_at
        assert (expected is None) == (number == 0)
        assert number == 0 or abs(expected.timestamp() - stage.clock.time - 600) < 30
        stage.run(700)
        polls.append(len(broker.seen("poll", id=orders.id)))
    assert polls[0] > 50
    assert polls[-1] < 12


def test_the_estimate_does_not_drift_late(stage, broker):
    broker.slow("provision", seconds=100)
    for _ in range(60):
        orders = stage.instance().create()
        expected = orders.status.operation.expected_finish_at
        started = stage.clock.time
        stage.run(120)
        orders.delete()
    assert abs(expected.timestamp() - started - 100) < 5


def test_an_early_failure_is_noticed_long_before_the_usual_finish(stage, broker):
    broker.slow("provision", seconds=2400)
    stage.instance("first").create()
    stage.run(HOUR)
    broker.slow("provision", seconds=30)
    broker.failing = {"provision"}
    orders = stage.instance().create()
    stage.run(120)
    assert orders.status.phase == "Failed"
