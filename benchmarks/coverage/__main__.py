"""How often the default 95% intervals hold the truth, beside the textbook methods'.

    python -m benchmarks.coverage [--trials 2000] [--only FAMILY ...] [--every 1] [--cells]

Prints a Markdown table with a row for each statistic, and then any cell that covers under 92%.
It uses every core, and the whole grid takes about four hours of one.
"""

import argparse
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain

import numpy as np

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
    parser.add_argument("--every", type=int, default=1, help="run only every so many cells")
    parser.add_argument("--cells", action="store_true", help="print each cell's figures too")
    arguments = parser.parse_args()
    found = defaultdict(list)
    os.environ["GPUDISC_THREADS"] = "1"  # each core has a process
    with ProcessPoolExecutor() as pool:
        for family in map(names.get, arguments.only):
            run = partial(measure, family, trials=arguments.trials)
            for figures in chain.from_iterable(pool.map(run, FAMILIES[family][:: arguments.every])):
                found[figures.statistic].append(figures)
                if arguments.cells:
                    print(_line(figures), flush=True)
    print("| | cells | worst | median | textbook: worst | median | width: median | most |")
    print(f"|---|{'---:|' * 7}", *(_row(*item) for item in found.items()), sep="\n")
    short = [_line(cell) for cells in found.values() for cell in cells if cell.coverage < FLOOR]
    print(f"\nCells under {FLOOR}%: {len(short)}", *short, sep="\n")


if __name__ == "__main__":
    main()
