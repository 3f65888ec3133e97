import pytest

from tests.cli.conftest import cli, client, endpoint_file, served, wire  # noqa: F401
from tests.console.browsing import Tab, running_console
from tests.console.catalog import services


@pytest.fixture
def address(served, endpoint_file):  # noqa: F811
    """With the launch token, of a console on the in-memory platform."""
    served.direct(lambda stage: stage.offer(*services()))
    with running_console(endpoint_file, "default") as address:
        yield address


@pytest.fixture
def tab(address):
    with Tab(address) as tab:
        yield tab


@pytest.fixture
def orders(cli, tab):  # noqa: F811
    """The page of a Ready instance that has the binding `app`."""
    cli("provision orders --offering postgres --plan small -p region=eu-west-1")
    cli("bind app --instance orders")
    return tab.open("/namespaces/default/instances/orders")
