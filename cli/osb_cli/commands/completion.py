"""Shell completion from the live platform. On any error it offers no candidates and prints nothing."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

import typer

from osb_cli.client import Failure
from osb_cli.commands import lookup
from osb_cli.commands.references import KIND_WORDS, in_one_namespace
from osb_cli.commands.session import Session
from osb_cli.workflows.plans import parameter_schema
from osb_platform.model.names import Kind
from osb_platform.model.views import PlanView

Completer = Callable[[typer.Context, str], list[str]]

# Shells split and expand completion candidates, and these names come from brokers, so only safe ones are offered.
_SAFE = re.compile(r"[\w.+=@/-]+")


def _completer(candidates: Callable[[Session, dict[str, Any]], Iterable[str]]) -> Completer:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        shared = {one.name: ctx.params.get(one.name) for one in fields(Session) if one.name != "output"}
        # While an option still lacks its value, the parser leaves the arguments unassigned.
        given = ctx.params | ({"words": ctx.params["words"] or ctx.args} if "words" in ctx.params else {})
        try:
            session = Session(**shared)  # type: ignore[arg-type]
            session.screen.err.quiet = True
            words = set(candidates(session, given | {"incomplete": incomplete}))
        except (Failure, typer.BadParameter):
            return []
        return sorted(word for word in words if word.startswith(incomplete) and _SAFE.fullmatch(word))

    return complete


def names(*kinds: Kind, or_else: Iterable[str] = ()) -> Completer:
    """Complete the names of resources of these kinds.

    With `or_else`, the first word completes to one of those words instead.
    """

    def candidates(session: Session, given: dict[str, Any]) -> Iterable[str]:
        first = next(iter(given.get("words") or ()), "")
        if or_else and not first:
            return or_else
        among = [KIND_WORDS[first]] if first in KIND_WORDS else kinds
        namespaces = {kind: session.key(kind, "").namespace for kind in among}
        prefix = given["incomplete"] or None
        lists = (lookup.listed(session.client, kind, namespaces[kind], prefix=prefix) for kind in among)
        return [one.metadata.name for listed in lists for one in listed]

    return _completer(candidates)


def _plans(session: Session, given: dict[str, Any]) -> list[PlanView]:
    offering = given.get("offering")
    typed = (Kind.BROKER, given.get("broker")), (Kind.INSTANCE, given.get("instance"))
    namespace, (broker, _) = in_one_namespace(session, *typed)
    if words := given.get("words"):
        instance = lookup.find_one(session, words, [Kind.INSTANCE])
        namespace, offering = instance.metadata.namespace, instance.spec.offering
    found = session.client.plans(namespace, broker=broker or None, offering=offering)
    return [plan for plan in found if not plan.removed]


offerings = _completer(lambda session, given: (plan.offering for plan in _plans(session, {})))
brokers = _completer(lambda session, given: (plan.broker for plan in _plans(session, {})))
plans = _completer(lambda session, given: (plan.name for plan in _plans(session, given)))
parameters = _completer(
    lambda session, given: (
        f"{name}="
        for plan in _plans(session, given)
        if given.get("plan") in (None, plan.name)
        for name in parameter_schema(plan, Kind.BINDING if "instance" in given else Kind.INSTANCE).names
    )
)
