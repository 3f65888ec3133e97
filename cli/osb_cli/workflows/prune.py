"""Deleting what has a label and is no longer in the manifests. An instance gets a recovery window first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from osb_cli.client import AccessDenied, Client, Failure
from osb_cli.documents import instance_of, is_as_read, key_of
from osb_cli.inputs.manifests import Manifest
from osb_cli.text import count
from osb_cli.workflows.consent import PlannedWrite
from osb_cli.workflows.deletion_plan import DeletionPlan, plan_deletions
from osb_cli.workflows.dependants import batches, bindings_of, instances_of
from osb_cli.workflows.ownership import stack_of
from osb_cli.workflows.reporter import Reporter, StepTitle, counting
from osb_cli.workflows.timers import recovery_notice
from osb_cli.workflows.wait import WaitPolicy, WaitResult
from osb_platform.model.names import GLOBAL, Key, Kind
from osb_platform.model.specs import DAY
from osb_platform.model.views import BindingView, Document, InstanceView

__all__ = ["RECOVERY_SECONDS", "PrunePlan", "Pruning", "plan_prune"]

RECOVERY_SECONDS = DAY


@dataclass(frozen=True)
class Pruning:
    """What the user asked to prune."""

    labels: Mapping[str, str]
    recovery_seconds: int = RECOVERY_SECONDS
    namespace: str | None = None
    """The only namespace to search. None means the namespaces of the manifests."""

    @property
    def selector(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.labels.items())


@dataclass(frozen=True)
class PrunePlan:
    documents: list[Document]
    deletions: DeletionPlan

    @property
    def writes(self) -> Sequence[PlannedWrite[Any]]:
        return self.deletions.writes

    def carry_out(self, client: Client, reporter: Reporter, waiting: WaitPolicy) -> list[WaitResult]:
        """Check the resources again, and delete them.

        Time has passed since the plan, and the tokens cover changed losses but not an edit or a new label.
        """
        with counting(reporter, self.documents, StepTitle.READ) as documents:
            for old in documents:
                now = client.resource(key_of(old)).find()
                if now and not is_as_read(old, now):
                    raise Failure(f"someone else changed {key_of(old)} meanwhile\nNothing was pruned.")
        return self.deletions.carry_out(reporter, waiting)


def plan_prune(
    client: Client, reporter: Reporter, manifests: Sequence[Manifest], pruning: Pruning, *, cascade: bool, preview: bool
) -> PrunePlan:
    """Plan a prune with reads and dry runs only, and report labelled resources that it leaves in place.

    A `preview` uses only GETs.
    """
    if not pruning.labels:
        raise Failure("pruning needs a label")
    for manifest in manifests:
        if not pruning.labels.items() <= manifest.labels.items():
            reporter.warn(f"{manifest.key} lacks {pruning.selector}, so it would never be pruned")
    kept = {manifest.key for manifest in manifests}
    used = {key.namespace for key in kept}
    scopes = {pruning.namespace} | (used & {GLOBAL}) if pruning.namespace else used
    absent = []
    for document in _labelled(client, reporter, scopes, pruning.labels):
        if key_of(document) in kept or _is_being_deleted(document):
            continue
        if stack := stack_of(document):
            reporter.warn(f"{key_of(document)} is not pruned, because it belongs to {stack}")
        else:
            absent.append(document)
    _require_unneeded(client, absent, manifests)
    if not pruning.namespace:
        _name_leftovers(client, reporter, scopes, pruning)
    with counting(reporter, absent, StepTitle.READ) as documents:
        due = [one for one in documents if not _is_pruned_already(client, reporter, one, pruning.recovery_seconds)]
    waiting = _brokers_that_must_wait(client, reporter, due, pruning)
    due = [one for one in due if key_of(one) not in waiting]
    deletions = plan_deletions(
        client, due, cascade=cascade, after_seconds=pruning.recovery_seconds, read_only=preview, reporter=reporter
    )
    return PrunePlan(due, deletions)


def _labelled(client: Client, reporter: Reporter, scopes: set[str], labels: Mapping[str, str]) -> Iterator[Document]:
    for namespace in sorted(scopes - {GLOBAL}):
        yield from client.bindings(namespace, labels=labels)
        yield from client.instances(namespace, labels=labels)
        yield from client.brokers(namespace, labels=labels)
    try:
        yield from client.brokers(labels=labels) if GLOBAL in scopes else ()
    except AccessDenied:
        reporter.warn("the global brokers were not searched: you may not list them")


def _is_being_deleted(document: Document) -> bool:
    """Return whether a deletion is in progress.

    A deletion that needs attention, such as a refused one, is requested again.
    """
    return document.metadata.deleted_at is not None and not document.status.attention


def _is_pruned_already(client: Client, reporter: Reporter, document: Document, recovery_seconds: int) -> bool:
    """Whether it is in a recovery window that this prune would not shorten."""
    if not (notice := recovery_notice(document)):
        return False
    key = key_of(document)
    if client.resource(key).preview_delete(cascade=True, after_seconds=recovery_seconds).needs_consent:
        return False
    reporter.note(f"{key} is already {notice}")
    return True


def _require_unneeded(client: Client, absent: Sequence[Document], manifests: Sequence[Manifest]) -> None:
    """Fail if the prune would delete something that the manifests need or a stack owns, even by a cascade."""
    keys, kept = set(map(key_of, absent)), {manifest.key for manifest in manifests}
    for manifest in manifests:
        if manifest.instance_key in keys:
            raise Failure(
                f"{manifest.fragment.where()}: {manifest.key} needs {manifest.instance_key}, which would be pruned"
            )
    for binding in _visible_bindings(client, [one for one in absent if isinstance(one, InstanceView)]):
        if key_of(binding) in kept:
            raise Failure(f"{key_of(binding)} is in the manifests, and its {instance_of(binding)} would be pruned")
        if (stack := stack_of(binding)) and not binding.metadata.deleted_at:
            raise Failure(f"{key_of(binding)} belongs to {stack}, and its {instance_of(binding)} would be pruned")


def _visible_bindings(client: Client, instances: Sequence[InstanceView]) -> list[BindingView]:
    """Return the bindings in each instance's own namespace, and in each guest namespace that the caller may list."""
    bindings = bindings_of(client, [one for one in instances if one.status.bindings])
    shared = (
        (guest, f"{one.metadata.namespace}/{one.metadata.name}") for one in instances for guest in one.status.guests
    )
    for guest, names in batches(shared):
        with suppress(AccessDenied):
            bindings += client.bindings(guest, instance=names)
    return bindings


def _brokers_that_must_wait(client: Client, reporter: Reporter, due: Sequence[Document], pruning: Pruning) -> set[Key]:
    """A broker must outlive its instances, so it waits for a later prune if any of them remains."""
    keys, waiting = set(map(key_of, due)), set()
    for broker, instances in instances_of(client, [key_of(one) for one in due if one.kind is Kind.BROKER]).items():
        remaining = [one for one in instances if pruning.recovery_seconds or key_of(one) not in keys]
        for instance in remaining:
            if not (key_of(instance) in keys or recovery_notice(instance) or instance.metadata.deleted_at):
                raise Failure(f"{key_of(instance)} stays, and its {broker} would be pruned")
        if remaining:
            waits = f"it has {count(len(remaining), 'instance')} still to be deleted"
            reporter.warn(f"{broker} is left for now, because {waits}; a later prune deletes it")
            waiting.add(broker)
    return waiting


def _name_leftovers(client: Client, reporter: Reporter, scopes: set[str], pruning: Pruning) -> None:
    """Report labelled resources in namespaces that have no manifest left.

    Only an administrator may list across namespaces.
    """
    found: dict[str, list[Key]] = defaultdict(list)
    with suppress(AccessDenied):
        for document in _labelled_anywhere(client, pruning.labels):
            key = key_of(document)
            if key.namespace not in scopes and not (_is_being_deleted(document) or recovery_notice(document)):
                found[key.namespace] += [] if stack_of(document) else [key]
    for namespace, keys in sorted(found.items()):
        if keys:
            why = f"no manifest is in namespace {namespace}" if namespace else "the manifests have no global broker"
            way = f"prune with `-n {namespace}`" if namespace else "use `osb broker remove`"
            names = ", ".join(map(str, keys))
            reporter.warn(f"not pruned, because {why}: {names}. To delete what has {pruning.selector} there, {way}")


def _labelled_anywhere(client: Client, labels: Mapping[str, str]) -> Iterator[Document]:
    yield from client.instances(labels=labels)
    yield from client.bindings(labels=labels)
    yield from client.brokers(labels=labels)
    yield from client.namespace_brokers(labels=labels)
