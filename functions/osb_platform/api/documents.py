"""Reading and writing brokers, instances and bindings. One set of routes serves all three."""

from dataclasses import replace

from osb_platform.api import admission, differences, first_reads, pages, writes
from osb_platform.api.admission import Spec
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import (
    BindingInput,
    BrokerInput,
    DocumentInput,
    EditQuery,
    InstanceInput,
    MetadataInput,
    PageQuery,
    Query,
    check_size,
    merge_patch,
)
from osb_platform.api.presenter import Presenter
from osb_platform.api.problems import ProblemError, invalid, validated
from osb_platform.lifecycle.edits import intents
from osb_platform.lifecycle.operations import roster
from osb_platform.lifecycle.reporting.events import REQUESTED, Event
from osb_platform.model import limits
from osb_platform.model.names import Key, Kind, ProblemCode
from osb_platform.model.record import Broker, Caller, Record
from osb_platform.model.resource import Binding, Instance
from osb_platform.model.specs import BrokerSpec, InstanceSpec
from osb_platform.store import history
from osb_platform.store.records import Change

INPUTS: dict[Kind, type[DocumentInput]] = {
    Kind.BROKER: BrokerInput,
    Kind.INSTANCE: InstanceInput,
    Kind.BINDING: BindingInput,
}
_ASSUMPTIONS = {"bindings_disabled", "guests_disabled", "bindings_unprotected"}


def get(api: Api, request: ApiRequest[Query]) -> ApiResponse:
    return ApiResponse(200, Presenter(api).document(api.existing(Record, request.key)))


def put(api: Api, request: ApiRequest[EditQuery]) -> ApiResponse:
    document = validated(INPUTS[request.kind], request.body)

    def attempt() -> ApiResponse:
        prepared = first_reads.for_put(api, request.key, document.spec)
        return _write(prepared, request, prepared.find(Record, request.key), document)

    return api.transact(attempt)


def patch(api: Api, request: ApiRequest[EditQuery]) -> ApiResponse:
    def attempt() -> ApiResponse:
        record = api.existing(Record, request.key)
        metadata = {"labels": record.labels, "owner": record.owner and record.owner.model_dump()}
        merged = merge_patch({"spec": _spec_of(record).model_dump(), "metadata": metadata}, request.body)
        document = validated(INPUTS[request.kind], merged)
        return _write(api, request, record, document, patched=True)

    return api.transact(attempt)


def _spec_of(record: Record) -> Spec:
    assert isinstance(record, Broker | Instance | Binding)
    return record.spec


def _write(
    api: Api, request: ApiRequest[EditQuery], record: Record | None, document: DocumentInput, *, patched: bool = False
) -> ApiResponse:
    metadata, spec = document.metadata or MetadataInput(), document.spec
    _check_addressee(request.key, document.kind, metadata)
    _check_preconditions(request.key, record, metadata)
    admission.check_limits(spec)
    check_size("metadata.owner.state", (metadata.owner and metadata.owner.state) or {}, limits.OWNER_STATE)
    query = request.query
    if not query.dry_run and (assumed := query.model_dump(by_alias=True, include=_ASSUMPTIONS, exclude_defaults=True)):
        raise invalid(min(assumed), "is for dry runs only")
    if isinstance(record, Instance) and (query.bindings_disabled or query.guests_disabled):
        own = [record.key.namespace] if query.bindings_disabled else []
        record = roster.with_bindings_disabled(record, {*own, *query.guests_disabled})
    if record is None:
        change, what = admission.create(api, request, spec), "Created."
    else:
        change, what = _edit(api, request, record, spec, patched=patched)
    after = change.after
    if isinstance(after, Instance) and after.recovery_window and not patched:
        # A PUT says that the instance should exist, so applying its manifest again brings it back.
        after = replace(after if what else intents.local_edit(after, request.caller), recovery_window=None)
        what = f"{what} Its recovery window was ended, so it is kept.".lstrip()
    if isinstance(after, Instance) and query.bindings_unprotected:
        after = roster.with_bindings_unprotected(after)
    keeps_owner = record and not patched and "owner" not in metadata.model_fields_set
    after = replace(after, labels=metadata.labels or {}, owner=after.owner if keeps_owner else metadata.owner)
    history = _metadata_events(record, after, request.caller) if record else []
    return writes.commit(api, request, replace(change, after=after, events=history), what, 200 if record else 201)


def _edit(
    api: Api, request: ApiRequest[EditQuery], record: Record, spec: Spec, *, patched: bool
) -> tuple[Change[Record], str]:
    if isinstance(record, Broker) and isinstance(spec, BrokerSpec) and record.from_format_1:
        spec = spec.model_copy(update={"update_parameters": spec.update_parameters or "all"})
    changed, returned = differences.of_specs(_spec_of(record), spec), None
    said = [differences.sentence(changed)] if changed else []
    if isinstance(record, Broker) and isinstance(spec, BrokerSpec) and request.query.confirm:
        said += ["The URL was confirmed."] if record.verified_url not in (None, spec.url) else []
    if isinstance(record, Instance) and isinstance(spec, InstanceSpec):
        names_plan = patched and "plan" in (request.body.get("spec") or {})
        returned = admission.returned_plan(api, record, spec, named=names_plan)
        said += [differences.of_returned_plan(record.plan_id, returned)] if returned else []
    if said:
        return admission.edit(api, request, record, spec, returned), " ".join(said)
    if request.query.cascade and isinstance(record, Instance) and record.unshared_bindings():
        what = "Deleting the bindings of former guests was requested again."
        return admission.edit(api, request, record, spec), what
    return Change(before=record, after=record), ""


def _metadata_events(before: Record, after: Record, caller: Caller) -> list[Event]:
    """Build the events for changed labels or a changed owner. Such changes raise no generation and start no work."""
    old_owner, new_owner = (
        each.owner.model_dump(include={"stack_id", "logical_id"}) if each.owner else {} for each in (before, after)
    )
    changed = differences.of_mappings("label", before.labels, after.labels)
    changed += differences.of_mappings("owner", old_owner, new_owner)
    return [Event(REQUESTED, differences.sentence(changed), caller.arn)] if changed else []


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
            ProblemCode.PRECONDITION_FAILED, f"metadata.uid: {key} has been deleted and created again; read it again"
        )
    if metadata.generation == 0:
        raise ProblemError(ProblemCode.ALREADY_EXISTS, f"metadata.generation: {key} exists already")
    if metadata.generation not in (None, record.generation):
        raise ProblemError(
            ProblemCode.PRECONDITION_FAILED,
            f"metadata.generation: {key} is now at generation {record.generation}; read it again",
        )


def events(api: Api, request: ApiRequest[PageQuery]) -> ApiResponse:
    after = pages.start(request)
    entries = history.read(api.table, request.key, after=after, batch=request.query.limit + 1, now=api.runtime.now())
    page = pages.page(request, entries)
    if not (page.items or after):
        api.existing(Record, request.key)
    return ApiResponse(200, page)
