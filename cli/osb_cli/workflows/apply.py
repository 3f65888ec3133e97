"""Making the platform match manifests, stage by stage."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

from osb_cli.client import ApiError, Client, Failure
from osb_cli.documents import key_of
from osb_cli.inputs.manifests import AnyManifest, Manifest, PolicyManifest
from osb_cli.workflows import prune as pruning
from osb_cli.workflows.delete import DELETING, DISABLING, loss, losses, require_confirm
from osb_cli.workflows.diff import Difference, compare, located, report_protection
from osb_cli.workflows.policies import apply_policies, compare_policies
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.share import EVICTING, await_unshared
from osb_cli.workflows.wait import WaitPolicy, WaitResult, raise_failures, settle
from osb_platform.model.names import Kind, Phase
from osb_platform.model.views import Document, InstanceView

__all__ = ["apply"]

_STOPPED = "What is listed above was sent, and nothing else. It is safe to apply again."


class _Stage(IntEnum):
    BROKERS = 1
    DISABLED_BINDINGS = 2
    """An instance can be disabled only once its bindings are."""
    INSTANCES = 3
    BINDINGS = 4


def apply(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    manifests: Sequence[AnyManifest],
    *,
    confirm: bool = False,
    cascade: bool = False,
    prune: Mapping[str, str] | None = None,
) -> list[WaitResult]:
    """All are checked before any is sent.

    `confirm` overrides deletion protection, and a plan that has drifted. `cascade` lets an unshare or a prune delete
    bindings. `prune` are labels: what has them and is not in the manifests is deleted, once all else has succeeded.
    """
    resources = [one for one in manifests if isinstance(one, Manifest)]
    policies = compare_policies(client, [one for one in manifests if isinstance(one, PolicyManifest)])
    new_policy = any(one.action != "none" for one in policies)
    changes = compare(client, resources, "Nothing was sent.", confirm=confirm, new_policy=new_policy)
    doomed = [] if prune is None else pruning.absent(client, reporter, resources, prune)
    lost = losses(client, doomed, cascade=cascade)
    _ask(reporter, changes, confirm, cascade)
    if lost:
        reporter.confirm(DELETING, lost)
    apply_policies(client, reporter, policies)
    if new_policy:
        changes = _compared_again(client, changes, confirm)
    results = _send_all(client, reporter, waiting.regardless() if doomed else waiting, changes, confirm, cascade)
    if prune and doomed:
        raise_failures(client, results, "Nothing was pruned.")
        results += pruning.prune(client, reporter, waiting, doomed, prune, cascade=cascade)
    return results


def _send_all(
    client: Client, reporter: Reporter, waiting: WaitPolicy, changes: list[Difference], confirm: bool, cascade: bool
) -> list[WaitResult]:
    results: list[WaitResult] = []
    unsettled: list[Document] = []
    for stage in _Stage:
        now = [change for change in changes if _stage(change) is stage]
        changes = [change for change in changes if _stage(change) is not stage]
        sent = []
        for change in now:
            document = _send(client, reporter, change, confirm, cascade)
            if change.action != "none":
                sent.append(document)
            elif document.settled and document.status.phase is not Phase.FAILED:
                results.append(WaitResult(change.key, document))
            else:
                unsettled.append(document)
        if sent and changes and stage in (_Stage.BROKERS, _Stage.DISABLED_BINDINGS):
            results += (needed := settle(client, reporter, waiting.regardless(), sent))
            raise_failures(client, needed, _STOPPED)
        else:
            unsettled += sent
        if sent and not all(change.checked for change in changes):
            changes = _compared_again(client, changes, confirm)
    if not waiting.wait:
        return results + [WaitResult(key_of(document), document) for document in unsettled]
    results += settle(client, reporter, waiting, unsettled)
    for result in results if cascade else ():
        if isinstance(result.document, InstanceView):
            await_unshared(client, waiting, result.document)
    return results


def _ask(reporter: Reporter, changes: Sequence[Difference], confirm: bool, cascade: bool) -> None:
    report_protection(reporter, changes)
    if lost := [line for change in changes for line in change.evicts]:
        if not cascade:
            raise Failure("a namespace that has bindings would leave sharedWith; add --cascade. Nothing was sent.")
        reporter.confirm(EVICTING, lost)
    if to_disable := [change.current for change in changes if change.disables and change.current]:
        require_confirm(to_disable, confirm)
        reporter.confirm(DISABLING, map(loss, to_disable))


def _stage(change: Difference) -> _Stage:
    if change.key.kind is Kind.BINDING:
        return _Stage.DISABLED_BINDINGS if change.disables else _Stage.BINDINGS
    return _Stage.BROKERS if change.key.kind is Kind.BROKER else _Stage.INSTANCES


def _compared_again(client: Client, changes: Sequence[Difference], confirm: bool) -> list[Difference]:
    agreed = {change.key for change in changes if change.disables}
    again = compare(client, [change.manifest for change in changes], _STOPPED, confirm=confirm)
    if surprise := [change.key for change in again if change.disables and change.key not in agreed]:
        raise Failure(f"{surprise[0]} changed meanwhile, and would now be disabled. {_STOPPED}")
    return again


def _send(client: Client, reporter: Reporter, change: Difference, confirm: bool, cascade: bool) -> Document:
    document = change.current
    if document is None or change.action != "none":
        try:
            # The difference, and the consent to it, hold only for the resource as it was read.
            document = client.resource(change.key).put(
                change.spec,
                labels=change.manifest.labels,
                if_unchanged=change.current,
                if_absent=change.current is None,
                confirm=confirm,
                cascade=cascade and bool(change.evicts),
            )
        except ApiError as error:
            raise Failure(f"{located(change.manifest, error)}\n{_STOPPED}") from error
    reporter.applied(change.key, change.action)
    return document
