"""Options that several commands share, and the decorator that lets a dataclass stand for a group of them."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, get_type_hints

import typer

from osb_cli.commands import completion
from osb_cli.commands.session import Session
from osb_cli.text import parse_duration
from osb_cli.workflows.wait import WaitPolicy
from osb_platform.model.names import Kind


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Expose each field of a dataclass parameter as an option, and pass the filled dataclass to the function."""
    declared = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {one.name: one.annotation for one in declared if is_dataclass(one.annotation)}
    parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in declared if one.name not in groups]
    # The session's options are the same everywhere, so help lists them last.
    for group in sorted(groups.values(), key=lambda group: issubclass(group, Session)):
        hints = get_type_hints(group, include_extras=True)
        parameters += [
            inspect.Parameter(
                one.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if one.default is MISSING else one.default,
                annotation=hints[one.name],
            )
            for one in fields(group)
        ]

    @wraps(function)
    def run(**values: Any) -> None:
        # If -A won, a deletion that names one namespace would reach all the others.
        if values.get("all_namespaces") and (namespace := values["given_namespace"]):
            raise typer.BadParameter(f"-A selects every namespace, and -n only {namespace}; leave one out")
        for name, group in groups.items():
            values[name] = group(**{one.name: values.pop(one.name) for one in fields(group)})
        try:
            function(**values)
        finally:
            values["session"].close()

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run


def from_argv(text: str) -> str:
    """Decode an argument as UTF-8. In an ASCII locale, Python leaves those bytes undecoded."""
    return text.encode(errors="surrogateescape").decode(errors="surrogateescape")


def pairs(texts: list[str] | None, flag: str) -> list[tuple[str, str]]:
    found = []
    for text in texts or []:
        key, equals, value = from_argv(text).partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"{text!r} is not KEY=VALUE", param_hint=flag)
        found.append((key, value))
    return found


def without_none(values: dict[str, Any]) -> dict[str, Any]:
    """Drop None values, and any nested object that is left empty."""
    kept = {key: without_none(value) or None if isinstance(value, dict) else value for key, value in values.items()}
    return {key: value for key, value in kept.items() if value is not None}


def names_argument(metavar: str, *kinds: Kind) -> Any:
    return typer.Argument(metavar=metavar, autocompletion=completion.names(*kinds), show_default=False)


NewName = Annotated[str, typer.Argument(metavar="NAME")]
AnyTarget = Annotated[list[str], names_argument("[KIND] NAME", *Kind)]
AnyTargets = Annotated[list[str], names_argument("[KIND] NAME...", *Kind)]
Targets = Annotated[list[str], names_argument("[KIND] NAME...", Kind.INSTANCE, Kind.BINDING)]
SomeTargets = Annotated[list[str] | None, names_argument("[KIND] NAME...", Kind.INSTANCE, Kind.BINDING)]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
Confirm = Annotated[bool, typer.Option("--confirm", help="Disable the resource even if it has deletion protection.")]
Cascade = Annotated[bool, typer.Option("--cascade", help="Apply the command to an instance's bindings first.")]
Interrupt = Annotated[
    bool,
    typer.Option("--interrupt", help="Interrupt a create that is in progress, instead of waiting for it to finish."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
Files = Annotated[
    list[str],
    typer.Option("--file", "-f", metavar="PATH", help="A YAML or JSON file, a folder, or - for standard input."),
]
Labels = Annotated[list[str] | None, typer.Option("--label", "-l", metavar="KEY=VALUE", help="Set a label.")]
Unset = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATH", help="Remove a field of the spec, such as parameters.size, or a label, as labels.KEY."
    ),
]
BrokerNames = Annotated[
    list[str] | None,
    typer.Option("--broker", metavar="NAME", help="Only from this broker.", autocompletion=completion.brokers),
]
PlanName = Annotated[
    str | None, typer.Option("--plan", metavar="NAME", help="The plan.", autocompletion=completion.plans)
]


def duration_option(help: str, *names: str, unit_required: bool = False) -> Any:
    def seconds(text: str) -> int:
        try:
            return parse_duration(text, unit_required=unit_required)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(*names, parser=seconds, metavar="DURATION", help=help)


def lasting_option(help: str, *names: str) -> Any:
    """Define an option for the time until something is destroyed or revoked. Every value except 0 needs a unit."""
    return duration_option(help, *names, unit_required=True)


Timeout = Annotated[
    int | None, duration_option("Stop waiting after this time, such as 90s or 15m. The operation itself continues.")
]
RecoveryWindow = Annotated[
    int | None,
    lasting_option("Wait this long before deleting instances. Until then, `osb cancel-deletion` keeps them."),
]


@dataclass
class WaitOptions(WaitPolicy):
    wait: Annotated[bool, typer.Option(help="Wait for the outcome, or return once the request is accepted.")] = True
    timeout: Timeout = None
