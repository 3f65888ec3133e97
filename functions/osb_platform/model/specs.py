"""What users write: the spec of each kind, and policies.

Each field is declared here and nowhere else. The API, the console's forms and the custom resources read the
declarations through `declared`.
"""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from osb_platform.model import limits
from osb_platform.model.names import DNS_LABEL
from osb_platform.support.frozen import Frozen

__all__ = [
    "DAY",
    "Add",
    "AddFrom",
    "BindingSpec",
    "BrokerSpec",
    "CatalogRestrictions",
    "Declaration",
    "Input",
    "InstanceSpec",
    "JsonObject",
    "LabelKey",
    "Labels",
    "Name",
    "Owner",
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
    "declared",
    "unset",
]

JsonObject = dict[str, Any]

Name = Annotated[str, StringConstraints(pattern=DNS_LABEL)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=1024)]
SecretName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+=@-]{0,127}$")]
"""A name relative to the namespace's prefix. It has no `/` and no `:`, so it cannot be a path or an ARN."""
Principal = Annotated[
    str, StringConstraints(pattern=r"^arn:aws[a-z-]*:iam::[0-9]{12}:(root|(role|user)/[A-Za-z0-9_+=,.@/-]{1,512})$")
]
LabelKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_./-]{0,127}$")]
Labels = Annotated[dict[LabelKey, Annotated[str, StringConstraints(max_length=128)]], Field(max_length=32)]

DAY = 86_400
_TEN_YEARS = 3650 * DAY


def unset(**constraints: Any) -> Any:
    """Declare an optional field that is omitted from the JSON while it is unset."""
    return Field(default=None, exclude_if=lambda value: value is None, **constraints)


class Input(BaseModel):
    """Validation is strict, so that a misspelt field or a quoted boolean is an error and is not silently accepted."""

    # A process uses few of the models, and building the rest would add some 20 ms to its start.
    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, extra="forbid", frozen=True, strict=True, defer_build=True
    )


class _Rules(Frozen, kw_only=True):
    """How the platform treats a field. A field with no rules is only stored, shown and edited."""

    immutable: bool = False
    sent_to_broker: bool = False
    """An edit needs a request to the broker, and therefore also restarts a failed operation."""
    fixed_in_bindings: bool = False
    """The field cannot change in a binding that exists at the broker."""
    kept_by_stacks: bool = False
    """A stack whose template never set the field keeps the value that someone else gave it."""
    holds_parameters: bool = False
    """Events name the field's keys, and never show its values."""
    option: str | None = None
    """The command-line option that sets the field, without the dashes.

    If there is none, the console shows a manifest.
    """


class Declaration(_Rules, kw_only=True):
    name: str
    """The field's name in the API."""
    attribute: str
    type: Any
    """`bool`, `int`, `str`, `list`, `dict` or a model."""
    title: str
    help: str

    @property
    def seconds(self) -> bool:
        """Whether the field is a duration."""
        return self.name.endswith("Seconds")


@cache
def declared(model: type[Input]) -> Mapping[str, Declaration]:
    """The fields of a spec or a policy, by their names in the API."""
    declarations = (
        Declaration(
            name=field.alias or to_camel(attribute),
            attribute=attribute,
            type=_plain_type(field.annotation),
            title=field.title or attribute.replace("_", " ").capitalize(),
            help=field.description or "",
            **asdict(next((each for each in field.metadata if isinstance(each, _Rules)), _Rules())),
        )
        for attribute, field in model.model_fields.items()
    )
    return {each.name: each for each in declarations}


def _plain_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return _plain_type(next(each for each in arguments if each is not NoneType))
    return type(arguments[0]) if origin is Literal else origin or annotation


class Owner(Input):
    """The resource of a CloudFormation stack that manages an instance or a binding."""

    stack_id: Text
    logical_id: Text
    overdue_at: AwareDatetime | None = unset(
        strict=False, description="The stack should have deleted it by this time. After that, it needs attention."
    )
    state: JsonObject | None = unset(description="Rollback state. Only the stack's handler reads it.")


class Tls(Input):
    ca_bundle: str | None = unset(
        min_length=1, title="Trusted authorities", description="PEM certificates to trust instead of the public ones."
    )
    client_cert_secret: SecretName | None = unset(
        title="Stored client certificate", description='A secret with PEM "certificate" and "privateKey".'
    )
    insecure_skip_verify: bool = Field(
        default=False, title="Accept any certificate", description="Anyone on the network could pose as the broker."
    )


class CatalogRestrictions(Input):
    allow: list[Text] | None = unset(description="Plans to offer, as globs such as postgres/*. By default, all.")
    deny: list[Text] = Field(default=[], description="Plans not to offer, as globs such as */xlarge.")
    free_only: bool = False


class BrokerSpec(Input):
    url: str = Field(
        min_length=1,
        max_length=2048,
        title="URL",
        description="The broker's address, without /v2. A global broker may also be a Lambda function: lambda:ARN.",
    )
    auth_secret: SecretName | None = unset(title="Stored login", description="A secret that holds the broker's login.")
    tls: Tls = Field(default_factory=Tls, title="TLS")
    api_version: str = Field(default="2.17", pattern=r"^2\.[0-9]{1,3}$", title="OSB API version")
    platform: Literal["aws", "kubernetes", "cloudfoundry"] = Field(
        default="aws", description="The platform whose requests the broker expects."
    )
    context: JsonObject = Field(default={}, description="Extra fields for the context of each request.")
    paused: bool = Field(default=False, description="Start no new operations at this broker.")
    max_concurrent_requests: int | None = unset(
        ge=1, le=1000, title="Most requests at once", description="Left empty, there is no limit."
    )
    relist_seconds: int = Field(
        default=3600,
        ge=0,
        le=_TEN_YEARS,
        title="Fetch the catalog every, in seconds",
        description="With 0, it is fetched only after an edit or a sync.",
    )
    catalog_restrictions: CatalogRestrictions = Field(default_factory=CatalogRestrictions)
    namespaces: list[Name] | None = unset(description="The namespaces that see a global broker. By default, all.")
    default_parameters: Annotated[dict[Text, JsonObject], _Rules(holds_parameters=True)] = Field(
        default={}, description='Parameters for new instances, by glob, such as {"postgres/*": {"ssl": true}}.'
    )
    async_bindings: bool = Field(default=True, title="Allow asynchronous bindings")
    max_concurrent_bindings_per_instance: int = Field(
        default=1, ge=1, le=limits.BINDINGS_PER_INSTANCE, title="Most binding operations at once, per instance"
    )
    request_timeout_seconds: int = Field(
        default=60, ge=1, le=limits.REQUEST_TIMEOUT_SECONDS, title="Time limit for a request, in seconds"
    )
    operation_timeout_seconds: int = Field(
        default=7 * DAY, ge=1, le=_TEN_YEARS, title="Time limit for an operation, in seconds"
    )
    fetch_timeout_seconds: int = Field(
        default=3600, ge=1, le=_TEN_YEARS, title="Time limit for fetching credentials, in seconds"
    )
    extra_gone_statuses: list[Annotated[int, Field(ge=201, le=599)]] = Field(
        default=[], description="More HTTP statuses that mean already gone in answer to a delete, such as 404."
    )
    update_parameters: Literal["changed", "all"] | None = unset(
        description="Which parameters an update sends. The default is changed, or all for a broker that was "
        "registered before this field existed."
    )
    check_schemas: bool = Field(default=True, description="If this is off, only the broker validates parameters.")
    shareable: list[Text] = Field(
        default=[], description="Globs of plans that may be shared, even though the catalog does not say so."
    )

    @property
    def sends_all_parameters(self) -> bool:
        return self.update_parameters == "all"


class ResourceSpec(Input):
    """What the specs of instances and bindings share."""

    parameters: Annotated[JsonObject, _Rules(sent_to_broker=True, fixed_in_bindings=True, holds_parameters=True)] = {}
    parameters_from: Annotated[
        list[SecretName], _Rules(sent_to_broker=True, fixed_in_bindings=True, option="parameters-from")
    ] = Field(
        default=[],
        max_length=16,
        title="Secret parameters",
        description="Input secrets whose keys are sent as more parameters. Keep passwords there.",
    )
    disabled: Annotated[bool, _Rules(sent_to_broker=True, kept_by_stacks=True)] = Field(
        default=False, description="Delete it at the broker, and keep the record."
    )
    deletion_protection: Annotated[bool, _Rules(kept_by_stacks=True, option="protect")] = Field(
        default=False, description="Refuse to delete it, until this is turned off."
    )


class InstanceSpec(ResourceSpec):
    offering: Annotated[Text, _Rules(immutable=True, sent_to_broker=True, option="offering")]
    plan: Annotated[Text | None, _Rules(sent_to_broker=True, option="plan")] = unset(
        description="Optional where the offering has one plan."
    )
    broker: Annotated[Name | None, _Rules(immutable=True, sent_to_broker=True, option="broker")] = unset(
        description="Needed only where two brokers offer the same name."
    )
    shared_with: Annotated[list[Name], _Rules(kept_by_stacks=True)] = Field(
        default=[], max_length=limits.GUESTS, description="Other namespaces that may bind."
    )
    ttl_seconds: Annotated[int | None, _Rules(kept_by_stacks=True, option="ttl")] = unset(
        ge=1,
        le=_TEN_YEARS,
        title="Time to live, in seconds",
        description="This long after it is set or renewed, the instance is deleted, with its data and its bindings.",
    )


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
    every_seconds: int | None = unset(ge=1, le=_TEN_YEARS, title="Rotate every, in seconds")
    overlap_seconds: int = Field(default=2 * DAY, ge=0, le=_TEN_YEARS, title="Keep old credentials for, in seconds")
    retire: Literal["auto", "manual"] = Field(
        default="auto", description="With manual, old credentials work until someone retires them."
    )


class BindingSpec(ResourceSpec):
    instance: Annotated[Name, _Rules(immutable=True)]
    instance_namespace: Annotated[Name | None, _Rules(immutable=True)] = unset(
        description="The namespace of an instance that is shared with this one. It cannot change later."
    )
    secret_transforms: list[SecretTransform] = Field(
        default=[], max_length=64, title="Transforms", description="Reshape the secret, in this order."
    )
    rotation: Rotation = Field(
        default_factory=Rotation,
        description="How often the credentials are replaced, and how long the old ones keep working.",
    )
    readers: Annotated[list[Principal], _Rules(option="reader")] = Field(
        default=[], max_length=20, description="ARNs of principals in other accounts that may read the secret."
    )
    type: Annotated[str | None, _Rules(option="type")] = unset(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,252}$",
        description="For servicebinding.io. Left empty, it is the credentials' own type, or else the offering's name.",
    )
    stable_secret_name: Annotated[bool, _Rules(immutable=True, option="stable-secret-name")] = Field(
        default=False, description="Give the secret a name that is known in advance. It cannot change later."
    )
    flatten: Annotated[bool, _Rules(option="flatten")] = Field(
        default=False, description="After the transforms, join nested keys with _, and make every value text."
    )

    @property
    def reshapes(self) -> bool:
        """Whether the secret holds anything other than the credentials as the broker gave them."""
        return bool(self.secret_transforms) or self.flatten


class Policy(Input):
    allowed_plans: list[Text] | None = unset(
        description="Globs such as postgres/*. If omitted, all plans are allowed. An empty list allows none."
    )
    max_instances: int | None = unset(
        ge=0, le=10**9, title="Most instances", description="Left empty, there is no limit."
    )
    allow_brokers: bool = Field(
        default=False, title="Own brokers", description="Whether the namespace may register brokers."
    )
    max_instances_by_plan: dict[Text, Annotated[int, Field(ge=0, le=10**9)]] = Field(
        default={},
        max_length=100,
        exclude_if=lambda quotas: not quotas,
        title="Most instances by plan",
        description='For each glob, the most instances on all the plans that match it, such as {"postgres/large": 2}.',
    )
