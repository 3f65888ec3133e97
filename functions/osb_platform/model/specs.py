"""What users write: the spec of each kind, and policies."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from osb_platform.model import limits
from osb_platform.model.names import DNS_LABEL

__all__ = [
    "DAY",
    "Add",
    "AddFrom",
    "BindingSpec",
    "BrokerSpec",
    "CatalogRestrictions",
    "Input",
    "InstanceSpec",
    "JsonObject",
    "LabelKey",
    "Labels",
    "Name",
    "Policy",
    "Principal",
    "Remove",
    "Rename",
    "ResourceSpec",
    "Rotation",
    "SecretName",
    "SecretTransform",
    "Text",
    "Tls",
    "unset",
]

JsonObject = dict[str, Any]

Name = Annotated[str, StringConstraints(pattern=DNS_LABEL)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=1024)]
SecretName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+=@-]{0,127}$")]
"""Relative to the namespace's prefix. No `/` and no `:`, so neither a path nor an ARN fits."""
Principal = Annotated[
    str, StringConstraints(pattern=r"^arn:aws[a-z-]*:iam::[0-9]{12}:(root|(role|user)/[A-Za-z0-9_+=,.@/-]{1,512})$")
]
LabelKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_./-]{0,127}$")]
Labels = Annotated[dict[LabelKey, Annotated[str, StringConstraints(max_length=128)]], Field(max_length=32)]

DAY = 86_400
_TEN_YEARS = 3650 * DAY


def unset(**constraints: Any) -> Any:
    """A field that may be left out, and is left out of the JSON while it is."""
    return Field(default=None, exclude_if=lambda value: value is None, **constraints)


class Input(BaseModel):
    """Strict, so that a misspelt field or a quoted boolean is an error and not a surprise."""

    # A process uses few of the models, and building the rest would add some 20 ms to its start.
    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, extra="forbid", frozen=True, strict=True, defer_build=True
    )


class Tls(Input):
    ca_bundle: str | None = unset(min_length=1, description="PEM certificates to trust instead of the public ones")
    client_cert_secret: SecretName | None = unset(description='A secret with PEM "certificate" and "privateKey"')
    insecure_skip_verify: bool = False


class CatalogRestrictions(Input):
    allow: list[Text] | None = unset(description="offering/plan globs; unset allows all")
    deny: list[Text] = []
    free_only: bool = False


class BrokerSpec(Input):
    url: str = Field(min_length=1, max_length=2048)
    auth_secret: SecretName | None = unset()
    tls: Tls = Field(default_factory=Tls)
    api_version: str = Field(default="2.17", pattern=r"^2\.[0-9]{1,3}$")
    platform: Literal["aws", "kubernetes", "cloudfoundry"] = "aws"
    context: JsonObject = {}
    paused: bool = False
    max_concurrent_requests: int | None = unset(ge=1, le=1000)
    relist_seconds: int = Field(default=3600, ge=0, le=_TEN_YEARS)
    catalog_restrictions: CatalogRestrictions = Field(default_factory=CatalogRestrictions)
    namespaces: list[Name] | None = unset(description="Who sees a global broker; unset means all")
    default_parameters: dict[Text, JsonObject] = {}
    async_bindings: bool = True
    max_concurrent_bindings_per_instance: int = Field(default=1, ge=1, le=limits.BINDINGS_PER_INSTANCE)
    request_timeout_seconds: int = Field(default=60, ge=1, le=limits.REQUEST_TIMEOUT_SECONDS)
    operation_timeout_seconds: int = Field(default=7 * DAY, ge=1, le=_TEN_YEARS)
    fetch_timeout_seconds: int = Field(default=3600, ge=1, le=_TEN_YEARS)
    extra_gone_statuses: list[Annotated[int, Field(ge=201, le=599)]] = []
    update_parameters: Literal["changed", "all"] | None = unset(
        description="Which parameters an update sends. Unset, it is `changed`; but `all` for a broker of format 1"
    )
    check_schemas: bool = Field(default=True, description="False leaves parameters to the broker to judge")
    shareable: list[Text] = Field(
        default=[], description="Globs: may be shared, though `metadata.shareable` is not set"
    )

    @property
    def sends_all_parameters(self) -> bool:
        return self.update_parameters == "all"


class ResourceSpec(Input):
    """What the specs of instances and bindings share."""

    parameters: JsonObject = {}
    parameters_from: list[SecretName] = Field(default=[], max_length=16)
    disabled: bool = False
    deletion_protection: bool = False


class InstanceSpec(ResourceSpec):
    offering: Text
    plan: Text | None = unset(description="Optional where the offering has one plan")
    broker: Name | None = unset(description="Needed only where two brokers offer the same name")
    shared_with: list[Name] = Field(default=[], max_length=limits.GUESTS, description="Other namespaces that may bind")
    ttl_seconds: int | None = unset(ge=1, le=_TEN_YEARS, description="Delete it so long after this field last changed")


class Rename(Input):
    source: Text = Field(alias="from")
    to: Text


class Add(Input):
    key: Text
    path: Text | None = unset(description="A JMESPath expression over the credentials")
    value: Any = unset()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.value is None):
            raise ValueError("give either path or value")
        return self


class AddFrom(Input):
    secret: SecretName


class Remove(Input):
    key: Text


class SecretTransform(Input):
    rename: Rename | None = unset()
    add: Add | None = unset()
    add_from: AddFrom | None = unset()
    remove: Remove | None = unset()

    @model_validator(mode="after")
    def _one_step(self) -> Self:
        if sum(step is not None for step in (self.rename, self.add, self.add_from, self.remove)) != 1:
            raise ValueError("give exactly one of rename, add, addFrom and remove")
        return self


class Rotation(Input):
    every_seconds: int | None = unset(ge=1, le=_TEN_YEARS)
    overlap_seconds: int = Field(default=2 * DAY, ge=0, le=_TEN_YEARS)
    retire: Literal["auto", "manual"] = "auto"


class BindingSpec(ResourceSpec):
    instance: Name
    instance_namespace: Name | None = unset(
        description="Where an instance lives that is shared with this one. Immutable"
    )
    secret_transforms: list[SecretTransform] = Field(default=[], max_length=64)
    rotation: Rotation = Field(default_factory=Rotation)
    readers: list[Principal] = Field(default=[], max_length=20)
    type: str | None = unset(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,252}$", description="servicebinding.io's; unset, the offering's name"
    )
    stable_secret_name: bool = Field(default=False, description="The secret's name leaves out the uid. Immutable")
    flatten: bool = Field(default=False, description="After the transforms, join nested keys with `_`, as text")

    @property
    def reshapes(self) -> bool:
        """Whether the secret holds anything other than the credentials as the broker gave them."""
        return bool(self.secret_transforms) or self.flatten


class Policy(Input):
    allowed_plans: list[Text] | None = unset(description="offering/plan globs; unset allows all")
    max_instances: int | None = unset(ge=0, le=10**9)
    allow_brokers: bool = False
    max_instances_by_plan: dict[Text, Annotated[int, Field(ge=0, le=10**9)]] = Field(
        default={},
        max_length=100,
        exclude_if=lambda quotas: not quotas,
        description="For each offering/plan glob, the most instances on all the plans that match it",
    )
