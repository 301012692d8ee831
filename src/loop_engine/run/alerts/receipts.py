"""A note on disk of each alert that a service took, until the state has it. A service cannot be asked afterwards."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from loop_engine.model.alerts import Delivery


@dataclass(frozen=True)
class Receipts:
    path: Path

    def add(self, delivery: Delivery) -> None:
        with suppress(OSError), self.path.open("ab") as file:
            file.write(msgspec.json.encode(delivery) + b"\n")

    def __iter__(self) -> Iterator[Delivery]:
        with suppress(OSError, msgspec.DecodeError):
            yield from (msgspec.json.decode(line, type=Delivery) for line in self.path.read_bytes().splitlines())

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)
