"""The one interpreter of effects. Credentials and secret parameters exist in memory here, and go no further."""

from contextlib import suppress
from dataclasses import replace

from osb_platform.broker import answers
from osb_platform.broker.answers import About, Reading
from osb_platform.broker.client import OsbRequest, Reply, path_of
from osb_platform.broker.redaction import Redactor
from osb_platform.catalog import schemas
from osb_platform.catalog.parameters import DuplicateKeyError, secret_parameters
from osb_platform.engine.services import Services, unavailable
from osb_platform.lifecycle import credentials, inspecting, transforms
from osb_platform.lifecycle.apply import Act
from osb_platform.lifecycle.decide import keeps_credentials
from osb_platform.lifecycle.outcomes import (
    Custody,
    Done,
    Exchange,
    Invalid,
    NoSecret,
    Outcome,
    Prepared,
    Published,
    Setback,
)
from osb_platform.lifecycle.surroundings import Surroundings
from osb_platform.model import jsontext, limits
from osb_platform.model.operation import Effect, OpType, Step
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Note
from osb_platform.model.remote import Input
from osb_platform.model.resource import Binding, Resource
from osb_platform.model.specs import JsonObject
from osb_platform.store.credentials import TooLargeError
from osb_platform.store.inputs import InputError
from osb_platform.store.table import UnavailableError


class Performance:
    """One effect of one record."""

    def __init__(self, services: Services, record: Resource, broker: Broker, around: Surroundings, act: Act) -> None:
        self._services = services
        self._record = record
        self._broker = broker
        self._around = around
        self._effect = act.effect
        self._op = act.operation

    def run(self) -> Outcome:
        """Whatever can raise here does so before a request leaves, so an error is never taken for a lost answer."""
        try:
            return self._run()
        except (InputError, UnavailableError) as error:
            return Setback(unavailable(error))

    def _run(self) -> Outcome:
        match self._effect:
            case Effect.PREPARE:
                return self._prepare()
            case Effect.SEND | Effect.REBIND if self._op.type in (OpType.CREATE, OpType.UPDATE):
                return self._exchange(self._put_or_patch())
            case Effect.SEND | Effect.REBIND | Effect.INTERRUPT:
                return self._exchange(self._bodiless("DELETE"))
            case Effect.POLL:
                return self._exchange(self._bodiless("GET", "/last_operation"))
            case Effect.FETCH:
                return self._exchange(self._bodiless("GET"))
            case Effect.INSPECT:
                return self._inspect()
            case _:
                assert isinstance(self._record, Binding)
                return self._on_secret(self._record)

    def _prepare(self) -> Outcome:
        record, request, plan = self._record, self._op.request, self._around.plan
        assert request is not None
        found = {
            name: self._services.inputs.read(record.key.namespace, name, fresh=True)
            for name in record.spec.parameters_from
        }
        try:
            secret = secret_parameters(record.spec.parameters, {name: each.values for name, each in found.items()})
        except DuplicateKeyError as error:
            return _invalid(str(error))
        merged = {**request.body["parameters"], **secret}
        if jsontext.size(merged) > limits.PARAMETERS:
            return _invalid("with parametersFrom they are over 64 KiB")
        schema = plan.update_schema if self._op.type is OpType.UPDATE else plan.provision_schema
        if faults := schemas.faults(plan.bind_schema if isinstance(record, Binding) else schema, merged, mask=True):
            return _invalid(Redactor(lambda: [secret]).text("; ".join(faults), limits.MESSAGE_CHARACTERS))
        return Prepared(tuple(Input(name, each.version) for name, each in found.items()))

    def _put_or_patch(self) -> OsbRequest:
        op, request = self._op, self._op.request
        assert request is not None
        body = {"plan_id": op.address.plan_id, **request.body}
        for each in request.inputs:
            body["parameters"] = {**body["parameters"], **self._input(each)}
        return OsbRequest(
            method="PUT" if op.type is OpType.CREATE else "PATCH",
            path=path_of(op.address),
            query={"accepts_incomplete": "true"} if op.address.asynchronous else {},
            body=body,
            caller=op.caller,
        )

    def _input(self, each: Input) -> JsonObject:
        return self._services.inputs.read(self._record.key.namespace, each.name, each.version).values

    def _bodiless(self, method: str, suffix: str = "") -> OsbRequest:
        op, deletion = self._op, self._record.deletion
        query = {"service_id": self._record.offering_id, "plan_id": op.address.plan_id}
        if method == "DELETE" and op.address.asynchronous:
            query["accepts_incomplete"] = "true"
        if self._effect is Effect.POLL and op.key:
            query["operation"] = op.key
        caller = deletion.caller if deletion and self._effect is Effect.INTERRUPT else op.caller
        return OsbRequest(method=method, path=path_of(op.address) + suffix, query=query, caller=caller)

    def _inspect(self) -> Outcome:
        record = self._record
        if (
            self._op.type is OpType.CHECK
            and isinstance(record, Binding)
            and not self._services.credentials.exists(record)
        ):
            return NoSecret()
        if self._op.type is not OpType.VERIFY and not inspecting.retrievable(record, self._around):
            return Done()
        return self._exchange(self._bodiless("GET"))

    def _exchange(self, request: OsbRequest) -> Exchange:
        reply = self._services.ask(self._broker, request)
        if not isinstance(reply, Reply):
            return reply
        about = About.BINDING if isinstance(self._record, Binding) else About.INSTANCE
        reading = answers.read(
            reply.response,
            About.OTHER if request.method == "DELETE" or self._effect is Effect.POLL else about,
            Redactor(self._secrets).including(list(reply.secrets)),
            request_id=reply.request_id,
            now=self._services.runtime.now(),
        )
        return self._keeping(reading)

    def _keeping(self, reading: Reading) -> Exchange:
        record, answer = self._record, reading.answer
        if not (keeps_credentials(record, self._op, self._effect) and credentials.custody_of(answer)):
            return answer
        assert isinstance(record, Binding)
        if not reading.credentials and self._expects_credentials(record):
            return answer
        custody = self._services.credentials.keep(record, self._op.address.id, reading.credentials)
        return replace(answer, custody=custody)

    def _expects_credentials(self, binding: Binding) -> bool:
        """Some services have none. But a repeat may have had them withheld, and a successor must match its forebear."""
        if self._op.given or binding.current is None:
            return self._op.given
        try:
            return bool(self._services.credentials.known(binding, binding.current.address.id))
        except UnavailableError:
            return True

    def _secrets(self) -> list[object] | None:
        """Every secret that the broker has been told, or has told us, about this record."""
        record, op, found = self._record, self._op, list[object]()
        inputs = set(op.request.inputs if op.request else ())
        for each in (record, self._around.instance):
            if each:
                inputs |= {*map(Input, each.spec.parameters_from), *(each.current.inputs if each.current else ())}
        try:
            for each_input in inputs:
                with suppress(InputError):
                    found.append(self._input(each_input))
            if isinstance(record, Binding):
                unborn = op.type is OpType.CREATE and op.step is not Step.FETCH
                ids = record.external_ids - {op.address.id} if unborn else record.external_ids | {op.address.id}
                found += (self._services.credentials.known(record, external_id) for external_id in sorted(ids))
        except UnavailableError:
            return None
        return found

    def _on_secret(self, binding: Binding) -> Outcome:
        store, external_id = self._services.credentials, self._op.address.id
        match self._effect:
            case Effect.RECALL:
                return store.recall(binding, external_id) or NoSecret()
            case Effect.PUBLISH:
                return self._publish(binding)
            case Effect.COPY if binding.takeover and binding.takeover.credentials_from:
                source = self._services.inputs.read(
                    binding.key.namespace, binding.takeover.credentials_from, fresh=True
                )
                kept = store.keep(binding, external_id, source.values)
                return Setback(credentials.NOT_KEPT[kept]) if isinstance(kept, Custody) else kept
            case Effect.CLEAR:
                store.clear(binding)
            case _:
                store.destroy(binding)
        return Done()

    def _publish(self, binding: Binding) -> Outcome:
        spec, namespace = binding.spec, binding.key.namespace
        self._services.credentials.revoke(binding)
        names = [step.add_from.secret for step in spec.secret_transforms if step.add_from]
        inputs = {name: self._services.inputs.read(namespace, name, fresh=True).values for name in names}
        try:
            where = self._services.credentials.publish(
                binding, self._op.address.id, lambda kept: transforms.transform(kept, spec.secret_transforms, inputs)
            )
        except transforms.TransformError as error:
            return Invalid(Note(Reason.TRANSFORM_FAILED, jsontext.printable(f"secretTransforms: {error}.", 1000)))
        except TooLargeError:
            return Invalid(Note(Reason.TRANSFORM_FAILED, "secretTransforms: the result is over 64 KiB."))
        if where is None or where.secret_arn is None:
            return NoSecret()
        return Published(
            secret_arn=where.secret_arn,
            original_arn=where.original_arn,
            transforms_digest=credentials.transforms_digest(spec),
            readers=tuple(spec.readers),
        )


def _invalid(why: str) -> Invalid:
    message = jsontext.printable(f"The parameters are not valid: {why}. Correct them, then retry.", 2000)
    return Invalid(Note(Reason.INVALID_PARAMETERS, message))
