"""What applying manifests would change and destroy, checked by the API with nothing stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from osb_cli.client import Client, Failure
from osb_cli.inputs.manifests import AnyManifest, Manifest, PolicyManifest, refuse
from osb_cli.workflows.comparison import Comparison, Difference, Overrides
from osb_cli.workflows.consent import PlannedWrite
from osb_cli.workflows.policies import PolicyDifference, compare_policies
from osb_cli.workflows.prune import RECOVERY_SECONDS, PrunePlan, Pruning, plan_prune
from osb_cli.workflows.quotas import quota_errors
from osb_cli.workflows.reporter import Reporter
from osb_platform.model.names import GLOBAL
from osb_platform.model.views import Document

__all__ = ["Difference", "Preview", "diff", "prepare"]


@dataclass(frozen=True)
class Preview:
    policies: list[PolicyDifference]
    changes: list[Difference]
    prune: PrunePlan | None
    not_compared: list[str]
    """What the caller may not read."""

    @property
    def pruned(self) -> list[Document]:
        return self.prune.documents if self.prune else []

    @property
    def writes(self) -> list[PlannedWrite[Any]]:
        """The requests that would be sent, with their losses."""
        edits = [change.planned for change in self.changes if change.planned and change.action != "none"]
        return [*edits, *(self.prune.writes if self.prune else ())]

    @property
    def is_empty(self) -> bool:
        """Whether everything was compared, and nothing differs."""
        unchanged = all(one.action == "none" for group in (self.policies, self.changes) for one in group)
        return unchanged and not (self.pruned or self.not_compared)


def diff(
    client: Client,
    reporter: Reporter,
    manifests: Sequence[AnyManifest],
    *,
    confirm: bool = False,
    cascade: bool = False,
    take_over: bool = False,
    prune: Mapping[str, str] | None = None,
    recovery_seconds: int = RECOVERY_SECONDS,
    namespace: str | None = None,
) -> Preview:
    """What `apply` would do with the same arguments, and the warnings that it would give. A viewer may run it."""
    pruning = None if prune is None else Pruning(prune, recovery_seconds, namespace)
    return prepare(client, reporter, manifests, Overrides(confirm, cascade, take_over), pruning, preview=True)


def prepare(
    client: Client,
    reporter: Reporter,
    manifests: Sequence[AnyManifest],
    overrides: Overrides,
    pruning: Pruning | None,
    *,
    preview: bool,
) -> Preview:
    """Run every check and dry run that precedes the first write. One Failure lists all the manifests' errors."""
    resources = [one for one in manifests if isinstance(one, Manifest)]
    policy_manifests = [one for one in manifests if isinstance(one, PolicyManifest)]
    policies = compare_policies(client, policy_manifests, skip_unreadable=preview)
    new_policy = any(one.action != "none" for one in policies)
    comparison = Comparison(client, resources, overrides, pruning.labels if pruning else {}, new_policy, preview)
    changes = comparison.run(reporter)
    problems = [*comparison.problems, *quota_errors(client, changes, policies, comparison.fetched)]
    if pruning and pruning.namespace:
        problems += _outside(pruning.namespace, policies, changes)
    refuse(problems, "" if preview else "Nothing was sent.")

    compared = {one.manifest.key for one in policies}
    not_compared = [*(one.key for one in policy_manifests if one.key not in compared), *map(str, comparison.unreadable)]
    for subject in not_compared:
        reporter.warn(f"{subject} was not compared: you may not read it")
    if not_compared and not (policies or changes):
        raise Failure("nothing was compared, because you may read none of the resources; is this the right role?")
    for change in changes:
        _report(reporter, change)
    if pruning is None:
        return Preview(policies, changes, None, not_compared)
    prune = plan_prune(client, reporter, resources, pruning, cascade=overrides.cascade, preview=preview)
    return Preview(policies, changes, prune, not_compared)


def _outside(namespace: str, policies: Sequence[PolicyDifference], changes: Sequence[Difference]) -> list[str]:
    """Return an error for each change outside the namespace.

    Pruning a namespace with no manifests left reads other namespaces' manifests, and must not apply them.
    """
    changed: list[AnyManifest] = [
        *(one.manifest for one in policies if one.action != "none" and one.manifest.namespace != namespace),
        *(one.manifest for one in changes if one.action != "none" and one.key.namespace not in (namespace, GLOBAL)),
    ]
    return [
        f"{one.fragment.where()}: {one.key} would change, but -n says {namespace}; apply without -n first"
        for one in changed
    ]


def _report(reporter: Reporter, change: Difference) -> None:
    if change.taken_from:
        reporter.warn(f"this takes {change.key} over from {change.taken_from}")
    elif lost := change.lost_labels:
        reporter.warn(f"{change.key} loses {', '.join(lost)}; a prune by such a label no longer sees it")
    if change.refusal:
        reporter.warn(f"`osb apply` will refuse this: {change.refusal}")
    if change.lifts_protection:
        reporter.warn(f"this lifts the deletion protection of {change.key}")
    if change.keeps_protection:
        reporter.note(f"{change.key} keeps its deletion protection; only `deletionProtection: false` lifts it")
    if change.ends_recovery:
        reporter.note(f"this ends the recovery window of {change.key}, and keeps the instance")
