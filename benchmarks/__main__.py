"""`make bench` runs all of these; `python -m benchmarks polling cost` runs some. It exits with 1 on a miss."""

import sys
from importlib import import_module

from benchmarks.report import Report

BENCHMARKS = (
    *("polling", "calls", "scale", "cost", "gate", "aws_broker", "postgres"),
    *("cold_start", "emulator", "local_runner", "cli_startup"),
)


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are: {', '.join(BENCHMARKS)}")
    report = Report()
    for name in names or BENCHMARKS:
        import_module(f"benchmarks.{name}").main(report)
    print(f"\nTargets missed: {report.misses}")
    return int(report.misses > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
