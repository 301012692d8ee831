"""What a setting or a command means for the checks, whichever tool it belongs to."""

from dataclasses import dataclass, field
from typing import Literal

Area = Literal["tests", "coverage", "lint"]
Demand = Literal[
    "owed",  # must stay
    "limit",  # must not be added
    "floor",  # a number that must not fall
    "include",  # a path pattern: no file may drop out
    "exclude",  # a path pattern: no file may be added
]


@dataclass(frozen=True)
class Fact:
    demand: Demand
    area: Area
    key: str
    value: str = ""
    tool: str = ""  # for a linter, whose first settings may be as lax as they like
    path: str = field(default="", compare=False)
