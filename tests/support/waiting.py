"""Waiting on a condition, in place of sleeping."""

import time


def eventually(check, timeout=60, interval=0.1):
    """Calls `check` until it returns something true, and returns that. A failed assertion counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        try:
            if result := check():
                return result
        except AssertionError:
            if late:
                raise
        if late:
            raise AssertionError(f"after {timeout} s, {getattr(check, '__qualname__', check)} still gives {result!r}")
        time.sleep(interval)
