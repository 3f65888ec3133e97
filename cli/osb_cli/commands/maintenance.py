"""`update`, `cancel-update`, `enable`, `retry` and `check`."""

from typing import Annotated

import typer

from osb_cli.commands import lookup
from osb_cli.commands.options import (
    PlanName,
    SomeTargets,
    Targets,
    Unset,
    WaitOptions,
    command,
    names_argument,
    without_none,
)
from osb_cli.commands.references import ALL_KINDS, PROVISIONED
from osb_cli.commands.results import conclude, follow
from osb_cli.commands.selection import WideSelection
from osb_cli.commands.session import Session
from osb_cli.commands.spec_options import BindingOptions, ResourceOptions, Ttl
from osb_cli.documents import instance_of, key_of
from osb_cli.workflows.dependants import with_bindings
from osb_cli.workflows.edit import merge_patch
from osb_cli.workflows.plans import parameter_schema, plan_of
from osb_cli.workflows.wait import request_each
from osb_platform.model.names import Kind
from osb_platform.model.views import InstanceView, ResourceStatus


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
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Send the spec's plan, although the broker reports another.")
    ] = False,
) -> None:
    """Change an instance or a binding. Parameters and labels are merged; a list replaces the old one.

    \b
    osb update orders-db --plan large -p storageGb=100 --unset parameters.replicas
    osb update orders-app --rotate-every 30d
    """
    spec = without_none({"plan": plan, "ttlSeconds": ttl}) | binding_options.spec()
    if not (spec or unset or options != ResourceOptions()):
        raise typer.BadParameter("say what to change, such as --plan or -p KEY=VALUE")
    document = lookup.find_one(session, words, PROVISIONED)
    key = key_of(document)
    is_instance = document.kind is Kind.INSTANCE
    if binding_options.spec() if is_instance else (plan or ttl is not None):
        wrong = "transforms, rotation, readers, type or flatten" if is_instance else "plan and no ttl"
        raise typer.BadParameter(f"{key} has no {wrong}")
    chosen = None
    if options.has_parameters and is_instance:
        chosen = plan_of(session.client, document, plan)
    elif options.has_parameters:
        chosen = lookup.plan_to_bind(session, key.namespace, instance_of(document))
    spec |= options.spec(session.screen, parameter_schema(chosen, document.kind))
    resource = lookup.handle(session, document)
    if ttl and isinstance(document, InstanceView) and ttl == document.spec.ttl_seconds:
        resource.patch({"ttlSeconds": ttl + 1})  # only a change of the field restarts the clock
    follow(session, waiting, [resource.patch(**merge_patch(resource, spec, options.labels, unset), confirm=confirm)])


@command
def cancel_update(
    words: Annotated[list[str], names_argument("NAME...", Kind.INSTANCE)],
    waiting: WaitOptions,
    session: Session,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Give it up even though the broker may have carried it out.")
    ] = False,
) -> None:
    """Give up an update: the spec gets back the plan and parameters last applied. The broker is sent nothing."""
    keys = map(key_of, lookup.find_all(session, words, [Kind.INSTANCE]))
    accepted = [session.client.instance(key.namespace, key.name).cancel_update(confirm=confirm) for key in keys]
    follow(session, waiting, accepted)


@command
def enable(
    words: Targets,
    waiting: WaitOptions,
    session: Session,
    cascade: Annotated[bool, typer.Option("--cascade", help="Enable an instance's bindings too.")] = False,
) -> None:
    """Create what was disabled at its broker again: a new, empty instance, or new credentials.

    Where the broker refused the disabling, it is simply Ready again, as it was.
    """
    documents = lookup.find_all(session, words, PROVISIONED)
    documents = with_bindings(session.client, documents, cascade)
    follow(session, waiting, [lookup.handle(session, one).patch({"disabled": False}) for one in documents])


@command
def retry(
    selection: WideSelection,
    waiting: WaitOptions,
    session: Session,
    words: Annotated[list[str] | None, names_argument("[KIND] NAME...", *Kind)] = None,
) -> None:
    """Try a failed operation again, or a delayed one now: by name, or by filter.

    \b
    osb retry -A --broker acme --phase failed
    """
    documents = selection.choose(session, words, ALL_KINDS)
    results = request_each(
        session.client, session.reporter(), waiting, documents, lambda one: lookup.handle(session, one).retry()
    )
    conclude(session, results, as_list=not words)


@command
def check(selection: WideSelection, waiting: WaitOptions, session: Session, words: SomeTargets = None) -> None:
    """Run the daily check now, and print what differs at the broker or in a binding's secret."""
    documents = selection.choose(session, words, PROVISIONED, at_broker=True)
    results = request_each(
        session.client, session.reporter(), waiting, documents, lambda one: lookup.provisioned(session, one).check()
    )
    for result in results:
        # Until the check is over, the status has the last one's findings.
        if (
            (found := result.document)
            and found.settled
            and isinstance(found.status, ResourceStatus)
            and found.status.drift
        ):
            session.screen.line(f"{result.key} has drifted: {found.status.drift}")
    conclude(session, results, as_list=not words)
