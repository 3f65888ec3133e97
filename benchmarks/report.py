"""Figures as Markdown tables, with each target met or missed."""


class Report:
    def __init__(self) -> None:
        self.misses = 0

    def table(self, title: str, *columns: str, targets: bool = True) -> None:
        columns += ("Target",) * targets
        print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def row(self, *cells: object, met: bool | None = None) -> None:
        self.misses += met is False
        verdict = () if met is None else ("met" if met else "**missed**",)
        print(f"| {' | '.join(map(str, cells + verdict))} |", flush=True)
