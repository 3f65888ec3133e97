"""A position in the queue of a broker's gate. As text, tickets sort in the order in which each lane is served."""

from dataclasses import replace
from enum import IntEnum
from typing import Self

from osb_platform.model.names import Key, Kind
from osb_platform.support.frozen import Frozen

_SUSPECTS = "~"


class Priority(IntEnum):
    FOLLOW_UP = 0
    """Polls and fetches for requests that the broker has accepted. Only these continue during a pause."""
    WORK = 1
    CHECK = 2


class Ticket(Frozen):
    priority: Priority
    at: float
    key: Key
    suspect: bool = False
    """The record's last request failed. All such tickets share one lane, so together they get one turn per round."""

    @property
    def lane(self) -> str:
        """The ticket's lane. Within a priority, each namespace has a lane, and the lanes are served in rotation."""
        return f"{self.priority:d}#{_SUSPECTS if self.suspect else self.key.namespace}"

    @property
    def place(self) -> str:
        return f"{self.lane}#{round(self.at * 1000):015d}#{self.key.kind}#{self.key.namespace}#{self.key.name}"

    @classmethod
    def of(cls, place: str) -> Self:
        priority, lane, at, kind, namespace, name = place.split("#")
        return cls(Priority(int(priority)), int(at) / 1000, Key(Kind(kind), namespace, name), lane == _SUSPECTS)

    def sent_back(self, now: float) -> Self:
        return replace(self, at=now)
