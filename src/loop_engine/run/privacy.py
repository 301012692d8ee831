"""What a public control repo may say of a private target: its name, codes, figures and links."""

import dataclasses
from typing import Any, TypeVar

from loop_engine.model.effects import Push
from loop_engine.model.needs import OUT_OF_REACH
from loop_engine.model.record import FREE_TEXT
from loop_engine.model.state import Change, Need

T = TypeVar("T")

WITHHELD = "The details are withheld, as the repo may be private and the control repo public."
# The engine words these from the control files and GitHub's answers, and quotes nothing from the target.
_QUOTING_NOTHING = frozenset(
    {
        *OUT_OF_REACH,
        "open-prs",
        "no-handoff-key",
        "needs-approval",
        "billing",
        "vault-review",
        "vault-settings",
        "default-branch-red",
    }
)


def without_free_text(value: T) -> T:
    if isinstance(value, Need):
        fix = "See its link, or run `loops doctor --repos` on your own machine."
        text = value.text if value.code in _QUOTING_NOTHING else f"{value.code}. {WITHHELD} {fix}"
        return dataclasses.replace(value, text=text)
    if isinstance(value, tuple):
        return tuple(map(without_free_text, value))  # type: ignore[return-value]
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value
    fields: dict[str, Any] = {
        name: (item and "") if name in FREE_TEXT else without_free_text(item) for name, item in vars(value).items()
    }
    if isinstance(value, Push) or (isinstance(value, Change) and (value.kind == "bot" or value.inherited)):
        fields["branch"] = "withheld"  # others name a branch after what it holds
    return dataclasses.replace(value, **fields)
