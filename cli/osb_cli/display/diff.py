"""What manifests would change, as a diff."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any

from rich.text import Text

from osb_cli.display.formats import to_yaml
from osb_cli.display.screen import Screen, styled
from osb_cli.documents import editable, key_of
from osb_cli.text import printable
from osb_cli.workflows.diff import Difference, Preview
from osb_platform.model.names import Key

Side = dict[str, Any] | None


@dataclass(frozen=True)
class _Entry:
    identity: dict[str, str | None]
    title: str
    action: str
    before: Side
    after: Side
    where: str = ""
    unchecked: str = ""


def show_diff(screen: Screen, preview: Preview) -> None:
    entries = list(_entries(preview))
    changed = [entry for entry in entries if entry.action != "none"]
    if not screen.for_people:
        screen.data([_as_data(entry) for entry in changed])
    for entry in changed if screen.for_people else ():
        screen.line(styled(f"{entry.action} {entry.title}", "bold"), styled(entry.where and f"({entry.where})", "dim"))
        before, after = _lines(entry.before), _lines(entry.after)
        for line in list(unified_diff(before, after, n=max(len(before), 1), lineterm=""))[3:]:
            style = {"+": "green", "-": "red"}.get(line[0], "dim")
            screen.out.print(Text(printable(f"{line[0]} {line[1:]}"), style), soft_wrap=True)
        if entry.unchecked:
            screen.line(styled(f"({entry.unchecked})", "dim"))
        screen.line()
    actions = [entry.action for entry in entries]
    deletions = f"{len(preview.pruned)} to delete, " if preview.pruned else ""
    creations, updates, rest = map(actions.count, ("create", "update", "none"))
    screen.line(f"{creations} to create, {updates} to update, {deletions}{rest} unchanged")


def _entries(preview: Preview) -> Iterator[_Entry]:
    for policy in preview.policies:
        manifest = policy.manifest
        identity = {"kind": "Policy", "namespace": manifest.namespace, "name": manifest.namespace or "default"}
        yield _Entry(identity, manifest.key, policy.action, policy.before, policy.after, manifest.fragment.where())
    for one in preview.changes:
        where = one.manifest.fragment.where()
        yield _Entry(_identity(one.key), str(one.key), one.action, one.before, one.after, where, _unchecked(one))
    for document in preview.pruned:
        yield _Entry(_identity(key_of(document)), str(key_of(document)), "delete", editable(document), None)


def _unchecked(change: Difference) -> str:
    if not change.may_write:
        return "not checked by the platform, which takes an editor's rights"
    return "" if change.checked else "the platform can check this only once what it depends on is applied"


def _identity(key: Key) -> dict[str, str | None]:
    return {"kind": str(key.kind), "namespace": key.namespace or None, "name": key.name}


def _lines(side: Side) -> list[str]:
    shown = {name: value for name, value in (side or {}).items() if value}
    return to_yaml(shown).split("\n") if shown else []


def _as_data(entry: _Entry) -> dict[str, object]:
    sides = {"before": entry.before, "after": entry.after}
    return {**entry.identity, "action": entry.action, **sides, "checked": not entry.unchecked}
