"""Reading a CI log."""

import re

from loop_engine.checks.bench import tail
from loop_engine.gate.leaks import redacted

_TIME_STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
_NOT_STARTED = re.compile(r"job was not started because .{0,80}(payment|spending limit|billing|budget)", re.IGNORECASE)


def is_billing_refusal(log: str) -> bool:
    # Such a job has next to no log, unlike one that only prints these words.
    return len(log) < 2000 and _NOT_STARTED.search(log) is not None


def trimmed(log: str) -> str:
    """What leads up to the first failed step. After it comes only the runner's clean-up."""
    text = _TIME_STAMP.sub("", log)
    failed = re.search(r"^##\[error\]Process completed.*", text, re.MULTILINE)
    return redacted(tail(text[: failed.end()] if failed else text))
