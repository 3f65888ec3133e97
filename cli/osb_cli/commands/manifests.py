"""`apply`, `diff` and `delete`."""

from typing import Annotated

import typer

from osb_cli.commands.options import Cascade, Files, Interrupt, WaitOptions, Yes, command
from osb_cli.commands.results import conclude
from osb_cli.commands.session import Session
from osb_cli.display.diff import show_diff
from osb_cli.inputs.manifests import Manifest, load
from osb_cli.workflows.apply import apply as apply_manifests
from osb_cli.workflows.delete import delete_existing
from osb_cli.workflows.diff import diff as diff_manifests

Confirm = Annotated[
    bool, typer.Option("--confirm", help="Disable under deletion protection, and edit where the plan has drifted.")
]
Evict = Annotated[bool, typer.Option("--cascade", help="Delete the bindings of namespaces that leave sharedWith.")]


@command
def apply(
    file: Files,
    waiting: WaitOptions,
    session: Session,
    confirm: Confirm = False,
    cascade: Evict = False,
    yes: Yes = False,
) -> None:
    """Create and change what the manifests describe. All are checked before any is sent, and nothing is deleted.

    \b
    osb apply -f services.yaml
    osb apply -f platform/ -f shop/
    """
    results = apply_manifests(
        session.client, session.reporter(yes), waiting, _load(session, file), confirm=confirm, cascade=cascade
    )
    conclude(session, results, as_list=True)


@command
def diff(
    file: Files,
    session: Session,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 1 where there are differences.")] = False,
) -> None:
    """Check manifests, and show what `apply` would change."""
    changes = diff_manifests(session.client, session.reporter(), _load(session, file))
    show_diff(session.screen, changes)
    if exit_code and any(change.action != "none" for change in changes):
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
    """Delete what the manifests name, with all its data: bindings, then instances, then brokers."""
    keys = [manifest.key for manifest in _load(session, file)]
    results = delete_existing(
        session.client, session.reporter(yes), waiting, keys, cascade=cascade, interrupt=interrupt
    )
    conclude(session, results, as_list=True)


def _load(session: Session, sources: list[str]) -> list[Manifest]:
    return load(sources, session.namespace, insist=session.given_namespace is not None)
