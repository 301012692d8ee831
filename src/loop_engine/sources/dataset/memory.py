"""What is kept for next time, in a file beside the findings."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from loop_engine.model.task import fingerprint
from loop_engine.sources.dataset.checks import Reading, Values
from loop_engine.sources.dataset.options import Options

MOST_SHOWN = 20
MOST_REMEMBERED = 2000
_LIMITS = ("days", "min", "max", "percent", "deviations", "allow_empty")


class Past(Struct, frozen=True, omit_defaults=True):
    """How a check came out."""

    failed: bool = False
    found: dict[str, str] | None = None  # None: there were too many to keep


class Trace(Struct, frozen=True, omit_defaults=True):
    data: str = ""  # the digest of the file that `values` are from
    values: Values | None = None
    before: Values | None = None  # from the file before that one
    last: Past | None = None
    earlier: Past | None = None

    def baseline(self, data: str) -> Values | None:
        return self.before if data == self.data else self.values

    def after(self, reading: Reading, data: str, past: Past | None) -> "Trace":
        """A check that could not be made forgets nothing: what it had found is not gone."""
        texts = dict.fromkeys(reading.found, "") | dict(islice(reading.found.items(), MOST_SHOWN))
        found = (past.found if past else {}) if reading.code else texts if len(texts) <= MOST_REMEMBERED else None
        last = Past(reading.fails, found)
        if reading.values is None:
            return Trace(self.data, self.values, self.before, last, past)
        return Trace(data, reading.values, self.baseline(data), last, past)


class Memory(Struct, frozen=True, omit_defaults=True):
    day: str = ""
    data: str = ""
    checks: dict[str, Trace] = {}
    sealed: str = ""  # all the rest, where the file is public

    def trace_of(self, entry: Mapping[str, Any], options: Options) -> Trace:
        return self.checks.get(trace_key(entry, options.private), Trace())


def trace_key(entry: Mapping[str, Any], private: Sequence[str]) -> str:
    """A new limit keeps a check's past. A new query or private column starts it afresh."""
    return fingerprint(
        json.dumps({k: v for k, v in entry.items() if k not in _LIMITS}, sort_keys=True), *sorted(private)
    )


def recall(content: bytes | None, key: str) -> Memory | None:
    """None if it cannot be read."""
    try:
        memory = msgspec.json.decode(content or b"{}", type=Memory)
        if memory.sealed:
            return msgspec.json.decode(_box(key).decrypt(base64.b64decode(memory.sealed)), type=Memory)
    except (ValueError, CryptoError):
        return None
    return memory


def written(memory: Memory, key: str | None = None) -> str:
    """Sealed if there is a key. Hashes would not do there: anyone could try a product's name and read its price."""
    if key:
        memory = Memory(sealed=base64.b64encode(_box(key).encrypt(msgspec.json.encode(memory))).decode())
    return msgspec.json.encode(memory).decode() + "\n"


def without_findings(trace: Trace, *, keeps_values: bool) -> Trace:
    last, earlier = (past and Past(past.failed) for past in (trace.last, trace.earlier))
    return (
        Trace(trace.data, trace.values, trace.before, last, earlier)
        if keeps_values
        else Trace(last=last, earlier=earlier)
    )


def _box(key: str) -> SecretBox:
    return SecretBox(hashlib.sha256(f"dataset\0{key}".encode()).digest())
