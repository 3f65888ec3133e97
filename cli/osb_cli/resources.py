"""Handles for single resources. Creating a handle sends no request."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, Generic, TypedDict, TypeVar, Unpack, cast

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from osb_cli.errors import Failure, NotFound, ResourceFailed, WaitTimeout
from osb_cli.listing import Listing
from osb_cli.secret_store import SecretStore
from osb_cli.transport import Query, SignedTransport
from osb_platform.model.names import DNS_LABEL, Key, Kind, Phase, ProblemCode
from osb_platform.model.views import BindingView, BrokerView, Document, EventView, InstanceView, Page

__all__ = ["Binding", "Broker", "Instance", "Provisioned", "Resource", "WriteOptions"]

V = TypeVar("V", bound=Document)


class WriteOptions(TypedDict, total=False):
    """The options that every write accepts."""

    dry_run: bool
    """Change nothing. The answer has the request's `losses`, `losses_token` and `needs_consent`."""
    losses_token: str | None
    """From a dry run. The request raises Conflict, with the code LossesChanged, if its losses have changed."""


class Assumptions(TypedDict, total=False):
    """For the dry run of an instance's edit: the other requests that are sent with it."""

    bindings_disabled: bool
    """The bindings in the instance's own namespace are disabled first."""
    guests_disabled: Sequence[str]
    """The bindings in these other namespaces are disabled first."""
    bindings_unprotected: bool
    """Its bindings lose their deletion protection. The losses include those of a timer that this exposes."""


class EditOptions(WriteOptions, Assumptions):
    """The options of `put` and `patch`."""


class _Keep(Enum):
    """The default of an argument for which None means "remove it"."""

    KEEP = "keep"


OwnerArgument = BaseModel | Mapping[str, str] | None | _Keep


def write_query(options: WriteOptions, **parameters: str | int | bool | None) -> Query:
    """Build the query parameters of a write. Flags that are false are omitted."""
    # Python does not check these names, and a misspelt `dry_run` would send the real request.
    if unknown := options.keys() - WriteOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    query = parameters | {"dryRun": options.get("dry_run"), "lossesToken": options.get("losses_token")}
    return {name: value for name, value in query.items() if value is not False}


def _edit_query(options: Mapping[str, Any], **parameters: str | bool | None) -> Query:
    assumed = {to_camel(name): value for name, value in options.items() if name in Assumptions.__annotations__}
    others = {name: value for name, value in options.items() if name not in Assumptions.__annotations__}
    return write_query(cast(WriteOptions, others), **parameters, **assumed)


def checked_name(what: str, name: str) -> str:
    """Validate a name. Names go into URL paths and secret names, where `..` or `/` would address something else."""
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
    """Return the pause between polls: short while a synchronous operation may finish, and longer during a long
    operation.
    """
    return min(max(elapsed / 10, 0.1), 5)


class Resource(Generic[V]):
    """The operations that brokers, instances and bindings have in common."""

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
        except NotFound as error:
            if not error.is_absent:
                raise
            return None

    def put(
        self,
        spec: BaseModel | Mapping[str, Any],
        *,
        labels: Mapping[str, str] | None = None,
        owner: OwnerArgument = _Keep.KEEP,
        if_unchanged: Document | None = None,
        if_absent: bool = False,
        confirm: bool = False,
        cascade: bool = False,
        **options: Unpack[EditOptions],
    ) -> V:
        """Create the resource, or replace its spec and labels. `cascade` deletes the bindings of unshared guests.

        `owner` is the stack that owns it: None clears it, and it is kept if left out.
        """
        precondition = {"generation": 0} if if_absent else _precondition(if_unchanged)
        body = {"metadata": {"labels": dict(labels or {}), **_owner(owner), **precondition}, "spec": as_json(spec)}
        return self._call("PUT", query=_edit_query(options, confirm=confirm, cascade=cascade), body=body)

    def patch(
        self,
        spec: Mapping[str, Any] | None = None,
        *,
        labels: Mapping[str, str | None] | None = None,
        owner: OwnerArgument = _Keep.KEEP,
        if_unchanged: Document | None = None,
        confirm: bool = False,
        cascade: bool = False,
        **options: Unpack[EditOptions],
    ) -> V:
        """Merge into the spec and labels; None removes a key."""
        metadata = {**({"labels": dict(labels)} if labels else {}), **_owner(owner), **_precondition(if_unchanged)}
        query = _edit_query(options, confirm=confirm, cascade=cascade)
        return self._call("PATCH", query=query, body={"metadata": metadata, "spec": dict(spec or {})})

    def delete(
        self,
        *,
        cascade: bool = False,
        interrupt: bool = False,
        after_seconds: int | None = None,
        instances_deleted: bool = False,
        **options: Unpack[WriteOptions],
    ) -> V:
        """With `after_seconds`, an instance gets a recovery window of that length, and is deleted when it ends.

        `instances_deleted` makes a dry run judge a broker as if its instances had been deleted first.
        """
        flags = {"cascade": cascade, "interrupt": interrupt, "instancesDeleted": instances_deleted}
        return self._call("DELETE", query=write_query(options, **flags, afterSeconds=after_seconds or None))

    def preview_put(
        self,
        spec: BaseModel | Mapping[str, Any],
        *,
        confirm: bool = False,
        cascade: bool = False,
        instance_spec: BaseModel | Mapping[str, Any] | None = None,
        **assumptions: Unpack[Assumptions],
    ) -> V:
        """The dry run of `put`, as a GET, so that a viewer may ask for it.

        With `instance_spec`, a new binding is judged as if its instance had been created with that spec.
        """
        instance = None if instance_spec is None else _compact(instance_spec)
        query = _edit_query(assumptions, put=_compact(spec), instanceSpec=instance, confirm=confirm, cascade=cascade)
        return self._call("GET", "/dry-run", query=query)

    def preview_patch(
        self,
        spec: Mapping[str, Any],
        *,
        confirm: bool = False,
        cascade: bool = False,
        **assumptions: Unpack[Assumptions],
    ) -> V:
        """The dry run of `patch`, as a GET, so that a viewer may ask for it."""
        query = _edit_query(assumptions, patch=_compact(spec), confirm=confirm, cascade=cascade)
        return self._call("GET", "/dry-run", query=query)

    def preview_delete(
        self,
        *,
        cascade: bool = False,
        interrupt: bool = False,
        after_seconds: int | None = None,
        instances_deleted: bool = False,
    ) -> V:
        """The dry run of `delete`, as a GET, so that a viewer may ask for it."""
        flags = {"cascade": cascade, "interrupt": interrupt, "instancesDeleted": instances_deleted}
        query = write_query({}, delete=True, **flags, afterSeconds=after_seconds or None)
        return self._call("GET", "/dry-run", query=query)

    def retry(self, *, confirm: bool = False, **options: Unpack[WriteOptions]) -> V:
        """With `confirm`, an instance's update goes on although the broker keeps a parameter that was removed."""
        return self._call("POST", "/retry", query=write_query(options, confirm=confirm))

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
        except NotFound as error:
            if not error.is_absent:
                raise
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

    def sync(self, *, confirm: bool = False, **options: Unpack[WriteOptions]) -> BrokerView:
        """Fetch the catalog now. With `confirm`, take it even though it has none of the offerings in use."""
        return self._call("POST", "/sync", query=write_query(options, confirm=confirm))


class Provisioned(Resource[V]):
    """An instance or a binding: something that exists at a broker."""

    def check(self, **options: Unpack[WriteOptions]) -> V:
        """Start the daily check now. `wait` then returns the findings, in `status.drift` and `status.warnings`."""
        return self._call("POST", "/check", query=write_query(options))

    def cancel_deletion(self, *, confirm: bool = False, **options: Unpack[WriteOptions]) -> V:
        return self._call("POST", "/cancel-deletion", query=write_query(options, confirm=confirm))

    def abandon(self, *, cascade: bool = False, **options: Unpack[WriteOptions]) -> V:
        """Remove the resource from the platform without telling the broker."""
        return self._call("POST", "/abandon", query=write_query(options, cascade=cascade))


class Instance(Provisioned[InstanceView]):
    kind = Kind.INSTANCE
    _view = InstanceView

    def share(self, *namespaces: str, **options: Unpack[WriteOptions]) -> InstanceView:
        """Add namespaces to those that may bind to the instance. Nothing is sent to the broker."""
        current = self.get()
        guests = list(dict.fromkeys((*current.spec.shared_with, *namespaces)))
        return self.patch({"sharedWith": guests}, if_unchanged=current, **options)

    def unshare(self, *namespaces: str, cascade: bool = False, **options: Unpack[WriteOptions]) -> InstanceView:
        """Stop sharing with these namespaces.

        With `cascade`, their bindings are deleted, and `status.guests` lists each namespace until its bindings are
        gone.
        """
        current = self.get()
        guests = [guest for guest in current.spec.shared_with if guest not in namespaces]
        return self.patch({"sharedWith": guests}, if_unchanged=current, cascade=cascade, **options)

    def upgrade(self, **options: Unpack[WriteOptions]) -> InstanceView:
        return self._call("POST", "/upgrade", query=write_query(options))

    def renew(self, **options: Unpack[WriteOptions]) -> InstanceView:
        """Restart the instance's time to live."""
        return self._call("POST", "/renew", query=write_query(options))

    def cancel_update(self, *, confirm: bool = False, **options: Unpack[WriteOptions]) -> InstanceView:
        """Restore the last applied plan and parameters in the spec.

        `confirm` is required if the broker may have applied the update.
        """
        return self._call("POST", "/cancel-update", query=write_query(options, confirm=confirm))


class Binding(Provisioned[BindingView]):
    kind = Kind.BINDING
    _view = BindingView

    def rotate(self, *, overlap_seconds: int | None = None, **options: Unpack[WriteOptions]) -> BindingView:
        return self._call("POST", "/rotate", query=write_query(options, overlapSeconds=overlap_seconds))

    def retire(self, **options: Unpack[WriteOptions]) -> BindingView:
        """Unbind the credentials that a rotation replaced."""
        return self._call("POST", "/retire", query=write_query(options))

    def credentials(self, *, original: bool = False) -> dict[str, Any]:
        """Read the version of the secret that the status names; with `original`, as it was before the transforms."""
        return self._secrets.read_existing(lambda: self._locate_credentials(original))

    def _locate_credentials(self, original: bool) -> tuple[str, str | None]:
        document = self.get()
        status = document.status
        if not (status.usable and status.secret_arn):
            raise Failure(f"{self.key} has no usable credentials: it is {status.phase} ({status.reason})")
        if original and status.credentials_transformed:
            raise Failure(f"{self.key} was adopted already transformed, and has no original until it is rotated")
        if original and status.original_secret_arn:
            return status.original_secret_arn, status.original_secret_version
        if original and document.spec.reshapes:
            raise Failure(f"{self.key} has no stored copy of its original credentials; a rotation stores one")
        return status.secret_arn, status.secret_version


def _compact(spec: BaseModel | Mapping[str, Any]) -> str:
    return json.dumps(as_json(spec), separators=(",", ":"), ensure_ascii=False)


def _owner(owner: OwnerArgument) -> dict[str, Any]:
    if isinstance(owner, _Keep):
        return {}
    return {"owner": None if owner is None else as_json(owner)}


def _refused(document: Document) -> bool:
    return document.settled and document.status.phase is Phase.FAILED and document.metadata.deleted_at is not None


def _precondition(document: Document | None) -> dict[str, Any]:
    return {"uid": document.metadata.uid, "generation": document.metadata.generation} if document else {}
