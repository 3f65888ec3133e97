"""Lists of brokers, instances and bindings, with their filters."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice, takewhile

from osb_platform.api import pages
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import CountedQuery, ListQuery
from osb_platform.api.presenter import Presenter, counted_phase, external_id
from osb_platform.model.names import DNS_LABEL, Key, Kind, member_key
from osb_platform.model.record import Record
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.model.views import Document
from osb_platform.store.counts import instances_in
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.records import key_of, position
from osb_platform.store.table import READ_AT_ONCE

_NOT_FILTERS = {*CountedQuery.model_fields, "phases"}
_FILTERED_BATCH = 200

_Listed = Record | UnreadableItemError


def list_in_scope(api: Api, request: ApiRequest[ListQuery]) -> ApiResponse:
    """List the records of one namespace, or the global brokers."""
    return _list(api, request, request.namespace)


def list_across_namespaces(api: Api, request: ApiRequest[ListQuery]) -> ApiResponse:
    return _list(api, request, None)


def _list(api: Api, request: ApiRequest[ListQuery], namespace: str | None) -> ApiResponse:
    query, presenter, total = request.query, Presenter(api), None
    is_filtered = bool(query.model_fields_set - _NOT_FILTERS)
    if pages.wants_total(request) and request.kind is Kind.INSTANCE and namespace and not is_filtered:
        total = api.records.count(instances_in(namespace))  # the quota's counter saves reading the list
        request = replace(request, query=query.model_copy(update={"total": False}))
    batch = max(query.limit + 1, _FILTERED_BATCH if is_filtered or pages.wants_total(request) else 0)
    records, phases = _candidates(api, request, namespace, batch), dict[str, str]()

    def rows() -> Iterator[tuple[str, Document | UnreadableItemError | None]]:
        for chunk in _chunks(records, batch):
            for record, view in zip(chunk, _views(chunk, query, presenter), strict=True):
                place = _place(record.key if isinstance(record, Record) else key_of(record.key), namespace)
                if query.phases and isinstance(record, Record):
                    phases[place] = counted_phase(record)
                yield place, view

    page = pages.page(request, rows())
    if query.phases:
        last = page.next and pages.position(request, page.next)
        counted = Counter(phase for place, phase in phases.items() if last is None or place <= last)
        page = page.model_copy(update={"phases": dict(sorted(counted.items()))})
    return ApiResponse(200, page if total is None else page.model_copy(update={"total": total}))


def _chunks(records: Iterator[_Listed], batch: int) -> Iterator[list[_Listed]]:
    """Split each batch that is read, without starting on the next. A page of large records needs only a few."""
    sizes = cycle(min(READ_AT_ONCE, batch - start) for start in range(0, batch, READ_AT_ONCE))
    return takewhile(bool, (list(islice(records, size)) for size in sizes))


def _place(key: Key, namespace: str | None) -> str:
    return position(key) if namespace is None else key.name


def _candidates(api: Api, request: ApiRequest[ListQuery], namespace: str | None, batch: int) -> Iterator[_Listed]:
    """Yield the records from the start of the page that may pass the filters."""
    after, keys = pages.start(request), _keys_by_instance(api, request, namespace)
    if keys is None:
        prefix = request.query.prefix if not after or after.startswith(request.query.prefix) else ""
        return api.records.listed(request.kind, namespace, after=after, batch=batch, prefix=prefix)
    by_place = {_place(key, namespace): key for key in keys if namespace in (None, key.namespace)}
    return api.records.named([by_place[place] for place in sorted(by_place) if place > after])


def _keys_by_instance(api: Api, request: ApiRequest[ListQuery], namespace: str | None) -> list[Key] | None:
    """Find the instances that the filter `instance` names, or the bindings in their rosters.

    Return None if only reading the whole list can find them.
    """
    names = [each.rpartition("/") for each in request.query.instance]
    if not names or request.kind is Kind.BROKER or not (namespace or all(owner for owner, _, _ in names)):
        return None
    named = {Key(Kind.INSTANCE, owner or namespace or "", name) for owner, _, name in names}
    keys = [key for key in named if re.fullmatch(DNS_LABEL, key.namespace) and re.fullmatch(DNS_LABEL, key.name)]
    if request.kind is Kind.INSTANCE:
        return keys
    bindings: list[Key] = []
    for instance in api.records.named(keys):
        if not isinstance(instance, Instance):
            return None
        bindings += (member_key(instance.key, member) for member in instance.roster)
    return bindings


def _views(
    chunk: Sequence[_Listed], query: ListQuery, presenter: Presenter
) -> Iterator[Document | UnreadableItemError | None]:
    """Yield a view of each record, or None if it fails a filter."""
    bindings = {each.key: each for each in chunk if isinstance(each, Binding) and _matches(each, query, presenter)}
    presenter.read_ahead(bindings.values())
    for record in chunk:
        if not isinstance(record, Record):
            yield record
            continue
        try:
            matches = record.key in bindings if isinstance(record, Binding) else _matches(record, query, presenter)
            yield presenter.document(record) if matches and _matches_plan(record, query, presenter) else None
        except UnreadableItemError as error:  # the record's plan or instance is unreadable
            yield UnreadableItemError(error.key, f"cannot be read, so {record.key} is left out")


def _passes(wanted: Sequence[str], *values: str | None) -> bool:
    return not wanted or any(value in wanted for value in values)


def _matches(record: Record, query: ListQuery, presenter: Presenter) -> bool:
    """Apply the filters for which a binding's instance need not be read."""
    for selector in query.label:
        key, has_value, value = selector.partition("=")
        if key not in record.labels or (has_value and record.labels[key] != value):
            return False
    if not (_passes(query.phase, record.phase) and record.key.name.startswith(query.prefix)):
        return False
    if query.upgrade_available is not None and query.upgrade_available != presenter.upgrade_available(record):
        return False
    if query.attention is not None and query.attention != bool(presenter.attention(record)):
        return False
    if not isinstance(record, Resource):
        others = (query.offering, query.plan, query.instance, query.external_id)
        return _passes(query.broker, record.key.name) and not any(others)
    instance = record.instance_key if isinstance(record, Binding) else record.key
    bare_name = instance.name if instance.namespace == record.key.namespace else None
    return (
        _passes(query.broker, record.broker.name)
        and _passes(query.instance, bare_name, f"{instance.namespace}/{instance.name}")
        and _passes(query.external_id, external_id(record), *record.external_ids)
    )


def _matches_plan(record: Record, query: ListQuery, presenter: Presenter) -> bool:
    if not (isinstance(record, Resource) and (query.plan or query.offering)):
        return True
    plan, offering = presenter.plan_of(record), record.spec.offering if isinstance(record, Instance) else None
    plan_names = (plan.name, plan.id) if plan else ()
    return _passes(query.offering, offering, plan.offering if plan else None) and _passes(query.plan, *plan_names)
