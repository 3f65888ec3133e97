"""Validates a spec, and builds the new or edited record from it."""

import ssl
from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from osb_platform.api import inheritance, parameter_rules, quotas, sharing
from osb_platform.api.context import Api, ApiRequest
from osb_platform.api.inputs import EditQuery, check_parameters, check_size, read_body
from osb_platform.api.marketplace import Marketplace
from osb_platform.api.problems import ProblemError, invalid, validated
from osb_platform.broker.guard import RefusedAddressError
from osb_platform.catalog import resets, schemas
from osb_platform.catalog.parameters import defaults_for, differing, for_update, overlay
from osb_platform.lifecycle.edits import intents, timers
from osb_platform.lifecycle.operations.requests import parameters_digest
from osb_platform.model import limits
from osb_platform.model.catalog import Plan
from osb_platform.model.names import BUILT_IN, Key, Kind, ProblemCode
from osb_platform.model.operation import Create, Deprovision, Unbind, Update
from osb_platform.model.record import Broker, Caller, Record
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.model.specs import BindingSpec, BrokerSpec, InstanceSpec, JsonObject, ResourceSpec, declared
from osb_platform.store import transforms
from osb_platform.store.records import Change, unchanged
from osb_platform.support import hints, jsontext
from osb_platform.support.function_arns import names_function
from osb_platform.support.parameter_defaults import create_only
from osb_platform.support.scalars import Schema

Spec = BrokerSpec | InstanceSpec | BindingSpec


def envelope(api: Api, key: Key, caller: Caller) -> dict[str, Any]:
    """Return the fields that every new record starts with."""
    return {"key": key, "uid": api.runtime.random_id(), "created_at": api.runtime.now(), "caller": caller}


def check_limits(spec: Spec) -> None:
    if isinstance(spec, ResourceSpec):
        check_parameters("spec.parameters", spec.parameters)
        if len(set(spec.parameters_from)) < len(spec.parameters_from):
            raise invalid("spec.parametersFrom", "names a secret twice")
    else:
        check_size("spec.context", spec.context, limits.CONTEXT)
        for glob, parameters in spec.default_parameters.items():
            check_parameters(f"spec.defaultParameters.{glob}", parameters)
    check_size("spec", spec.model_dump(), limits.SPEC)


def create(api: Api, request: ApiRequest[EditQuery], spec: Spec) -> Change[Any]:
    key, caller = request.key, request.caller
    if isinstance(spec, BrokerSpec):
        if key.name == BUILT_IN.name:
            raise invalid("metadata.name", f"{key.name} is the platform's own broker; choose another name")
        _check_broker(api, key, spec)
        return Change(before=None, after=Broker(**envelope(api, key, caller), spec=spec))
    if isinstance(spec, BindingSpec):
        return _bind(api, key, spec, caller, _assumed_instance(api, request, spec))
    change = _provision(api, key, spec, caller)
    started = timers.restart_time_to_live(replace(change.after, created_at=request.at), caller, request.at)
    return replace(change, after=started)


def _bind(api: Api, key: Key, spec: BindingSpec, caller: Caller, assumed: Instance | None) -> Change[Binding]:
    change = _binding_to(api, key, spec, caller, assumed) if assumed else new_binding(api, key, spec, caller)
    assert change.instance is not None
    _check_bind(api, key, spec, change.instance)
    return change


def _assumed_instance(api: Api, request: ApiRequest[EditQuery], binding: BindingSpec) -> Instance | None:
    """Build an instance from `instanceSpec`, so that a binding can be checked before its instance is created."""
    namespace, text = request.key.namespace, request.query.instance_spec
    if text is None:
        return None
    if not request.query.dry_run or binding.instance_namespace not in (None, namespace):
        raise invalid("instanceSpec", "is only for the dry run of a binding to an instance in its own namespace")
    spec = validated(InstanceSpec, read_body(text.encode(errors="surrogatepass")))
    broker, plan = _chosen_plan(Marketplace(api, namespace), spec)
    return new_instance(api, Key(Kind.INSTANCE, namespace, binding.instance), spec, request.caller, broker, plan).after


def _chosen_plan(market: Marketplace, spec: InstanceSpec) -> tuple[Broker, Plan]:
    offering = market.offering(spec.offering, spec.broker)
    plan, broker = market.plan(offering.broker, offering.id, spec.plan), market.broker(offering.broker)
    assert broker is not None
    return broker, plan


def _check_bind(api: Api, key: Key, spec: BindingSpec, instance: Instance) -> None:
    plan = api.applied_plan(instance)
    if instance.key.namespace != key.namespace:
        sharing.check_guest_bind(api, instance, key.namespace)
    if not plan.bindable:
        raise invalid("spec.instance", f"its plan {plan.path} is not bindable")
    _check_schema(api, plan, plan.bind_schema, spec, spec.parameters)


def _provision(api: Api, key: Key, spec: InstanceSpec, caller: Caller) -> Change[Instance]:
    market = Marketplace(api, key.namespace)
    broker, plan = _chosen_plan(market, spec)
    change = new_instance(api, key, spec, caller, broker, plan)
    defaults = defaults_for(broker.spec.default_parameters, plan)
    instance = replace(change.after, defaults=defaults, inherited=inheritance.inherited(api, key, broker))
    _check_provision(api, instance, plan)
    sharing.check_share(api, instance, [])
    guards = [*change.guards, *quotas.admit_to_plan(api, key.namespace, plan, market.policy)]
    most = None if plan.is_self_test else market.policy.max_instances
    return replace(change, after=instance, guards=guards, most_instances=most)


def new_instance(
    api: Api, key: Key, spec: InstanceSpec, caller: Caller, broker: Broker, plan: Plan
) -> Change[Instance]:
    """Build the change that creates an instance. The write is conditional on the broker not being deleted meanwhile."""
    parameter_rules.refuse_plain_secrets(plan, spec)
    fields = envelope(api, key, caller)
    instance = Instance(**fields, spec=spec, broker=broker.key, offering_id=plan.offering_id, plan_id=plan.id)
    return Change(before=None, after=instance, guards=[unchanged(broker)])


def new_binding(api: Api, key: Key, spec: BindingSpec, caller: Caller) -> Change[Binding]:
    if spec.instance_namespace in (None, key.namespace):
        instance = _own_instance(api, key.namespace, spec.instance)
    else:
        instance = sharing.shared_instance(api, str(spec.instance_namespace), spec.instance, key.namespace)
    return _binding_to(api, key, spec, caller, instance)


def _binding_to(api: Api, key: Key, spec: BindingSpec, caller: Caller, instance: Instance) -> Change[Binding]:
    intents.require_staying(instance, key.namespace)
    if len(instance.roster) >= limits.BINDINGS_PER_INSTANCE:
        raise ProblemError(
            ProblemCode.LIMIT_REACHED,
            f"{instance.key} has {limits.BINDINGS_PER_INSTANCE:,} bindings, which is the limit",
        )
    _check_transforms(spec)
    binding = Binding(**envelope(api, key, caller), spec=spec, broker=instance.broker, offering_id=instance.offering_id)
    return Change(before=None, after=binding, instance=instance)


def _own_instance(api: Api, namespace: str, name: str) -> Instance:
    if instance := api.records.find(Instance, Key(Kind.INSTANCE, namespace, name)):
        return instance
    others = islice(api.records.listed(Kind.INSTANCE, namespace, after="", batch=200), 200)
    hint = hints.choices(name, (other.key.name for other in others if isinstance(other, Record)))
    raise invalid("spec.instance", f"namespace {namespace} has no instance {name}{hint}")


def edit(
    api: Api, request: ApiRequest[EditQuery], record: Record, spec: Spec, returned: Plan | None = None
) -> Change[Any]:
    """Validate an edit and build its change. For an instance, `returned` is the result of `returned_plan`."""
    if isinstance(record, Broker) and isinstance(spec, BrokerSpec):
        _check_broker(api, record.key, spec)
        url = spec.url if request.query.confirm and record.verified_url else record.verified_url
        return Change(
            before=record, after=replace(intents.next_generation(record, request.caller), spec=spec, verified_url=url)
        )
    assert isinstance(record, Resource)
    assert isinstance(spec, ResourceSpec)
    record = intents.without_old_refusal(record)
    intents.check_edit(record, spec, confirm=request.query.confirm)
    if isinstance(record, Instance) and isinstance(spec, InstanceSpec):
        return _edit_instance(api, request, record, spec, returned)
    instance = api.instance_of(record)
    assert instance is not None
    assert isinstance(record, Binding)
    assert isinstance(spec, BindingSpec)
    _check_binding_edit(api, record, spec, instance)
    return Change(
        before=record, after=replace(intents.next_generation(record, request.caller), spec=spec), instance=instance
    )


def _edit_instance(
    api: Api, request: ApiRequest[EditQuery], old: Instance, spec: InstanceSpec, returned: Plan | None
) -> Change[Instance]:
    caller, plan = request.caller, api.catalogs.plan_in_use(old.broker, old.offering_id, old.plan_id)
    synonyms = {"offering": (plan.offering, old.offering_id), "broker": (None, old.broker.name)}
    _require_immutable_fields_kept(old, spec, synonyms)
    parameter_rules.refuse_plain_secrets(plan, spec, old)
    if _for_the_broker(old.spec) == _for_the_broker(spec) and not returned:
        new = replace(intents.local_edit(old, caller), spec=spec)
    else:
        new = replace(intents.next_generation(old, caller), spec=spec)
        new = _edited_instance(api, old, new, returned or plan, confirm=request.query.confirm)
    if spec.ttl_seconds != old.spec.ttl_seconds:
        new = timers.restart_time_to_live(new, caller, request.at)
    sharing.check_share(api, new, old.spec.shared_with)
    new = intents.unshare(old, replace(new, unbound_by_cascade=()), cascade=request.query.cascade)
    return _within_quota(api, old, new)


def returned_plan(api: Api, instance: Instance, spec: InstanceSpec, *, named: bool = False) -> Plan | None:
    """Find a plan that has taken over the name of the instance's plan, after that plan left the catalog.

    To the broker it is a different plan. An instance that exists on the old plan moves only if the request has `named`
    the plan.
    """
    if spec.plan not in (None, instance.spec.plan) or spec.disabled or instance.adoption or instance.deletion:
        return None
    old = api.catalogs.plan_in_use(instance.broker, instance.offering_id, instance.plan_id)
    if not old.removed or (_stays_at_broker(instance, spec) == old.id and not named):
        return None
    name = spec.plan or old.name
    if not any(plan.name == name and not plan.removed for plan in api.catalogs.plans(old.broker, old.offering_id)):
        return None
    return Marketplace(api, instance.key.namespace).plan(old.broker, old.offering_id, name)


def on_returned_plan(api: Api, old: Instance, retried: Instance) -> Change[Instance]:
    """Move a retried instance to the returned plan, if there is one. A retry on the removed plan would fail again."""
    returned = returned_plan(api, old, old.spec)
    return _within_quota(
        api, old, _edited_instance(api, old, retried, returned, confirm=False) if returned else retried
    )


def _within_quota(api: Api, old: Instance, new: Instance) -> Change[Instance]:
    if new.plan_id == old.plan_id:
        return Change(before=old, after=new)
    plan = api.catalogs.plan_in_use(old.broker, old.offering_id, new.plan_id)
    namespace = old.key.namespace
    guards = quotas.admit_to_plan(api, namespace, plan, api.policies.governing(namespace), moving=old)
    return Change(before=old, after=new, guards=guards)


def _for_the_broker(spec: InstanceSpec) -> str:
    sent = {field.attribute for field in declared(InstanceSpec).values() if field.sent_to_broker}
    return jsontext.digest(spec.model_dump(include=sent))


def _require_immutable_fields_kept(old: Resource, spec: ResourceSpec, synonyms: Mapping[str, Container[Any]]) -> None:
    """Refuse a change to an immutable field.

    `synonyms` gives, for some fields, other ways to write the current value.
    """
    for field in (field for field in declared(type(spec)).values() if field.immutable):
        value = getattr(spec, field.attribute)
        if value != getattr(old.spec, field.attribute) and value not in synonyms.get(field.name, ()):
            why = f"is immutable; create another {old.key.kind.lower()}"
            raise invalid(f"spec.{field.name}", why, ProblemCode.IMMUTABLE_FIELD)


def _check_broker(api: Api, key: Key, spec: BrokerSpec) -> None:
    if key.namespace and not api.policies.governing(key.namespace).allow_brokers:
        raise ProblemError(
            ProblemCode.BROKERS_NOT_ALLOWED,
            f"namespace {key.namespace} may not register brokers; its policy needs allowBrokers",
        )
    if key.namespace and spec.namespaces is not None:
        raise invalid(
            "spec.namespaces", "is only for global brokers; a namespace's broker is visible only to that namespace"
        )
    try:
        if names_function(spec.url):
            api.guard.check_function(spec.url, is_global=not key.namespace)
        else:
            api.guard.check_url(spec.url)
    except RefusedAddressError as error:
        raise invalid("spec.url", str(error)) from None
    if "?" in spec.url or "#" in spec.url:
        raise invalid("spec.url", "must not have a query or a fragment")
    if names_function(spec.url) and (spec.tls.client_cert_secret or spec.tls.insecure_skip_verify):
        raise invalid("spec.tls", "clientCertSecret and insecureSkipVerify do not apply to a lambda: URL; remove them")
    if bundle := spec.tls.ca_bundle:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(
                cadata=bundle.encode("ascii", "ignore").decode()
            )
        except (ssl.SSLError, ValueError):
            raise invalid("spec.tls.caBundle", "holds no PEM certificate (-----BEGIN CERTIFICATE-----)") from None


def _check_provision(api: Api, instance: Instance, plan: Plan) -> None:
    parameters = overlay(instance.defaults, instance.spec.parameters)
    check_parameters("spec.parameters", parameters, "with the broker's defaultParameters")
    _check_schema(api, plan, plan.provision_schema, instance.spec, parameters)


def _check_update(api: Api, old: Instance, spec: InstanceSpec, plan: Plan) -> None:
    """Check an edit against the update schema.

    Only the parameters that the update must send are checked, because the spec also has some that only a provision may
    set. While an operation is in progress, those are the parameters that differ whatever its result. The worker checks
    the rest later.
    """
    op = old.operation
    bases = [old.current.parameters] if old.current else []
    bases += [op.request.parameters] if isinstance(op, Create | Update) and not op.idle else []
    known = [old.spec.parameters if base is None else base for base in bases]
    wanted = overlay(resets.for_removed(known[-1], spec.parameters, plan, old.defaults).values, spec.parameters)
    if changes := set(wanted).intersection(*(differing(base, wanted) for base in known)):
        parameters = for_update(changes, wanted, old.defaults, plan.update_schema)
        fixed = create_only(Schema.of(plan.provision_schema), Schema.of(plan.update_schema))
        _check_schema(api, plan, plan.update_schema, spec, parameters, fixed)


def _check_schema(
    api: Api,
    plan: Plan,
    schema: JsonObject | None,
    spec: ResourceSpec,
    parameters: JsonObject,
    fixed: Collection[str] = (),
) -> None:
    """Check parameters against a schema. The API cannot read `parametersFrom`, so the worker completes the check."""
    violations = schemas.violations(schema, parameters, partial=bool(spec.parameters_from), create_only=fixed)
    if violations and api.existing(Broker, plan.broker).spec.check_schemas:
        detail = "; ".join(f"spec.{schemas.line(each)}" for each in violations)
        raise ProblemError(ProblemCode.SCHEMA_VIOLATION, detail, [each.under("spec") for each in violations])


def _check_transforms(spec: BindingSpec) -> None:
    for index, step in enumerate(spec.secret_transforms):
        try:
            if step.add and step.add.path:
                transforms.check_path(step.add.path)
        except transforms.TransformError as error:
            raise invalid(f"spec.secretTransforms[{index}].add.path", str(error)) from None


def _stays_at_broker(record: Resource, spec: ResourceSpec) -> str | None:
    """Return the plan id of the existing resource that the edit will be applied to, or None if it is for a future
    create.
    """
    op, current = record.operation, record.current
    if spec.disabled or (isinstance(op, Deprovision | Unbind) and not op.idle):
        return None
    if isinstance(op, Update) and not op.idle:
        return str(op.request.body["plan_id"])
    if current:
        return current.address.plan_id
    return op.address.plan_id if isinstance(op, Create) and not op.idle else None


def _check_binding_edit(api: Api, old: Binding, spec: BindingSpec, instance: Instance) -> None:
    intents.require_staying(instance, old.key.namespace)
    home = instance.key.namespace
    _require_immutable_fields_kept(old, spec, {"instanceNamespace": (home,) if old.is_guest else (home, None)})
    _check_transforms(spec)
    op, wanted = old.operation, parameters_digest(spec)
    sent = old.current or (op.request if isinstance(op, Create) else None)
    if sent and sent.parameters_digest != wanted and _stays_at_broker(old, spec):
        way_out = "wait until it is Disabled" if old.spec.disabled else "create another binding, or disable it first"
        raise invalid(
            "spec.parameters",
            f"is immutable while the binding exists at the broker; {way_out}",
            ProblemCode.IMMUTABLE_FIELD,
        )
    plan = api.applied_plan(instance)
    if old.spec.disabled and not spec.disabled and not _stays_at_broker(old, spec):
        _check_bind(api, old.key, spec, instance)
    elif wanted != parameters_digest(old.spec):
        _check_schema(api, plan, plan.bind_schema, spec, spec.parameters)


def _edited_instance(api: Api, old: Instance, new: Instance, plan: Plan, *, confirm: bool) -> Instance:
    spec, market = new.spec, Marketplace(api, old.key.namespace)
    if spec.plan not in (None, old.spec.plan):
        reported = old.current.reported_plan_id if old.current else None
        plan = market.plan(
            old.broker, old.offering_id, spec.plan, keep=(old.plan_id, old.applied_plan_id, *filter(None, [reported]))
        )
    moved, enabled = plan.id != old.plan_id, old.spec.disabled and not spec.disabled
    new = intents.settle_drift(old, replace(new, plan_id=plan.id), confirm=confirm)
    live_plan_id = _stays_at_broker(new, spec)
    retuned = parameters_digest(spec) != parameters_digest(old.spec)
    if live_plan_id:
        if (moved or enabled) and plan.id not in (live_plan_id, new.applied_plan_id):
            _require_updateable(api.catalogs.plan_in_use(old.broker, old.offering_id, live_plan_id))
        if retuned:
            _check_update(api, old, spec, plan)
            new = parameter_rules.check_removals(api, old, new, plan, confirm=confirm)
        return new
    broker = market.broker(old.broker)
    if enabled:  # a new create needs a broker and a plan that may still be used
        if broker is None:
            raise invalid("spec.disabled", f"namespace {old.key.namespace} no longer sees the broker {old.broker.name}")
        market.plan(old.broker, old.offering_id, plan.id)
    if enabled and broker:
        new = replace(new, inherited=inheritance.inherited(api, old.key, broker))
    if moved and broker:
        new = replace(new, defaults=defaults_for(broker.spec.default_parameters, plan))
    if (moved or retuned or enabled) and not old.adoption:
        _check_provision(api, new, plan)
    return new


def _require_updateable(plan: Plan) -> None:
    if not plan.plan_updateable:
        cause = f"cannot change, because the current plan {plan.path} is not plan_updateable"
        raise invalid("spec.plan", f"{cause}; provision another instance on the new plan")
