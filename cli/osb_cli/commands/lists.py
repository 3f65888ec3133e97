"""The listings of `osb get`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import typer

from osb_cli.client import AccessDenied
from osb_cli.commands import lookup
from osb_cli.commands.offerings import list_entries
from osb_cli.commands.references import KIND_WORDS, PROVISIONED
from osb_cli.commands.selection import Selection, flag
from osb_cli.commands.session import Session
from osb_cli.commands.watch import watch_resources
from osb_cli.display.rows import Row, cells, resource_row
from osb_cli.documents import key_of
from osb_platform.model.names import Kind
from osb_platform.model.views import Document

T = TypeVar("T")

_ONLY_FOR: dict[str, Sequence[Kind]] = {
    "offering": [Kind.INSTANCE],
    "plan": [Kind.INSTANCE],
    "upgrade_available": [Kind.INSTANCE],
    "instance": [Kind.BINDING],
    "broker": PROVISIONED,
    "external_id": PROVISIONED,
}


def get(session: Session, words: Sequence[str], selection: Selection, watch: bool) -> None:
    first = words[0].lower() if words else ""
    narrowed, all_namespaces = selection.narrowed_by, selection.all_namespaces
    if first in ("policy", "policies"):
        raise typer.BadParameter("`osb policy list` shows policies")
    if first.removesuffix("s") in ("offering", "plan"):
        if watch or all_namespaces or set(narrowed) - {"broker"}:
            raise typer.BadParameter(f"{first} take only --broker and the names of offerings")
        list_entries(session, first.startswith("plan"), words[1:], selection.broker or [])
    elif len(words) > 1 or (words and first not in KIND_WORDS):
        if narrowed or all_namespaces:
            raise typer.BadParameter("give names or filters, not both")
        _get_named(session, lookup.find_all(session, words), watch)
    else:
        kinds = [KIND_WORDS[first]] if words else list(PROVISIONED)
        for name in narrowed:
            if not (kinds := [kind for kind in kinds if kind in _ONLY_FOR.get(name, kinds)]):
                raise typer.BadParameter(f"{flag(name)} does not apply to {first or 'those filters'}")
        _get_filtered(session, kinds, selection, watch)


def show(session: Session, items: Sequence[T], row: Callable[[T], Row], nothing: str) -> None:
    if not session.screen.for_people:
        session.screen.data(list(items))
    elif rows := [row(item) for item in items]:
        session.screen.table(cells(rows), list(rows[0]))
    else:
        session.screen.note(nothing)


def _get_named(session: Session, documents: list[Document], watch: bool) -> None:
    wide = _needs_namespace_column(session, documents)
    if watch:
        resources = [lookup.handle(session, document) for document in documents]
        watch_resources(session, lambda: list(filter(None, (resource.find() for resource in resources))), wide)
    elif len(documents) == 1 and not session.screen.for_people:
        session.screen.data(documents[0])
    else:
        _show_documents(session, documents, wide)


def _get_filtered(session: Session, kinds: list[Kind], selection: Selection, watch: bool) -> None:
    def read() -> list[Document]:
        if kinds == [Kind.BROKER]:
            return _brokers(session, selection)
        return selection.select(session, kinds)

    all_namespaces = selection.all_namespaces
    wide = all_namespaces or (kinds == [Kind.BROKER] and session.given_namespace is not None)
    if watch:
        watch_resources(session, read, wide)
    elif documents := read():
        _show_documents(session, documents, wide or _needs_namespace_column(session, documents))
    else:
        what = " or ".join(f"{kind.lower()}s" for kind in kinds)
        where = "" if all_namespaces or kinds == [Kind.BROKER] else f" in the namespace {session.namespace}"
        matching = " that match" if selection.narrowed_by else ""
        show(session, [], resource_row, f"There are no {what}{matching}{where}.")


def _needs_namespace_column(session: Session, documents: Sequence[Document]) -> bool:
    """Return whether any of the documents needs its namespace shown, because its name alone would mean another
    resource.
    """
    return any(key_of(one) != session.key(one.kind, one.metadata.name) for one in documents)


def _brokers(session: Session, selection: Selection) -> list[Document]:
    """Return the global brokers and the namespace's own, leaving out either group if the caller may not list it."""
    if selection.all_namespaces:
        session.span_namespaces()
        lists = session.client.brokers, session.client.namespace_brokers
        return [one for read in lists for filters in selection.alternatives() for one in read(**filters)]
    found: list[Document] = []
    refusals = []
    for namespace in (None, session.namespace):
        try:
            for filters in selection.alternatives():
                found += session.client.brokers(namespace, **filters)
        except AccessDenied as refusal:
            refusals.append(refusal)
    if len(refusals) == 2:
        raise refusals[0]
    return found


def _show_documents(session: Session, documents: list[Document], with_namespace: bool) -> None:
    if not session.screen.for_people:
        session.screen.data(documents)
        return
    kinds = list(dict.fromkeys(document.kind for document in documents))
    for kind in kinds:
        if kind is not kinds[0]:
            session.screen.line()
        rows = [resource_row(document, with_namespace) for document in documents if document.kind is kind]
        header = [kind if title == "name" and len(kinds) > 1 else title for title in rows[0]]
        session.screen.table(cells(rows), header)
