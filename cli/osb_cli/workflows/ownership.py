"""Who manages a resource: a CloudFormation stack, or the repository that a label names."""

from collections.abc import Mapping

from osb_platform.model.views import Document
from osb_platform.support import stack_labels

__all__ = ["other_owner", "owner_labels", "stack_of", "without_stack_labels"]

_REPOSITORY = "repo"


def stack_of(document: Document) -> str | None:
    """Describe the stack that owns the resource, such as "the stack Shop"."""
    owner = document.metadata.owner
    name = stack_labels.owning_stack(document.metadata.labels, owner.stack_id if owner else None)
    return f"the stack {name}" if name else None


def other_owner(document: Document, labels: Mapping[str, str]) -> str | None:
    """Return the resource's stack, or its own value for a key of `labels`. None means that anyone may manage it."""
    live = document.metadata.labels
    others = [f"{key}={live[key]}" for key, value in labels.items() if live.get(key, value) != value]
    return stack_of(document) or ", ".join(others) or None


def owner_labels(written: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Return the labels by which an apply claims a resource: those `given` with `-l`, and always the manifest's `repo`.

    A manifest without that label claims the empty value, which no repository has.
    """
    return {_REPOSITORY: written.get(_REPOSITORY, ""), **given}


def without_stack_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Remove a stack's labels.

    A manifest made with `osb get -o yaml` has them, and they would keep the resource owned by the stack.
    """
    reserved = (stack_labels.STACK, stack_labels.REQUEST, stack_labels.RETAINED)
    return {key: value for key, value in labels.items() if key not in reserved}
