"""Across many resources: what needs attention, and what each namespace uses."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from osb_cli.client import AccessDenied, Client
from osb_cli.workflows.advice import Advice, next_steps
from osb_platform.model.names import AttentionCause, Health
from osb_platform.model.views import BrokerHealthView, BrokerView, Document, UsageView

__all__ = ["Trouble", "ailing_brokers", "brokers", "by_cause", "needing_attention", "troubles", "usages"]

_TITLES: dict[str, str] = {
    AttentionCause.BROKER_DOWN: "A broker is down",
    AttentionCause.EXPIRED: "Credentials have expired",
    AttentionCause.DELETION_SCHEDULED: "About to be deleted",
    AttentionCause.FAILED: "Failed",
    AttentionCause.REVOCATION_FAILING: "Old credentials are not yet revoked",
    AttentionCause.STUCK: "Stuck",
    AttentionCause.ROTATION_FAILING: "Rotation is failing",
    AttentionCause.RETRYING: "Retrying for long",
    AttentionCause.DELETION_BLOCKED: "Protection stopped a timer",
    AttentionCause.LEFT_BY_STACK: "A stack failed to delete it",
    AttentionCause.DRIFTED: "Drifted",
    AttentionCause.INPUT_CHANGED: "An input secret has changed",
    AttentionCause.PLAN_WITHDRAWN: "On a withdrawn plan",
}


@dataclass(frozen=True)
class Trouble:
    """Resources that need attention for the same cause. The advice is for the first of them."""

    title: str
    documents: list[Document]
    advice: list[Advice]


def brokers(client: Client, namespace: str | None) -> Iterator[BrokerView]:
    """List a namespace's own brokers and, if the caller may list them, the global brokers that it sees.

    With None, list every broker.
    """
    if namespace is None:
        yield from client.brokers()
        yield from client.namespace_brokers()
        return
    yield from client.brokers(namespace)
    with suppress(AccessDenied):
        yield from (one for one in client.brokers() if one.spec.namespaces is None or namespace in one.spec.namespaces)


def ailing_brokers(found: Iterable[BrokerView | BrokerHealthView]) -> list[BrokerHealthView]:
    """Return the brokers that are paused or not Healthy, the worst first."""
    every = (one if isinstance(one, BrokerHealthView) else _health_of(one) for one in found)
    ailing = (one for one in every if one.paused or one.health is not Health.HEALTHY)
    return sorted(ailing, key=lambda one: -list(Health).index(one.health))


def _health_of(broker: BrokerView) -> BrokerHealthView:
    return BrokerHealthView(
        name=broker.metadata.name,
        namespace=broker.metadata.namespace,
        health=broker.status.health,
        health_since=broker.status.health_since,
        last_error=broker.status.last_error,
        paused=broker.spec.paused,
    )


def needing_attention(client: Client, namespace: str | None) -> list[Document]:
    return [
        *(broker for broker in brokers(client, namespace) if broker.status.attention),
        *client.instances(namespace, attention=True),
        *client.bindings(namespace, attention=True),
    ]


def troubles(client: Client, documents: list[Document]) -> list[Trouble]:
    """Add advice to each group of `by_cause`."""
    return [Trouble(title, group, next_steps(client, group[0])) for title, group in by_cause(documents)]


def by_cause(documents: list[Document]) -> list[tuple[str, list[Document]]]:
    """Group resources by cause, most serious first, and give each group a title.

    Failed and retrying resources are also grouped by reason, because the remedy depends on it.
    """
    groups: dict[tuple[int, str], list[Document]] = {}
    for document in documents:
        cause = document.status.attention_cause or ""
        rank = list(_TITLES).index(cause) if cause in _TITLES else len(_TITLES)
        by_reason = cause in (AttentionCause.FAILED, AttentionCause.RETRYING)
        title = _TITLES.get(cause, cause) + (f": {document.status.reason}" if by_reason else "")
        groups.setdefault((rank, title), []).append(document)
    return [(title, group) for (_, title), group in sorted(groups.items())]


def usages(client: Client, namespace: str | None) -> list[UsageView]:
    return list(client.usages()) if namespace is None else [client.usage(namespace)]
