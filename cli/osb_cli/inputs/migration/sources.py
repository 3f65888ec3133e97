"""Files to import: exports of this platform, and what kubectl prints of Service Catalog."""

from collections import Counter
from collections.abc import Sequence

from osb_cli.client import Failure
from osb_cli.documents import canonical
from osb_cli.inputs import files
from osb_cli.inputs.fragments import read_items
from osb_cli.inputs.migration import export_format, kubernetes, service_catalog
from osb_cli.inputs.migration.transfer import Inventory
from osb_cli.inputs.migration.translation import Translator
from osb_cli.inputs.validation import parsed
from osb_cli.text import count
from osb_platform.model.names import Kind
from osb_platform.support.scalars import MACHINE_WRITTEN, Schema

__all__ = ["read_inventory", "read_wishes"]


def read_inventory(sources: Sequence[str], cluster_id: str | None = None) -> Inventory:
    objects, exported, ignored = _read(sources)
    inventory = service_catalog.inventory_of(objects, cluster_id)
    for other in exported:
        inventory.transfers += other.transfers
        inventory.policies += other.policies
        inventory.notes += other.notes
    if not (inventory.transfers or exported):
        raise Failure(f"there are no brokers, instances or bindings in {', '.join(map(files.label, sources))}")
    inventory.notes += ignored
    _mark_clashes(inventory)
    return inventory


def read_wishes(sources: Sequence[str], cluster_id: str | None = None) -> Inventory:
    """What Service Catalog's manifests ask for, whether or not it exists."""
    objects, _, ignored = _read(sources)
    translator = Translator(objects, cluster_id)
    inventory = Inventory(notes=ignored)
    for one in objects:
        if transfer := translator.transfer(one):
            inventory.transfers.append(transfer)
            if isinstance(one, kubernetes.ServiceInstance | kubernetes.ServiceBinding) and one.spec.external_id:
                transfer.notes.append(f"the broker may have it as {one.spec.external_id}: import it before you apply")
            if isinstance(one, kubernetes.ServiceBinding) and one.spec.secret_name not in (None, transfer.key.name):
                transfer.notes.append(f"unless it is imported, its Secret is not named {one.spec.secret_name} any more")
            if one.kind == "ServiceBroker" and not transfer.key.namespace:
                transfer.obstacle = "a ServiceBroker needs metadata.namespace, or it would become a global broker"
    if not translator.id and any(transfer.key.kind is Kind.BROKER for transfer in inventory.transfers):
        inventory.notes.append("the cluster's id is unknown, so brokers' context lacks clusterid: give --cluster-id")
    if not inventory.transfers:
        raise Failure(f"there are no Service Catalog manifests in {', '.join(map(files.label, sources))}")
    _mark_clashes(inventory)
    return inventory


def _read(sources: Sequence[str]) -> tuple[list[kubernetes.KubernetesObject], list[Inventory], list[str]]:
    """Kubernetes' objects, exports, and notes on what is neither."""
    objects: dict[object, kubernetes.KubernetesObject] = {}
    exported = []
    ignored: Counter[str] = Counter()
    for fragment in read_items(sources, files.Limit.IMPORT):
        kind = str(fragment.value.get("kind"))
        if kind in list(Kind):
            raise fragment.fault((), "this is a manifest, for `osb apply`; `osb export` writes what `osb import` reads")
        model = export_format.Export if kind == "Export" else kubernetes.MODELS.get(kind.removeprefix("Cluster"))
        if model is None:
            ignored[kind] += 1
            continue
        one = parsed(model, fragment, fragment.typed(fragment.value, Schema.of(MACHINE_WRITTEN), secret=True))
        if isinstance(one, export_format.Export):
            exported.append(export_format.inventory_of(one))
            continue
        assert isinstance(one, kubernetes.KubernetesObject)
        if objects.setdefault((kind, one.metadata.namespace, one.metadata.name), one) != one:
            raise fragment.fault((), f"{kind} {one.metadata.name} is given twice, and differently")
    notes = [f"ignored {count(number, 'object')} of the kind {kind}" for kind, number in ignored.items()]
    return list(objects.values()), exported, notes


def _mark_clashes(inventory: Inventory) -> None:
    """Two names can become one. Neither is carried: a binding would reach the wrong instance."""
    unique = {(one.key, canonical([one.spec, one.adoption])): one for one in inventory.transfers}
    inventory.transfers = list(unique.values())
    uses = Counter(transfer.key for transfer in inventory.transfers)
    for transfer in inventory.transfers:
        if uses[transfer.key] > 1:
            transfer.obstacle = "another would get the same name; rename one in the file"
            transfer.adoptable_by_hand = False
