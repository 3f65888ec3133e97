"""Making the platform match manifests, stage by stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from osb_cli.client import ApiError, Client, Conflict, Failure
from osb_cli.documents import is_as_read
from osb_cli.inputs.manifests import AnyManifest, refuse
from osb_cli.workflows import consent
from osb_cli.workflows.comparison import Comparison, Difference, Overrides, located
from osb_cli.workflows.diff import prepare
from osb_cli.workflows.policies import apply_policies
from osb_cli.workflows.prune import RECOVERY_SECONDS, Pruning
from osb_cli.workflows.quotas import quota_errors
from osb_cli.workflows.reporter import Reporter, StepTitle, counting
from osb_cli.workflows.share import await_unshared
from osb_cli.workflows.wait import WaitPolicy, WaitResult, raise_failures, settle
from osb_platform.model.names import Kind, Phase, ProblemCode
from osb_platform.model.views import Document, InstanceView

__all__ = ["apply"]

_STOPPED = "Only the changes listed above were sent. It is safe to apply again."


class _Stage(IntEnum):
    BROKERS = 1
    DISABLED_BINDINGS = 2
    """An instance can be disabled only once its bindings are."""
    INSTANCES = 3
    UNPROTECTED_BINDINGS = 4
    """A new binding would add to the losses of a timer that these expose."""
    BINDINGS = 5


def apply(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    manifests: Sequence[AnyManifest],
    *,
    confirm: bool = False,
    cascade: bool = False,
    take_over: bool = False,
    prune: Mapping[str, str] | None = None,
    recovery_seconds: int = RECOVERY_SECONDS,
    namespace: str | None = None,
) -> list[WaitResult]:
    """Apply the manifests. All are checked, and all their losses are shown in one question, before any is sent.

    `confirm` overrides deletion protection, and a plan that has drifted. `cascade` lets an unshare or a prune delete
    bindings. `take_over` allows changing a resource that a stack owns, or that has another value for a label of
    `prune` or for the label `repo`.

    `prune` holds labels. Resources that have them and are not in the manifests are deleted after everything else has
    succeeded, and pruned instances can be recovered for `recovery_seconds`. Pruning searches `namespace` if it is
    given, and otherwise the manifests' namespaces.
    """
    overrides = Overrides(confirm, cascade, take_over)
    pruning = None if prune is None else Pruning(prune, recovery_seconds, namespace)
    plan = prepare(client, reporter, manifests, overrides, pruning, preview=False)
    consent.ask(reporter, plan.writes)

    sender = _Sender(client, reporter, overrides, prune or {}, consent.LossList(plan.writes))
    apply_policies(client, reporter, plan.policies)
    new_policy = any(one.action != "none" for one in plan.policies)
    changes = sender.compared_again(plan.changes) if new_policy else plan.changes
    results = sender.send_all(waiting.always_waiting() if plan.pruned else waiting, changes)
    if plan.prune and plan.pruned:
        raise_failures(client, results, "Nothing was pruned.")
        results += plan.prune.carry_out(client, reporter, waiting)
    return results


@dataclass(frozen=True)
class _Sender:
    client: Client
    reporter: Reporter
    overrides: Overrides
    owner_labels: Mapping[str, str]
    shown: consent.LossList
    """All that the user has agreed to lose."""

    def send_all(self, waiting: WaitPolicy, changes: list[Difference]) -> list[WaitResult]:
        client, reporter = self.client, self.reporter
        results: list[WaitResult] = []
        unsettled: list[Document] = []
        for stage in _Stage:
            now = [change for change in changes if _stage(change) is stage]
            changes = [change for change in changes if _stage(change) is not stage]
            sent = []
            with counting(reporter, now, StepTitle.SENT) as each:
                for change in each:
                    document = change.current if change.current and change.action == "none" else self._send(change)
                    reporter.applied(change.key, change.action)
                    if change.action != "none":
                        sent.append(document)
                    elif _needs_no_wait(document):
                        results.append(WaitResult(change.key, document))
                    else:
                        unsettled.append(document)
            if sent and changes and stage in (_Stage.BROKERS, _Stage.DISABLED_BINDINGS):
                results += (needed := settle(client, reporter, waiting.always_waiting(), sent))
                raise_failures(client, needed, _STOPPED)
            else:
                unsettled += sent
            if sent and not all(change.checked for change in changes):
                changes = self.compared_again(changes)
        results += settle(client, reporter, waiting, unsettled)
        for result in results:
            if isinstance(result.document, InstanceView) and not result.error:
                await_unshared(client, waiting, result.document)
        return results

    def compared_again(self, changes: Sequence[Difference]) -> list[Difference]:
        """Compare a manifest again after an earlier step has changed the API's answer.

        Fail if someone else has edited the resource, or if there is a new loss.
        """
        comparison = Comparison(self.client, [one.manifest for one in changes], self.overrides, self.owner_labels)
        again = comparison.run(self.reporter)
        refuse([*comparison.problems, *quota_errors(self.client, again, (), comparison.fetched)], _STOPPED)
        for old, new in zip(changes, again, strict=True):
            _require_as_read(old, new.current)
            if new.planned and new.action != "none" and (unnamed := self.shown.lacks(new.planned)):
                lines = [f"the losses of {new.key} have changed ({ProblemCode.LOSSES_CHANGED}), and now include:"]
                raise Failure("\n  ".join([*lines, *(loss.message for loss in unnamed)]) + f"\n{_STOPPED}")
        return again

    def _send(self, change: Difference) -> Document:
        try:
            if change.current:  # the request's precondition is the generation, which labels do not raise
                _require_as_read(change, self.client.resource(change.key).find())
            try:
                if change.planned and change.checked:
                    return change.planned.send()
            except Conflict as error:
                # An earlier request of this apply may be the cause, such as a time to live on a binding's instance.
                if error.code != ProblemCode.LOSSES_CHANGED:
                    raise
            [fresh] = self.compared_again([change])
            assert fresh.planned is not None
            return fresh.planned.send()
        except ApiError as error:
            raise Failure(f"{located(change.manifest, error)}\n{_STOPPED}") from error


def _require_as_read(change: Difference, now: Document | None) -> None:
    if not is_as_read(change.current, now):
        raise Failure(f"{change.manifest.fragment.where()}: someone else changed {change.key} meanwhile\n{_STOPPED}")


def _needs_no_wait(document: Document) -> bool:
    """Return whether no wait is needed.

    Any other resource goes through the wait, which reports its failure or warnings.
    """
    status = document.status
    return document.settled and status.phase is not Phase.FAILED and not status.attention


def _stage(change: Difference) -> _Stage:
    if change.key.kind is Kind.BINDING and change.disables:
        return _Stage.DISABLED_BINDINGS
    if change.key.kind is Kind.BINDING:
        return _Stage.UNPROTECTED_BINDINGS if change.lifts_protection else _Stage.BINDINGS
    return _Stage.BROKERS if change.key.kind is Kind.BROKER else _Stage.INSTANCES
