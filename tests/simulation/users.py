"""People who do whatever the API lets them, at the worst moments."""

import json
import math
from collections import Counter

from osb_platform.model.names import BUILT_IN, Kind
from osb_platform.model.resource import Binding
from tests.simulation.auditor import secret_name
from tests.simulation.cloud import PREFIX
from tests.simulation.consent_auditor import ConsentAuditor
from tests.simulation.world import NAMESPACE

_GAPS = (0, 0.02, 0.1, 0.1, 0.5, 1.2, 1.2, 4, 12, 40, 400)
TRANSFORMS = [
    {"rename": {"from": "password", "to": "PASSWORD"}},
    {"add": {"key": "username", "path": "join('@', [username, 'db'])"}},
    {"remove": {"key": "password"}},
]
_ROLES = [f"arn:aws:iam::444455556666:role/{name}" for name in ("a", "b", "c")]
_PLANS = ("small",) * 6 + ("large",) * 6 + ("fixed",)
_WEIGHTS = {
    "provision": 2,
    "bind": 5,
    "update": 4,
    "unset": 2.5,
    "cancel_update": 0.5,
    "disable": 3,
    "enable": 1,
    "delete": 4,
    "cancel_deletion": 1,
    "retry": 2,
    "abandon": 0.4,
    "protect": 0.4,
    "rotate": 3,
    "revoke": 1.5,
    "retire": 1,
    "transform": 1,
    "rebind": 1,
    "share": 2,
    "expire": 1,
    "renew": 0.3,
    "prune": 1,
    "apply_again": 0.3,
    "unprotect": 0.4,
    "unshare": 1.5,
    "provide": 1,
    "upgrade": 1,
    "reissue_plan": 0.8,
    "name_plan": 0.3,
    "hand_over": 0.8,
    "adopt": 1.5,
    "change_input": 1,
    "reconcile": 0.5,
    "check": 1,
    "set_readers": 1.5,
    "delete_role": 0.4,
    "tamper": 1.5,
    "edit_broker": 1.5,
}

_SEQUELS = {
    "delete": ("cancel_deletion", "cancel_deletion", "delete", "retry"),
    "disable": ("enable", "enable", "delete"),
    "revoke": ("retire", "retire", "rotate", "delete", "retry"),
    "rotate": ("revoke", "retire", "delete", "disable", "transform"),
    "provision": ("delete", "update", "unset", "bind", "change_input"),
    "bind": ("delete", "disable", "bind", "unshare", "update"),
    "update": ("update", "update", "unset", "delete", "bind", "cancel_update", "upgrade", "retry"),
    "tamper": ("rotate", "set_readers", "check", "retry", "transform", "disable"),
    "share": ("bind", "bind", "bind", "unshare"),
    "unshare": ("abandon", "bind", "share", "delete", "retry", "cancel_deletion"),
    "expire": ("protect", "protect", "bind", "cancel_deletion", "expire", "renew", "prune"),
    "prune": ("apply_again", "cancel_deletion", "prune", "protect", "bind", "expire"),
    "protect": ("unprotect", "unprotect", "expire", "delete"),
    "provide": ("bind", "bind", "share"),
    "change_input": ("retry", "retry", "bind", "check"),
    "unset": ("unset", "unset", "update", "retry", "check", "cancel_update"),
    "delete_role": ("set_readers", "rotate"),
    "reissue_plan": ("name_plan", "name_plan", "update", "retry", "enable", "provision", "bind"),
    "edit_broker": ("delete", "provision", "bind", "edit_broker"),
}
"""For each action, the next actions that are likeliest to interfere with its operation."""


def _is_leaving(record):
    return record.deletion or getattr(record, "timer", None)


class Users:
    def __init__(self, world, auditor, brokers):
        """`brokers` are by name."""
        self._world, self._auditor, self._draw, self._brokers = world, auditor, world.random, brokers
        self._namespaces = self._draw.choice(((NAMESPACE,), (NAMESPACE,), (NAMESPACE, "lab")))
        self.consent = ConsentAuditor(world, auditor)
        self._send = self.consent.send
        self.accepted = Counter()
        self._serial = 0
        for namespace in (NAMESPACE, "lab", "crowd"):
            self.set_input(namespace)

    def set_the_scene(self):
        """Start from something that works, so that the history is spent on what comes after."""
        self.provide() if self._draw.random() < 0.15 else self.provision()
        self.bind()
        if self._draw.random() < 0.3:
            self.share()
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
        key = record.key
        return self._send(method, f"/namespaces/{key.namespace}/{key.kind.lower()}s/{key.name}{suffix}", body)

    def _create(self, namespace, plural, stem, spec):
        """Half of the names have been used before: by what is gone, by what is going, or in another namespace."""
        name = stem if self._draw.random() < 0.5 else self._name(stem)
        body = {"spec": spec, "metadata": {"generation": 0}}
        return self._send("PUT", f"/namespaces/{namespace}/{plural}/{name}", body)

    def _pick(self, kind=None, prefer=lambda record: True):
        records = [record for key, record in self._auditor.records.items() if kind in (None, key.kind)]
        return self._draw.choice([record for record in records if prefer(record)] or records or [None])

    def _name(self, stem):
        self._serial += 1
        return f"{stem}{self._serial}"

    def _extras(self):
        return {
            "parametersFrom": ["extra"] if self._draw.random() < 0.2 else [],
            "disabled": self._draw.random() < 0.05,
        }

    def _broker(self):
        return self._draw.choice(list(self._brokers.items()))

    def provision(self):
        namespace = self._draw.choice(self._namespaces)
        parameters = {"site": "north", "size": self._draw.randint(1, 3), "tls": True, "team": f"private-to-{namespace}"}
        parameters["limits"] = {"cpu": 2, "gb": 4}
        offering = self._broker()[1].services[0]["name"]
        spec = {"offering": offering, "plan": self._draw.choice(_PLANS), "parameters": parameters, **self._extras()}
        spec |= {"ttlSeconds": 60} if self._draw.random() < 0.05 else {}
        return self._create(namespace, "instances", "db", spec)

    def provide(self):
        spec = {"offering": "user-provided", "parameters": {"username": "given", "primary": {"port": 1}}}
        spec["parametersFrom"] = ["extra"] if self._draw.random() < 0.7 else []
        return self._create(self._draw.choice(self._namespaces), "instances", "db", spec)

    def share(self):
        if (instance := self._pick(Kind.INSTANCE)) is None:
            return 404
        guests = [namespace for namespace in (NAMESPACE, "lab") if namespace != instance.key.namespace]
        return self._call("PATCH", instance, body={"spec": {"sharedWith": guests}})

    def expire(self):
        spec = {"ttlSeconds": self._draw.choice((1, 5, 60, None))}
        return self._call("PATCH", self._pick(Kind.INSTANCE), body={"spec": spec})

    def renew(self):
        return self._call("POST", self._pick(Kind.INSTANCE, lambda record: record.spec.ttl_seconds), "/renew")

    def prune(self):
        return self._call(
            "DELETE", self._pick(Kind.INSTANCE), f"?cascade=true&afterSeconds={self._draw.choice((5, 60))}"
        )

    def apply_again(self):
        if (instance := self._pick(Kind.INSTANCE, lambda record: record.recovery_window)) is None:
            return 404
        metadata = {"uid": instance.uid, "generation": instance.generation}
        return self._call("PUT", instance, body={"spec": instance.spec.model_dump(), "metadata": metadata})

    def unshare(self):
        instance = self._pick(Kind.INSTANCE, lambda record: record.spec.shared_with)
        return self._call("PATCH", instance, f"?cascade={self._draw.random() < 0.8}", {"spec": {"sharedWith": []}})

    def flood(self):
        """One team asks for many at once."""
        offering = self._brokers["main"].services[0]["name"]
        self._world.injected["flood"] += 1
        for _ in range(self._draw.randint(4, 8)):
            spec = {"offering": offering, "plan": "small"}
            self._world.call("PUT", f"/namespaces/crowd/instances/{self._name('many')}", {"spec": spec})

    def break_broker(self):
        self._world.injected["broker's outage"] += 1
        self._brokers["main"].break_down()

    def _readers(self):
        return self._draw.sample(_ROLES, self._draw.choice((0, 0, 1, 2)))

    def _binding_spec(self, instance):
        rotation = {
            "overlapSeconds": self._draw.choice((0, 0, 30)),
            "retire": self._draw.choice(("auto", "auto", "manual")),
            "everySeconds": 100 if self._draw.random() < 0.1 else None,
        }
        transforms = TRANSFORMS if self._draw.random() < 0.2 else []
        return {
            "instance": instance.key.name,
            "rotation": rotation,
            "secretTransforms": transforms,
            "readers": self._readers(),
            "flatten": self._draw.random() < 0.15,
            "stableSecretName": self._draw.random() < 0.3,
        }

    def bind(self):
        if (instance := self._pick(Kind.INSTANCE)) is None:
            return 404
        spec = self._binding_spec(instance) | self._extras()
        namespace = instance.key.namespace
        if self._draw.random() < (0.7 if instance.spec.shared_with else 0.05):
            namespace, spec["instanceNamespace"] = "lab" if namespace == NAMESPACE else NAMESPACE, namespace
            spec["deletionProtection"] = self._draw.random() < 0.3
        elif self._draw.random() < 0.05:
            spec["deletionProtection"] = True
        provided = instance.broker == BUILT_IN
        spec |= {"parametersFrom": []} if provided else {"parameters": {"app": f"private-to-{namespace}"}}
        return self._create(namespace, "bindings", "app", spec)

    def update(self):
        draw = self._draw
        edits = [
            {"plan": draw.choice(_PLANS)},
            {"plan": draw.choice(_PLANS), "parameters": {"size": draw.randint(1, 3)}},
            {"parameters": {"size": draw.randint(1, 3)}},
            {"parameters": {"tls": draw.choice((True, False, None))}},
            {"parameters": {"site": draw.choice(("north", "south"))}},
            {"parametersFrom": draw.choice(([], ["extra"]))},
        ]
        instance = self._pick(Kind.INSTANCE)
        weights = (0, 0, 4, 2, 1, 2) if instance and instance.broker == BUILT_IN else (3, 3, 4, 2, 1, 1)
        return self._call("PATCH", instance, body={"spec": draw.choices(edits, weights)[0]})

    def unset(self):
        """Some of these have a default and some have none. Now and then, the user sets them again."""
        draw, instance = self._draw, self._pick(Kind.INSTANCE)
        value = draw.choice((None, None, 3))
        edits = (
            {"parameters": {"size": value}},
            {"parameters": {"tls": value and True}},
            {"parameters": {"limits": {"cpu": value}}},
            {"parameters": {"limits": {"gb": value}}},
            {"parameters": {"limits": None}},
            {"parametersFrom": []},
        )
        return self._call("PATCH", instance, f"?confirm={draw.random() < 0.5}", {"spec": draw.choice(edits)})

    def cancel_update(self):
        instance, confirm = self._pick(Kind.INSTANCE, lambda record: record.failure), self._draw.random() < 0.3
        if confirm and instance and instance.current:
            self._auditor.blurred.add(instance.current.address.id)
        return self._call("POST", instance, f"/cancel-update?confirm={confirm}")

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
        record, confirm = self._pick(prefer=_is_leaving), self._draw.random() < 0.15
        if confirm and record:
            self._auditor.confirmed.add(record.uid)
        return self._call("POST", record, f"/cancel-deletion?confirm={confirm}")

    def retry(self):
        record = self._pick(prefer=lambda r: r.phase != "Ready" or r.broker == BUILT_IN or r.spec.parameters_from)
        return self._call("POST", record, f"/retry?confirm={self._draw.random() < 0.3}")

    def abandon(self):
        leaving_guest = self._pick(prefer=lambda record: record.deletion and getattr(record, "is_guest", False))
        return self._call("POST", leaving_guest, "/abandon?cascade=true")

    def protect(self):
        return self._call("PATCH", self._pick(), body={"spec": {"deletionProtection": True}})

    def unprotect(self):
        record = self._pick(prefer=lambda record: record.spec.deletion_protection)
        return self._call("PATCH", record, body={"spec": {"deletionProtection": False}})

    def rotate(self):
        return self._call("POST", self._pick(Kind.BINDING, lambda record: record.current), "/rotate")

    def revoke(self):
        return self._call("POST", self._pick(Kind.BINDING, lambda record: record.current), "/rotate?overlapSeconds=0")

    def retire(self):
        return self._call("POST", self._pick(Kind.BINDING, lambda record: record.retiring), "/retire")

    def transform(self):
        record = self._pick(Kind.BINDING)
        transforms = [] if record and record.spec.secret_transforms else TRANSFORMS
        edit = {"secretTransforms": transforms} if self._draw.random() < 0.7 else {"flatten": self._draw.random() < 0.7}
        return self._call("PATCH", record, body={"spec": edit})

    def rebind(self):
        """Unbind, and bind again under the name as soon as it is free."""
        if (old := self._pick(Kind.BINDING, lambda record: record.spec.stable_secret_name)) is None:
            return 404
        self._call("DELETE", old)
        self._world.clock.sleep(self._draw.choice((1, 4)))
        spec = old.spec.model_dump() | {"readers": self._readers()}
        return self._call("PUT", old, body={"spec": spec, "metadata": {"generation": 0}})

    def upgrade(self):
        name, broker = self._broker()
        for plan in broker.services[0]["plans"]:
            plan["maintenance_info"] = {"version": self._name("1.0.")}
        self._world.call("POST", f"/brokers/{name}/sync")
        self._world.clock.sleep(2)
        return self._call("POST", self._pick(Kind.INSTANCE, lambda record: record.broker.name == name), "/upgrade")

    def reissue_plan(self):
        """A plan leaves the catalog, and another takes over its name."""
        name, broker = self._broker()
        plan = self._draw.choice(broker.services[0]["plans"][:2])
        plan["id"] += "+"
        return self._world.call("POST", f"/brokers/{name}/sync")[0]

    def name_plan(self):
        if (instance := self._pick(Kind.INSTANCE)) is None:
            return 404
        return self._call("PATCH", instance, body={"spec": {"plan": instance.spec.plan}})

    def hand_over(self):
        """A stack takes a resource over, or lets go of it."""
        owner = self._draw.choice((None, *({"stackId": stack, "logicalId": "Resource"} for stack in ("blue", "green"))))
        return self._call("PATCH", self._pick(), body={"metadata": {"owner": owner}})

    def adopt(self):
        """Now and then, the adopted id does not exist at the broker."""
        instance, external_id = self._pick(Kind.INSTANCE), self._name("foreign-")
        world, parent = (
            self._world,
            instance.current.address.id if instance and instance.usable and instance.broker != BUILT_IN else None,
        )
        broker = self._brokers[instance.broker.name] if parent else self._broker()[1]
        namespace, service = instance.key.namespace if parent else NAMESPACE, broker.services[0]
        adoption = {"namespace": namespace, "name": self._name("taken"), "externalId": external_id}
        self._auditor.foreign.add(external_id)
        thing = broker.preload(external_id, service["plans"][0]["id"], parent)
        if parent is None:
            adoption |= {"kind": "Instance", "spec": {"offering": service["name"], "plan": "small"}}
        else:
            adoption |= {"kind": "Binding", "spec": self._binding_spec(instance)}
            if not service["bindings_retrievable"] or self._draw.random() < 0.5:
                given, adoption["credentialsFrom"] = dict(thing.credentials), external_id
                if self._draw.random() < 0.5:
                    given |= {"PASSWORD": given.pop("password"), "username": f"{given['username']}@db"}
                    adoption |= {
                        "credentialsTransformed": True,
                        "spec": adoption["spec"] | {"secretTransforms": TRANSFORMS},
                    }
                    self._auditor.transformed.add(external_id)
                world.put_secret(f"namespaces/{namespace}/inputs/{external_id}", given)
        if service["bindings_retrievable"] and self._draw.random() < 0.2:
            del broker.things[external_id]
        return self._send("POST", "/adoptions", adoption)

    def set_input(self, namespace):
        """Keys come and go: `audit` has a default, and `note` has none."""
        more = self._draw.choice(({}, {}, {"audit": True}, {"note": "kept"}))
        version = self._world.clock.random_id()
        value = json.dumps({"key": self._name(f"parameter-password-of-{namespace}-"), **more})
        self._world.input_versions[version] = value
        self._world.vault.put(f"{PREFIX}/namespaces/{namespace}/inputs/extra", version, value)

    def change_input(self):
        """Half of the time, recreates the secret and restarts the workers, so that its old versions are lost."""
        namespace = self._draw.choice(self._namespaces)
        if self._draw.random() < 0.5:
            self._world.vault.delete(f"{PREFIX}/namespaces/{namespace}/inputs/extra")
            self._world.redeploy()
        self.set_input(namespace)

    def reconcile(self):
        key = self._pick().key
        self._world.invoke_sweeper(lambda sweeper: sweeper.reconcile(key))

    def check(self):
        return self._call("POST", self._pick(), "/check")

    def check_each(self, records):
        for record in records:
            self._call("POST", record, "/check")

    def set_readers(self):
        return self._call("PATCH", self._pick(Kind.BINDING), body={"spec": {"readers": self._readers()}})

    def delete_role(self):
        self._world.vault.deleted_roles.add(self._draw.choice(_ROLES))

    def tamper(self):
        binding, vault = self._pick(Kind.BINDING, lambda record: record.usable), self._world.vault
        state = binding and vault.state(name := secret_name(binding))
        if not state or state.gone_at != math.inf:
            return 404
        how = self._draw.choice(("overwritten", "doomed", "deleted"))
        self._auditor.tampered.setdefault(binding.uid, set()).add(how)
        self._world.injected["vault"] += 1
        self._world.note("the secret of", binding.key.name, "is", how)
        if how == "overwritten":
            return vault.put(name, self._world.clock.random_id(), '{"password": "guess"}')
        return vault.schedule_deletion(name) if how == "doomed" else vault.delete(name)

    def edit_broker(self):
        name, broker = self._broker()
        edits = (
            {"paused": True},
            {"paused": False},
            {"url": broker.url},
            {"url": f"{broker.url}/moved"},
            {"url": "https://unrelated.example"},
            {"url": f"{broker.url}/staging"},
            {"asyncBindings": self._draw.random() < 0.5},
        )
        self._world.injected["broker's spec"] += 1
        return self._world.call("PATCH", f"/brokers/{name}", {"spec": self._draw.choice(edits)})[0]

    def stop_schedules(self):
        """A binding that rotates on a schedule never goes quiet. One that is being deleted cannot be edited."""
        for record in list(self._auditor.records.values()):
            if isinstance(record, Binding) and record.spec.rotation.every_seconds and not record.deletion:
                self._call("PATCH", record, body={"spec": {"rotation": {"everySeconds": None}}})

    def stop_meddling(self):
        """Nothing moves at a paused or misplaced broker."""
        self.stop_schedules()
        for name, broker in self._brokers.items():
            self._world.call("PATCH", f"/brokers/{name}", {"spec": {"url": broker.url, "paused": False}})
            if self._auditor.brokers[name].verified_url not in (None, broker.url):  # there may be nothing to find
                self._world.call("POST", f"/brokers/{name}/sync?confirm=true")

    def retry_binding(self, binding):
        self._call("POST", binding, "/retry")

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
