"""The console's routes. Each makes fixed client calls, so no route can be used to sign arbitrary requests."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from osb_cli.client import Failure
from osb_cli.console import problems
from osb_cli.console.connection import Connection
from osb_cli.console.guard import SessionGuard
from osb_cli.console.pages import (
    actions,
    brokers,
    buttons,
    lists,
    marketplace,
    overview,
    policies,
    provisioning,
    resource,
    secrets,
    start,
)
from osb_cli.console.revisits import Revisits
from osb_cli.console.visit import Visit
from osb_platform.model.names import Kind

_Handler = Callable[[Visit], Response]

_LOG = logging.getLogger("osb_cli")
_ONE, _ALL = "/namespaces/{namespace}", "/all"
_READ, _WRITE, _FORM = ["GET"], ["POST"], ["GET", "POST"]


def _routes() -> list[tuple[str, list[str], _Handler]]:
    routes: list[tuple[str, list[str], _Handler]] = [
        ("/", _READ, start.home),
        ("/switch", _READ, start.switch),
        ("/suggestions", _READ, start.suggestions),
        (f"{_ALL}/marketplace", _READ, marketplace.choose_namespace),
        (f"{_ONE}/marketplace", _READ, marketplace.browse),
        (f"{_ONE}/offering", _READ, marketplace.offering),
        (f"{_ONE}/provision", _FORM, provisioning.provision),
        (f"{_ONE}/bind", _FORM, provisioning.bind),
        (_ONE + "/instances/{name}/edit", _FORM, provisioning.update_instance),
        (_ONE + "/bindings/{name}/edit", _FORM, provisioning.update_binding),
        (_ONE + "/bindings/{name}/credentials", _WRITE, resource.reveal),
    ]
    for scope in (_ONE, _ALL):
        routes += [
            (scope, _READ, overview.overview),
            (f"{scope}/instances", _READ, lists.instances),
            (f"{scope}/bindings", _READ, lists.bindings),
            (f"{scope}/brokers", _READ, lists.brokers),
            (f"{scope}/activity", _READ, lists.activity),
            (f"{scope}/policies", _READ, policies.show),
            (f"{scope}/policies/edit", _FORM, policies.edit),
            (f"{scope}/policies/remove", _WRITE, policies.remove),
            (f"{scope}/secrets", _READ, secrets.show),
            (f"{scope}/secrets/edit", _FORM, secrets.edit),
            (f"{scope}/secrets/remove", _WRITE, secrets.remove),
            (f"{scope}/register-broker", _FORM, brokers.register),
            (scope + "/brokers/{name}/edit", _FORM, brokers.edit),
        ]
        for kind in Kind if scope == _ONE else [Kind.BROKER]:
            path = f"{scope}/{kind.lower()}s/{{name}}"
            routes.append((path, _READ, partial(resource.show, kind)))
            routes += [(f"{path}/{one.name}", _WRITE, partial(actions.perform, kind, one)) for one in buttons.of(kind)]
    return [*routes, ("/{rest:path}", _FORM, problems.no_such_page)]


def _answer(connection: Connection, handler: _Handler, request: Request) -> Response:
    visit = Visit(connection, request)
    try:
        visit.enter_namespace()
        return handler(visit)
    except Failure as failure:
        return problems.explain(visit, failure)
    except Exception:
        _LOG.exception("The console failed on %r", request.url.path)
        return problems.internal_error(visit)


def build(connection: Connection, guard: SessionGuard) -> Starlette:
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    pages = [
        Route(path, partial(_answer, connection, handler), methods=methods) for path, methods, handler in _routes()
    ]
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=guard), Middleware(BaseHTTPMiddleware, dispatch=Revisits())]
    return Starlette(routes=[static, *pages], middleware=middleware)
