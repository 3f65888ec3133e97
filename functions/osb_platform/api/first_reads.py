"""Reads in batches what a PUT needs if it creates an instance or a binding."""

from contextlib import suppress

from osb_platform.api.context import Api
from osb_platform.model.names import Key, Kind
from osb_platform.model.resource import Instance
from osb_platform.model.specs import BindingSpec, BrokerSpec, InstanceSpec
from osb_platform.store.catalogs import offering_key, plan_key
from osb_platform.store.formats import UnreadableItemError
from osb_platform.store.policies import governing_keys
from osb_platform.store.read_ahead import ReadAhead
from osb_platform.store.records import Records, item_key


def for_put(api: Api, key: Key, spec: BrokerSpec | InstanceSpec | BindingSpec) -> Api:
    """Return an `Api` for one attempt at the PUT, which has those items in memory."""
    table = ReadAhead(api.table)
    if isinstance(spec, InstanceSpec):
        table.load([item_key(key), *governing_keys(key.namespace)])
    if isinstance(spec, BindingSpec):
        _load_binding(table, key, Key(Kind.INSTANCE, spec.instance_namespace or key.namespace, spec.instance))
    return api.reading_from(table)


def _load_binding(table: ReadAhead, key: Key, instance_key: Key) -> None:
    """A new binding's write is always conditional on its instance, so the two may be read in either order.

    An edit writes the instance only if the roster differs, so it must read the instance after the binding.
    """
    table.load([item_key(key), item_key(instance_key)])
    if table.get(item_key(key)):
        table.forget(item_key(instance_key))
        return
    with suppress(UnreadableItemError):  # admission decides whether the caller may learn of that
        if instance := Records(table).find(Instance, instance_key):
            offering = instance.broker, instance.offering_id
            table.load([plan_key(*offering, instance.applied_plan_id), offering_key(*offering)])
