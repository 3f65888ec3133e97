"""`status`, `usage` and `doctor`."""

import signal
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, ClassVar

import typer

from osb_cli.commands.options import command
from osb_cli.commands.selection import AllNamespaces
from osb_cli.commands.session import Session
from osb_cli.deployment.account import account_checks, broker_stack, stream_mapping
from osb_cli.display import fleet as display
from osb_cli.workflows import fleet
from osb_cli.workflows.doctor import NAMESPACE, examine
from osb_cli.workflows.doctor_aws_broker import examine_aws_broker
from osb_cli.workflows.doctor_postgres import examine_postgres


@dataclass
class ReportSession(Session):
    FORMATS: ClassVar[tuple[str, ...]] = ("text", "json", "yaml")

    output: Annotated[str, typer.Option("--output", "-o", metavar="FORMAT", help="text, json or yaml.")] = "text"


@dataclass
class UsageSession(Session):
    FORMATS: ClassVar[tuple[str, ...]] = ("text", "json", "yaml", "csv")

    output: Annotated[str, typer.Option("--output", "-o", metavar="FORMAT", help="text, json, yaml or csv.")] = "text"


@command
def status(session: Session, all_namespaces: AllNamespaces = False) -> None:
    """Show what needs attention, grouped by cause, with the command to run next. Exits with 1 if anything does."""
    if all_namespaces:
        session.span_namespaces()
    documents = fleet.needing_attention(session.client, None if all_namespaces else session.namespace)
    if not session.screen.for_people:
        session.screen.data(documents)
    elif documents:
        display.show_troubles(session.screen, fleet.troubles(session.client, documents))
    elif not session.screen.has_warned:
        session.screen.line(f"Nothing needs attention{'' if all_namespaces else f' in {session.namespace}'}.")
    if documents or session.screen.has_warned:  # the warnings name items that cannot be read
        raise typer.Exit(1)


@command
def usage(session: UsageSession, all_namespaces: AllNamespaces = False) -> None:
    """Show the policy that applies, the use of its quotas, and the monthly cost at the catalogs' list prices.

    \b
    osb usage -A -o csv > usage.csv
    """
    usages = fleet.usages(session.client, None if all_namespaces else session.namespace)
    for warning in (warning for one in usages for warning in one.warnings):
        session.screen.warn(warning)
    if session.output == "csv":
        session.screen.raw(display.usage_csv(usages))
    elif not session.screen.for_people:
        session.screen.data(usages if all_namespaces else usages[0])
    elif all_namespaces:
        display.show_usages(session.screen, usages)
    else:
        display.show_usage(session.screen, usages[0])
    if session.screen.has_warned:  # the warnings name namespaces that are missing from the totals
        raise typer.Exit(1)


@command
def doctor(session: ReportSession) -> None:
    """Check that each part of the deployment works. Exits with 1 if a check fails.

    The checks need no broker. They run in the namespace osb-doctor, unless -n names another, and clean up afterwards.
    They take up to two minutes, or up to ten just after a deployment, while AWS starts the table's stream.

    If the AWS broker is deployed, a real topic or queue is also provisioned, bound and deleted, which takes longer.
    The broker also logs in to each PostgreSQL server that has been added.
    """
    client, show = session.client, partial(display.show_check, session.screen)
    deployment = client.endpoint.aws, session.stack_name, client.endpoint.api_url
    mapping, namespace = stream_mapping(*deployment), session.given_namespace or NAMESPACE
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        checks = examine(client, namespace, show, mapping=mapping, note=session.screen.note)
        for check in examine_aws_broker(client, namespace, broker_stack(*deployment), [*checks], session.screen.note):
            checks.append(check)
            show(check)
    finally:
        signal.signal(signal.SIGTERM, before)
    has_aws_broker = any(check.name.startswith("aws-broker") for check in checks)
    servers = examine_postgres(client, session.reporter()) if has_aws_broker else []
    for check in [*servers, *account_checks(*deployment)]:
        checks.append(check)
        show(check)
    if not session.screen.for_people:
        session.screen.data({"checks": list(map(asdict, checks))})
    if not all(check.ok for check in checks):
        raise typer.Exit(1)
