"""Choosing a namespace. Only an administrator can list them, so anyone else is asked once."""

from contextlib import suppress
from pathlib import Path

from starlette.responses import JSONResponse, Response

from osb_cli.client import Failure
from osb_cli.console import addresses
from osb_cli.console.visit import Visit
from osb_cli.namespace import DEFAULT_NAMESPACE
from osb_cli.resources import checked_name
from osb_platform.support.jsontext import digest

_SECTIONS = ("marketplace", "instances", "bindings", "brokers", "secrets", "activity", "policies")


def home(visit: Visit) -> Response:
    named = visit.connection.namespace
    if named:
        return _enter(visit, named)
    if visit.may_in(None).view:
        return visit.go_to(addresses.section(None))
    for namespace in filter(None, (_last_choice(visit), DEFAULT_NAMESPACE)):
        if visit.may_in(namespace).view_bindings:
            return visit.go_to(addresses.section(namespace))
    visit.client.info()  # every grant allows this, so no namespace can help a caller who is refused here
    return _ask(visit)


def switch(visit: Visit) -> Response:
    name, section = visit.query.get("namespace", "").strip().lower(), visit.query.get("section", "")
    section = section if section in _SECTIONS else ""
    if name in ("", "all namespaces") or (name == "all" and name not in (visit.namespaces() or ())):
        if visit.may_in(None).view:
            return visit.go_to(addresses.section(None, section))
        if name != "all" or not visit.may_in(name).view_bindings:
            return _ask(visit, name, "Only an administrator can see all namespaces.")
    try:
        checked_name("namespace", name)
    except Failure as failure:
        return _ask(visit, name, f"{failure}.", 400)
    if visit.may_in(name).view_bindings and not visit.may_in(None).view:
        visit.connection.namespace = name
        with suppress(OSError):  # the console then asks again at its next start
            visit.connection.folder.mkdir(parents=True, exist_ok=True)
            _choice_file(visit).write_text(name)
    return _enter(visit, name, section)


def suggestions(visit: Visit) -> Response:
    """The names for the Namespace field. They are fetched when it is used, so that no page waits for them."""
    return JSONResponse(visit.namespaces() or [])


def _enter(visit: Visit, namespace: str, section: str = "") -> Response:
    may = visit.may_in(namespace)
    if may.view_bindings:
        return visit.go_to(addresses.section(namespace, section if may.view or section == "bindings" else ""))
    visit.client.info()
    visit.connection.forget()  # the user may be about to ask for access, and then try again
    return _ask(visit, namespace, f"Your AWS permissions do not let you see the namespace {namespace}.")


def _ask(visit: Visit, typed: str = "", error: str = "", status: int = 200) -> Response:
    return visit.render_offline("start.html", status, typed=typed, error=error)


def _choice_file(visit: Visit) -> Path:
    endpoint = visit.connection.endpoint
    return visit.connection.folder / f"console-namespace-{digest([endpoint.api_url, endpoint.profile])[:16]}"


def _last_choice(visit: Visit) -> str | None:
    try:
        return checked_name("namespace", _choice_file(visit).read_text(errors="replace").strip())
    except (OSError, Failure):
        return None
