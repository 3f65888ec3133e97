"""People who do whatever the API lets them, at the worst moments."""

from collections import Counter

from osb_platform.model.names import Kind
from osb_platform.model.resource import Binding
from tests.simulation.world import NAMESPACE

_GAPS = (0, 0.02, 0.1, 0.1, 0.5, 1.2, 1.2, 4, 12, 40, 400)
_RENAME = [{"rename": {"from": "password", "to": "PASSWORD"}}]
_WEIGHTS = {
    "provision": 2,
    "bind": 5,
    "update": 3,
    "disable": 3,
    "enable": 1,
    "delete": 4,
    "cancel_deletion": 1,
    "retry": 2,
    "abandon": 0.4,
    "protect": 0.4,
    "rotate": 3,
    "retire": 1,
    "transform": 1,
    "upgrade": 1,
    "adopt": 1.5,
    "change_input": 0.5,
    "reconcile": 0.5,
}

_SEQUELS = {
    "delete": ("cancel_deletion", "cancel_deletion", "delete", "retry"),
    "disable": ("enable", "enable", "delete"),
    "rotate": ("retire", "delete", "disable", "transform"),
    "provision": ("delete", "update", "bind"),
    "bind": ("delete", "disable", "bind"),
    "update": ("update", "delete"),
}
"""What is likeliest to catch an operation in the act."""


class Users:
    def __init__(self, world, auditor):
        self._world, self._auditor, self._draw = world, auditor, world.random
        self.accepted = Counter()
        self._serial = 0
        self.change_input()

    def set_the_scene(self):
        """Start from something that works, so that the history is spent on what comes after."""
        self.provision()
        self.bind()
        self._world.run(8)

    def schedule(self, count):
        """Returns when the last action starts. Actions overlap one another, and the workers."""
        at, action = 0, None
        for _ in range(count):
            sequels = _SEQUELS.get(action) if self._draw.random() < 0.5 else None
            action = self._draw.choices(sequels or list(_WEIGHTS), None if sequels else list(_WEIGHTS.values()))[0]
            self._world.clock.spawn("user", lambda action=action: self._act(action), at)
            at += self._draw.choice(_GAPS)
        return at

    def _act(self, action):
        if not self._auditor.records and action != "adopt":
            action = "provision"
        status = getattr(self, action)()
        self.accepted[action] += status is None or status < 300

    def _call(self, method, record, suffix="", body=None):
        if record is None:
            return 404
        return self._world.call(method, f"{record.key.kind.lower()}s/{record.key.name}{suffix}", body)[0]

    def _pick(self, kind=None, prefer=lambda record: True):
        records = [record for key, record in self._auditor.records.items() if kind in (None, key.kind)]
        return self._draw.choice([record for record in records if prefer(record)] or records or [None])

    def _name(self, stem):
        self._serial += 1
        return f"{stem}{self._serial}"

    def _instance_spec(self):
        return {"plan": self._draw.choice(("small", "large")), "parameters": {"size": self._draw.randint(1, 3)}}

    def _extras(self):
        return {
            "parametersFrom": ["extra"] if self._draw.random() < 0.2 else [],
            "disabled": self._draw.random() < 0.05,
        }

    def provision(self):
        spec = {"offering": "db", **self._instance_spec(), **self._extras()}
        return self._world.call("PUT", f"instances/{self._name('db')}", {"spec": spec})[0]

    def _binding_spec(self, instance):
        rotation = {
            "overlapSeconds": self._draw.choice((0, 0, 30)),
            "retire": self._draw.choice(("auto", "auto", "manual")),
            "everySeconds": 100 if self._draw.random() < 0.1 else None,
        }
        transforms = _RENAME if self._draw.random() < 0.2 else []
        return {"instance": instance.key.name, "rotation": rotation, "secretTransforms": transforms}

    def bind(self):
        if (instance := self._pick(Kind.INSTANCE)) is None:
            return 404
        spec = self._binding_spec(instance) | self._extras()
        return self._world.call("PUT", f"bindings/{self._name('app')}", {"spec": spec})[0]

    def update(self):
        return self._call("PATCH", self._pick(Kind.INSTANCE), body={"spec": self._instance_spec()})

    def disable(self):
        record = self._pick(prefer=lambda record: record.wanted and not getattr(record, "roster", None))
        return self._call("PATCH", record, "?confirm=true", {"spec": {"disabled": True}})

    def enable(self):
        return self._call(
            "PATCH", self._pick(prefer=lambda record: record.spec.disabled), body={"spec": {"disabled": False}}
        )

    def delete(self):
        flags = f"?cascade={self._draw.random() < 0.8}&interrupt={self._draw.random() < 0.4}"
        return self._call("DELETE", self._pick(), flags)

    def cancel_deletion(self):
        record, confirm = self._pick(prefer=lambda record: record.deletion), self._draw.random() < 0.15
        if confirm:
            self._auditor.vouched.add(record.uid)
        return self._call("POST", record, f"/cancel-deletion?confirm={confirm}")

    def retry(self):
        return self._call("POST", self._pick(prefer=lambda record: record.phase != "Ready"), "/retry")

    def abandon(self):
        return self._call("POST", self._pick(), "/abandon?cascade=true")

    def protect(self):
        return self._call("PATCH", self._pick(), body={"spec": {"deletionProtection": True}})

    def rotate(self):
        return self._call("POST", self._pick(Kind.BINDING, lambda record: record.current), "/rotate")

    def retire(self):
        return self._call("POST", self._pick(Kind.BINDING, lambda record: record.retiring), "/retire")

    def transform(self):
        record = self._pick(Kind.BINDING)
        transforms = [] if record and record.spec.secret_transforms else _RENAME
        return self._call("PATCH", record, body={"spec": {"secretTransforms": transforms}})

    def upgrade(self):
        for plan in self._world.broker.services[0]["plans"]:
            plan["maintenance_info"] = {"version": self._name("1.0.")}
        self._world.call("POST", "/brokers/main/sync")
        self._world.clock.sleep(2)
        return self._call("POST", self._pick(Kind.INSTANCE), "/upgrade")

    def adopt(self):
        """Now and then, something that the broker has never heard of."""
        instance, external_id = self._pick(Kind.INSTANCE), self._name("foreign-")
        world, parent = self._world, instance.current.address.id if instance and instance.usable else None
        adoption = {"namespace": NAMESPACE, "name": self._name("taken"), "externalId": external_id}
        self._auditor.foreign.add(external_id)
        thing = world.broker.preload(external_id, "db-small-id", parent)
        retrievable = world.broker.services[0]["bindings_retrievable"]
        if parent is None:
            adoption |= {"kind": "Instance", "spec": {"offering": "db", "plan": "small"}}
        else:
            adoption |= {"kind": "Binding", "spec": self._binding_spec(instance)}
            if not retrievable or self._draw.random() < 0.5:
                world.put_secret(f"namespaces/{NAMESPACE}/inputs/{external_id}", thing.credentials)
                adoption["credentialsFrom"] = external_id
        if retrievable and self._draw.random() < 0.2:
            del world.broker.things[external_id]
        return world.call("POST", "/adoptions", adoption)[0]

    def change_input(self):
        self._world.put_secret(f"namespaces/{NAMESPACE}/inputs/extra", {"key": self._name("parameter-password-")})

    def reconcile(self):
        key = self._pick().key
        self._world.invoke_sweeper(lambda sweeper: sweeper.reconcile(key))

    def stop_the_clockwork(self):
        """A binding that rotates on a schedule never goes quiet, and rightly so."""
        for record in list(self._auditor.records.values()):
            if isinstance(record, Binding) and record.spec.rotation.every_seconds:
                self._call("PATCH", record, body={"spec": {"rotation": {"everySeconds": None}}})

    def delete_everything(self, settle):
        """With the broker willing, nothing but deletion protection may stand in the way."""
        records = self._auditor.records
        for record in list(records.values()):
            if record.spec.deletion_protection:
                self._call("PATCH", record, body={"spec": {"deletionProtection": False}})
        for record in list(records.values()):
            if record.key.kind is Kind.INSTANCE:
                self._call("DELETE", record, "?cascade=true")
        settle()
