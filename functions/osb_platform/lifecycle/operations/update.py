"""Update of an instance. It is never mitigated, and a failure leaves the applied plan and parameters as they were.

`protocol/status_table.py` says how to react to each answer. `_answered` and `_polled` carry out that reaction.
"""

from dataclasses import replace

from osb_platform.catalog import resets
from osb_platform.catalog.parameters import differing, for_update, overlay
from osb_platform.catalog.resets import Resets
from osb_platform.lifecycle import outcomes, retry, transitions
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.moves import On
from osb_platform.lifecycle.operations import polling, requests
from osb_platform.lifecycle.outcomes import Invalid, Outcome, Prepared
from osb_platform.lifecycle.rules import Rules, Secrets, new
from osb_platform.model.operation import Effect, FrozenRequest, Update
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.resource import Instance, Link
from osb_platform.model.specs import JsonObject
from osb_platform.protocol import exchanges, status_table
from osb_platform.protocol.exchanges import Answer, Exchange
from osb_platform.protocol.status_table import Do

MAX_SERVER_ERRORS = 3

_DRIFTED = (
    "The broker has it on another plan, which an update would undo. Name that plan in the spec, or edit with confirm."
)
_NO_DEFAULT = (
    "{} cannot be unset, because the plan has no default to send and the broker would keep the value. Nothing was "
    "sent. Set the value that you want, or run `osb retry --confirm` to leave the broker's value as it is."
)
_OVERTAKING = Condition(
    Reason.WAITING_FOR_OPERATION, "An earlier update may still be running, and would undo this one."
)
_UNREPEATABLE = "The broker has said that this update will fail again. Change it, cancel it, or retry."


class UpdateRules(Rules[Instance, Update]):
    @classmethod
    def begin(cls, record: Instance, ctx: ReconcileContext) -> Update:
        """Begin an update.

        An upgrade is sent first and alone, because brokers refuse one that changes anything else.
        """
        assert record.current is not None
        applied = ctx.applied_plan
        leaves_removed_plan = applied.removed and record.plan_id != applied.id
        upgrade = record.intents.upgrade and requests.upgrade_available(record, applied) and not leaves_removed_plan
        step = transitions.begin(Update, On.UPGRADE if upgrade else On.START)
        request = requests.update(record, record.current, ctx, upgrade=upgrade)
        op = new(Update, record, ctx, step, address=record.current.address, request=request, upgrade=upgrade)
        op = replace(op, retry=record.intents.retry, next_at=record.current.uncertain_update_until)
        return replace(op, note=_OVERTAKING) if op.next_at > ctx.now else op

    @property
    def _moves(self) -> bool:
        return bool(self.op.request.body["plan_id"] != self.current.address.plan_id)

    def prepare(self, wanted: Secrets, applied: Secrets) -> Prepared | Invalid:
        """Choose the parameters to send. Only those that must be sent are checked against the update schema."""
        record, current, plan = self.record, self.current, self.ctx.plan
        request = replace(self.op.request, inputs=tuple(wanted))
        whole = requests.joined(record.spec, record.spec.parameters, wanted)
        if isinstance(whole, Invalid):
            return whole
        if not plan.gives_its_parameters:
            confirmed = {each.name for each in current.inputs if each.version and not each.keys and each not in applied}
            applied = {**applied, **{each: values for each, values in wanted.items() if each.name in confirmed}}
        plan_alone = self._moves and request.parameters_digest == current.parameters_digest
        if plan_alone and current.uncertain_keys == () and not applied.keys() >= set(current.inputs):
            return Prepared(replace(request, inputs=current.inputs))  # whether a secret has changed is not known
        had, uncertain_keys = self._at_broker(applied)
        removal = Resets() if plan.gives_its_parameters else resets.for_removed(had, whole, plan, record.defaults)
        secret_keys = {key for values in (*wanted.values(), *applied.values()) for key in values}
        # The names below the top level of a secret are part of its value, and must not be stored.
        lacking = sorted({path[:1] if path[0] in secret_keys else path for path in removal.without_default})
        if lacking and not (record.may_forget or self.ctx.broker.sends_all_parameters):
            return Invalid(Condition(Reason.CANNOT_UNSET, _NO_DEFAULT.format(resets.names(lacking))))
        target = overlay(removal.values, whole)
        changes = None if uncertain_keys is None else tuple(sorted(differing(had, target) | uncertain_keys))
        if changes == () and self.op.retry and not self._moves:
            changes = tuple(key for key in current.unapplied if key in whole)
        sent = self._to_send(changes, whole, target, secret=bool(wanted))
        if isinstance(sent, Invalid):
            return sent
        forgotten = tuple(sorted({*lacking, *(path for path in current.forgotten if not resets.has(sent or {}, path))}))
        if sent is not None:
            request = _with_parameters(request, sent, removal.values, wanted)
        return Prepared(request, changes, forgotten)

    def _at_broker(self, secrets: Secrets) -> tuple[JsonObject, set[str] | None]:
        """Return the parameters that the broker may have, and the keys whose values are unknown (None for all)."""
        current, request = self.current, self.op.request
        plain = request.parameters if request.parameters_digest == current.parameters_digest else current.parameters
        unreadable = [each.keys for each in current.inputs if each not in secrets]
        uncertain_keys = set(current.uncertain_keys or ()).union(*filter(None, unreadable))
        had = overlay(dict.fromkeys(sorted(uncertain_keys)) | current.uncertain_values, plain or {})
        for values in secrets.values():
            had = had | values
        return had, None if plain is None or current.uncertain_keys is None or None in unreadable else uncertain_keys

    def _to_send(
        self, changes: tuple[str, ...] | None, whole: JsonObject, target: JsonObject, *, secret: bool
    ) -> JsonObject | Invalid | None:
        """Return the parameters to send, or None for none.

        `target` is `whole` plus the defaults of removed parameters.
        """
        schema = self.ctx.plan.update_schema
        sends_all = self.ctx.broker.sends_all_parameters or self.ctx.plan.gives_its_parameters
        if changes is None:
            return target
        if not changes:
            return whole if self.ctx.broker.sends_all_parameters and self.op.retry and not self._moves else None
        if not (sends_all or target.keys() & set(changes)):
            return None
        needed = for_update(changes, target, self.record.defaults, schema)
        return requests.schema_errors(schema, needed, self.ctx, secret=secret) or (
            whole | needed if sends_all else needed
        )

    def local_outcome(self, effect: Effect) -> Prepared | Invalid | None:
        if effect is Effect.PREPARE:
            return None if self.op.request.inputs or self.current.inputs else self.prepare({}, {})
        return Invalid(condition) if (condition := self.precondition_failure()) else None

    def precondition_failure(self) -> Condition | None:
        """Say why the request must not be sent. The plan or the catalog may have changed since the API accepted it."""
        applied, request = self.ctx.applied_plan, self.op.request
        if self._moves and self.ctx.plan.removed:
            return requests.plan_removed(self.ctx.plan)
        if self.current.reported_plan_id not in (None, request.body["plan_id"]):
            return Condition(Reason.PLAN_DRIFTED, _DRIFTED)
        if self._moves and not applied.plan_updateable:
            message = f"The plan cannot change, because {requests.named(applied)} is not plan_updateable."
            return Condition(Reason.PLAN_NOT_UPDATEABLE, f"{message} Cancel the update.")
        will_fail_again = request.fingerprint == self.current.unrepeatable and not self.op.retry
        return Condition(Reason.UPDATE_NOT_REPEATABLE, _UNREPEATABLE) if will_fail_again else None

    def claimed(self, effect: Effect) -> Instance:
        return requests.with_sent_inputs(self.record, self.op.request.inputs)

    def is_obsolete(self) -> bool:
        return not (self.record.wanted or self.op.outstanding)

    def drop(self) -> Instance:
        """Drop the update, and request again the retry or upgrade that it was to carry out."""
        intents, op = self.record.intents, self.op
        intents = replace(intents, retry=intents.retry or op.retry, upgrade=intents.upgrade or op.upgrade)
        return replace(super().drop(), intents=intents)

    def apply(self, effect: Effect, outcome: Outcome) -> Instance:
        match outcome:
            case Prepared():
                return self._prepared(outcome)
            case Invalid(condition):
                return self.fail(condition)
            case outcomes.InputReplaced(condition):  # no repeat could be identical, so another update takes its place
                return self.back_off(condition) if self.op.uncertain_in_flight else self.drop()
            case _:
                assert isinstance(outcome, Exchange)
        if effect is Effect.PREPARE:
            return self.back_off(exchanges.explain(outcome))
        return self._polled(outcome) if effect is Effect.POLL else self._answered(outcome)

    def _prepared(self, prepared: Prepared) -> Instance:
        """Send the update, unless it changes nothing.

        A retry of an unusable instance is always sent, as it may repair it.
        """
        request, current = prepared.request, self.current
        self.op = replace(self.op, request=request, changes=prepared.changes, forgotten=prepared.forgotten)
        if (
            "parameters" in request.body
            or self._moves
            or current.uncertain_update
            or (self.op.retry and not current.usable)
        ):
            self.op = replace(self.op, failures=0, note=None)
            return self.move(On.PREPARED)
        # The broker has every value already, though the spec may take them from other places now.
        self._record_parameters()
        return self.move(On.NEEDLESS)

    def _record_parameters(self) -> None:
        """Record the request's parameters as the applied ones."""
        op, request, current = self.op, self.op.request, self.current
        sent, were_compared = request.body.get("parameters", {}), op.forgotten is not None
        forgotten = current.forgotten if op.forgotten is None else op.forgotten
        if left := tuple(each for each in current.inputs if each.has_any(forgotten)):  # an adopted one was never sent
            self.record = requests.with_sent_inputs(self.record, left)
        self.set_current(
            replace(
                current,
                parameters_digest=request.parameters_digest,
                parameters=request.parameters,
                inputs=request.inputs,
                input_drift=None if were_compared else current.input_drift,
                forgotten=forgotten,
                # A GET may show that the broker has dropped them, and then they need no warning.
                unread=current.unread or (self.ctx.reads_details and not set(forgotten) <= set(current.forgotten)),
                disputed=tuple(key for key in current.disputed if key not in sent),
                unapplied=tuple(k for k in current.unapplied if k not in sent and k in (request.parameters or ())),
            )
        )
        if were_compared and op.generation == self.record.generation:
            self.record = replace(self.record, may_forget=False)

    def _answered(self, exchange: Exchange) -> Instance:
        """React to the answer to the PATCH, as `status_table` says."""
        reaction, condition = status_table.for_request(exchange).update, exchanges.explain(exchange)
        self.op = retry.record_mutation(self.op, exchange, self.ctx.now)
        if reaction in (Do.REPEAT_UNCERTAIN, Do.REPEAT_TWICE, Do.FAIL_UNCERTAIN):
            self._mark_uncertain()
        if exchanges.may_land_late(exchange):
            self.set_current(replace(self.current, uncertain_update_until=self.ctx.now + self.ctx.landing_window))
        if isinstance(exchange, Answer):
            if reaction in (Do.SUCCEED, Do.POLL):
                self.op = replace(self.op, details=exchange.details)
                return self._applied() if reaction is Do.SUCCEED else polling.start(self, exchange)
            self.record_usable(exchange)
            is_error = reaction is Do.REPEAT_TWICE
            self.op = replace(self.op, server_errors=self.op.server_errors + is_error * self.ctx.attempt_cost)
            repeats = reaction is Do.REPEAT or (is_error and self.op.server_errors < MAX_SERVER_ERRORS)
            if not (repeats and exchange.update_repeatable):
                return self._refused(exchange, condition)
        self.back_off(condition, exchange)
        return self.fail(retry.timed_out(self.op)) if self.overdue else self.record

    def _polled(self, poll: Exchange) -> Instance:
        """React to the answer to a poll, as `status_table` says."""
        match status_table.for_poll(poll, fails_with_400=polling.fails_with_400(self.ctx)).update:
            case Do.SUCCEED:
                self.set_current(replace(self.current, unread=self.ctx.reads_details))
                return self._applied()
            case Do.FAIL_UNCERTAIN:
                assert isinstance(poll, Answer)
                self.record_usable(poll)
                return self._refused(poll, exchanges.failed_poll(poll))
            case _:
                polling.schedule_next(self, poll)
                return self.fail(retry.timed_out(self.op)) if self.overdue else self.record

    def _mark_uncertain(self) -> None:
        """Record which parameters this update may have changed at the broker."""
        changes, earlier = self.op.changes, self.current.uncertain_keys
        uncertain_keys = None if changes is None or earlier is None else tuple(sorted({*earlier, *changes}))
        sent = self.op.request.body.get("parameters", {})
        uncertain_values = overlay(
            self.current.uncertain_values, {key: sent[key] for key in changes or sent if key in sent}
        )
        self.set_current(
            replace(
                self.current, uncertain_update=True, uncertain_keys=uncertain_keys, uncertain_values=uncertain_values
            )
        )

    def _applied(self) -> Instance:
        self._record_parameters()
        request, current = self.op.request, self.current
        uncertain_keys = () if "parameters" in request.body or self.op.changes else current.uncertain_keys
        revision = current.address.revision
        if self.ctx.plan.gives_its_parameters:
            self.record, revision = self.record.flagged(self.record.roster, Link.OUTDATED), revision + 1
        current = replace(
            current,
            address=replace(current.address, plan_id=request.body["plan_id"], revision=revision),
            details=current.details.updated(self.op.details),
            origin=request.origin,
            maintenance_version=request.maintenance_version,
            uncertain_update=uncertain_keys != (),
            uncertain_keys=uncertain_keys,
            uncertain_values={} if uncertain_keys == () else current.uncertain_values,
            unrepeatable=None,
            reported_plan_id=None,
            warnings=(),
            usable=True,
        )
        return replace(self.move(On.SUCCEEDED), current=current, drift=None)

    def _refused(self, answer: Answer, condition: Condition) -> Instance:
        """Fail the update.

        A `MaintenanceInfoConflict` for a request that named no version means that an upgrade is needed.
        """
        request = self.op.request
        self.set_current(replace(self.current, unrepeatable=None if answer.update_repeatable else request.fingerprint))
        if condition.reason is Reason.MAINTENANCE_INFO_CONFLICT and "maintenance_info" not in request.body:
            said = condition.message.rpartition(" (")[0]
            condition = Condition(
                condition.reason, f"{said} (upgrade the instance; the edit is then sent automatically)"
            )
        return self.fail(condition)

    def fail(self, condition: Condition, trigger: On = On.FAILED) -> Instance:
        """Fail the update. A 4xx changed nothing, so the instance is uncertain only if an earlier attempt may have."""
        if self.op.uncertain:
            self._mark_uncertain()
        return replace(super().fail(condition), failed_upgrade=self.op.upgrade)


def _with_parameters(request: FrozenRequest, sent: JsonObject, defaults: JsonObject, secrets: Secrets) -> FrozenRequest:
    """Add the parameters to the request.

    For a key from a secret, the stored body has only the defaults of removed values.
    """
    secret_keys = {key for values in secrets.values() for key in values} & sent.keys()
    plain = {key: value for key, value in sent.items() if key not in secret_keys}
    plain |= {key: value for key, value in defaults.items() if key in secret_keys}
    return replace(request, body=request.body | {"parameters": plain}, secret_keys=tuple(sorted(secret_keys)))
