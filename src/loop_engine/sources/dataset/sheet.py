"""A CSV file as people save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from loop_engine.sources.dataset.options import DataError

MOST_BYTES = 100 * 2**20
DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 100
_WITH_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?")


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with the number of its line


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


def read_sheet(content: bytes) -> Sheet:
    text = decoded(content)
    if "\0" in text:
        raise DataError("unreadable", "It is neither SQLite nor CSV. Publish it unpacked, in one of those forms.")
    if text.startswith("version https://git-lfs"):
        raise DataError("unreadable", "It is a Git LFS pointer. Publish the file as a release asset.")
    csv.field_size_limit(MOST_BYTES)
    # csv.Sniffer gives up on ragged lines, and takes decimal commas for delimiters.
    delimiter = max(DELIMITERS, key=lambda each: _regularity(text, each))
    width, rows = _regularity(text, delimiter)[1], list(_rows(text, delimiter))
    for index, (_, cells) in enumerate(rows):
        is_title = width > 1 and (not any(cells[1:]) or 2 * sum(map(bool, cells)) < width)
        if not is_title:
            return Sheet(cells, rows[index + 1 :])
    raise DataError("no-rows", "The file has no header line.")


def with_decimal_point(cell: str) -> str:
    return cell.replace(".", "").replace(",", ".") if _WITH_COMMA.fullmatch(cell) else cell


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Strict, since a quote left open would draw other columns, private ones too, into its cell."""
    lines = (line.rstrip() + "\n" if line.rstrip().endswith('"') else line for line in io.StringIO(text, newline=""))
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        raise DataError("unreadable", f"Line {start} has a stray quote. Close it, or write it twice.") from None


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows have the usual number of cells, and that number."""
    widths: Counter[int] = Counter()
    with suppress(DataError):
        widths.update(len(cells) for _, cells in islice(_rows(text[: 2**20], delimiter), _SAMPLE_ROWS))
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 1))
    return (count, width) if width > 1 else (0, 1)
