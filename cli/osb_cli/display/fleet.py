"""What needs attention, usage, and the doctor's findings."""

import csv
import io
import re
from collections.abc import Sequence

from osb_cli.checks import Check
from osb_cli.display.screen import Screen, styled
from osb_cli.documents import key_of
from osb_cli.text import money, one_line
from osb_cli.workflows.fleet import Trouble
from osb_platform.model.views import UsageView

_SHOWN_OF_A_GROUP = 20


def show_troubles(screen: Screen, troubles: Sequence[Trouble]) -> None:
    for trouble in troubles:
        if trouble is not troubles[0]:
            screen.line()
        screen.line(styled(f"{trouble.title} ({len(trouble.documents)})", "bold"))
        shown = trouble.documents[:_SHOWN_OF_A_GROUP]
        screen.table([[str(key_of(one)), one.status.attention or ""] for one in shown], indent=2)
        if more := len(trouble.documents) - len(shown):
            screen.table([[styled(f"and {more} more; -o name lists all", "dim")]], indent=2)
        steps = [
            [styled("next:"), styled(command, "cyan"), styled(purpose, "dim")] for command, purpose in trouble.advice
        ]
        screen.table(steps, indent=2)


def _against(used: int, most: int | None) -> str:
    return str(used) if most is None else f"{used} of {most}"


def show_usage(screen: Screen, usage: UsageView) -> None:
    policy = usage.policy
    screen.line(styled(f"Namespace {usage.namespace}", "bold"))
    screen.fields(
        [
            ("Policy", "its own" if policy.namespace else "the default"),
            ("Allowed plans", "all" if policy.allowed_plans is None else ", ".join(policy.allowed_plans) or "none"),
            ("Own brokers", "yes" if policy.allow_brokers else "no"),
            ("Instances", _against(usage.instances, usage.max_instances)),
            *((f"Of {quota.plans}", _against(quota.instances, quota.max_instances)) for quota in usage.quotas),
            ("A month", money(usage.monthly_cost)),
            ("Unpriced", str(usage.unpriced or "")),
        ]
    )
    if usage.plans:
        screen.line()
        rows = [
            [one.offering, one.plan, one.broker, str(one.instances), str(one.unpriced), money(one.monthly_cost)]
            for one in usage.plans
        ]
        screen.table(rows, ["offering", "plan", "broker", "instances", "unpriced", "a month"])


def show_usages(screen: Screen, usages: Sequence[UsageView]) -> None:
    rows = [
        [one.namespace, _against(one.instances, one.max_instances), str(one.unpriced), money(one.monthly_cost)]
        for one in usages
    ]
    currencies = {currency for one in usages for currency in one.monthly_cost}
    total = {currency: sum(one.monthly_cost.get(currency, 0) for one in usages) for currency in sorted(currencies)}
    instances, unpriced = sum(one.instances for one in usages), sum(one.unpriced for one in usages)
    rows.append(["(all)", str(instances), str(unpriced), money(total)])
    headers = ["namespace", "instances", "unpriced", "a month"]
    if any(one.quotas for one in usages):
        headers.append("quotas by plan")
        for row, quotas in zip(rows, [*map(_quotas_by_plan, usages), ""], strict=True):
            row.append(quotas)
    screen.table(rows, headers)


def _quotas_by_plan(usage: UsageView) -> str:
    return ", ".join(f"{quota.plans}: {_against(quota.instances, quota.max_instances)}" for quota in usage.quotas)


def usage_csv(usages: Sequence[UsageView]) -> str:
    """A row for each plan of each namespace, and a column for each currency, so that no sum of a column mixes them."""
    currencies = sorted({currency for one in usages for currency in one.monthly_cost})
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    counts = ("namespace", "broker", "offering", "plan", "instances", "unpriced")
    writer.writerow([*counts, *(f"monthly {currency}" for currency in currencies)])
    for usage in usages:
        for plan in usage.plans:
            names = map(_escape_formula, (usage.namespace, plan.broker, plan.offering, plan.plan))
            amounts = (plan.monthly_cost.get(currency, 0) for currency in currencies)
            writer.writerow([*names, plan.instances, plan.unpriced, *amounts])
    return text.getvalue().removesuffix("\n")


def _escape_formula(name: str) -> str:
    """Stop a spreadsheet from running the cell as a formula. In some locales, a `;` also starts a new cell."""
    return re.sub(r"(^|;)(?=[\s\"]*[-=+@\uff0b\uff0d\uff1d\uff20])", r"\1'", one_line(name))


def show_check(screen: Screen, check: Check) -> None:
    word, style = ("warning", "yellow") if check.warning else ("ok", "green")
    if check.skipped:
        word, style = "skipped", "yellow" if check.warning else "dim"
    elif not check.ok:
        word, style = "FAILED", "bold red"
    screen.table([[styled(word, style), check.name, check.detail]], at_least=[7, 15, 0])
