"""The next command to try, for a resource in any state."""

from collections.abc import Iterator
from contextlib import suppress

from osb_cli.client import AccessDenied, Client, NotFound
from osb_cli.documents import broker_of, is_guest, is_user_provided, key_of, operation_of
from osb_cli.namespace import scope_flag
from osb_cli.text import relative
from osb_cli.workflows.timers import recovery_notice
from osb_platform.model.names import AttentionCause, Key, Kind, Phase
from osb_platform.model.reasons import Reason
from osb_platform.model.views import BindingView, BrokerView, Document, InstanceView, ResourceStatus

__all__ = ["Advice", "advice", "next_steps"]

Advice = tuple[str, str]
"""A command, and what it is for."""

_WAIT = ("osb wait {target}", "wait for the outcome")
_BROKER = ("osb describe broker {broker}", "check the broker's health")
_RETRY_NOW = ("osb retry {target}", "try now, once the cause is fixed")
_RETRY = ("osb retry {target}", "send the request again")
_EDIT = ("osb update {target} -p KEY=VALUE", "change the request")
_REMOVE = ("osb {delete} {name}", "give it up")
_ABANDON = ("osb abandon {target}", "remove the record, and leave the resource at the broker")
_KEEP = ("osb cancel-deletion {target}", "cancel the deletion")
_RETIRE = ("osb retire {name}", "send the unbind again now, once the cause is fixed")
_BINDINGS = ("osb get bindings --instance {name}", "see which bindings block it")

BY_REASON: dict[str, tuple[Advice, ...]] = {
    Reason.READY: (),
    Reason.DISABLED: (("osb enable {target}", "create it at the broker again"),),
    Reason.ACCEPTED: (_WAIT,),
    Reason.REQUESTING: (_WAIT,),
    Reason.IN_PROGRESS: (_WAIT,),
    Reason.FETCHING_CREDENTIALS: (_WAIT,),
    Reason.VERIFYING: (_WAIT,),
    Reason.CONFIRMING_DELETION: (_WAIT,),
    Reason.WAITING_FOR_OPERATION: (_WAIT,),
    Reason.WAITING_FOR_INSTANCE: (("osb describe instance {instance}", "see why the instance is not usable"),),
    Reason.WAITING_FOR_BINDINGS: (_BINDINGS,),
    Reason.PAUSED: (("osb broker update {broker} --no-paused", "resume, unless the whole deployment is paused"),),
    Reason.BROKER_SATURATED: (_WAIT, ("osb broker update {broker} --max-concurrent-requests N", "let more through")),
    Reason.BROKER_DOWN: (("osb describe broker {broker}", "see the broker's last error; work resumes automatically"),),
    Reason.BROKER_BUSY: (_WAIT, _RETRY_NOW),
    Reason.BROKER_UNREACHABLE: (_BROKER, _RETRY_NOW),
    Reason.BROKER_TIMEOUT: (("osb broker update {broker} --request-timeout 2m", "give it longer"), _RETRY_NOW),
    Reason.BROKER_ERROR: (_BROKER, _RETRY_NOW),
    Reason.MALFORMED_ANSWER: (_BROKER, _RETRY_NOW),
    Reason.ADDRESS_REFUSED: (("osb broker update {broker} --url URL", "use an address that the deployment allows"),),
    Reason.UNAUTHORIZED: (("osb broker update {broker} --username NAME", "store the right credentials"),),
    Reason.SECRET_UNAVAILABLE: (("osb secret set SECRET -f FILE{scope}", "store the secret"), _RETRY_NOW),
    Reason.SECRET_WRITE_FAILED: (_RETRY_NOW,),
    Reason.TRANSFORM_FAILED: (("osb update {target} --transform STEP", "replace the transforms"),),
    Reason.ROTATION_FAILED: (("osb rotate {name}", "rotate again; the current credentials still work"),),
    Reason.REVOCATION_FAILED: (_RETIRE, _BROKER),
    Reason.CREDENTIALS_EXPIRED: (("osb rotate {name}", "ask for new credentials now"), _BROKER),
    Reason.CATALOG_MISMATCH: (
        ("osb broker update {broker} --url URL", "go back to the broker that has the instances"),
        ("osb broker sync {broker} --confirm", "confirm that this is the same broker"),
    ),
    Reason.PLAN_NOT_BINDABLE: (
        ("osb update instance {instance} --plan PLAN", "move the instance to a bindable plan"),
        _RETRY,
        _REMOVE,
    ),
    Reason.PLAN_NOT_UPDATEABLE: (("osb update {target} --plan PLAN", "set the plan that it is on now"),),
    Reason.PLAN_REMOVED: (("osb update {target} --plan PLAN", "choose a plan that is still offered"),),
    Reason.UPDATE_NOT_REPEATABLE: (_EDIT, ("osb retry {target}", "send the same update anyway")),
    Reason.PLAN_DRIFTED: (
        ("osb update {target} --plan PLAN", "set the plan that the broker reports"),
        ("osb update {target} -p KEY=VALUE --confirm", "send the spec's plan anyway"),
    ),
    Reason.REJECTED: (_EDIT, _RETRY),
    Reason.CONFLICT: (_RETRY, _REMOVE),
    Reason.ASYNC_REQUIRED: (
        ("osb broker update {broker} --async-bindings", "allow asynchronous bindings, if that is the cause"),
        _RETRY,
    ),
    Reason.MAINTENANCE_INFO_CONFLICT: (("osb retry {target}", "send it with the new catalog's version"),),
    Reason.OPERATION_FAILED: (_RETRY, _EDIT),
    Reason.DEADLINE_EXCEEDED: (_RETRY, ("osb broker update {broker} --operation-timeout 14d", "give it longer")),
    Reason.INVALID_PARAMETERS: (_EDIT, ("osb retry {target}", "read parametersFrom again")),
    Reason.CANNOT_UNSET: (_EDIT, ("osb retry {target} --confirm", "continue, and leave the value at the broker")),
    Reason.CREDENTIALS_UNAVAILABLE: (_RETRY, _REMOVE),
    Reason.CREDENTIALS_TOO_LARGE: (_REMOVE,),
    Reason.DELETE_REFUSED: (_RETRY, _KEEP, _ABANDON),
    Reason.BINDINGS_REMAIN: (_BINDINGS, _KEEP),
    Reason.UNVERIFIED: (("osb cancel-deletion {target} --confirm", "confirm that it still works"), _REMOVE),
    Reason.UNUSABLE: (("osb retry {target}", "send an update that may repair it"), _EDIT),
    Reason.ADOPTION_FAILED: (_RETRY_NOW, ("osb {delete} {name}", "remove the record; nothing is sent to the broker")),
    Reason.INVALID_CATALOG: (("osb broker sync {broker}", "fetch the catalog again, once it is fixed"),),
}


_BY_CAUSE: dict[str, tuple[Advice, ...]] = {
    AttentionCause.EXPIRED: BY_REASON[Reason.CREDENTIALS_EXPIRED],
    AttentionCause.STUCK: (_RETRY_NOW,),
    AttentionCause.DELETION_BLOCKED: (
        ("osb cancel-deletion {target}", "keep it, and remove the timer"),
        ("osb {delete} {name} --cascade", "delete it, once you have lifted the protection"),
    ),
    AttentionCause.RETRYING: (_RETRY_NOW,),
    AttentionCause.DRIFTED: (("osb check {target}", "ask the broker again, once it is fixed"),),
    AttentionCause.LEFT_BY_STACK: (("osb {delete} {name}", "delete it, once its stack's deployment has ended"),),
    AttentionCause.PLAN_WITHDRAWN: (("osb update {target} --plan PLAN", "move to a plan that is still offered"),),
}

_SYNC = ("osb broker sync {broker}", "test the broker once the cause is fixed; waiting work resumes automatically")
_BY_LAST_ERROR: dict[str, tuple[Advice, ...]] = {
    Reason.UNAUTHORIZED: BY_REASON[Reason.UNAUTHORIZED],
    Reason.ADDRESS_REFUSED: BY_REASON[Reason.ADDRESS_REFUSED],
    Reason.SECRET_UNAVAILABLE: BY_REASON[Reason.SECRET_UNAVAILABLE][:1],
    Reason.BROKER_TIMEOUT: (("osb broker update {broker} --request-timeout 2m", "if the broker is only slow"),),
    Reason.BROKER_BUSY: (
        ("osb broker update {broker} --max-concurrent-requests N", "send the broker fewer requests at a time"),
    ),
    Reason.BROKER_UNREACHABLE: (("osb broker update {broker} --url URL", "if the broker has moved"),),
}


def next_steps(client: Client, document: Document) -> list[Advice]:
    """Return the advice for a resource.

    A platform of release 1.0.0 does not say whether the broker is the namespace's own, so it is looked up there.
    """
    broker, status = broker_of(document), document.status
    if isinstance(status, ResourceStatus) and "broker_namespace" not in status.model_fields_set:
        with suppress(NotFound, AccessDenied):
            broker = key_of(client.resource(Key(Kind.BROKER, key_of(document).namespace, broker.name)).get())
    return advice(document, broker)


def advice(document: Document, broker: Key) -> list[Advice]:
    """Return the commands to suggest. `broker` is the resource's broker, or the resource itself if it is a broker."""
    key = key_of(document)
    scope = scope_flag(key)
    words = {
        "name": key.name + scope,
        "target": f"{key.kind.lower()} {key.name}{scope}",
        "scope": scope if key.namespace else " --global",
        "delete": {Kind.BROKER: "broker remove", Kind.INSTANCE: "deprovision", Kind.BINDING: "unbind"}[key.kind],
        "broker": broker.name + scope_flag(broker),
        "instance": document.spec.instance + scope if isinstance(document, BindingView) else key.name + scope,
    }
    cause = _BY_CAUSE.get(document.status.attention_cause or "", ())
    steps = list(dict.fromkeys([*_for_hung_create(document), *BY_REASON.get(document.status.reason, ()), *cause]))
    steps += _by_state(document)
    if isinstance(document, BrokerView) and document.status.phase is Phase.READY and document.status.last_error:
        steps = [*_BY_LAST_ERROR.get(document.status.last_error_reason or "", ()), _SYNC]
    return [(command.format(**words), purpose) for command, purpose in _fitting(steps, document)]


def _fitting(steps: list[Advice], document: Document) -> Iterator[Advice]:
    for step in steps:
        if isinstance(document, BrokerView) and step in (_BROKER, _EDIT):
            continue
        if "{broker}" in step[0] and is_user_provided(document):
            continue
        if isinstance(document, BrokerView) and step == _RETRY and document.status.reason == Reason.REJECTED:
            yield from (("osb broker update {broker} --url URL", "correct the URL, which is the part before /v2"), step)
        elif isinstance(document, BindingView) and is_guest(document) and "{instance}" in step[0]:
            yield "osb get instances --shared{scope}", "see how the instance is doing; only its owner can change it"
        elif step == _BINDINGS and isinstance(document, InstanceView) and document.status.guests:
            yield from (step, ("osb describe {target}", "see which other namespaces have bindings"))
        elif step == _KEEP and isinstance(document, BindingView) and is_guest(document):
            yield "osb cancel-deletion {target}", "cancel the deletion, if the instance is still shared"
        elif step == _KEEP and not document.metadata.deleted_at:
            yield "osb enable {target}", step[1]
        elif step == _WAIT and document.metadata.deleted_at:
            yield "osb wait {target} --deleted", step[1]
        else:
            yield step


def _for_hung_create(document: Document) -> Iterator[Advice]:
    operation, is_deleted = operation_of(document), document.metadata.deleted_at is not None
    if operation and operation.type in ("provision", "bind"):
        until = f", or for its deadline {relative(operation.deadline)}" if operation.deadline else ""
        if is_deleted or document.status.attention_cause == AttentionCause.STUCK:
            yield (
                "osb {delete} {name} --interrupt",
                f"interrupt the create; otherwise the deletion waits for it to finish{until}",
            )


def _by_state(document: Document) -> Iterator[Advice]:
    if recovery_notice(document):
        yield "osb cancel-deletion {target}", "keep it, with its data"
        yield "osb {delete} {name} --cascade", "delete it now"
    if isinstance(document, InstanceView) and _update_has_failed(document):
        yield (
            "osb cancel-update {name}",
            "go back to the last applied settings; add --confirm if the broker may have applied it",
        )
    if document.status.attention_cause == AttentionCause.STUCK and document.metadata.deleted_at:
        yield _ABANDON
    if isinstance(document, BindingView) and document.status.attention_cause == AttentionCause.DRIFTED:
        yield "osb retry {target}", "write the secret again, if it was overwritten"
        yield "osb rotate {name}", "get new credentials, if the broker has lost these"
    if document.status.attention_cause == AttentionCause.REVOCATION_FAILING:
        yield from _for_unrevoked(document)
    if document.status.attention_cause == AttentionCause.INPUT_CHANGED:
        yield "osb rotate {name}" if isinstance(document, BindingView) else "osb retry {target}", "apply the secret"
        yield "osb secret set SECRET -f FILE{scope}", "store it again, if it is gone or wrong"
    if document.status.reason != Reason.READY or document.status.attention:
        return
    if isinstance(document, BrokerView):
        yield "osb marketplace --broker {broker}", "see what it offers"
    if isinstance(document, InstanceView):
        if document.status.upgrade_available:
            yield "osb upgrade {name}", "move to the plan's new version"
        if not document.status.bindings:
            yield "osb bind NAME --instance {name}", "get credentials for it"
    if isinstance(document, BindingView):
        yield "osb credentials {name}", "print its credentials"
        if document.status.previous:
            yield "osb retire {name}", "revoke the old credentials now"


def _for_unrevoked(document: Document) -> Iterator[Advice]:
    if isinstance(document, InstanceView):
        for guest in document.status.refused_guests:
            yield f"osb unshare {{name}} --with {guest} --cascade", "send that namespace's unbinds again"
    elif document.status.reason not in (Reason.REVOCATION_FAILED, Reason.PAUSED):
        yield _RETIRE
    if document.metadata.deleted_at and document.status.reason == Reason.REVOCATION_FAILED:
        yield _ABANDON


def _update_has_failed(instance: InstanceView) -> bool:
    """Return whether an update has failed.

    A usable instance can also be Failed because a deletion or a disabling failed.
    """
    staying = not (instance.metadata.deleted_at or instance.spec.disabled)
    return staying and instance.status.usable and instance.status.phase is Phase.FAILED
