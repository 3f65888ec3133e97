"""The bodies of provision, update and bind requests, and the last check of their parameters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from osb_platform.catalog import schemas
from osb_platform.catalog.parameters import DuplicateKeyError, overlay, secret_parameters
from osb_platform.lifecycle.context import ReconcileContext
from osb_platform.lifecycle.outcomes import Invalid
from osb_platform.model import limits
from osb_platform.model.catalog import Plan
from osb_platform.model.external import ExternalRef, ExternalResource, InputSecret, OsbContext
from osb_platform.model.names import Key
from osb_platform.model.operation import FrozenRequest
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.model.resource import Binding, Instance, PendingAdoption, Resource
from osb_platform.model.specs import JsonObject, ResourceSpec
from osb_platform.protocol import profiles
from osb_platform.support import jsontext
from osb_platform.support.jsontext import digest

R = TypeVar("R", bound=Resource)

_SENT_INPUTS = 32
"""How many sent input secrets a record remembers. Each costs a read of Secrets Manager when a message is redacted."""


def with_sent_inputs(record: R, inputs: tuple[InputSecret, ...]) -> R:
    """Remember a request's input secrets. Whatever the outcome, the broker may have seen them and may quote them.

    The oldest make room, but half of the places are reserved for secrets whose values were left at the broker.
    """
    earlier = [each for each in record.sent_inputs if each not in inputs]
    forgotten = record.current.forgotten if record.current else ()
    left = [each for each in earlier if each.has_any(forgotten)][-_SENT_INPUTS // 2 :]
    others = (*(each for each in earlier if each not in left), *inputs)
    return replace(record, sent_inputs=(*left, *others[len(left) - _SENT_INPUTS :]))


def parameters_digest(spec: ResourceSpec) -> str:
    return digest([spec.parameters, spec.parameters_from])


def address(external_id: str, ctx: ReconcileContext) -> ExternalRef:
    """Return the reference for a new id.

    A bind may be asynchronous only if a GET can fetch its credentials afterwards.
    """
    offered = ctx.instance is None or (ctx.plan.bindings_retrievable and ctx.broker.async_bindings)
    return ExternalRef(id=external_id, plan_id=ctx.plan.id, asynchronous=offered)


def provision(instance: Instance, ctx: ReconcileContext) -> FrozenRequest:
    osb, version = _osb_context(instance, ctx), ctx.plan.maintenance_version
    body: JsonObject = {"organization_guid": osb.organization_guid, "space_guid": osb.space_guid}
    body |= {"maintenance_info": {"version": version}} if version else {}
    request = _create(
        instance, osb, body, overlay(instance.defaults, instance.spec.parameters), instance.spec.parameters_from
    )
    return replace(request, parameters=instance.spec.parameters, maintenance_version=version)


def bind(binding: Binding, ctx: ReconcileContext) -> FrozenRequest:
    """Build a bind request.

    As in Cloud Foundry, the context describes the instance's owner, and `bind_resource` a guest. Brokers
    authorize by `bind_resource.namespace`, so it comes from the binding's key, which no spec or adoption can set.
    """
    osb = _osb_context(binding, ctx)
    guest = profiles.origin(binding.key, ctx.broker, ctx.deployment) if binding.is_guest else None
    app = (guest or osb).app_guid or profiles.guid((guest or osb).space_guid, binding.key.name)
    body: JsonObject = {"app_guid": app, "bind_resource": {"app_guid": app}}
    platform = osb.context.get("platform")
    if guest or platform == "cloudfoundry":
        body["bind_resource"]["space_guid"] = (guest or osb).space_guid
    if platform == "aws":
        body["bind_resource"]["namespace"] = binding.key.namespace
    if platform == "kubernetes":  # Service Catalog names the instance in a bind too
        parent = ctx.instance and ctx.instance.current
        name = parent.origin.context.get("instance_name") if parent else None
        body["context"] = {"instance_name": name or binding.spec.instance} | osb.context
    if replaced := predecessor(binding, ctx):
        return _create(binding, osb, body | {"predecessor_binding_id": replaced}, {}, [])
    return _create(binding, osb, body, binding.spec.parameters, binding.spec.parameters_from)


def _create(
    record: Resource, osb: OsbContext, own: JsonObject, parameters: JsonObject, secrets: list[str]
) -> FrozenRequest:
    """Build the common part of a create.

    The worker adds `plan_id` and the secret parameters when it sends the request.
    """
    body = {"service_id": record.offering_id, "context": osb.context, **own}
    body |= {"parameters": parameters} if parameters or secrets else {}
    inputs = tuple(map(InputSecret, secrets))
    return FrozenRequest(body=body, parameters_digest=parameters_digest(record.spec), origin=osb, inputs=inputs)


def _osb_context(record: Resource, ctx: ReconcileContext) -> OsbContext:
    """Return the context to send.

    An adopted resource keeps its original context, as do the bindings of an adopted instance.
    """
    if record.current and record.current.origin.adopted:
        return record.current.origin
    if isinstance(record, Instance) and record.inherited:
        return record.inherited
    parent = ctx.instance.current if ctx.instance else None
    if parent and parent.origin.adopted:
        context = {key: value for key, value in parent.origin.context.items() if key != "instance_name"}
        return replace(parent.origin, context=context)
    owner = replace(record.key, namespace=(ctx.instance or record).key.namespace)
    return profiles.origin(owner, ctx.broker, ctx.deployment)


def adopted(key: Key, adoption: PendingAdoption, ctx: ReconcileContext) -> FrozenRequest:
    ours = profiles.origin(key, ctx.broker, ctx.deployment)
    theirs = OsbContext(
        context=adoption.context or ours.context,
        organization_guid=adoption.organization_guid or ours.organization_guid,
        space_guid=adoption.space_guid or ours.space_guid,
        adopted=adoption.context is not None or adoption.space_guid is not None,
        app_guid=adoption.app_guid,
    )
    said = FrozenRequest(body={}, parameters_digest=adoption.parameters_digest, origin=theirs)
    return replace(said, parameters=adoption.parameters, maintenance_version=adoption.maintenance_version)


def predecessor(record: Resource, ctx: ReconcileContext) -> str | None:
    """Return the `predecessor_binding_id` to send.

    The spec allows it only on a rotatable plan, before the binding expires.

    Such a request carries no parameters, so it is not used when an input secret has new values.
    """
    if record.current is None or not ctx.plan.binding_rotatable:
        return None
    if (drift := record.current.input_drift) and not (drift.missing or drift.clash):
        return None
    expires_at = record.current.details.expires_at
    return record.current.address.id if expires_at is None or expires_at > ctx.now else None


def upgrade_available(instance: Instance, applied_plan: Plan) -> bool:
    offered = applied_plan.maintenance_version
    return instance.current is not None and offered is not None and offered != instance.current.maintenance_version


def update(record: Instance, current: ExternalResource, ctx: ReconcileContext, *, upgrade: bool) -> FrozenRequest:
    """Build an update request without its parameters, which the `Prepare` step adds."""
    osb, applied = _osb_context(record, ctx), current.maintenance_version
    previous: JsonObject = {
        "service_id": record.offering_id,
        "plan_id": current.address.plan_id,
        "organization_id": osb.organization_guid,
        "space_id": osb.space_guid,
    }
    if applied:
        previous["maintenance_info"] = {"version": applied}
    moves = record.plan_id != current.address.plan_id
    plan = ctx.applied_plan if upgrade else ctx.plan
    body: JsonObject = {
        "service_id": record.offering_id,
        "plan_id": plan.id,
        "context": osb.context,
        "previous_values": previous,
    }
    # A parameter edit never upgrades.
    version = plan.maintenance_version if upgrade or moves else applied
    if (upgrade or moves) and version:
        body["maintenance_info"] = {"version": version}
    return FrozenRequest(
        body=body,
        parameters_digest=current.parameters_digest if upgrade else parameters_digest(record.spec),
        parameters=current.parameters if upgrade else record.spec.parameters,
        origin=osb,
        inputs=current.inputs if upgrade else tuple(map(InputSecret, record.spec.parameters_from)),
        secret_keys=(),
        maintenance_version=version,
    )


def joined(spec: ResourceSpec, plain: JsonObject, secrets: Mapping[InputSecret, JsonObject]) -> JsonObject | Invalid:
    try:
        whole = plain | secret_parameters(spec.parameters, {each.name: values for each, values in secrets.items()})
    except DuplicateKeyError as error:
        return _invalid(str(error))
    return _invalid("with parametersFrom they are over 64 KiB") if jsontext.size(whole) > limits.PARAMETERS else whole


def schema_errors(
    schema: JsonObject | None, parameters: JsonObject, ctx: ReconcileContext, *, secret: bool
) -> Invalid | None:
    found = schemas.violation_lines(schema, parameters, mask=secret) if ctx.broker.check_schemas else []
    return _invalid("; ".join(found)) if found else None


def _invalid(why: str) -> Invalid:
    message = jsontext.printable(f"The parameters are not valid: {why}. Correct them, then retry.", 2000)
    return Invalid(Condition(Reason.INVALID_PARAMETERS, message))


def named(plan: Plan) -> str:
    return jsontext.printable(plan.path, 200)


def plan_removed(plan: Plan) -> Condition | None:
    return Condition(Reason.PLAN_REMOVED, f"The plan {named(plan)} has left the catalog.") if plan.removed else None
