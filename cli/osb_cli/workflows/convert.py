"""Service Catalog's manifests as this platform's. No platform is asked anything."""

from typing import Any

from osb_cli.client import Failure
from osb_cli.inputs.manifests import SPECS
from osb_cli.inputs.migration.transfer import Inventory, Transfer, secret_names
from osb_cli.inputs.validation import faults
from osb_cli.workflows.reporter import Reporter
from osb_platform.model.names import Kind

__all__ = ["convert"]


def convert(reporter: Reporter, inventory: Inventory) -> list[dict[str, Any]]:
    """All of them, or a Failure: a folder that lacked one would have `apply --prune` delete it."""
    transfers = sorted(inventory.transfers, key=lambda transfer: list(Kind).index(transfer.key.kind))
    problems = [f"{transfer.key}: {problem}" for transfer in transfers for problem in _problems(transfer)]
    if problems:
        raise Failure("\n  ".join(["these cannot be converted:", *problems]))
    for note in inventory.notes:
        reporter.warn(note)
    for transfer in transfers:
        needs = [f"it needs the secret {name}; see `osb secret set`" for name in secret_names(transfer.spec)]
        for note in (*transfer.notes, *needs):
            reporter.warn(f"{transfer.key}: {note}")
    return [_manifest(transfer) for transfer in transfers]


def _problems(transfer: Transfer) -> list[str]:
    if transfer.obstacle:
        return [transfer.obstacle]
    return [str(fault.under("spec")) for fault in faults(SPECS[transfer.key.kind], transfer.spec)]


def _manifest(transfer: Transfer) -> dict[str, Any]:
    key = transfer.key
    metadata = {"name": key.name, "namespace": key.namespace, "labels": transfer.labels}
    return {
        "kind": str(key.kind),
        "metadata": {name: value for name, value in metadata.items() if value},
        "spec": SPECS[key.kind].model_validate(transfer.spec).model_dump(mode="json", exclude_defaults=True),
    }
