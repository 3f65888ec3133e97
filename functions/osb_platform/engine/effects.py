"""Performs the effects that `lifecycle` asks for.

Credentials and secret parameters are held in memory here, and are never passed back.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from osb_platform.broker import answers
from osb_platform.broker.answers import About, Reading
from osb_platform.broker.client import OsbRequest, OsbResponse, path_of
from osb_platform.broker.redaction import Redactor
from osb_platform.catalog.parameters import overlay
from osb_platform.engine import input_checks
from osb_platform.engine.redaction_sources import RedactionSources
from osb_platform.engine.services import Services, unavailable
from osb_platform.lifecycle import outcomes
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.outcomes import Invalid, Outcome
from osb_platform.lifecycle.registry import rules_of
from osb_platform.lifecycle.rules import RequestRules
from osb_platform.lifecycle.secrets import secret
from osb_platform.model.external import ExternalRef, InputSecret
from osb_platform.model.names import BUILT_IN
from osb_platform.model.operation import (
    Addressed,
    Adopt,
    CheckBinding,
    CheckInstance,
    Create,
    CreateBinding,
    Effect,
    Restore,
    Update,
)
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Condition
from osb_platform.model.resource import Binding, Resource
from osb_platform.model.specs import JsonObject, SecretTransform
from osb_platform.model.steps import Poll
from osb_platform.protocol import exchanges
from osb_platform.protocol.exchanges import Answer, Exchange, NotSent, NotStored, Stored, Verdict
from osb_platform.store import transforms
from osb_platform.store.binding_secret import ForeignSecretError
from osb_platform.store.credentials import TooLargeError, Transform
from osb_platform.store.inputs import InputError, VersionGoneError
from osb_platform.store.table import UnavailableError
from osb_platform.support import jsontext

_FETCHES_FOR_NONE = 4
"""These fetches take about 15 seconds, which allows for a broker whose GET lags behind its PUT."""
_TIME_TO_COMMIT = 25
"""The seconds left when an invocation stops trying to store credentials: enough for one slow call and the commit."""


def _is_same(fetched: object, adopted: object) -> bool:
    """Compare two values, allowing for the fact that a Kubernetes Secret stores every value as text."""
    with suppress(jsontext.UnreadableError):
        return fetched == adopted or (isinstance(adopted, str) and fetched == jsontext.loads(adopted))
    return False


class Interpreter:
    """Performs one effect for one record."""

    def __init__(
        self, services: Services, record: Resource, broker: Broker, ctx: ReconcileContext, effect: Effect
    ) -> None:
        self._services = services
        self._record = record
        self._broker = broker
        self._ctx = ctx
        self._effect = effect
        self._rules = rules_of(record, ctx)
        self._op = self._rules.op
        self.asked = False
        """Whether the outcome is evidence of the broker's health."""

    @property
    def _address(self) -> ExternalRef:
        assert isinstance(self._op, Addressed)
        return self._op.address

    def run(self) -> Outcome:
        """Perform the effect.

        Anything that can raise does so before a change is sent to the broker, so an exception is never mistaken for a
        lost response.
        """
        try:
            return self._run()
        except VersionGoneError as error:
            return outcomes.InputReplaced(unavailable(error))
        except ForeignSecretError as error:
            # A retry cannot help, so the operation fails wherever failing loses nothing.
            fails = self._effect is Effect.PREPARE or isinstance(self._op, Restore)
            note = unavailable(error)
            return Invalid(replace(note, reason=Reason.SECRET_WRITE_FAILED)) if fails else NotSent(note)
        except (InputError, UnavailableError) as error:
            self.asked = False  # even if the broker was called, it did not cause this failure
            return NotSent(unavailable(error))

    def _run(self) -> Outcome:
        match self._effect, self._op:
            case Effect.PREPARE, Adopt(request=request):
                return outcomes.Prepared(replace(request, inputs=tuple(map(self._pinned_if_there, request.inputs))))
            case Effect.PREPARE, Create() | Update() as op:
                return self._prepare(op)
            case Effect.SEND | Effect.REBIND, Create() | Update() as op:
                return self._exchange(self._put_or_patch(op))
            case Effect.SEND | Effect.INTERRUPT, _:
                return self._exchange(self._bodiless("DELETE"))
            case Effect.POLL, _:
                return self._exchange(self._bodiless("GET", "/last_operation"))
            case Effect.INSPECT, _ if not self._record.retrievable(self._ctx.plan):
                return outcomes.Done()
            case Effect.INSPECT, Adopt() if (adoption := self._record.adoption) and adoption.credentials_from:
                given = self._latest(InputSecret(adoption.credentials_from))[1]
                return self._exchange(self._bodiless("GET"), given)
            case Effect.FETCH | Effect.INSPECT, _:
                return self._exchange(self._bodiless("GET"))
            case Effect.AUDIT, CheckInstance():
                return input_checks.compare(self._services.inputs, self._record)
            case _:
                assert isinstance(self._record, Binding)
                return self._on_secret(self._record)

    def _prepare(self, op: Create | Update) -> Outcome:
        if isinstance(self._record, Binding):
            self._services.credentials.require_name(self._record)
        wanted, applied = dict(map(self._latest, op.request.inputs)), {}
        for each in self._rules.current.inputs if isinstance(op, Update) else ():
            if each.version:
                with suppress(InputError):
                    applied[each] = self._input(each)
        assert isinstance(self._rules, RequestRules)
        outcome = self._rules.prepare(wanted, applied)
        if isinstance(outcome, Invalid):
            message = Redactor(lambda: list(wanted.values())).text(outcome.note.message, 2000)
            return Invalid(replace(outcome.note, message=message))
        return outcome

    def _latest(self, each: InputSecret) -> tuple[InputSecret, JsonObject]:
        found = self._services.inputs.read(self._record.key.namespace, each.name, fresh=True)
        return InputSecret(each.name, found.version, tuple(found.values)), found.values

    def _pinned_if_there(self, each: InputSecret) -> InputSecret:
        """Pin the versions of the input secrets that exist.

        An adoption does not need them, but a secret that exists is assumed to hold the values that the broker has.
        """
        try:
            return self._latest(each)[0]
        except InputError:
            return replace(each, keys=())

    def _input(self, each: InputSecret) -> JsonObject:
        return self._services.inputs.read(self._record.key.namespace, each.name, each.version).values

    def _put_or_patch(self, op: Create | Update) -> OsbRequest:
        body, keys = {"plan_id": op.address.plan_id, **op.request.body}, op.request.secret_keys
        for each in op.request.inputs if keys != () else ():
            values = {key: value for key, value in self._input(each).items() if keys is None or key in keys}
            # Under a key that comes from a secret, an update's body holds the defaults of the nested keys that were
            # removed from the secret.
            body["parameters"] = body["parameters"] | values if keys is None else overlay(body["parameters"], values)
        return OsbRequest(
            method="PUT" if isinstance(op, Create) else "PATCH",
            path=path_of(op.address),
            query={"accepts_incomplete": "true"} if op.address.asynchronous else {},
            body=body,
            caller=op.caller,
        )

    def _bodiless(self, method: str, suffix: str = "") -> OsbRequest:
        address, step, deletion = self._address, self._op.step, self._record.deletion
        query = {"service_id": self._record.offering_id, "plan_id": address.plan_id}
        if method == "DELETE" and address.asynchronous:
            query["accepts_incomplete"] = "true"
        if self._effect is Effect.POLL and isinstance(step, Poll) and step.key:
            query["operation"] = step.key
        caller = deletion.caller if deletion and self._effect is Effect.INTERRUPT else self._op.caller
        return OsbRequest(
            method=method, path=path_of(address) + suffix, query=query, caller=None if self._is_daily_check else caller
        )

    @property
    def _is_daily_check(self) -> bool:
        """Whether this is the daily check. No user caused it, so its request has no originating identity."""
        asked = self._record.check_requested or (self._record.current is not None and self._record.current.unread)
        return isinstance(self._op, CheckInstance | CheckBinding) and not asked

    def _exchange(self, request: OsbRequest, adopted: JsonObject | None = None) -> Exchange:
        """Send one request and read the response.

        `adopted` holds the credentials that were supplied with an adoption.
        """
        services, record = self._services, self._record
        self.asked = self._broker.key != BUILT_IN  # the built-in broker's health is not tracked
        sources = RedactionSources(services, record, self._ctx.instance)
        reply = services.ask(self._broker, request) if self.asked else services.built_in.send(record, request)
        if not isinstance(reply, OsbResponse):
            return reply
        about = About.BINDING if isinstance(record, Binding) else About.INSTANCE
        # Other bindings' credentials are not redacted from metadata, where that would only hide the service's host
        # name.
        is_message = reply.response.status >= 300 or self._effect is Effect.POLL
        reading = answers.read(
            reply.response,
            About.OTHER if request.method == "DELETE" or self._effect is Effect.POLL else about,
            Redactor(sources.own).including(list(reply.secrets)),
            other_tenants=partial(sources.others, siblings=is_message),
            request_id=reply.request_id,
            now=self._services.runtime.now(),
        )
        if isinstance(record, Binding) and self._rules.stores_credentials(self._effect):
            return self._storing(record, reading)
        if adopted is not None and isinstance(record, Binding) and exchanges.is_found(reading.answer):
            return replace(reading.answer, incomplete=not self._gives(record, reading.credentials, adopted))
        return reading.answer

    def _gives(self, binding: Binding, fetched: JsonObject, adopted: JsonObject) -> bool:
        """Whether the broker's credentials match the adopted ones.

        For transformed credentials only the keys are compared, because another platform may format the values
        differently.
        """
        if not (binding.adoption and binding.adoption.transformed_by):
            return all(key in fetched and _is_same(fetched[key], value) for key, value in adopted.items())
        try:
            return adopted.keys() <= self._transform(binding.spec.secret_transforms, flatten=False)(fetched).keys()
        except transforms.TransformError:
            return False

    def _storing(self, binding: Binding, reading: Reading) -> Exchange:
        op, answer = self._op, reading.answer
        # If the bind returned no credentials and the broker keeps refusing the fetch, the binding has no credentials.
        has_none = self._effect is Effect.FETCH and isinstance(op, CreateBinding) and not op.accepted
        refused = exchanges.judge(answer) is Verdict.REJECTED and answer.status >= 400 and not answer.is_page
        if has_none and refused and op.failures >= _FETCHES_FOR_NONE and not self._expects_credentials(binding):
            reading, answer = Reading(answer), Answer(status=200, request_id=answer.request_id)
        if not exchanges.credentials_of(answer):
            return answer
        may_fetch = self._effect is Effect.SEND and self._ctx.plan.bindings_retrievable
        if not reading.credentials and (may_fetch or self._expects_credentials(binding)):
            return answer
        return replace(answer, credentials=self._store(binding, reading.credentials))

    def _store(self, binding: Binding, values: JsonObject) -> Stored | NotStored:
        until = self._ctx.now + self._ctx.seconds_left - _TIME_TO_COMMIT
        return self._services.credentials.store(binding, self._address.id, values, until)

    def _expects_credentials(self, binding: Binding) -> bool:
        """Whether a response without credentials is suspect.

        Some services have none. But a broker may omit them from a repeated request, and a successor must have them if
        its predecessor did.
        """
        given = not isinstance(self._op, CreateBinding) or self._op.given
        if given or binding.current is None:
            return given
        try:
            return bool(self._services.credentials.known(binding, binding.current.address.id))
        except UnavailableError:
            return True

    def _on_secret(self, binding: Binding) -> Outcome:
        store = self._services.credentials
        match self._effect:
            case Effect.RECALL:
                return store.recall(binding, self._address.id) or outcomes.NoSecret()
            case Effect.PUBLISH:
                return self._publish(binding)
            case Effect.SET_READERS:
                return store.set_readers(binding, secret.admissible(binding))
            case Effect.AUDIT:
                return self._audit(binding)
            case Effect.COPY if binding.adoption and binding.adoption.credentials_from:
                stored = self._store(binding, self._latest(InputSecret(binding.adoption.credentials_from))[1])
                return NotSent(secret.NOT_STORED[stored]) if isinstance(stored, NotStored) else stored
            case Effect.CLEAR:
                store.clear(binding)
            case _:
                store.destroy(binding)
        return outcomes.Done()

    def _audit(self, binding: Binding) -> Outcome:
        """Check whether the binding's secret was changed.

        The values from `addFrom` are not stored, so for such a secret only the version shows whether it was
        overwritten.
        """
        store, steps, flatten = self._services.credentials, secret.steps_to_apply(binding), binding.spec.flatten
        adds_from = any(step.add_from for step in steps)
        found = store.audit(binding, self._address.id, None if adds_from else self._transform(steps, flatten=flatten))
        if not isinstance(found, outcomes.Intact):
            return found
        if adds_from and secret.is_published(binding) and not binding.failure:
            try:
                outdated = store.is_outdated(binding, self._address.id, self._transform(steps, flatten=flatten))
            except InputError:  # there are no newer values, so the secret keeps those that it has
                outdated = False
            except (transforms.TransformError, TooLargeError):  # the Publish step reports this error
                outdated = True
            found = replace(found, outdated=outdated)
        return replace(found, inputs=input_checks.compare(self._services.inputs, binding))

    def _transform(self, steps: list[SecretTransform], *, flatten: bool) -> Transform:
        names = [step.add_from.secret for step in steps if step.add_from]
        inputs = {name: self._latest(InputSecret(name))[1] for name in names}
        return partial(transforms.transform, steps=steps, inputs=inputs, flatten=flatten)

    def _publish(self, binding: Binding) -> Outcome:
        transform = self._transform(secret.steps_to_apply(binding), flatten=binding.spec.flatten)
        try:
            return self._services.credentials.publish(binding, self._address.id, transform)
        except transforms.TransformError as error:
            return Invalid(Condition(Reason.TRANSFORM_FAILED, jsontext.printable(f"secretTransforms: {error}.", 1000)))
        except TooLargeError:
            return Invalid(Condition(Reason.TRANSFORM_FAILED, "secretTransforms: the result is over 64 KiB."))
