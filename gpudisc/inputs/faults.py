"""Bad values, counted and located in a form that adds up over the chunks of a table."""

from dataclasses import dataclass, replace

from gpudisc.errors import InputError


@dataclass(frozen=True)
class BadRows:
    name: str
    fault: str
    remedy: str
    found: dict[str, tuple[int, int]]  # by the words that name a column: its first row and count

    def error(self) -> InputError:
        place = min(self.found, key=lambda place: self.found[place][0])
        row, count = self.found[place]
        values = "value, at" if count == 1 else "values, the first at"
        rest = sum(count for _, count in self.found.values()) - count
        more = f", and {rest:,} more in other columns" if rest else ""
        error = InputError(
            f"{self.name} has {count:,} {self.fault} {values} row {row}{place}{more}. {self.remedy}"
        )
        vars(error)["bad_rows"] = self
        return error


def shifted(error: InputError, rows: int) -> InputError:
    """An error about a chunk, with its rows numbered as if that many came before."""
    bad = vars(error).get("bad_rows")
    if bad is None:
        return error
    found = {place: (row + rows, count) for place, (row, count) in bad.found.items()}
    return replace(bad, found=found).error()


def combined(earlier: InputError, later: InputError) -> InputError:
    """The earlier error, which counts the later one's values too if their fault is the same."""
    first, second = (vars(error).get("bad_rows") for error in (earlier, later))
    if not (first and second and (first.name, first.fault) == (second.name, second.fault)):
        return earlier
    found = dict(first.found)
    for place, (row, count) in second.found.items():
        row, before = found.get(place, (row, 0))
        found[place] = row, before + count
    return replace(first, found=found).error()
