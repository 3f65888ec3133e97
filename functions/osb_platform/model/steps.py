"""The steps of operations, each with its own fields. `status.operation.step` shows the step's name."""

from typing import Literal

from osb_platform.support.frozen import Frozen


class Prepare(Frozen, kw_only=True):
    """Read `parametersFrom`, choose the parameters, and check them."""

    name: Literal["prepare"] = "prepare"


class Send(Frozen, kw_only=True):
    """Send the operation's PUT, PATCH or DELETE."""

    name: Literal["send"] = "send"


class PollOnce(Frozen, kw_only=True):
    """Poll once, to learn what an earlier, unanswered PUT has done."""

    name: Literal["probe"] = "probe"
    exists: bool = False
    """The repeated PUT got 200 rather than 409, so the create succeeds even if the poll is inconclusive."""


class Poll(Frozen, kw_only=True):
    """Poll `last_operation`."""

    name: Literal["poll"] = "poll"
    key: str | None
    """The broker's `operation`."""
    accepted_at: float
    durations: tuple[float, ...]
    """Recent durations of such operations."""


class Fetch(Frozen, kw_only=True):
    """Get a binding's credentials, and store them."""

    name: Literal["fetch"] = "fetch"


class Inspect(Frozen, kw_only=True):
    """GET the instance or the binding, and store no credentials."""

    name: Literal["inspect"] = "inspect"


class FindStored(Frozen, kw_only=True):
    """Check whether the credentials are already in Secrets Manager, even though the record does not say so."""

    name: Literal["recall"] = "recall"
    resume: Literal["send", "fetch", "inspect"]
    """The step to continue with if the credentials are not found."""


class Publish(Frozen, kw_only=True):
    """Write the secret from the stored credentials, through the transforms."""

    name: Literal["publish"] = "publish"


class SetReaders(Frozen, kw_only=True):
    """Write the secret's resource policy."""

    name: Literal["readers"] = "readers"


class Audit(Frozen, kw_only=True):
    """Check that a binding's secret is unchanged, and that the input secrets still have the applied values."""

    name: Literal["audit"] = "audit"


class Wipe(Frozen, kw_only=True):
    """Overwrite the secret with `{}`, or delete it."""

    name: Literal["erase"] = "erase"


Step = Prepare | Send | PollOnce | Poll | Fetch | Inspect | FindStored | Publish | SetReaders | Audit | Wipe
