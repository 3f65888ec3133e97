"""The client's entry point: a method for each route that is not about one resource."""

import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Self, TypedDict, Unpack

from pydantic import TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from osb_cli.endpoint import Endpoint
from osb_cli.errors import Failure, NotFound
from osb_cli.listing import Listing, PageProgress, no_progress
from osb_cli.resources import (
    Binding,
    Broker,
    Instance,
    Resource,
    WriteOptions,
    as_json,
    checked_name,
    collection_path,
    write_query,
)
from osb_cli.secret_store import SecretStore
from osb_cli.transport import Query, SignedTransport
from osb_platform.model.adoption import Adoption
from osb_platform.model.names import Key, Kind, Phase
from osb_platform.model.specs import Policy, SecretName
from osb_platform.model.views import (
    BindingView,
    BrokerHealthView,
    BrokerView,
    FeedEventView,
    Info,
    InstanceView,
    NamespaceView,
    OfferingView,
    Page,
    PlanView,
    PolicyView,
    SecretView,
    SharedInstanceView,
    UsageView,
)

_LOG = logging.getLogger("osb_cli")
_READ_ONLY_IN_POLICIES = ("namespace", "warnings", "losses", "lossesToken", "needsConsent")


class Filters(TypedDict, total=False):
    """Filters for a list. None matches everything, and a sequence matches any of its values."""

    labels: Mapping[str, str | None] | None
    """All must match. A value of None asks only that the key is there."""
    phase: Phase | Sequence[Phase] | None
    broker: str | Sequence[str] | None
    offering: str | Sequence[str] | None
    plan: str | Sequence[str] | None
    instance: str | Sequence[str] | None
    external_id: str | Sequence[str] | None
    prefix: str | None
    """The start of the name."""
    upgrade_available: bool | None
    attention: bool | None
    total: bool | None
    """Not a filter: the first page gets the list's `total`, unless the list is too long to count."""
    phases: bool | None
    """Not a filter: the list's `phases` counts every record that it reads, including those that do not match."""


class Client:
    """A client for one platform. Threads may share it. Lists fetch their pages as they are read."""

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        attempts: int = 5,
        on_warning: Callable[[str], None] = _LOG.warning,
        reword: Callable[[str], str] = str,
        page_progress: PageProgress = no_progress,
    ) -> None:
        """`on_warning` is called for each stored item that a list omits because the platform cannot read it.

        `reword` may rewrite the text of each API error. The API's messages name query parameters, and a tool may have
        other names for them.

        `page_progress` lets a tool show that a long list is being read.
        """
        self.endpoint = endpoint
        self._transport = SignedTransport(endpoint, attempts, on_warning, reword, page_progress)
        self._secrets = SecretStore(endpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def info(self) -> Info:
        return self._transport.call(Info, "GET", "/info")

    def broker(self, name: str, *, namespace: str | None = None) -> Broker:
        return Broker(self._transport, self._secrets, namespace, name)

    def instance(self, namespace: str, name: str) -> Instance:
        return Instance(self._transport, self._secrets, namespace, name)

    def binding(self, namespace: str, name: str) -> Binding:
        return Binding(self._transport, self._secrets, namespace, name)

    def resource(self, key: Key) -> Resource[Any]:
        """The handle for a key of any kind."""
        match key.kind:
            case Kind.BROKER:
                return self.broker(key.name, namespace=key.namespace or None)
            case Kind.INSTANCE:
                return self.instance(key.namespace, key.name)
            case Kind.BINDING:
                return self.binding(key.namespace, key.name)

    def brokers(self, namespace: str | None = None, **filters: Unpack[Filters]) -> Listing[BrokerView]:
        """The global brokers, or a namespace's own."""
        return self._transport.listing(Page[BrokerView], collection_path("brokers", namespace), _query(filters))

    def namespace_brokers(self, **filters: Unpack[Filters]) -> Listing[BrokerView]:
        """The brokers that namespaces have registered for themselves, across all namespaces."""
        return self._transport.listing(Page[BrokerView], "/namespace-brokers", _query(filters))

    def broker_health(self, namespace: str) -> Listing[BrokerHealthView]:
        """The health of every broker that the namespace may use. A viewer's rights are enough."""
        return self._transport.listing(Page[BrokerHealthView], collection_path("broker-health", namespace))

    def instances(self, namespace: str | None = None, **filters: Unpack[Filters]) -> Listing[InstanceView]:
        """The instances of a namespace, or of all."""
        return self._transport.listing(Page[InstanceView], collection_path("instances", namespace), _query(filters))

    def bindings(self, namespace: str | None = None, **filters: Unpack[Filters]) -> Listing[BindingView]:
        """The bindings of a namespace, or of all."""
        return self._transport.listing(Page[BindingView], collection_path("bindings", namespace), _query(filters))

    def shared_instances(self, namespace: str) -> Listing[SharedInstanceView]:
        """The instances of other namespaces to which this one may bind."""
        return self._transport.listing(Page[SharedInstanceView], collection_path("shared-instances", namespace))

    def offerings(self, namespace: str, *, broker: str | None = None) -> Listing[OfferingView]:
        """List the offerings that the namespace may use, and those that were removed from a catalog."""
        return self._transport.listing(Page[OfferingView], collection_path("offerings", namespace), {"broker": broker})

    def plans(self, namespace: str, *, broker: str | None = None, offering: str | None = None) -> Listing[PlanView]:
        query = {"broker": broker, "offering": offering}
        return self._transport.listing(Page[PlanView], collection_path("plans", namespace), query)

    def namespaces(self) -> Listing[NamespaceView]:
        """List the namespaces that have an instance, a binding, a broker or a policy."""
        return self._transport.listing(Page[NamespaceView], "/namespaces")

    def events(
        self,
        namespace: str | None = None,
        *,
        since: datetime | None = None,
        caller: str | None = None,
        resource: str | None = None,
        newest_first: bool = False,
        total: bool = False,
    ) -> Listing[FeedEventView]:
        """The events of a namespace, or of the whole platform, oldest first unless `newest_first` is set."""
        query: Query = {
            "since": since.astimezone(UTC).isoformat() if since else None,
            "caller": caller,
            "resource": resource,
            "order": "newest" if newest_first else None,
            "total": total or None,
        }
        return self._transport.listing(Page[FeedEventView], collection_path("events", namespace), query)

    def usage(self, namespace: str) -> UsageView:
        return self._transport.call(UsageView, "GET", collection_path("usage", namespace))

    def usages(self) -> Listing[UsageView]:
        """The usage of every namespace that is in use."""
        return self._transport.listing(Page[UsageView], "/usage")

    def adopt(
        self, adoption: Adoption | Mapping[str, Any], *, confirm: bool = False, **options: Unpack[WriteOptions]
    ) -> InstanceView | BindingView:
        """Take over a resource that exists at a broker. Repeating the same adoption changes nothing.

        `confirm` allows an id that this platform has deleted at the broker before.
        """
        body, query = as_json(adoption), write_query(options, confirm=confirm)
        if body.get("kind") == Kind.BINDING:
            return self._transport.call(BindingView, "POST", "/adoptions", query, body)
        return self._transport.call(InstanceView, "POST", "/adoptions", query, body)

    def policy(self, namespace: str | None = None) -> PolicyView | None:
        """The default policy, or a namespace's own where it has one."""
        try:
            return self._transport.call(PolicyView, "GET", _policy_path(namespace))
        except NotFound as error:
            if not error.is_absent:
                raise
            return None

    def policies(self) -> Listing[PolicyView]:
        """Every policy that a namespace has of its own."""
        return self._transport.listing(Page[PolicyView], "/namespace-policies")

    def put_policy(
        self, namespace: str | None, policy: Policy | Mapping[str, Any], **options: Unpack[WriteOptions]
    ) -> PolicyView:
        """Replace the whole policy. What `policy` or an earlier `put_policy` returned may be sent back."""
        body = {name: value for name, value in as_json(policy).items() if name not in _READ_ONLY_IN_POLICIES}
        return self._transport.call(PolicyView, "PUT", _policy_path(namespace), write_query(options), body)

    def delete_policy(self, namespace: str | None, **options: Unpack[WriteOptions]) -> PolicyView | None:
        """Delete the policy. A dry run returns the policy with the losses; a real request returns None."""
        path, query = _policy_path(namespace), write_query(options)
        if options.get("dry_run"):
            return self._transport.call(PolicyView, "DELETE", path, query)
        self._transport.send("DELETE", path, query)
        return None

    def put_secret(self, namespace: str | None, name: str, value: Mapping[str, Any], *, replace: bool = True) -> None:
        """Store a secret that specs can refer to. Without a namespace, the secret is for global brokers."""
        self._secrets.write(self._input_id(namespace, name), value, replace)

    def get_secret(self, namespace: str | None, name: str) -> dict[str, Any]:
        return self._secrets.read(self._input_id(namespace, name))

    def get_secret_by_arn(self, arn: str, *, version: str | None = None) -> dict[str, Any]:
        """Read a secret by its ARN. Without `version`, a read just after a write may return the previous value."""
        return self._secrets.read_existing(lambda: (arn, version))

    def secrets(self, namespace: str | None) -> Listing[SecretView]:
        """The names of a namespace's input secrets, or of the global brokers'. A new one may take minutes to show."""
        return self._transport.listing(Page[SecretView], collection_path("secrets", namespace))

    def has_secret(self, namespace: str | None, name: str) -> bool:
        """Whether the name is taken, whatever the secret holds, and even if it is scheduled for deletion."""
        return self._secrets.exists(self._input_id(namespace, name))

    def delete_secret(self, namespace: str | None, name: str) -> None:
        self._secrets.delete(self._input_id(namespace, name))

    def _input_id(self, namespace: str | None, name: str) -> str:
        try:
            TypeAdapter(SecretName).validate_python(name)
        except ValidationError:
            raise Failure(f"{name!r} is not a valid secret name: use up to 128 letters, digits and _.+=@-") from None
        return self._secrets.input_id(None if namespace is None else checked_name("namespace", namespace), name)


def _policy_path(namespace: str | None) -> str:
    return "/policies" if namespace is None else f"/policies/{checked_name('namespace', namespace)}"


def _query(filters: Filters) -> Query:
    given: dict[str, Any] = dict(filters)
    labels = given.pop("labels", None) or {}
    for name, value in given.items():
        # An empty sequence would be dropped from the query, and the list would then be unfiltered.
        if isinstance(value, Sequence) and not isinstance(value, str) and not value:
            raise Failure(f"the filter {name} has no values; give at least one, or None for any")
    return {"label": [key if value is None else f"{key}={value}" for key, value in labels.items()]} | {
        to_camel(name): value for name, value in given.items()
    }
