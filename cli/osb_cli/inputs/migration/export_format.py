"""The format of an export, and what of each item an import can carry over."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from osb_cli.documents import editable, key_of
from osb_cli.inputs.migration.transfer import Inventory, Transfer, secret_names
from osb_platform.model.names import Kind, Phase
from osb_platform.model.reasons import Reason
from osb_platform.model.specs import JsonObject
from osb_platform.model.views import BindingView, BrokerView, InstanceView, PolicyView, View

__all__ = ["Export", "ExportedSecret", "inventory_of"]

Item = BrokerView | InstanceView | BindingView


class ExportedSecret(View):
    namespace: str | None
    name: str
    value: JsonObject


class Export(View):
    kind: Literal["Export"]
    format_version: Literal[1, 2]
    exported_at: datetime
    policies: list[PolicyView]
    items: list[Annotated[Item, Field(discriminator="kind")]]
    secrets: list[ExportedSecret] = Field(default=[])
    """What specs name."""
    credentials: list[ExportedSecret] = Field(default=[])
    """Each under its binding's name, as the broker gave them."""
    unreadable: list[str] = Field(default=[], exclude_if=lambda names: not names)
    """Names the stored items that are missing, because the platform could not read them."""


def inventory_of(exported: Export) -> Inventory:
    secrets = {(secret.namespace or "", secret.name): secret.value for secret in exported.secrets}
    credentials = {(secret.namespace, secret.name): secret.value for secret in exported.credentials}
    transfers = [transfer_of(item) for item in exported.items]
    for transfer in transfers:
        namespace = transfer.key.namespace
        names = secret_names(transfer.spec)
        transfer.secrets = {name: secrets[namespace, name] for name in names if (namespace, name) in secrets}
        if transfer.key.kind is Kind.BINDING:
            transfer.credentials = credentials.get((namespace, transfer.key.name))
        if transfer.key.kind is Kind.BROKER and exported.format_version == 1:
            transfer.spec.setdefault("updateParameters", "all")  # the only way that its platform knew
    policies = [policy.model_copy(update={"warnings": []}) for policy in exported.policies]
    return Inventory(transfers, policies, [f"missing from the export: {name}" for name in exported.unreadable])


def transfer_of(item: Item) -> Transfer:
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
    if not is_at_broker(item):
        left = f"; the broker may know it as {status.external_id}" if status.external_id else ""
        transfer.obstacle = f"it was {status.phase} ({status.reason}), and not usable{left}"
        return transfer
    if transfer.spec.pop("disabled", False) or item.metadata.deleted_at:
        transfer.notes.append("it was being deleted or disabled, and is kept")
    elif status.reason == Reason.CREDENTIALS_EXPIRED:
        transfer.notes.append("its credentials had expired, so it is not usable until it is rotated")
    elif not item.settled or status.phase is Phase.FAILED:
        transfer.notes.append(f"it was {status.phase} ({status.reason}); its spec may say more than the broker applied")
    transfer.adoption = {"externalId": status.external_id, "context": status.context, "appGuid": status.app_guid}
    transfer.adoption |= _own_fields(item, transfer)
    return transfer


def _own_fields(item: InstanceView | BindingView, transfer: Transfer) -> dict[str, Any]:
    status = item.status.model_dump(mode="json")
    if isinstance(item, InstanceView):
        names = ("serviceId", "planId", "organizationGuid", "spaceGuid", "maintenanceVersion", "dashboardUrl")
        return {name: status[name] for name in names}
    transfer.credentials_arn = credentials_arn(item)
    fields = {name: status[name] for name in ("expiresAt", "previous", "kubernetesSecret")}
    # What came from a cluster is the Secret that pods read, which the broker may not be able to give again.
    as_given = item.status.kubernetes_secret is not None and item.status.adopted_id == item.status.external_id
    return fields | {"credentialsTransformed": item.status.credentials_transformed, "credentialsInUse": as_given}


def is_at_broker(item: InstanceView | BindingView) -> bool:
    status = item.status
    return bool(status.external_id) and (
        status.usable or status.reason in (Reason.UNUSABLE, Reason.CREDENTIALS_EXPIRED)
    )


def credentials_arn(binding: BindingView) -> str | None:
    return binding.status.original_secret_arn or binding.status.secret_arn
