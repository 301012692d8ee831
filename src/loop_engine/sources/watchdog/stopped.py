"""A stop halts the digest too and keeps the dead-man URL content, so one that is forgotten would never show."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from loop_engine.model import effects
from loop_engine.model.config import Job
from loop_engine.model.effects import Inward
from loop_engine.model.state import JobState, Need, Seen
from loop_engine.views.watchdog import STILL_STOPPED

LOOKED, HALTED = "slots", "halted"  # the keys of its last look, and of the first that a stop cut short
REMINDS_AFTER = timedelta(days=3)


def while_stopped(watchdog: Job, entry: JobState, now: datetime) -> Iterator[Inward]:
    yield effects.Mark(watchdog.name, LOOKED, Seen("", now))  # a slot that passes meanwhile is no miss
    if (first := entry.seen.get(HALTED)) is None:
        yield effects.Mark(watchdog.name, HALTED, Seen("", now))
    elif now - first.at >= REMINDS_AFTER:
        text = (
            f"No job has done anything since {first.at:%Y-%m-%d}, because of KILLSWITCH. To go on, run `loops resume`."
        )
        yield effects.Raise(Need(STILL_STOPPED, STILL_STOPPED, text))
