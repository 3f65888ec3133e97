"""The platform on a virtual clock, with a registered broker and short words for what a user does."""

import json
import math
from datetime import UTC, datetime

from osb_platform.model.names import Key, Kind
from osb_platform.store.records import item_key
from osb_platform.store.upgrades import Upgrades
from tests.simulation.cloud import PREFIX
from tests.simulation.world import ALICE, NAMESPACE, World
from tests.support.broker import offering

HOUR, DAY = 3600, 86_400


class Stage(World):
    def register(self, name="main", **spec):
        spec = {"url": "https://broker.example", "authSecret": "auth", "relistSeconds": 0, **spec}
        self.ok("PUT", f"/brokers/{name}", {"spec": spec})
        self.run(1)
        return Handle(self, f"/brokers/{name}")

    def offer(self, *services, **fields):
        """Change the catalog, and relist. Fields are those of the offering `db`."""
        self.broker.services = list(services) or [offering("db", **fields)]
        self.ok("POST", "/brokers/main/sync")
        self.run(1)

    def configure(self, **spec):
        self.ok("PATCH", "/brokers/main", {"spec": spec})
        self.run(1)

    def run_upgrades(self, minutes):
        """Let time pass, with the sweeper's upgrade passes once a minute."""
        upgrades = Upgrades(self.table)
        for _ in range(minutes):
            self.sweeper.catch_up(upgrades, math.inf)
            self.run(60)

    def until(self, condition, limit=HOUR):
        end = self.clock.time + limit
        while not condition():
            assert self.clock.time < end
            self.run(0.25)

    def edit_behind_next_claim(self, binding, path, **spec):
        """The next claim on the binding is stored, but its write seems to fail. Meanwhile a user edits `path`."""
        happens, key = self.happens, Key(Kind.BINDING, NAMESPACE, binding)

        def edit_and_lose_the_answer(fault):
            is_its_worker = fault == "store_error" and self.clock.task.key == key
            if not (is_its_worker and '"holder"' in self.table.get(item_key(key)).body):
                return happens(fault)
            self.happens = happens
            self.clock.spawn("user", lambda: self.call("PATCH", path, {"spec": spec}))
            self.clock.sleep(0.5)
            return True

        self.happens = edit_and_lose_the_answer

    def ok(self, method, path, body=None, caller=ALICE):
        status, view = self.call(method, path, body, caller)
        assert status < 300, (status, view)
        return view

    def refused(self, status, method, path, body=None):
        """Returns the problem's detail. A refused request stores nothing."""
        writes = self.writes
        answer = self.call(method, path, body)
        assert answer[0] == status, answer
        assert self.writes == writes
        return answer[1]

    def instance(self, name="orders", **spec):
        return Handle(self, f"instances/{name}", {"offering": "db", "plan": "small", **spec})

    def binding(self, name="app", instance="orders", **spec):
        return Handle(self, f"bindings/{name}", {"instance": instance, **spec})

    def input(self, name, value):
        self.put_secret(f"namespaces/{NAMESPACE}/inputs/{name}", value)

    def iso(self, seconds):
        """The time that many seconds from now, as a broker writes it."""
        return datetime.fromtimestamp(self.clock.time + seconds, UTC).isoformat()

    def items_with(self, text):
        """The keys of the table's items that contain the text."""
        return [item.key for item in self.table.items() if text in item.body]

    def announced(self, name):
        return [detail_type for detail_type, detail in self.published if detail["name"] == name]

    @property
    def routes(self):
        """The state machines that were started, in order."""
        return [execution.input.route for execution in self.executions.values()]


class Handle:
    """One resource. Each action lets half a second pass: enough for a synchronous request, too little for a retry."""

    def __init__(self, stage, path, spec=None, namespace=NAMESPACE):
        self._stage, self._spec, self._namespace = stage, spec, namespace
        self.path = path if namespace == NAMESPACE else f"/namespaces/{namespace}/{path}"
        self.name = path.rpartition("/")[2]
        self.is_binding = path.startswith("bindings")
        verbs = ("bind", "unbind", "get_binding") if self.is_binding else ("provision", "deprovision", "get_instance")
        self.creates, self.deletes, self.gets = verbs

    def _do(self, method, suffix="", body=None, caller=ALICE):
        self._stage.ok(method, self.path + suffix, body, caller)
        self._stage.run(0.5)
        return self

    def create(self, **spec):
        return self._do("PUT", body={"spec": self._spec | spec})

    def adopt(self, external_id, **fields):
        kind = "Binding" if self.is_binding else "Instance"
        body = {"kind": kind, "namespace": self._namespace, "name": self.name, "spec": self._spec}
        self._stage.ok("POST", "/adoptions", {**body, "externalId": external_id, **fields})
        self._stage.run(0.5)
        return self

    def edit(self, query="", **spec):
        return self._do("PATCH", query, {"spec": spec})

    def delete(self, query="", caller=ALICE):
        return self._do("DELETE", query, caller=caller)

    def post(self, action):
        return self._do("POST", f"/{action}")

    @property
    def view(self):
        return self._stage.ok("GET", self.path)

    @property
    def status(self):
        return self.view.status

    @property
    def state(self):
        status = self.status
        return status.phase, status.reason

    @property
    def ready(self):
        view = self.view
        return view.settled and view.status.phase == "Ready" and view.status.usable

    @property
    def gone(self):
        return self._stage.call("GET", self.path)[0] == 404

    @property
    def id(self):
        return self.status.external_id

    @property
    def secret_name(self):
        return f"{PREFIX}/namespaces/{self._namespace}/bindings/{self.name}/{self.view.metadata.uid}"

    @property
    def secret(self):
        secret = self._stage.vault.get(self.secret_name)
        return secret and json.loads(secret.value)

    @property
    def works(self):
        """Ready; and for a binding, with credentials that the broker accepts."""
        thing = self._stage.broker.things.get(self.id)
        return self.ready and thing.ready and (not self.is_binding or self.secret == thing.credentials)

    @property
    def history(self):
        return self._stage.ok("GET", f"{self.path}/events").items

    def seen(self):
        """The requests for this kind of resource, as verbs."""
        return [r.verb for r in self._stage.broker.requests if r.id and bool(r.binding_id) == self.is_binding]

    def at_broker(self):
        """The ids of this kind that exist."""
        return [i for i, thing in self._stage.broker.things.items() if bool(thing.instance_id) == self.is_binding]
