"""Helpers that read the API's documents, for resources of any kind."""

import json
from typing import Any

from osb_platform.model.names import BUILT_IN, USER_PROVIDED, Key, Kind, Phase
from osb_platform.model.views import BindingView, Document, InstanceView, OperationView, ResourceStatus


def key_of(document: Document) -> Key:
    return Key(document.kind, document.metadata.namespace or "", document.metadata.name)


def instance_of(binding: BindingView) -> Key:
    return Key(Kind.INSTANCE, binding.spec.instance_namespace or key_of(binding).namespace, binding.spec.instance)


def broker_of(document: Document) -> Key:
    """Return the key of an instance's or a binding's broker, or a broker's own key."""
    if isinstance(status := document.status, ResourceStatus):
        return Key(Kind.BROKER, status.broker_namespace or "", status.broker)
    return key_of(document)


def is_guest(binding: BindingView) -> bool:
    return instance_of(binding).namespace != binding.metadata.namespace


def instance_name(binding: BindingView) -> str:
    """Return the name of a binding's instance in the form that `--instance` takes."""
    return f"{binding.spec.instance_namespace}/{binding.spec.instance}" if is_guest(binding) else binding.spec.instance


def is_user_provided(document: Document) -> bool:
    if isinstance(document, InstanceView):
        return (document.status.broker, document.status.service_id) == (BUILT_IN.name, USER_PROVIDED)
    return isinstance(document, BindingView) and (document.status.broker, document.status.offering) == (
        BUILT_IN.name,
        USER_PROVIDED,
    )


def operation_of(document: Document) -> OperationView | None:
    return document.status.operation if isinstance(document.status, ResourceStatus) else None


def phase_of(document: Document) -> Phase:
    """Return the phase to show. A settled phase is not reported if an accepted change has yet to start."""
    if document.status.phase.is_settled and not document.settled:
        return Phase.DELETING if document.metadata.deleted_at else Phase.PENDING
    return document.status.phase


def editable(document: Document) -> dict[str, Any]:
    """The part of a document that its owner writes, without what is left at its default."""
    spec = document.model_dump(mode="json", include={"spec"}, exclude_defaults=True)["spec"]
    return ordered({"labels": document.metadata.labels, "spec": spec})


def ordered(value: dict[str, Any]) -> dict[str, Any]:
    """Return the value with its keys sorted at every depth."""
    return dict(json.loads(canonical(value)))


def same(one: Document, other: Document) -> bool:
    return canonical(editable(one)) == canonical(editable(other))


def is_as_read(read: Document | None, now: Document | None) -> bool:
    """Whether nobody has created, deleted, replaced, edited or taken over the resource between two reads."""
    if read is None or now is None:
        return read is now
    return same(read, now) and (read.metadata.uid, read.metadata.owner) == (now.metadata.uid, now.metadata.owner)


def canonical(value: Any) -> str:
    """Return a canonical form for comparisons. Python's own equality is not enough, because `1 == True`."""
    return json.dumps(value, sort_keys=True)


def drift_notice(document: Document) -> str | None:
    """Describe the resource's drift.

    Return None until it has settled, because during a check the status still holds the previous findings.
    """
    status = document.status
    drift = status.drift if document.settled and isinstance(status, ResourceStatus) else None
    return f"{key_of(document)} has drifted: {drift}" if drift else None
