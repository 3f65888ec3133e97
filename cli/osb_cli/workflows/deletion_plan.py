"""Deleting, disabling or abandoning several resources: all dry runs first, then the requests in dependency order."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Literal

from osb_cli.client import Client, Conflict, Failure, NotFound, Provisioned
from osb_cli.documents import instance_of, is_guest, key_of
from osb_cli.workflows import consent
from osb_cli.workflows.consent import PlannedWrite, Write
from osb_cli.workflows.dependants import guests_disabled_by, instances_of, with_bindings
from osb_cli.workflows.reporter import Reporter, StepTitle, counting
from osb_cli.workflows.timers import recovery_notice
from osb_cli.workflows.wait import WaitPolicy, WaitResult, raise_failures, settle
from osb_platform.model.names import Key, Kind, Phase, ProblemCode
from osb_platform.model.views import BindingView, Document, InstanceView

__all__ = ["DeletionPlan", "plan_abandoning", "plan_deletions", "plan_disabling"]


@dataclass(frozen=True)
class _DeleteRequest:
    key: Key
    write: Write[Any]
    planned: PlannedWrite[Any] | None
    """None for a broker that keeps some instances for now, such as those that get a recovery window."""
    after: Sequence[Key] = ()
    """The bindings that are removed first. They drop out of the instance's losses before its own request is sent."""


@dataclass(frozen=True)
class DeletionPlan:
    """Requests that have passed their dry runs. Pass `writes` to `consent.ask`, and then call `carry_out`."""

    client: Client
    outcome: Literal["deleted", "disabled", "abandoned"]
    requests: Sequence[_DeleteRequest]

    @property
    def writes(self) -> list[PlannedWrite[Any]]:
        return [request.planned for request in self.requests if request.planned]

    def carry_out(self, reporter: Reporter, waiting: WaitPolicy) -> list[WaitResult]:
        """Bindings, then instances, then brokers. Each kind starts only once the one before it has succeeded."""
        stages = [list(stage) for _, stage in groupby(self.requests, key=lambda request: request.key.kind)]
        results: list[WaitResult] = []
        for stage, following in zip(stages, [*stages[1:], None], strict=False):
            results += self._run(
                reporter, waiting.always_waiting() if following else waiting, stage, self._done(results)
            )
            if following:
                untouched = f"No {following[0].key.kind.lower()} was touched."
                raise_failures(self.client, results, "\n".join([*self._done(results), untouched]))
        return results

    def _run(
        self, reporter: Reporter, waiting: WaitPolicy, stage: Sequence[_DeleteRequest], done: Sequence[str]
    ) -> list[WaitResult]:
        accepted: list[Document] = []
        results = []
        may_ask = not all(request.planned for request in stage)
        with counting(None if may_ask else reporter, stage, StepTitle.SENT) as requests:
            for request in requests:
                try:
                    if done:
                        self._require_same_labels(request)
                    document = self._send(reporter, request)
                except Failure as error:
                    if isinstance(error, NotFound) and error.is_absent and self.outcome != "disabled":
                        reporter.result(f"{request.key} no longer exists")
                        results.append(WaitResult(request.key, None))
                    elif isinstance(error, Conflict | NotFound) and len(stage) > 1:
                        reporter.failed(request.key, error)
                        results.append(WaitResult(request.key, None, error))
                    elif done or accepted:
                        sent = [f"Already requested for {', '.join(str(key_of(one)) for one in accepted)}."]
                        raise Failure("\n".join([str(error), *done, *(sent if accepted else [])])) from error
                    else:
                        raise
                    continue
                if document is None:
                    reporter.note(
                        f"{request.key} is left, because it still has instances. Remove it once they are gone."
                    )
                elif self.outcome == "deleted" and (notice := recovery_notice(document)):
                    reporter.result(f"{request.key} is {notice}")
                    results.append(WaitResult(request.key, document))
                else:
                    accepted.append(document)
        planned = {request.key: request.planned for request in stage}
        settled = self._settle(reporter, waiting, accepted)
        return [*(self._with_cascade(result, planned[result.key]) for result in settled), *results]

    def _require_same_labels(self, request: _DeleteRequest) -> None:
        """Fail if the labels have changed.

        Another repository may have taken the resource over during an earlier stage, and the losses token does not cover
        labels.
        """
        now = self.client.resource(request.key).find()
        if now and request.planned and now.metadata.labels != request.planned.answer.metadata.labels:
            raise Failure(f"someone else changed {request.key} meanwhile: it has other labels, so it is left")

    def _send(self, reporter: Reporter, request: _DeleteRequest) -> Document | None:
        """Send the request. Return None for a broker whose instances are in their recovery window."""
        planned: PlannedWrite[Document] | None = request.planned
        write: Write[Document] = request.write
        if planned is not None:
            return (planned.without(request.after) if request.after else planned).send()
        try:
            return consent.send(reporter, write)
        except Conflict as refusal:
            if refusal.code == ProblemCode.HAS_INSTANCES and any(recovery_notice(one.answer) for one in self.writes):
                return None
            raise

    def _settle(self, reporter: Reporter, waiting: WaitPolicy, accepted: Sequence[Document]) -> list[WaitResult]:
        if self.outcome != "abandoned" or not waiting.wait:
            return settle(self.client, reporter, waiting, accepted, deleted=self.outcome != "disabled")
        results = settle(self.client, reporter, waiting, accepted, deleted=True, tally="abandoned")
        for result in results:
            if not result.error:
                reporter.result(f"{result.key} is abandoned: its record is gone, and the broker was not told")
            elif len(results) > 1:
                reporter.failed(result.key, result.error)
        return results

    def _done(self, results: Sequence[WaitResult]) -> list[str]:
        done = [str(one.key) for one in results if not (one.error or (one.document and recovery_notice(one.document)))]
        return [f"Already {self.outcome}: {', '.join(done)}."] if done else []

    def _with_cascade(self, result: WaitResult, planned: PlannedWrite[Any] | None) -> WaitResult:
        """Add to the error the bindings that a cascade deleted before the instance's own deletion failed."""
        instance = result.document
        if not (result.error and planned and isinstance(instance, InstanceView)) or self.outcome == "disabled":
            return result
        namespace, gone, going = result.key.namespace, [], []
        with suppress(Failure):  # the first error matters more
            left = {one.metadata.name: one for one in self.client.bindings(namespace, instance=result.key.name)}
            for loss in (one for one in planned.losses if one.kind == Kind.BINDING):
                if loss.name is None:
                    if (number := (loss.count or 0) - instance.status.guests.get(loss.namespace or "", 0)) > 0:
                        gone.append(f"{number} of the bindings of namespace {loss.namespace}")
                elif loss.name not in left:
                    gone.append(str(Key(Kind.BINDING, namespace, loss.name)))
                elif left[loss.name].status.phase is not Phase.FAILED:
                    going.append(str(key_of(left[loss.name])))
        lists = {f"Already {self.outcome}": gone, f"Still being {self.outcome}": going}
        lines = [f"{title}: {', '.join(names)}." for title, names in lists.items() if names]
        return replace(result, error=Failure("\n".join([str(result.error), *lines]))) if lines else result


def plan_deletions(
    client: Client,
    documents: Sequence[Document],
    *,
    cascade: bool = False,
    interrupt: bool = False,
    after_seconds: int = 0,
    read_only: bool = False,
    reporter: Reporter | None = None,
) -> DeletionPlan:
    """`after_seconds` is the instances' recovery window. With `read_only`, a viewer's rights are enough to plan."""
    emptied = set() if after_seconds else _emptied_brokers(client, documents)

    def write(key: Key, cascade: bool) -> Write[Any]:
        resource = client.resource(key)
        query: dict[str, Any] = {
            "cascade": cascade,
            "interrupt": interrupt and key.kind is not Kind.BROKER,
            "after_seconds": after_seconds if key.kind is Kind.INSTANCE else None,
        }

        def delete(*, dry_run: bool = False, losses_token: str | None = None) -> Any:
            assumed = {"instances_deleted": True} if dry_run and key in emptied else {}
            if dry_run and read_only:
                return resource.preview_delete(**query, **assumed)
            return resource.delete(**query, **assumed, dry_run=dry_run, losses_token=losses_token)

        return delete

    return DeletionPlan(client, "deleted", _plan_removals(client, documents, cascade, write, reporter))


def plan_abandoning(
    client: Client, documents: Sequence[Document], *, cascade: bool = False, reporter: Reporter | None = None
) -> DeletionPlan:
    def write(key: Key, cascade: bool) -> Write[Any]:
        resource = client.resource(key)
        assert isinstance(resource, Provisioned)
        return partial(resource.abandon, cascade=cascade)

    return DeletionPlan(client, "abandoned", _plan_removals(client, documents, cascade, write, reporter))


def plan_disabling(
    client: Client,
    documents: Sequence[Document],
    *,
    cascade: bool = False,
    confirm: bool = False,
    reporter: Reporter | None = None,
) -> DeletionPlan:
    """`cascade` disables the bindings of an instance's own namespace first. `confirm` overrides deletion protection."""
    named = set(map(key_of, documents))
    everything = with_bindings(client, documents)
    enabled = [one for one in everything if isinstance(one, BindingView) and not _is_off(one)]
    chosen = named | (set(map(key_of, enabled)) if cascade else set())
    blocked = {instance_of(one) for one in enabled if key_of(one) not in chosen}
    bindings = {key for key in named if key.kind is Kind.BINDING}
    guests = {
        key_of(one): guests_disabled_by(client, one, bindings) for one in documents if isinstance(one, InstanceView)
    }
    requests, ordered = [], _dependants_first([key for key in map(key_of, everything) if key in chosen])
    with counting(reporter, ordered, StepTitle.CHECKED) as keys:
        for key in keys:
            write = partial(client.resource(key).patch, {"disabled": True}, confirm=confirm)
            own = key.kind is Kind.INSTANCE and key not in blocked
            dry_run = partial(write, bindings_disabled=own, guests_disabled=guests.get(key, ()))
            requests.append(_DeleteRequest(key, write, consent.plan(write, dry_run=dry_run)))
    return DeletionPlan(client, "disabled", requests)


def _emptied_brokers(client: Client, documents: Sequence[Document]) -> set[Key]:
    """The brokers among `documents` whose instances are all among them too, so that one question covers both."""
    named = set(map(key_of, documents))
    found = instances_of(client, [key for key in named if key.kind is Kind.BROKER])
    return {broker for broker, instances in found.items() if named.issuperset(map(key_of, instances))}


def _is_off(binding: BindingView) -> bool:
    return binding.spec.disabled or binding.metadata.deleted_at is not None


def _dependants_first(keys: Sequence[Key]) -> list[Key]:
    return sorted(dict.fromkeys(keys), key=lambda key: -list(Kind).index(key.kind))


def _plan_removals(
    client: Client,
    documents: Sequence[Document],
    cascade: bool,
    write_for: Callable[[Key, bool], Write[Any]],
    reporter: Reporter | None,
) -> list[_DeleteRequest]:
    if cascade:
        with_bindings(client, documents)  # this raises if the instance has a binding that cannot be read
    bindings: dict[Key, list[BindingView]] = {}
    for one in documents:
        if isinstance(one, BindingView):
            bindings.setdefault(instance_of(one), []).append(one)
    emptied = {one.status.broker for one in documents if isinstance(one, InstanceView)}
    requests = []
    with counting(reporter, _dependants_first([key_of(one) for one in documents]), StepTitle.CHECKED) as keys:
        for key in keys:
            write, named = write_for(key, cascade and key.kind is Kind.INSTANCE), bindings.get(key, [])
            try:
                planned = consent.plan(write, dry_run=write_for(key, True) if named else None)
                if named and not cascade and not _takes_only(planned, named):
                    planned = consent.plan(write)  # the API's refusal names the bindings that are in the way
            except Conflict as refusal:
                if not (refusal.code == ProblemCode.HAS_INSTANCES and key.name in emptied):
                    raise
                requests.append(_DeleteRequest(key, write, None))
            else:
                requests.append(_DeleteRequest(key, write, planned, [key_of(one) for one in named]))
    return requests


def _takes_only(planned: PlannedWrite[Any], named: Sequence[BindingView]) -> bool:
    own = {one.metadata.name for one in named if not is_guest(one)}
    guests = Counter(one.metadata.namespace for one in named if is_guest(one))
    return all(
        loss.name in own if loss.name else (loss.count or 0) <= guests[loss.namespace]
        for loss in planned.losses
        if loss.kind == Kind.BINDING
    )
