"""`update`, `cancel-update`, `enable`, `retry` and `check`."""

from functools import partial
from typing import Annotated

import typer

from osb_cli import revocation
from osb_cli.commands import lookup, secret_options
from osb_cli.commands.options import (
    PlanName,
    SomeTargets,
    Targets,
    Unset,
    WaitOptions,
    Yes,
    command,
    names_argument,
    without_none,
)
from osb_cli.commands.references import ALL_KINDS, PROVISIONED
from osb_cli.commands.results import conclude, follow, send_all
from osb_cli.commands.secret_options import SecretKeys
from osb_cli.commands.selection import WideSelection
from osb_cli.commands.session import Session
from osb_cli.commands.spec_options import BindingOptions, ResourceOptions, Ttl
from osb_cli.documents import drift_notice, instance_of, key_of
from osb_cli.workflows import consent, edit
from osb_cli.workflows.dependants import with_bindings
from osb_cli.workflows.plans import parameter_schema, plan_of
from osb_platform.model.names import Kind
from osb_platform.model.reasons import Reason
from osb_platform.model.specs import BindingSpec, InstanceSpec, declared
from osb_platform.model.views import Document, InstanceView, ResourceStatus


@command
def update(
    words: Annotated[list[str], names_argument("[KIND] NAME", *PROVISIONED)],
    options: ResourceOptions,
    binding_options: BindingOptions,
    waiting: WaitOptions,
    session: Session,
    plan: PlanName = None,
    ttl: Ttl = None,
    unset: Unset = None,
    secret_keys: SecretKeys = None,
    confirm: Annotated[
        bool,
        typer.Option(
            "--confirm",
            help="Unset a parameter even though the broker will keep its value, or send the spec's plan even "
            "though the broker reports another.",
        ),
    ] = False,
    yes: Yes = False,
) -> None:
    """Change an instance or a binding. Parameters and labels are merged; a list replaces the old one.

    The command asks for confirmation before it sets or shortens a time to live, or turns off deletion protection while
    a deletion is scheduled. Passing --ttl with the current value restarts the time to live, and
    --unset ttlSeconds removes it.

    \b
    osb update orders-db --plan large -p storageGb=100 --unset parameters.replicas
    osb update orders-app --rotate-every 30d
    """
    if ttl == 0:
        raise typer.BadParameter("--ttl must be above 0; to remove the time to live, use --unset ttlSeconds")
    spec = without_none({"plan": plan, "ttlSeconds": ttl}) | binding_options.spec()
    secret_options.check_usage(secret_keys, options)
    if not (spec or unset or secret_keys or options != ResourceOptions()):
        raise typer.BadParameter("say what to change, such as --plan or -p KEY=VALUE")
    document = lookup.find_one(session, words, PROVISIONED)
    key = key_of(document)
    is_instance = document.kind is Kind.INSTANCE
    if wrong := [name for name in spec if name not in declared(InstanceSpec if is_instance else BindingSpec)]:
        raise typer.BadParameter(f"{key} has no {' and no '.join(wrong)}")
    chosen = None
    if (options.has_parameters or secret_keys) and is_instance:
        chosen = plan_of(session.client, document, plan)
    elif options.has_parameters or secret_keys:
        chosen = lookup.plan_to_bind(session, key.namespace, instance_of(document))
    schema = parameter_schema(chosen, document.kind)
    spec |= options.spec(session.screen, schema)
    resource = lookup.handle(session, document)
    changes = edit.merge_patch(resource, spec, options.labels, unset)
    send = partial(edit.update, session.reporter(yes), resource, document, confirm=confirm)
    if secret_keys:
        follow(session, waiting, [secret_options.update(session, document, changes, secret_keys, schema, send)])
    else:
        follow(session, waiting, [send(changes)])


@command
def cancel_update(
    words: Annotated[list[str], names_argument("NAME...", Kind.INSTANCE)],
    waiting: WaitOptions,
    session: Session,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Cancel the update even though the broker may have applied it.")
    ] = False,
) -> None:
    """Cancel an update, and restore the last applied plan and parameters in the spec. Nothing is sent to the broker."""

    def write(instance: InstanceView) -> consent.Write[InstanceView]:
        key = key_of(instance)
        return partial(session.client.instance(key.namespace, key.name).cancel_update, confirm=confirm)

    conclude(session, send_all(session, waiting, lookup.find_all(session, words, [Kind.INSTANCE]), write))


@command
def enable(
    words: Targets,
    waiting: WaitOptions,
    session: Session,
    cascade: Annotated[bool, typer.Option("--cascade", help="Enable an instance's bindings too.")] = False,
    yes: Yes = False,
) -> None:
    """Create a disabled resource at its broker again, as a new, empty instance or as new credentials.

    If the broker refused to delete the resource when it was disabled, the resource just becomes Ready again, unchanged.
    """
    documents = lookup.find_all(session, words, PROVISIONED)
    documents = with_bindings(session.client, documents, cascade)
    results = send_all(
        session, waiting, documents, lambda one: partial(lookup.handle(session, one).patch, {"disabled": False}), yes
    )
    conclude(session, results)


@command
def retry(
    selection: WideSelection,
    waiting: WaitOptions,
    session: Session,
    words: Annotated[list[str] | None, names_argument("[KIND] NAME...", *Kind)] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Go on with an update although the broker keeps a removed parameter.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Retry a failed operation, or run a delayed one now. Select resources by name or by filter.

    \b
    osb retry -A --broker acme --phase failed
    """
    documents = selection.choose(session, words, ALL_KINDS)
    results = consent.send_each(
        session.client,
        session.reporter(yes),
        waiting,
        documents,
        lambda one: partial(lookup.handle(session, one).retry, confirm=confirm and one.kind is Kind.INSTANCE),
        failing=[Reason.ROTATION_FAILED],
        check=revocation.after_retire,
    )
    conclude(session, results, as_list=not words)


@command
def check(selection: WideSelection, waiting: WaitOptions, session: Session, words: SomeTargets = None) -> None:
    """Run the daily check now, and print what differs at the broker or in a binding's secret.

    It exits with 1 if a check could not be completed, for example because the broker gave no answer.
    """
    documents = selection.choose(session, words, PROVISIONED, at_broker=True)
    results = consent.send_each(
        session.client,
        session.reporter(),
        waiting,
        documents,
        lambda one: lookup.provisioned(session, one).check,
        check=_incomplete_check,
    )
    for result in results:
        # drift of the other results has already been printed
        if result.error and result.document and (notice := drift_notice(result.document)):
            session.screen.line(notice)
    conclude(session, results, as_list=not words)


def _incomplete_check(document: Document) -> str | None:
    """Say that the check was not completed. The cause is among the warnings, which have been printed."""
    is_incomplete = isinstance(document.status, ResourceStatus) and document.status.check_error
    return f"the check of {key_of(document)} could not be completed" if is_incomplete else None
