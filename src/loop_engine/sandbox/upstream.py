"""A model's endpoint: what may be asked of it, and how its key is kept out of what it answers."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from urllib.parse import quote, unquote

# A shorter value is a local model's dummy or a plain setting, and striking it out would garble replies.
_SHORTEST_KEY = 8
_PLAIN_PATH = re.compile(r"(/(?!\.+(/|$))[\w.~:@=,+-]+)*/?", re.ASCII)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # looked up in any case
    body: str  # the start of it, for an error


@dataclass(frozen=True)
class Upstream:
    url: str  # the request's path is appended
    headers: Mapping[str, str] = field(repr=False)  # they hold the real key
    paths: tuple[str, ...]  # globs

    def serves(self, path: str) -> bool:
        """Only a path that every server reads the same way."""
        plain = path.startswith("/") and "%2f" not in path.lower() and _PLAIN_PATH.fullmatch(unquote(path))
        return bool(plain) and any(fnmatchcase(unquote(path), glob) for glob in self.paths)

    @cached_property
    def _keys(self) -> list[bytes]:
        keys = {word for value in self.headers.values() for word in value.split()[-1:] if len(word) >= _SHORTEST_KEY}
        spellings = {each for key in keys for each in (key, key.replace("/", "\\/"), quote(key, safe=""))}
        return sorted((each.encode() for each in spellings), key=len, reverse=True)

    def scrub(self, data: bytes) -> bytes:
        for key in self._keys:
            data = data.replace(key, b"[key]")
        return data

    def scrub_stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Holds back only an ending that could be the start of a key, so that events are not delayed."""
        held = b""
        for chunk in chunks:
            data = self.scrub(held + chunk)
            doubtful = max((n for key in self._keys for n in range(len(key)) if data.endswith(key[:n])), default=0)
            ready, held = data[: len(data) - doubtful], data[len(data) - doubtful :]
            yield ready
        yield held
