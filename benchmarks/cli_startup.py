"""How long `osb` takes to answer, as a whole process. Exits with 1 if `osb --help` misses its 0.3 s."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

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


def main() -> int:
    # The commands take turns, so that a busy moment costs each of them alike. The first round warms the caches.
    rounds = [{name: seconds(command) for name, command in COMMANDS.items()} for _ in range(RUNS + 1)][1:]
    medians = {name: statistics.median(one[name] for one in rounds) for name in COMMANDS}
    for name, median in medians.items():
        print(f"{name:22} median {median:.3f} s   slowest {max(one[name] for one in rounds):.3f} s   ({RUNS} runs)")
    return int(medians["osb --help"] >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
