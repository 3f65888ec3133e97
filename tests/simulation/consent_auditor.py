"""Nothing is destroyed unless a list of losses that a user accepted has named it.

`auditor.py` sees to it that a DELETE goes out only for a record that is no longer wanted, an orphan or a predecessor.
This auditor checks how a record comes to be unwanted, and why a predecessor is unbound. It reads the API's lists, and
none of the code that makes them.
"""

from osb_platform.model.external import Cause
from osb_platform.model.names import Key, Kind, LossEffect, Phase
from osb_platform.model.resource import Binding, Instance, Link
from tests.simulation.auditor import require

_GAPS = (0, 0, 0, 0, 0, 0.1, 1.5, 12)
"""How long a user reads the list, while others act."""


class ConsentAuditor:
    def __init__(self, world, auditor):
        self._world, self._records, self._known = world, auditor.records, {}
        self._sending = {}
        """The path, the body and the dry run of the request that each task is sending."""
        self._now, self._timed = {}, {}
        """The accepted losses by uid: the effects of those for now, and the one for a timer."""
        self._may_retire = set()
        world.observers.append(self._written)

    def send(self, method, path, body=None, meanwhile=None):
        """Sends a dry run and then the request with its token, as every front end does. Returns the status.

        Between the two, the user waits for a random time, or `meanwhile` runs.
        """
        world, joint = self._world, "&" if "?" in path else "?"
        status, answer = world.call(method, f"{path}{joint}dryRun=true", body)
        if status >= 300:
            return status
        if meanwhile:
            meanwhile()
        else:
            world.clock.sleep(world.random.choice(_GAPS))
        self._sending[world.clock.task] = path, body or {}, answer
        status, result = world.call(method, f"{path}{joint}lossesToken={answer.losses_token}", body)
        del self._sending[world.clock.task]
        world.injected["losses changed"] += status == 409 and "no longer those of the dry run" in result
        return status

    def _written(self, changes):
        if not any((new or old).key.pk.startswith(("Instance#", "Binding#")) for old, new in changes if new or old):
            return
        if sending := self._sending.get(self._world.clock.task):
            path, body, answer = sending
            self._accept(path, answer)
            self._require_same_owner(body, answer)
            self._require_plan_named(body)
        known, self._known = self._known, dict(self._records)
        for key, before in known.items():
            after = self._records.get(key)
            if after is None:
                if isinstance(before, Instance) and not before.deletion:  # nothing was left at the broker
                    self._timer_fired(before)
                require(self._now.get(before.uid), f"{key} is removed without being named")
            elif after is not before:
                self._changed(before, after)
        for record in self._records.values():
            self._forget_what_was_taken_back(record)

    def _accept(self, path, answer):
        action = path.partition("?")[0].rpartition("/")[2]
        for loss in answer.losses:
            for record in self._named(loss, answer):
                if action in ("rotate", "retire"):
                    require(answer.needs_consent or action != "retire", f"{record.key} is retired unasked")
                    self._may_retire.add(record.uid)
                elif loss.at is None:
                    require(answer.needs_consent or action == "retry", f"{record.key} is destroyed unasked")
                    self._now.setdefault(record.uid, set()).add(loss.effect)
                else:
                    require(answer.needs_consent or self._is_no_nearer(record), f"{record.key} gets a timer unasked")
                    self._timed[record.uid] = loss

    def _require_same_owner(self, body, answer):
        """A list of losses that was accepted for one stack's resource is void once another stack has that resource."""
        before = self._known.get(Key(answer.kind, answer.metadata.namespace, answer.metadata.name))
        if before and answer.losses and "owner" not in body.get("metadata", ()):
            require(before.owner == answer.metadata.owner, f"{before.key} has another owner than in the dry run")

    def _require_plan_named(self, body):
        """A Ready instance moves to a plan that has taken over its plan's name only if the request names the plan."""
        for key, before in self._known.items():
            after = self._records.get(key)
            if isinstance(after, Instance) and before.phase is Phase.READY and before.settled and before.wanted:
                is_named = "plan" in body.get("spec", ()) and not body.get("metadata")
                stays = after.plan_id == before.plan_id or after.spec.plan != before.spec.plan
                require(stays or is_named, f"{key} moves to another plan unasked")

    def _named(self, loss, answer):
        here = [each for key, each in self._records.items() if (key.kind, key.namespace) == (loss.kind, loss.namespace)]
        if loss.name:
            return [record for record in here if record.key.name == loss.name]
        owner = (answer.metadata.namespace, answer.metadata.name)
        if answer.kind == Kind.BINDING:  # lifting its protection lets its instance's timer run again
            owner = (answer.spec.instance_namespace or answer.metadata.namespace, answer.spec.instance)
        guests = [each for each in here if (each.instance_key.namespace, each.instance_key.name) == owner]
        counted = sum(
            other.count or 0
            for other in answer.losses
            if other.namespace == loss.namespace and (other.at is None) == (loss.at is None)
        )
        staying = [guest for guest in guests if not (guest.deletion or self._now.get(guest.uid))]
        require(len(staying) <= counted, f"not all the bindings of {loss.namespace} are counted")
        return guests

    def _is_no_nearer(self, record):
        """The design's exceptions: a new record, a binding under its instance's timer, and a longer time."""
        instance = self._instance(record)
        earlier = self._timed.get(instance.uid)
        if record.key not in self._known:
            return record is instance or earlier is not None
        return earlier is not None and earlier.at.timestamp() <= instance.delete_at + 0.001

    def _instance(self, record):
        return self._records[record.instance_key] if isinstance(record, Binding) else record

    def _changed(self, before, after):
        task = self._world.clock.task
        if isinstance(after, Instance) and after.deletion and not before.deletion and task and task.key:
            self._timer_fired(after)
        abandoned = after.deletion and after.deletion.abandon
        if after.deletion and not before.deletion:
            require(self._now.get(after.uid), f"{after.key} is deleted without being named")
        if abandoned and not (before.deletion and before.deletion.abandon):
            forgotten = LossEffect.RECORD_FORGOTTEN in self._now.get(after.uid, ())
            require(forgotten, f"{after.key} is abandoned without being named")
        if before.wanted and not after.wanted and after.current and not (abandoned or after.is_user_provided):
            effect = LossEffect.DATA_DESTROYED if after.key.kind is Kind.INSTANCE else LossEffect.CREDENTIALS_REVOKED
            require(effect in self._now.get(after.uid, ()), f"{after.key} is destroyed without being named")
        if isinstance(after, Binding):
            self._binding_changed(before, after)

    def _timer_fired(self, instance):
        bindings = [
            each for each in self._records.values() if isinstance(each, Binding) and each.instance_key == instance.key
        ]
        for record in (instance, *(each for each in bindings if not (each.deletion or self._now.get(each.uid)))):
            loss = self._timed.get(record.uid)
            in_time = loss and loss.at.timestamp() <= self._world.clock.time + 0.001
            require(in_time, f"a timer deletes {record.key} without its being named")
            self._now.setdefault(record.uid, set()).add(loss.effect)

    def _binding_changed(self, before, after):
        had, has = ({e.address.id for e in each.retiring if e.cause is Cause.ROTATED} for each in (before, after))
        if has - had and not (before.rotation.pending and before.rotation.pending.requested):  # a scheduled rotation
            self._may_retire.add(after.uid)
        allowed = after.uid in self._may_retire or self._now.get(after.uid) or after.is_user_provided
        require(has >= had or allowed, f"a predecessor of {after.key} is revoked without being named")

    def _forget_what_was_taken_back(self, record):
        instance = self._instance(record)
        cascading = isinstance(record, Binding) and instance.roster[record.member] & Link.CASCADE_PENDING
        at_rest = record.wanted or (record.deletion is None and record.phase is Phase.DISABLED and record.settled)
        if at_rest and not cascading and self._now.pop(record.uid, None) and record.retiring:
            self._may_retire.add(record.uid)  # its predecessors go once its current id has gone
        if record is instance and (instance.delete_at is None or self._is_protected(instance)):
            bindings = (each for each in self._records.values() if self._instance(each) is instance)
            for each in bindings if self._timed.pop(instance.uid, None) else ():
                self._timed.pop(each.uid, None)

    def _is_protected(self, instance):
        own = (each for each in self._records.values() if each.key.namespace == instance.key.namespace)
        return any(
            each.spec.deletion_protection and not each.deletion for each in own if self._instance(each) is instance
        )
