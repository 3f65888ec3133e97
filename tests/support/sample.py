"""Looking behind the sample broker, and holding its operations."""

import threading
from contextlib import contextmanager

import pytest
from openbrokerapi.service_broker import LastOperation, OperationState

from osb_cli.local.sample import broker


def count(server, table):
    """How many `stores` or `tokens` truly exist."""
    return server.stores._one(f"SELECT count(*) FROM {table}")[0]


@contextmanager
def operations_held():
    """Asynchronous operations stay in progress until the block ends. Yields an event that the first poll sets."""
    polled = threading.Event()

    def in_progress(*_):
        polled.set()
        return LastOperation(OperationState.IN_PROGRESS, "Held by the test")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(broker, "_progress", in_progress)
        yield polled
