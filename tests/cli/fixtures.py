"""A plugin for the command's tests in tests/deployed."""

import pytest

from tests.cli.running import Cli, catalog
from tests.support.broker_server import ServedBroker


@pytest.fixture
def cli(platform, namespace):
    """In a namespace of its own, with a scriptable broker."""
    with ServedBroker(catalog()) as broker:
        broker.register(platform, namespace)
        yield Cli(platform.endpoint_file, namespace, broker)
