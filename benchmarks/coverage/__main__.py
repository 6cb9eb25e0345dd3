"""How often the default 95% intervals hold the truth, beside the textbook methods'.

    python -m benchmarks.coverage [--trials 2000] [--only FAMILY ...] [--whole] [--cells]

Prints a Markdown table with a row for each statistic, and then any cell that covers under 92%.
"""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks.coverage.cells import CORE, WHOLE
from benchmarks.coverage.measuring import Figures, measure
from benchmarks.coverage.trials import FAMILIES

FLOOR = 92


def _row(name: str, cells: list[Figures]) -> str:
    ours, textbook, widths = np.array([cell[3:] for cell in cells if cell.trials]).T
    figures = [f"{of(values):.1f}" for values in (ours, textbook) for of in (np.min, np.median)]
    widths = widths[~np.isnan(widths)]
    figures += [f"{np.median(widths):.2f}", f"{widths.max():.1f}"] if len(widths) else ["", ""]
    return f"| {name} | {len(ours)} | {' | '.join(figures)} |"


def _line(cell: Figures) -> str:
    return (
        f"{cell.statistic}; {cell.cell}; {cell.trials} trials: {cell.coverage:.1f}, "
        f"textbook {cell.textbook_coverage:.1f}, width {cell.width:.3f}"
    )


def main() -> None:
    names = {family.__name__: family for family in FAMILIES}
    parser = argparse.ArgumentParser(description="Coverage of the 95% intervals, by simulation.")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--whole", action="store_true", help="every statistic in every cell")
    parser.add_argument("--cells", action="store_true", help="print each cell's figures too")
    arguments = parser.parse_args()
    found = defaultdict(list)
    for family in map(names.get, arguments.only):
        cells = FAMILIES[family]
        for cell in WHOLE if arguments.whole and cells is CORE else cells:
            for figures in measure(family, cell, arguments.trials):
                found[figures.statistic].append(figures)
                if arguments.cells:
                    print(_line(figures), flush=True)
    print("| | cells | worst | median | textbook: worst | median | width: median | most |")
    print(f"|---|{'---:|' * 7}", *(_row(*item) for item in found.items()), sep="\n")
    short = [_line(cell) for cells in found.values() for cell in cells if cell.coverage < FLOOR]
    print(f"\nCells under {FLOOR}%: {len(short)}", *short, sep="\n")


if __name__ == "__main__":
    main()
