"""What the dashboard shows, as data. Free text stands only in `needs`, `killswitch` and `records`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

from loop_engine.model.control import Control
from loop_engine.model.record import Record
from loop_engine.model.slots import DAY, to_utc
from loop_engine.store.files import Files
from loop_engine.store.records import records_between
from loop_engine.views.dashboard.grid import Row, rows
from loop_engine.views.dashboard.health import Health, health
from loop_engine.views.dashboard.reverts import Reverts, reverts
from loop_engine.views.digest import Spent, shipped_in, spent_in
from loop_engine.views.outcomes import SlotOutcome, slot_outcomes
from loop_engine.views.status import Failing, NeedsYou, status

T = TypeVar("T")

FEWEST_DAYS = 7


@dataclass(frozen=True)
class Day:
    date: date
    merges: int
    spent: Spent


@dataclass(frozen=True)
class Dashboard:
    now: datetime
    timezone: str
    killswitch: str | None
    unconverted: list[str]
    needs: list[NeedsYou]
    failing: list[Failing]  # without their words
    days: list[Day]
    slots: list[SlotOutcome]
    grid: list[Row]
    merges: int
    spent: Spent
    reverts: Reverts
    repos: list[Health]
    records: list[Record]  # newest first
    is_public: bool = False


def dashboard(control: Control, files: Files, now: datetime, length: int) -> Dashboard:
    """Of the last `length` days, today among them."""
    zone = ZoneInfo(control.schedule.timezone_default)

    def day_of(moment: datetime) -> date:
        return moment.astimezone(zone).date()

    def by_day(items: Iterable[T], moment: Callable[[T], datetime]) -> dict[date, list[T]]:
        found = defaultdict(list)
        for item in items:
            found[day_of(moment(item))].append(item)
        return found

    dates = [day_of(now) - timedelta(days=back) for back in reversed(range(length))]
    start, end = (to_utc(datetime.combine(day, time.min), zone) for day in (dates[0], dates[-1] + DAY))
    records = [each for each in records_between(files, start, now) if start <= each.started <= now]
    records.sort(key=lambda each: each.started)
    standing, slots = status(control, files, now), slot_outcomes(control, files, start, end, now)
    shipped = list(shipped_in(control, files, records))
    runs_on, slots_on = by_day(records, lambda run: run.started), by_day(slots, lambda slot: slot.at)
    shipped_on = by_day(shipped, lambda each: min(each.at, now))
    # A young control repo gets no empty weeks before its first day.
    first = min((*runs_on, *slots_on, day_of(now) - timedelta(days=FEWEST_DAYS - 1)))
    dates = [day for day in dates if day >= first]
    undone = reverts(control.schedule, records)
    return Dashboard(
        now=now,
        timezone=zone.key,
        killswitch=standing.killswitch,
        unconverted=standing.unconverted,
        needs=standing.needs_you,
        failing=[replace(each, text="", url=None) for each in standing.failing],
        days=[Day(day, sum(each.merges for each in shipped_on[day]), spent_in(runs_on[day])) for day in dates],
        slots=slots,
        grid=rows(standing, [slots_on[day] for day in dates]),
        merges=sum(each.merges for each in shipped),
        spent=spent_in(records),
        reverts=undone,
        repos=health(control.registry, standing, records, shipped, undone),
        records=records[::-1],
    )
