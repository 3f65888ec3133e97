"""Manifests read and checked as far as is possible without a platform."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from osb_cli.client import Failure
from osb_cli.inputs import files
from osb_cli.inputs.fragments import Fragment, read_items
from osb_cli.inputs.validation import faults, refusal, schema_of
from osb_cli.text import count
from osb_platform.model.names import GLOBAL, Key, Kind
from osb_platform.model.specs import BindingSpec, BrokerSpec, Input, InstanceSpec, JsonObject, Labels, Name
from osb_platform.support.hints import near_matches

__all__ = ["Manifest", "load"]

SPECS: dict[Kind, type[Input]] = {Kind.BROKER: BrokerSpec, Kind.INSTANCE: InstanceSpec, Kind.BINDING: BindingSpec}

# What `get -o yaml` adds; with it ignored, that output is a manifest.
_READ_ONLY = ("uid", "generation", "createdAt", "deletedAt")


class _Metadata(Input):
    name: Name
    namespace: Name | None = None
    labels: Labels = Field(default={})


class _Envelope(Input):
    kind: str
    metadata: _Metadata
    spec: JsonObject


@dataclass(frozen=True)
class Manifest:
    key: Key
    labels: dict[str, str]
    spec: dict[str, Any]
    """Its `parameters` are still as written: only the plan's schema can type them."""
    fragment: Fragment


def load(sources: Sequence[str], namespace: str, insist: bool = False) -> list[Manifest]:
    """All of them, with dependencies first; or one Failure that lists every fault.

    `namespace` is for instances and bindings that name none. With `insist`, naming another is a fault.
    """
    manifests: dict[Key, Manifest] = {}
    problems: list[str] = []
    for source in files.expand(sources):
        try:
            fragments = list(read_items([source], files.Limit.MANIFESTS))
        except Failure as failure:
            problems.append(str(failure))
            continue
        for fragment in fragments:
            try:
                manifest = _manifest(fragment, namespace, insist)
                if (first := manifests.setdefault(manifest.key, manifest)) is not manifest:
                    raise fragment.fault((), f"{manifest.key} is defined at {first.fragment.where()} too")
            except Failure as failure:
                problems += str(failure).split("\n")
    refuse(list(dict.fromkeys(problems)))
    if not manifests:
        raise Failure(f"there are no manifests in {', '.join(map(files.label, sources))}")
    return sorted(manifests.values(), key=lambda manifest: list(Kind).index(manifest.key.kind))


def refuse(problems: Sequence[str], consequence: str = "") -> None:
    if len(problems) == 1:
        raise Failure(problems[0] + (f"\n{consequence}" if consequence else ""))
    if problems:
        lines = [f"{count(len(problems), 'fault')} in the manifests:", *(f"  {problem}" for problem in problems)]
        raise Failure("\n".join([*lines, *filter(None, [consequence])]))


def _manifest(fragment: Fragment, namespace: str, insist: bool) -> Manifest:
    kind = _kind(fragment)
    # Keys that start with x- are a place for YAML anchors.
    written = _present(fragment.value, skip=["status", *(key for key in fragment.value if key.startswith("x-"))])
    if isinstance(written.get("metadata"), dict):
        written["metadata"] = _present(written["metadata"], skip=_READ_ONLY)
    spec = _present(written["spec"]) if isinstance(written.get("spec"), dict) else None
    envelope = fragment.typed(written if spec is None else written | {"spec": {}}, schema_of(_Envelope))
    problems = faults(_Envelope, envelope)
    if spec is not None:
        parameters = {"parameters": spec.pop("parameters")} if "parameters" in spec else {}
        spec = fragment.typed(spec, schema_of(SPECS[kind]), ("spec",)) | parameters
        problems += [fault.under("spec") for fault in faults(SPECS[kind], spec)]
    if problems or spec is None:
        raise refusal(fragment, problems)
    metadata = _Metadata.model_validate(envelope["metadata"])
    if insist and metadata.namespace not in (None, namespace):
        raise fragment.fault(("metadata", "namespace"), f"is {metadata.namespace}, but -n says {namespace}")
    fallback = GLOBAL if kind is Kind.BROKER else namespace
    return Manifest(Key(kind, metadata.namespace or fallback, metadata.name), metadata.labels, spec, fragment)


def _kind(fragment: Fragment) -> Kind:
    kind = fragment.value.get("kind")
    is_service_catalogs = str(fragment.value.get("apiVersion")).startswith("servicecatalog.k8s.io/")
    if is_service_catalogs and not fragment.value.get("status"):
        way = "`osb convert -f` translates it, and `osb import` takes over what the cluster has made of it"
        raise fragment.fault((), f"this is a manifest of Service Catalog; {way}")
    if kind == "Export" or is_service_catalogs:
        raise fragment.fault((), "this describes what exists at brokers already; `osb import` takes it over")
    if kind is None:
        raise fragment.fault(("kind",), "is required: Broker, Instance or Binding")
    if kind not in list(Kind):
        hint = near_matches(str(kind), map(str, Kind))
        raise fragment.fault(("kind",), f"must be Broker, Instance or Binding, not {str(kind)!r}{hint}")
    return Kind(kind)


def _present(fields: dict[str, Any], skip: Iterable[str] = ()) -> dict[str, Any]:
    """A key with nothing after it, such as `labels:` above lines that are commented out, is as good as absent."""
    return {key: value for key, value in fields.items() if value is not None and key not in skip}
