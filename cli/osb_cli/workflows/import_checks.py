"""The checks that an import makes on a resource before it writes anything. A dry run makes the same checks."""

from functools import cache

from osb_cli.client import Client, Failure, MissingSecret, NoCredentials, Unauthenticated
from osb_cli.inputs.manifests import SPECS
from osb_cli.inputs.migration.transfer import Transfer, secret_names
from osb_cli.inputs.validation import validation_errors
from osb_cli.workflows.secret_parameters import unused_secret_name
from osb_platform.model.names import BUILT_IN, USER_PROVIDED, Key, Kind
from osb_platform.model.views import InstanceView, OfferingView, PlanView, PolicyView
from osb_platform.support import evident_secrets, stack_labels

__all__ = ["ImportChecks"]

_USER_PROVIDED = BUILT_IN.name, USER_PROVIDED


class ImportChecks:
    """Completes each transfer from what the platform has, or raises Failure with the reason to leave it behind."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._catalog = cache(self._read_catalog)
        self._stored_policy = cache(client.policy)
        self._lacking_secrets: set[Key] = set()
        self.left_behind: set[Key] = set()
        """Of the earlier stages."""
        self.planned: dict[Key, Transfer] = {}
        """The resources that earlier stages of a dry run would have created. The API does not know them."""
        self.planned_policies: dict[str | None, PolicyView] = {}

    def prepare(self, transfer: Transfer) -> None:
        if _is_user_provided(transfer):
            _move_plain_secrets(transfer)
        for name in secret_names(transfer.spec):
            self._check_secret(transfer, name)
        self._check_owner(transfer)
        if transfer.key.kind is Kind.INSTANCE:
            self._name_plan(transfer)
        if transfer.key.kind is Kind.BINDING:
            if transfer.instance_key in self.left_behind:
                raise Failure(f"its instance {transfer.spec['instance']} is left behind")
            if transfer.adoption and transfer.credentials is None:
                self._find_credentials(transfer)

    def require_login(self, transfer: Transfer) -> None:
        if transfer.key.kind is Kind.BROKER and transfer.key in self._lacking_secrets:
            raise Failure("its login was not given, so its catalog cannot be fetched")

    def api_can_check(self, transfer: Transfer) -> bool:
        """Return False if the transfer depends on a resource that a dry run has only planned."""
        if transfer.key.kind is Kind.BINDING:
            return transfer.instance_key not in self.planned
        if transfer.key.kind is Kind.INSTANCE and self._planned_brokers(transfer):
            return False
        return bool(transfer.adoption) or self._planned_policy(transfer.key.namespace) is None

    def check_locally(self, transfer: Transfer) -> None:
        """Make the checks that need no API, for a transfer that the API cannot check yet."""
        key = transfer.key
        if found := validation_errors(SPECS[key.kind], transfer.spec):
            raise Failure("; ".join(str(fault.under("spec")) for fault in found))
        if key.kind is Kind.BROKER and (policy := self._planned_policy(key.namespace)) and not policy.allow_brokers:
            raise Failure(f"namespace {key.namespace} may not register brokers; its policy needs allowBrokers")
        if (transfer.adoption or {}).get("previous"):
            transfer.notes.append("it has previous credentials; the import says when they stop working")

    def _planned_policy(self, namespace: str) -> PolicyView | None:
        """The policy that would govern the namespace, if a dry run has only planned it."""
        if not (namespace and self.planned_policies):
            return None
        if namespace in self.planned_policies:
            return self.planned_policies[namespace]
        return None if self._stored_policy(namespace) else self.planned_policies.get(None)

    def _planned_brokers(self, instance: Transfer) -> list[Key]:
        """Return the planned brokers that may be the instance's broker."""
        if instance.broker:
            return [key for key in instance.broker_keys if key in self.planned]
        return [key for key in self.planned if key.kind is Kind.BROKER and key.namespace in instance.broker_scopes]

    def _check_secret(self, transfer: Transfer, name: str) -> None:
        try:
            stored = self._client.get_secret(transfer.key.namespace or None, name)
        except MissingSecret:
            if name not in transfer.secrets:
                scope = f"-n {transfer.key.namespace}" if transfer.key.namespace else "--global"
                transfer.notes.append(f"its secret {name} was not given: `osb secret set {name} {scope} -f FILE`")
                self._lacking_secrets.add(transfer.key)
            return
        if transfer.secrets.pop(name, stored) != stored:
            transfer.notes.append(f"its secret {name} has another value here, which is kept")

    def _check_owner(self, transfer: Transfer) -> None:
        """Drop an owner in another region.

        A stack can use only a provider in its own region, so that stack could never release the resource.
        """
        if transfer.owner is None:
            return
        stack = stack_labels.owning_stack(transfer.labels, transfer.owner.stack_id)
        if transfer.owner.stack_id.split(":")[3:4] == [self._client.endpoint.region]:
            transfer.notes.append(f"it still belongs to the stack {stack}")
        else:
            transfer.owner = None
            transfer.labels = {name: value for name, value in transfer.labels.items() if not _is_stack_label(name)}
            transfer.notes.append(f"its stack {stack} is in another region; a stack here can take it over with Adopt")

    def _name_plan(self, transfer: Transfer) -> None:
        """Look up the offering's and the plan's names in this platform's catalog. Names can change, but ids do not."""
        if _is_user_provided(transfer):
            transfer.bindings_retrievable = True
            return
        namespace, spec, plan_id = transfer.key.namespace, transfer.spec, (transfer.adoption or {}).get("planId")
        offerings, plans = self._catalog(namespace)
        offerings = [one for one in offerings if (one.broker, one.id) != _USER_PROVIDED]
        plans = [plan for plan in plans if plan.id == plan_id and transfer.broker in (None, plan.broker)]
        ids = {plan.offering_id for plan in plans} or {transfer.offering_id or ""}
        offered = [one for one in offerings if transfer.broker in (None, one.broker)]
        found = [one for one in offered if one.id in ids] or [
            one for one in offered if one.name == spec.get("offering")
        ]
        if len({one.broker for one in found}) > 1:
            raise Failure("several brokers have its offering; include the service classes in the file, to tell which")
        if found:
            spec["offering"], transfer.bindings_retrievable = found[0].name, found[0].bindings_retrievable
            transfer.broker = found[0].broker
            is_contested = found[0].name == USER_PROVIDED or sum(one.name == found[0].name for one in offerings) > 1
            if "broker" in spec or is_contested:
                spec["broker"] = found[0].broker
            if plans and "plan" in spec:
                spec["plan"] = plans[0].name
        elif transfer.broker and transfer.offering_id and plan_id and self._has_broker(transfer):
            spec["broker"], transfer.bindings_retrievable = transfer.broker, False
            transfer.notes.append(
                f"{transfer.broker} does not offer {spec['offering']} here, so it is adopted as removed"
            )
        elif not self._planned_brokers(transfer):
            if self.left_behind.intersection(transfer.broker_keys):
                raise Failure(f"its broker {transfer.broker} is left behind")
            owner = f"the broker {transfer.broker} does not offer" if transfer.broker else "no broker here offers"
            raise Failure(f"{owner} {spec.get('offering') or 'its offering'} to this namespace; is its broker Ready?")

    def _has_broker(self, transfer: Transfer) -> bool:
        return any(found.status.usable for key in transfer.broker_keys if (found := self._client.resource(key).find()))

    def _find_credentials(self, transfer: Transfer) -> None:
        retrievable, adoption = self._is_retrievable(transfer), transfer.adoption or {}
        if retrievable is not False and not (
            adoption.get("credentialsTransformed") or adoption.get("credentialsInUse")
        ):
            if retrievable is None and transfer.instance_key in self.planned:
                transfer.notes.append("the file lacks its credentials, so it is left behind unless it is retrievable")
            elif adoption.get("kubernetesSecret") and not transfer.credentials_arn:
                transfer.notes.append("its Secret is not in the file, so the broker's copy is taken, and not compared")
            return
        if not transfer.credentials_arn:
            raise Failure("its broker cannot return credentials again, so its Secret must be in the file")
        try:
            transfer.credentials = self._client.get_secret_by_arn(transfer.credentials_arn)
        except (NoCredentials, Unauthenticated):
            raise
        except Failure as failure:
            raise Failure(f"its broker cannot return credentials again, so export with --secrets ({failure})") from None

    def _is_retrievable(self, binding: Transfer) -> bool | None:
        """Return whether the broker can return credentials again, or None if neither the platform nor the file says."""
        key = binding.instance_key
        if planned := self.planned.get(key):
            return planned.bindings_retrievable
        instance: InstanceView | None = self._client.instance(key.namespace, key.name).find()
        if instance is None:
            return None
        offerings, _ = self._catalog(key.namespace)
        own = (instance.status.broker_namespace, instance.status.broker, instance.status.service_id)
        return any(one.bindings_retrievable for one in offerings if (one.broker_namespace, one.broker, one.id) == own)

    def _read_catalog(self, namespace: str) -> tuple[list[OfferingView], list[PlanView]]:
        """The namespace's own offerings come first, because they hide those of a global broker of the same name."""
        offerings = sorted(self._client.offerings(namespace), key=lambda one: one.broker_namespace != namespace)
        return offerings, list(self._client.plans(namespace))


def _is_user_provided(transfer: Transfer) -> bool:
    return transfer.key.kind is Kind.INSTANCE and (transfer.broker, transfer.offering_id) == _USER_PROVIDED


def _move_plain_secrets(transfer: Transfer) -> None:
    """The API refuses secrets among a `user-provided` instance's parameters, which an earlier release allowed."""
    parameters, listed = transfer.spec.get("parameters", {}), transfer.spec.get("parametersFrom", [])
    if moved := {str(path[0]): parameters[path[0]] for path, _ in evident_secrets.find(parameters)}:
        name = unused_secret_name(transfer.key, listed)
        transfer.secrets[name] = moved
        transfer.spec["parameters"] = {key: value for key, value in parameters.items() if key not in moved}
        transfer.spec["parametersFrom"] = [*listed, name]
        transfer.notes.append(f"{', '.join(moved)} moves from its parameters to the secret {name}; update its manifest")


def _is_stack_label(name: str) -> bool:
    return name in (stack_labels.STACK, stack_labels.REQUEST, stack_labels.RETAINED)
