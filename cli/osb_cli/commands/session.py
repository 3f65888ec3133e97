"""One run of a command: the options that all commands share, and the client and screen built from them."""

import os
import re
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import typer

from osb_cli.client import Client, Failure
from osb_cli.display.progress import reading_page
from osb_cli.display.reporter import ScreenReporter
from osb_cli.display.screen import Screen
from osb_cli.endpoint import DEFAULT_SECRET_PREFIX, DEFAULT_STACK, Endpoint
from osb_cli.namespace import DEFAULT_NAMESPACE, ambient_namespace
from osb_platform.model.names import GLOBAL, Key, Kind


def _reword_for_flags(refusal: str) -> str:
    """Reword an API message so that it names the command's flags instead of query parameters."""
    refusal = re.sub(r"\(list them with broker=(\S+)\)", r"(`osb get instances -A --broker \1` lists them)", refusal)
    refusal = re.sub(
        r"^(instance|binding) (\S+)/(\S+) has deletionProtection; set it to false first",
        r"\1 \2/\3 has deletionProtection; lift it first with `osb update \1 \3 -n \2 --no-protect`",
        refusal,
    )
    refusal = refusal.replace("; set it to false first", "; lift it first with `osb update NAME --no-protect`")
    return re.sub(r"\b(confirm|cascade)=true\b", r"--\1", refusal)


@dataclass
class Session:
    FORMATS: ClassVar[tuple[str, ...]] = ("text", "json", "yaml", "name")

    given_namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="The namespace. Default: OSB_NAMESPACE, or `default`."),
    ] = None
    output: Annotated[str, typer.Option("--output", "-o", metavar="FORMAT", help="text, json, yaml or name.")] = "text"
    endpoint_file: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The endpoint file that `osb dev` wrote. Default: OSB_ENDPOINT_FILE."),
    ] = None
    stack: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"The platform's stack. Default: OSB_STACK, or {DEFAULT_STACK}.")
    ] = None
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="The AWS profile.")] = None
    region: Annotated[str | None, typer.Option(metavar="NAME", help="The AWS region.")] = None

    def __post_init__(self) -> None:
        if self.output not in self.FORMATS:
            raise typer.BadParameter(f"{self.output!r} is not one of {', '.join(self.FORMATS)}", param_hint="--output")
        if "" in (self.given_namespace, self.endpoint_file, self.stack, self.profile, self.region):
            raise typer.BadParameter("an option's value is empty; is a shell variable unset?")
        # Guessing between a local platform and a real one could delete the wrong database.
        if self._file and (self.stack or self.profile or self.region):
            source = "--endpoint-file" if self.endpoint_file else "OSB_ENDPOINT_FILE"
            raise typer.BadParameter(
                f"{source} names a local platform, and --stack, --profile or --region one on AWS; leave one out"
            )

    @property
    def namespace(self) -> str:
        return self.given_namespace or ambient_namespace()

    def key(self, kind: Kind, name: str, namespace: str | None = None) -> Key:
        """Build a resource's key.

        `namespace` is the one written with the name, if any. A broker is global unless that or `-n` is given.
        """
        fallback = (self.given_namespace or GLOBAL) if kind is Kind.BROKER else self.namespace
        return Key(kind, namespace or fallback, name)

    def span_namespaces(self) -> None:
        """Make every printed name include its namespace, for a command that looks in all namespaces."""
        self.screen.namespace = None

    @cached_property
    def screen(self) -> Screen:
        # The next command in a pipe does not inherit this command's -n, or a variable that was set only for this
        # command.
        implied = self.given_namespace is None and self.namespace == DEFAULT_NAMESPACE
        return Screen(self.output, DEFAULT_NAMESPACE if implied else None)

    @cached_property
    def client(self) -> Client:
        return Client(
            self.endpoint(),
            on_warning=self.screen.warn_once,
            reword=_reword_for_flags,
            page_progress=partial(reading_page, self.screen),
        )

    def reporter(self, yes: bool = False) -> ScreenReporter:
        return ScreenReporter(self.screen, yes)

    def endpoint(self) -> Endpoint:
        if self._file:
            return Endpoint.from_file(self._file)
        # A caller in another account may use the API, but cannot read the stack.
        if (url := os.environ.get("OSB_API_URL")) and not self.stack:
            named = re.search(r"\.execute-api\.([a-z0-9-]+)\.", url)
            if not (region := named[1] if named else self.region):
                raise Failure(f"OSB_API_URL ({url}) does not name its region; give --region")
            prefix = os.environ.get("OSB_SECRET_PREFIX") or DEFAULT_SECRET_PREFIX
            return Endpoint(url, region, prefix, self.profile)
        return Endpoint.from_stack(self.stack_name, self.profile, self.region)

    @property
    def stack_name(self) -> str:
        return DEFAULT_STACK if self._file else self.stack or os.environ.get("OSB_STACK") or DEFAULT_STACK

    def cdk_environment(self) -> dict[str, str]:
        """Return the environment in which the CDK deploys to the platform's account and region."""
        endpoint = self.client.endpoint
        if endpoint.emulator:
            from osb_cli.local.emulator import sealed_environment

            return sealed_environment(endpoint.emulator)
        return {**os.environ, "AWS_REGION": endpoint.region, "AWS_DEFAULT_REGION": endpoint.region}

    def close(self) -> None:
        if "client" in vars(self):
            self.client.close()

    @property
    def _file(self) -> str | None:
        return self.endpoint_file or os.environ.get("OSB_ENDPOINT_FILE")


@dataclass
class ManifestSession(Session):
    FORMATS: ClassVar[tuple[str, ...]] = ("yaml", "json")

    output: Annotated[str, typer.Option("--output", "-o", metavar="FORMAT", help="yaml or json.")] = "yaml"

    def print(self, manifests: list[dict[str, Any]]) -> None:
        """Print the manifests in a form that both `kubectl apply` and `osb apply` read."""
        if self.output == "json":
            self.screen.data({"apiVersion": "v1", "kind": "List", "items": manifests})
        else:
            for manifest in manifests:
                self.screen.data(manifest, streaming=True)
