"""The data as the checks see it: only to read, and within limits of time and size."""

import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

from loop_engine.model.times import iso
from loop_engine.sources.dataset.copying import Privacy, copy_database, copy_sheet, folded, quoted, with_strict_names
from loop_engine.sources.dataset.options import DataError, OnRows, Options, hint, shown

Row = tuple[Any, ...]

SECONDS_TO_COPY = 300
SECONDS_A_QUERY = 60
MOST_ROWS = 1_000_000  # of one query, as is the next
MOST_BYTES = 200 * 2**20
LONGEST_CELL = 16 * 2**20
MOST_PAGES = 2**19  # 2 GB
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION)
_ENCODINGS = {2: "UTF-16le", 3: "UTF-16be"}
_TABLES = "select name from sqlite_master where type in ('table', 'view')"
# A name that is added up, calculated with or compared with a number.
_NAME = r"""(?:\w+\.)?(\w+|"[^"]+"|`[^`]+`|\[[^\]]+\])"""
_AS_NUMBER = re.compile(
    rf"(?i)\b(?:sum|avg|total|abs|round)\(\s*{_NAME}\s*[,)]"
    rf"|(?<!\w){_NAME}\s*(?:[-+*/]|(?:[<>]=?|(?:not\s+)?\bbetween\b)\s*[-+]?[\d.])"
    rf"|(?:[-+*/]|\d\s*[<>]=?)\s*{_NAME}"
)
_BARRED_FUNCTIONS = ("load_extension", "fts3_tokenizer")


class Database:
    def __init__(self, db: sqlite3.Connection, file: Path, options: Options, now: datetime) -> None:
        self._parameters = {"now": iso(now)}
        self._db, self._privacy = db, Privacy(options.private)
        self.ragged: list[int] = []
        self._sheet: str | None = None  # the table of a CSV file
        self._read: set[str] = set()
        db.text_factory = lambda raw: raw.decode(errors="replace")
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_CELL)
        db.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000)
        for pragma in ("trusted_schema = off", "cell_size_check = on", "journal_mode = off", "synchronous = off"):
            db.execute(f"pragma {pragma}")
        db.execute(f"pragma max_page_count = {MOST_PAGES}")
        self._allow(SECONDS_TO_COPY)
        try:
            self._copy(file, options)
        except (sqlite3.Error, UnicodeError) as error:
            raise DataError("unreadable", f"The file is damaged or too large: {shown(error)}.") from None
        self._privacy.insist_all_were_met()
        self._columns: dict[str, list[str]] = {
            name: self._columns_of(name) for (name,) in db.execute(_TABLES).fetchall()
        }
        for function in ("json_each", "json_tree"):  # their first use counts as a write to the schema
            db.execute(f"select * from {function}('[]')")
        db.execute("pragma query_only = on")
        db.set_authorizer(self._authorize)

    def _copy(self, file: Path, options: Options) -> None:
        with file.open("rb") as content:
            header = content.read(60)
        if header.startswith(b"SQLite format 3\0"):
            # Only a database of the same encoding can be attached.
            self._db.execute(f"pragma encoding = '{_ENCODINGS.get(header[-1], 'UTF-8')}'")
            copy_database(self._db, file, self._privacy)
        else:
            self._sheet = PurePosixPath(options.asset or options.path or "").stem
            self.ragged = copy_sheet(self._db, file, self._sheet, self._privacy, options.decimal_comma)

    def _columns_of(self, table: str) -> list[str]:
        with suppress(sqlite3.Error):  # a view of what is not there
            return [name for (name,) in self._db.execute("select name from pragma_table_info(?)", (table,))]
        return []

    def _allow(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._db.set_progress_handler(lambda: time.monotonic() > deadline, 1000)

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and first and first in self._columns:
            self._read.add(first)
        is_barred = action == sqlite3.SQLITE_FUNCTION and second in _BARRED_FUNCTIONS
        return sqlite3.SQLITE_OK if action in _READING and not is_barred else sqlite3.SQLITE_DENY

    def query(self, sql: str) -> tuple[list[str], list[Row]]:
        """The names of its columns, and its rows."""
        self._allow(SECONDS_A_QUERY)
        self._read.clear()
        rows, size = [], 0
        try:
            with closing(self._db.execute(with_strict_names(sql), self._parameters)) as cursor:
                if cursor.description is None:
                    raise DataError("bad-sql", "It is no query. Write one `select`.")
                for row in cursor:
                    rows.append(row)
                    size += sum(len(cell) if isinstance(cell, str | bytes) else 8 for cell in row)
                    if len(rows) > MOST_ROWS or size > MOST_BYTES:
                        raise DataError("too-large", "It selects too much. Narrow it with `where`.")
                return [each[0] for each in cursor.description], rows
        except (sqlite3.Error, UnicodeError) as error:
            raise self._explained(str(error)) from None

    def select(self, check: OnRows, *terms: str) -> list[Row]:
        """The line break ends a comment in the owner's filter."""
        where = f" where ({check.where}\n)" if check.where else ""
        return self.query(f"select {', '.join(terms)} from {quoted(self.table(check))}{where}")[1]

    def columns(self, check: OnRows, names: Sequence[str]) -> list[Row]:
        return self.select(check, *(self.column(check, name) for name in names))

    def column(self, check: OnRows, name: str) -> str:
        known = self._columns[self.table(check)]
        return quoted(next((each for each in known if folded(each) == folded(name)), name))

    def table(self, check: OnRows) -> str:
        if check.table is None and len(self._columns) != 1:
            raise DataError("bad-setting", f'It needs a "table". {hint("", list(self._columns))}')
        for name in self._columns:
            if check.table is None or folded(name) == folded(check.table):
                return name
        raise self._explained(f"no such table: {check.table}")

    def taken_for_numbers(self, sql: str) -> list[str]:
        """A CSV file's cells that this SQL would misread: to SQLite, 1,5 adds 1 to a sum and is over any number."""
        if self._sheet is None or re.search(r"(?i)\btypeof\b", sql):  # its author knows
            return []
        code = re.sub(r"'[^']*'|--.*", "''", sql)
        used = {folded(name.strip('"`[]')) for names in _AS_NUMBER.findall(code) for name in names if name}
        names = (quoted(name) for name in self._columns[self._sheet] if folded(name) in used)
        # Only text that is a number through and through is equal to its own value.
        queries = (
            f"select {name} from {quoted(self._sheet)} where {name} <> cast({name} as numeric)" for name in names
        )
        return [cell for query in queries for (cell,) in self.query(query)[1]]

    def empty_tables(self) -> list[str]:
        """Of those that the last query read."""
        return [name for name in sorted(self._read) if not self.query(f"select 1 from {quoted(name)} limit 1")[1]]

    def _explained(self, said: str) -> DataError:
        if missing := re.match(r"(?s)no such table: (?:main\.)?(.*)", said):
            advice = hint(missing[1], list(self._columns))
            return DataError("no-such-table", f"There is no table {shown(missing[1])}. {advice}")
        if missing := re.match(r"(?s)no such column: (.*)|cannot join using column (.*) - column", said):
            whole = missing[1] or missing[2] or ""
            name = whole.rpartition(".")[2]
            if {folded(whole), folded(name)} & self._privacy.hidden:
                return DataError("private-column", f"{shown(whole)} is private, and no check can read it.")
            known = list(dict.fromkeys(each for names in self._columns.values() for each in names))
            homes = [f"{table}.{name}" for table, names in self._columns.items() if name in names]
            advice = f"There is {shown(homes[0])}." if homes else hint(name, known)
            return DataError(
                "no-such-column", f"There is no column {shown(whole)}. {advice} Text goes in single quotes."
            )
        if said == "interrupted":
            return DataError("too-slow", f"It took over {SECONDS_A_QUERY} s. Narrow it, or index the columns it joins.")
        if re.search("not authorized|authorization denied", said):
            return DataError("not-allowed", "A check can only read. Write one `select`.")
        return DataError("bad-sql", f"SQLite says: {shown(said, 200)}.")


@contextmanager
def opened(file: Path, options: Options, now: datetime) -> Iterator[Database]:
    """The copy has no name on disk. With no cache of statements, the authorizer sees every query."""
    with closing(sqlite3.connect("", uri=True, isolation_level=None, cached_statements=0)) as db:
        yield Database(db, file.absolute(), options, now)
