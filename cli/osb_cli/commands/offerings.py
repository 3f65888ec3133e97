"""Finding things in the marketplace."""

import re
from collections import defaultdict
from collections.abc import Sequence

from osb_cli.client import Failure
from osb_cli.commands.references import in_one_namespace
from osb_cli.commands.session import Session
from osb_cli.display import marketplace as display
from osb_cli.display.describe import show_advice
from osb_cli.display.marketplace import Offers
from osb_cli.namespace import scope_flag
from osb_platform.model.names import BUILT_IN, Kind
from osb_platform.model.views import OfferingView, PlanView
from osb_platform.support.hints import near_matches


def browse(session: Session, words: Sequence[str], brokers: Sequence[str], free: bool, removed: bool) -> None:
    """An offering's exact name shows it in full. Other words search, and a lone match is shown in full too."""
    screen = session.screen
    namespace, names = _scope(session, brokers)
    everything = _listing(session, namespace, names, free, removed)
    named = [entry for entry in everything if entry[0].name == " ".join(words)]
    found = named or [entry for entry in everything if _matches(*entry, words)]
    if not screen.for_people:
        screen.data([one.model_dump(mode="json") | {"plans": _dumped(plans)} for one, plans in found])
    if words and not found:
        hint = near_matches(" ".join(words), (offering.name for offering, _ in everything))
        raise Failure(f"nothing in the marketplace matches {' '.join(words)}{hint}")
    if not screen.for_people:
        return
    if not found:
        screen.note(f"Nothing is on offer in the namespace {namespace}. `osb broker add` registers a broker.")
    elif named or (words and len(found) == 1):
        _show_in_full(session, namespace, found)
    else:
        display.show_offerings(screen, found)
        if all(offering.broker == BUILT_IN.name for offering, _ in everything):
            screen.note(f"No broker offers anything in the namespace {namespace}. `osb broker add` registers one.")
        if screen.out.is_terminal:
            screen.note()
            screen.note("`osb marketplace OFFERING` shows plans, costs and parameters.")


def list_entries(session: Session, as_plans: bool, offerings: Sequence[str], brokers: Sequence[str]) -> None:
    listing = _listing(session, *_scope(session, brokers), free=False, removed=False)
    known = {offering.name for offering, _ in listing}
    for name in offerings:
        if name not in known:
            raise Failure(f"there is no offering {name}{near_matches(name, known)}")
    listing = [entry for entry in listing if not offerings or entry[0].name in offerings]
    plans = [plan for _, its_plans in listing for plan in its_plans]
    if not session.screen.for_people:
        session.screen.data(plans if as_plans else [offering for offering, _ in listing])
    elif as_plans:
        display.show_plans(session.screen, plans)
    else:
        display.show_offerings(session.screen, listing)


def _scope(session: Session, brokers: Sequence[str]) -> tuple[str, list[str | None]]:
    """Whose marketplace it is, and the names of the brokers to ask for; None is for all of them."""
    namespace, names = in_one_namespace(session, *((Kind.BROKER, word) for word in brokers))
    return namespace, list(dict.fromkeys(names)) or [None]


def _listing(session: Session, namespace: str, brokers: Sequence[str | None], free: bool, removed: bool) -> Offers:
    all_plans = [plan for broker in brokers for plan in session.client.plans(namespace, broker=broker)]
    offerings = [one for broker in brokers for one in session.client.offerings(namespace, broker=broker)]
    plans: dict[tuple[str | None, str, str], list[PlanView]] = defaultdict(list)
    for plan in sorted(all_plans, key=_free_first):
        if (removed or not plan.removed) and (plan.free or not free):
            plans[plan.broker_namespace, plan.broker, plan.offering_id].append(plan)
    offerings.sort(key=lambda one: one.name.lower())
    listing = [
        (one, plans[one.broker_namespace, one.broker, one.id]) for one in offerings if removed or not one.removed
    ]
    return [(offering, its_plans) for offering, its_plans in listing if its_plans]


def _free_first(plan: PlanView) -> tuple[bool, str]:
    """Then by name, with c2 before c10."""
    return not plan.free, re.sub("[0-9]+", lambda digits: digits[0].zfill(12), plan.name.casefold())


def _matches(offering: OfferingView, plans: Sequence[PlanView], words: Sequence[str]) -> bool:
    texts = [offering.name, offering.description, *offering.tags, str(offering.metadata.get("displayName", ""))]
    texts += [text for plan in plans for text in (plan.name, plan.description)]
    haystack = "\n".join(texts).casefold()
    return all(word.casefold() in haystack for word in words)


def _show_in_full(session: Session, namespace: str, found: Offers) -> None:
    scope = scope_flag(session.key(Kind.INSTANCE, "", namespace))
    for index, (offering, plans) in enumerate(found):
        if index:
            session.screen.line()
        display.show_offering(session.screen, offering, plans)
        if offered := [plan for plan in plans if not plan.removed]:
            example = display.provision_example(offering, offered[0], ambiguous=len(found) > 1)
            show_advice(session.screen, [(example + scope, "")])


def _dumped(plans: Sequence[PlanView]) -> list[dict[str, object]]:
    return [plan.model_dump(mode="json") for plan in plans]
