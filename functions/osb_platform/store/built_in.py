"""The built-in broker's record and catalog. They are defined in code, and are read as if they were in the table."""

from collections.abc import Sequence
from functools import cache

from osb_platform.model.catalog import Offering, Plan
from osb_platform.model.names import BUILT_IN, SELF_TEST, USER_PROVIDED, Phase, SelfTestPlan
from osb_platform.model.record import Broker, Caller
from osb_platform.model.specs import BrokerSpec
from osb_platform.store.catalogs import put_offering, put_plan
from osb_platform.store.forwarding import ForwardingTable
from osb_platform.store.records import item_of
from osb_platform.store.table import Batch, Check, Item, ItemKey, Write

_URL = "built-in:"
_OFFERINGS = (
    Offering(
        broker=BUILT_IN,
        id=USER_PROVIDED,
        name=USER_PROVIDED,
        description="Credentials that you supply, for a service that no broker manages",
        tags=(USER_PROVIDED,),
        bindable=True,
        instances_retrievable=True,
        bindings_retrievable=True,
        metadata={"shareable": True},
    ),
    Offering(broker=BUILT_IN, id=SELF_TEST, name=SELF_TEST, bindable=True, bindings_retrievable=True),
)
_PLANS = (
    Plan(
        broker=BUILT_IN,
        offering_id=USER_PROVIDED,
        offering=USER_PROVIDED,
        id=USER_PROVIDED,
        name="default",
        description="Each binding gets the instance's parameters, including its secret parameters",
        bindable=True,
        instances_retrievable=True,
        bindings_retrievable=True,
        bind_schema={"type": "object", "additionalProperties": False},
    ),
    *(
        Plan(
            broker=BUILT_IN,
            offering_id=SELF_TEST,
            offering=SELF_TEST,
            id=name,
            name=name,
            bindable=True,
            bindings_retrievable=True,
        )
        for name in SelfTestPlan
    ),
)


@cache
def _items() -> dict[ItemKey, Item]:
    broker = Broker(
        key=BUILT_IN,
        uid=BUILT_IN.name,
        created_at=0,
        caller=Caller(""),
        spec=BrokerSpec(url=_URL),
        verified_url=_URL,
        phase=Phase.READY,
        synced_at=0,
    )
    puts = [*map(put_plan, _PLANS), *(put for offering in _OFFERINGS for put in put_offering(offering))]
    found = (item_of(broker, 0), *(put.item for put in puts))
    return {item.key: item for item in sorted(found, key=lambda item: item.key)}


def _is_built_in(pk: str) -> bool:
    return pk.split("#")[:2] in (
        ["Broker", BUILT_IN.namespace],
        ["Offering", BUILT_IN.namespace],
        ["Catalog", BUILT_IN.namespace],
    )


class WithBuiltIn(ForwardingTable):
    """A table that also has the built-in broker, which never changes."""

    def _is_fixed(self, key: ItemKey) -> bool:
        return _is_built_in(key.pk) and key in _items()

    def get(self, key: ItemKey) -> Item | None:
        return _items()[key] if self._is_fixed(key) else self._table.get(key)

    def get_many(self, keys: Sequence[ItemKey]) -> list[Item]:
        found = {key: _items()[key] for key in keys if self._is_fixed(key)}
        if stored := [key for key in keys if not _is_built_in(key.pk)]:
            found |= {item.key: item for item in self._table.get_many(stored)}
        return [found[key] for key in keys if key in found]

    def query(self, pk: str, *, prefix: str = "", after: str = "", limit: int = 1000) -> Batch:
        if not _is_built_in(pk):
            return self._table.query(pk, prefix=prefix, after=after, limit=limit)
        found = [
            item for key, item in _items().items() if key.pk == pk and key.sk.startswith(prefix) and key.sk > after
        ]
        return Batch(found[:limit], more=len(found) > limit)

    def commit(self, writes: Sequence[Write]) -> None:
        self._table.commit([write for write in writes if not (isinstance(write, Check) and self._is_fixed(write.key))])
