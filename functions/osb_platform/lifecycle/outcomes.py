"""The possible outcomes of an effect. None contains credentials: the core learns only where they were stored."""

from osb_platform.model.external import InputDrift, InputSecret
from osb_platform.model.operation import FrozenRequest
from osb_platform.model.record import Condition
from osb_platform.protocol.exchanges import Exchange, Stored
from osb_platform.support.frozen import Frozen


class Prepared(Frozen):
    request: FrozenRequest
    changes: tuple[str, ...] | None = ()
    forgotten: tuple[tuple[str, ...], ...] | None = None


class InputsCompared(Frozen):
    inputs: tuple[InputSecret, ...]
    """The applied input secrets, each at its latest version if that version has the same values."""
    drift: InputDrift | None


class InputReplaced(Frozen):
    """An input secret no longer has the version that the frozen request names, so the request cannot be repeated."""

    note: Condition


class Invalid(Frozen):
    """An error in the input, which repeating the request would not fix."""

    note: Condition


class Published(Frozen, kw_only=True):
    secret_arn: str
    secret_version: str
    original_arn: str | None
    transforms_digest: str


class ReadersSet(Frozen):
    readers: tuple[str, ...]
    refused: tuple[str, ...]


class Intact(Frozen):
    """The secret is as the platform last wrote it."""

    secret_version: str | None
    refused_readers: tuple[str, ...]
    originals_lost: bool = False
    inputs: InputsCompared = InputsCompared((), None)
    outdated: bool = False
    """A secret of `addFrom` has changed since the binding's secret was written."""


class Overwritten(Frozen):
    """The secret holds a value that the platform did not write."""


class NoSecret(Frozen):
    """The credentials are not in Secrets Manager."""


class Done(Frozen):
    """An effect with nothing to report."""


_OfTheSecret = Stored | Published | ReadersSet | Intact | Overwritten | NoSecret
Outcome = Exchange | Prepared | InputsCompared | InputReplaced | Invalid | Done | _OfTheSecret
