"""Upgrading many instances, a few at a time, so that a bad version reaches few of them."""

from collections.abc import Sequence

from osb_cli.display.rows import key_of
from osb_cli.display.text import count
from osb_cli.errors import ApiError
from osb_cli.session import Session
from osb_cli.tasks import lookup
from osb_cli.tasks.following import Outcome, Waiting, conclude, settle
from osb_platform.model.views import InstanceView


def upgrade_in_batches(
    session: Session, waiting: Waiting, instances: Sequence[InstanceView], batch: int, *, dry_run: bool, ask: bool
) -> None:
    screen = session.screen
    due = [instance for instance in instances if instance.status.upgrade_available]
    for instance in instances:
        if not instance.status.upgrade_available:
            screen.line(f"{key_of(instance)} has no upgrade")
    if not instances:
        screen.line("No instance that matches has an upgrade.")
    if dry_run:
        for move in _moves(session, due):
            screen.line(f"would upgrade {move}")
        conclude(session, [Outcome(key_of(instance), instance) for instance in due], as_list=True)
        return
    if ask and due:
        consequence = f"This upgrades {count(len(due), 'instance')}, which may interrupt their service:"
        screen.confirm(consequence, _moves(session, due), yes=False)
    outcomes: list[Outcome] = []
    for start in range(0, len(due), batch):
        if any(outcome.error for outcome in outcomes):
            screen.warn(f"stopped after a failure; {count(len(due) - start, 'upgrade')} did not start")
            break
        is_last = start + batch >= len(due)
        outcomes += _upgrade(session, waiting if is_last else waiting.regardless(), due[start : start + batch])
    conclude(session, outcomes, as_list=len(instances) != 1)


def _upgrade(session: Session, waiting: Waiting, instances: Sequence[InstanceView]) -> list[Outcome]:
    accepted, refused = [], []
    for key in map(key_of, instances):
        try:
            accepted.append(session.client.instance(key.namespace, key.name).upgrade())
        except ApiError as error:
            session.screen.warn(f"{key}: {error}")
            refused.append(Outcome(key, None, error))
    return settle(session, waiting, accepted) + refused


def _moves(session: Session, instances: Sequence[InstanceView]) -> list[str]:
    one_per_plan = {(instance.status.broker, instance.status.plan_id): instance for instance in instances}
    plans = {which: lookup.plan_of(session.client, instance) for which, instance in one_per_plan.items()}
    moves = []
    for instance in instances:
        plan = plans[instance.status.broker, instance.status.plan_id]
        move = f"{key_of(instance)} from {instance.status.maintenance_version or 'no version'}"
        move += f" to {plan.maintenance_version}" if plan else ""
        moves.append(move + (f" ({plan.maintenance_description})" if plan and plan.maintenance_description else ""))
    return moves
