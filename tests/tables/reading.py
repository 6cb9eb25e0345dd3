"""A short way for the tests to write a file and read it back."""

from gpudisc.tables.options import ReadOptions
from gpudisc.tables.rows import ColumnRequest, NumberRule
from gpudisc.tables.table import Table

CLEAN = "y,group,x,z\nNo,a,1.5,-2\nYes,b,1234.25,3\nNo,b,0.125,4\nYes,a,-7.5,5\n"
VALUES = {
    "y": ["No", "Yes", "No", "Yes"],
    "group": ["a", "b", "b", "a"],
    "x": [1.5, 1234.25, 0.125, -7.5],
    "z": [-2, 3, 4, 5],
}


def written(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def column(folder, cells, separator=","):
    """A file whose column x has those cells, from line 2."""
    lines = [f'{"ab"[n % 2]}{separator}"{cell}"\n' for n, cell in enumerate(cells)]
    return written(folder, f"y{separator}x\n" + "".join(lines))


def as_lists(rows):
    labels = {name: found.classes[found.codes].tolist() for name, found in rows.labels.items()}
    return labels | {name: values.tolist() for name, values in rows.numbers.items()}


def read(path, numbers=("x", "z"), labels=("y", "group"), **reading):
    """Those columns as lists, which must be the same read whole or in batches."""
    table = Table(str(path), ReadOptions(**reading), labels[:1] or numbers)
    request = ColumnRequest(dict.fromkeys(numbers, NumberRule.FINITE), levels=labels)
    whole = as_lists(table.read(request))
    batches = [as_lists(rows) for rows in table.batches(request)]
    assert whole == {name: [cell for b in batches for cell in b[name]] for name in whole}
    return whole
