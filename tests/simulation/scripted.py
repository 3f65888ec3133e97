"""Plays a history that a test writes out step by step, and judges it with the auditors of the seeded histories."""

from tests.core.stage import Stage
from tests.simulation import history
from tests.simulation.auditor import Auditor
from tests.simulation.chaos import ChaoticBroker
from tests.simulation.count_auditor import CountAuditor
from tests.simulation.gate_auditor import GateAuditor
from tests.simulation.moves import Watch
from tests.simulation.parameter_auditor import UPDATE_SCHEMA
from tests.simulation.revocation_auditor import RevocationAuditor
from tests.simulation.users import Users
from tests.simulation.world import ALICE
from tests.support.broker import Broker, offering

_SCHEMAS = {"service_instance": {"update": {"parameters": UPDATE_SCHEMA}}}
PLANS = [{"name": "small", "schemas": _SCHEMAS}, {"name": "large"}, {"name": "fixed", "bindable": False}]


class _AuditedBroker(ChaoticBroker):
    """Reports to the auditors as a chaotic broker does, but misbehaves only when the script says so."""

    def obey(self, request):
        reply = Broker.obey(self, request)
        self._auditor.obeyed(request, reply)
        return reply

    def _poll(self, request):
        return Broker._poll(self, request)


class AuditedStage(Stage):
    def __init__(self):
        super().__init__(services=[offering("db", PLANS)], broker_class=_AuditedBroker)
        self.input_versions = {}
        self.auditor = Auditor(self, width=1)
        RevocationAuditor(self, self.auditor)
        self.counts = CountAuditor(self, self.auditor)
        gates = GateAuditor(self, self.auditor)
        unrelated = self.hosts["https://unrelated.example"] = _AuditedBroker([offering("dns")], self.clock.now)
        self.broker.name = "main"
        for broker in (self.broker, unrelated):
            broker.join(self, self.auditor, gates, timeout=10)
        self.users = Users(self, self.auditor, {"main": self.broker})

    def ok(self, method, path, body=None, caller=ALICE):
        if method == "GET" or path.startswith("/brokers"):
            return super().ok(method, path, body, caller)
        assert self.send_with_consent(method, path, body) < 300, self.story()
        return None

    def send_with_consent(self, method, path, body=None, meanwhile=lambda: None):
        """Returns the status. The request runs in a task, because the auditors ask which task made each write."""
        statuses = []
        self.clock.spawn("user", lambda: statuses.append(self.users.consent.send(method, path, body, meanwhile)))
        self.until(lambda: statuses)
        return statuses[0]


def play(script):
    """Raises `Violation` if a promise is broken, during the script or in the checks that end every history."""
    with Watch(), AuditedStage() as stage:
        stage.register(shareable=["*"], requestTimeoutSeconds=10)
        script(stage)
        stage.run(30)
        stage.broker.heal()
        stage.broker.durations, stage.broker.failing = {}, set()
        history.require_clean_ending(stage, stage.auditor, stage.users)
