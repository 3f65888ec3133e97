"""Waits for the outcome of an accepted request, shows progress, and reports the result."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from osb_cli import revocation
from osb_cli.client import Client, Conflict, Failure, NotFound, ResourceFailed, WaitError, WaitTimeout
from osb_cli.documents import instance_of, is_guest, is_user_provided, key_of, phase_of
from osb_cli.namespace import scope_flag
from osb_cli.text import duration
from osb_cli.workflows.advice import next_steps
from osb_cli.workflows.reporter import Reporter, StepTitle, Tracker, counting
from osb_platform.model.names import Key, Phase
from osb_platform.model.reasons import Reason
from osb_platform.model.views import BindingView, BrokerView, Document, InstanceView, ResourceStatus

__all__ = ["WaitPolicy", "WaitResult", "raise_failures", "request_each", "settle"]

D = TypeVar("D", bound=Document)
Check = Callable[[Document], str | None]
"""Returns the error if a settled document does not show what was requested."""


@dataclass
class WaitPolicy:
    """How one job waits. Its clock starts with the first wait, so make a new one for each job."""

    wait: bool = True
    """False returns once the request is accepted."""
    timeout: int | None = None
    """In seconds. The operation continues after the timeout."""

    def __post_init__(self) -> None:
        self._deadline: float | None = None

    def always_waiting(self) -> "WaitPolicy":
        """Return a policy that waits even without `wait`, for a step that must finish before the next."""
        return self if self.wait else WaitPolicy(timeout=self.timeout)

    def seconds_left(self) -> float | None:
        """One timeout covers all of a workflow's waits. It starts with the first, after any question."""
        if self.timeout is None:
            return None
        self._deadline = self._deadline or time.monotonic() + self.timeout
        return max(0, self._deadline - time.monotonic())


@dataclass(frozen=True)
class WaitResult:
    key: Key
    document: Document | None
    """None if the resource was deleted."""
    error: Failure | None = None


def settle(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    accepted: Sequence[Document],
    *,
    deleted: bool | None = None,
    failing: Sequence[Reason] = (),
    check: Check | None = None,
    tally: str | None = None,
) -> list[WaitResult]:
    """Wait for each resource to settle or to be deleted. `deleted` says which; by default, the document does.

    A reason in `failing`, or an error from `check`, makes even a Ready result a failure. With `tally`, results are only
    counted, under that title.
    """
    if not waiting.wait:
        for document in accepted:
            reporter.accepted(document)
        return [WaitResult(key_of(document), document) for document in accepted]
    results, started = [], time.monotonic()
    with reporter.track(len(accepted), tally or "done") as progress:
        for document in accepted:
            key = key_of(document)
            going = document.metadata.deleted_at is not None if deleted is None else deleted
            try:
                result = _await(client, document, going, failing, waiting, _observer(client, progress))
            except KeyboardInterrupt:
                again = f"osb wait {key.kind.lower()} {key.name}{scope_flag(key)}{' --deleted' if going else ''}"
                reporter.note(f"Stopped waiting. The operation continues; `{again}` follows it.")
                raise
            if check and result.document and not result.error and (error := check(result.document)):
                result = replace(result, error=Failure(error))
            progress.advance()
            results.append(result)
            if tally:
                continue
            if result.document and isinstance(result.document.status, ResourceStatus):
                for warning in result.document.status.warnings:
                    reporter.warn(f"{key}: {warning}")
            if isinstance(result.document, BrokerView) and result.document.status.last_error:
                status = result.document.status
                reporter.warn(f"{key} is {status.health}. Last error: {status.last_error}")
            if not result.error:
                reporter.succeeded(key, result.document, time.monotonic() - started)
            elif len(accepted) > 1:
                reporter.failed(key, result.error)
    return results


def request_each(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    documents: Sequence[D],
    request: Callable[[D], Document],
    *,
    failing: Sequence[Reason] = (),
    check: Check | None = None,
) -> list[WaitResult]:
    """Send a request for each resource, and wait for all. A refused request does not stop the others."""
    accepted, refused = [], []
    with counting(reporter, documents, StepTitle.SENT) as each:
        for document in each:
            try:
                accepted.append(request(document))
            except (Conflict, NotFound) as refusal:
                if len(documents) == 1:
                    raise
                refused.append(WaitResult(key_of(document), None, refusal))
                reporter.failed(key_of(document), refusal)
    return [*settle(client, reporter, waiting, accepted, failing=failing, check=check), *refused]


def raise_failures(client: Client, results: Sequence[WaitResult], consequence: str = "") -> None:
    """Raise one Failure for all failed results. For a single resource, include the commands to try next."""
    failed = [result for result in results if result.error]
    if not failed:
        return
    several = f"{len(failed)} of {len(results)} did not succeed"
    lines = [(str(failed[0].error) if len(results) == 1 else several), *filter(None, [consequence])]
    if len(failed) == 1 and (document := failed[0].document):
        steps = next_steps(client, document)
        width = max((len(command) for command, _ in steps), default=0)
        lines += [f"  {command:{width}}  # {purpose}" for command, purpose in steps]
    raise Failure("\n".join(lines))


def _await(
    client: Client,
    accepted: Document,
    deleted: bool,
    failing: Sequence[Reason],
    waiting: WaitPolicy,
    observe: Callable[[Document], None],
) -> WaitResult:
    key = key_of(accepted)
    resource = client.resource(key)
    try:
        if deleted:
            resource.wait_deleted(waiting.seconds_left(), progress=observe)
            return WaitResult(key, None)
        document: Document = resource.wait(waiting.seconds_left(), progress=observe)
        if is_user_provided(document) and isinstance(document, InstanceView) and document.status.bindings:
            _await_secrets(client, key, waiting, updated=not accepted.settled)
    except WaitTimeout as error:
        status = error.resource.status
        late = f"{key_of(error.resource)} is still {phase_of(error.resource)} after {duration(waiting.timeout or 0)}"
        return WaitResult(key, error.resource, Failure(late + (f": {status.message}" if status.message else "")))
    except WaitError as error:
        comfort = "\nIt is still usable." if error.resource.status.usable else ""
        return WaitResult(key, error.resource, Failure(f"{error}{comfort}"))
    except NotFound:
        return WaitResult(key, None, Failure(f"{key} was deleted"))
    if document.status.reason in failing:
        return WaitResult(key, document, Failure(f"{key} ({document.status.reason}): {document.status.message}"))
    return WaitResult(key, document)


def _await_secrets(client: Client, instance: Key, waiting: WaitPolicy, *, updated: bool) -> None:
    """Wait until an update of a user-provided instance is in its bindings' secrets, where applications read it.

    After an update, a binding may have failed before it is listed here. Waiting for it raises that failure.
    """
    for binding in client.bindings(instance.namespace, instance=instance.name):
        is_behind = not binding.settled or (updated and binding.status.phase is Phase.FAILED)
        if is_behind and binding.status.external_id and not binding.metadata.deleted_at:
            with suppress(NotFound):
                client.resource(key_of(binding)).wait(waiting.seconds_left())


def _observer(client: Client, progress: Tracker) -> Callable[[Document], None]:
    def observe(document: Document) -> None:
        progress.show(document)
        if error := revocation.during_unbind(document):
            raise ResourceFailed(error, document)
        # The platform correctly waits indefinitely for the instance, but the command should not.
        if (
            isinstance(document, BindingView)
            and _waits_for_instance(document)
            and (phase := _stuck_phase(client, document))
        ):
            raise ResourceFailed(
                f"{key_of(document)} stays Pending, because {instance_of(document)} is {phase}", document
            )

    return observe


def _stuck_phase(client: Client, binding: BindingView) -> Phase | None:
    """Return the phase of the binding's instance, if that has settled and cannot be used."""
    key = instance_of(binding)
    if is_guest(binding):
        shared = (one for one in client.shared_instances(key_of(binding).namespace) if not one.usable)
        return next(
            (
                one.phase
                for one in shared
                if (one.namespace, one.name) == (key.namespace, key.name) and one.phase.is_settled
            ),
            None,
        )
    instance = client.instance(key.namespace, key.name).get()
    return instance.status.phase if instance.settled and not instance.status.usable else None


def _waits_for_instance(binding: BindingView) -> bool:
    status = binding.status
    return status.reason == Reason.WAITING_FOR_INSTANCE and status.observed_generation == binding.metadata.generation
