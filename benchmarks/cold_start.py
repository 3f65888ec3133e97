"""What a handler's own code adds to a cold start, against importing only the libraries that it needs."""

import json
import shutil
import subprocess
import sys
import tempfile
from statistics import median
from typing import NamedTuple

from benchmarks import first_invocation
from benchmarks.report import Report
from osb_infra import bundle

RUNS = 41
WITHOUT_HTTPX = ("dispatcher", "sweeper")
"""They call no broker."""
MOST_RATIO = 1.25
_COMMON = "import boto3; from aws_lambda_powertools import Logger, Metrics"
_PYDANTIC = "import pydantic; pydantic.create_model('M', x=int)"
"""pydantic loads most of itself only with the first model."""
LIBRARIES = {
    "api": f"{_COMMON}; {_PYDANTIC}; import jsonschema_rs",
    "dispatcher": _COMMON,
    "worker": f"{_COMMON}; {_PYDANTIC}; import jsonschema_rs, httpx, httpcore",
    "sweeper": f"{_COMMON}; {_PYDANTIC}",
}


_PROGRAM = """
import sys, time
sys.path.insert(0, {folder!r})
import osb_platform.handlers  # It sets the garbage collector's threshold, which must apply to both sides.
started = time.perf_counter()
{imports}
imported, has_httpx = time.perf_counter(), "httpx" in sys.modules
{then}
print(imported - started, time.perf_counter() - started, has_httpx)
"""
_INVOCATION = """
import json, types
context = types.SimpleNamespace(aws_request_id="first", get_remaining_time_in_millis=lambda: 300_000)
handler(json.loads({event!r}), context)
"""


class _Start(NamedTuple):
    imported: float
    served: float
    has_httpx: bool


def _start(folder: str, environment: dict[str, str], imports: str, then: str = "") -> _Start:
    """Time a new process that sees the bundle alone."""
    command = [sys.executable, "-I", "-S", "-B", "-c", _PROGRAM.format(folder=folder, imports=imports, then=then)]
    imported, served, has_httpx = subprocess.check_output(command, env=environment, text=True).splitlines()[-1].split()
    return _Start(float(imported), float(served), has_httpx == "True")


def main(report: Report) -> None:
    columns = ("Its import", "Its libraries'", "Ratio", "Until the first answer", "Loads httpx")
    report.table("Cold start", "Handler", *columns)
    with tempfile.TemporaryDirectory() as folder, first_invocation.served() as (environment, events, calls):
        shutil.unpack_archive(bundle.build(bundle.host_target()), folder)
        for name, libraries in LIBRARIES.items():
            handler = f"from osb_platform.handlers.{name} import handler"
            invocation = _INVOCATION.format(event=json.dumps(events[name]))
            calls.clear()
            pairs = [
                (_start(folder, environment, handler, invocation), _start(folder, environment, libraries))
                for _ in range(RUNS)
            ]
            assert calls.count(first_invocation.PROOF[name]) >= RUNS, f"the {name} did not do its work"
            ours, bare = (median(pair[side].imported for pair in pairs) for side in (0, 1))
            # The two of a pair run back to back, so a slow spell of the machine cancels out of their ratio.
            ratio = median(pair[0].imported / pair[1].imported for pair in pairs)
            served, httpx = median(pair[0].served for pair in pairs), pairs[0][0].has_httpx
            met = ratio <= MOST_RATIO and not (httpx and name in WITHOUT_HTTPX)
            figures = (f"{ours:.3f} s", f"{bare:.3f} s", f"{ratio:.2f}", f"{served:.3f} s")
            report.row(name, *figures, "yes" if httpx else "no", met=met)
