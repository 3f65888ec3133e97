"""`update`, `enable` and `retry`: each serves instances and bindings alike."""

from typing import Annotated

import typer

from osb_cli.commands.options import AnyTargets, PlanName, Targets, Unset, command, names_argument, without_none
from osb_cli.commands.spec_options import BindingOptions, ResourceOptions
from osb_cli.display.rows import key_of
from osb_cli.session import Session
from osb_cli.tasks import lookup
from osb_cli.tasks.changing import merge_patch
from osb_cli.tasks.following import Waiting, follow
from osb_platform.model.names import Kind


@command
def update(
    words: Annotated[list[str], names_argument("[KIND] NAME", *lookup.PROVISIONED)],
    options: ResourceOptions,
    binding_options: BindingOptions,
    waiting: Waiting,
    session: Session,
    plan: PlanName = None,
    unset: Unset = None,
) -> None:
    """Change an instance or a binding. Parameters and labels are merged; a list replaces the old one.

    \b
    osb update orders-db --plan large -p storageGb=100 --unset parameters.replicas
    osb update orders-app --rotate-every 30d
    """
    spec = without_none({"plan": plan}) | binding_options.spec()
    if not (spec or unset or options != ResourceOptions()):
        raise typer.BadParameter("say what to change, such as --plan or -p KEY=VALUE")
    document = lookup.find_one(session, words, lookup.PROVISIONED)
    is_instance = document.kind is Kind.INSTANCE
    if binding_options.spec() if is_instance else plan:
        wrong = "transforms, rotation or readers" if is_instance else "plan"
        raise typer.BadParameter(f"{key_of(document)} has no {wrong}")
    chosen = None
    if options.has_parameters:
        instance = document if is_instance else lookup.find(session, document.spec.instance, [Kind.INSTANCE])
        chosen = lookup.plan_of(session.client, instance, plan)
    spec |= options.spec(session.screen, lookup.parameter_schema(chosen, document.kind))
    resource = lookup.handle(session, document)
    follow(session, waiting, [resource.patch(**merge_patch(resource, spec, options.labels, unset))])


@command
def enable(
    words: Targets,
    waiting: Waiting,
    session: Session,
    cascade: Annotated[bool, typer.Option("--cascade", help="Enable an instance's bindings too.")] = False,
) -> None:
    """Create what was disabled at its broker again: a new, empty instance, or new credentials.

    Where the broker refused the disabling, it is simply Ready again, as it was.
    """
    documents = lookup.find_all(session, words, lookup.PROVISIONED)
    documents = lookup.with_bindings(session.client, documents, cascade)
    follow(session, waiting, [lookup.handle(session, one).patch({"disabled": False}) for one in documents])


@command
def retry(words: AnyTargets, waiting: Waiting, session: Session) -> None:
    """Try a failed operation again, or a delayed one now."""
    follow(session, waiting, [lookup.handle(session, one).retry() for one in lookup.find_all(session, words)])
