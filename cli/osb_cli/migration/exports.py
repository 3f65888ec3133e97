"""The export format: writing it from a platform, and reading it for another."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from osb_cli.client import Client
from osb_cli.display.progress import Progress
from osb_cli.display.rows import key_of
from osb_cli.display.screen import Screen
from osb_cli.errors import Failure, MissingSecret
from osb_cli.migration.transfer import Cargo, Transfer, secret_names
from osb_cli.tasks.changing import editable
from osb_platform.model.names import Kind, Phase
from osb_platform.model.reasons import Reason
from osb_platform.model.specs import JsonObject
from osb_platform.model.views import BindingView, BrokerView, InstanceView, PolicyView, View

Item = BrokerView | InstanceView | BindingView


class Secret(View):
    namespace: str | None
    name: str
    value: JsonObject


class Export(View):
    kind: Literal["Export"]
    format_version: Literal[1]
    exported_at: datetime
    policies: list[PolicyView]
    items: list[Annotated[Item, Field(discriminator="kind")]]
    secrets: list[Secret] = Field(default=[])
    """What specs name."""
    credentials: list[Secret] = Field(default=[])
    """Each under its binding's name, as the broker gave them."""


def export(client: Client, screen: Screen, namespace: str | None, with_secrets: bool) -> Export:
    """Everything; or one namespace, with the global brokers that it uses."""
    # Dependants are read first, so that whatever they name is still found after them.
    bindings = list(client.bindings(namespace))
    instances = list(client.instances(namespace))
    if namespace:
        used = {instance.status.broker for instance in instances}
        brokers = [*(one for one in client.brokers() if one.metadata.name in used), *client.brokers(namespace)]
        policies = list(filter(None, [client.policy(namespace)]))
    else:
        policies = [*filter(None, [client.policy()]), *client.policies()]
        # No route lists the brokers of all namespaces; one that has any has a policy that allows them, or instances.
        owners = {one.namespace for one in policies} | {one.metadata.namespace for one in instances}
        brokers = [
            one for owner in sorted(owners | {None}, key=lambda owner: owner or "") for one in client.brokers(owner)
        ]
    items: list[Item] = [*brokers, *instances, *bindings]
    for transfer in map(_transfer, items):
        if transfer.obstacle:
            screen.warn(f"{transfer.key} cannot be imported: {transfer.obstacle}")
    secrets, credentials = _read_secrets(client, screen, items) if with_secrets else ([], [])
    return Export(
        kind="Export",
        format_version=1,
        exported_at=datetime.now(UTC).replace(microsecond=0),
        policies=policies,
        items=items,
        secrets=secrets,
        credentials=credentials,
    )


def cargo_of(exported: Export) -> Cargo:
    secrets = {(secret.namespace or "", secret.name): secret.value for secret in exported.secrets}
    credentials = {(secret.namespace, secret.name): secret.value for secret in exported.credentials}
    transfers = [_transfer(item) for item in exported.items]
    for transfer in transfers:
        namespace = transfer.key.namespace
        names = secret_names(transfer.spec)
        transfer.secrets = {name: secrets[namespace, name] for name in names if (namespace, name) in secrets}
        if transfer.key.kind is Kind.BINDING:
            transfer.credentials = credentials.get((namespace, transfer.key.name))
    return Cargo(transfers, exported.policies)


def _read_secrets(client: Client, screen: Screen, items: list[Item]) -> tuple[list[Secret], list[Secret]]:
    secrets: dict[tuple[str | None, str], Secret] = {}
    credentials = []
    with Progress(screen, len(items), "read") as progress:
        for item in items:
            namespace = item.metadata.namespace
            for name in secret_names(editable(item)["spec"]):
                if (namespace, name) not in secrets:
                    try:
                        value = client.get_secret(namespace, name)
                        secrets[namespace, name] = Secret(namespace=namespace, name=name, value=value)
                    except MissingSecret:
                        screen.warn(f"{key_of(item)} names the secret {name}, which does not exist")
            if isinstance(item, BindingView) and item.status.usable:
                binding = client.binding(key_of(item).namespace, item.metadata.name)
                value = binding.credentials(original=True)
                if binding.get().status.external_id != item.status.external_id:
                    raise Failure(f"{key_of(item)} got new credentials during the export; run it again")
                credentials.append(Secret(namespace=namespace, name=item.metadata.name, value=value))
            progress.advance()
    return list(secrets.values()), credentials


def _transfer(item: Item) -> Transfer:
    transfer = Transfer(key_of(item), editable(item)["spec"], item.metadata.labels)
    if isinstance(item, BrokerView):
        if transfer.spec.pop("paused", False):
            transfer.notes.append("it is no longer paused: a paused broker could confirm no adoption")
        return transfer
    status = item.status
    transfer.broker = status.broker
    if status.retiring:
        transfer.notes.append(f"the broker may still have {', '.join(status.retiring)}, which was being removed")
    if isinstance(item, InstanceView):
        transfer.offering_id = item.status.service_id
    if item.settled and status.phase is Phase.DISABLED:
        return transfer
    if not (status.external_id and (status.usable or status.reason == Reason.UNUSABLE)):
        left = f"; the broker may know it as {status.external_id}" if status.external_id else ""
        transfer.obstacle = f"it was {status.phase} ({status.reason}), and not usable{left}"
        return transfer
    if transfer.spec.pop("disabled", False) or item.metadata.deleted_at:
        transfer.notes.append("it was being deleted or disabled, and is kept")
    elif not item.settled or status.phase is Phase.FAILED:
        transfer.notes.append(f"it was {status.phase} ({status.reason}); its spec may say more than the broker applied")
    transfer.adoption = {"externalId": status.external_id, "context": status.context} | _own_fields(item, transfer)
    return transfer


def _own_fields(item: InstanceView | BindingView, transfer: Transfer) -> dict[str, Any]:
    status = item.status.model_dump(mode="json")
    if isinstance(item, InstanceView):
        return {name: status[name] for name in ("planId", "organizationGuid", "spaceGuid", "maintenanceVersion")}
    transfer.credentials_arn = item.status.original_secret_arn or item.status.secret_arn
    return {name: status[name] for name in ("expiresAt", "previous")}
