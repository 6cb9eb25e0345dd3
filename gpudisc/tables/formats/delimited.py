"""CSV and other delimited text, which may be compressed.

The `csv` module reads the first rows, to find the separator and the header. Arrow reads the rest:
first quickly, with typed columns, and again as text from the first batch that it cannot parse.
"""

import codecs
import csv
import io
import math
import re
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from charset_normalizer import from_bytes

from gpudisc.errors import InputError, argument, keyword, listed, quoted
from gpudisc.tables.formats.reader import SAMPLE_ROWS, RawBatch, Reader, sample_rows
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.cells import Cells, empty_rows, spelling_key
from gpudisc.tables.parsing.footers import remark_detector
from gpudisc.tables.parsing.header import HEADER_SEARCH_ROWS, column_names
from gpudisc.tables.parsing.number_formats import looks_numeric

_SEPARATORS = "\t;|,"  # the comma is last, since in a tie it is the decimal mark
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_OPTION = argument("encoding")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PADDING = re.compile(rb"(?m)^ +| +(?= |\r?$)")
_HEAD_BYTES = 1 << 22
_BLOCK_BYTES = 1 << 22  # also the longest row; Arrow reads up to 32 blocks ahead
_LABELS = pa.dictionary(pa.int32(), pa.string())


class DelimitedReader(Reader):
    """A text file with one row to a line."""

    aligned = False  # whether runs of spaces separate the cells

    def __init__(self, path: Path, reading: ReadOptions, wanted: Sequence[str]) -> None:
        super().__init__(path, reading)
        with self._opened() as (_, stream):
            head = stream.read(_HEAD_BYTES)
        cut = len(head) == _HEAD_BYTES
        self.encoding = self._encoding(head[: (head.rfind(b"\n") + 1) & ~1] if cut else head)
        text = io.TextIOWrapper(io.BytesIO(head), self.encoding, "replace", newline="")
        lines = [text.readline().removeprefix("\ufeff"), *islice(text, 2 * SAMPLE_ROWS - 1)]
        if not any(map(str.strip, lines)):
            raise InputError(f"{path} is empty. Give a file with a header and rows below it.")
        csv.field_size_limit(_BLOCK_BYTES)
        self.separator = max(_SEPARATORS, key=lambda mark: _regularity(lines, mark))
        # Spaces separate cells only if nothing else does, and no line is a lone column's name.
        lone = not set(map(spelling_key, wanted)).isdisjoint(
            map(spelling_key, lines[:HEADER_SEARCH_ROWS])
        )
        if not (_regularity(lines, self.separator)[0] or lone):
            squeezed = [_PADDING.sub(b"", line.encode()).decode() for line in lines]
            plain, aligned = (_regularity(some, " ")[0] for some in (lines, squeezed))
            self.separator = " " if aligned else self.separator
            if aligned >= plain > 0 and squeezed != lines and self.encoding != "utf-16":
                self.aligned, lines = True, squeezed
        self._read_header(lines[:-1] if cut and len(lines) > 1 else lines, wanted)

    def _encoding(self, head: bytes) -> str:
        """The encoding that the user named, or else that of `head`, which ends with a line."""
        if name := self.reading.encoding:
            try:
                b"1234".decode(name, "replace")
            except (LookupError, UnicodeError):
                raise InputError(
                    f"{_OPTION} is {quoted(name)}, which is not known. Give one such as cp1252."
                ) from None
            return codecs.lookup(name).name
        # The library's language statistics mislead on tables, so only decoding is tested.
        best = from_bytes(
            head,
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,  # ignore cells that say "charset=..."
        ).best()
        if best is None:
            raise InputError(
                f"{self.path} is not Parquet, a workbook, or text in UTF-8, UTF-16 or "
                f"Windows-1252. If it is text, name its encoding with {_OPTION}."
            )
        if best.encoding == "cp1252":
            self.notes.append(f"{self.path} was read as Windows-1252; {_OPTION} changes that.")
        return codecs.lookup(best.encoding).name

    def _read_header(self, lines: list[str], wanted: Sequence[str]) -> None:
        """Find the header, and take the sample from the rows below it."""
        reader = csv.reader(lines, delimiter=self.separator)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        top, header = self.take_header(rows, wanted)
        self.skipped = ends[top - 1] if top else 0
        below = [row for row in rows[top:] if "".join(row).strip()][: sample_rows(len(header))]
        self.header_only = top == len(rows)
        widths = Counter(map(len, below))
        width = widths.most_common(1)[0][0] if below else len(header)
        if width == len(header) + 1:  # from a trailing separator, or from R's row names
            full = [row for row in below if len(row) == width]
            if not any(row[-1].strip() for row in full):
                header = [*header, ""]
            elif _are_row_names([row[0] for row in full]):
                header = ["", *header]
        elif not "".join(header[width:]).strip():
            header = header[:width]
        self.names, self.unnamed, self.repeated = column_names(header)
        below = [row for row in below if len(row) == len(header)]
        self.sample = {name: [row[n] for row in below] for n, name in enumerate(self.names)}
        self.types = dict.fromkeys(self.names, pa.string())

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """The file, and the stream of what it holds once it is decompressed."""
        file = pa.OSFile(str(self.path))
        start = file.read_at(4, 0) if file.size() else b""
        codec = next((name for mark, name in _COMPRESSIONS.items() if start.startswith(mark)), None)
        file.seek(0)
        try:
            # Arrow closes it when its last reader ends, which may be after we have stopped.
            stream = pa.CompressedInputStream(file, codec) if codec else file
            if start == b"PK\x03\x04":
                stream = pa.PythonFile(self._unzipped(zipfile.ZipFile(file)), "r")
            yield file, pa.TransformInputStream(stream, _squeezer()) if self.aligned else stream
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{self.path} is cut short or damaged ({error}). Copy or export it again."
            ) from error

    def _unzipped(self, archive: zipfile.ZipFile) -> IO[bytes]:
        names = [n for n in archive.namelist() if not n.endswith(("/", ".DS_Store"))]
        names = [name for name in names if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(f"{self.path} holds {listed(names)}. Unpack it, and name one file.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:
            raise InputError(
                f"{self.path} has a password, or an unusual compression. Unpack it first."
            ) from error

    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[RawBatch]:
        if self.header_only:
            return
        marks = Counter(plain.values())
        decimal = marks.most_common(1)[0][0] if marks else "."
        # The first column is where "Total" stands.
        types = dict.fromkeys([self.names[0], *names], pa.string()) | dict.fromkeys(labels, _LABELS)
        types |= {name: pa.float64() for name in plain if plain[name] == decimal}
        done = 0
        with suppress(pa.ArrowInvalid, UnicodeError):
            for raw in self._parse(types, decimal, whole, remarks=None):
                if empty_rows(raw.cells) is not None:  # the unread columns may not be empty
                    break
                yield raw
                done += len(raw.records)
            else:
                return
        yield from self._read_as_text(list(types), done)

    def _read_as_text(self, names: list[str], done: int) -> Iterator[RawBatch]:
        """The rows after the first `done`, as text. Empty rows and the footer are left out."""
        remarks: list[str] = []
        try:
            for raw in self._parse(self.types, ".", whole=False, remarks=remarks):
                start = max(done - int(raw.records[0]), 0)
                if start < len(raw.records):
                    raw = raw[start:].without_empty_rows()
                    cells = raw.cells.select(names)
                    cells.validate(full=True)
                    yield RawBatch(cells, raw.records, raw.progress)
        except (pa.ArrowInvalid, UnicodeError) as error:
            if "Empty CSV file" not in str(error):
                raise self._read_error(error) from error
        if remarks and not self._ends_with(remarks):
            raise self._read_error(ValueError("a remark stands among its rows"))
        self.note_left_out(remarks)

    @cached_property
    def _remark_detector(self) -> Callable[[str], bool]:
        return remark_detector(self.sample)

    def _is_remark(self, row: list[str]) -> bool:
        return len(row) < len(self.names) and self._remark_detector(row[0])

    def _ends_with(self, remarks: list[str]) -> bool:
        """Whether those lines end the file, with no data row among or after them."""
        with self._opened() as (_, stream):
            last = deque(io.TextIOWrapper(stream, self.encoding, "replace"), HEADER_SEARCH_ROWS)
        end = "".join(line for line in last if not self._blank(line))
        return "".join(end.split()).endswith("".join("".join(remarks).split()))

    def _parse(
        self, types: dict[str, pa.DataType], decimal: str, whole: bool, remarks: list[str] | None
    ) -> Iterator[RawBatch]:
        """Arrow's batches. Given a list of `remarks`, blank rows are skipped, and remarks added."""
        read = arrow_csv.ReadOptions(
            column_names=self.names,
            skip_rows=self.skipped,
            block_size=_BLOCK_BYTES,
            encoding="utf8" if self.encoding in ("utf-8", "utf-8-sig") else self.encoding,
        )
        parse = arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=True)
        if remarks is not None:
            parse.invalid_row_handler = partial(self._on_short_row, remarks)
        read_types = {self.names[-1]: pa.binary()} | types
        convert = arrow_csv.ConvertOptions(
            column_types=read_types,
            include_columns=list(read_types),
            null_values=list(self.reading.missing_numbers),
            decimal_point=decimal,
            check_utf8=remarks is None,
        )
        with self._opened() as (file, stream):
            if whole:
                parse.newlines_in_values = stream is not file or self._quotes_values()
                tables = iter([arrow_csv.read_csv(stream, read, parse, convert)])
            else:
                batches = arrow_csv.open_csv(stream, read, parse, convert)
                tables = (pa.Table.from_batches([batch]) for batch in batches)
            done = 0
            for cells in filter(len, tables):
                records = np.arange(done, done := done + len(cells))
                share = 1.0 if file.closed else file.tell() / file.size()
                yield RawBatch(cells.select(list(types)), records, share)
            if done:
                self._check_closed(cells[self.names[-1]][-1:], done - 1)

    def _on_short_row(self, remarks: list[str], row: Any) -> str:
        if self._blank(row.text):
            return "skip"
        if not self._is_remark(next(csv.reader([row.text], delimiter=self.separator))):
            return "error"
        remarks.append(row.text)
        return "skip"

    def _quotes_values(self) -> bool:
        """Whether a quote may follow the header. If none does, Arrow reads a fifth faster."""
        with self.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as m:
            end = m.rfind(b'"') + 1
            return end > _HEAD_BYTES or len(m[:end].splitlines()) > self.skipped

    def _check_closed(self, last: Cells, record: int) -> None:
        """Refuse a last cell whose open quote has swallowed the rest of the file."""
        if pa.types.is_floating(last.type):
            return
        _, _, rest = last.cast(pa.binary())[0].as_py().partition(b"\n")
        if rest.endswith(b"\n") or rest.count(self.separator.encode()) >= len(self.names) - 1 > 0:
            line, _ = self._record(record)
            raise self._unclosed(line)

    def _unclosed(self, line: int) -> InputError:
        return InputError(f"The row at line {line:,} of {self.path} does not end. Close its quote.")

    def _blank(self, text: str) -> bool:
        return not text.strip(f' \t\r\n"\x1a{self.separator}')

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow counts, each with its line. This is slow, and only for errors."""
        with self._opened() as (_, stream):
            text = io.TextIOWrapper(stream, self.encoding, "replace", newline="")
            reader = csv.reader(islice(text, self.skipped, None), delimiter=self.separator)
            line = self.skipped + 1
            try:
                for row in reader:
                    if len(row) == len(self.names) or not self._blank("".join(row)):
                        yield line, row
                    line = self.skipped + reader.line_num + 1
            except csv.Error as error:
                raise self._unclosed(line) from error

    def _record(self, record: int) -> tuple[int, list[str]]:
        rows = (found for found in self._records() if not self._is_remark(found[1]))
        return next(islice(rows, record, None))

    def _read_error(self, error: Exception) -> InputError:
        """Arrow's error, reworded with the line that caused it."""
        undecodable = isinstance(error, UnicodeError) or "UTF8" in str(error)
        for line, row in self._records():
            if undecodable and "\ufffd" in "".join(row):
                return InputError(
                    f"Line {line:,} of {self.path} is not {self.encoding} text. "
                    f"Name the file's encoding, as in {keyword('encoding', 'cp1252')}."
                )
            if len(row) != len(self.names):
                return InputError(
                    f"Line {line:,} of {self.path}, which starts {quoted(row[0][:40])}, has "
                    f"{len(row)} value{'s' * (len(row) > 1)} for {len(self.names)} columns. "
                    "Correct or delete that line."
                )
        return InputError(f"{self.path} cannot be read ({str(error)[:200]}). Export it again.")

    def locate(self, record: int, name: str) -> tuple[str, str]:
        line, row = self._record(record)
        return f"line {line:,}", row[self.names.index(name)]


def _squeezer() -> Callable[[Any], bytes]:
    """A filter that leaves one space between cells. A stream's last block is empty."""
    rest = b""

    def squeeze(block: Any) -> bytes:
        nonlocal rest
        text = rest + bytes(block)
        end = text.rfind(b"\n") + 1 if len(block) else len(text)
        rest = text[end:]
        return _PADDING.sub(b"", text[:end])

    return squeeze


def _are_row_names(cells: list[str]) -> bool:
    """Whether those cells can be R's row names. If not, the header lacks some other name."""
    fractions = (cell for cell in cells if looks_numeric(cell) and not cell.isdecimal())
    return len(set(cells)) == len(cells) and 2 * len(list(fractions)) < len(cells)


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many of the first rows have the commonest width, if that is more than one column."""
    rows = islice(csv.reader(lines, delimiter=separator), 2 * HEADER_SEARCH_ROWS)
    widths = Counter(len(row) for row in rows if row)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    # A header with no cell for the row names agrees too. A single column counts as tab-separated.
    if width == 1:
        return 0, separator == "\t"
    return count + (width > 2 and widths[width - 1] == 1), separator != ","
