"""How long `osb` takes to answer, as a whole process."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.report import Report

RUNS = 21
TARGET_SECONDS = 0.3
OSB = str(Path(sys.executable).with_name("osb"))
COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "osb --help": [OSB, "--help"],
    "osb provision --help": [OSB, "provision", "--help"],
}


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main(report: Report) -> None:
    report.table("The command's start", "Command", f"Median of {RUNS}")
    # The commands take turns, so that a busy moment costs each of them alike. The first round warms the caches.
    rounds = [{name: seconds(command) for name, command in COMMANDS.items()} for _ in range(RUNS + 1)][1:]
    for name in COMMANDS:
        median = statistics.median(one[name] for one in rounds)
        report.row(f"`{name}`", f"{median:.3f} s", met=median < TARGET_SECONDS if name == "osb --help" else None)
