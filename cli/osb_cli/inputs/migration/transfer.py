"""What an import carries over, whichever platform it comes from."""

from dataclasses import dataclass, field
from typing import Any

from osb_platform.model.names import GLOBAL, Key, Kind
from osb_platform.model.views import PolicyView

__all__ = ["Inventory", "Transfer"]


@dataclass
class Transfer:
    key: Key
    spec: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    adoption: dict[str, Any] | None = None
    """The external id and what goes with it. None for what is simply PUT: a broker, or something disabled."""
    broker: str | None = None
    offering_id: str | None = None
    """With `broker`, finds an instance's offering whatever it is called today."""
    bindings_retrievable: bool | None = None
    """Of an instance's offering, where that is known before the instance is adopted."""
    secrets: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    """Values for the secrets that the spec names."""
    credentials: dict[str, Any] | None = field(default=None, repr=False)
    credentials_arn: str | None = None
    """The old deployment's copy: the last resort, where the broker will not repeat the credentials."""
    cluster_secret: dict[str, str] | None = field(default=None, repr=False)
    """What pods read, which the binding's secret must equal."""
    notes: list[str] = field(default_factory=list)
    """What changes or is left behind."""
    obstacle: str | None = None
    """Why it cannot be carried over at all."""
    adoptable_by_hand: bool = False
    """For all its obstacle, the broker is known to have had it."""

    @property
    def instance_key(self) -> Key:
        """A binding's."""
        return Key(Kind.INSTANCE, self.spec.get("instanceNamespace") or self.key.namespace, self.spec["instance"])


@dataclass
class Inventory:
    transfers: list[Transfer] = field(default_factory=list)
    policies: list[PolicyView] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def within(self, namespace: str | None) -> "Inventory":
        """One namespace's part, with the global brokers; or all of it."""
        if namespace is None:
            return self
        transfers = [transfer for transfer in self.transfers if transfer.key.namespace in (GLOBAL, namespace)]
        return Inventory(transfers, [policy for policy in self.policies if policy.namespace == namespace], self.notes)


def secret_names(spec: dict[str, Any]) -> list[str]:
    """The input secrets that a spec of any kind names."""
    names = [spec.get("authSecret"), spec.get("tls", {}).get("clientCertSecret"), *spec.get("parametersFrom", [])]
    names += [step["addFrom"]["secret"] for step in spec.get("secretTransforms", []) if "addFrom" in step]
    return list(dict.fromkeys(filter(None, names)))
