"""Finds the resources that a user named, and suggests alternatives when a name matches nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Unpack

from osb_cli.client import AccessDenied, Client, Failure, Filters, NotFound
from osb_cli.commands.references import ALL_KINDS, KIND_WORDS, PROVISIONED, Reference, one_reference, references
from osb_cli.commands.session import Session
from osb_cli.documents import key_of
from osb_cli.resources import Provisioned, Resource
from osb_cli.workflows.plans import plan_of, shared_plan
from osb_cli.workflows.reporter import StepTitle, counting
from osb_platform.model.names import Key, Kind, ProblemCode
from osb_platform.model.views import Document, InstanceView, PlanView
from osb_platform.support.hints import near_matches

_MOST_COMPARED = 500


def find_all(session: Session, words: Sequence[str], kinds: Sequence[Kind] = ALL_KINDS) -> list[Any]:
    """Return the documents that the words name, without duplicates. All are looked up before a command acts on any."""
    with counting(session.reporter(), references(session, words, kinds), StepTitle.READ) as wanted:
        found = [find(session, one) for one in wanted]
    return list({key_of(document): document for document in found}.values())


def find_one(session: Session, words: Sequence[str], kinds: Sequence[Kind] = ALL_KINDS) -> Any:
    return find(session, one_reference(session, words, kinds))


def find_instance(session: Session, namespace: str, name: str) -> InstanceView:
    instance: InstanceView = find(session, Reference((Kind.INSTANCE,), name, namespace))
    return instance


def plan_to_bind(session: Session, namespace: str, instance: Key, *, needed: bool = True) -> PlanView | None:
    """Return the plan for a new binding in `namespace`.

    An instance in the same namespace must exist. For an instance in another namespace, the check is left to the API.
    """
    if instance.namespace != namespace:
        return shared_plan(session.client, namespace, instance) if needed else None
    try:
        found = find_instance(session, namespace, instance.name)
    except NotFound:
        with suppress(AccessDenied):
            shared = session.client.shared_instances(namespace)
            if names := [f"--instance {one.namespace}/{one.name}" for one in shared if one.name == instance.name]:
                problem = f"{instance.name} belongs to another namespace; write {' or '.join(names)}"
                raise NotFound(404, "Not Found", problem, code=ProblemCode.NOT_FOUND) from None
        raise
    return plan_of(session.client, found) if needed else None


def find(session: Session, wanted: Reference, read: Callable[[Resource[Any]], Any] = Resource.find) -> Any:
    """Return the result of `read` for the only kind that has a resource with this name."""
    name, kinds = wanted.name, wanted.kinds
    found: dict[str, Any] = {}
    refusals = []
    for kind in kinds:
        if kind is Kind.BROKER and found:
            break  # a broker often shares its name with an instance, and is seldom the one meant
        try:
            if value := read(session.client.resource(session.key(kind, name, wanted.namespace))):
                found[kind.lower()] = value
        except AccessDenied as refusal:
            if kind is not Kind.BROKER or len(kinds) == 1:  # most callers may not read the global brokers
                refusals.append(refusal)
    if len(found) > 1:
        raise Failure(f"{name} is ambiguous: write {' or '.join(f'{kind}/{name}' for kind in found)}")
    if refusals and not found:  # it may exist, as the kind that cannot be read
        raise refusals[0]
    if not found:
        raise NotFound(404, "Not Found", _missing(session, wanted), code=ProblemCode.NOT_FOUND)
    return found.popitem()[1]


def has_history(resource: Resource[Any]) -> bool:
    try:
        return any(resource.events())
    except NotFound:
        return False


def listed(client: Client, kind: Kind, namespace: str | None, **filters: Unpack[Filters]) -> Iterator[Document]:
    listers: dict[Kind, Callable[..., Iterator[Document]]] = {
        Kind.BROKER: client.brokers,
        Kind.INSTANCE: client.instances,
        Kind.BINDING: client.bindings,
    }
    return listers[kind](namespace or None, **filters)


def handle(session: Session, document: Document) -> Resource[Any]:
    return session.client.resource(key_of(document))


def provisioned(session: Session, document: Document) -> Provisioned[Any]:
    resource = handle(session, document)
    assert isinstance(resource, Provisioned)
    return resource


def _missing(session: Session, wanted: Reference) -> str:
    name, kinds = wanted.name, wanted.kinds
    words = [kind.lower() for kind in kinds]
    what = " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    namespace = session.key(kinds[0], name, wanted.namespace).namespace
    problem = (
        f"there is no {what} {name} in the namespace {namespace}" if namespace else f"there is no global {what} {name}"
    )
    if name.lower() in KIND_WORDS:
        return f"{problem}; give a name after the kind, or list them with `osb get {name}`"
    names: dict[Kind, list[str]] = {}
    for kind in dict.fromkeys((*kinds, *PROVISIONED)):
        with suppress(AccessDenied):
            found = listed(session.client, kind, session.key(kind, name, wanted.namespace).namespace)
            names[kind] = [one.metadata.name for one in islice(found, _MOST_COMPARED)]
    if other := next((kind for kind in names if name in names[kind]), None):
        scope = (
            f" -n {wanted.namespace or session.given_namespace}" if wanted.namespace or session.given_namespace else ""
        )
        return f"{problem}; `osb describe {other.lower()} {name}{scope}` shows the {other.lower()} of that name"
    candidates = [one for kind in kinds for one in names.get(kind, [])]
    return problem + (near_matches(name, candidates) or near_matches(name, KIND_WORDS if len(kinds) > 1 else []))
