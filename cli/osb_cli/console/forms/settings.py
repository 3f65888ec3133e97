"""The schemas of the platform's own fields, from its models, in the words of a form."""

from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from osb_platform.model.names import Kind
from osb_platform.model.specs import BindingSpec, InstanceSpec, Policy

_WORDS = {
    "deletionProtection": ("Deletion protection", "Refuse to delete it, until this is turned off."),
    "ttlSeconds": ("Time to live, in seconds", "Then the instance is deleted, with its data and its bindings."),
    "parametersFrom": ("Secret parameters", "Names of secrets stored with osb secret set. Keep passwords there."),
    "rotation": ("Rotation", "How often the credentials are replaced, and how long the old ones outlive that."),
    "secretTransforms": ("Transforms", "Reshape the secret, in this order."),
    "flatten": ("Flatten", "After the transforms, join nested keys with _, and make every value text."),
    "type": ("Type", "For servicebinding.io. Left empty, it is the offering's name."),
    "stableSecretName": ("Stable secret name", "A name that can be written down in advance. It cannot change later."),
    "readers": ("Readers", "ARNs of principals in other accounts that may read the secret."),
    "maxInstances": ("Most instances", "Left empty, there is no limit."),
    "allowedPlans": ("Allowed plans", "Globs such as postgres/*. Left out, all are allowed; sent empty, none is."),
    "maxInstancesByPlan": ("Most instances by plan", 'For example {"postgres/large": 2}.'),
    "allowBrokers": ("Own brokers", "Whether the namespace may register brokers."),
}

LABELS = {"description": 'For example {"team": "checkout"}.'}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    whole = model.model_json_schema(schema_generator=_Untitled)
    for part in (whole, *whole.get("$defs", {}).values()):
        part.pop("description", None)
        for field in part["properties"].values():
            for schema in (field, field.get("items", {}), *field.get("anyOf", ())):
                for rarely_met in ("pattern", "minLength", "maxLength", "minimum", "maximum"):
                    schema.pop(rarely_met, None)  # the API's faults put these in words
            if field.get("default") in (None, [], {}):
                field.pop("default", None)
    if steps := whole.get("$defs", {}).get("SecretTransform"):
        steps["oneOf"] = [{"properties": {name: step}} for name, step in steps.pop("properties").items()]
    whole["properties"] = {
        name: whole["properties"][name] | {"title": title, "description": description}
        for name, (title, description) in _WORDS.items()
        if name in whole["properties"]
    }
    return whole | {"required": []}


def settings_schema(kind: Kind) -> dict[str, Any]:
    """Without the fields that have a control or an action of their own."""
    return _schema(InstanceSpec if kind is Kind.INSTANCE else BindingSpec)


def policy_schema() -> dict[str, Any]:
    return _schema(Policy)
