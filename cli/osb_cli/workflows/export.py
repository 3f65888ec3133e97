"""Exports a platform's resources, for an import into another platform."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import TypeVar

from pydantic import BaseModel

from osb_cli.client import Client, Failure, Listing, MissingSecret, NotFound
from osb_cli.documents import editable, instance_of, key_of
from osb_cli.inputs.migration.export_format import (
    Export,
    ExportedSecret,
    Item,
    credentials_arn,
    is_at_broker,
    is_from_cluster,
    transfer_of,
)
from osb_cli.inputs.migration.transfer import secret_names
from osb_cli.text import count
from osb_cli.workflows.reporter import Reporter
from osb_platform.model.names import Key, Kind
from osb_platform.model.views import BindingView, BrokerView, InstanceView
from osb_platform.support.hints import abridged

__all__ = ["export"]

_Offering = tuple[str | None, str, str | None]
"""The broker's namespace, the broker and the offering's id."""

M = TypeVar("M", bound=BaseModel)

_NAMES_SHOWN = 20


def export(client: Client, reporter: Reporter, namespace: str | None = None, *, with_secrets: bool = False) -> Export:
    """Export everything, or one namespace with the global brokers that it uses. Check `unreadable` in the result."""
    unreadable: list[str] = []

    def read(listing: Listing[M]) -> list[M]:
        found = list(listing)
        unreadable.extend(listing.warnings)
        return found

    # Dependants are read first, so that whatever they name is still found after them.
    bindings = read(client.bindings(namespace))
    instances = read(client.instances(namespace))
    if namespace:
        own = read(client.brokers(namespace))
        used = {instance.status.broker for instance in instances}
        listing = client.brokers()
        brokers = [*(one for one in listing if one.metadata.name in used), *own]
        if used - {broker.metadata.name for broker in brokers}:
            unreadable += listing.warnings
        policies = list(filter(None, [client.policy(namespace)]))
    else:
        policies = [*filter(None, [client.policy()]), *read(client.policies())]
        brokers = read(client.brokers())
        try:
            brokers += read(client.namespace_brokers())
        except NotFound:  # earlier releases have no such route, and an export is a way to leave them
            owners = {one.namespace for one in policies} | {one.metadata.namespace for one in instances}
            with suppress(NotFound):  # the first release lacks this route too
                owners |= {one.name for one in client.namespaces()}
            brokers += [one for owner in sorted(filter(None, owners)) for one in read(client.brokers(owner))]
    items: list[Item] = [*brokers, *instances, *bindings]
    for transfer in map(transfer_of, items):
        if transfer.obstacle:
            reporter.warn(f"{transfer.key} cannot be imported: {transfer.obstacle}")
    for instance in instances:
        if instance.spec.ttl_seconds or instance.status.delete_at:
            reporter.note(f"{key_of(instance)} is exported, but an import will not start its deletion timer")
    if namespace and not (items or policies):
        reporter.warn(f"the namespace {namespace} has nothing to export")
    not_retrievable = _not_retrievable(client, brokers, instances)
    if not with_secrets:
        _warn_of_missing_secrets(reporter, items, not_retrievable)
    secrets, credentials = _read_secrets(client, reporter, items) if with_secrets else ([], [])
    return Export(
        kind="Export",
        format_version=2,
        exported_at=datetime.now(UTC).replace(microsecond=0),
        policies=policies,
        items=items,
        secrets=secrets,
        credentials=credentials,
        unreadable=unreadable,
        not_retrievable=sorted(f"{key.namespace}/{key.name}" for key in not_retrievable),
    )


def _not_retrievable(client: Client, brokers: list[BrokerView], instances: list[InstanceView]) -> set[Key]:
    """The instances that have bindings, and whose brokers give credentials only once.

    A namespace's offerings are listed only if it uses one that no earlier list had.
    """
    registered, known = set(map(key_of, brokers)), dict[_Offering, bool]()

    @cache
    def offered(namespace: str) -> dict[_Offering, bool]:
        listed = client.offerings(namespace)
        return {(one.broker_namespace, one.broker, one.id): one.bindings_retrievable for one in listed}

    def is_retrievable(instance: InstanceView) -> bool:
        namespace, status = key_of(instance).namespace, instance.status
        scope = status.broker_namespace
        if "broker_namespace" not in status.model_fields_set:  # earlier releases do not say
            scope = namespace if Key(Kind.BROKER, namespace, status.broker) in registered else None
        if (offering := (scope, status.broker, status.service_id)) not in known:
            known.update(offered(namespace))
        return known.get(offering, False)

    return {key_of(one) for one in instances if one.status.bindings and not is_retrievable(one)}


def _warn_of_missing_secrets(reporter: Reporter, items: list[Item], not_retrievable: set[Key]) -> None:
    lost = [
        str(key_of(item))
        for item in items
        if isinstance(item, BindingView)
        and is_at_broker(item)
        and (instance_of(item) in not_retrievable or item.status.credentials_transformed or is_from_cluster(item))
    ]
    if lost:
        reporter.warn(
            f"without --secrets, an import loses {count(len(lost), 'binding')} unless it can still read this "
            f"deployment's secrets, because brokers will not repeat the credentials: {abridged(lost, _NAMES_SHOWN)}"
        )
    if users := [str(key_of(item)) for item in items if secret_names(editable(item)["spec"])]:
        named = abridged(users, _NAMES_SHOWN)
        reporter.warn(f"without --secrets, you must store the secrets of these again before an import: {named}")


def _read_secrets(
    client: Client, reporter: Reporter, items: list[Item]
) -> tuple[list[ExportedSecret], list[ExportedSecret]]:
    secrets: dict[tuple[str | None, str], ExportedSecret] = {}
    credentials = []
    with reporter.track(len(items), "read") as progress:
        for item in items:
            namespace = item.metadata.namespace
            for name in secret_names(editable(item)["spec"]):
                if (namespace, name) not in secrets:
                    try:
                        value = client.get_secret(namespace, name)
                        secrets[namespace, name] = ExportedSecret(namespace=namespace, name=name, value=value)
                    except MissingSecret:
                        reporter.warn(f"{key_of(item)} names the secret {name}, which does not exist")
            if isinstance(item, BindingView) and is_at_broker(item) and (arn := credentials_arn(item)):
                binding = client.binding(key_of(item).namespace, item.metadata.name)
                status = item.status
                version = status.original_secret_version if status.original_secret_arn else status.secret_version
                value = client.get_secret_by_arn(arn, version=version)
                if binding.get().status.external_id != item.status.external_id:
                    raise Failure(f"{key_of(item)} got new credentials during the export; run it again")
                credentials.append(ExportedSecret(namespace=namespace, name=item.metadata.name, value=value))
            progress.advance()
    return list(secrets.values()), credentials
