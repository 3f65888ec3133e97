"""The OSB project's own checker, against the brokers that this project ships."""

import os
import re
from dataclasses import replace

import pytest

from osb_aws_broker.names import plan_id, service_id
from osb_cli.local.sample.server import SampleServer
from tests.support.aws_broker import ServedAwsBroker, shipped
from tests.support.broker import PASSWORD, USERNAME
from tests.support.osb_checker import Go, Mocha, Step, Target

pytestmark = pytest.mark.slow

EDITIONS = {Mocha: "OSB_TEST_CHECKER_MOCHA", Go: "OSB_TEST_CHECKER_GO"}


@pytest.fixture(scope="module", params=EDITIONS)
def checker(request, tmp_path_factory):
    if not (checkout := os.environ.get(EDITIONS[request.param])):
        pytest.skip(f"needs {EDITIONS[request.param]}: see docs/contributing/conformance.md")
    return request.param(checkout, tmp_path_factory.mktemp("checker"))


def wants_412_for_a_missing_version(title, message):
    """OSB 2.17, "API Version Header": a broker may answer 400 to a request without the header."""
    return "X-Broker-API-Version header" in title and re.search(r"412\D+400", message)


def refuses_fields_of_later_versions(title, message):
    """OSB 2.17, "Change Policy for Minor Versions": a client should ignore fields that it does not know."""
    heading, *faults = message.splitlines()
    later = r'.* the additional property "(binding_rotatable|maintenance_info|metadata|plan_updateable)"'
    return heading.startswith("Schema validation errors") and all(re.fullmatch(later, fault) for fault in faults)


def refuses_410_to_a_poll_of_a_delete(title, message):
    """OSB 2.17, "Polling Last Operation for Service Instances": a platform must take that 410 as success."""
    return re.search(r"DEPROVISIONING.* - poll ", title) and (
        "410 Gone" in message or message == "Polling last operation error!"
    )


def test_the_sample_broker(checker, tmp_path):
    def lifecycle(first, second, is_async):
        return [
            Step("provision", first, is_async, {"seed": {"a": "1"}}),
            Step("update", second, is_async),
            Step("bind", second),
            Step("unbind", second),
            Step("deprovision", second),
        ]

    with SampleServer(tmp_path) as server:
        target = Target(
            url=server.url,
            **server.auth,
            service_id="kv",
            lifecycles=[lifecycle("instant", "instant", is_async=False), lifecycle("small", "large", is_async=True)],
            conflicting_provision=Step("provision", "large", is_async=True),
            conflicting_bind=Step("bind", "large", parameters={"readOnly": True}),
        )
        result = checker.run(target)
    assert (result.checks, len(result.failures)) == {Mocha: (97, 12), Go: (89, 17)}[type(checker)]
    assert [failure for failure in result.failures if not wants_412_for_a_missing_version(*failure)] == []


NO_GUESTS = Step("update", "standard", True, {"guestAccess": []})
FIFO = Step("provision", "fifo", True)
OFFERINGS = {
    # An update, a provision that conflicts with the first, and the parameters of a bind that does
    "queue": (Step("update", "standard", True, {"visibilitySeconds": 90}), FIFO, {"access": "send"}),
    "bucket": (Step("update", "versioned", True), Step("provision", "versioned", True), {"access": "read"}),
    "table": (NO_GUESTS, Step("provision", "standard", True, {"sortKey": "at"}), {"access": "read"}),
    "topic": (NO_GUESTS, FIFO, {"role": "another"}),
}


@pytest.mark.parametrize("offering", OFFERINGS)
def test_the_aws_broker(checker, offering):
    update, conflict, other_binding = OFFERINGS[offering]
    plan = update.plan_id
    steps = [
        Step("provision", "standard", True),
        update,
        Step("bind", plan),
        Step("unbind", plan),
        Step("deprovision", plan, True),
    ]

    def with_id(step):
        return replace(step, plan_id=plan_id(offering, step.plan_id))

    class Watched(ServedAwsBroker):
        """Mocha's message does not say which answer to a poll it refused."""

        def invoke(self, method, target, *rest):
            response = super().invoke(method, target, *rest)
            if "/last_operation" in target and response.status not in (401, 412):
                polls.append(response.status)
            return response

    polls = []
    with Watched(shipped(offering)) as broker:
        target = Target(
            url=broker.url,
            username=USERNAME,
            password=PASSWORD,
            service_id=service_id(offering),
            lifecycles=[list(map(with_id, steps))],
            conflicting_provision=with_id(conflict),
            conflicting_bind=with_id(Step("bind", plan, parameters=other_binding)),
        )
        result = checker.run(target)
    assert (result.checks, len(result.failures)) == {Mocha: (58, 4), Go: (52, 1)}[type(checker)], result
    excuses = (refuses_fields_of_later_versions, refuses_410_to_a_poll_of_a_delete)
    assert [failure for failure in result.failures if not any(excuse(*failure) for excuse in excuses)] == []
    assert (polls[-1], set(polls)) == (410, {200, 410})
