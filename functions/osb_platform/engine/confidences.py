"""What a broker knows of one record that must not be stored in its words: secrets, and other namespaces' parameters."""

from collections.abc import Iterator

from osb_platform.broker.redaction import MISSING, Private
from osb_platform.engine.services import Services
from osb_platform.model.external import InputSecret
from osb_platform.model.operation import Addressed, Adopt, Create, Update
from osb_platform.model.resource import Binding, Instance, Resource, member_key
from osb_platform.model.steps import Fetch
from osb_platform.store.inputs import InputError
from osb_platform.store.table import UnavailableError

_MOST_STRANGERS = 50
"""Each costs reads of its secrets. With more bindings of other namespaces, the words are withheld."""


def secrets(services: Services, record: Resource, instance: Instance | None) -> list[object] | None:
    """Every secret that the broker has been told, or has told us, about the record and a binding's instance."""
    try:
        return [found for each in filter(None, (record, instance)) for found in _secrets_of(services, each)]
    except UnavailableError:
        return None


def of_strangers(services: Services, record: Resource, instance: Instance | None) -> list[object] | None:
    """The parameters and secrets of whatever other namespaces have on a shared instance, itself included."""
    shared, namespace = instance or record, record.key.namespace
    keys = [key for name in shared.links() if (key := member_key(shared.key, name)).namespace != namespace]
    if len(keys) > _MOST_STRANGERS:
        return None
    try:
        others = [each for each in services.records.find_many(keys) if isinstance(each, Binding)] if keys else []
        found = [
            each for other in others for each in (*_secrets_of(services, other, sent_only=True), *_parameters_of(other))
        ]
    except UnavailableError:
        return None
    return found if shared.key.namespace == namespace else [*found, *_parameters_of(shared)]


def _parameters_of(record: Resource) -> Iterator[Private]:
    op = record.operation
    yield Private(record.spec.parameters)
    yield Private(record.current.parameters if record.current else None)
    yield Private(op.request.body.get("parameters") if isinstance(op, Create | Update) else None)
    yield Private(record.defaults if isinstance(record, Instance) else None)


def _secrets_of(services: Services, record: Resource, *, sent_only: bool = False) -> Iterator[object]:
    """With `sent_only`, a secret that a spec names and that never existed is no reason to withhold anything."""
    op = record.operation
    sent = op.request.inputs if isinstance(op, Create | Update | Adopt) else ()
    inputs = {*sent, *map(InputSecret, record.spec.parameters_from), *(record.current.inputs if record.current else ())}
    inputs = {each for each in inputs if each.version or not sent_only}
    for each in sorted(inputs, key=lambda each: (each.name, each.version or "")):
        try:
            yield services.inputs.read(record.key.namespace, each.name, each.version).values
        except InputError:  # a version that this very request replaces is no longer a secret
            if each in sent or each.name not in {other.name for other in sent}:
                yield MISSING
    if isinstance(record, Binding):
        own = {op.address.id} if isinstance(op, Addressed) else set()
        unborn = isinstance(op, Create) and not isinstance(op.step, Fetch)
        ids = record.external_ids - own if unborn else record.external_ids | own
        yield from (services.credentials.known(record, external_id) for external_id in sorted(ids))
