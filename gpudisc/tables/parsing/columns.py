"""Parsing one file's columns as numbers and labels, with errors that name the line and value."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError, Refusals, keyword, listed, quoted
from gpudisc.inputs.schema import MISSING
from gpudisc.tables.formats.reader import RawBatch, Reader
from gpudisc.tables.parsing import number_formats
from gpudisc.tables.parsing.cells import as_numpy, as_text, is_number, is_text, spelling_key, tidy
from gpudisc.tables.parsing.dates import without_times
from gpudisc.tables.parsing.footers import RunningSums, closing_remarks, closing_words
from gpudisc.tables.parsing.kinds import Kind, infer_kind, mostly_numbers
from gpudisc.tables.parsing.labels import (
    drop_unused_classes,
    encode_labels,
    normalize_label,
    recoded,
    respellings,
    with_gaps,
)
from gpudisc.tables.parsing.number_formats import NumberFormat, are_bare, is_boolean, looks_numeric
from gpudisc.tables.rows import ColumnRequest, NumberRule, Rows, Spellings, Tally
from gpudisc.threads import parallel_map

_NO_HEADER = keyword("no_header", True)
_MOST_LOCATED = 20  # cells in one message, as finding a line reads the file up to it
_Coded = tuple[list[Any], np.ndarray]  # labels, and each row's place among them or -1
_DECIMAL = re.compile(r"-?\d+(\.\d+)?")
_LONG = re.compile(r"-?\d{16,19}")


@dataclass(frozen=True)
class _Faults:
    """What must be refused in a file. Each field holds a column's first record with that fault."""

    strays: dict[str, int] = field(default_factory=dict)  # a cell that is not a number
    breaches: dict[str, int] = field(default_factory=dict)  # a number that breaks its rule
    gaps: dict[str, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.strays or self.breaches or self.gaps)


class ColumnParser:
    """The columns of one file: their kinds and number formats, and their parsed rows."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.sampled, self.kind = cache(self._sampled), cache(self._kind)

    def _sampled(self, name: str) -> list[str]:
        """The sampled cells of that column that are not missing."""
        missing = self.reader.reading.missing_numbers
        cells = map(tidy, self.reader.sample[name][: -len(self._remarks) or None])
        return [cell for cell in cells if cell not in missing]

    @cached_property
    def _remarks(self) -> list[str]:
        """The remarks that close the sample of a short file."""
        sample = self.reader.sample
        return closing_remarks(list(sample.values()), sample) if self.reader.hand_edited else []

    def _kind(self, name: str) -> Kind:
        first = name == self.reader.names[0]
        return infer_kind(name, self.reader.types[name], self.sampled(name), first)

    @cached_property
    def number_formats(self) -> dict[str, NumberFormat]:
        reader, samples = self.reader, {}
        for name in (name for name in reader.names if is_text(reader.types[name])):
            cells = self.sampled(name)
            numeric = (
                cells
                if are_bare(cells)
                else [c for c in cells if looks_numeric(c) or is_boolean(c)]
            )
            samples[name] = numeric if 2 * len(numeric) >= len(cells) else []
        known = {name: found for name in samples if (found := self._known(name))}
        return number_formats.infer_formats(
            samples, known, reader.reading.decimal, reader.separator
        )

    def _known(self, name: str) -> NumberFormat | None:
        return self.reader.reading.number_formats.get(spelling_key(name))

    def shared_formats(self, wanted: Collection[str]) -> dict[str, NumberFormat]:
        """The number formats that this file passes on to others, by `spelling_key` of the name.

        They cover every column that is stored as text, and the `wanted` ones of any type.
        """
        shown = {}
        for name in self.reader.names:
            if not (
                (name in self.number_formats or spelling_key(name) in wanted) and self.sampled(name)
            ):
                continue
            found = self.number_formats.get(name, NumberFormat(None))
            if found.assumed and not (self.reader.separator and "." in "".join(self.sampled(name))):
                found = replace(found, decimal=None, assumed=False)
            shown[spelling_key(name)] = replace(found, origin=str(self.reader.path))
        return shown

    def _check_agreement(self, request: ColumnRequest) -> None:
        """Refuse a file whose width or number formats conflict with those of the other files."""
        reader, reading = self.reader, self.reader.reading
        if reading.no_header and not reader.hand_edited:
            reader.notes.append(
                f"{_NO_HEADER} does not apply to Parquet or a frame, which has column names."
            )
        elif reading.widths and len(reader.names) not in reading.widths:
            raise InputError(
                f"{reader.path} has {len(reader.names)} columns where {reading.widths[0]} are "
                "expected. With no header, give every file the same columns in the same order."
            )
        for name in request.numbers:
            if (known := self._known(name)) and self.sampled(name):
                known = replace(known, assumed=known.assumed and not reading.decimal)
                found = self.number_formats.get(name, NumberFormat(None))
                why = number_formats.conflict(known, found)
                if why and self.kind(name) is not Kind.TEXT:
                    raise InputError(f"{self._describe(name)} {why}")
        units = {name: form.unit for name, form in self.number_formats.items()}
        if shares := [name for name in request.numbers if units.get(name) == "%"]:
            reader.notes.append(f"Percentages were read as hundredths in {listed(shares)}.")

    def read(
        self, request: ColumnRequest, whole: bool, spellings: Spellings, tally: Tally
    ) -> Iterator[Rows]:
        """The rows in batches. `spellings` remembers labels from one file to the next.

        After a fault, the rest of the file is only checked, so that one message lists them all.
        """
        reader, sums, faults = self.reader, RunningSums(), _Faults()
        self._check_agreement(request)
        batches = (raw for raw in self._raw_batches(request, whole) if len(raw.records))
        for raw, following in pairwise(chain(batches, [None])):
            assert raw is not None
            last = following is None
            if last and reader.hand_edited:
                raw = self._without_named_totals(self._without_remarks(raw), request, sums)
                if not len(raw.records):
                    break
            numbers = self._all_numbers(raw, request, faults)
            if reader.hand_edited:
                sums = sums.plus(numbers)
                if last and sums.end_in_totals(numbers):
                    reader.notes.append("The closing row holds totals, and was left out.")
                    raw = raw[:-1]
                    numbers = {name: values[:-1] for name, values in numbers.items()}
            labels = {
                n: self._labels(raw, request, n, spellings, tally) for n in request.all_labels
            }
            missing = self._missing_cells(raw, request, numbers, labels, faults)
            rows = self._complete_rows(raw, request, numbers, labels, missing, tally)
            for name in request.levels:
                self._find_numbers_as_text(rows, name, faults)
            if not faults:
                self._refuse_second_header(rows)
                yield rows
        self._refuse(faults, request, tally)

    def _without_remarks(self, raw: RawBatch) -> RawBatch:
        """The last batch without its closing remarks, which a spreadsheet pads with empty cells."""
        read = set(raw.cells.column_names)
        ends = [as_text(raw.cells[name][-100:]) for name in self.reader.names if name in read]
        remarks = closing_remarks(ends, self.reader.sample)
        self.reader.note_left_out(remarks)
        return raw[: len(raw.records) - len(remarks)]

    def _without_named_totals(
        self, raw: RawBatch, request: ColumnRequest, sums: RunningSums
    ) -> RawBatch:
        """The last batch without its closing rows of totals or means, if they are labelled so."""
        words = closing_words(raw, self.reader.names, self.reader.sample)
        for row, word in enumerate(words, len(raw.records) - len(words)):
            if self._is_total_row(raw[row : row + 1], raw[:row], request, sums):
                self.reader.note_left_out(words[words.index(word) :])
                return raw[:row]
        return raw

    def _is_total_row(
        self, row: RawBatch, above: RawBatch, request: ColumnRequest, earlier: RunningSums
    ) -> bool:
        """Whether a row that starts with a word like "Total" is really a row of totals.

        The word alone proves nothing: "average" is also a rating, and "Total" is a firm.
        """
        numbers = self._all_numbers(row, request, faults := _Faults())
        if faults:
            return True
        cells = {name: as_text(row.cells[name])[0].strip() for name in row.cells.column_names}
        first = next(name for name in self.reader.names if cells.get(name))
        if (
            self.kind(first) not in (Kind.TEXT, Kind.IDENTIFIER)
            or not all(cells[name] for name in (*request.numbers, *request.all_labels))
            or any(
                normalize_label(cells[n]) not in self._encode(above, n)[0] for n in request.labels
            )
        ):
            return True
        return earlier.plus(self._all_numbers(above, request, faults)).match_row(numbers)

    def _raw_batches(self, request: ColumnRequest, whole: bool) -> Iterator[RawBatch]:
        """The reader's batches, with hints on which columns it may parse by itself."""
        textual = {*request.all_labels, *request.kept, *self._long_scores(request)}
        plain = {
            name: form.decimal
            for name in request.numbers
            if name not in textual and (form := self.number_formats.get(name))
            if form.decimal and number_formats.is_plain(self.sampled(name), form.decimal)
        }
        repeating = [n for n in (*request.labels, *request.levels) if n not in request.kept]
        batches = self.reader.read(request.names, plain, repeating, whole)
        if not whole:
            return batches
        # Only a file that turned out to be untidy comes in several parts.
        parts = list(batches)
        pa.default_memory_pool().release_unused()  # the parser's buffers, for NumPy to use next
        if len(parts) < 2:
            return iter(parts)
        cells = pa.concat_tables(part.cells for part in parts)
        return iter([RawBatch(cells, np.concatenate([part.records for part in parts]), 1.0)])

    def _long_scores(self, request: ColumnRequest) -> list[str]:
        """The scores that are whole numbers with more digits than a float keeps."""
        scores = (name for name, rule in request.numbers.items() if rule is NumberRule.SCORE)
        return [name for name in scores if any(map(_LONG.fullmatch, self.sampled(name)))]

    def _all_numbers(
        self, raw: RawBatch, request: ColumnRequest, faults: _Faults
    ) -> dict[str, np.ndarray]:
        arrays = parallel_map(partial(self._numbers, raw, request, faults), list(request.numbers))
        return dict(zip(request.numbers, arrays, strict=True))

    def _numbers(
        self, raw: RawBatch, request: ColumnRequest, faults: _Faults, name: str
    ) -> np.ndarray:
        """A column as numbers, with NaN where missing."""
        cells, reading = raw.cells[name], self.reader.reading
        if is_text(cells.type) and name in self._long_scores(request):
            with suppress(pa.ArrowInvalid):
                cells = cells.cast(pa.int64())
        if is_text(cells.type):
            cells, stray = number_formats.parse(
                cells, self.number_formats[name], reading.missing_numbers
            )
            if stray >= 0:
                faults.strays.setdefault(name, int(raw.records[stray]))
        elif not is_number(cells.type) and not pa.types.is_null(cells.type):
            raise InputError(
                f"{self._describe(name)} holds {self.kind(name).value}. Use a column of numbers."
            )
        if pa.types.is_decimal(cells.type):  # Arrow's direct cast often misses the nearest float
            cells = cells.cast(pa.string()).cast(pa.float64())
        stored = cells.type
        floating = pa.types.is_floating(stored)
        exact = floating or (pa.types.is_integer(stored) and not cells.null_count)
        if not (request.numbers[name] is NumberRule.SCORE and exact):
            cells = cells.cast(pa.float64(), safe=False)
        values = as_numpy(cells)
        marks = [float(mark) for mark in reading.missing or () if _DECIMAL.fullmatch(mark)]
        if marks and floating:
            with np.errstate(over="ignore"):
                marks = np.array(marks, stored.to_pandas_dtype()).tolist()
        if marks and (marked := np.isin(values, marks)).any():  # -999 may be written -999.0
            return np.where(marked, np.nan, values)
        return values

    def _labels(
        self, raw: RawBatch, request: ColumnRequest, name: str, spellings: Spellings, tally: Tally
    ) -> _Coded:
        """A column of labels, each in its usual spelling unless the column is one of the groups."""
        if name in request.days:
            days = pa.Table.from_arrays([without_times(raw.cells[name])], [name])
            raw = replace(raw, cells=days)
        if name not in (*request.labels, *request.levels):
            return self._encode(raw, name)
        is_optional = name == request.target and request.skip_unlabelled
        classes, codes = self._encode(raw, name, {"?"} if is_optional else set())
        usual = respellings(classes, codes, spellings.setdefault(spelling_key(name), {}))
        if not usual:
            return classes, codes
        sizes = _sizes(classes, codes)
        tally.respelled.update({(name, own, other): sizes[own] for own, other in usual.items()})
        return recoded([usual.get(label, label) for label in classes], codes)

    def _missing_cells(
        self,
        raw: RawBatch,
        request: ColumnRequest,
        numbers: dict[str, np.ndarray],
        labels: dict[str, _Coded],
        faults: _Faults,
    ) -> dict[str, np.ndarray]:
        """A mask for each column with missing cells. Those that are not allowed are faults."""
        flawed = parallel_map(lambda values: not np.isfinite(values).all(), list(numbers.values()))
        missing, breaches = {}, {}
        for (name, values), flaw in zip(numbers.items(), flawed, strict=True):
            rule = request.numbers[name]
            if flaw or rule in (NumberRule.WEIGHT, NumberRule.COUNT):
                missing[name], breaches[name] = np.isnan(values), rule.fails(values)
        missing |= {name: codes < 0 for name, (_, codes) in labels.items()}
        missing = {name: mask for name, mask in missing.items() if mask.any()}
        allowed = {*request.gaps, *[request.target] * request.skip_unlabelled}
        refused = {} if self.reader.reading.drop_missing else missing
        for masks, found in (breaches, faults.breaches), (refused, faults.gaps):
            for name, mask in masks.items():
                if mask.any() and (masks is breaches or name not in allowed):
                    found.setdefault(name, int(raw.records[mask.argmax()]))
        return missing

    def _complete_rows(
        self,
        raw: RawBatch,
        request: ColumnRequest,
        numbers: dict[str, np.ndarray],
        labels: dict[str, _Coded],
        missing: dict[str, np.ndarray],
        tally: Tally,
    ) -> Rows:
        """The rows that have no missing cell, other than gaps that the request allows."""
        drops_all = self.reader.reading.drop_missing
        gaps = missing.keys() & request.gaps
        if drops_all:  # a target's gaps are outcomes that are not known yet
            gaps &= {request.target}
        dropping = {name: mask for name, mask in missing.items() if name not in gaps}
        complete = ~np.logical_or.reduce(list(dropping.values())) if dropping else None
        keep = slice(None) if complete is None else complete
        for name, mask in missing.items():
            counts, cells = (tally.gaps, mask[keep]) if name in gaps else (tally.missing, mask)
            counts[name] += int(np.count_nonzero(cells))
        if drops_all and request.target:
            classes, codes = labels[request.target]
            tally.classes.update(_sizes(classes, codes))
            tally.lost.update({} if complete is None else _sizes(classes, codes[~complete]))
        labels = labels | {name: with_gaps(*labels[name]) for name in gaps & labels.keys()}
        return Rows(
            {name: values[keep] for name, values in numbers.items()},
            {
                name: drop_unused_classes(classes, codes[keep])
                for name, (classes, codes) in labels.items()
            },
            raw.records[keep],
            complete,
            raw.cells.select(list(request.kept)),
            raw.progress,
        )

    def _encode(self, raw: RawBatch, name: str, marks: Collection[str] = ()) -> _Coded:
        missing = {*self.reader.missing_text, *marks}
        if is_number(raw.cells[name].type):
            missing |= {"nan"}
        try:
            return encode_labels(raw.cells[name], missing)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"{self._describe(name)} holds {Kind.OTHER.value}. Use another column."
            ) from error

    def _refuse_second_header(self, rows: Rows) -> None:
        """Refuse a repeated header. Where a column has numbers, it is refused as a stray cell."""
        columns = rows.labels.items()
        if len(columns) > 1 and not rows.numbers and all(n in c.classes for n, c in columns):
            again = np.logical_and.reduce([(c.classes == name)[c.codes] for name, c in columns])
            if again.any() and not self.reader.reading.no_header:
                place, _ = self.reader.locate(int(rows.records[again.argmax()]), min(rows.labels))
                raise InputError(f"{self.reader.path} repeats its header at {place}. Delete it.")

    def _find_numbers_as_text(self, rows: Rows, name: str, faults: _Faults) -> None:
        """A feature whose first rows looked like text is at fault if most levels are numbers."""
        labels = rows.labels[name]
        texts = [label for label in labels.classes if label is not MISSING]
        if self.kind(name) is not Kind.IDENTIFIER and mostly_numbers(texts):
            words = np.array([not (c is MISSING or looks_numeric(c)) for c in labels.classes])
            faults.strays.setdefault(name, int(rows.records[words[labels.codes].argmax()]))

    def _refuse(self, faults: _Faults, request: ColumnRequest, tally: Tally) -> None:
        """Raise one error for all the faults, if there are any."""
        refusals = Refusals()
        refusals.errors += self._stray_errors(faults.strays)
        for name, record in list(faults.breaches.items())[:_MOST_LOCATED]:
            place, value = self.reader.locate(record, name)
            found = f"{self._describe(name)} has {value.strip()} at {place}"
            refusals.errors.append(
                InputError(f"{found}. It must be {request.numbers[name].value}.")
            )
        # A stray cell was read as NaN too.
        if gaps := {
            name: first for name, first in faults.gaps.items() if name not in faults.strays
        }:
            refusals.errors.append(self._missing_error(gaps, tally, request))
        refusals.raise_any()

    def _describe(self, name: str) -> str:
        return f"Column {quoted(name)} of {self.reader.path}"

    def _stray_errors(self, strays: dict[str, int]) -> list[InputError]:
        """The errors for stray cells. Those that have the same remedy share one."""
        names, errors, plain = [n for n in self.reader.names if n in strays], [], {}
        for name in names[:_MOST_LOCATED]:
            place, value = self.reader.locate(strays[name], name)
            cell = f"{quoted(value.strip()[:60])} at {place}"
            if error := self._decimal_error(name, value, f"{self._describe(name)} has {cell}"):
                errors.append(error)
            else:
                plain[name] = cell
        if plain:
            first, *others = plain
            hint = ""
            if strays[first] == 0 and self.reader.hand_edited:
                hint = f" If that row is a header, leave out {_NO_HEADER}."
                hint = (
                    hint
                    if self.reader.reading.no_header
                    else " If that row holds units, delete it."
                )
            more = "".join(f"; {quoted(name)} has {plain[name]}" for name in others)
            it, holds = ("each", "the columns hold") if others else ("it", "the column holds")
            errors.append(
                InputError(
                    f"{self._describe(first)} has {plain[first]}, which is not a number like the "
                    f"others{more}. Correct {it}, name it with {keyword('missing')}, or give "
                    f"{keyword('categorical', ','.join(plain))} if {holds} labels.{hint}"
                )
            )
        if unlocated := names[_MOST_LOCATED:]:
            errors.append(InputError(f"There are also stray cells in {listed(unlocated, 50)}."))
        return errors

    def _decimal_error(self, name: str, value: str, found: str) -> InputError | None:
        """The error for a stray cell that would be a number with the right decimal mark."""
        reading, form = self.reader.reading, self.number_formats.get(name)
        if form and form.assumed and number_formats.has_decimal_comma([value]):
            return InputError(
                f"{found}, but the rows above it were read with a decimal point. "
                f"Correct it, or give {keyword('decimal', ',')} if the column has decimal commas."
            )
        if number_formats.is_ambiguous(value) and not reading.decimal:
            return InputError(
                f"{found}, which may have a decimal mark or a thousands separator. "
                f"Give the decimal mark, as {keyword('decimal', '.')} or {keyword('decimal', ',')}."
            )
        return None

    def _missing_error(
        self, gaps: dict[str, int], tally: Tally, request: ColumnRequest
    ) -> InputError:
        name = min(gaps, key=gaps.__getitem__)
        record, count = gaps.pop(name), tally.missing[name]
        place, value = self.reader.locate(record, name)
        cells = "value, at" if count == 1 else "values, the first at"
        said = f" ({quoted(value.strip())})" if value.strip() else ""
        others = [f"{quoted(other)} has {tally.missing[other]:,}" for other in gaps]
        more = "".join(f"; {other}" for other in others[:50]) + "; and so on" * (len(others) > 50)
        remedy = f"Fill them in, or give {keyword('drop_missing', True)}"
        if request.every_row:
            remedy += f" or {keyword('fill_missing', True)}"
        if value.strip().isalpha() and value.strip().isupper():
            remedy += f" (or {keyword('missing', '')} if {quoted(value.strip())} is a label)"
        return InputError(
            f"{self._describe(name)} has {count:,} missing {cells} {place}{said}{more}. {remedy}."
        )


def _sizes(classes: list[str], codes: np.ndarray) -> dict[str, int]:
    """The rows that have each label."""
    counts = np.bincount(codes + 1, minlength=len(classes) + 1)[1:]
    return dict(zip(classes, counts.tolist(), strict=True))
