"""One file's cells turned into numbers and labels, or refused by column, line and value.

What a column holds, told from its first rows. Later cells that disagree are refused.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError, listed, quoted
from gpudisc.tables.formats.base import Raw, Source
from gpudisc.tables.parsing import number_formats
from gpudisc.tables.parsing.cells import (
    as_mask,
    as_numpy,
    as_text,
    is_number,
    is_text,
    likeness,
    tidy,
)
from gpudisc.tables.parsing.dates import is_date
from gpudisc.tables.parsing.labels import coded, compact, spelled
from gpudisc.tables.parsing.number_formats import is_truth, looks_numeric
from gpudisc.tables.parsing.totals import Sums, closing_remarks, closing_words, with_last_marked
from gpudisc.tables.rows import Demand, Request, Rows
from gpudisc.threads import parallel_map


class Kind(Enum):
    """Each value finishes the sentence "The column holds ..."."""

    NUMBER = "numbers"
    TEXT = "text"
    DATE = "dates or times"
    SERIAL = "row numbers or numeric identifiers"
    DAY_NUMBER = "dates written as numbers"
    IDENTIFIER = "identifiers"
    NOTHING = "no values in its first rows"
    OTHER = "neither numbers nor text"


_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|key|uuid)|row[\W_]?names?|unnamed: 0)|.*[a-z]I[dD]")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha|dt)([\W_].*)?)|.*[a-z]Date")
# A spreadsheet's count of days, from 1954 to 2064; or 20240131.
_DAY_NUMBER = re.compile(r"[2-5]\d{4}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d")
_PADDED = re.compile(r"0\d+")
_NUMBER_AND_UNIT = re.compile(r"""([<>~≤≥] ?|('|=")(?!0\d))?[-+−]?\d[\d., ]*\D{0,12}""")
_ENOUGH = 20  # distinct values, to tell identifiers and measurements from levels


def mostly_numbers(values: Sequence[str]) -> bool:
    """Whether those distinct labels are really measurements, perhaps with a unit, as "12 kg"."""
    numeric = sum(bool(_NUMBER_AND_UNIT.fullmatch(text)) or looks_numeric(text) for text in values)
    return numeric > _ENOUGH and 2 * numeric > len(values)


def kind_of(name: str, stored: pa.DataType, cells: Sequence[str], first: bool) -> Kind:
    """The kind of a column, from how it is `stored` and its sampled cells that are not missing."""
    if pa.types.is_temporal(stored):
        return Kind.DATE
    if not (is_text(stored) or is_number(stored)):
        return Kind.NOTHING if pa.types.is_null(stored) else Kind.OTHER
    if not cells:
        return Kind.NUMBER if is_number(stored) else Kind.NOTHING
    distinct = set(cells)
    if _DATE_NAME.fullmatch(name) and all(map(_DAY_NUMBER.fullmatch, distinct)):
        return Kind.DAY_NUMBER
    unique = len(distinct) == len(cells) > 2
    named = _ID_NAME.fullmatch(name) and (unique or len(distinct) > _ENOUGH)
    named = named or (unique and name.lower() == "index")  # one that repeats is a measurement
    nearly_unique = len(distinct) > max(_ENOUGH, 0.9 * len(cells))
    digits = list(filter(str.isdecimal, cells))
    others = distinct.difference(digits)  # such as "Total"
    if 2 * len(digits) > len(cells) and not any(map(looks_numeric, others)):
        padded = nearly_unique and any(map(_PADDED.fullmatch, distinct))  # as 00123
        if named or padded or (first and _counts_up(digits)):
            return Kind.SERIAL
    if is_number(stored):
        return Kind.NUMBER
    # Either majority will do: a column may be mostly one word, such as "unknown".
    numeric = {cell for cell in distinct if looks_numeric(cell) or is_truth(cell)}
    most = 2 * len(numeric) > len(distinct) or 2 * sum(c in numeric for c in cells) > len(cells)
    if 2 * sum(map(is_date, distinct)) > len(distinct):
        return Kind.DATE
    if most and not pa.types.is_dictionary(stored):
        return Kind.NUMBER
    if named or (nearly_unique and not mostly_numbers(list(distinct))):
        return Kind.IDENTIFIER
    return Kind.TEXT


def _counts_up(cells: Sequence[str]) -> bool:
    return len(cells) > _ENOUGH and all(b - a == 1 for a, b in pairwise(map(float, cells)))


_DECIMAL = re.compile(r"-?\d+(\.\d+)?")
_LONG = re.compile(r"-?\d{16,19}")


class Columns:
    """The columns of one source."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.present, self.kind = cache(self._present), cache(self._kind)

    def _present(self, name: str) -> list[str]:
        """The sampled cells of that column that are not missing."""
        missing = self.source.reading.missing_numbers
        cells = map(tidy, self.source.sample[name][: -len(self._remarks) or None])
        return [cell for cell in cells if cell not in missing]

    @cached_property
    def _remarks(self) -> list[str]:
        """The remarks that close the sample of a short file."""
        sample = self.source.sample
        return closing_remarks(list(sample.values()), sample) if self.source.by_hand else []

    def _kind(self, name: str) -> Kind:
        first = name == self.source.names[0]
        return kind_of(name, self.source.types[name], self.present(name), first)

    @cached_property
    def notations(self) -> dict[str, number_formats.Notation]:
        source, samples = self.source, {}
        for name in (name for name in source.names if is_text(source.types[name])):
            cells = self.present(name)
            numeric = [
                c for c in cells if number_formats.looks_numeric(c) or number_formats.is_truth(c)
            ]
            samples[name] = numeric if 2 * len(numeric) >= len(cells) else []
        known = {name: found for name in samples if (found := self._known(name))}
        return number_formats.notations(samples, known, source.reading.decimal, source.separator)

    def _known(self, name: str) -> number_formats.Notation | None:
        return self.source.reading.notations.get(likeness(name))

    def shown(self, wanted: Collection[str]) -> dict[str, number_formats.Notation]:
        """How this file writes its text columns and the `wanted` ones, by `likeness` of name."""
        shown = {}
        for name in self.source.names:
            if not ((name in self.notations or likeness(name) in wanted) and self.present(name)):
                continue
            found = self.notations.get(name, number_formats.Notation(None))
            if found.assumed and not (self.source.separator and "." in "".join(self.present(name))):
                found = replace(found, decimal=None, assumed=False)
            shown[likeness(name)] = replace(found, origin=str(self.source.path))
        return shown

    def _check_agreement(self, request: Request) -> None:
        """Refuse a file whose columns do not mean what those of the others do."""
        source, reading = self.source, self.source.reading
        if reading.no_header and not source.by_hand:
            source.notes.append("--no-header does not apply to Parquet, whose columns have names.")
        elif reading.widths and len(source.names) not in reading.widths:
            raise InputError(
                f"{source.path} has {len(source.names)} columns where {reading.widths[0]} are "
                "expected. With no header, give every file the same columns in the same order."
            )
        for name in request.numbers:
            if (known := self._known(name)) and self.present(name):
                known = replace(known, assumed=known.assumed and not reading.decimal)
                found = self.notations.get(name, number_formats.Notation(None))
                if (why := number_formats.conflict(known, found)) and self.kind(
                    name
                ) is not Kind.TEXT:
                    raise InputError(f"{self._called(name)} {why}")
        found_here = (name for name in request.numbers if name in self.notations)
        if shares := [name for name in found_here if self.notations[name].unit == "%"]:
            source.notes.append(f"Percentages were read as hundredths in {listed(shares)}.")

    def read(self, request: Request, whole: bool, spellings: dict[str, str]) -> Iterator[Rows]:
        """The rows in batches; `spellings` remembers labels from one file to the next."""
        source, sums = self.source, Sums()
        self._check_agreement(request)
        gaps: dict[str, tuple[int, int]] = {}  # by column: the first missing record, and the count
        for raw, last in with_last_marked(self._raw(request, whole)):
            if last and source.by_hand:
                raw = self._without_named_totals(self._without_remarks(raw), request, sums)
                if not len(raw.records):
                    break
            numbers = self._all_numbers(raw, request)
            if source.by_hand:
                sums = sums.plus(numbers)
                if last and sums.end_in_totals(numbers):
                    source.notes.append("The closing row holds totals, and was left out.")
                    raw = raw[:-1]
                    numbers = {name: values[:-1] for name, values in numbers.items()}
            rows = self._complete(raw, request, numbers, gaps)
            if source.reading.drop_missing or not gaps:
                self._refuse_second_header(rows)
                self._check_spellings(rows, request, spellings)
                for name in request.levels:
                    self._refuse_numbers_as_text(rows, name)
                yield rows
        if gaps and not source.reading.drop_missing:
            raise self._missing(gaps)

    def _without_remarks(self, raw: Raw) -> Raw:
        """The last batch without its closing remarks, which a spreadsheet pads with empty cells."""
        read = set(raw.cells.column_names)
        ends = [as_text(raw.cells[name][-100:]) for name in self.source.names if name in read]
        remarks = closing_remarks(ends, self.source.sample)
        for remark in remarks:
            self.source.note_left_out(remark)
        return raw[: len(raw.records) - len(remarks)]

    def _without_named_totals(self, raw: Raw, request: Request, sums: Sums) -> Raw:
        """The last batch without its closing rows that say "Total" and are no real rows."""
        words = closing_words(raw, self.source.names, self.source.sample)
        for row, word in enumerate(words, len(raw.records) - len(words)):
            if self._sums_up(raw[row : row + 1], raw[:row], request, sums):
                for left in words[words.index(word) :]:
                    self.source.note_left_out(left)
                return raw[:row]
        return raw

    def _sums_up(self, row: Raw, above: Raw, request: Request, earlier: Sums) -> bool:
        """Whether more than a word tells: "average" is also a rating, and "Total" a firm."""
        try:
            numbers = self._all_numbers(row, request)
        except InputError:
            return True
        cells = {name: as_text(row.cells[name])[0].strip() for name in row.cells.column_names}
        first = next(name for name in self.source.names if cells.get(name))
        if (
            self.kind(first) not in (Kind.TEXT, Kind.IDENTIFIER)
            or not all(cells[name] for name in (*request.numbers, *request.all_labels))
            or any(spelled(cells[n]) not in self._coded(above, n)[0] for n in request.labels)
        ):
            return True
        return earlier.plus(self._all_numbers(above, request)).are_shown_by(numbers)

    def _raw(self, request: Request, whole: bool) -> Iterator[Raw]:
        textual = {*request.all_labels, *request.kept, *self._long_scores(request)}
        plain = {
            name: notation.decimal
            for name in request.numbers
            if name not in textual and (notation := self.notations.get(name))
            if notation.decimal and number_formats.is_plain(self.present(name), notation)
        }
        repeating = [
            name for name in (*request.labels, *request.levels) if name not in request.kept
        ]
        batches = self.source.read(request.names, plain, repeating, whole)
        if not whole:
            return batches
        # Only a file that turned out to be untidy comes in several parts.
        parts = list(batches)
        pa.default_memory_pool().release_unused()  # the parser's buffers, for NumPy to use next
        if len(parts) < 2:
            return iter(parts)
        cells = pa.concat_tables(part.cells for part in parts)
        return iter([Raw(cells, np.concatenate([part.records for part in parts]), 1.0)])

    def _long_scores(self, request: Request) -> list[str]:
        """The scores that are whole numbers with more digits than a float keeps."""
        scores = (name for name, demand in request.numbers.items() if demand is Demand.SCORE)
        return [name for name in scores if any(map(_LONG.fullmatch, self.present(name)))]

    def _all_numbers(self, raw: Raw, request: Request) -> dict[str, np.ndarray]:
        arrays = parallel_map(partial(self._numbers, raw, request), list(request.numbers))
        return dict(zip(request.numbers, arrays, strict=True))

    def _numbers(self, raw: Raw, request: Request, name: str) -> np.ndarray:
        """A column as numbers, with NaN where missing."""
        cells, reading = raw.cells[name], self.source.reading
        if is_text(cells.type) and name in self._long_scores(request):
            with suppress(pa.ArrowInvalid):
                cells = cells.cast(pa.int64())
        if is_text(cells.type):
            cells, stray = number_formats.parse(
                cells, self.notations[name], reading.missing_numbers
            )
            if stray is not None:
                raise self._stray(name, raw.records[as_mask(stray).argmax()])
        elif not is_number(cells.type) and not pa.types.is_null(cells.type):
            raise InputError(
                f"{self._called(name)} holds {self.kind(name).value}. Use a column of numbers."
            )
        if pa.types.is_decimal(cells.type):  # Arrow's direct cast often misses the nearest float
            cells = cells.cast(pa.string()).cast(pa.float64())
        stored = cells.type
        floating = pa.types.is_floating(stored)
        exact = floating or (pa.types.is_integer(stored) and not cells.null_count)
        if not (request.numbers[name] is Demand.SCORE and exact):
            cells = cells.cast(pa.float64(), safe=False)
        if cells.null_count:
            values = np.where(as_mask(cells.is_null()), np.nan, as_numpy(cells))
        else:
            values = as_numpy(cells)
        marks = [float(mark) for mark in reading.missing or () if _DECIMAL.fullmatch(mark)]
        if marks and floating:
            with np.errstate(over="ignore"):
                marks = np.array(marks, stored.to_pandas_dtype()).tolist()
        if marks and (marked := np.isin(values, marks)).any():  # -999 may be written -999.0
            return np.where(marked, np.nan, values)
        return values

    def _complete(
        self,
        raw: Raw,
        request: Request,
        numbers: dict[str, np.ndarray],
        gaps: dict[str, tuple[int, int]],
    ) -> Rows:
        """The rows with no missing cell; the others are counted in `gaps`."""
        labels = {name: self._coded(raw, name) for name in request.all_labels}
        flawed = parallel_map(lambda values: not np.isfinite(values).all(), list(numbers.values()))
        missing = {}
        for (name, values), flaw in zip(numbers.items(), flawed, strict=True):
            demand = request.numbers[name]
            if flaw or demand in (Demand.WEIGHT, Demand.COUNT):
                self._refuse(name, raw.records[demand.fails(values)], demand)
                missing[name] = np.isnan(values)
        missing |= {name: codes < 0 for name, (_, codes) in labels.items()}
        missing = {name: mask for name, mask in missing.items() if mask.any()}
        for name, mask in missing.items():
            first, count = gaps.get(name, (int(raw.records[mask.argmax()]), 0))
            gaps[name] = first, count + int(mask.sum())
        complete = ~np.logical_or.reduce(list(missing.values())) if missing else None
        keep = slice(None) if complete is None else complete
        return Rows(
            {name: values[keep] for name, values in numbers.items()},
            {name: compact(classes, codes[keep]) for name, (classes, codes) in labels.items()},
            raw.records[keep],
            complete,
            raw.cells.select(list(request.kept)),
            raw.progress,
        )

    def _coded(self, raw: Raw, name: str) -> tuple[list[str], np.ndarray]:
        missing = self.source.missing_text
        if is_number(raw.cells[name].type):
            missing |= {"nan"}
        try:
            return coded(raw.cells[name], missing)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"{self._called(name)} holds {Kind.OTHER.value}. Use another column."
            ) from error

    def _refuse_second_header(self, rows: Rows) -> None:
        """Refuse the header of a file that was appended, where no number gives it away."""
        columns = rows.labels.items()
        if len(columns) > 1 and not rows.numbers and all(n in c.classes for n, c in columns):
            again = np.logical_and.reduce([(c.classes == name)[c.codes] for name, c in columns])
            if again.any() and not self.source.reading.no_header:
                place, _ = self.source.locate(int(rows.records[again.argmax()]), min(rows.labels))
                raise InputError(f"{self.source.path} repeats its header at {place}. Delete it.")

    def _check_spellings(self, rows: Rows, request: Request, seen: dict[str, str]) -> None:
        """Refuse a label that differs from an earlier one only as "YES" does from "Yes"."""
        for name in (*request.labels, *request.levels):
            labels = rows.labels[name]
            for code, label in enumerate(labels.classes):
                earlier = seen.setdefault(f"{name}\0{likeness(label)}", label)
                if earlier == label:
                    continue
                mine = labels.codes == code
                theirs = labels.classes[labels.codes] == earlier
                if 0 < theirs.sum() < mine.sum():
                    mine, label, earlier = theirs, earlier, label
                place, _ = self.source.locate(int(rows.records[mine.argmax()]), name)
                raise InputError(
                    f"{self._called(name)} has {quoted(label)} at {place}, and {quoted(earlier)} "
                    f"elsewhere. Spell them alike or, if they differ, give --categorical {name}."
                )

    def _refuse_numbers_as_text(self, rows: Rows, name: str) -> None:
        """Refuse a feature whose first rows looked like text, if most of its levels are numbers."""
        labels = rows.labels[name]
        if mostly_numbers(labels.classes.tolist()):
            words = np.array([not number_formats.looks_numeric(label) for label in labels.classes])
            raise self._stray(name, rows.records[words[labels.codes].argmax()])

    def _called(self, name: str) -> str:
        return f"Column {quoted(name)} of {self.source.path}"

    def _stray(self, name: str, record: int) -> InputError:
        place, value = self.source.locate(int(record), name)
        found = f"{self._called(name)} has {quoted(value.strip()[:60])} at {place}"
        reading, notation = self.source.reading, self.notations.get(name)
        if notation and notation.assumed and number_formats.has_decimal_comma([value]):
            return InputError(
                f"{found}, but the rows above it were read with a decimal point. "
                'Correct it, or give --decimal "," if the column has decimal commas.'
            )
        if number_formats.is_ambiguous(value) and not reading.decimal:
            return InputError(
                f"{found}, which may have a decimal mark or a thousands separator. "
                'Give the decimal mark, as --decimal "." or --decimal ",".'
            )
        hint = ""
        if record == 0 and self.source.by_hand:
            hint = " If that row is a header, leave out --no-header."
            hint = hint if reading.no_header else " If that row holds units, delete it."
        return InputError(
            f"{found}, which is not a number like the others. Mend it, name it with --missing, "
            f"or give --categorical {name} if the column holds labels.{hint}"
        )

    def _refuse(self, name: str, records: np.ndarray, demand: Demand) -> None:
        if len(records):
            place, value = self.source.locate(int(records[0]), name)
            raise InputError(
                f"{self._called(name)} has {value.strip()} at {place}. It must be {demand.value}."
            )

    def _missing(self, gaps: dict[str, tuple[int, int]]) -> InputError:
        name = min(gaps, key=lambda name: gaps[name][0])
        record, count = gaps.pop(name)
        place, value = self.source.locate(record, name)
        cells = "value, at" if count == 1 else "values, the first at"
        said = f" ({quoted(value.strip())})" if value.strip() else ""
        others = [f"{quoted(other)} has {gap[1]:,}" for other, gap in gaps.items()]
        more = "".join(f"; {other}" for other in others[:5]) + "; and so on" * (len(others) > 5)
        remedy = "Fill them in, or give --drop-missing"
        if value.strip().isalpha() and value.strip().isupper():
            remedy += f' (or --missing "" if {quoted(value.strip())} is a label)'
        return InputError(
            f"{self._called(name)} has {count:,} missing {cells} {place}{said}{more}. {remedy}."
        )
