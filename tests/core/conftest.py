import pytest

from tests.core.stage import Stage


@pytest.fixture
def stage():
    with Stage() as stage:
        stage.register()
        yield stage
        assert stage.broker.violations == []


@pytest.fixture
def broker(stage):
    return stage.broker


@pytest.fixture
def orders(stage):
    """A Ready instance."""
    return stage.instance().create()


@pytest.fixture(params=["instance", "binding"])
def it(request, stage):
    """Something yet to be created. One lifecycle serves both kinds, so a test that takes this runs for both."""
    if request.param == "instance":
        return stage.instance()
    stage.instance().create()
    return stage.binding()
