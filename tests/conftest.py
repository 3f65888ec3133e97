"""No test may find the AWS account or the platform of the person who runs it, nor depend on how it was started."""

import gc
import os
import pkgutil
import signal
from importlib import import_module

import pytest

from osb_platform import lifecycle

for name in [name for name in os.environ if name.startswith(("AWS_", "OSB_")) and not name.startswith("OSB_TEST_")]:
    del os.environ[name]
os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull, AWS_EC2_METADATA_DISABLED="true")

# A shell starts a background job with SIGINT ignored. Children would inherit that, and some tests send them a Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Coverage is required of `lifecycle` alone, and tracing makes a test two or three times as slow. These are about
# something else, or draw their input at random, so they are not traced and do not count towards it.
UNTRACED = (
    "tests/cli/",
    "tests/console/",
    "tests/deployed/",
    "tests/infra/",
    "tests/simulation/",
    "tests/core/test_bad_items.py::test_the_largest",
    "tests/core/test_connections.py",
    "tests/core/test_economy.py",
    "tests/core/test_properties.py",
)


def _trace(config, wanted):
    """pytest-cov's own `no_cover` would leave collection and fixtures traced, which is most of the cost."""
    plugin = config.pluginmanager.getplugin("_cov")
    if (tracer := plugin and plugin.cov_controller) and tracer.started != wanted:
        tracer.resume() if wanted else tracer.pause()


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    for module in pkgutil.walk_packages(lifecycle.__path__, f"{lifecycle.__name__}."):
        import_module(module.name)
    _trace(session.config, False)
    try:
        return (yield)
    finally:
        _trace(session.config, True)
        # Collecting imports the CDK, whose many objects each full collection of garbage would walk again.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item, nextitem):
    _trace(item.config, not item.nodeid.startswith(UNTRACED))
    try:
        return (yield)
    finally:
        if nextitem is None:
            _trace(item.config, True)
