"""`apply`, `diff` and `delete`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer

from osb_cli.commands.options import (
    Cascade,
    Files,
    Interrupt,
    RecoveryWindow,
    WaitOptions,
    Yes,
    command,
    lasting_option,
    pairs,
)
from osb_cli.commands.results import conclude
from osb_cli.commands.session import Session
from osb_cli.display.diff import show_diff
from osb_cli.inputs.manifests import AnyManifest, Manifest, load
from osb_cli.workflows.apply import apply as apply_manifests
from osb_cli.workflows.diff import Preview
from osb_cli.workflows.diff import diff as diff_manifests
from osb_cli.workflows.manifest_deletion import delete_manifests
from osb_cli.workflows.prune import RECOVERY_SECONDS
from osb_platform.model.names import Kind


@dataclass
class ApplyOptions:
    """What `apply` and `diff` share, so that `diff` can show the effect of any `apply`."""

    file: Files
    prune: Annotated[
        bool,
        typer.Option(
            "--prune", help="Delete resources that have the label given with -l and are not in the manifests."
        ),
    ] = False
    label: Annotated[
        list[str] | None,
        typer.Option(
            "--label",
            "-l",
            metavar="KEY=VALUE",
            help="With --prune: the label that marks the resources of these manifests.",
        ),
    ] = None
    recovery_window: Annotated[
        int | None,
        lasting_option(
            "With --prune: how long a pruned instance is kept, so that applying it again restores it. Default: 24h."
        ),
    ] = None
    ttl: Annotated[int | None, lasting_option("Give every instance this time to live, such as 3d.")] = None
    take_over: Annotated[
        bool,
        typer.Option(
            "--take-over",
            help="Take over resources that a stack owns, or that have another value for the label repo or the label "
            "given with -l.",
        ),
    ] = False
    confirm: Annotated[
        bool,
        typer.Option(
            "--confirm",
            help="Allow disabling a protected resource, editing an instance whose plan has drifted, and unsetting "
            "a parameter that has no default.",
        ),
    ] = False
    cascade: Annotated[
        bool, typer.Option("--cascade", help="Also delete bindings that block a prune or a change of sharedWith.")
    ] = False

    def __post_init__(self) -> None:
        given = pairs(self.label, "--label")
        if self.prune != bool(given):
            raise typer.BadParameter("--prune and -l KEY=VALUE go together")
        if len(dict(given)) < len(set(given)) or not all(value for _, value in given):
            raise typer.BadParameter("give each key one value; is a shell variable unset?", param_hint="--label")
        if self.recovery_window is not None and not self.prune:
            raise typer.BadParameter("it needs --prune", param_hint="--recovery-window")
        if self.ttl == 0:
            raise typer.BadParameter("a time to live must be longer than 0", param_hint="--ttl")

    def manifests(self, session: Session) -> list[AnyManifest]:
        return [self._with_ttl(one) for one in _load(session, self.file, whole=self.prune)]

    def arguments(self, session: Session) -> dict[str, Any]:
        """Return the keyword arguments that the apply and diff workflows share."""
        return {
            "confirm": self.confirm,
            "cascade": self.cascade,
            "take_over": self.take_over,
            "prune": dict(pairs(self.label, "--label")) or None,
            "recovery_seconds": RECOVERY_SECONDS if self.recovery_window is None else self.recovery_window,
            "namespace": session.given_namespace,
        }

    def _with_ttl(self, manifest: AnyManifest) -> AnyManifest:
        if self.ttl and isinstance(manifest, Manifest) and manifest.key.kind is Kind.INSTANCE:
            return replace(manifest, spec=manifest.spec | {"ttlSeconds": self.ttl})
        return manifest


@command
def apply(
    options: ApplyOptions,
    waiting: WaitOptions,
    session: Session,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing: the same as `osb diff`.")] = False,
    yes: Yes = False,
) -> None:
    """Create and update the resources that the manifests describe.

    Before anything changes, the command checks every manifest and lists everything that would be destroyed.

    \b
    osb apply -f services.yaml
    osb apply -f services/ --prune -l repo=shop
    osb apply -f services/ -n shop-pr-42 --ttl 3d
    """
    if dry_run:
        _show(options, session)
        return
    manifests = options.manifests(session)
    results = apply_manifests(session.client, session.reporter(yes), waiting, manifests, **options.arguments(session))
    conclude(session, results, as_list=True)


@command
def diff(
    options: ApplyOptions,
    session: Session,
    exit_code: Annotated[
        bool,
        typer.Option(
            "--exit-code", help="Exit with 1 if there are differences, or if something could not be compared."
        ),
    ] = False,
) -> None:
    """Check manifests, and show what `apply` would change and destroy. Viewer access is enough."""
    preview = _show(options, session)
    if exit_code and not preview.is_empty:
        raise typer.Exit(1)


@command
def delete(
    file: Files,
    waiting: WaitOptions,
    session: Session,
    cascade: Cascade = False,
    interrupt: Interrupt = False,
    recovery_window: RecoveryWindow = None,
    take_over: Annotated[bool, typer.Option("--take-over", help="Delete resources even if a stack owns them.")] = False,
    yes: Yes = False,
) -> None:
    """Delete the resources in the manifests, with all their data: bindings, then instances, brokers and policies.

    To delete by name, use `osb deprovision` or `osb unbind`.
    """
    manifests = _load(session, file)
    results = delete_manifests(
        session.client,
        session.reporter(yes),
        waiting,
        manifests,
        cascade=cascade,
        interrupt=interrupt,
        after_seconds=recovery_window or 0,
        take_over=take_over,
    )
    conclude(session, results, as_list=True)


def _show(options: ApplyOptions, session: Session) -> Preview:
    manifests = options.manifests(session)
    preview = diff_manifests(session.client, session.reporter(), manifests, **options.arguments(session))
    show_diff(session.screen, preview)
    return preview


def _load(session: Session, sources: list[str], *, whole: bool = False) -> list[AnyManifest]:
    return load(sources, session.namespace, insist=session.given_namespace is not None, whole=whole)
