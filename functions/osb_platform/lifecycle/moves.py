"""The vocabulary of the transition tables: triggers, moves, and the sections of the OSB 2.17 spec that they cite."""

from enum import StrEnum
from types import EllipsisType

from osb_platform.model.steps import Step
from osb_platform.support.frozen import Frozen

Place = type[Step] | None
"""A step, or None for no operation."""


class On(StrEnum):
    START = "start"
    PREPARED = "prepared"
    TRY_AGAIN = "not yet"
    ACCEPTED = "accepted"
    REPEAT_ANSWERED = "a repeat got 409, or an old broker's 200"
    EXISTS = "it exists"
    MAY_BE_STORED = "credentials may be stored"
    NOT_STORED = "no credentials are stored"
    RESEND = "the request is to be sent again"
    UNCONFIRMED = "none are stored, and the broker is to confirm it"
    STORED = "credentials are stored"
    UPGRADE = "an upgrade"
    HAS_INPUTS = "it has input secrets"
    SUCCEEDED = "succeeded"
    NEEDLESS = "nothing to send"
    REJECTED = "rejected"
    FAILED = "failed"
    ORPHANED = "may have left an orphan"
    INTERRUPTED = "cut short by a DELETE"
    GONE = "gone"
    SECRET_LOST = "the secret is lost or overwritten"
    POSTPONED = "postponed"
    DROPPED = "overtaken by a later change"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"


class Move(Frozen):
    source: Place
    trigger: On
    target: Place
    section: str


def rows(*rows: tuple[Place | list[Place], On | list[On], Place | EllipsisType, str]) -> tuple[Move, ...]:
    """Expand each row to one move for each source and trigger. A target of `...` means the source itself."""
    return tuple(
        Move(source, trigger, source if target is ... else target, section)
        for sources, triggers, target, section in rows
        for source in (sources if isinstance(sources, list) else [sources])
        for trigger in (triggers if isinstance(triggers, list) else [triggers])
    )


OWN = ""
"""The move is the platform's own rule, and follows no section of the spec."""
CREATING = "Provisioning; Binding"
UPDATING = "Updating a Service Instance"
DELETING = "Deprovisioning; Unbinding"
ASYNC = "Asynchronous Operations"
BLOCKING = "Blocking Operations"
POLLING = "Polling Last Operation"
FETCHING = "Fetching a Service Instance; Fetching a Service Binding"
ORPHANS = "Orphan Mitigation"
GIVEN_UP = [On.DROPPED, On.ABANDONED]
ENDED = [On.SUCCEEDED, On.FAILED]
