"""Figures as Markdown tables, with each target met or missed."""


class Report:
    def __init__(self) -> None:
        self.misses = 0
        self._has_targets = True

    def table(self, title: str, *columns: str, targets: bool = True) -> None:
        self._has_targets = targets
        columns += ("Target",) * targets
        print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def row(self, *cells: object, met: bool | None = None) -> None:
        self.misses += met is False
        verdict = ({None: "", True: "met", False: "**missed**"}[met],) * self._has_targets
        print(f"| {' | '.join(map(str, cells + verdict))} |", flush=True)
