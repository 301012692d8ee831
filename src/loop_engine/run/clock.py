"""The engine's clock. No time in a record comes from an agent."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Clock:
    offset: timedelta = timedelta()

    @classmethod
    def starting_at(cls, moment: datetime | None) -> "Clock":
        return cls(moment - datetime.now(UTC)) if moment else cls()

    def now(self) -> datetime:
        return (datetime.now(UTC) + self.offset).replace(microsecond=0)

    @property
    def is_ahead(self) -> bool:
        """A claim or record dated in the future would hold back real slots, so such a clock writes nothing."""
        return self.offset > timedelta()
