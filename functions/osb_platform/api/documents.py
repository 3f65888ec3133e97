"""Reading and writing brokers, instances and bindings. One set of routes serves all three."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import cast

from osb_platform.api import admission, pages
from osb_platform.api.admission import Spec
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import (
    BindingInput,
    BrokerInput,
    DocumentInput,
    EditQuery,
    InstanceInput,
    ListQuery,
    MetadataInput,
    PageQuery,
    Query,
    merge_patch,
)
from osb_platform.api.presenter import Presenter, external_id
from osb_platform.api.problems import ProblemError, invalid, validated
from osb_platform.lifecycle import intents
from osb_platform.model.names import Key, Kind, ProblemCode
from osb_platform.model.record import Broker, Record
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.model.specs import BindingSpec, BrokerSpec, InstanceSpec, JsonObject
from osb_platform.model.views import Document
from osb_platform.store import history
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.records import Change, instances_in, key_of, position
from osb_platform.store.table import ConflictError, Count
from osb_platform.support.jsontext import digest, printable

INPUTS: dict[Kind, type[DocumentInput]] = {
    Kind.BROKER: BrokerInput,
    Kind.INSTANCE: InstanceInput,
    Kind.BINDING: BindingInput,
}
_LATER_FIELDS = {
    BrokerSpec: {"update_parameters", "check_schemas", "shareable"},
    InstanceSpec: {"shared_with", "ttl_seconds"},
    BindingSpec: {"instance_namespace", "type", "stable_secret_name", "flatten"},
}


def get(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    return ApiResponse(200, Presenter(api).document(api.existing(Record, request.key)))


def put(api: Api, request: ApiRequest[EditQuery]) -> ApiResponse:
    document = validated(INPUTS[request.kind], request.body)
    return api.transact(lambda: _write(api, request, api.records.find(Record, request.key), document))


def patch(api: Api, request: ApiRequest[EditQuery]) -> ApiResponse:
    def attempt() -> ApiResponse:
        record = api.existing(Record, request.key)
        stored = {"spec": _spec_of(record), "metadata": {"labels": record.labels}}
        document = validated(INPUTS[request.kind], merge_patch(stored, request.body))
        return _write(api, request, record, document, patched=True)

    return api.transact(attempt)


def _spec_of(record: Record) -> JsonObject:
    assert isinstance(record, Broker | Resource)
    return record.spec.model_dump()


def _write(
    api: Api, request: ApiRequest[EditQuery], record: Record | None, document: DocumentInput, *, patched: bool = False
) -> ApiResponse:
    metadata, spec = document.metadata or MetadataInput(), document.spec
    _check_addressee(request.key, document.kind, metadata)
    _check_preconditions(request.key, record, metadata)
    admission.check_limits(spec)
    if isinstance(record, Broker | Resource) and not patched:
        spec = _with_later_fields(cast(Spec, record.spec), spec)
    if isinstance(record, Broker) and isinstance(spec, BrokerSpec) and record.from_format_1:
        spec = spec.model_copy(update={"update_parameters": spec.update_parameters or "all"})
    if record is None:
        change, what = admission.create(api, request.key, spec, request.caller), "Created."
    elif fields := _changed_fields(_spec_of(record), spec.model_dump()):
        change = admission.edit(
            api, record, spec, request.caller, confirm=request.query.confirm, cascade=request.query.cascade
        )
        what = f"Changed {', '.join(_named(field, record, spec) for field in fields)}."
    elif request.query.cascade and isinstance(record, Instance) and record.unwelcome():
        change = admission.edit(api, record, spec, request.caller, confirm=False, cascade=True)
        what = "Deleting the bindings of former guests was requested again."
    else:
        change, what = Change(before=record, after=record), ""
    change = replace(change, after=replace(change.after, labels=metadata.labels or {}))
    written = _rehearse(api, change) if request.query.dry_run else _store(api, change, what)
    return ApiResponse(200 if record else 201, Presenter(api).document(written))


def _with_later_fields(old: Spec, new: Spec) -> Spec:
    """A client that writes back exactly the fields of the first release has dropped the others unawares."""
    later = _LATER_FIELDS[type(new)]
    always_written = {name for name, value in new if value is not None} - later
    if new.model_fields_set >= always_written and not new.model_fields_set & later:
        return new.model_copy(update={name: getattr(old, name) for name in later})
    return new


def _changed_fields(old: JsonObject, new: JsonObject) -> list[str]:
    same = {field for field in old.keys() & new.keys() if digest(old[field]) == digest(new[field])}
    return sorted((old.keys() | new.keys()) - same)


def _named(field: str, record: Record, spec: Spec) -> str:
    """Of parameters, only the names at the top: whatever lies below them is a value."""
    if field != "parameters":
        return field
    names = _changed_fields(_spec_of(record)[field], spec.model_dump()[field])
    return f"parameters ({printable(', '.join(names), 1000)})"


def _store(api: Api, change: Change[Record], what: str) -> Record:
    if not what:  # labels are no change of intent, and wake nobody
        unchanged = change.before is not None and change.before.labels == change.after.labels
        return change.after if unchanged else api.records.save(change, api.moment())[0]
    try:
        return api.submit(change, what)
    except ConflictError as error:
        if isinstance(error.write, Count):
            raise _full(change) from None
        raise


def _rehearse(api: Api, change: Change[Record]) -> Record:
    """What the write's own conditions would refuse, a dry run refuses too."""
    most = change.most_instances
    if most is not None and api.records.count(instances_in(change.after.key.namespace)) >= most:
        raise _full(change)
    return change.after


def _full(change: Change[Record]) -> ProblemError:
    full = f"namespace {change.after.key.namespace} has the {change.most_instances} instances that its policy allows"
    return ProblemError(ProblemCode.QUOTA_EXCEEDED, f"{full} (maxInstances); delete one, or have the policy raised")


def _check_addressee(key: Key, kind: str | None, metadata: MetadataInput) -> None:
    claims = (("kind", kind, key.kind), ("metadata.name", metadata.name, key.name))
    for field, given, actual in (*claims, ("metadata.namespace", metadata.namespace, key.namespace)):
        if given not in (None, actual):
            raise invalid(field, f"does not agree with the path, which is that of {key}")


def _check_preconditions(key: Key, record: Record | None, metadata: MetadataInput) -> None:
    if record is None:
        if metadata.uid is not None or metadata.generation:
            raise ProblemError(
                ProblemCode.PRECONDITION_FAILED,
                f"there is no {key} to match metadata.uid or metadata.generation; leave them out",
            )
        return
    intents.require_not_deleted(record)
    if metadata.uid not in (None, record.uid):
        raise ProblemError(
            ProblemCode.PRECONDITION_FAILED, f"metadata.uid: {key} has been deleted and created again; read it afresh"
        )
    if metadata.generation == 0:
        raise ProblemError(ProblemCode.ALREADY_EXISTS, f"metadata.generation: {key} exists already")
    if metadata.generation not in (None, record.generation):
        raise ProblemError(
            ProblemCode.PRECONDITION_FAILED,
            f"metadata.generation: {key} is now at generation {record.generation}; read it afresh",
        )


def list_(api: Api, request: ApiRequest[ListQuery]) -> ApiResponse:
    after, presenter = pages.start(request), Presenter(api)
    across = request.kind is not Kind.BROKER and not request.namespace
    filtered = request.query.model_fields_set - PageQuery.model_fields.keys()
    batch = max(request.query.limit + 1, 200 if filtered else 0)

    def row(record: Record | UnreadableItemError) -> tuple[str, Document | UnreadableItemError | None]:
        key = key_of(record.key) if isinstance(record, UnreadableItemError) else record.key
        place = position(key) if across else key.name
        if isinstance(record, UnreadableItemError):
            return place, record
        try:
            return place, presenter.document(record) if _matches(record, request.query, presenter) else None
        except UnreadableItemError as error:  # its plan, or its instance
            return place, UnreadableItemError(error.key, f"cannot be read, so {key} is left out")

    records = api.records.listed(request.kind, None if across else request.namespace, after=after, batch=batch)

    def rows() -> Iterator[tuple[str, Document | UnreadableItemError | None]]:
        while chunk := list(islice(records, batch)):
            presenter.read_ahead(chunk)
            yield from map(row, chunk)

    return ApiResponse(200, pages.page(request, rows()))


def _matches(record: Record, query: ListQuery, presenter: Presenter) -> bool:
    def passes(wanted: Sequence[str], *values: str | None) -> bool:
        return not wanted or any(value in wanted for value in values)

    for selector in query.label:
        key, has_value, value = selector.partition("=")
        if key not in record.labels or (has_value and record.labels[key] != value):
            return False
    if not passes(query.phase, record.phase):
        return False
    if query.upgrade_available is not None and query.upgrade_available != presenter.upgrade_available(record):
        return False
    if query.attention is not None and query.attention != bool(presenter.attention(record)):
        return False
    if not isinstance(record, Resource):
        others = (query.offering, query.plan, query.instance, query.external_id)
        return passes(query.broker, record.key.name) and not any(others)
    plan = presenter.plan_of(record) if query.plan or query.offering else None
    instance = record.instance_key if isinstance(record, Binding) else record.key
    bare_name = instance.name if instance.namespace == record.key.namespace else None
    offering = record.spec.offering if isinstance(record, Instance) else None
    return (
        passes(query.broker, record.broker.name)
        and passes(query.instance, bare_name, f"{instance.namespace}/{instance.name}")
        and passes(query.offering, offering, plan.offering if plan else None)
        and passes(query.plan, *((plan.name, plan.id) if plan else ()))
        and passes(query.external_id, external_id(record), *record.external_ids)
    )


def events(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    after = pages.start(request)
    entries = history.read(api.table, request.key, after=after, batch=request.query.limit + 1, now=api.runtime.now())
    page = pages.page(request, entries)
    if not (page.items or after):
        api.existing(Record, request.key)
    return ApiResponse(200, page)
