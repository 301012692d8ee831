"""When a quota comes back, from the many ways in which providers and CLIs say so."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from loop_engine.model.budget import LONGEST_REST

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?) ?(ms|[smhd])[a-z]*"
_EPOCH = re.compile(r'"resets_at": ?(\d+)')
_DELAY = re.compile(
    rf'(?:"retryDelay": ?"|(?:try again|retry|resets?) (?:in|after) )((?:{_PART}[ ,]*)+)', re.IGNORECASE
)
# The sandbox sets no TZ, and a CLI that names no zone is given UTC.
_CLOCK = re.compile(
    r"(?:resets|try again at|regain access on) (.{0,24}?\d(?::\d\d| ?[ap]m)(?: ?[ap]m)?)", re.IGNORECASE
)


def reset_time(headers: Mapping[str, str], said: str, now: datetime) -> datetime | None:
    """The first that is believable, most exact first. A wrong one could rest an account for years."""
    for kind, value in _mentions(headers, said):
        with suppress(ValueError, OverflowError, OSError):
            if now < (moment := _moment(kind, value, now)) <= now + LONGEST_REST:
                return moment.astimezone(UTC)
    return None


def _mentions(headers: Mapping[str, str], said: str) -> Iterator[tuple[str, str]]:
    yield "epoch", headers.get("anthropic-ratelimit-unified-reset", "")
    yield from (("epoch", found) for found in _EPOCH.findall(said))
    if retry_after := headers.get("retry-after"):
        yield ("delay", f"{retry_after}s") if retry_after[0].isdigit() else ("clock", retry_after)
    yield from (("delay", found[1]) for found in _DELAY.finditer(said))
    yield from (("clock", found) for found in _CLOCK.findall(said))


def _moment(kind: str, value: str, now: datetime) -> datetime:
    if kind == "epoch":
        return datetime.fromtimestamp(int(value), UTC)
    if kind == "delay":
        return now + timedelta(seconds=sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, value.lower())))
    midnight = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    moment = parser.parse(value, default=midnight)
    if moment > now or re.search(r"\d{4}", value):
        return moment
    return moment + timedelta(days=1) if value[0].isdigit() else moment.replace(year=moment.year + 1)
