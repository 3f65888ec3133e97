"""One platform for all tests in this folder. They keep apart by namespace.

While working on a test, run `osb dev` yourself and name its endpoint file in OSB_TEST_ENDPOINT_FILE.
"""

import os
import uuid

import pytest

from tests.support.deployed import DevProcess, Platform


@pytest.fixture(scope="session")
def platform(tmp_path_factory):
    if endpoint_file := os.environ.get("OSB_TEST_ENDPOINT_FILE"):
        yield Platform(endpoint_file)
        return
    with DevProcess(tmp_path_factory.mktemp("platform") / "osb") as dev:
        yield dev.serving()


@pytest.fixture
def namespace():
    return f"ns-{uuid.uuid4().hex[:10]}"
