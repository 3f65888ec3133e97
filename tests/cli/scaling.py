"""What the command and the console cost on a large platform. Tests run these small, and the benchmark at full size."""

import json
import math
import tracemalloc
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.cli.running import Cli
from tests.cli.served import ServedStage, use_clock
from tests.cli.wire import Wire
from tests.console.browsing import Tab, running_console
from tests.core.counting import SPEC

LARGEST = "shop"
"""The namespace that has half of the instances."""
_BATCH_KEYS, _QUERY_BYTES = 100, 2**20
"""The most that DynamoDB reads in one call."""


@dataclass
class Cost:
    requests: int = 0
    calls: int = 0
    items: int = 0
    most_calls: int = 0
    """Of any one request, as is `most_items`."""
    most_items: int = 0


class _MeteredTable:
    """Counts the API's calls as DynamoDB would need them, and the items and index entries that they return."""

    def __init__(self, stage):
        self._table, self._clock = stage.table, stage.clock
        self.calls = self.items = 0

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._table, name)(*arguments, **options)
            if self._clock.task is None:  # the other functions run as tasks
                found = getattr(result, "items", result)
                found = found if isinstance(found, list) else [found] * (found is not None)
                self.items += len(found)
                if name == "get_many":
                    self.calls += math.ceil(len(arguments[0]) / _BATCH_KEYS)
                elif name == "query":
                    self.calls += 1 + sum(len(item.body) for item in found) // _QUERY_BYTES
                else:
                    self.calls += 1
            return result

        return call


class MeteredPlatform:
    """The in-memory platform with the real command and console in front of it."""

    def __init__(self, served, wire, folder):
        self.served, self._wire, self._cost = served, wire, Cost()
        self._endpoint_file = wire.endpoint_file(folder)
        self.cli = Cli(self._endpoint_file, LARGEST)
        self._table = served.direct(_MeteredTable)
        served.direct(self._install)

    def _install(self, stage):
        stage._remote_table._store, gateway = self._table, self.served._gateway

        def metered(*request):
            table, cost = self._table, self._cost
            table.calls = table.items = 0
            answer = gateway(*request)
            cost.requests += 1
            cost.calls, cost.most_calls = cost.calls + table.calls, max(cost.most_calls, table.calls)
            cost.items, cost.most_items = cost.items + table.items, max(cost.most_items, table.items)
            return answer

        self.served._gateway = metered

    def cost(self, work):
        self._cost = cost = Cost()
        work()
        self._cost = Cost()
        self._wire.requests.clear()
        return cost

    def command(self, line, typed=None, *, shows):
        """`shows` is text that the output must have, as evidence that the work was done."""

        def run():
            output = self.cli(line, typed)
            assert shows in output, output[:2000]

        return self.cost(run)

    def page(self, address, *, shows):
        """The first page of a new console, which has nothing cached."""
        with running_console(self._endpoint_file, LARGEST) as console, Tab(console) as tab:
            cost = self.cost(lambda: tab.open(address))
            assert tab.status == 200
            assert shows in tab.text, tab.text[:2000]
            return cost

    def fill(self, instances, namespaces):
        """Half of the instances are in LARGEST, and a tenth have its label `repo=shop`. Every second has a binding."""

        def create(stage):
            for number in range(instances):
                namespace = LARGEST if number < instances // 2 else f"team{number % (namespaces - 1)}"
                metadata = {"labels": {"repo": "shop" if number < instances // 10 else "other"}}
                for manifest in _manifests("i", [number], metadata):
                    path = f"/namespaces/{namespace}/{manifest['kind'].lower()}s/{manifest['metadata']['name']}"
                    stage.ok("PUT", path, manifest)
                    stage.run(0.5)
                stage.trace.clear()

        self.served.direct(create)


@contextmanager
def metered_platform():
    with (
        TemporaryDirectory() as folder,
        closing(Wire()) as wire,
        ServedStage() as served,
        pytest.MonkeyPatch.context() as monkeypatch,
    ):
        wire.answers = [served.answer]
        use_clock(monkeypatch, served.sleep, served.now)
        yield MeteredPlatform(served, wire, Path(folder))


def _manifests(stem, numbers, metadata):
    for number in numbers:
        named = {"name": f"{stem}{number:04}", **metadata}
        yield {"kind": "Instance", "metadata": named, "spec": SPEC}
        if number % 2 == 0:
            yield {"kind": "Binding", "metadata": named, "spec": {"instance": named["name"]}}


def _file(stem, count, metadata):
    return "".join(f"---\n{json.dumps(one)}\n" for one in _manifests(stem, range(count), metadata))


def reading(platform, instances):
    """The costs of work that reads the whole platform, or one instance."""
    return {
        "describe": platform.command("describe instance i0000", shows="Bindings"),
        "instance page": platform.page(f"/namespaces/{LARGEST}/instances/i0000", shows="Bindings"),
        "status": platform.command("status -A", shows="Nothing needs attention"),
        "usage": platform.command("usage -A -o csv", shows=f'"small",{instances // 2},'),
        "overview": platform.page("/all", shows=f"Ready {instances:,}"),
        "namespace picker": platform.page("/suggestions", shows=LARGEST),
    }


def writing(platform, instances):
    """The costs of work on a tenth of the instances, and of one provision. This changes the platform."""
    tenth = instances // 10
    platform.served.direct(
        lambda stage: stage.ok("PUT", f"/policies/{LARGEST}", {"maxInstancesByPlan": {"db/small": instances}})
    )
    last, kept = f"{LARGEST}/i{tenth - 1:04}", _file("i", tenth // 2, {"labels": {"repo": "shop"}})
    return {
        "prune": platform.command("diff -f - --prune -l repo=shop --cascade", kept, shows=last),
        "provision": platform.command("provision one --offering db --plan small --no-wait", shows="one is"),
        "apply": platform.command("apply -f -", _file("new", tenth, {}), shows=f"new{tenth - 1:04} is Ready"),
        "delete": platform.command("deprovision -l repo=shop --cascade --yes", shows=f"{last} is deleted"),
    }


def usage_memory(sizes, kilobytes):
    """For each number of instances in one namespace, the most bytes that `osb usage` and the API together allocate."""
    peaks, made = {}, 0

    def create(stage, numbers):
        stage.faults.drop = 1  # they stay Pending, which saves running the worker
        for number in numbers:
            spec = SPEC | {"parameters": {"version": "v" * 1000 * kilobytes}}
            stage.ok("PUT", f"/namespaces/{LARGEST}/instances/i{number:04}", {"spec": spec})
            stage.trace.clear()

    with metered_platform() as platform:
        platform.cli("usage")  # the first run imports modules
        for size in sizes:
            platform.served.direct(partial(create, numbers=range(made, size)))
            made = size
            tracemalloc.start()
            try:
                assert platform.cli.json("usage")["plans"][0]["instances"] == size
                peaks[size] = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
    return peaks
