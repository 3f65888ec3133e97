"""The queue in front of each function in local mode."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from osb_cli.local.gate import Gate, GateClosed
from tests.support.waiting import eventually


class Scene:
    """A gate on a clock that the test moves, and callers in line at it."""

    def __init__(self, pool, busy, most):
        self.now, self.pool, self.admitted = 0, pool, []
        self.gate = Gate(busy, most, patience=0.1, clock=lambda: self.now)

    def queue(self, name):
        def call():
            with self.gate.turn():
                self.admitted.append(name)

        before = len(self.gate._waiting)
        future = self.pool.submit(call)
        eventually(lambda: len(self.gate._waiting) > before, interval=0.001)
        return future


@pytest.fixture
def scene():
    with ThreadPoolExecutor(8) as pool:
        scene = Scene(pool, busy=1, most=2)
        yield scene
        scene.gate.close()


def test_callers_wait_their_turn_in_order(scene):
    with scene.gate.turn():
        futures = [scene.queue(number) for number in range(5)]
        assert scene.admitted == []
    for future in futures:
        future.result(30)
    assert scene.admitted == [0, 1, 2, 3, 4]


def test_a_slow_call_makes_room_but_never_past_the_ceiling(scene):
    with scene.gate.turn(), ExitStack() as second:
        behind_one = scene.queue("behind one")
        scene.now += 1
        behind_one.result(30)

        second.enter_context(scene.gate.turn())
        scene.now += 1
        behind_two = scene.queue("behind two")
        assert scene.admitted == ["behind one"]
        second.close()
        behind_two.result(30)


def test_closing_sends_the_line_away(scene):
    with scene.gate.turn():
        waiting = scene.queue("too late")
        scene.gate.close()
        with pytest.raises(GateClosed):
            waiting.result(30)
