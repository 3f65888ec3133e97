"""OSB requests: their paths, their headers and their authentication."""

import base64
import json
from collections.abc import Mapping
from dataclasses import field, replace
from urllib.parse import quote, urlencode

from osb_platform import __version__
from osb_platform.broker.auth import Access, Authenticator, AuthError, ReadSecret
from osb_platform.broker.wire import HttpRequest, HttpResponse, Transport
from osb_platform.model import limits
from osb_platform.model.external import ExternalRef
from osb_platform.model.names import GLOBAL
from osb_platform.model.record import Broker, Caller
from osb_platform.model.specs import JsonObject
from osb_platform.protocol.exchanges import NoAnswer, NotSent
from osb_platform.protocol.profiles import identity
from osb_platform.support import jsontext
from osb_platform.support.frozen import Frozen
from osb_platform.support.runtime import Runtime


class OsbRequest(Frozen, kw_only=True):
    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    body: JsonObject | None = field(default=None, repr=False)
    caller: Caller | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    most_bytes: int = limits.BROKER_ANSWER
    rereads_secrets: bool = False


class OsbResponse(Frozen):
    response: HttpResponse
    request_id: str
    secrets: tuple[str, ...] = field(repr=False)
    warnings: tuple[str, ...] = ()
    """Warnings about the broker's login. A relist puts them in the broker's status."""


def _segment(opaque: str) -> str:
    """Encode an id as one path segment, even if the id is `..`."""
    return quote(opaque, safe="") if opaque.strip(".") else opaque.replace(".", "%2E")


def path_of(address: ExternalRef) -> str:
    if address.instance_id is None:
        return f"/v2/service_instances/{_segment(address.id)}"
    return f"/v2/service_instances/{_segment(address.instance_id)}/service_bindings/{_segment(address.id)}"


def catalog_request(etag: str | None) -> OsbRequest:
    """Build the catalog request.

    It never uses a cached secret, because users relist to learn whether a new one works.
    """
    headers = {"If-None-Match": etag} if etag else {}
    return OsbRequest(
        method="GET", path="/v2/catalog", headers=headers, most_bytes=limits.CATALOG, rereads_secrets=True
    )


class OsbClient:
    def __init__(self, transport: Transport, read_secret: ReadSecret, runtime: Runtime) -> None:
        self._transport = transport
        self._runtime = runtime
        self._authenticator = Authenticator(read_secret, transport, runtime)

    def send(self, broker: Broker, request: OsbRequest) -> OsbResponse | NotSent | NoAnswer:
        """Send a request.

        After a 401, which changes nothing at the broker, repeat it at once if the secret has changed.
        """
        ends = self._runtime.now() + broker.spec.request_timeout_seconds
        try:
            access = self._authenticator.access(broker, ends - self._runtime.now(), fresh=request.rereads_secrets)
            reply = self._exchange(broker, request, access, ends)
            refused = (
                reply.response.status == 401 if isinstance(reply, OsbResponse) else access.trust.client_pem is not None
            )
            if refused and not (request.rereads_secrets or isinstance(reply, NoAnswer)):
                renewed = self._authenticator.access(broker, ends - self._runtime.now(), fresh=True)
                if renewed != access:
                    return self._exchange(broker, request, renewed, ends)
        except AuthError as error:
            return NotSent(error.note, error.retry_after)
        return reply

    def _exchange(
        self, broker: Broker, request: OsbRequest, access: Access, ends: float
    ) -> OsbResponse | NotSent | NoAnswer:
        spec, request_id = broker.spec, self._runtime.random_id()
        headers = {
            "User-Agent": f"osb-platform/{__version__}",
            "X-Broker-API-Version": spec.api_version,
            "X-Broker-API-Request-Identity": request_id,
            **request.headers,
        }
        if access.authorization:
            headers["Authorization"] = access.authorization
        if request.caller:
            headers["X-Broker-API-Originating-Identity"] = _originating_identity(request, request.caller, spec.platform)
        if request.body is not None:
            headers["Content-Type"] = "application/json"
        query = f"?{urlencode(request.query, quote_via=quote)}" if request.query else ""
        call = HttpRequest(
            method=request.method,
            base_url=spec.url,
            target=request.path + query,
            headers=headers,
            body=None if request.body is None else jsontext.dumps(request.body).encode(),
            trust=access.trust,
            seconds=ends - self._runtime.now(),
            most_bytes=request.most_bytes,
            to_global_broker=broker.key.namespace == GLOBAL,
        )
        result = self._transport.send(call)
        if isinstance(result, HttpResponse):
            return OsbResponse(result, request_id, access.secrets, access.warnings)
        return replace(result, request_id=request_id) if isinstance(result, NoAnswer) else result


def _originating_identity(request: OsbRequest, caller: Caller, platform: str) -> str:
    """Build the originating identity header.

    The spec requires its platform to match the context's, which for an adopted resource is the platform that created
    it.
    """
    in_context = (request.body or {}).get("context", {}).get("platform")
    if in_context in ("aws", "kubernetes", "cloudfoundry"):
        platform = in_context
    return f"{platform} {base64.b64encode(json.dumps(identity(caller, platform)).encode()).decode()}"
