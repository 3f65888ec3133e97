"""The one way to send a write: take a dry run, show its losses, get consent, and send it with the losses' token.

The API decides what a request destroys, how to say so, and whether it needs consent. No front end has such rules.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from osb_cli.client import Client, Conflict, NotFound
from osb_cli.documents import instance_of, key_of
from osb_cli.workflows.reporter import Reporter, StepTitle, counting
from osb_cli.workflows.wait import Check, WaitPolicy, WaitResult, request_each
from osb_platform.model.names import Key, LossEffect
from osb_platform.model.reasons import Reason
from osb_platform.model.views import BindingView, Document, Loss
from osb_platform.support.jsontext import digest

__all__ = ["LossList", "PlannedWrite", "Write", "ask", "plan", "send", "send_each"]

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")
D = TypeVar("D", bound=Document)

HEADING = "This request causes these losses:"


class Write(Protocol[T_co]):
    """A write method of the client with its own arguments filled in, such as `partial(handle.delete, cascade=True)`."""

    def __call__(self, *, dry_run: bool = ..., losses_token: str | None = ...) -> T_co: ...


@dataclass(frozen=True)
class PlannedWrite(Generic[T]):
    """A request that has passed its dry run, and has not been sent."""

    write: Write[T]
    answer: T
    """The dry run's answer: the document as the request would leave it."""
    losses: Sequence[Loss]
    token: str
    needs_consent: bool

    def send(self) -> T:
        """Raises Conflict, with the code LossesChanged, if the losses are no longer those of the dry run."""
        return self.write(losses_token=self.token)

    def without(self, deleted: Collection[Key]) -> "PlannedWrite[T]":
        """Return the plan that applies after `deleted` were deleted under the same consent, which shortens its losses.

        If anything else has changed, the old token is kept, so the API refuses the request.
        """
        fresh = plan(self.write)
        agreed = {_subject(loss): loss.count or 1 for loss in self.losses if not any(_is(loss, k) for k in deleted)}
        covered = all((loss.count or 1) <= agreed.get(_subject(loss), 0) for loss in fresh.losses)
        return fresh if covered and _identity(fresh.answer) == _identity(self.answer) else self


class LossList(list[str]):
    """The API's line for each loss of some requests. This is what `Reporter.confirm` is given."""

    def __init__(self, planned: Sequence[PlannedWrite[Any]]) -> None:
        # A binding that is named together with its instance is among the losses of both requests.
        first = {
            _subject(loss)[:-1]: one
            for one in reversed(planned)
            for loss in one.losses
            if loss.at is None and loss.name
        }
        listed = (loss for one in planned for loss in one.losses if first.get(_subject(loss)[:-1], one) is one)
        self.losses = list({loss.message: loss for loss in listed}.values())
        self._agreed: dict[object, list[Loss]] = defaultdict(list)
        for one in planned:
            for loss in one.losses:
                self._agreed[_counted_for(one, loss), _subject(loss)].append(loss)
        self.token = digest([one.token for one in planned])
        """Equal for two lists only if consent to one covers the other. The lines may differ, by a timer's start."""
        super().__init__(loss.message for loss in self.losses)

    def lacks(self, later: PlannedWrite[Any]) -> list[Loss]:
        """Return the losses of a later dry run that need new consent, because they are new, larger or sooner."""

        def is_agreed(loss: Loss) -> bool:
            return any(_covers(one, loss) for one in self._agreed[_counted_for(later, loss), _subject(loss)])

        return [loss for loss in later.losses if later.needs_consent and not is_agreed(loss)]


def plan(write: Write[T], *, dry_run: Write[T] | None = None) -> PlannedWrite[T]:
    """Run the dry run, which raises any error that the request would.

    Pass `dry_run` if it needs different arguments.
    """
    answer: Any = (dry_run or write)(dry_run=True)
    return PlannedWrite(write, answer, answer.losses or [], answer.losses_token, bool(answer.needs_consent))


def ask(reporter: Reporter, planned: Sequence[PlannedWrite[Any]], *, always: bool = False) -> None:
    """Show all the losses, with one question if any request needs consent. With `always`, any loss needs it."""
    lines = LossList(planned)
    if any(one.needs_consent for one in planned) or (always and lines):
        reporter.confirm(HEADING, lines)
    else:
        if any(loss.effect is LossEffect.DATA_DESTROYED and loss.at is None for loss in lines.losses):
            reporter.note(HEADING)  # alone, such a line would read as if the data were gone already
        for line in lines:
            reporter.note(line)


def send(reporter: Reporter, write: Write[T]) -> T:
    """Plan one request, ask for consent if it needs any, and send it."""
    planned = plan(write)
    ask(reporter, [planned])
    return planned.send()


def send_each(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    documents: Sequence[D],
    write: Callable[[D], Write[Any]],
    *,
    always: bool = False,
    failing: Sequence[Reason] = (),
    check: Check | None = None,
) -> list[WaitResult]:
    """Plan a request for each document, ask once, send them, and wait. A refused request does not stop the others."""
    planned: dict[Key, PlannedWrite[Any]] = {}
    refusals: dict[Key, Conflict | NotFound] = {}
    with counting(reporter, documents, StepTitle.CHECKED) as each:
        for document in each:
            try:
                planned[key_of(document)] = plan(write(document))
            except (Conflict, NotFound) as refusal:
                refusals[key_of(document)] = refusal
    ask(reporter, list(planned.values()), always=always)

    def request(document: D) -> Any:
        if refusal := refusals.get(key_of(document)):
            raise refusal
        return planned[key_of(document)].send()

    return request_each(client, reporter, waiting, documents, request, failing=failing, check=check)


def _subject(loss: Loss) -> tuple[object, ...]:
    return loss.kind, loss.namespace, loss.name, loss.effect, loss.at is None


def _counted_for(planned: PlannedWrite[Any], loss: Loss) -> Key | None:
    """Return the instance that a count of guest bindings belongs to.

    Those bindings have no names, so only the instance distinguishes two counts.
    """
    if loss.name:
        return None
    return instance_of(planned.answer) if isinstance(planned.answer, BindingView) else key_of(planned.answer)


def _covers(agreed: Loss, loss: Loss) -> bool:
    is_no_sooner = agreed.at is None or (loss.at is not None and loss.at >= agreed.at)
    return is_no_sooner and (loss.count or 1) <= (agreed.count or 1)


def _is(loss: Loss, key: Key) -> bool:
    return (loss.kind, loss.namespace or "", loss.name) == (key.kind, key.namespace, key.name)


def _identity(answer: object) -> object:
    return (answer.metadata.uid, answer.metadata.owner) if isinstance(answer, Document) else None
