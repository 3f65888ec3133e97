"""Upgrading many instances, a few at a time, so that a bad version reaches few of them."""

from collections.abc import Sequence

from osb_cli.client import ApiError, Client
from osb_cli.documents import key_of
from osb_cli.text import count
from osb_cli.workflows import consent
from osb_cli.workflows.plans import Fetched, plan_of
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.wait import WaitPolicy, WaitResult, settle
from osb_platform.model.views import InstanceView

__all__ = ["upgrade"]


def upgrade(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    instances: Sequence[InstanceView],
    *,
    batch: int = 5,
    dry_run: bool = False,
    ask: bool = True,
) -> list[WaitResult]:
    """A result for each upgrade that was started; with `dry_run`, for each that would be."""
    due = [instance for instance in instances if instance.status.upgrade_available]
    for instance in instances:
        if not instance.status.upgrade_available:
            reporter.result(f"{key_of(instance)} has no upgrade")
    if not instances:
        reporter.result("No instance that matches has an upgrade.")
    if dry_run:
        for move in _moves(client, due):
            reporter.result(f"would upgrade {move}")
        return [WaitResult(key_of(instance), instance) for instance in due]
    if ask and due:
        consequence = f"This upgrades {count(len(due), 'instance')}, which may interrupt their service:"
        reporter.confirm(consequence, _moves(client, due))
    results: list[WaitResult] = []
    for start in range(0, len(due), batch):
        if any(result.error for result in results):
            reporter.warn(f"stopped after a failure; {count(len(due) - start, 'upgrade')} did not start")
            break
        is_last = start + batch >= len(due)
        results += _upgrade_batch(
            client, reporter, waiting if is_last else waiting.always_waiting(), due[start : start + batch]
        )
    return results


def _upgrade_batch(
    client: Client, reporter: Reporter, waiting: WaitPolicy, instances: Sequence[InstanceView]
) -> list[WaitResult]:
    accepted, refused = [], []
    for key in map(key_of, instances):
        try:
            accepted.append(consent.send(reporter, client.instance(key.namespace, key.name).upgrade))
        except ApiError as error:
            reporter.warn(f"{key}: {error}")
            refused.append(WaitResult(key, None, error))
    return settle(client, reporter, waiting, accepted) + refused


def _moves(client: Client, instances: Sequence[InstanceView]) -> list[str]:
    fetched = Fetched()
    moves = []
    for instance in instances:
        plan = plan_of(client, instance, fetched=fetched)
        move = f"{key_of(instance)} from {instance.status.maintenance_version or 'no version'}"
        move += f" to {plan.maintenance_version}" if plan else ""
        moves.append(move + (f" ({plan.maintenance_description})" if plan and plan.maintenance_description else ""))
    return moves
