"""The kinds of check."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from statistics import fmean, median
from typing import Any

from loop_engine.model.task import fingerprint
from loop_engine.model.times import as_utc, iso, parse_time
from loop_engine.sources.dataset.copying import folded
from loop_engine.sources.dataset.database import Database, Row
from loop_engine.sources.dataset.options import (
    Check,
    Count,
    DataError,
    Empties,
    Fresh,
    Moves,
    OnRows,
    Outliers,
    Sql,
    declared,
    hint,
    listed,
    shown,
)

Values = dict[str, float]

SMALLEST_GROUP = 5
MOST_KEYS = 100_000
MOST_CELLS = 12
_CLEAR_DATES = ("%d.%m.%Y", "%d.%m.%Y %H:%M", "%d.%m.%Y %H:%M:%S", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_NO_NUMBER = "no plain number, like 1234.5"
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


@dataclass
class Reading:
    """What one check saw. All text is Markdown."""

    figures: str = ""  # quotes nothing from the data
    found: dict[str, str] = field(default_factory=dict)  # by an id that is the same next time; any means failure
    detail: str = ""
    values: Values | None = None  # for next time
    code: str | None = None  # why it could not be made
    judged: bool = True

    def add(self, identity: object, text: str) -> None:
        self.found[fingerprint(repr(identity))] = text

    @property
    def fails(self) -> bool:
        return bool(self.found or self.code)


@dataclass(frozen=True)
class Given:
    db: Database
    now: datetime
    published: datetime
    before: Values | None  # from the data before this


def run_check(entry: Mapping[str, Any], given: Given) -> Reading:
    shape, run = KINDS[entry["kind"]]
    try:
        reading = run(declared(entry, shape), given)
        if odd := given.db.taken_for_numbers(entry.get("sql") or entry.get("where") or ""):
            reading.add("misread", f"Its SQL calculates with what is {_NO_NUMBER}: {_examples(odd)}.")
        return reading
    except DataError as error:
        return unmade(error)


def unmade(error: DataError) -> Reading:
    return Reading(detail=str(error), code=error.code)


def _fresh(check: Fresh, given: Given) -> Reading:
    reading, newest = Reading(), given.published
    if check.column:
        cells = [
            row[0] for row in _some(check, given.db.select(check, f"distinct {given.db.column(check, check.column)}"))
        ]
        times = {cell: _time(cell) for cell in cells if not _is_blank(cell)}
        # One wrong date in the future would keep the data fresh for ever.
        sound = {cell: at for cell, at in times.items() if at and at <= given.now + timedelta(days=1)}
        _note_odd(reading, [cell for cell in times if cell not in sound], "in the future, or not like 2026-10-19 04:00")
        if not sound:
            if not check.allow_empty and not times:
                reading.add("stale", "It holds no time.")
            return reading
        newest = max(sound.values())
    elif check.table or check.where:
        raise DataError("bad-setting", 'Name the "column" that holds the time.')
    days = max((given.now - newest) / timedelta(days=1), 0)
    reading.figures = f"{iso(newest)}, {days:.1f} days old"
    if days > check.days:
        reading.add("stale", f"It is over {check.days:g} days old.")
    return reading


def _count(check: Count, given: Given) -> Reading:
    count = given.db.select(check, "count(*)")[0][0]
    reading, was = Reading(f"{count:,} rows", values={"rows": count}), (given.before or {}).get("rows")
    if count == 0 and check.min != 0 and not check.allow_empty and (check.max is None or given.db.empty_tables()):
        reading.add("none", "There are no rows.")
    elif count < (check.min or 0):
        reading.add("few", f"That is under {check.min:,}.")
    if check.max is not None and count > check.max:
        reading.add("many", f"That is over {check.max:,}.")
    if was is not None:
        reading.figures += " (unchanged)" if was == count else f" (was {was:,.0f}, {_change(was, count)})"
        if check.percent is not None and _has_moved(was, count, check.percent):
            reading.add("moved", f"It changed by over {check.percent:g}%.")
    return reading


def _empties(check: Empties, given: Given) -> Reading:
    names, spaces = listed(check.columns), "char(9, 10, 13, 32, 160)"
    terms = (f"total(coalesce(trim({given.db.column(check, name)}, {spaces}), '') = '')" for name in names)
    rows, *counts = given.db.select(check, "count(*)", *terms)[0]
    _some(check, range(rows))
    reading = Reading(values=dict(zip(names, counts, strict=True)))
    parts = []
    for name, count in zip(names, counts, strict=True):
        was = (given.before or {}).get(name, count)
        parts.append(f"{shown(name)} {count:,.0f}" + f" (was {was:,.0f})" * (was != count))
        if 100 * count > check.percent * rows:
            reading.add(name, f"{shown(name)} is empty in {count:,.0f} rows ({count / rows:.1%}).")
    reading.figures = f"empty in {rows:,} rows: {', '.join(parts)}"
    return reading


def _outliers(check: Outliers, given: Given) -> Reading:
    reading = Reading()
    groups = _numbers(check, given, reading)
    large = {group: members for group, members in groups.items() if len(members) >= SMALLEST_GROUP}
    for group, members in large.items():
        middle = median(value for _, value in members)
        gaps = [abs(value - middle) for _, value in members]
        # Both estimate a standard deviation. The second serves where most values are the same.
        spread = 1.4826 * median(gaps) or 1.2533 * fmean(gaps)
        for (key, value), gap in zip(members, gaps, strict=True):
            if gap > check.deviations * spread:
                text = f"{_label(group + key)}{shown(value)}, where the median is {shown(middle)}"
                reading.add((group, key or value), text)
    judged, every = (sum(map(len, each.values())) for each in (large, groups))
    reading.figures = f"{judged:,} of {every:,} values are in groups of {SMALLEST_GROUP} or more"
    reading.judged = bool(large)
    return reading


def _moves(check: Moves, given: Given) -> Reading:
    reading, seen = Reading(), defaultdict[tuple[Row, Row], set[float]](set)
    for group, members in _numbers(check, given, reading).items():
        for key, value in members:
            seen[group, key].add(value)
    if len(seen) > MOST_KEYS:
        raise DataError("too-large", f"Only {MOST_KEYS:,} values are kept for next time. Narrow it with `where`.")
    if twice := [group + key for (group, key), values in seen.items() if len(values) > 1]:
        reading.add("twice", f'{_label(twice[0])}it has several values, as do {len(twice) - 1} more. Add to "key".')
    single = {place: min(values) for place, values in seen.items() if len(values) == 1}
    ids = {place: fingerprint(*(_as_key(cell) for part in place for cell in part)) for place in single}
    reading.values = {ids[place]: value for place, value in single.items()} or None
    if not given.before:
        reading.figures, reading.judged = f"{len(single):,} values, and none from earlier to compare with", False
        return reading
    pairs = {place: (given.before[ids[place]], value) for place, value in single.items() if ids[place] in given.before}
    moved = [place for place, pair in pairs.items() if _has_moved(*pair, check.percent)]
    for place in sorted(moved, key=lambda place: (repr(place[0]), -abs(_ratio(*pairs[place])))):
        was, value = pairs[place]
        reading.add(ids[place], f"{_label(place[0] + place[1])}{shown(was)} to {shown(value)} ({_change(was, value)})")
    if single and not pairs:
        reading.add("apart", 'No key is the same as last time. Choose a "key" that survives a rebuild.')
    if check.group and moved:
        counts = Counter(group for group, _ in moved).most_common(MOST_CELLS)
        reading.detail = f"By group: {'; '.join(f'{_label(group)}{count}' for group, count in counts)}."
    added, dropped = len(single) - len(pairs), len(given.before) - len(pairs)
    reading.figures = (
        f"{len(moved):,} of {len(pairs):,} moved over {check.percent:g}%; {added:,} added, {dropped:,} dropped"
    )
    return reading


def _sql(check: Sql, given: Given) -> Reading:
    names, rows = given.db.query(check.sql)
    if not rows and not check.allow_empty and (empty := given.db.empty_tables()):
        raise DataError("no-rows", f"{shown(empty[0])} has no rows, so finding nothing proves nothing.")
    places = {folded(name): place for place, name in enumerate(names)}
    for name in (name for name in listed(check.key) if folded(name) not in places):
        raise DataError("no-such-column", f"The query returns no column {shown(name)}. {hint(name, names)}")
    reading = Reading(f"{len(rows):,} rows")
    for row in rows:
        cells = (f"{shown(name)} {shown(cell)}" for name, cell in zip(names[:MOST_CELLS], row, strict=False))
        reading.add([row[places[folded(name)]] for name in listed(check.key)] or row, ", ".join(cells))
    return reading


KINDS: dict[str, tuple[type[Check], Callable[[Any, Given], Reading]]] = {
    "fresh": (Fresh, _fresh),
    "count": (Count, _count),
    "empties": (Empties, _empties),
    "outliers": (Outliers, _outliers),
    "moves": (Moves, _moves),
    "sql": (Sql, _sql),
}


def _some(check: OnRows, rows: Sequence[Any]) -> Sequence[Any]:
    if not rows and not check.allow_empty:
        raise DataError("no-rows", "There is nothing to check: no row matches, or none has a value.")
    return rows


def _numbers(check: Outliers | Moves, given: Given, reading: Reading) -> dict[Row, list[tuple[Row, float]]]:
    """Each group's keys and values. Blanks are the business of `empties`."""
    group, groups, odd = listed(check.group), defaultdict(list), []
    rows = given.db.columns(check, (check.column, *group, *listed(check.key)))
    for cell, *rest in _some(check, [row for row in rows if not _is_blank(row[0])]):
        if (value := _number(cell)) is None:
            odd.append(cell)
        else:
            groups[tuple(rest[: len(group)])].append((tuple(rest[len(group) :]), value))
    _note_odd(reading, odd, _NO_NUMBER)
    return groups


def _note_odd(reading: Reading, cells: list[Any], fault: str) -> None:
    if cells:
        reading.add("odd", f"Left out as {fault}: {_examples(cells)}.")


def _examples(cells: list[Any]) -> str:
    has_comma = re.fullmatch(r"[-+]?[\d.\s]+,(\d{1,2}|\d{4,})", str(cells[0]))
    return f"{', '.join(map(shown, cells[:3]))} ({len(cells):,} in all)" + '. Set "decimal_comma"' * bool(has_comma)


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _number(cell: object) -> float | None:
    text = str(cell).strip()
    return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) < 1e100 else None


def _as_key(cell: object) -> str:
    """A rebuild may store 7 as text, or as 7.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _time(cell: object) -> datetime | None:
    if (number := _number(cell)) and 1e8 <= number < 1e14:
        return datetime.fromtimestamp(number / 1000 if number >= 1e11 else number, UTC)
    with suppress(ValueError):
        return parse_time(str(cell).removesuffix("UTC").replace("/", "-"))
    for form in _CLEAR_DATES:
        with suppress(ValueError):
            return datetime.strptime(str(cell).strip(), form).replace(tzinfo=UTC)
    with suppress(ValueError, OverflowError):
        return as_utc(parsedate_to_datetime(str(cell)))
    return None


def _ratio(was: float, value: float) -> float:
    return (value - was) / abs(was) if was else math.inf if value else 0


def _has_moved(was: float, value: float, percent: float) -> bool:
    """Rounded, so that 1.00 to 1.30 is not over 30%."""
    return round(100 * abs(_ratio(was, value)), 9) > percent


def _change(was: float, value: float) -> str:
    return f"{_ratio(was, value):+.0%}" if was else "from zero"


def _label(cells: Row) -> str:
    return f"{' '.join(map(shown, cells))}: " if cells else ""
