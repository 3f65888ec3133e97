"""The stored entries of a broker's catalog."""

from dataclasses import field

from osb_platform.model.names import BUILT_IN, SELF_TEST, USER_PROVIDED, Key
from osb_platform.model.specs import JsonObject
from osb_platform.support.frozen import Frozen


class Offering(Frozen, kw_only=True):
    broker: Key
    id: str
    name: str
    description: str = ""
    tags: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    bindable: bool = False
    instances_retrievable: bool = False
    bindings_retrievable: bool = False
    metadata: JsonObject = field(default_factory=dict)
    removed: bool = False

    @property
    def is_self_test(self) -> bool:
        return (self.broker, self.id) == (BUILT_IN, SELF_TEST)


class Plan(Frozen, kw_only=True):
    """A plan, with the fields that it inherits from its offering, so that the worker needs only one read."""

    broker: Key
    offering_id: str
    offering: str
    id: str
    name: str
    description: str = ""
    free: bool = True
    bindable: bool = False
    plan_updateable: bool = False
    binding_rotatable: bool = False
    instances_retrievable: bool = False
    bindings_retrievable: bool = False
    maximum_polling_duration: int | None = None
    maintenance_version: str | None = None
    maintenance_description: str | None = None
    metadata: JsonObject = field(default_factory=dict)
    provision_schema: JsonObject | None = None
    update_schema: JsonObject | None = None
    bind_schema: JsonObject | None = None
    broken_schemas: dict[str, str] = field(default_factory=dict)
    """Why the broker's schema for `provision`, `update` or `bind` was left out."""
    removed: bool = False

    @property
    def path(self) -> str:
        """The text that offering/plan globs are matched against."""
        return f"{self.offering}/{self.name}"

    @property
    def is_self_test(self) -> bool:
        """Whether this is a self-test plan.

        No policy limits those, because they create nothing and `osb doctor` must work under any policy.
        """
        return (self.broker, self.offering_id) == (BUILT_IN, SELF_TEST)

    @property
    def gives_its_parameters(self) -> bool:
        """Whether a binding's credentials are the instance's parameters, in which case an update
        makes them outdated.
        """
        return (self.broker, self.offering_id) == (BUILT_IN, USER_PROVIDED)


class Catalog(Frozen):
    offerings: tuple[Offering, ...] = ()
    plans: tuple[Plan, ...] = ()
    warnings: tuple[str, ...] = ()
