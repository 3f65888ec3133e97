"""Deleting, disabling and abandoning. Each checks everything first, then says what will be lost and asks."""

from collections.abc import Sequence

from osb_cli.client import Client
from osb_cli.documents import is_user_provided, key_of
from osb_cli.workflows import consent
from osb_cli.workflows.deletion_plan import plan_abandoning, plan_deletions, plan_disabling
from osb_cli.workflows.dependants import with_bindings
from osb_cli.workflows.manifest_deletion import delete_manifests
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.wait import WaitPolicy, WaitResult
from osb_platform.model.views import BindingView, Document, ResourceStatus

__all__ = ["abandon", "delete", "delete_manifests", "disable"]


def delete(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    documents: Sequence[Document],
    *,
    cascade: bool = False,
    interrupt: bool = False,
    after_seconds: int = 0,
) -> list[WaitResult]:
    """With `after_seconds`, each instance gets a recovery window of that length."""
    plan = plan_deletions(
        client, documents, cascade=cascade, interrupt=interrupt, after_seconds=after_seconds, reporter=reporter
    )
    consent.ask(reporter, plan.writes)
    return plan.carry_out(reporter, waiting)


def disable(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    documents: Sequence[Document],
    *,
    cascade: bool = False,
    confirm: bool = False,
) -> list[WaitResult]:
    plan = plan_disabling(client, documents, cascade=cascade, confirm=confirm, reporter=reporter)
    consent.ask(reporter, plan.writes)
    return plan.carry_out(reporter, waiting)


def abandon(
    client: Client, reporter: Reporter, waiting: WaitPolicy, documents: Sequence[Document], *, cascade: bool = False
) -> list[WaitResult]:
    plan = plan_abandoning(client, documents, cascade=cascade, reporter=reporter)
    consent.ask(reporter, plan.writes)
    # The losses include the external ids of the named resources. Their bindings' ids are also needed, to find them at
    # the broker.
    named = set(map(key_of, documents))
    for document in with_bindings(client, documents, cascade):
        if key_of(document) not in named and (ids := _external_ids(document)):
            reporter.note(f"The broker knows {key_of(document)} as {', '.join(ids)}.")
    return plan.carry_out(reporter, waiting)


def _external_ids(document: Document) -> list[str]:
    status = document.status
    if not isinstance(status, ResourceStatus) or is_user_provided(document):
        return []
    previous = [one.external_id for one in document.status.previous] if isinstance(document, BindingView) else []
    return list(dict.fromkeys(filter(None, [status.external_id, *previous, *status.retiring])))
