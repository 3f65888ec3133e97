"""A virtual clock, and tasks that give way to one another at every effect."""

import heapq
import itertools
import math
import random
import uuid
from contextlib import suppress

from greenlet import getcurrent, greenlet

from osb_platform.support.runtime import Runtime

EPOCH = 1_800_000_000.0


class Killed(BaseException):
    """The process is gone. No handler in the product may get to act on it."""


class Task(greenlet):
    name = ""
    dies_at = math.inf
    """Finite while it runs a function, which can be killed."""
    key = None
    """The record that a worker is for."""
    last_request = None
    api_method = None
    """Of a user's latest call."""
    saw_record_at = 0
    """The number of the last write before it read that record."""


class Scheduler(Runtime):
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.time = self._horizon = EPOCH
        self.closed = False
        self._queue, self._order, self._main = [], itertools.count(), getcurrent()

    def now(self):
        return self.time

    def random_id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def fraction(self):
        return self.random.random()

    @property
    def task(self):
        """None for the test itself, whose calls take no time."""
        current = getcurrent()
        return current if isinstance(current, Task) else None

    @property
    def next_time(self):
        return self._queue[0][0] if self._queue else math.inf

    def spawn(self, name, function, delay=0):
        task = Task(function, self._main)
        task.name = name
        heapq.heappush(self._queue, (self.time + delay, next(self._order), task))

    def sleep(self, seconds):
        task = self.task
        if task is None:
            return
        if self.time >= task.dies_at:
            raise Killed
        until = min(self.time + seconds, task.dies_at)
        if until < self.next_time and until <= self._horizon:  # nobody else would run in between
            self.time = until
        else:
            heapq.heappush(self._queue, (until, next(self._order), task))
            self._main.switch()
        if self.time >= task.dies_at:
            raise Killed

    def run_until(self, horizon):
        self._horizon = horizon
        while self.next_time <= horizon:
            self.time, _, task = heapq.heappop(self._queue)
            task.switch()
        self.time = horizon

    def close(self):
        """Unwind the tasks that are still waiting."""
        self.closed = True
        while self._queue:
            task = self._queue.pop()[2]
            task.dies_at = self.time
            if task:
                with suppress(Killed):
                    task.throw(Killed)
