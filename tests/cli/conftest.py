import pytest

from osb_cli.client import Client
from osb_cli.endpoint import Endpoint
from tests.cli.running import Cli
from tests.cli.served import ServedStage, use_clock
from tests.cli.stacks import CloudFormation
from tests.cli.wire import Wire


@pytest.fixture
def wire():
    server = Wire()
    yield server
    server.close()


@pytest.fixture
def decoy():
    """Stands for everywhere that traffic must not go."""
    server = Wire()
    yield server
    server.close()


@pytest.fixture
def endpoint_file(wire, tmp_path):
    return wire.endpoint_file(tmp_path)


@pytest.fixture
def client(endpoint_file):
    with Client(Endpoint.from_file(endpoint_file)) as client:
        yield client


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="input.yaml"):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(file)

    return save


@pytest.fixture
def pauses(monkeypatch):
    """Gives the client a clock that moves only by sleeping."""
    slept = []
    use_clock(monkeypatch, slept.append, lambda: sum(slept))
    return slept


@pytest.fixture
def served(wire, monkeypatch):
    """The whole platform behind `wire`, with the broker `main`. Its time passes while the client sleeps."""
    with ServedStage() as served:
        wire.answers = [served.answer]
        use_clock(monkeypatch, served.sleep, served.now)
        yield served


@pytest.fixture
def cli(served, endpoint_file):
    return Cli(endpoint_file, "default", served.broker)


@pytest.fixture
def cloudformation(served, wire, decoy, monkeypatch):
    return CloudFormation(served, wire, decoy, monkeypatch)


@pytest.fixture
def stack(cloudformation):
    """A stack named Shop, whose resources the provider of the namespace `default` manages."""
    return cloudformation.stack()
