"""One request that the guard has let through."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from osb_cli.client import AccessDenied, Client
from osb_cli.console.connection import Connection
from osb_cli.console.rights import Rights
from osb_cli.console.templating import page
from osb_cli.resources import checked_name
from osb_platform.model.names import Key, Kind

T = TypeVar("T")


def if_permitted(read: Callable[[], T]) -> T | None:
    """Read data for an optional part of a page. The rest of the page is still shown if the user lacks permission."""
    try:
        return read()
    except AccessDenied:
        return None


class Visit:
    def __init__(self, connection: Connection, request: Request) -> None:
        self.connection, self.request = connection, request
        self.namespace: str | None = None
        """None on the pages about all namespaces, and for a global broker."""
        self.query = request.query_params
        self.posted: list[tuple[str, str]] = request.state.form
        self.form = dict(self.posted)
        self.is_post = request.method == "POST"
        self.is_refresh = "x-refresh" in request.headers
        """A script is fetching parts of a page that is already open."""

    def enter_namespace(self) -> None:
        if name := self.request.path_params.get("namespace"):
            self.namespace = checked_name("namespace", name)

    @cached_property
    def client(self) -> Client:
        return self.connection.client

    def key(self, kind: Kind) -> Key:
        return Key(kind, self.namespace or "", self.request.path_params["name"])

    def namespaces(self) -> list[str] | None:
        """Return the first few hundred namespaces, or None if the user is not an administrator."""
        return self.connection.remember(
            "namespaces", lambda: if_permitted(lambda: [one.name for one in self.client.namespaces().page().items])
        )

    @property
    def may(self) -> Rights:
        """The caller's rights where this page is. Templates have it as `may`."""
        return self.may_in(self.namespace)

    def may_in(self, namespace: str | None) -> Rights:
        return Rights(self.connection, namespace)

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return self.render_offline(template, status, may=self.may, may_everywhere=self.may_in(None), **values)

    def render_offline(self, template: str, status: int, /, **values: Any) -> Response:
        """Render a page without calling the platform."""
        notices = []
        with suppress(IndexError):
            while not self.is_refresh:  # a refresh would not show them
                notices.append(self.connection.notices.popleft())
        frame = {
            "namespace": self.namespace,
            "may": Rights(self.connection, self.namespace, offline=True),
            "may_everywhere": Rights(self.connection, None, offline=True),
            "endpoint": self.connection.endpoint,
            "csrf": self.request.state.csrf,
            "query": self.query,
            "notices": list(dict.fromkeys(notices)),
        }
        return page(template, status, **(frame | values))

    def go_to(self, address: str) -> Response:
        return RedirectResponse(address, 303)
