"""The fields of Service Catalog's v1beta1 objects, and of a few core ones, that an import reads."""

from typing import Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from osb_platform.model.specs import JsonObject


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _one_spelling(cls, fields: Any) -> Any:
        """Cluster-wide objects put `cluster` before some names, and Go writes null or nothing for what is unset."""
        if not isinstance(fields, dict):
            return fields
        given = {name: value for name, value in fields.items() if value is not None and value != ""}
        return {name.replace("clusterService", "service", 1): value for name, value in given.items()} | given


class Reference(Part):
    name: str
    namespace: str | None = None
    key: str = ""


class SecretHolder(Part):
    secret_ref: Reference


class Metadata(Part):
    name: str
    namespace: str = ""
    uid: str | None = None
    labels: dict[str, str] = {}
    deletion_timestamp: str | None = None


class Object(Part):
    kind: str
    metadata: Metadata


class Secret(Object):
    data: dict[str, Base64Bytes] = {}
    string_data: dict[str, str] = {}


class ConfigMap(Object):
    data: JsonObject = {}


class AuthInfo(Part):
    basic: SecretHolder | None = None
    bearer: SecretHolder | None = None


class Restrictions(Part):
    service_class: list[str] = []
    service_plan: list[str] = []


class BrokerSpec(Part):
    url: str
    auth_info: AuthInfo = AuthInfo()
    insecure_skip_tls_verify: bool = Field(default=False, alias="insecureSkipTLSVerify")
    ca_bundle: Base64Bytes | None = None
    relist_behavior: str = "Duration"
    relist_duration: str | None = None
    catalog_restrictions: Restrictions = Restrictions()


class Broker(Object):
    spec: BrokerSpec


class EntrySpec(Part):
    external_name: str
    external_id: str = Field(alias="externalID")
    service_broker_name: str
    binding_retrievable: bool = False
    default_provision_parameters: JsonObject = {}


class Entry(Object):
    """A class or a plan."""

    spec: EntrySpec


class ParametersSource(Part):
    secret_key_ref: Reference


class Properties(Part):
    """What the broker last accepted."""

    service_plan_external_name: str | None = None
    service_plan_external_id: str | None = Field(default=None, alias="servicePlanExternalID")
    parameters: JsonObject = {}


class Condition(Part):
    type: str
    status: str | bool


class Status(Part):
    conditions: list[Condition] = []
    current_operation: str | None = None
    orphan_mitigation_in_progress: bool = False
    external_properties: Properties | None = None
    provision_status: str | None = None


class ResourceSpec(Part):
    external_id: str | None = Field(default=None, alias="externalID")
    parameters: JsonObject = {}
    parameters_from: list[ParametersSource] = []


class InstanceSpec(ResourceSpec):
    service_class_external_name: str | None = None
    service_class_external_id: str | None = Field(default=None, alias="serviceClassExternalID")
    service_class_ref: Reference | None = None
    cluster_service_class_ref: Reference | None = None
    service_plan_external_name: str | None = None
    service_plan_external_id: str | None = Field(default=None, alias="servicePlanExternalID")


class Instance(Object):
    spec: InstanceSpec
    status: Status = Status()


class RenameKey(Part):
    source: str = Field(alias="from")
    to: str


class Key(Part):
    key: str
    value: Base64Bytes = b""
    string_value: str | None = None
    json_path_expression: str | None = None


class Transform(Part):
    rename_key: RenameKey | None = None
    add_key: Key | None = None
    add_keys_from: SecretHolder | None = None
    remove_key: Key | None = None


class BindingSpec(ResourceSpec):
    instance_ref: Reference
    secret_name: str | None = None
    secret_transforms: list[Transform] = []


class Binding(Object):
    spec: BindingSpec
    status: Status = Status()


MODELS: dict[str, type[Object]] = {
    "ServiceBroker": Broker,
    "ServiceClass": Entry,
    "ServicePlan": Entry,
    "ServiceInstance": Instance,
    "ServiceBinding": Binding,
    "Secret": Secret,
    "ConfigMap": ConfigMap,
    "Namespace": Object,
}
"""By kind, without a leading `Cluster`."""
