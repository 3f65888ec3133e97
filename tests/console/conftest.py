import pytest

from tests.cli.conftest import cli, client, endpoint_file, served, wire  # noqa: F401
from tests.console.browsing import Tab, running_console


@pytest.fixture
def address(served, endpoint_file):  # noqa: F811
    """With the launch token, of a console on the in-memory platform."""
    with running_console(endpoint_file) as address:
        yield address


@pytest.fixture
def tab(address):
    with Tab(address) as tab:
        yield tab
