"""Copies the data, less its private columns, into a database of our own. No check ever touches the file itself.

An authorizer alone would not do: it is not asked about `JOIN ... USING`, and knows nothing of what generated columns,
indexes and full-text tables were made from.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from loop_engine.sources.dataset import sheet
from loop_engine.sources.dataset.options import DataError, hint, shown

_TOKENS = re.compile(r"""'[^']*'|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?(?:\*/|\Z)|"((?:[^"]|"")*)\"""", re.DOTALL)
_CODE = re.compile(r"0\d+|\d{16,}")  # as a number it would lose digits


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def quoted(name: str) -> str:
    """In backticks, since SQLite takes a double-quoted name that it does not know for a string."""
    return f"`{name.replace('`', '``')}`"


def with_strict_names(sql: str, only: Collection[str] | None = None) -> str:
    def strict(token: re.Match[str]) -> str:
        name = token[1] and token[1].replace('""', '"')
        return quoted(name) if name and (only is None or folded(name) in only) else token[0]

    return _TOKENS.sub(strict, sql)


@dataclass
class Privacy:
    names: Sequence[str]  # each `column` or `table.column`
    hidden: set[str] = field(default_factory=set)  # the columns that were left out, folded
    _met: dict[str, str] = field(default_factory=dict)

    def hides(self, table: str, column: str) -> bool:
        spellings = {folded(each): each for each in (column, f"{table}.{column}")}
        self._met |= spellings
        if is_private := any(folded(name) in spellings for name in self.names):
            self.hidden.add(folded(column))
        return is_private

    def insist_all_were_met(self) -> None:
        for name in (name for name in self.names if folded(name) not in self._met):
            # The header of a CSV file that lacks one is somebody's row, so nothing is suggested from afar.
            near = hint(name, [each for each in self._met.values() if ("." in each) == ("." in name)])
            advice = near if near.startswith("Did") else 'Correct it in "private".'
            raise DataError("private-unknown", f"No check ran: no table has the private column {shown(name)}. {advice}")


def copy_database(db: sqlite3.Connection, file: Path, privacy: Privacy) -> None:
    db.execute("attach ? as given", (f"{file.as_uri()}?mode=ro&immutable=1",))
    tables = "select name from pragma_table_list where (schema, type) = ('given', 'table') and name not glob 'sqlite_*'"
    for (table,) in db.execute(tables).fetchall():
        _copy_table(db, table, privacy)
    views = db.execute("select sql from given.sqlite_master where type = 'view'").fetchall()
    db.execute("detach given")
    for (sql,) in views:
        if re.match(r"(?i)create\s+view\s", str(sql)):
            with suppress(sqlite3.Error):  # a check that names it will say that it is not there
                db.execute(with_strict_names(sql, privacy.hidden))


def _copy_table(db: sqlite3.Connection, table: str, privacy: Privacy) -> None:
    columns = db.execute("select name, type, hidden from pragma_table_xinfo(?, 'given')", (table,)).fetchall()
    kept = [each for each in columns if not privacy.hides(table, each[0])]
    types = {name: kind for name, kind, is_generated in kept if not is_generated or len(kept) == len(columns)}
    if not types:
        return
    name = quoted(table)
    shapes = (f"{quoted(each)} {kind and quoted(kind)} {_collation(db, table, each)}" for each, kind in types.items())
    db.execute(f"create table main.{name} ({', '.join(shapes)})")
    db.execute(f"insert into main.{name} select {', '.join(map(quoted, types))} from given.{name} not indexed")
    # Without its indexes, a query that is quick for the owner could run out of time here.
    leading = (
        "select i.name from pragma_index_list(?1, 'given') l, pragma_index_info(l.name, 'given') i where not seqno"
    )
    keys = "select name from pragma_table_info(?1, 'given') where pk = 1"
    for (column,) in db.execute(f"{leading} union {keys}", (table,)).fetchall():
        if column in types:
            db.execute(f"create index main.{quoted(f'{table} by {column}')} on {name} ({quoted(column)})")


def _collation(db: sqlite3.Connection, table: str, column: str) -> str:
    """No pragma tells it, but a union compares as its first column does."""
    probe = f"select {quoted(column)} from given.{quoted(table)} where 0 union select 'a' union select 'A'"
    with suppress(sqlite3.OperationalError):  # one of the owner's own
        return "collate nocase" if len(db.execute(probe).fetchall()) == 1 else ""
    return ""


def copy_sheet(db: sqlite3.Connection, file: Path, table: str, privacy: Privacy, decimal_comma: bool) -> list[int]:
    """Returns the lines that were left out, because their cells may have slipped into other columns."""
    ragged, codes = list[int](), set[str]()
    with sheet.reading(file) as (header, rows):
        places = _open_columns(header, table, privacy)
        width = max(place for place, title in enumerate(header, 1) if title)
        # A column's type is known only after its last row.
        db.execute(f"create temp table untyped ({', '.join(map(quoted, places))})")
        insert = f"insert into temp.untyped values ({', '.join('?' * len(places))})"
        db.execute("begin")
        for line, cells in rows:
            if any(cells[len(header) :]) or (privacy.hidden and not width <= len(cells) <= len(header)):
                ragged.append(line)
                continue
            taken = [cells[place] if place < len(cells) else "" for place in places.values()]
            taken = list(map(sheet.with_decimal_point, taken)) if decimal_comma else taken
            codes.update(compress(places, map(_CODE.fullmatch, taken)))
            db.execute(insert, [cell or None for cell in taken])
    shapes = (f"{quoted(name)} {'text' if name in codes else 'numeric'}" for name in places)
    db.execute(f"create table main.{quoted(table)} ({', '.join(shapes)})")
    db.execute(f"insert into main.{quoted(table)} select * from temp.untyped")
    db.execute("drop table temp.untyped")
    db.execute("commit")
    return ragged


def _open_columns(header: Sequence[str], table: str, privacy: Privacy) -> dict[str, int]:
    """Each one's name, made unique, and its place."""
    places: dict[str, int] = {}
    for place, title in enumerate(header):
        if not privacy.hides(table, title):
            is_taken = folded(title) in map(folded, places)
            places[f"{title or 'column'}_{place + 1}" if is_taken or not title else title] = place
    return places
