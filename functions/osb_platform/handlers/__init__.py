"""Lambda entry points. Each builds its dependencies on first use, and reads no environment at import.

Importing a handler makes objects that live as long as the process. At its usual threshold, the garbage collector would
search them hundreds of times and free almost nothing. It therefore runs rarely until the handler calls `imports_done`.
"""

import gc

_USUAL_THRESHOLDS = gc.get_threshold()
gc.set_threshold(200_000)


def imports_done() -> None:
    """Collect garbage as usual from now on, and never search the objects that exist so far."""
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)
