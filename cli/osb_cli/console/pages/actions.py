"""The buttons of a resource's page. `applies` only tidies the page: the workflows and the API decide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from osb_cli.client import ApiError, Client, Failure
from osb_cli.console import addresses, expiry, problems
from osb_cli.console.consent import PageReporter, Question
from osb_cli.console.visit import Visit
from osb_cli.documents import key_of
from osb_cli.text import parse_duration
from osb_cli.workflows import delete, rotation, share, upgrade
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.wait import WaitPolicy, raise_failures
from osb_platform.model.names import Key, Kind, Phase, ProblemCode
from osb_platform.model.reasons import Reason

_STEP_SECONDS = 60
"""For the one step that must end before the next: the bindings, when their instance is disabled."""
_PROVISIONED = (Kind.INSTANCE, Kind.BINDING)


@dataclass(frozen=True)
class Job:
    """One press of a button."""

    client: Client
    reporter: Reporter
    document: Any
    form: dict[str, str]

    @property
    def handle(self) -> Any:
        return self.client.resource(key_of(self.document))

    @property
    def context(self) -> tuple[Client, Reporter, WaitPolicy]:
        return self.client, self.reporter, WaitPolicy(wait=False, timeout=_STEP_SECONDS)

    def vouched(self, request: Callable[..., object]) -> None:
        """Where the API wants `confirm`, its own words are the question."""
        try:
            request(confirm=False)
        except ApiError as refusal:
            if refusal.code != ProblemCode.CONFIRMATION_REQUIRED:
                raise
            self.reporter.confirm("Only you can vouch for this:", [refusal.detail])
            request(confirm=True)


@dataclass(frozen=True)
class Button:
    name: str
    label: str
    kinds: tuple[Kind, ...]
    applies: Callable[[Any], object]
    run: Callable[[Job], object]
    hint: str = ""
    destroys: bool = False


def _stays(one: Any) -> bool:
    return one.metadata.deleted_at is None


def _is_in_use(one: Any) -> bool:
    return _stays(one) and one.status.usable and not one.spec.disabled


def _is_being_created(one: Any) -> bool:
    return bool(one.status.operation and one.status.operation.type in ("provision", "bind"))


def _rotate(job: Job) -> None:
    try:
        overlap = parse_duration(text) if (text := job.form.get("overlap", "").strip()) else None
    except ValueError as error:
        raise Failure(str(error)) from None
    usual = job.document.spec.rotation
    if overlap == 0 or (overlap is None and usual.overlap_seconds == 0 and usual.retire == "auto"):
        job.reporter.confirm(
            "With no overlap, this revokes the present credentials at once:", [str(key_of(job.document))]
        )
    rotation.rotate(*job.context, [job.document], overlap_seconds=overlap)


def _share(job: Job) -> None:
    if not (guests := job.form.get("guest", "").replace(",", " ").split()):
        raise Failure("name the namespace to share it with")
    job.handle.share(*guests)


def _unprotect(job: Job) -> None:
    if lost := expiry.losses_by_unprotecting(job.client, job.document):
        job.reporter.confirm(delete.DELETING, lost)
    job.handle.patch({"deletionProtection": False})


def _disable(job: Job) -> None:
    delete.losses(job.client, [job.document], cascade=True)  # the console does not overrule protection
    raise_failures(job.client, delete.disable(*job.context, [job.document], cascade=True))


def _setting(name: str, value: bool) -> Callable[[Job], object]:
    return lambda job: job.handle.patch({name: value})


_BUTTONS = [
    Button(
        "retry",
        "Retry",
        tuple(Kind),
        lambda one: (
            one.status.reason not in (Reason.READY, Reason.DISABLED, Reason.IN_PROGRESS) or one.status.attention
        ),
        lambda job: job.handle.retry(),
        "Try a failed operation again, or a delayed one now.",
    ),
    Button(
        "upgrade",
        "Upgrade",
        (Kind.INSTANCE,),
        lambda one: _stays(one) and one.status.upgrade_available,
        lambda job: upgrade.upgrade(*job.context, [job.document]),
        "Move to the plan's new version.",
    ),
    Button(
        "cancel-update",
        "Cancel the update",
        (Kind.INSTANCE,),
        lambda one: _is_in_use(one) and one.status.phase is not Phase.READY,
        lambda job: job.vouched(job.handle.cancel_update),
        "Go back to the plan and parameters last applied.",
    ),
    Button(
        "cancel-deletion",
        "Cancel the deletion",
        _PROVISIONED,
        lambda one: not _stays(one),
        lambda job: job.vouched(job.handle.cancel_deletion),
        "Keep what the broker has not deleted.",
    ),
    Button("rotate", "Rotate", (Kind.BINDING,), lambda one: _stays(one) and one.status.secret_arn, _rotate),
    Button(
        "retire",
        "Retire old credentials",
        (Kind.BINDING,),
        lambda one: one.status.previous,
        lambda job: rotation.retire(*job.context, [job.document]),
        "Revoke now what a rotation replaced.",
        destroys=True,
    ),
    Button(
        "check",
        "Check",
        _PROVISIONED,
        _is_in_use,
        lambda job: job.handle.check(),
        "Compare it with its broker now.",
    ),
    Button("share", "Share", (Kind.INSTANCE,), _stays, _share),
    Button(
        "unshare",
        "Unshare",
        (Kind.INSTANCE,),
        lambda one: True,
        lambda job: share.unshare(*job.context, job.document, [job.form.get("guest", "")], cascade=True),
        destroys=True,
    ),
    Button(
        "protect",
        "Protect",
        _PROVISIONED,
        lambda one: _stays(one) and not one.spec.deletion_protection,
        _setting("deletionProtection", True),
        "Refuse to delete it.",
    ),
    Button(
        "unprotect",
        "Lift protection",
        _PROVISIONED,
        lambda one: _stays(one) and one.spec.deletion_protection,
        _unprotect,
        "Let it be deleted again.",
    ),
    Button(
        "enable",
        "Enable",
        _PROVISIONED,
        lambda one: _stays(one) and one.spec.disabled,
        _setting("disabled", False),
        "Create it at the broker again, empty.",
    ),
    Button("sync", "Sync", (Kind.BROKER,), _stays, lambda job: job.handle.sync(), "Fetch the catalog now."),
    Button(
        "pause",
        "Pause",
        (Kind.BROKER,),
        lambda one: not one.spec.paused,
        _setting("paused", True),
        "Start nothing new at this broker.",
    ),
    Button(
        "resume",
        "Resume",
        (Kind.BROKER,),
        lambda one: one.spec.paused,
        _setting("paused", False),
        "Let the waiting work through.",
    ),
    Button(
        "disable",
        "Disable",
        _PROVISIONED,
        lambda one: _stays(one) and not one.spec.disabled,
        _disable,
        "Delete it at the broker, and keep the record.",
        destroys=True,
    ),
    Button(
        "delete",
        "Delete",
        tuple(Kind),
        _stays,
        lambda job: delete.delete(*job.context, [job.document], cascade=True),
        "Delete it for good.",
        destroys=True,
    ),
    Button(
        "interrupt",
        "Interrupt and delete",
        _PROVISIONED,
        _is_being_created,
        lambda job: delete.delete(*job.context, [job.document], cascade=True, interrupt=True),
        "Do not wait for the create to end.",
        destroys=True,
    ),
    Button(
        "abandon",
        "Abandon",
        _PROVISIONED,
        lambda one: True,
        lambda job: delete.abandon(*job.context, [job.document], cascade=True),
        "Forget it. The broker keeps what it has.",
        destroys=True,
    ),
]


def of(kind: Kind) -> list[Button]:
    return [button for button in _BUTTONS if kind in button.kinds]


def perform(kind: Kind, button: Button, visit: Visit) -> Response:
    key = visit.key(kind)
    document = visit.client.resource(key).get()
    try:
        if visit.form.get("uid") != document.metadata.uid:
            raise Failure(f"the {key} that you were looking at was deleted, and another has taken its name")
        button.run(Job(visit.client, PageReporter(visit, key.name), document, visit.form))
    except Question as question:
        carried = {name: visit.form[name] for name in ("uid", "guest", "overlap") if name in visit.form}
        status = 422 if question.complaint else 200
        return visit.render("consent.html", status, key=key, button=button, question=question, carried=carried)
    except problems.LOST_PLATFORM:
        raise
    except Failure as failure:
        return refused(visit, key, f"{button.label}: refused", failure)
    return visit.go_to(addresses.resource(key))


def refused(visit: Visit, key: Key, title: str, failure: Failure) -> Response:
    status, cause = problems.cause_of(visit, failure)
    return visit.render("refused.html", status, key=key, title=title, cause=cause, detail=str(failure))
