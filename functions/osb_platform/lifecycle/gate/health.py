"""Judges whether a broker is Healthy, Degraded or Down, from the answers to its requests.

Fetching the catalog never makes a broker Healthy, because a broken broker may still serve its catalog.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum

from osb_platform.lifecycle import kinds
from osb_platform.lifecycle.schedule import Act
from osb_platform.model.names import Health, Key, Kind, Phase
from osb_platform.model.operation import Create, Delete, Effect
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Condition, LastError, Record
from osb_platform.model.resource import Binding, Resource
from osb_platform.protocol.exchanges import (
    Answer,
    Exchange,
    NoAnswer,
    NotSent,
    explain,
    is_outage,
    may_be_caused_by_request,
    may_be_from_proxy,
    says,
)
from osb_platform.support.frozen import Frozen
from osb_platform.support.jsontext import digest

FAILING_INSTANCES = 3
"""How many failing instances make a broker Down. A binding counts as its instance, so one bad instance is not enough.
"""
FEW_WAITING = 10
"""If a broker answers reads and no more records than this are waiting, their own requests are taken to be the cause."""
_SPOT_CHECK_AFTER = 300
"""The seconds for which a broker must be Down before a spot check. A shorter outage fails nothing, even if reads work.
"""
_HANG_COUNTS_FOR = 5
"""For how many request timeouts a hung change outweighs successful reads. Any waiting change is tried within that time.
"""
_CUT_WORD = re.compile(r"\S*…$")
_WITHHELD = "Its message may concern one namespace, so it is shown only on the instance or binding."


class Signal(StrEnum):
    """What changes a broker's health."""

    FAILURE = "a request fails"
    WIDESPREAD_FAILURE = "requests for three instances have failed"
    SUCCESS = "a request succeeds"
    CATALOG_ONLY = "it serves its catalog, and no request is waiting"


TRANSITIONS = {
    (Health.HEALTHY, Signal.FAILURE): Health.DEGRADED,
    (Health.DEGRADED, Signal.WIDESPREAD_FAILURE): Health.DOWN,
    (Health.DEGRADED, Signal.SUCCESS): Health.HEALTHY,
    (Health.DOWN, Signal.SUCCESS): Health.HEALTHY,
    (Health.DOWN, Signal.CATALOG_ONLY): Health.DEGRADED,
}


def _move(broker: Broker, signal: Signal, now: float) -> Broker:
    return replace(broker, health=TRANSITIONS[broker.health, signal], health_since=now, downtime=downtime(broker, now))


class Evidence(Frozen, kw_only=True):
    """What one request shows about its broker's health."""

    instance: str
    mutates: bool
    failure: Exchange | None = None
    failing_since: float | None = None
    """When the instance began to fail, if the cause may be the instance and not the broker."""
    namespace: str = ""
    """The namespace of the record that sent the request."""
    names_tenant: bool = False
    """The broker's message quotes a name, an id or a parameter of that record."""


def evidence(broker: Broker, record: Resource, act: Act, exchange: Exchange) -> Evidence | None:
    """Return what the exchange shows about the broker, if anything. `broker` is its state when the request was sent."""
    op, key = act.operation, record.instance_key if isinstance(record, Binding) else record.key
    success = Evidence(instance=f"{key.namespace}/{key.name}", mutates=act.effect.mutates)
    gone = isinstance(op, Delete) and says(exchange, *broker.spec.extra_gone_statuses)
    if gone or _works(exchange):
        return success
    cannot_check = isinstance(op, kinds.of(record).check) and says(exchange, 500)
    if broker.health is not Health.DOWN and (cannot_check or may_be_from_proxy(exchange)):
        return None
    own = op.is_failing and not isinstance(exchange, NotSent)
    since = min(op.started_at, record.clearing_since or op.started_at) if own else None
    return replace(success, failure=exchange, failing_since=since, namespace=record.key.namespace)


def _works(exchange: Exchange) -> bool:
    return not (is_outage(exchange) or may_be_from_proxy(exchange))


def as_outcome(broker: Broker, act: Act, exchange: Exchange) -> Exchange:
    """Return what a failure means to its operation. During an outage, a proxy's refusal is not taken as the broker's.

    `broker` already includes this failure.
    """
    if not isinstance(exchange, Answer):
        return exchange
    if may_be_from_proxy(exchange):
        return NotSent(explain(exchange), exchange.retry_after)
    creates = isinstance(act.operation, Create) and act.effect is Effect.SEND
    if creates and exchange.status == 200 and len(broker.failing) > 1:  # other instances fail too
        return NoAnswer(explain(exchange), exchange.request_id)
    return exchange


def downtime(broker: Broker, now: float) -> float:
    return broker.downtime + (now - (broker.health_since or now) if broker.health is Health.DOWN else 0)


def succeeded(broker: Broker, now: float, *, mutates: bool) -> Broker:
    """Record a successful request.

    Reads do not make a broker Healthy while its changes hang, since it may answer only polls.
    """
    hangs = broker.hung_at and now < broker.hung_at + _HANG_COUNTS_FOR * broker.spec.request_timeout_seconds
    if broker.health is Health.HEALTHY or (hangs and not mutates):
        return broker
    broker = _move(broker, Signal.SUCCESS, now)
    return replace(broker, recovered_at=now, hung_at=None, failing=(), last_failure=None, last_error=None)


def failed(broker: Broker, earlier: Broker, report: Evidence, now: float) -> Broker:
    """Record a failed request. `earlier` is the broker's state when the request was sent.

    A request to a Healthy broker does not record its success, which saves a write. A burst of failures may therefore
    hide any number of successes, and only a request that was sent after the first failure can make the broker Down.
    """
    assert report.failure is not None
    name, why, is_new = report.instance, explain(report.failure).reason, report.instance not in broker.failing
    outlasted_a_success = report.failing_since is not None and report.failing_since < broker.recovered_at
    if broker.health is not Health.DOWN and is_new and outlasted_a_success:
        return broker
    if report.mutates and why is Reason.BROKER_TIMEOUT and now > (broker.hung_at or 0) + 1:  # one write for a burst
        broker = replace(broker, hung_at=now)
    noted = replace(broker, last_failure=why, last_error=_last_error(broker, report, report.failure))
    if broker.health is Health.HEALTHY:
        return replace(_move(noted, Signal.FAILURE, now), failing=(name,))
    sent_after_last_change = earlier.health_since == broker.health_since
    if broker.health is Health.DEGRADED and is_new and len(broker.failing) < FAILING_INSTANCES:
        broker = noted = replace(noted, failing=(*broker.failing, name))
    if broker.health is Health.DEGRADED and len(broker.failing) == FAILING_INSTANCES and sent_after_last_change:
        return _move(noted, Signal.WIDESPREAD_FAILURE, now)
    return noted if sent_after_last_change or why is not broker.last_failure else broker  # few writes for a burst


def _last_error(broker: Broker, report: Evidence, failure: Exchange) -> LastError:
    """Describe the failure. Other namespaces read this, so it quotes only a message about the broker as a whole.

    A 500 is assumed to be about one request, until another namespace gets the same message.
    """
    own_fault, old = may_be_caused_by_request(failure), broker.last_error
    if not (isinstance(failure, Answer) and (failure.description or failure.location)):
        return LastError(message=explain(failure).message, may_be_own_fault=own_fault)
    # The end of a message that was cut short may be the start of a value.
    message = explain(replace(failure, description=_CUT_WORD.sub("…", failure.description))).message
    quoted = LastError(message=message, may_be_own_fault=own_fault)
    is_general = not own_fault or old == quoted or _is_repeat(old, message, report.namespace)
    if broker.key.namespace == report.namespace or (is_general and not report.names_tenant):
        return quoted
    bare = explain(replace(failure, description="", location=None)).message.rstrip(".")
    return replace(quoted, message=f"{bare}. {_WITHHELD}", withheld=digest(message), namespace=report.namespace)


def _is_repeat(old: LastError | None, message: str, namespace: str) -> bool:
    return old is not None and old.withheld == digest(message) and old.namespace != namespace


def failing_instances(broker: Broker) -> list[Key]:
    return [Key(Kind.INSTANCE, *name.split("/")) for name in broker.failing]


def is_retrying(record: Resource) -> bool:
    op = record.operation
    return (op is not None and op.is_failing) or any(entry.failures for entry in record.retiring)


def _may_be_misjudged(broker: Broker, now: float) -> bool:
    """Whether the outage may be only a few requests that always get a 500, at a broker with no other traffic."""
    has_lasted = broker.health is Health.DOWN and now >= (broker.health_since or 0) + _SPOT_CHECK_AFTER
    return has_lasted and broker.last_error is not None and broker.last_error.may_be_own_fault


def wants_relist(broker: Broker, now: float) -> bool:
    """Whether a failed probe should start a relist, to get a spot check.

    The caller also checks that few records wait.
    """
    is_idle = not (broker.lease or broker.failures) and now >= (broker.synced_at or 0) + _SPOT_CHECK_AFTER
    return is_idle and _may_be_misjudged(broker, now)


def needs_spot_check(broker: Broker, waiting: int, now: float) -> bool:
    """Whether a relist should test the broker with its own reads, because no waiting request will show its health."""
    return waiting == 0 or (waiting <= FEW_WAITING and _may_be_misjudged(broker, now))


def spot_check_result(samples: Iterable[Exchange]) -> bool | None:
    """Whether the broker works. None if it cannot answer such reads, which is true of many working brokers."""
    fails = False
    for exchange in samples:
        if _works(exchange):
            return True
        fails = fails or (is_outage(exchange) and not may_be_caused_by_request(exchange))
    return False if fails else None


def spot_checked(broker: Broker, works: bool | None, waiting: int, now: float) -> Broker:
    """Record a spot check.

    A Down broker that only serves its catalog becomes Degraded, and Down at its next failure.
    """
    broker = succeeded(broker, now, mutates=False) if works else broker
    if broker.health is Health.DOWN and works is not False and not waiting:
        return _move(broker, Signal.CATALOG_ONLY, now)
    return broker


def last_error(broker: Broker) -> str | None:
    """Return the last error's message, or only its reason for a record that an earlier release wrote."""
    return broker.last_error.message if broker.last_error else broker.last_failure


def _with_last_error(broker: Broker, summary: str) -> str:
    return f"{summary} Last error: {(last_error(broker) or 'unknown').rstrip('.')}."


def outage(broker: Broker) -> Condition | None:
    if broker.health is not Health.DOWN:
        return None
    summary = "Requests for several instances have failed, so new work waits until one request succeeds."
    return Condition(Reason.BROKER_DOWN, _with_last_error(broker, summary))


def shown(record: Record) -> Condition:
    """Return the condition to show. A broker's own condition covers only its catalog, so failing requests are added."""
    if not (isinstance(record, Broker) and record.phase is Phase.READY) or record.health is Health.HEALTHY:
        return record.note
    summary = f"{record.note.message} A request has failed, and none has succeeded since."
    return outage(record) or replace(record.note, message=_with_last_error(record, summary))
