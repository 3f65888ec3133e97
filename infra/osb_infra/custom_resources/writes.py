"""The writes that a stack makes: each is built from the request and the resource as it was just read."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from osb_platform.support import stack_labels
from osb_platform.support.plan_names import USER_PROVIDED
from osb_platform.support.scalars import Schema

from . import parameters
from .api import Api, Document, OutdatedPlatform, Refused
from .cloudformation import log
from .fields import KEPT, TIMERS
from .ownership import owner_of, state_of
from .request import Request

_NEEDS_USER_ACTION = ("ConfirmationRequired", "HasBindings", "PlanDrifted")


class Writes:
    def __init__(self, request: Request, api: Api) -> None:
        self._request, self._api = request, api

    def create(self, replaced: Document | None) -> Document:
        request, spec = self._request, self.typed_spec(replaced)
        state: Document = {"sets": dict.fromkeys(field for field in KEPT if field in spec)}
        metadata = {"labels": self._labels(request.id), "owner": request.resource.as_owner(state | self._replaces())}
        return self._put(request.new_name, None, metadata, spec)

    def update(self, found: Document) -> Document:
        request = self._request
        # Release 1 recorded nothing. In a rollback, its old properties were never stored, or there would be a record.
        recorded = state_of(found).get("sets")
        if recorded is None:
            recorded = dict.fromkeys(request.old_spec) if not request.in_rollback else {}
        spec, sets = self._with_kept_fields(found, recorded)
        state = {**state_of(found), "sets": sets}
        if not request.in_rollback:
            state["stopped"] = [field for field in TIMERS if not _to_restore(found, field)]
        for field in TIMERS:
            if field in request.spec and not self._may_start(found, field, recorded):
                del spec[field]
                # The value of the deployment that is being undone goes. Any other stays, and so starts nothing.
                is_undone = request.spec[field] != found["spec"].get(field) == request.old_spec.get(field)
                spec |= {field: found["spec"][field]} if field in found["spec"] and not is_undone else {}
        metadata = {
            "labels": self._labels(found["metadata"]["labels"].get(stack_labels.REQUEST, "")),
            "owner": request.resource.as_owner(state),
        }
        return self._put(_name(found), found, metadata, spec)

    def adopt(self, found: Document) -> Document:
        request, in_this_stack = self._request, self._request.resource.shares_stack_with(found)
        spec, sets = self._with_kept_fields(found, state_of(found).get("sets", {}) if in_this_stack else {})
        with self._explaining(_name(found)):
            new = self._api.dry_run("PUT", request.path(_name(found)), {"spec": spec})["spec"]
        changed = {
            key: _to_restore(found, key) for key in {*new, *found["spec"]} if new.get(key) != found["spec"].get(key)
        }
        if found["status"].get("serviceId") == USER_PROVIDED:
            # These are its credentials. A password that the template moves into a secret must not stay in the record.
            changed = {key: value for key, value in changed.items() if not key.startswith("parameters")}
        owner, labels = {}, found["metadata"]["labels"]
        if not in_this_stack or request.resource.owns(found):  # the second was retained by a DeletionPolicy
            labels = _released(labels) if stack_labels.STACK in labels else labels
        elif owner_of(found):
            # Only the newest adoption can be rolled back. Of an earlier one, it is enough to know that it happened.
            state = dict(state_of(found))
            if "adopted" in state:
                state["adopted"] = {"owner": {}, "labels": {}, "spec": {}}
            owner = owner_of(found) | {"state": state}
        adopted = {"owner": owner, "labels": labels, "spec": changed}
        metadata = {
            "labels": self._labels(request.id),
            "owner": request.resource.as_owner({"sets": sets, "adopted": adopted} | self._replaces()),
        }
        stored = self._put(_name(found), found, metadata, spec)
        log(f"Adopted {request.title(_name(found))}.")
        return stored

    def undo_adoption(self, found: Document) -> Document:
        """Puts back what the adoption changed. If the API refuses that, a timer that it started is still stopped."""
        before = state_of(found)["adopted"]
        metadata = {"labels": before["labels"], "owner": before["owner"] or None}

        def restore(fields: Document) -> Document:
            spec = {key: value for key, value in (found["spec"] | fields).items() if value is not None}
            return self._put(_name(found), found, metadata, spec, undoing=True)

        log(f"{self._request.title(_name(found))} was adopted, so the rollback gives it back and does not delete it.")
        try:
            return restore(before["spec"])
        except Refused as refusal:
            log(f"Warning: its earlier spec cannot be restored: {refusal}")
            return restore({key: value for key, value in before["spec"].items() if key in TIMERS})

    def release(self, found: Document) -> None:
        """Remove the resource from the stack without deleting it."""
        labels = found["metadata"]["labels"]
        try:
            self._patch(found, {"metadata": {"owner": None, "labels": dict.fromkeys(labels) | _released(labels)}})
        except Refused as refusal:
            # A resource that is being deleted takes no edit.
            if refusal.code != "BeingDeleted":
                raise
        log(f"{self._request.title(_name(found))} is retained, and no longer belongs to the stack.")

    def delete(self, found: Document, *, undoing: bool) -> None:
        """Delete the resource.

        Protection that was set by the deployment being rolled back must not block this, or the resource would be
        orphaned.
        """
        protects = self._request.spec.get("deletionProtection") and found["spec"]["deletionProtection"]
        if undoing and protects and not found["metadata"]["deletedAt"]:
            found = self._patch(found, {"spec": {"deletionProtection": False}})
        self._api.write("DELETE", self._request.path(_name(found)), found)

    def set_overdue(self, found: Document, at: float | None) -> None:
        """From `at` on, the resource needs attention if it still exists."""
        if not found["metadata"]["deletedAt"]:
            # A merge patch, so the empty state leaves the stored one as it is.
            owner = self._request.resource.as_owner({}) | {
                "overdueAt": at and datetime.fromtimestamp(at, UTC).isoformat()
            }
            self._patch(found, {"metadata": {"owner": owner}})

    def typed_spec(self, stored: Document | None) -> Document:
        request = self._request
        if not (request.has_untyped_parameters and request.spec["parameters"]):
            return dict(request.spec)
        # A rollback must succeed. Its template was accepted earlier, when such text was always read as a number.
        known = stored["spec"]["parameters"] if stored else {}
        typed = parameters.with_types(request.spec["parameters"], self._schema, known, guess=request.in_rollback)
        return request.spec | {"parameters": typed}

    @cached_property
    def _schema(self) -> Schema:
        return parameters.schema_for(self._request.spec, self._request.kind, self._request.namespace, self._api)

    def _with_kept_fields(self, found: Document, recorded: Document) -> tuple[Document, Document]:
        """The spec to store, and the new `sets`. What the stack set, and no longer sets, is removed."""
        spec, sets = self.typed_spec(found), {}
        for field in KEPT:
            if field in spec:
                sets[field] = recorded.get(field, _to_restore(found, field))
            elif field not in recorded and field in found["spec"]:
                spec[field] = found["spec"][field]
            elif recorded.get(field) and self._request.in_rollback:
                spec[field] = recorded[field]
        return spec, sets

    def _may_start(self, found: Document, timer: str, recorded: Document) -> bool:
        """Whether the template's value applies. A timer that was spent or cancelled starts only with a new value."""
        request, is_running = self._request, _to_restore(found, timer) is not None
        if not request.in_rollback:
            return is_running or request.spec[timer] != request.old_spec.get(timer)
        was_removed = timer not in recorded
        return timer not in state_of(found).get("stopped", ()) and (is_running or was_removed)

    def _replaces(self) -> Document:
        name = self._request.progress.get("Replaced")
        return {"replaces": name} if name and self._request.kind == "binding" else {}

    def _labels(self, request_id: str) -> Document:
        own = {stack_labels.STACK: self._request.resource.stack_name, stack_labels.REQUEST: request_id}
        return self._request.labels | own

    def _put(
        self, name: str, found: Document | None, metadata: Document, spec: Document, *, undoing: bool = False
    ) -> Document:
        expected = {key: found["metadata"][key] for key in ("uid", "generation")} if found else {"generation": 0}
        path, body = self._request.path(name), {"metadata": metadata | expected, "spec": spec}
        with self._explaining(name):
            query = self._confirmation(path, body) if found and (undoing or self._request.in_rollback) else {}
            return self._api.write("PUT", path, found, body, **query)

    @contextmanager
    def _explaining(self, name: str) -> Iterator[None]:
        try:
            yield
        except OutdatedPlatform:
            raise
        except Refused as refusal:
            message = f"{self._request.title(name)}: {refusal}"
            if refusal.code in _NEEDS_USER_ACTION:
                message += ". A stack sends neither confirm nor cascade: make this change with `osb`, then deploy again"
            raise Refused(message, refusal.status, refusal.code, refusal.fields) from None

    def _confirmation(self, path: str, body: Document) -> dict[str, str]:
        """Return the query for a rollback, which confirms unsetting a parameter that the broker keeps, but never a
        destruction.
        """
        losses = self._api.dry_run("PUT", path, body, confirm="true")["losses"]
        return {} if any(loss.get("at") is None for loss in losses) else {"confirm": "true"}

    def _patch(self, found: Document, patch: Document) -> Document:
        return self._api.write("PATCH", self._request.path(_name(found)), found, patch)


def _name(resource: Document) -> str:
    return str(resource["metadata"]["name"])


def _to_restore(resource: Document, field: str) -> Any:
    """The value that a rollback puts back. A timer that protection has blocked must not start again that way."""
    status = resource["status"]
    is_running = status.get("deleteAt") not in (None, status.get("recoverableUntil"))
    return resource["spec"].get(field) if is_running or field not in TIMERS else None


def _released(labels: Document) -> dict[str, Any]:
    return {key: value for key, value in labels.items() if key != stack_labels.REQUEST} | {
        stack_labels.RETAINED: "true"
    }
