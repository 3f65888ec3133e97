"""Checks the platform's guarantees against what really exists at the broker, after every write and request."""

import json
import re
from types import SimpleNamespace

from osb_platform.lifecycle.operations import roster
from osb_platform.model.limits import WORKER_TIMEOUT_SECONDS
from osb_platform.model.names import BUILT_IN, Health, Kind, Phase
from osb_platform.model.operation import Effect, Update
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker
from osb_platform.model.resource import Binding, Instance, Link
from osb_platform.model.steps import Poll
from osb_platform.store import formats
from osb_platform.store.catalogs import Catalogs
from osb_platform.store.records import key_of
from tests.simulation.cloud import PREFIX
from tests.simulation.parameter_auditor import contradictions
from tests.support.broker import MUTATING

_CLASSES = {Kind.INSTANCE: Instance, Kind.BINDING: Binding}
_LONGEST_WRITE = 10
_BROKER_SAID_NO = {Reason.REJECTED, Reason.OPERATION_FAILED, Reason.BROKER_ERROR, Reason.CONFLICT}


class Violation(BaseException):
    """Not an `Exception`, so that the platform cannot catch it and retry."""


def require(holds, promise):
    if not holds:
        raise Violation(promise)


def secret_name(binding):
    name = f"{PREFIX}/namespaces/{binding.key.namespace}/bindings/{binding.key.name}"
    return name if binding.spec.stable_secret_name else f"{name}/{binding.uid}"


def _originals_name(binding):
    return f"{PREFIX}/originals/{binding.key.namespace}/{binding.key.name}/{binding.uid}"


class Auditor:
    def __init__(self, world, width):
        self._world, self._broker, self._width = world, world.broker, width
        self.records = {}
        self.foreign = set()
        """Ids that are not the platform's: not adopted yet, or abandoned."""
        self.confirmed = set()
        """Records that a user has declared intact, at their own risk."""
        self.tampered = {}
        """What people have done to the secrets of bindings, by uid."""
        self.blurred = set()
        """Instances whose plan and parameters the platform cannot know."""
        self.transformed = set()
        """The ids of the bindings whose credentials were adopted transformed."""
        self.brokers, self._paused_at = {}, {}
        self._delivered, self._licensed, self._sent, self._retuned = set(), set(), set(), set()
        self._acknowledged, self._final, self._raised_at, self._asked_at = {}, {}, {}, {}
        world.observers.append(self._written)
        world.vault.on_write = self.audit

    # After a write.

    def _written(self, changes):
        touched = False
        for old, new in changes:
            require(new is None or "password-" not in new.body, "a secret is in the table")
            item = new or old
            if new and (about := re.match(r"(?:History#)?(?:Instance|Binding)#(\w+)", new.key.pk)):
                named = set(re.findall(r"private-to-(\w+)", new.body))
                require(named <= {about[1]}, "a parameter has crossed a namespace")
            if new and re.match(r"(?:History#)?Broker#", new.key.pk):
                require("private-to-" not in new.body, "a parameter is in a broker's status")
            if new and new.key.pk.startswith("Broker#"):
                broker = self.brokers[new.key.sk] = formats.decode(Broker, new)
                since = self._paused_at.pop(broker.key, self._world.clock.time)
                self._paused_at |= {broker.key: since} if broker.spec.paused else {}
            if item and item.key.pk.startswith(("Instance#", "Binding#")):
                key, touched = key_of(item.key), True
                before = self.records.pop(key, None)
                if new:
                    self.records[key] = after = formats.decode(_CLASSES[key.kind], new)
                    self._changed(before, after)
                else:
                    self._world.note("REMOVED", key.name)
        if touched:
            self.audit()

    def _changed(self, before, after):
        world, op, current = self._world, after.operation, after.current
        world.note(
            "=",
            after.key.name,
            after.phase,
            after.note.reason,
            after.generation,
            *([op.type, op.step.name] if op else []),
        )
        require(after.wake or after.settled, f"{after.key} is unfinished and has no due time")
        if before is None or after.generation > before.generation:
            is_edit = world.clock.task and world.clock.task.api_method in ("PUT", "PATCH")
            if not _asks_nothing_of_the_broker(before, after, is_edit):
                self._raised_at[after.uid] = world.writes
        if (
            isinstance(before, Instance)
            and after.deletion
            and not before.deletion
            and world.clock.task
            and world.clock.task.key
        ):
            self._require_expired(before)
        if before and before.adoption and not after.adoption:
            self.foreign -= after.external_ids
        if after.deletion and after.deletion.abandon:
            self.foreign |= after.external_ids
        if current and not after.wanted:
            self._licensed.add(current.address.id)
        if hasattr(op, "address") and not after.wanted:
            self._licensed.add(op.address.id)
        if current and after.settled and after.phase is Phase.READY:
            self._delivered.add(current.address.id)
            self._licensed.discard(current.address.id)
        self._follow_polling(_polling(before), _polling(after))
        if before and after.failure and not before.failure and after.failure.reason is Reason.MALFORMED_ANSWER:
            broker, invoked_at = self.brokers[after.broker.name], world.clock.task.dies_at - WORKER_TIMEOUT_SECONDS
            in_outage = broker.health is Health.DOWN and broker.health_since < invoked_at
            require(not in_outage, f"{after.key} is failed by a maintenance page")
        if before and isinstance(before.operation, Update) and world.clock.task and world.clock.task.key == after.key:
            self._require_applied(before, after)
        if after.settled and after.phase is Phase.FAILED and after.note.reason in _BROKER_SAID_NO:
            asked = self._asked_at.get(after.uid, -1) >= self._raised_at[after.uid]
            require(asked, f"{after.key} reports a failure for a generation that was never tried")
        if isinstance(after, Binding):
            self._binding_changed(before, after)
        elif before and after.spec.parameters.get("site") != before.spec.parameters.get("site"):
            self._retuned.add(after.uid)

    def _require_applied(self, before, after):
        """Whatever the phase, a new plan or version in the status is one that the broker has."""
        thing = after.current and self._broker.things.get(after.current.address.id)
        if not thing or after.current.address.id in self.blurred:
            return
        self._broker.catch_up()
        plan_id, version = after.current.address.plan_id, after.current.maintenance_version
        if plan_id != before.current.address.plan_id:
            require(thing.plan_id == plan_id, f"{after.key} reports a change that was not made: its plan")
        if version and version != before.current.maintenance_version:
            actual = thing.body.get("maintenance_info", {}).get("version")
            require(actual == version, f"{after.key} reports a change that was not made: its version")

    def _require_expired(self, instance):
        """Checks a deletion that a worker started because a timer ran out."""
        own = (
            r
            for r in self.records.values()
            if isinstance(r, Binding) and r.instance_key == instance.key and not r.is_guest
        )
        held = instance.spec.deletion_protection or any(
            each.spec.deletion_protection and not each.deletion for each in own
        )
        require(not held, f"{instance.key} expires under protection")
        require(instance.delete_at and instance.delete_at <= self._world.clock.time, f"{instance.key} expires early")

    def _binding_changed(self, before, binding):
        world, current = self._world, binding.current
        if binding.note.reason is Reason.SECRET_WRITE_FAILED and not self.tampered.get(binding.uid):
            require(world.injected["store_error"] or world.injected["outage"], "a lagging vault cost the credentials")
        thing = current and self._broker.things.get(current.address.id)
        if (
            thing
            and binding.failure
            and binding.failure.reason is Reason.CREDENTIALS_UNAVAILABLE
            and not before.failure
        ):
            names = (secret_name(binding), _originals_name(binding))
            stored = [secret.value for name in names for secret in world.vault.versions(name).values()]
            kept = any(f'"{thing.credentials["password"]}"' in value for value in stored)
            require(not kept or "deleted" in self.tampered.get(binding.uid, ()), "kept credentials are given up")
        if binding.phase is Phase.READY and world.clock.task and world.clock.task.key == binding.key:
            expires_at = binding.expires_at
            require(not expires_at or world.clock.time < expires_at + _LONGEST_WRITE, "it is Ready, and has expired")

    def _follow_polling(self, old, new):
        if new and new.key and not (old and old.key == new.key):
            self._acknowledged[new.key] = new.deadline
        if old and not (new and new.key == old.key) and self._world.clock.task.last_request:
            body = getattr(self._world.clock.task.last_request.reply, "body", None)
            if isinstance(body, dict) and body.get("state") in ("succeeded", "failed"):
                self._final[old.key or old.id] = self._world.writes

    def audit(self):
        self._broker.catch_up()
        accounted = self.foreign.union(*(record.external_ids for record in self.records.values()))
        require(accounted.issuperset(self._broker.things), "something exists that no record accounts for")
        for record in self.records.values():
            if record.phase is Phase.READY and record.uid not in self.confirmed:
                self._audit_ready(record)
            elif record.phase is Phase.DISABLED and record.settled:
                require(not record.external_ids, f"{record.key} is Disabled and may exist")
            if isinstance(record, Binding) and self._world.vault.get(name := secret_name(record)):
                owner = self._world.vault.tags(name).get("osb:uid")
                require(owner in (record.uid, None), f"an earlier binding's secret is readable as that of {record.key}")
            if isinstance(record, Binding) and record.settled:
                admitted = set(self._world.vault.readers(secret_name(record)))
                require(
                    admitted <= set(record.spec.readers),
                    f"the secret of {record.key} admits a role that is not a reader",
                )

    def _audit_ready(self, record):
        external_id = record.current.address.id
        thing = self._broker.things.get(external_id)
        if isinstance(record, Binding) and record.is_guest and record.settled:
            instance = self.records[record.instance_key]
            welcome = record.key.namespace in instance.spec.shared_with
            require(welcome or roster.has(instance, record, Link.CASCADE_PENDING), f"{record.key} outstays its share")
        if record.broker == BUILT_IN:
            if isinstance(record, Binding) and not self.tampered.get(record.uid):
                self.require_delivered(record)
            return
        require(thing and thing.ready, f"{record.key} is Ready and does not exist")
        if isinstance(record, Binding):
            if not self.tampered.get(record.uid):
                self.require_delivered(record)
        elif record.settled and external_id not in self.blurred:
            self._require_on_its_plan(record, thing)
            has, wanted = thing.body.get("parameters", {}), record.spec.parameters | self._secret_parameters(record)
            wrong = has != wanted and contradictions(record, wanted, has)
            require(not wrong, f"{record.key} is Ready with other parameters: {wrong}")

    def _require_on_its_plan(self, instance, thing):
        """A plan that is reissued keeps its name, and its id gains a `+`.

        An adoption gives only the name, so it may record the wrong id. That is drift, if the broker can be asked.
        """
        has_its_name = thing.plan_id.rstrip("+") == f"{instance.spec.offering}-{instance.spec.plan}-id"
        has_its_id, is_adopted = thing.plan_id == instance.plan_id, instance.current.address.id == instance.adopted_id
        require(has_its_name and (has_its_id or is_adopted), f"{instance.key} is Ready on another plan")
        if not has_its_id:
            plan = Catalogs(self._world.table).plan_in_use(instance.broker, instance.offering_id, instance.plan_id)
            is_reported = instance.drift and instance.current.reported_plan_id == thing.plan_id
            require(is_reported or not instance.retrievable(plan), f"{instance.key} has drifted, and nothing says so")

    def _secret_parameters(self, instance):
        found = {}
        for each in instance.current.inputs:
            found |= json.loads(self._world.input_versions[each.version])
        require(bool(found) == bool(instance.spec.parameters_from), f"{instance.key} is Ready with other parameters")
        return found

    def require_delivered(self, binding):
        vault = self._world.vault
        require(self.in_secret(binding), f"{binding.key} is Ready without working credentials")
        barred = set(binding.spec.readers) - set(vault.readers(secret_name(binding))) - vault.deleted_roles
        held_back = binding.current.address.id in self.transformed and not binding.spec.secret_transforms
        require(
            held_back or not (binding.settled and barred), f"the secret of {binding.key} does not admit its readers"
        )
        if binding.settled and binding.current.address.id in self.in_secret(binding):
            self._require_shape(binding, json.loads(vault.get(secret_name(binding)).value))

    def _require_shape(self, binding, values):
        """The users' transform adds a suffix, so that a second pass shows."""
        transformed = binding.current.address.id in self.transformed or bool(binding.spec.secret_transforms)
        suffixes = values["username"].count("@")
        require(suffixes == transformed, f"the secret of {binding.key} has been transformed {suffixes} times")
        flat = all(isinstance(value, str) for value in values.values())
        require(flat == binding.spec.flatten, f"the secret of {binding.key} does not follow its flatten")

    def in_secret(self, binding):
        """The ids whose credentials the binding's secret holds."""
        secret = self._world.vault.get(secret_name(binding))
        if binding.broker == BUILT_IN:
            return {binding.current.address.id} if secret and self._holds_what_is_provided(binding, secret) else set()
        passwords = re.findall(r"binding-password-\d+", secret.value) if secret else []
        return {
            i
            for i, thing in self._broker.things.items()
            if thing.credentials and thing.credentials["password"] in passwords
        }

    def _holds_what_is_provided(self, binding, secret):
        """A binding may hold its instance's earlier values until it has processed the update."""
        instance, values = self.records[binding.instance_key], json.loads(secret.value)
        if "key" in values:
            require(f"-of-{instance.key.namespace}-" in values["key"], "a secret has crossed a namespace")
        if roster.has(instance, binding, Link.OUTDATED) or binding.rotation.pending or not binding.settled:
            return "username" in values
        wanted = {key: value for key, value in instance.current.parameters.items() if key in ("size", "site", "tls")}
        has = {key: values[key] for key in ("size", "site", "tls") if key in values}
        if binding.spec.flatten:
            wanted = {key: value if isinstance(value, str) else json.dumps(value) for key, value in wanted.items()}
        for each in instance.current.inputs:
            is_kept = each.version in self._world.vault.versions(
                f"{PREFIX}/namespaces/{instance.key.namespace}/inputs/extra"
            )
            wanted["key"] = (
                json.loads(self._world.input_versions[each.version])["key"] if is_kept else values.get("key", 0)
            )
        return "username" in values and has | {key: values[key] for key in values.keys() & {"key"}} == wanted

    # At the broker.

    def known_of(self, instance_id):
        """What a careless broker might quote: the parameters of the instance, and of other teams' bindings."""
        found, asker = [], self._world.clock.task.key.namespace
        for record in self.records.values():
            address = record.current and record.current.address
            if address and (
                instance_id == address.id or (instance_id == address.instance_id and record.key.namespace != asker)
            ):
                found += [
                    record.spec.parameters,
                    *(self._world.input_versions.get(e.version) for e in record.current.inputs),
                ]
        return found

    def requested(self, request):
        task = self._world.clock.task
        record, task.last_request = self.records.get(task.key), request
        if request.verb == "poll":
            final_at = self._final.get(request.query.get("operation", request.id))
            require(final_at is None or task.saw_record_at < final_at, "a poll after a committed final answer")
        if request.verb not in MUTATING:
            return
        sent = set(re.findall(r"(?:password-of|private-to)-([a-z]+)", request.raw.decode() if request.raw else ""))
        require(sent <= {record.key.namespace}, "a secret has crossed a namespace")
        require(
            request.id not in self.foreign or (record.deletion and record.deletion.abandon), "it is not ours to change"
        )
        self._require_no_overlap(request, record)
        if request.method == "DELETE":
            self._require_unwanted(request, record)
        else:
            self._asked_at[record.uid] = self._world.writes
        if request.method == "PUT" and (thing := self._broker.things.get(request.id)):
            require(thing.body == request.body, "a repeat differs from the first request")
        if request.verb == "bind" and not record.deletion:
            removed_readers = set(self._world.vault.readers(secret_name(record))) - set(record.spec.readers)
            raced = task.saw_record_at < self._raised_at[record.uid]
            require(not removed_readers or raced, "new credentials are asked for while a removed reader is admitted")
        if request.verb == "update":
            self._require_only_changes(request, record)
        if request.method == "PUT" and request.id not in self._sent:
            self._require_may_start(request, record)
        self._sent.add(request.id)

    def _require_only_changes(self, request, record):
        body, applied = request.body, request.body["previous_values"]
        upgrades = body["plan_id"] == applied["plan_id"] and "maintenance_info" in body
        require(not (upgrades and "parameters" in body), "an upgrade carries parameters")
        if self.brokers[record.broker.name].spec.update_parameters != "all" and record.uid not in self._retuned:
            require("site" not in body.get("parameters", ()), "an update sends what nobody changed")
        require(body["plan_id"] == applied["plan_id"] or "fixed" not in applied["plan_id"], "a fixed plan is changed")

    def _require_may_start(self, request, record):
        invoked_at = self._world.clock.task.dies_at - WORKER_TIMEOUT_SECONDS
        paused = self._paused_at.get(record.broker, invoked_at) < invoked_at
        # After a worker has died with its claim made, the platform must take the request for one that is under way.
        require(not paused or record.operation.uncertain, "a create starts at a paused broker")
        require(not (request.binding_id and "fixed" in request.body["plan_id"]), "a plan that is not bindable is bound")

    def _require_no_overlap(self, request, record):
        things, now = self._broker.things, self._world.clock.time
        flying = {r.id for r in self._world.in_flight if r.verb in MUTATING and r.instance_id == request.instance_id}
        require(request.id not in flying, "two senders for one id")
        running = {
            other
            for other, thing in things.items()
            if request.instance_id in (other, thing.instance_id)
            and (job := self._broker.running(other))
            and now < self._acknowledged.get(job.key, 0)
            and other not in self.foreign
        }
        if request.id in running:
            interrupts = request.method == "DELETE" and self._broker.running(request.id).verb in ("provision", "bind")
            require(interrupts and record.deletion and record.deletion.interrupt, "an operation overlaps its own id's")
        others = (flying | running) - {request.id}
        shared = request.binding_id and request.instance_id not in others and len(others) < self._width
        require(not others or shared, "two operations overlap on one instance")
        if request.verb == "deprovision":
            bound = {other for other, thing in things.items() if thing.instance_id == request.id} - self.foreign
            require(not bound, "a deprovision before all unbinds")

    def _require_unwanted(self, request, record):
        if request.id in self._licensed:
            return
        if isinstance(record, Binding):
            require(request.id not in self.in_secret(record), "a binding is deleted while its credentials are in use")
            require(
                request.id not in self._delivered or self.in_secret(record) or self._excused(record), "no successor"
            )
        else:
            require(request.id not in self._delivered, "an instance that is wanted is deleted")

    def _excused(self, record):
        """Whether a successor existed, and a user has since had it deleted or has damaged the secret."""
        if record.uid in self.confirmed or self.tampered.get(record.uid):
            return True
        return record.current is None or record.current.address.id in self._licensed

    def interrupts(self, request):
        op = self.records[self._world.clock.task.key].operation
        return request.method == "DELETE" and op.effect is Effect.INTERRUPT

    def obeyed(self, request, reply):
        if reply.status == 202:
            self._final.pop(reply.body["operation"], None)
        if request.verb in MUTATING:
            self.audit()

    def disowned(self, job):
        """The broker has denied knowing a job, so it cannot blame the platform for not waiting."""
        if job:
            self._acknowledged.pop(job.key, None)


def _asks_nothing_of_the_broker(before, after, is_edit):
    """An edit of sharing, protection or a timer asks for no new attempt. Nor does an unshare that is repeated."""
    if not isinstance(before, Instance) or before.deletion != after.deletion:
        return False
    timers = {(each.time_to_live, each.recovery_window, each.blocked_at) for each in (before, after)}
    if before.spec == after.spec and len(timers) == 1 and not is_edit:
        return False
    local = {"shared_with", "ttl_seconds", "deletion_protection"}
    return before.spec.model_dump(exclude=local) == after.spec.model_dump(exclude=local)


def _polling(record):
    op = record and record.operation
    polls = op and isinstance(op.step, Poll)
    return SimpleNamespace(id=op.address.id, key=op.step.key, deadline=op.deadline) if polls else None
