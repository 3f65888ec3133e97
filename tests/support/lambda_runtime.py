"""Lambda's side of the Runtime API on loopback, with AWS's own runtime client at the other end."""

import json
import queue
import subprocess
import time
from contextlib import ExitStack

from tests.support.broker import Drop, Reply
from tests.support.broker_server import Server
from tests.support.waiting import eventually

_SECONDS = 300


class RunningFunction(ExitStack):
    """Call it with an event. `python` is the command that starts an interpreter which finds `awslambdaric`."""

    def __init__(self, python, task, handler, environment):
        super().__init__()
        self._events, self._answers = queue.SimpleQueue(), queue.SimpleQueue()
        address = self.enter_context(Server(self._respond)).url.removeprefix("http://")
        environment = {**environment, "AWS_LAMBDA_RUNTIME_API": address, "LAMBDA_TASK_ROOT": str(task)}
        self.callback(self._events.put, None)
        command = [*python, "-m", "awslambdaric", handler]
        self._process = self.enter_context(subprocess.Popen(command, cwd=task, env=environment))
        self.callback(self._process.kill)

    def _respond(self, _method, target, _headers, body):
        if not target.endswith("/invocation/next"):
            self._answers.put((target.rpartition("/")[2], json.loads(body)))
            return Reply(202)
        if (event := self._events.get()) is None:
            return Drop()
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": f"request-{time.monotonic_ns()}",
            "Lambda-Runtime-Deadline-Ms": str(int(time.time() + _SECONDS) * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:000000000000:function:test",
        }
        return Reply(200, event, headers)

    def __call__(self, event):
        self._events.put(event)
        eventually(lambda: not self._answers.empty() or self._process.poll() is not None, timeout=_SECONDS)
        assert not self._answers.empty(), f"the runtime client ended with {self._process.returncode}"
        outcome, answer = self._answers.get()
        assert outcome == "response", answer
        return answer
