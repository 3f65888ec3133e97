"""The in-memory platform, answering what the client would send to API Gateway and to Secrets Manager."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from tests.cli.running import catalog
from tests.cli.wire import aws_error
from tests.core.gateway import Gateway
from tests.core.stage import Stage
from tests.simulation.cloud import PREFIX

_LONGEST_TEST = 6 * 3600
_THREAD = ThreadPoolExecutor(1)
"""All stages share it, because greenlet searches the whole heap each time that one of its threads ends."""


def use_clock(monkeypatch, sleep, now):
    for module in (
        "transport",
        "resources",
        "secret_store",
        "workflows.share",
        "workflows.doctor",
    ):
        monkeypatch.setattr(f"osb_cli.{module}.time", SimpleNamespace(sleep=sleep, monotonic=now))


class ServedStage:
    """The stage's greenlets belong to one thread, so everything that runs it goes through that thread."""

    def __init__(self):
        self._stage = self._do(lambda: Stage(services=catalog()))
        self._gateway = Gateway(self._stage)
        self._slept = 0
        self.broker, self.hosts = self._stage.broker, self._stage.hosts
        self.rewrite = lambda target, document: document
        """Lets a test change the API's answers."""
        self._do(self._stage.register)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._do(self._stage.__exit__, *details)

    def now(self):
        return self._stage.clock.time

    @property
    def writes(self):
        return self._stage.writes

    def direct(self, function):
        """Calls it with the stage."""
        return self._do(function, self._stage)

    def run(self, seconds):
        self._do(self._stage.run, seconds)

    def sleep(self, seconds):
        seconds = max(seconds, 0.001)  # a far shorter one is lost in the rounding of the clock, and never ends a wait
        self._slept += seconds
        assert self._slept < _LONGEST_TEST, "the client would wait for ever"
        self.run(seconds)

    def answer(self, request):
        if action := request.headers.get("x-amz-target"):
            return self._do(self._secrets_manager, action.rpartition(".")[2], json.loads(request.body))
        target = request.target.removeprefix("/live")
        status, _, document = self._do(self._gateway, request.method, target, request.body)
        return status, b"" if document is None else self.rewrite(target, document)

    def _secrets_manager(self, action, fields):
        name = fields.get("Name") or fields["SecretId"].removeprefix("arn:memory:").partition("~")[0]
        secret = self._stage.vault.get(name)
        if secret and "VersionId" in fields:
            secret = self._stage.vault.versions(name).get(fields["VersionId"])
        if action == "CreateSecret" and secret:
            return aws_error("ResourceExistsException")
        if action != "CreateSecret" and not secret:
            return aws_error("ResourceNotFoundException")
        if action == "GetSecretValue":
            return 200, {"SecretString": secret.value, "VersionId": secret.version}
        if action == "DeleteSecret":
            self._stage.vault.delete(name)
        else:
            self._stage.put_secret(name.removeprefix(f"{PREFIX}/"), fields["SecretString"])
        return 200, {}

    def _do(self, function, *arguments):
        return _THREAD.submit(function, *arguments).result()
