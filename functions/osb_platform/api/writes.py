"""The last step of every write: work out its losses, then answer the dry run, or check the token and store it."""

from dataclasses import replace
from typing import Any

from osb_platform.api import losses, quotas
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import WriteQuery
from osb_platform.api.presenter import Presenter
from osb_platform.api.problems import ProblemError
from osb_platform.lifecycle.edits import timers
from osb_platform.lifecycle.reporting import events
from osb_platform.model.names import ProblemCode
from osb_platform.model.record import Record
from osb_platform.model.resource import Instance
from osb_platform.store.records import Change
from osb_platform.store.table import ConflictError, Count


def commit(
    api: Api,
    request: ApiRequest[WriteQuery],
    change: Change[Any],
    what: str,
    status: int,
    *,
    repeats_a_request: bool = False,
) -> ApiResponse:
    """Answer a dry run, or store the change.

    `what` is the event's message. It is empty for a change that the worker need not see. With `repeats_a_request`, the
    losses are those of an earlier request, so they need no second consent.
    """
    lost = losses.of_change(change.before, change.after, change.instance, request.at)
    if request.query.dry_run:
        _check_counts(api, change)
        lost = replace(lost, needs_consent=False) if repeats_a_request else lost
        return ApiResponse(status, Presenter(api).document(change.after).model_copy(update=lost.fields()))
    if change.after == change.before:  # a client may safely repeat a request whose response it never got
        return ApiResponse(status, Presenter(api).document(change.after))
    lost.require_token(request.query.losses_token)
    _announce_blocked_timer(api, change.instance or change.before)
    return ApiResponse(status, Presenter(api).document(_store(api, change, what)))


def _announce_blocked_timer(api: Api, read: Record | None) -> None:
    """Store the end of a timer under protection, with its event, if no worker has. The request then starts again."""
    stored = api.records.find(Instance, read.key) if isinstance(read, Instance) and read.blocked_at else None
    if stored and (spent := timers.spend_if_protected(stored, api.runtime.now())) is not stored:
        api.records.save(Change(before=stored, after=spent, events=events.of_work(stored, spent)), api.moment())
        raise ConflictError


def _store(api: Api, change: Change[Record], what: str) -> Record:
    try:
        return api.submit(change, what) if what else api.records.save(change, api.moment())[0]
    except ConflictError as error:
        if isinstance(error.write, Count):
            raise _count_refusal(api, change) from None
        raise


def _check_counts(api: Api, change: Change[Record]) -> None:
    """Check the counters, so that a dry run refuses whatever the real write's conditions would refuse."""
    if any(api.records.count(each.key) + each.delta > each.most for each in change.counts() if each.most is not None):
        raise _count_refusal(api, change)


def _count_refusal(api: Api, change: Change[Record]) -> ProblemError:
    key = change.after.key
    if change.most_instances is not None:
        return quotas.namespace_is_full(api, key.namespace, change.most_instances)
    way_out = f"delete them first (list them with broker={key.name})"
    return ProblemError(ProblemCode.HAS_INSTANCES, f"{key} has instances; {way_out}")
