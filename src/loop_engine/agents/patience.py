"""Watches the provider's replies, since some CLIs retry for ever or sleep until a quota comes back."""

import time
from datetime import UTC, datetime, timedelta

from loop_engine.agents.outcome import Refusal, class_of, is_final
from loop_engine.agents.resets import reset_time
from loop_engine.sandbox import Fence

PATIENCE_SECONDS = 45
LAST_WORDS_SECONDS = 3  # for a CLI that gives up by itself to print what it has used


def refusal_at(fence: Fence) -> Refusal | None:
    if (reply := fence.last_reply) == "unreachable":
        return Refusal(502, body="The gateway could not reach it.")
    if reply is None or reply.status < 300:
        return None
    return Refusal(reply.status, {name.lower(): value for name, value in reply.headers.items()}, reply.body)


def seconds_to_wait(refusal: Refusal, now: datetime) -> float | None:
    """None for an error that the CLI may get over by itself, such as a prompt that is too long."""
    if class_of(refusal.status, refusal.body) in (None, "agent-model"):
        return None
    resets_at = reset_time(refusal.headers, refusal.body, now) or now
    hopeless = is_final(refusal) or resets_at > now + timedelta(seconds=PATIENCE_SECONDS)
    return LAST_WORDS_SECONDS if hopeless else PATIENCE_SECONDS


class Patience:
    def __init__(self, fence: Fence) -> None:
        self._fence = fence
        self._failing_since: dict[int, float] = {}  # by the number of successes before

    def has_run_out(self) -> bool:
        if (refusal := refusal_at(self._fence)) is None:
            return False
        since = self._failing_since.setdefault(self._fence.successes, time.monotonic())
        limit = seconds_to_wait(refusal, datetime.now(UTC))
        return limit is not None and time.monotonic() - since >= limit and not self._fence.awaits_reply
