"""Comparing manifests with what exists. The API checks each one, and says what it would destroy, by a dry run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from osb_cli.client import AccessDenied, ApiError, Client, Conflict, Failure, Invalid
from osb_cli.documents import canonical, editable, key_of, ordered
from osb_cli.inputs.manifests import SPECS, Manifest
from osb_cli.resources import Assumptions
from osb_cli.workflows.consent import PlannedWrite
from osb_cli.workflows.dependants import bindings_of, guests_disabled_by
from osb_cli.workflows.manifest_write import ManifestWrite
from osb_cli.workflows.ownership import other_owner, owner_labels, without_stack_labels
from osb_cli.workflows.plans import Fetched, parameter_schema, plan_for, plan_of, shared_plan
from osb_cli.workflows.reporter import Action, Reporter, StepTitle, counting
from osb_platform.model.names import Key, Kind, ProblemCode
from osb_platform.model.views import BindingView, Document, InstanceView, PlanView
from osb_platform.support.input_errors import undotted
from osb_platform.support.scalars import Schema

__all__ = ["Comparison", "Difference", "Overrides", "located"]

_POLICY_REFUSALS = (ProblemCode.BROKERS_NOT_ALLOWED, ProblemCode.QUOTA_EXCEEDED)
_NEEDS_A_FLAG = (ProblemCode.CONFIRMATION_REQUIRED, ProblemCode.PLAN_DRIFTED, ProblemCode.HAS_BINDINGS)
_CATALOG_FIELDS = ("plan", "parameters", "parametersFrom")
"""The fields that an earlier step of the same apply can make valid."""
_WAITS = "the platform can check this only once what it depends on is applied"

_ANY = {"type": ["string", "number", "boolean"], "items": {"$ref": "#"}, "additionalProperties": {"$ref": "#"}}
"""A schema that accepts every value, for showing parameters whose schema is not known yet."""


@dataclass(frozen=True)
class Overrides:
    """What the user allows beyond the defaults."""

    confirm: bool = False
    cascade: bool = False
    take_over: bool = False


@dataclass(frozen=True)
class Difference:
    manifest: Manifest
    current: Document | None
    spec: dict[str, Any]
    after: dict[str, Any]
    """As `editable` gives it."""
    planned: PlannedWrite[Document] | None
    """The request, with its losses. If `checked` is false, the dry run failed or covered only part of the spec."""
    unchecked: str = ""
    """What the API could not check, and why."""
    taken_from: str | None = None
    """The stack or repository that owns the resource now."""
    refusal: str = ""
    """In a diff: why `apply` would refuse it with the same flags."""

    @property
    def key(self) -> Key:
        return self.manifest.key

    @property
    def checked(self) -> bool:
        return not self.unchecked

    @property
    def before(self) -> dict[str, Any] | None:
        return editable(self.current) if self.current else None

    @property
    def action(self) -> Action:
        if self.current is None:
            return "create"
        # An unchanged spec can still start work, such as a repeated request to unbind former guests.
        starts_work = self.planned and self.planned.answer.metadata.generation != self.current.metadata.generation
        differs = canonical(self.before) != canonical(self.after)
        return "update" if differs or starts_work or self.ends_recovery or self.taken_from else "none"

    @property
    def ends_recovery(self) -> bool:
        """Return whether this ends the recovery window of a pruned or deleted instance. Any PUT does."""
        return isinstance(self.current, InstanceView) and self.current.status.recoverable_until is not None

    @property
    def disables(self) -> bool:
        return self._was("disabled") is False and self.spec.get("disabled") is True

    @property
    def lifts_protection(self) -> bool:
        return self._was("deletionProtection") is True and self.spec["deletionProtection"] is False

    @property
    def keeps_protection(self) -> bool:
        return self._was("deletionProtection") is True and "deletionProtection" not in self.manifest.spec

    @property
    def lost_labels(self) -> list[str]:
        """The labels that the manifest drops or gives another value, as `key=value`."""
        live = without_stack_labels(self.current.metadata.labels) if self.current else {}
        return [f"{key}={value}" for key, value in sorted(live.items() - self.manifest.labels.items())]

    def changes(self, *fields: str) -> bool:
        before = self.before["spec"] if self.before else {}
        return any(before.get(name) != self.after["spec"].get(name) for name in fields)

    def _was(self, name: str) -> bool | None:
        return None if self.before is None else self.before["spec"].get(name, False)


def located(manifest: Manifest, error: ApiError) -> str:
    """Return the API's message, prefixed with the line of the first field that it names."""
    path = undotted(error.errors[0].field) if error.errors else ()
    return f"{manifest.fragment.where(path)}: {manifest.key}: {error}"


class _ManifestError(Failure):
    """An error in a manifest, as opposed to a failure to reach the API."""


@dataclass
class Comparison:
    """One pass over manifests that have their dependencies first. `run` fills in the results."""

    client: Client
    manifests: Sequence[Manifest]
    overrides: Overrides
    owner_labels: Mapping[str, str]
    """A resource that has another value for one of these keys belongs to someone else."""
    new_policy: bool = False
    """Whether a policy changes first, in which case a request that the current policy refuses may pass later."""
    preview: bool = False
    """Nothing will be sent, so the caller needs no write permission, and a missing flag is not an error."""

    differences: dict[Key, Difference] = field(default_factory=dict, init=False)
    problems: list[str] = field(default_factory=list, init=False)
    unreadable: list[Key] = field(default_factory=list, init=False)
    """In a preview: what the caller may not read."""
    fetched: Fetched = field(default_factory=Fetched, init=False)

    def __post_init__(self) -> None:
        self._by_key = {manifest.key: manifest for manifest in self.manifests}
        self._writes: dict[Key, ManifestWrite] = {}
        self._read_only: set[str] = set()
        """The namespaces in which the caller may not write."""
        self._faulty: set[Key] = set()
        self._new_catalog = False

    def run(self, reporter: Reporter | None = None) -> list[Difference]:
        with counting(reporter, self.manifests, StepTitle.CHECKED) as manifests:
            for manifest in manifests:
                if manifest.instance_key not in self._faulty:  # its binding would only repeat an instance's error
                    self._compare(manifest)
        if not self.problems:
            self._add_exposed_timers()
        return list(self.differences.values())

    def _compare(self, manifest: Manifest) -> None:
        try:
            difference = self.differences[manifest.key] = self._difference(manifest)
        except _ManifestError as fault:
            self._faulty.add(manifest.key)
            self.problems.append(str(fault))
        except ApiError as error:
            if self.preview and _is_denied_by_iam(error):
                self.unreadable.append(manifest.key)
            elif isinstance(error, Invalid | Conflict | AccessDenied):
                self._faulty.add(manifest.key)
                self.problems.append(located(manifest, error))
            else:
                raise
        else:
            self._new_catalog |= manifest.key.kind is Kind.BROKER and difference.action != "none"

    def _difference(self, manifest: Manifest) -> Difference:
        resource = self.client.resource(manifest.key)
        current = resource.find()
        taken_from = other_owner(current, owner_labels(manifest.labels, self.owner_labels)) if current else None
        if taken_from and not self.overrides.take_over:
            way_out = "choose another name, or add --take-over"
            raise _ManifestError(f"{manifest.fragment.where()}: {manifest.key} belongs to {taken_from}; {way_out}")
        spec, labels = self._spec(manifest, current), without_stack_labels(manifest.labels)
        write = self._writes[manifest.key] = ManifestWrite(
            resource,
            current,
            spec,
            labels,
            confirm=self.overrides.confirm,
            cascade=self.overrides.cascade,
            assumptions=self._bindings_disabled_first(current, spec),
            instance_spec=None if current else self._new_instance(manifest),
        )
        refusal = ""
        try:
            planned, unchecked = self._check(manifest, write)
        except Conflict as error:
            if not (self.preview and error.code in _NEEDS_A_FLAG):
                raise
            planned, unchecked = self._check(manifest, replace(write, confirm=True, cascade=True))
            refusal = str(error)
        if planned and not current and self._timer_moves_first(manifest):
            planned = replace(planned, losses=[])  # its only loss is that timer, at a time that will no longer hold
        if planned and not unchecked:
            after = editable(planned.answer) | {"labels": labels}
        else:
            written = SPECS[manifest.key.kind].model_validate(spec).model_dump(mode="json", exclude_defaults=True)
            after = {"labels": labels, "spec": written}
        # A new catalog's schema may type the parameters differently.
        if self.new_policy or (self._new_catalog and spec.get("parameters")):
            unchecked = unchecked or _WAITS
        return Difference(manifest, current, spec, ordered(after), planned, unchecked, taken_from, refusal)

    def _spec(self, manifest: Manifest, current: Document | None) -> dict[str, Any]:
        spec = dict(manifest.spec)
        if isinstance(current, InstanceView | BindingView) and current.spec.deletion_protection:
            spec.setdefault("deletionProtection", True)
        if spec.get("parameters"):
            schema = parameter_schema(self._plan(manifest), manifest.key.kind)
            try:
                spec["parameters"] = manifest.fragment.typed(spec["parameters"], schema, ("spec", "parameters"))
            except Failure as ambiguous:
                if not self._new_catalog:
                    raise _ManifestError(str(ambiguous)) from None
                spec["parameters"] = manifest.fragment.typed(spec["parameters"], Schema.of(_ANY))
        return spec

    def _bindings_disabled_first(self, current: Document | None, spec: dict[str, Any]) -> Assumptions:
        """For an instance that is to be disabled: the namespaces in which the manifests disable all its bindings."""
        if not isinstance(current, InstanceView) or current.spec.disabled or not spec.get("disabled"):
            return {}
        key = key_of(current)
        disabled = {one.key for one in self.manifests if one.instance_key == key and one.spec.get("disabled")}
        bindings = bindings_of(self.client, [current])
        enabled = (key_of(one) for one in bindings if not (one.spec.disabled or one.metadata.deleted_at))
        guests = guests_disabled_by(self.client, current, disabled)
        return {"bindings_disabled": disabled.issuperset(enabled), "guests_disabled": guests}

    def _add_exposed_timers(self) -> None:
        """Add the losses of timers that protection holds back until the manifests lift it from the last binding.

        Each request's own dry run misses them, because it sees neither the other bindings' edits nor the instance's.
        """
        lifts: dict[Key, list[Difference]] = {}
        for one in self.differences.values():
            instance = one.manifest.instance_key
            if instance and instance.namespace == one.key.namespace and one.lifts_protection and one.planned:
                lifts.setdefault(instance, []).append(one)
        for instance, changes in lifts.items():
            try:
                answers = self._dry_runs_unprotected(instance, changes)
            except AccessDenied as error:
                if not (self.preview and _is_denied_by_iam(error)):
                    raise
                unchecked = f"not checked whether this exposes a timer, because you may not read {instance}"
                self.differences |= {one.key: replace(one, unchecked=unchecked) for one in changes}
                continue
            if not answers:
                continue
            timed = [loss for answer in answers for loss in answer.losses or () if loss.at]
            for change in changes:
                assert change.planned is not None
                losses = [loss for loss in change.planned.losses if not loss.at] + timed
                planned = replace(change.planned, losses=losses, needs_consent=bool(losses))
                self.differences[change.key] = replace(change, planned=planned)

    def _dry_runs_unprotected(self, key: Key, lifts: Sequence[Difference]) -> list[Document]:
        """Dry-run the instance with no protected binding, if `lifts` leaves it none."""
        resource, edit = self.client.instance(key.namespace, key.name), self.differences.get(key)
        current, lifted = resource.get(), {one.key for one in lifts}
        if not (current.status.delete_at or (edit and edit.spec.get("ttlSeconds"))):
            return []
        bindings = bindings_of(self.client, [current])
        protected = (key_of(one) for one in bindings if one.spec.deletion_protection and not one.metadata.deleted_at)
        if not lifted.issuperset(protected):
            return []
        answers: list[Document] = []
        if edit is None or all(one.disables for one in lifts):  # those are sent before the instance's edit
            answers.append(resource.preview_patch({}, bindings_unprotected=True))
        if edit:
            write = self._writes[key]
            write = replace(write, assumptions={**write.assumptions, "bindings_unprotected": True})
            planned, _ = self._check(edit.manifest, replace(write, confirm=True, cascade=True))
            answers += [planned.answer] if planned else []
        return answers

    def _timer_moves_first(self, manifest: Manifest) -> bool:
        """Whether these manifests end or move the timer of a binding's instance, which is sent before the binding."""
        instance = self.differences.get(manifest.instance_key) if manifest.instance_key else None
        if not (instance and instance.planned):
            return False
        old, new = instance.current, instance.planned.answer
        assert isinstance(new, InstanceView)
        return isinstance(old, InstanceView) and old.status.delete_at != new.status.delete_at

    def _new_instance(self, manifest: Manifest) -> dict[str, Any] | None:
        """Return the fields that select the plan of a binding's instance, if these manifests create that instance in
        the binding's namespace.
        """
        instance = self.differences.get(manifest.instance_key) if manifest.instance_key else None
        if not instance or instance.current or not instance.checked or instance.key.namespace != manifest.key.namespace:
            return None
        return {name: instance.spec[name] for name in ("offering", "plan", "broker") if name in instance.spec}

    def _check(self, manifest: Manifest, write: ManifestWrite) -> tuple[PlannedWrite[Document] | None, str]:
        """The planned request, and what is left unchecked."""
        try:
            return self._dry_run(write)
        except ApiError as error:
            if not self._may_pass_later(manifest, write, error):
                raise
        if write.current:  # the rest of the edit may have losses, which belong in the one question
            with suppress(Invalid):
                return write.plan_by_get({*_CATALOG_FIELDS, *write.too_large_for_get()}), _WAITS
        return None, _WAITS

    def _dry_run(self, write: ManifestWrite) -> tuple[PlannedWrite[Document] | None, str]:
        namespace = write.resource.key.namespace
        if namespace not in self._read_only and write.instance_spec is None:
            try:
                return write.plan(), ""
            except AccessDenied as error:
                if not (self.preview and _is_denied_by_iam(error)):
                    raise
                self._read_only.add(namespace)
        left_out = write.too_large_for_get()
        unchecked = f"not checked, because too large for a read-only dry run: {', '.join(left_out)}" if left_out else ""
        return write.plan_by_get(left_out), unchecked

    def _may_pass_later(self, manifest: Manifest, write: ManifestWrite, error: ApiError) -> bool:
        if self.new_policy and _is_by_policy(error):
            return True
        if not isinstance(error, Invalid) or error.code == ProblemCode.IMMUTABLE_FIELD:
            return False
        if manifest.instance_key is None:
            return manifest.key.kind is Kind.INSTANCE and self._new_catalog
        instance = None if write.instance_spec else self.differences.get(manifest.instance_key)
        return self._new_catalog or bool(instance and (not instance.current or instance.changes("plan", "sharedWith")))

    def _plan(self, manifest: Manifest) -> PlanView | None:
        client, key = self.client, manifest.instance_key or manifest.key
        spec = self._by_key[key].spec if key in self._by_key else {}
        if key.namespace != manifest.key.namespace and not spec:
            return shared_plan(client, manifest.key.namespace, key, self.fetched)
        if instance := client.instance(key.namespace, key.name).find():
            return plan_of(client, instance, spec.get("plan"), self.fetched)
        if not spec:
            return None
        return plan_for(client, key.namespace, spec["offering"], spec.get("plan"), spec.get("broker"), self.fetched)


def _is_denied_by_iam(error: ApiError) -> bool:
    """Whether IAM refused the caller. A refusal by a namespace's policy has a code."""
    return isinstance(error, AccessDenied) and error.code is None


def _is_by_policy(error: ApiError) -> bool:
    """Return whether the policy may have caused the error.

    `allowedPlans` affects which plan is an offering's only one, but not whether a name is misspelt.
    """
    of_plan = [fault.message for fault in error.errors if fault.field == "spec.plan"]
    return error.code in _POLICY_REFUSALS or any("allowedPlans" in why or "is required" in why for why in of_plan)
