"""Five-field cron, as GitHub reads it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from cronsim import CronSim, CronSimError

_ANY_DAY = datetime(2000, 1, 1)  # noqa: DTZ001 (only the parsed fields are used)
_EXTENSIONS = re.compile(r"#|(?<![A-Z])LW?(?![A-Z])")


@dataclass(frozen=True)
class Cron:
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...] | None  # None: not restricted
    months: tuple[int, ...]
    weekdays: tuple[int, ...] | None  # 0 is Sunday

    @classmethod
    def parse(cls, text: str) -> "Cron":
        fields = re.sub(r"\s*,\s*", ",", text.upper()).split()
        if len(fields) != 5:
            raise ValueError(f"it has {len(fields)} field{'s' * (len(fields) != 1)}, not 5")
        if _EXTENSIONS.search(" ".join(fields)):
            raise ValueError("GitHub accepts neither L nor #")
        try:
            parsed = CronSim(" ".join(fields), _ANY_DAY)
        except CronSimError as error:
            raise ValueError(str(error).lower()) from None
        weekdays = {day % 7 for day in parsed.weekdays if isinstance(day, int)}
        return cls(
            minutes=tuple(sorted(parsed.minutes)),
            hours=tuple(sorted(parsed.hours)),
            days=None if fields[2] == "*" else tuple(sorted(parsed.days)),
            months=tuple(sorted(parsed.months)),
            weekdays=None if fields[4] == "*" else tuple(sorted(weekdays)),
        )

    def fires_on(self, day: date) -> bool:
        """When both day fields are restricted, either may match."""
        fields = ((self.days, day.day), (self.weekdays, day.isoweekday() % 7))
        matches = [value in allowed for allowed, value in fields if allowed is not None]
        return day.month in self.months and (any(matches) or not matches)

    def wall_times(self, first: date, last: date) -> Iterator[datetime]:
        for day in (first + timedelta(days=offset) for offset in range((last - first).days + 1)):
            if self.fires_on(day):
                yield from (datetime.combine(day, time(hour, minute)) for hour in self.hours for minute in self.minutes)
