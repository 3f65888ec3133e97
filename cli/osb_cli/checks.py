"""One finding of `osb doctor`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    """For a failure, with the remedy."""
    warning: bool = False
    """It is ok, but could be better, or could not be looked at with the caller's rights."""
    skipped: bool = False
    """It is not ok only because it rests on a part that has failed."""
