"""`osb broker`."""

from functools import partial
from typing import Annotated

import typer

from osb_cli.commands import lists, lookup
from osb_cli.commands.broker_options import AuthOptions, BrokerOptions
from osb_cli.commands.inspection import Watch, show_description
from osb_cli.commands.options import NewName, Unset, WaitOptions, Yes, command, names_argument
from osb_cli.commands.references import reference
from osb_cli.commands.results import conclude, follow
from osb_cli.commands.selection import Selection
from osb_cli.commands.session import Session
from osb_cli.documents import key_of
from osb_cli.workflows import consent, delete
from osb_cli.workflows.brokers import add_broker, name_kept_secrets, update_broker
from osb_platform.model.names import Kind

app = typer.Typer(help="Register and manage brokers. They are global, unless -n names the namespace that owns them.")

_CONFIRM = "confirm that this is the same broker, even though none of its instances can be found at the new URL."

BrokerName = Annotated[str, names_argument("NAME", Kind.BROKER)]
BrokerNames = Annotated[list[str], names_argument("NAME...", Kind.BROKER)]


@app.command()
@command
def add(
    name: NewName,
    url: Annotated[str, typer.Argument(metavar="URL")],
    auth: AuthOptions,
    options: BrokerOptions,
    waiting: WaitOptions,
    session: Session,
    yes: Yes = False,
) -> None:
    """Register a broker, and fetch its catalog. The URL is the part before /v2.

    A global broker may also be a Lambda function, with the URL lambda:FUNCTION_ARN.

    \b
    osb broker add databases https://broker.example.com --username admin
    printenv TOKEN | osb broker add queues https://queues.example.com --bearer
    """
    new = reference(session, name, Kind.BROKER)
    key, names = session.key(Kind.BROKER, new.name, new.namespace), auth.names(new.name)
    spec, secrets = options.spec(url, *names), partial(auth.secrets, *names)
    conclude(session, add_broker(session.client, session.reporter(yes), waiting, key, spec, options.labels, secrets))


@app.command()
@command
def update(
    name: BrokerName,
    auth: AuthOptions,
    options: BrokerOptions,
    waiting: WaitOptions,
    session: Session,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="The broker's new address.")] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help=f"With --url: {_CONFIRM}")] = False,
    unset: Unset = None,
    yes: Yes = False,
) -> None:
    """Change a broker's settings or its credentials. A repeatable option replaces the whole list.

    \b
    osb broker update databases --paused
    osb broker update databases --username admin
    """
    if confirm and not url:
        raise typer.BadParameter("--confirm goes with --url; `osb broker sync --confirm` confirms the present URL")
    if not (url or unset or auth != AuthOptions() or options != BrokerOptions()):
        raise typer.BadParameter("say what to change, such as --url or --paused")
    key = key_of(lookup.find_one(session, [name], [Kind.BROKER]))
    names = auth.names(key.name)
    spec, secrets = options.spec(url, *names), partial(auth.secrets, *names)
    results = update_broker(
        session.client,
        session.reporter(yes),
        waiting,
        key,
        spec,
        options.labels,
        secrets,
        unset=unset or (),
        confirm=confirm,
    )
    conclude(session, results)


@app.command("list")
@command
def list_(session: Session, watch: Watch = False) -> None:
    """List the global brokers, and the namespace's own."""
    lists.get(session, ["brokers"], Selection(), watch)


@app.command()
@command
def describe(name: BrokerName, session: Session) -> None:
    """Show a broker's settings, warnings and history."""
    show_description(session, lookup.find_one(session, [name], [Kind.BROKER]))


@app.command()
@command
def sync(
    words: BrokerNames,
    waiting: WaitOptions,
    session: Session,
    confirm: Annotated[bool, typer.Option("--confirm", help=f"After a change of URL: {_CONFIRM}")] = False,
) -> None:
    """Fetch catalogs now."""
    brokers = lookup.find_all(session, words, [Kind.BROKER])
    handles = [session.client.broker(one.metadata.name, namespace=one.metadata.namespace) for one in brokers]
    follow(
        session,
        waiting,
        [consent.send(session.reporter(), partial(handle.sync, confirm=confirm)) for handle in handles],
    )


@app.command()
@command
def remove(words: BrokerNames, waiting: WaitOptions, session: Session, yes: Yes = False) -> None:
    """Remove brokers that have no instances. Their secrets are kept."""
    brokers = lookup.find_all(session, words, [Kind.BROKER])
    results = delete.delete(session.client, session.reporter(yes), waiting, brokers)
    removed = {result.key for result in results if not result.error}
    name_kept_secrets(session.client, session.reporter(), [one for one in brokers if key_of(one) in removed])
    conclude(session, results)
