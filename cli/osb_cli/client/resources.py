"""Handles on single resources. Making one sends nothing."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from osb_cli.client.errors import Failure, NotFound, ResourceFailed, WaitTimeout
from osb_cli.client.listing import Listing
from osb_cli.client.secret_store import SecretStore
from osb_cli.client.transport import Query, SignedTransport
from osb_platform.model.names import DNS_LABEL, Key, Kind, Phase, ProblemCode
from osb_platform.model.views import BindingView, BrokerView, Document, EventView, InstanceView, Page

__all__ = ["Binding", "Broker", "Instance", "Provisioned", "Resource"]

V = TypeVar("V", bound=Document)


def checked_name(what: str, name: str) -> str:
    """Names go into URL paths and secret names, where `..` or `/` would reach something else."""
    if not re.fullmatch(DNS_LABEL, name):
        raise Failure(
            f"{name!r} is not a valid {what}: use at most 63 lower-case letters, digits and hyphens, "
            "with no hyphen at either end"
        )
    return name


def collection_path(plural: str, namespace: str | None) -> str:
    return f"/{plural}" if namespace is None else f"/namespaces/{checked_name('namespace', namespace)}/{plural}"


def as_json(value: BaseModel | Mapping[str, Any]) -> dict[str, Any]:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else dict(value)


def poll_interval(elapsed: float) -> float:
    """Quick while a synchronous operation may finish, and sparing through a long one."""
    return min(max(elapsed / 10, 0.1), 5)


class Resource(Generic[V]):
    """What brokers, instances and bindings all allow."""

    kind: Kind
    _view: type[V]

    def __init__(self, transport: SignedTransport, secrets: SecretStore, namespace: str | None, name: str) -> None:
        self.key = Key(self.kind, namespace or "", name)
        self._transport = transport
        self._secrets = secrets
        self._path = f"{collection_path(f'{self.kind.lower()}s', namespace)}/{checked_name('name', name)}"

    def __repr__(self) -> str:
        return f"<{self.key}>"

    def get(self) -> V:
        return self._call("GET")

    def find(self) -> V | None:
        """The document, or None where there is no such resource."""
        try:
            return self.get()
        except NotFound:
            return None

    def put(
        self,
        spec: BaseModel | Mapping[str, Any],
        *,
        labels: Mapping[str, str] | None = None,
        if_unchanged: Document | None = None,
        if_absent: bool = False,
        confirm: bool = False,
        cascade: bool = False,
        dry_run: bool = False,
    ) -> V:
        """Create the resource, or replace its spec and labels. `cascade` deletes the bindings of unshared guests."""
        precondition = {"generation": 0} if if_absent else _precondition(if_unchanged)
        body = {"metadata": {"labels": dict(labels or {}), **precondition}, "spec": as_json(spec)}
        return self._call("PUT", query=_flags(confirm=confirm, cascade=cascade, dryRun=dry_run), body=body)

    def patch(
        self,
        spec: Mapping[str, Any] | None = None,
        *,
        labels: Mapping[str, str | None] | None = None,
        if_unchanged: Document | None = None,
        confirm: bool = False,
        cascade: bool = False,
        dry_run: bool = False,
    ) -> V:
        """Merge into the spec and labels; None removes a key."""
        metadata = {**({"labels": dict(labels)} if labels else {}), **_precondition(if_unchanged)}
        body = {"metadata": metadata, "spec": dict(spec or {})}
        return self._call("PATCH", query=_flags(confirm=confirm, cascade=cascade, dryRun=dry_run), body=body)

    def delete(self, *, cascade: bool = False, interrupt: bool = False) -> V:
        return self._call("DELETE", query={"cascade": cascade or None, "interrupt": interrupt or None})

    def retry(self) -> V:
        return self._call("POST", "/retry")

    def events(self) -> Listing[EventView]:
        """The history, oldest first. It outlives the resource."""
        return self._transport.listing(Page[EventView], f"{self._path}/events")

    def wait(self, timeout: float | None = None, *, progress: Callable[[V], None] | None = None) -> V:
        """Wait until it is Ready or Disabled. Raises ResourceFailed, WaitTimeout, or NotFound once it is gone."""
        return self._until(lambda document: document.settled, timeout, progress)

    def wait_deleted(self, timeout: float | None = None, *, progress: Callable[[V], None] | None = None) -> None:
        """Wait until it is gone. Raises ResourceFailed where the deletion is refused, or WaitTimeout."""
        try:
            self._until(_refused, timeout, progress)
        except NotFound:
            return

    def _until(self, ended: Callable[[V], bool], timeout: float | None, progress: Callable[[V], None] | None) -> V:
        started = time.monotonic()
        document = self.get()
        uid = document.metadata.uid
        while True:
            if progress:
                progress(document)
            status = document.status
            if ended(document):
                if status.phase is Phase.FAILED:
                    raise ResourceFailed(f"{self.key} failed ({status.reason}): {status.message}", document)
                return document
            elapsed = time.monotonic() - started
            pause = poll_interval(elapsed)
            if timeout is not None:
                if elapsed >= timeout:
                    raise WaitTimeout(f"{self.key} is still {status.phase} after {timeout:g} s", document)
                pause = min(pause, timeout - elapsed)
            time.sleep(pause)
            document = self.get()
            if document.metadata.uid != uid:
                raise NotFound(
                    404,
                    "Not Found",
                    f"{self.key} was deleted, and another has taken its name",
                    code=ProblemCode.NOT_FOUND,
                )

    def _call(self, method: str, action: str = "", *, query: Query | None = None, body: Any = None) -> V:
        return self._transport.call(self._view, method, self._path + action, query, body)


class Broker(Resource[BrokerView]):
    kind = Kind.BROKER
    _view = BrokerView

    def sync(self, *, confirm: bool = False) -> BrokerView:
        """Fetch the catalog now. With `confirm`, take it even though it has none of the offerings in use."""
        return self._call("POST", "/sync", query={"confirm": confirm or None})


class Provisioned(Resource[V]):
    """An instance or a binding: something that exists at a broker."""

    def check(self) -> V:
        """Start the daily check now. `wait` then gives what it found, in `status.drift` and `status.warnings`."""
        return self._call("POST", "/check")

    def cancel_deletion(self, *, confirm: bool = False) -> V:
        return self._call("POST", "/cancel-deletion", query={"confirm": confirm or None})

    def abandon(self, *, cascade: bool = False) -> V:
        """Forget it without telling the broker."""
        return self._call("POST", "/abandon", query={"cascade": cascade or None})


class Instance(Provisioned[InstanceView]):
    kind = Kind.INSTANCE
    _view = InstanceView

    def share(self, *namespaces: str) -> InstanceView:
        """Let them bind to it, beside those that may already. The broker is sent nothing."""
        current = self.get()
        guests = list(dict.fromkeys((*current.spec.shared_with, *namespaces)))
        return self.patch({"sharedWith": guests}, if_unchanged=current)

    def unshare(self, *namespaces: str, cascade: bool = False) -> InstanceView:
        """With `cascade`, their bindings are deleted. `status.guests` has each namespace until those are gone."""
        current = self.get()
        guests = [guest for guest in current.spec.shared_with if guest not in namespaces]
        return self.patch({"sharedWith": guests}, if_unchanged=current, cascade=cascade)

    def upgrade(self) -> InstanceView:
        return self._call("POST", "/upgrade")

    def cancel_update(self, *, confirm: bool = False) -> InstanceView:
        """Put the applied plan and parameters back in the spec. An update that is in doubt needs `confirm`."""
        return self._call("POST", "/cancel-update", query={"confirm": confirm or None})


class Binding(Provisioned[BindingView]):
    kind = Kind.BINDING
    _view = BindingView

    def rotate(self, *, overlap_seconds: int | None = None) -> BindingView:
        return self._call("POST", "/rotate", query={"overlapSeconds": overlap_seconds})

    def retire(self) -> BindingView:
        """Unbind the credentials that a rotation replaced."""
        return self._call("POST", "/retire")

    def credentials(self, *, original: bool = False) -> dict[str, Any]:
        """Read the secret; with `original`, as it was before `secretTransforms`."""
        status = self.get().status
        if not (status.usable and status.secret_arn):
            raise Failure(f"{self.key} has no usable credentials: it is {status.phase} ({status.reason})")
        if original and status.credentials_transformed:
            raise Failure(f"{self.key} was adopted already transformed, and has no original until it is rotated")
        return self._secrets.read_existing((original and status.original_secret_arn) or status.secret_arn)


def _flags(**flags: bool) -> Query:
    return {name: True for name, is_set in flags.items() if is_set}


def _refused(document: Document) -> bool:
    return document.settled and document.status.phase is Phase.FAILED and document.metadata.deleted_at is not None


def _precondition(document: Document | None) -> dict[str, Any]:
    return {"uid": document.metadata.uid, "generation": document.metadata.generation} if document else {}
