"""The hours in which a model may be called, such as 22:00-06:00."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from loop_engine.model.slots import DAY, to_utc


def closes_at(window: str, timezone: str, now: datetime) -> datetime:
    """`now` itself if it is closed."""
    zone = ZoneInfo(timezone)
    start, end = (
        timedelta(hours=int(part[:-3]), minutes=int(part[-2:])) for part in window.replace(" ", "").split("-")
    )
    today = datetime.combine(now.astimezone(zone).date(), time.min)
    for midnight in (today, today - DAY):
        closing = to_utc(midnight + end + DAY * (end <= start), zone)
        if to_utc(midnight + start, zone) <= now < closing:
            return closing
    return now
