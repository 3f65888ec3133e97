"""`apply`, `diff` and `delete`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from osb_cli.commands.options import Cascade, Files, Interrupt, WaitOptions, Yes, command, pairs
from osb_cli.commands.results import conclude
from osb_cli.commands.session import Session
from osb_cli.display.diff import show_diff
from osb_cli.inputs.manifests import AnyManifest, load
from osb_cli.workflows.apply import apply as apply_manifests
from osb_cli.workflows.delete import delete_manifests
from osb_cli.workflows.diff import diff as diff_manifests

Confirm = Annotated[
    bool, typer.Option("--confirm", help="Disable under deletion protection, and edit where the plan has drifted.")
]
CascadeEdits = Annotated[
    bool, typer.Option("--cascade", help="Delete the bindings in the way of a prune, or of a change of sharedWith.")
]


@dataclass
class PruneOptions:
    prune: Annotated[bool, typer.Option("--prune", help="Delete what has the label and is not in the manifests.")] = (
        False
    )
    label: Annotated[
        list[str] | None, typer.Option("--label", "-l", metavar="KEY=VALUE", help="With --prune: the label.")
    ] = None

    @property
    def labels(self) -> dict[str, str] | None:
        given = pairs(self.label, "--label")
        if self.prune != bool(given):
            raise typer.BadParameter("--prune and -l KEY=VALUE go together")
        if len(dict(given)) < len(set(given)) or not all(value for _, value in given):
            raise typer.BadParameter("give each key one value; is a shell variable unset?", param_hint="--label")
        return dict(given) or None


@command
def apply(
    file: Files,
    pruning: PruneOptions,
    waiting: WaitOptions,
    session: Session,
    confirm: Confirm = False,
    cascade: CascadeEdits = False,
    yes: Yes = False,
) -> None:
    """Create and change what the manifests describe. All are checked before any is sent.

    \b
    osb apply -f services.yaml
    osb apply -f services/ --prune -l repo=shop
    """
    labels = pruning.labels
    manifests = _load(session, file, whole=pruning.prune)
    results = apply_manifests(
        session.client, session.reporter(yes), waiting, manifests, confirm=confirm, cascade=cascade, prune=labels
    )
    conclude(session, results, as_list=True)


@command
def diff(
    file: Files,
    pruning: PruneOptions,
    session: Session,
    cascade: CascadeEdits = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 1 where there are differences.")] = False,
) -> None:
    """Check manifests, and show what `apply` would change. A viewer's rights are enough."""
    labels = pruning.labels
    manifests = _load(session, file, whole=pruning.prune)
    preview = diff_manifests(session.client, session.reporter(), manifests, prune=labels, cascade=cascade)
    show_diff(session.screen, preview)
    if exit_code and not preview.is_empty:
        raise typer.Exit(1)


@command
def delete(
    file: Files,
    waiting: WaitOptions,
    session: Session,
    cascade: Cascade = False,
    interrupt: Interrupt = False,
    yes: Yes = False,
) -> None:
    """Delete what the manifests name, with all its data: bindings, then instances, then brokers, then policies."""
    manifests = _load(session, file)
    results = delete_manifests(
        session.client, session.reporter(yes), waiting, manifests, cascade=cascade, interrupt=interrupt
    )
    conclude(session, results, as_list=True)


def _load(session: Session, sources: list[str], *, whole: bool = False) -> list[AnyManifest]:
    return load(sources, session.namespace, insist=session.given_namespace is not None, whole=whole)
