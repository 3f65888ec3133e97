"""Converts records to the API's views."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from osb_platform.api.context import Api
from osb_platform.lifecycle import kinds, pacing
from osb_platform.lifecycle.edits import cascade, timers
from osb_platform.lifecycle.gate import health
from osb_platform.lifecycle.operations import drift, requests, retiring, roster
from osb_platform.lifecycle.reporting import attention, status
from osb_platform.lifecycle.secrets import revocation, secret
from osb_platform.model import views
from osb_platform.model.catalog import Offering, Plan
from osb_platform.model.external import Cause, Details, OsbContext, Retiring
from osb_platform.model.names import BUILT_IN, Key, Phase, guest_of
from osb_platform.model.operation import Create, Mutation, Operation, Retire
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Condition, Record
from osb_platform.model.resource import Binding, Instance, Resource, SecretState
from osb_platform.model.steps import Poll
from osb_platform.store import gate
from osb_platform.store.credentials import version_of
from osb_platform.store.formats import UnreadableItemError
from osb_platform.support import parameter_defaults, secret_paths
from osb_platform.support.scalars import Schema

_OUTDATED = Condition(Reason.ACCEPTED, "Its instance has been updated, and the secret will be updated shortly.")


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC)


def _time_or_none(seconds: float | None) -> datetime | None:
    return None if seconds is None else _time(seconds)


class Presenter:
    """Serves one request, during which it reads each plan only once."""

    def __init__(self, api: Api) -> None:
        self._now = api.runtime.now()
        self._records = api.records
        self._instances: dict[Key, Record | None] = {}
        self._offering = cache(api.catalogs.offering)
        self._plan = cache(api.catalogs.plan_in_use)
        self._instance_at = cache(partial(api.records.find, Instance))
        self._waiting = cache(partial(gate.waiting, api.table))

    def read_ahead(self, records: Iterable[object]) -> None:
        """Read the instances of some bindings in one call. Other instances are dropped, to bound the memory used."""
        keys = {each.instance_key for each in records if isinstance(each, Binding)}
        found = {each.key: each for each in self._records.find_many(keys - self._instances.keys())}
        self._instances = {key: self._instances.get(key) or found.get(key) for key in keys}

    def _instance_of(self, binding: Binding) -> Instance | None:
        """Return a binding's instance, or None if it is unreadable.

        That must not stop an application getting its credentials.
        """
        if binding.instance_key not in self._instances:
            self.read_ahead([binding])
        instance = self._instances[binding.instance_key]
        return instance if isinstance(instance, Instance) else None

    def plan_of(self, record: Resource) -> Plan | None:
        """Return the applied plan, or else the requested one. A binding has its instance's current plan."""
        instance = (
            (self._instance_of(record) or self._instance_at(record.instance_key))
            if isinstance(record, Binding)
            else record
        )
        return (
            self._plan(record.broker, record.offering_id, instance.applied_plan_id)
            if isinstance(instance, Instance)
            else None
        )

    def upgrade_available(self, record: Record) -> bool:
        plan = self.plan_of(record) if isinstance(record, Instance) and record.current else None
        return isinstance(record, Instance) and plan is not None and requests.upgrade_available(record, plan)

    def attention(self, record: Record) -> attention.Attention | None:
        plan = self.plan_of(record) if isinstance(record, Instance) and record.current else None
        return attention.of(record, plan, self._now)

    def _status(self, record: Record) -> dict[str, Any]:
        note, trouble = health.shown(record), self.attention(record)
        return {
            "phase": record.phase,
            "observed_generation": record.observed_generation,
            "reason": note.reason,
            "message": note.message,
            "attention": trouble and trouble.message,
            "attention_cause": trouble and trouble.cause,
        }

    def document(self, record: Record) -> views.Document:
        metadata = views.Metadata(
            name=record.key.name,
            namespace=record.key.namespace or None,
            uid=record.uid,
            generation=record.generation,
            labels=record.labels,
            created_at=_time(record.created_at),
            deleted_at=_time(record.deletion.at) if record.deletion else None,
            owner=record.owner,
        )
        if isinstance(record, Instance):
            record = timers.spend_if_protected(record, self._now)
            return views.InstanceView(metadata=metadata, spec=record.spec, status=self._instance(record))
        if isinstance(record, Binding):
            return views.BindingView(metadata=metadata, spec=record.spec, status=self._binding(record))
        assert isinstance(record, Broker)
        state = views.BrokerStatus(
            **self._status(record),
            usable=record.synced_at is not None and record.deletion is None,
            offerings=record.offerings,
            plans=record.plans,
            warnings=list(record.warnings),
            synced_at=_time_or_none(record.synced_at),
            health=record.health,
            health_since=_time_or_none(record.health_since),
            last_error=health.last_error(record),
            last_error_reason=record.last_failure,
            waiting=self._waiting(record.key.namespace)[record.key],
        )
        return views.BrokerView(metadata=metadata, spec=record.spec, status=state)

    def _instance(self, record: Instance) -> views.InstanceStatus:
        current, origin, details = record.current, _origin(record), _details(record)
        plan = self.plan_of(record) if current else None
        return views.InstanceStatus(
            **self._resource(record),
            plan=plan.name if plan else None,
            plan_id=plan.id if plan else None,
            service_id=record.offering_id,
            organization_guid=origin.organization_guid if origin else None,
            space_guid=origin.space_guid if origin else None,
            dashboard_url=details.dashboard_url,
            metadata=details.metadata,
            maintenance_version=current.maintenance_version if current else None,
            upgrade_available=self.upgrade_available(record),
            bindings=len(record.roster),
            delete_at=self._delete_at(record),
            recoverable_until=self._delete_at(record) if record.recovery_window and not record.deletion else None,
            guests=dict(sorted(roster.guests(record).items())),
            abandoned_bindings=[
                views.AbandonedBindingView(namespace=each.namespace, external_id=each.id, abandoned_at=_time(each.at))
                for each in (current.abandoned if current else ())
            ],
            refused_guests=sorted({guest_of(name) for name in roster.refusing(record)}),
            default_parameters=_shown_defaults(record.defaults, self.plan_of(record) if record.defaults else None),
        )

    def _delete_at(self, instance: Instance) -> datetime | None:
        return _time_or_none(timers.spend_if_protected(instance, self._now).delete_at)

    def shared(self, record: Instance) -> views.SharedInstanceView:
        key, plan = record.key, self._plan(record.broker, record.offering_id, record.applied_plan_id)
        return views.SharedInstanceView(
            namespace=key.namespace,
            name=key.name,
            offering=plan.offering,
            plan=plan.name,
            phase=record.phase,
            usable=record.usable,
            delete_at=self._delete_at(record),
        )

    def _binding(self, record: Binding) -> views.BindingStatus:
        details, arn, instance, plan = _details(record), record.secret.arn, self._instance_of(record), None
        offered = self._offering(record.broker, record.offering_id)
        with suppress(UnreadableItemError):
            plan = self.plan_of(record) if instance else None
        # A binding learns of its instance's update a moment later. Until then, a client must not see it as finished.
        unaware = instance and record.phase in (Phase.READY, Phase.FAILED) and cascade.is_behind(record, instance)
        current, original_arn = record.current, record.secret.original_arn if record.spec.reshapes else None
        marked = revocation.mark_due(record, self._now)
        return views.BindingStatus(
            **self._resource(replace(record, phase=Phase.UPDATING, note=_OUTDATED) if unaware else record),
            secret_arn=arn,
            secret_name=arn and record.secret_name(secret_paths.prefix_in(arn, record.key.namespace)),
            secret_version=record.secret.version if record.secret.state is SecretState.DELIVERED else None,
            original_secret_arn=original_arn,
            original_secret_version=version_of(current.address.id)
            if original_arn and current and current.stored
            else None,
            offering=offered.name if offered else (instance.spec.offering if instance else None),
            plan=plan.name if plan else None,
            tags=list(offered.tags) if offered else [],
            instance_external_id=external_id(instance) if instance else None,
            credentials_transformed=bool(record.current and record.current.transformed_by),
            kubernetes_secret=record.kubernetes_secret,
            delete_at=self._delete_at(instance) if instance else None,
            endpoints=list(details.endpoints),
            expires_at=_time_or_none(details.expires_at),
            renew_before=_time_or_none(details.renew_before),
            previous=[_predecessor(record, entry) for entry in revocation.predecessors(marked)],
            password_repeated=secret.repeats_password(record),
        )

    def _resource(self, record: Resource) -> dict[str, Any]:
        origin, expires_at = _origin(record), kinds.of(record).expiry(record)
        return {
            **self._status(record),
            "usable": record.usable and (expires_at is None or expires_at > self._now),
            "external_id": external_id(record),
            "broker": record.broker.name,
            "broker_namespace": _namespace_of(record.broker),
            "context": origin.context if origin else None,
            "adopted_id": record.adopted_id,
            "app_guid": origin.app_guid if origin else None,
            "check_error": record.check_warning,
            "drift": _drift(record),
            "warnings": list(
                status.warnings(record, lambda plan_id: self._plan(record.broker, record.offering_id, plan_id).name)
            ),
            "operation": self._operation(record, record.operation) if record.operation else None,
            "retiring": [entry.address.id for entry in record.retiring],
        }

    def _operation(self, record: Resource, op: Operation) -> views.OperationView:
        step, finish = op.step, None
        if isinstance(step, Poll) and (
            expected := pacing.expected_duration(self._now - step.accepted_at, step.durations)
        ):
            finish = _time(step.accepted_at + expected)
        return views.OperationView(
            type=_verb(record, op),
            step=step.name,
            started_at=_time(op.started_at),
            attempts=op.attempts if isinstance(op, Mutation) else 0,
            next_attempt_at=_time(op.next_at) if op.next_at > self._now else None,
            last_http_status=op.http_status,
            request_id=op.request_id,
            blocked_by=record.blocked_by,
            expected_finish_at=finish,
            deadline=_time_or_none(op.deadline),
        )


def _drift(record: Resource) -> str | None:
    found = (record.drift, drift.OVERWRITTEN if isinstance(record, Binding) and record.secret.overwritten else None)
    return " ".join(filter(None, found)) or None


def counted_phase(record: Record) -> str:
    """Return the name under which a page's `phases` counts a record."""
    if record.phase.is_settled and not record.settled:
        return Phase.DELETING if record.deletion else Phase.PENDING
    has_drifted = record.phase is Phase.READY and isinstance(record, Resource) and _drift(record)
    return "Drifted" if has_drifted else record.phase


def _predecessor(record: Binding, entry: Retiring) -> views.Predecessor:
    """Build a predecessor's view.

    Format 2 did not store when one became due, so the first failed unbind stands in for that time.
    """
    due = revocation.is_due(entry)
    return views.Predecessor(
        external_id=entry.address.id,
        retire_at=_time_or_none((entry.due_since or record.clearing_since) if due else entry.not_before),
        revoking=due,
        error=entry.note.message if entry.note else None,
    )


def _verb(record: Resource, op: Operation) -> str:
    mitigating = isinstance(op, Retire) and retiring.find(record, op.address).cause is not Cause.ROTATED
    return "mitigate" if mitigating else op.type.partition(" ")[0]


def _making(record: Resource) -> Create | None:
    op = record.operation
    return op if isinstance(op, Create) and op.attempts else None


def external_id(record: Resource) -> str | None:
    if record.current:
        return record.current.address.id
    if op := _making(record):
        return op.address.id
    held = (entry.address.id for entry in record.retiring if entry.cause is Cause.HELD)
    return record.adoption.external_id if record.adoption else next(held, None)


def _origin(record: Resource) -> OsbContext | None:
    op = _making(record)
    return record.current.origin if record.current else op.request.origin if op else None


def _details(record: Resource) -> Details:
    op = _making(record)
    return record.current.details if record.current else op.details if op else Details()


def _namespace_of(broker: Key) -> str | None:
    return None if broker == BUILT_IN else broker.namespace or None


def broker_health(broker: Broker) -> views.BrokerHealthView:
    return views.BrokerHealthView(
        name=broker.key.name,
        namespace=_namespace_of(broker.key),
        health=broker.health,
        health_since=_time_or_none(broker.health_since),
        last_error=health.last_error(broker),
        paused=broker.spec.paused,
    )


def offering(entry: Offering) -> views.OfferingView:
    return views.OfferingView(
        broker=entry.broker.name,
        broker_namespace=_namespace_of(entry.broker),
        name=entry.name,
        id=entry.id,
        description=entry.description,
        tags=list(entry.tags),
        requires=list(entry.requires),
        bindable=entry.bindable,
        instances_retrievable=entry.instances_retrievable,
        bindings_retrievable=entry.bindings_retrievable,
        metadata=entry.metadata,
        removed=entry.removed,
    )


def _shown_defaults(defaults: dict[str, Any], entry: Plan | None) -> dict[str, Any]:
    if not (defaults and entry):
        return {}
    return parameter_defaults.for_namespaces(defaults, Schema.of(entry.provision_schema, entry.update_schema))


def plan(entry: Plan, defaults: dict[str, Any]) -> views.PlanView:
    return views.PlanView(
        broker=entry.broker.name,
        broker_namespace=_namespace_of(entry.broker),
        offering=entry.offering,
        offering_id=entry.offering_id,
        name=entry.name,
        id=entry.id,
        description=entry.description,
        free=entry.free,
        bindable=entry.bindable,
        plan_updateable=entry.plan_updateable,
        binding_rotatable=entry.binding_rotatable,
        maintenance_version=entry.maintenance_version,
        maintenance_description=entry.maintenance_description,
        metadata=entry.metadata,
        schemas=views.Schemas(provision=entry.provision_schema, update=entry.update_schema, bind=entry.bind_schema),
        default_parameters=_shown_defaults(defaults, entry),
        broken_schemas=entry.broken_schemas,
        removed=entry.removed,
    )
