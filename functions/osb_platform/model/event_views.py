"""Events, as they are stored and shown. The worker and the sweeper write them, and load none of the other views."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from osb_platform.model.names import Kind, Phase
from osb_platform.model.view_base import View


class EventView(View):
    """One entry of a resource's history. It is also the detail of an event on the bus."""

    id: str
    time: datetime
    type: str = Field(
        description="A published detail type; else `Requested` (by a user), `StatusChanged`, "
        "`OldCredentialsUnbound` or `LoginChanged`"
    )
    kind: Kind
    namespace: str | None
    name: str
    uid: str
    generation: int
    phase: Phase
    reason: str
    message: str
    caller: str


class FeedEventView(View):
    """An entry of any resource's history, or a policy change.

    A policy change has no uid, generation, phase or reason.
    """

    id: str
    time: datetime
    type: str = Field(description="As in a resource's history; or `PolicyChanged`")
    kind: Kind | Literal["Policy"]
    namespace: str | None
    name: str
    uid: str | None = None
    generation: int | None = None
    phase: Phase | None = None
    reason: str | None = None
    message: str
    caller: str
