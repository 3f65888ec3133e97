"""Signed HTTP to the API, with retries, and problem documents raised as exceptions."""

import json
import random
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import httpx
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from pydantic import BaseModel, ValidationError

from osb_cli.endpoint import Endpoint
from osb_cli.errors import (
    AccessDenied,
    ApiError,
    Conflict,
    Failure,
    Forbidden,
    Invalid,
    NotFound,
    OutdatedPlatform,
    Unauthenticated,
    Unreachable,
)
from osb_cli.listing import Listing, PageProgress
from osb_platform import __version__
from osb_platform.model import limits
from osb_platform.model.names import ProblemCode
from osb_platform.model.views import DryRun, Page, Problem
from osb_platform.support.input_errors import worded
from osb_platform.support.refusals import RefusalCause, classify, message_of

M = TypeVar("M", bound=BaseModel)
Query = Mapping[str, str | int | bool | Sequence[str] | None]

_ERRORS: dict[int, type[ApiError]] = {
    400: Invalid,
    401: Forbidden,
    403: Forbidden,
    409: Conflict,
    413: Invalid,
    422: Invalid,
}
_ERRORS_BY_CAUSE: dict[RefusalCause, type[ApiError]] = {
    RefusalCause.UNAUTHENTICATED: Unauthenticated,
    RefusalCause.ACCESS_DENIED: AccessDenied,
    RefusalCause.NOT_FOUND: NotFound,
    RefusalCause.NO_SUCH_ROUTE: NotFound,
}
_NOT_DONE = (429,)
_PERHAPS_DONE = (500, 502, 503, 504)
_LONGEST_PAUSE_SECONDS = 20
_UNKNOWN_PARAMETER = re.compile("(dryRun|lossesToken|afterSeconds|bindingsDisabled|guestsDisabled): unknown field")


class SignedTransport:
    def __init__(
        self,
        endpoint: Endpoint,
        attempts: int,
        on_warning: Callable[[str], None],
        reword: Callable[[str], str],
        page_progress: PageProgress,
    ) -> None:
        self._reword = reword
        self._page_progress = page_progress
        self._on_warning = on_warning
        self._endpoint = endpoint
        self._attempts = max(1, attempts)
        self._base = endpoint.api_url.rstrip("/") + "/v1"
        self._http = httpx.Client(
            timeout=httpx.Timeout(35, connect=10),  # API Gateway gives up after 29 s
            headers={"User-Agent": f"osb-platform/{__version__}", "Accept": "application/json"},
            trust_env=endpoint.emulator is None,  # a proxy would take local traffic off this machine
        )

    def close(self) -> None:
        self._http.close()

    def call(self, model: type[M], method: str, path: str, query: Query | None = None, body: Any = None) -> M:
        response = self.send(method, path, query, body)
        try:
            answer = model.model_validate_json(response.content, extra="ignore")
        except ValidationError as error:
            raise Failure(
                f"cannot read the answer to {method} {path} ({worded(error.errors()[0])}); "
                "check the API's address, or upgrade osb-platform to the platform's release"
            ) from None
        # An older platform lists no losses, which must not be read as "nothing is lost".
        if query and query.get("dryRun") and isinstance(answer, DryRun) and answer.losses_token is None:
            raise OutdatedPlatform
        return answer

    def listing(self, page: type[Page[M]], path: str, query: Query | None = None) -> Listing[M]:
        def fetch(token: str | None, size: int) -> Page[M]:
            return self.call(page, "GET", path, {**(query or {}), "limit": size, "next": token})

        return Listing(fetch, self._on_warning, self._page_progress)

    def send(self, method: str, path: str, query: Query | None = None, body: Any = None) -> httpx.Response:
        url = self._base + path + _query_string(query or {})
        content = _encode(body)
        # A second `rotate` would rotate twice, so an action is retried only if the first attempt certainly had no
        # effect.
        dry_run = bool(query and query.get("dryRun"))
        repeatable = method != "POST" or path == "/adoptions" or dry_run
        attempt = 0
        while True:
            attempt += 1
            floor = 0.0
            try:
                response = self._http.request(method, url, content=content, headers=self._sign(method, url, content))
            except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
                raise Failure(f"{self._endpoint.api_url} is not a usable address: {error}") from None
            except httpx.RequestError as error:
                unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout)
                if attempt == self._attempts or not (unsent or repeatable):
                    raise self._unreachable(error, unsent or dry_run or method == "GET") from error
            else:
                if response.is_success:
                    return response
                status = response.status_code
                if attempt == self._attempts or not (status in _NOT_DONE or (repeatable and status in _PERHAPS_DONE)):
                    raise self._refusal(response, method, path)
                asked = response.headers.get("Retry-After", "")
                floor = int(asked) if asked.isdecimal() else 0
            time.sleep(min(max(floor, 0.1 * 2**attempt * random.uniform(0.5, 1)), _LONGEST_PAUSE_SECONDS))

    def _refusal(self, response: httpx.Response, method: str, path: str) -> Failure:
        error = _api_error(response)
        if _predates_losses(error, path):
            return OutdatedPlatform()
        if isinstance(error, Unauthenticated):
            error.detail = f"AWS does not accept your credentials: {error.detail}"
        elif error.code == ProblemCode.NO_SUCH_ROUTE:
            error.detail += "; if the platform is older than this client, upgrade the platform with `osb deploy`"
        elif error.status == 404 and not isinstance(error, NotFound):
            error.detail += f"; this answer is not the platform's, so check the address {self._endpoint.api_url}"
        elif error.status == 403 and error.code is None:  # the gateway's message may name neither route nor namespace
            _, collection, namespace, *_ = [*path.split("/"), ""]
            own = collection == "namespaces" and namespace
            where = f"in the namespace {namespace}" if own else "which is for administrators"
            where = "which every grant allows" if path == "/info" else where
            error.detail = f"AWS refused {method} /v1{path}, {where}: {error.detail}"
        error.detail = self._reword(error.detail)
        error.args = (error.status, error.title, error.detail)
        return error

    def _sign(self, method: str, url: str, content: bytes) -> dict[str, str]:
        headers = {"Content-Type": "application/json"} if content else {}
        request = AWSRequest(method, url, headers, content)
        SigV4Auth(self._endpoint.credentials(), "execute-api", self._endpoint.region).add_auth(request)
        return dict(request.headers.items())

    def _unreachable(self, error: httpx.RequestError, harmless: bool) -> Unreachable:
        message = f"no answer from {self._endpoint.api_url} ({error or type(error).__name__})"
        if not harmless:
            message += "; the request may have taken effect"
        elif self._endpoint.emulator:
            message += "; is `osb dev` running?"
        return Unreachable(message)


def _predates_losses(error: ApiError, path: str) -> bool:
    """Return whether the error shows a platform too old to list losses: it lacks the dry-run parameter or route.

    The oldest release says so only in `detail`.
    """
    if isinstance(error, NotFound):
        return path.endswith("/dry-run") and error.detail.startswith("there is no route")
    return isinstance(error, Invalid) and bool(_UNKNOWN_PARAMETER.match(error.detail))


def _query_string(query: Query) -> str:
    given = {
        name: json.dumps(value) if isinstance(value, bool) else value
        for name, value in query.items()
        if value is not None
    }
    # botocore signs the query as it stands, so it must already be in SigV4's form: %20, never +.
    text = urlencode(given, doseq=True, quote_via=quote)
    return f"?{text}" if text else ""


def _encode(body: Any) -> bytes:
    if body is None:
        return b""
    try:
        content = json.dumps(body, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise Failure(f"the request cannot be written as JSON: {error}") from None
    if len(content) > limits.REQUEST_BODY:
        most = f"{limits.REQUEST_BODY // limits.KIB} KiB, and {limits.PARAMETERS // limits.KIB} KiB for parameters"
        detail = f"the request is {len(content):,} bytes; the limit is {most}"
        raise Invalid(413, "Content Too Large", detail, code=ProblemCode.TOO_LARGE)
    return content


def _fields(response: httpx.Response) -> dict[str, Any]:
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _api_error(response: httpx.Response) -> ApiError:
    problem = _fields(response)
    title = str(problem.get("title") or response.reason_phrase)
    status, cause = response.status_code, classify(response.status_code, problem)
    detail = message_of(problem) or response.text[:200].strip()
    from_the_gateway = cause in (RefusalCause.THROTTLED, RefusalCause.UNAVAILABLE) and "code" not in problem
    if from_the_gateway or not problem.get("detail"):
        detail = f"the API answered {status} {title}: {detail}".rstrip(": ")
    by_status = AccessDenied if (status, cause) == (403, RefusalCause.REJECTED) else _ERRORS.get(status, ApiError)
    error = _ERRORS_BY_CAUSE.get(cause, by_status)(status, title, detail)
    with suppress(ValidationError):
        ours = Problem.model_validate(problem)
        error.code, error.errors = ours.code, ours.errors
    if cause is RefusalCause.NO_SUCH_ROUTE:  # `osb export` also reads the first release, which sent no code
        error.code = ProblemCode.NO_SUCH_ROUTE
    return error
