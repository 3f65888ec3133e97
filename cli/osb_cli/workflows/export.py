"""Reading out a platform, for an import into another."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import BaseModel

from osb_cli.client import Client, Failure, Listing, MissingSecret, NotFound
from osb_cli.documents import editable, key_of
from osb_cli.inputs.migration.export_format import (
    Export,
    ExportedSecret,
    Item,
    credentials_arn,
    is_at_broker,
    transfer_of,
)
from osb_cli.inputs.migration.transfer import secret_names
from osb_cli.workflows.reporter import Reporter
from osb_platform.model.views import BindingView

__all__ = ["export"]

M = TypeVar("M", bound=BaseModel)


def export(client: Client, reporter: Reporter, namespace: str | None = None, *, with_secrets: bool = False) -> Export:
    """Everything; or one namespace, with the global brokers that it uses. Look at `unreadable` in the answer."""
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
        owners = {one.namespace for one in policies} | {one.metadata.namespace for one in instances}
        with suppress(NotFound):  # the first release has no such route
            owners |= {one.name for one in client.namespaces()}
        ordered = sorted(owners | {None}, key=lambda owner: owner or "")
        brokers = [one for owner in ordered for one in read(client.brokers(owner))]
    items: list[Item] = [*brokers, *instances, *bindings]
    for transfer in map(transfer_of, items):
        if transfer.obstacle:
            reporter.warn(f"{transfer.key} cannot be imported: {transfer.obstacle}")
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
    )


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
                value = client.get_secret_by_arn(arn)
                if binding.get().status.external_id != item.status.external_id:
                    raise Failure(f"{key_of(item)} got new credentials during the export; run it again")
                credentials.append(ExportedSecret(namespace=namespace, name=item.metadata.name, value=value))
            progress.advance()
    return list(secrets.values()), credentials
