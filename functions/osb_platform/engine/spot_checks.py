"""The extra GET requests that a relist makes, because fetching the catalog proves little.

A broker's staging copy has the same catalog but none of the instances. A broker that has lost its database still serves
its catalog. These requests change nothing at the broker, and their responses are not stored.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from osb_platform.broker import answers
from osb_platform.broker.client import OsbRequest, OsbResponse, path_of
from osb_platform.broker.redaction import Redactor
from osb_platform.engine.gate_session import GateSession
from osb_platform.engine.invocation import Invocation
from osb_platform.engine.services import Services
from osb_platform.lifecycle.gate import health
from osb_platform.model.catalog import Catalog
from osb_platform.model.external import ExternalRef
from osb_platform.model.names import Health, Kind
from osb_platform.model.operation import Create
from osb_platform.model.record import Broker
from osb_platform.model.resource import Instance
from osb_platform.model.ticket import Priority, Ticket
from osb_platform.protocol.exchanges import Answer, Exchange, explain, is_found
from osb_platform.store.counts import instances_of_broker

_MOST_INSTANCES = 5
_SECONDS_FOR_A_READ = 20
_SECONDS_IN_HAND = 45
"""The seconds that the invocation reserves to store the catalog and commit."""


class SpotChecks:
    def __init__(self, services: Services, broker: Broker, invocation: Invocation, gate_session: GateSession) -> None:
        seconds = min(broker.spec.request_timeout_seconds, _SECONDS_FOR_A_READ)
        self._broker = replace(broker, spec=broker.spec.model_copy(update={"request_timeout_seconds": seconds}))
        self._services, self._invocation, self._gate_session = services, invocation, gate_session

    def mismatch(self, offered: Catalog) -> str | None:
        """Return why a new URL may not lead to the broker that has the instances, if there is a reason.

        A different broker would answer 410 to every DELETE. The index only suggests which instances to ask for, so an
        instance missing from it can delay the URL's acceptance but never cause it.
        """
        total = self._services.records.count(instances_of_broker(self._broker.key))
        offerings, seen, in_use, at_broker = {entry.id for entry in offered.offerings}, 0, False, False
        candidates: list[OsbRequest] = []
        doubtful: list[OsbRequest] = []
        for instance in self._instances(total):
            seen, at_broker = seen + 1, at_broker or bool(instance.external_ids)
            in_use = in_use or instance.offering_id in offerings
            if instance.offering_id in offerings and (request := self._get_of(instance)):
                (candidates if instance.usable and not instance.drift else doubtful).append(request)
            if len(candidates) == _MOST_INSTANCES:
                break
        if total and not in_use:
            return "its catalog has no offering that is in use"
        if seen >= total and not at_broker:
            return None
        if not (candidates or doubtful):
            return "the broker cannot be asked for any of its instances, because no offering is instances_retrievable"
        why = "there was no time or no free slot to ask for an instance"
        for exchange in self._read([*candidates, *doubtful][:_MOST_INSTANCES]):
            if is_found(exchange):
                return None
            what = f"the answer {exchange.status}" if isinstance(exchange, Answer) else explain(exchange).reason
            why = f"none of the broker's instances was found there (the last GET ended with {what})"
        return why

    def review_health(self) -> None:
        """Update the broker's health from sample requests.

        Only a request can end an outage, so the relist sends its own when too few records are waiting to show whether
        the outage is over.
        """
        services, key = self._services, self._broker.key
        broker = services.records.find(Broker, key)
        if broker is None or broker.health is Health.HEALTHY or broker.spec.url != self._broker.spec.url:
            return
        failing = services.records.find_many(health.failing_instances(broker))
        retrying = sum(isinstance(each, Instance) and health.is_retrying(each) for each in failing)
        waiting = max(services.gatekeeper.store.waiting(key), retrying)
        if health.needs_spot_check(broker, waiting, services.runtime.now()):
            works, now = health.spot_check_result(self._samples()), services.runtime.now()

            def reviewed(stored: Broker) -> Broker:
                is_same_outage = stored.health_since == broker.health_since
                return health.spot_checked(stored, works, waiting, now) if is_same_outage else stored

            services.gatekeeper.report(broker, reviewed)

    def _samples(self) -> Iterator[Exchange]:
        """Return the broker's responses to GET requests that exercise more of it than the catalog does."""
        total = self._services.records.count(instances_of_broker(self._broker.key))
        requests = list(islice(filter(None, map(self._get_of, self._instances(total))), _MOST_INSTANCES))
        plans = self._services.catalogs.plans(self._broker.key, batch=1)
        if plan := next((each for each in plans if not each.removed), None):
            # A broker has to look up an id before it can say that it has no such instance.
            unused = ExternalRef(id=self._services.runtime.random_id(), plan_id=plan.id)
            requests.append(_get(plan.offering_id, unused, "/last_operation"))
        return self._read(requests)

    def _instances(self, total: int) -> Iterator[Instance]:
        key = self._broker.key
        listed = self._services.records.listed(Kind.INSTANCE, key.namespace or None, after="", batch=100)
        return islice((each for each in listed if isinstance(each, Instance) and each.broker == key), total)

    def _get_of(self, instance: Instance) -> OsbRequest | None:
        op = instance.operation
        address = instance.current.address if instance.current else op.address if isinstance(op, Create) else None
        if address is None or address.id not in instance.external_ids:
            return None
        plan = self._services.catalogs.plan_in_use(instance.broker, instance.offering_id, address.plan_id)
        return _get(instance.offering_id, address) if plan.instances_retrievable else None

    def _read(self, requests: list[OsbRequest]) -> Iterator[Exchange]:
        """Send the GET requests in order, and stop at the first that gets no response."""
        services, broker = self._services, self._broker
        for request in requests:
            has_time = services.runtime.now() + _SECONDS_FOR_A_READ + _SECONDS_IN_HAND < self._invocation.ends_at
            if not (has_time and self._gate_session.may_send(broker, Ticket(Priority.FOLLOW_UP, 0, broker.key))):
                return
            reply = services.ask(broker, request)
            if not isinstance(reply, OsbResponse):
                yield reply
                return
            withhold_all, now = Redactor(lambda: None), services.runtime.now()
            yield answers.read(
                reply.response, answers.About.OTHER, withhold_all, request_id=reply.request_id, now=now
            ).answer


def _get(offering_id: str, address: ExternalRef, suffix: str = "") -> OsbRequest:
    query = {"service_id": offering_id, "plan_id": address.plan_id}
    return OsbRequest(method="GET", path=path_of(address) + suffix, query=query)
