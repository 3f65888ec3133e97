"""The worker's dependencies, built from a table, a vault and a transport."""

from osb_platform.broker.auth import AuthError
from osb_platform.broker.client import OsbClient, OsbRequest, OsbResponse
from osb_platform.broker.wire import Transport
from osb_platform.engine.built_in import BuiltInBroker
from osb_platform.engine.gatekeeper import Gatekeeper
from osb_platform.engine.telemetry import Telemetry
from osb_platform.lifecycle.context import Moment
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Condition
from osb_platform.model.specs import JsonObject
from osb_platform.protocol.exchanges import NoAnswer, NotSent
from osb_platform.protocol.profiles import Deployment
from osb_platform.store.built_in import WithBuiltIn
from osb_platform.store.catalogs import Catalogs
from osb_platform.store.credentials import Credentials
from osb_platform.store.durations import Durations
from osb_platform.store.inputs import InputError, Inputs
from osb_platform.store.records import Records
from osb_platform.store.table import Table, UnavailableError
from osb_platform.store.vault import Vault
from osb_platform.support.runtime import Runtime


def unavailable(error: InputError | UnavailableError) -> Condition:
    text = str(error)
    return Condition(Reason.SECRET_UNAVAILABLE, f"{text[0].upper()}{text[1:]}.")


class Services:
    def __init__(
        self,
        *,
        table: Table,
        vault: Vault,
        transport: Transport,
        secret_prefix: str,
        deployment: Deployment,
        runtime: Runtime,
        telemetry: Telemetry,
    ) -> None:
        self.table = table = WithBuiltIn(table)
        self.deployment = deployment
        self.runtime = runtime
        self.telemetry = telemetry
        self.records = Records(table)
        self.catalogs = Catalogs(table)
        self.durations = Durations(table)
        self.inputs = Inputs(vault, secret_prefix, runtime)
        self.credentials = Credentials(vault, secret_prefix, runtime)
        self.gatekeeper = Gatekeeper(table, runtime, telemetry, paused=deployment.paused)
        self._client = OsbClient(transport, self._auth_secret, runtime)
        self.built_in = BuiltInBroker(self.records, self.inputs, runtime)

    def moment(self) -> Moment:
        return Moment(self.runtime.now(), self.runtime.random_id())

    def ask(self, broker: Broker, request: OsbRequest) -> OsbResponse | NotSent | NoAnswer:
        """Send a request to a registered broker. Every request goes through here, after the gate has admitted it."""
        started = self.runtime.now()
        reply = self._client.send(broker, request)
        status = reply.response.status if isinstance(reply, OsbResponse) else None
        self.telemetry.measure("BrokerRequests")
        self.telemetry.measure("BrokerErrors", status is None or status >= 500)
        self.telemetry.measure("BrokerLatency", (self.runtime.now() - started) * 1000, "Milliseconds")
        self.telemetry.log(
            "Asked a broker",
            broker=str(broker.key),
            method=request.method,
            path=request.path,
            status=status,
            request_id=None if isinstance(reply, NotSent) else reply.request_id,
            reason=None if isinstance(reply, OsbResponse) else reply.note.reason,
        )
        return reply

    def _auth_secret(self, namespace: str, name: str, fresh: bool) -> JsonObject:
        try:
            return self.inputs.read(namespace, name, fresh=fresh).values
        except (InputError, UnavailableError) as error:
            raise AuthError(Reason.SECRET_UNAVAILABLE, unavailable(error).message) from None
