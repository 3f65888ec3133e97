"""Finds the route for a request's method and path."""

from osb_platform.api.problems import ProblemError
from osb_platform.api.routes import ROUTES, ApiRoute
from osb_platform.model.names import ProblemCode
from osb_platform.support import hints

_SEGMENTS = {route.path: route.path.split("/") for route in ROUTES}
_METHODS = {template: {route.method: route for route in ROUTES if route.path == template} for template in _SEGMENTS}


class MethodNotAllowedError(ProblemError):
    def __init__(self, path: str, allowed: str) -> None:
        super().__init__(ProblemCode.METHOD_NOT_ALLOWED, f"{path} takes {allowed}")
        self.allowed = allowed


def _parameters(template: list[str], path: list[str]) -> dict[str, str] | None:
    """Return the values of a template's placeholders, or None if the path does not match it."""
    if len(template) != len(path):
        return None
    names = {}
    for expected, segment in zip(template, path, strict=True):
        if expected.startswith("{") and segment:
            names[expected.strip("{}")] = segment
        elif expected != segment:
            return None
    return names


def find_route(method: str, path: str) -> tuple[ApiRoute, dict[str, str]]:
    """Returns the route and the values of its path parameters, which the route has yet to validate."""
    # Trailing slashes are ignored, except after `/v1/namespaces`: IAM grants `namespaces/*` to other accounts.
    trimmed = path.rstrip("/")
    given = (path if trimmed == "/v1/namespaces" else trimmed).split("/")
    for template, segments in _SEGMENTS.items():
        if (names := _parameters(segments, given)) is not None:
            if method not in _METHODS[template]:
                raise MethodNotAllowedError(path, ", ".join(sorted(_METHODS[template])))
            return _METHODS[template][method], names
    raise ProblemError(ProblemCode.NO_SUCH_ROUTE, f"there is no route {path}{hints.choices(path, _SEGMENTS)}")
