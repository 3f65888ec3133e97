"""The values to redact from a broker's answer: secrets, and other namespaces' parameters."""

from collections.abc import Iterator, Sequence

from osb_platform.broker.redaction import BEING_REPLACED, MISSING, Private
from osb_platform.engine.services import Services
from osb_platform.model.external import InputSecret
from osb_platform.model.names import Key, guest_of, member_key
from osb_platform.model.operation import Addressed, Adopt, Create, Update
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.model.steps import Fetch
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.inputs import InputError
from osb_platform.store.table import UnavailableError

_MOST_BINDINGS = 50
"""Redacting a binding takes reads of its secrets.

If this namespace, or the others, have more bindings than this, the broker's message is withheld.
"""

Values = list[object] | None
"""None if they cannot be read, in which case the message is withheld."""


class RedactionSources:
    """For one request. Create it before sending: another namespace's binding may be gone when the answer arrives."""

    def __init__(self, services: Services, record: Resource, instance: Instance | None) -> None:
        owner = instance or record
        assert isinstance(owner, Instance)
        self._services, self._record, self._instance = services, record, owner
        is_shared = owner.spec.shared_with or any(map(guest_of, owner.roster))
        self._before_request = self._read_others(siblings=False, reread=False) if is_shared else []

    def own(self) -> Values:
        """Return every secret that was sent to or received from the broker, for the record and a binding's instance."""
        records = [self._record] if self._record is self._instance else [self._record, self._instance]
        try:
            return [found for each in records for found in self._secrets_of(each)]
        except UnavailableError:
            return None

    def others(self, *, siblings: bool) -> Values:
        """Return the values that other namespaces had on the instance before the request, or have now.

        `siblings` adds the secrets of the instance's other bindings in the record's own namespace.
        """
        before, after = self._before_request, self._read_others(siblings=siblings, reread=True)
        return None if before is None or after is None else [*before, *after]

    def _read_others(self, *, siblings: bool, reread: bool) -> Values:
        namespace = self._record.key.namespace
        try:
            instance = (reread and self._services.records.find(Instance, self._instance.key)) or self._instance
            keys = {member_key(instance.key, name) for name in instance.roster} - {self._record.key}
            foreign = [key for key in keys if key.namespace != namespace]
            own = [key for key in keys if key.namespace == namespace] if siblings else []
            if max(len(foreign), len(own)) > _MOST_BINDINGS:
                return None
            others: list[Resource] = [*self._bindings(foreign)]
            if instance.key.namespace != namespace:
                others += [self._instance, instance]
            found = [each for other in others for each in (*self._sent_secrets_of(other), *_parameters_of(other))]
            for sibling in self._bindings(own):
                found += [each for each in self._sent_secrets_of(sibling) if each is not MISSING]
        except (UnavailableError, UnreadableItemError):
            return None
        return found

    def _bindings(self, keys: Sequence[Key]) -> list[Binding]:
        found = self._services.records.find_many(sorted(keys, key=str)) if keys else ()
        return [each for each in found if isinstance(each, Binding)]

    def _sent_secrets_of(self, record: Resource) -> Iterator[object]:
        """Return another record's secrets.

        One that its spec names but that never existed does not withhold the message.
        """
        return self._secrets_of(record, sent_only=True)

    def _secrets_of(self, record: Resource, *, sent_only: bool = False) -> Iterator[object]:
        yield from self._inputs_of(record, sent_only=sent_only)
        if isinstance(record, Binding):
            yield from self._credentials_of(record)

    def _inputs_of(self, record: Resource, *, sent_only: bool) -> Iterator[object]:
        op, current = record.operation, record.current
        sending = op.request.inputs if isinstance(op, Create | Update | Adopt) else ()
        in_use = {*sending, *map(InputSecret, record.spec.parameters_from), *(current.inputs if current else ())}
        inputs = [each for each in in_use.union(record.sent_inputs) if each.version or not sent_only]
        for each in sorted(inputs, key=lambda each: (each.name, each.version or "")):
            try:
                yield self._services.inputs.read(record.key.namespace, each.name, each.version).values
            except InputError:
                is_replaced = each not in sending and each.name in {other.name for other in sending}
                if is_replaced and each.version is None:  # the request's own version stands for the latest one
                    continue
                if each.has_any(_left_after_request(record)):
                    yield MISSING
                elif current and each.has_any(current.forgotten):  # the request sets those keys again
                    yield BEING_REPLACED if each not in sending and record is self._record else MISSING
                elif each in in_use or _may_have_been_sent(record, each):
                    yield BEING_REPLACED if is_replaced and record is self._record else MISSING

    def _credentials_of(self, binding: Binding) -> Iterator[object]:
        op, current = binding.operation, binding.current
        addressed = {op.address.id} if isinstance(op, Addressed) else set()
        unborn = isinstance(op, Create) and not isinstance(op.step, Fetch)
        # A poll takes no lease, so another worker may be deleting the secret at this moment.
        holds_lease = binding is self._record and op is not None and op.effect is not None
        for external_id in sorted(binding.external_ids - addressed if unborn else binding.external_ids | addressed):
            found = self._services.credentials.read(binding, external_id, restore=holds_lease)
            was_stored = current is not None and current.stored and current.address.id == external_id
            yield MISSING if found is None and was_stored else found


def _may_have_been_sent(record: Resource, sent: InputSecret) -> bool:
    """Whether a request that failed or went unanswered may have left this secret's values at the broker."""
    if record.current is None:
        return bool(record.retiring)
    keys = record.current.uncertain_keys
    return keys is None or not set(keys).isdisjoint(sent.keys or ())


def _left_after_request(record: Resource) -> tuple[tuple[str, ...], ...]:
    """Return the parameters that the broker keeps although the user removed them, because they could not be unset."""
    op, current = record.operation, record.current
    if isinstance(op, Update) and op.forgotten is not None:
        return op.forgotten
    return current.forgotten if current else ()


def _parameters_of(record: Resource) -> Iterator[Private]:
    op = record.operation
    yield Private(record.spec.parameters)
    yield Private(record.current.parameters if record.current else None)
    yield Private(op.request.body.get("parameters") if isinstance(op, Create | Update) else None)
    yield Private(record.defaults if isinstance(record, Instance) else None)
