"""How times are read and written: UTC, to the second."""

from datetime import UTC, datetime


def as_utc(moment: datetime) -> datetime:
    """A time with no offset is UTC, as in version 2."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_time(text: str) -> datetime:
    try:
        return as_utc(datetime.fromisoformat(text.strip().upper()))
    except OverflowError as error:
        raise ValueError(str(error)) from None


def iso(moment: datetime) -> str:
    return f"{as_utc(moment):%Y-%m-%dT%H:%M:%SZ}"
