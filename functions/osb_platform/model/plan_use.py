"""What quotas and usage reports need to know about an instance."""

from typing import Self

from osb_platform.model.external import Cause
from osb_platform.model.names import Key
from osb_platform.model.operation import AdoptInstance, Provision, Update
from osb_platform.model.resource import Instance
from osb_platform.support.frozen import Frozen


class PlanUse(Frozen, kw_only=True):
    """Instances with equal values are counted together. A provision that succeeds changes none of the values.

    Plans are given by id, because a catalog can rename them and a policy can change its globs.
    """

    broker: Key
    offering_id: str
    plan_id: str
    other_plan_ids: tuple[str, ...]
    """The other plans that the instance may be on, or is about to move to. It counts against their quotas too."""
    has_cost: bool
    """The instance exists at the broker, or is being created."""
    in_recovery_window: bool

    @classmethod
    def of(cls, instance: Instance) -> Self:
        ids = {instance.plan_id, *(each.address.plan_id for each in instance.retiring if each.cause is Cause.ORPHAN)}
        if isinstance(op := instance.operation, Provision | Update | AdoptInstance):
            ids.add(op.request.body.get("plan_id") or op.address.plan_id)
        return cls(
            broker=instance.broker,
            offering_id=instance.offering_id,
            plan_id=instance.applied_plan_id,
            other_plan_ids=tuple(sorted(ids - {instance.applied_plan_id})),
            has_cost=instance.current is not None or (instance.wanted and instance.failure is None),
            in_recovery_window=instance.recovery_window is not None and instance.deletion is None,
        )
