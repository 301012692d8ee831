"""A CSV file as people save it, read line by line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from loop_engine.model.text import LFS_POINTER
from loop_engine.sources.dataset.options import DataError

MOST_BYTES = 100 * 2**20
LONGEST_LINE = 16 * 2**20
MOST_COLUMNS = 2000  # SQLite's own limit
DELIMITERS = ",;\t|"
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 100, 2**20
_OTHER_FORMAT = re.compile(r'(?i)\0|\A\s*(?:\[\s*[\[{"]|\{\s*"|<[!?]|<html)')  # binary, JSON, XML or a web page
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
_NAME = re.compile(r"[^\W\d].*")
_WITH_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([.\s]\d{3})+)(,\d+)?")

Rows = Iterator[tuple[int, list[str]]]  # each with the number of its line


@contextmanager
def reading(file: Path) -> Iterator[tuple[list[str], Rows]]:
    """The header, and the rows below it."""
    if file.stat().st_size > MOST_BYTES:
        raise DataError("too-large", f"A CSV file may have {MOST_BYTES:,} bytes. Publish it as SQLite.")
    csv.field_size_limit(LONGEST_LINE)
    with file.open(encoding=_encoding_of(file), errors="replace", newline="") as text:
        sample = text.read(_SAMPLE_CHARACTERS)
        if _OTHER_FORMAT.search(sample):
            raise DataError("unreadable", "It is neither SQLite nor CSV. Publish it unpacked, in one of those forms.")
        if sample.startswith(LFS_POINTER):
            raise DataError("unreadable", "It is a Git LFS pointer. Publish the file as a release asset.")
        # csv.Sniffer gives up on ragged lines, and takes decimal commas for delimiters.
        delimiter = max(DELIMITERS, key=lambda each: _regularity(sample, each))
        text.seek(0)
        yield _headed(_rows(text, delimiter), _filled_width(sample, delimiter))


def with_decimal_point(cell: str) -> str:
    return re.sub(r"[.\s]", "", cell).replace(",", ".") if _WITH_COMMA.fullmatch(cell) else cell


def _encoding_of(file: Path) -> str:
    with file.open("rb") as content:
        if content.read(2) in (b"\xff\xfe", b"\xfe\xff"):
            return "utf-16"
    try:
        with file.open(encoding="utf-8") as text:
            while text.read(_SAMPLE_CHARACTERS):
                pass
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def _headed(rows: Rows, width: int) -> tuple[list[str], Rows]:
    for line, cells in rows:
        if len(cells) > MOST_COLUMNS:
            raise DataError("too-large", f"Line {line} has over {MOST_COLUMNS:,} cells. Publish fewer columns.")
        is_title = width > 1 and (not any(cells[1:]) or 2 * sum(map(bool, cells)) < width)
        if is_title:
            continue
        below = list(islice(rows, 1))
        # As "Exported,2026-12-28" is, above a line of names.
        if below and any(map(_DATE.search, cells)) and all(map(_NAME.fullmatch, below[0][1][:width])) and width > 1:
            return below[0][1], rows
        return cells, chain(below, rows)
    raise DataError("no-rows", "The file has no header line.")


def _lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise DataError("too-large", f"Line {number} has {LONGEST_LINE:,} characters or more. Shorten it.")
        if "\0" in line:
            raise DataError("unreadable", f"Line {number} is not text. Publish the file again.")
        yield line.rstrip() + "\n" if line.rstrip().endswith('"') else line


def _rows(text: TextIO, delimiter: str) -> Rows:
    """Strict, since a quote left open would draw other columns, private ones too, into its cell."""
    reader, start = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        raise DataError("unreadable", f"Line {start} has a stray quote. Close it, or write it twice.") from None


def _first_rows(sample: str, delimiter: str) -> Iterator[list[str]]:
    with suppress(DataError):
        yield from (cells for _, cells in islice(_rows(io.StringIO(sample, newline=""), delimiter), _SAMPLE_ROWS))


def _filled_width(sample: str, delimiter: str) -> int:
    """How many columns are in use. A spreadsheet also saves those that were only formatted, or have a stray note."""
    rows, width = list(_first_rows(sample, delimiter)), _regularity(sample, delimiter)[1]
    uses = Counter(column for cells in rows for column, cell in enumerate(cells[:width]) if cell)
    return max(sum(count > 1 for count in uses.values()), min(len(uses), 2))


def _regularity(sample: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows have the usual number of cells, and that number."""
    widths = Counter(map(len, _first_rows(sample, delimiter)))
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 1))
    return (count, width) if width > 1 else (0, 1)
