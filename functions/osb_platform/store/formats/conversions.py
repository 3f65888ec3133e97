"""Converts between the stored shapes and the types in `model`, where the two differ."""

from typing import Any

from osb_platform.model import specs
from osb_platform.model.catalog import Offering, Plan
from osb_platform.model.external import OsbContext
from osb_platform.model.names import Key
from osb_platform.model.plan_use import PlanUse
from osb_platform.model.record import Broker
from osb_platform.model.resource import Binding, Instance
from osb_platform.model.specs import JsonObject
from osb_platform.store.formats import v3

SHAPES: dict[type, Any] = {
    Broker: v3.Broker,
    Instance: v3.Instance,
    Binding: v3.Binding,
    Offering: v3.Offering,
    Plan: v3.Plan,
    specs.Policy: v3.Policy,
    PlanUse: v3.PlanUse,
    Key: v3.Key,
    OsbContext: v3.Origin,
}

_SPECS: dict[type, type[specs.Input]] = {
    Broker: specs.BrokerSpec,
    Instance: specs.InstanceSpec,
    Binding: specs.BindingSpec,
}
_PARTS_OF_SPECS: dict[str, type[specs.Input]] = {
    "tls": specs.Tls,
    "catalogRestrictions": specs.CatalogRestrictions,
    "rotation": specs.Rotation,
    "secretTransforms": specs.SecretTransform,
    "rename": specs.Rename,
    "add": specs.Add,
    "addFrom": specs.AddFrom,
    "remove": specs.Remove,
}

_STORED_NAMES = {
    "uncertain": "doubt",
    "uncertain_in_flight": "may_be_running",
    "uncertain_create_until": "lands_until",
    "uncertain_update": "dirty",
    "uncertain_update_until": "update_lands_until",
    "uncertain_keys": "in_doubt",
    "uncertain_values": "unconfirmed",
    "uncertain_delete_until": "suspect_until",
}
"""The fields of instances and bindings that are stored under another name than the model's."""
_MODEL_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}
_HAVE_RENAMED_FIELDS = {"current", "retiring", "adoption", "previous", "operation", "interruption", "address"}
"""Renaming enters only these fields, so it never touches JSON that a user or a broker wrote."""

_BINDING_GROUPS = {
    "secret": {
        "state": "secret",
        "arn": "secret_arn",
        "original_arn": "original_arn",
        "version": "secret_version",
        "written_at": "written_at",
        "overwritten": "overwritten",
        "repair": "repair",
        "expired": "expired",
    },
    "readers": {"admitted": "readers", "refused": "refused_readers", "uncertain": "policy_in_doubt"},
    "rotation": {"pending": "renewal", "completed": "rotations", "unpublished": "succeeding"},
}
"""The model groups these fields of a binding. They are stored flat, under the names on the right."""
_GROUPED = {stored for names in _BINDING_GROUPS.values() for stored in names.values()}


def to_stored(kind: type, fields: JsonObject) -> JsonObject:
    """Convert a model's fields to the stored shape. `parts` is left out, because it is an attribute of the item."""
    stored = {name: value for name, value in fields.items() if name != "parts"}
    if kind is Binding:
        stored = _flattened(stored)
    return _renamed(stored, _STORED_NAMES) if kind in (Instance, Binding) else stored


def from_stored(kind: type, stored: JsonObject) -> object:
    """Convert a stored shape to the model's fields."""
    if kind is specs.Policy:
        return _unchecked(specs.Policy, stored)
    if kind in (Instance, Binding):
        stored = _renamed(stored, _MODEL_NAMES)
    if kind is Binding:
        stored = _grouped(stored)
    return {**stored, "spec": _unchecked(_SPECS[kind], stored["spec"])} if kind in _SPECS else stored


def _renamed(fields: JsonObject, names: dict[str, str]) -> JsonObject:
    renamed = {names.get(name, name): value for name, value in fields.items()}
    for name in fields.keys() & _HAVE_RENAMED_FIELDS:
        if isinstance(value := fields[name], list):
            renamed[name] = [_renamed(each, names) for each in value]
        elif value is not None:
            renamed[name] = _renamed(value, names)
    return renamed


def _flattened(binding: JsonObject) -> JsonObject:
    flat = {_BINDING_GROUPS[group][name]: value for group in _BINDING_GROUPS for name, value in binding[group].items()}
    return {name: value for name, value in binding.items() if name not in _BINDING_GROUPS} | flat


def _grouped(binding: JsonObject) -> JsonObject:
    groups = {
        group: {name: binding[stored] for name, stored in names.items()} for group, names in _BINDING_GROUPS.items()
    }
    return {name: value for name, value in binding.items() if name not in _GROUPED} | groups


def _unchecked(model: type[specs.Input], stored: Any) -> Any:
    """Build a model without validation. Input that was accepted once stays valid, even if the API's rules change."""
    if isinstance(stored, list):
        return [_unchecked(model, each) for each in stored]
    parts = {name: _unchecked(_PARTS_OF_SPECS[name], stored[name]) for name in stored.keys() & _PARTS_OF_SPECS.keys()}
    return model.model_construct(**stored | parts)
