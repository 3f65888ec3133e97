"""Making the platform match manifests, stage by stage."""

from collections.abc import Sequence
from enum import IntEnum

from osb_cli.client import ApiError, Client, Failure
from osb_cli.documents import key_of
from osb_cli.inputs.manifests import Manifest
from osb_cli.workflows.delete import DISABLING, loss, require_confirm
from osb_cli.workflows.diff import Difference, compare, located, report_protection
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.share import EVICTING
from osb_cli.workflows.wait import WaitPolicy, WaitResult, raise_failures, settle
from osb_platform.model.names import Kind, Phase
from osb_platform.model.views import Document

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
    manifests: Sequence[Manifest],
    *,
    confirm: bool = False,
    cascade: bool = False,
) -> list[WaitResult]:
    """All are checked before any is sent.

    `confirm` overrides deletion protection, and a plan that has drifted. `cascade` lets an unshare delete bindings.
    """
    changes = compare(client, manifests, "Nothing was sent.", confirm=confirm)
    _ask(reporter, changes, confirm, cascade)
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
    return results + settle(client, reporter, waiting, unsettled)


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
