"""What may be spent and what has been."""

from dataclasses import dataclass
from datetime import timedelta

UNITS = ("minutes", "calls", "tokens", "usd")
UNIT_NAMES = {"usd": "dollars"}
LONGEST_REST = timedelta(days=32)  # of an account whose quota is used up


@dataclass(frozen=True)
class Budget:
    """None is no limit."""

    minutes: float | None = None
    calls: int | None = None
    tokens: int | None = None
    usd: float | None = None


@dataclass(frozen=True)
class Spend:
    """What counts against a budget."""

    minutes: float = 0
    calls: int = 0
    tokens: int = 0
    usd: float = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(*(round(getattr(self, unit) + getattr(other, unit), 6) for unit in UNITS))


@dataclass(frozen=True)
class ActionsMinutes:
    """Since the watchdog last looked."""

    own: int = 0  # of the control repo's workflows
    targets: int = 0  # of the CI that our commits set off
    billed: int = 0  # those of both that ran in private repos
