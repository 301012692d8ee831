"""What plan tells the hooks about a task. It travels in the task's memo."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec

from loop_engine.model.result import Finding, Inspection, Result
from loop_engine.model.state import Seen
from loop_engine.model.task import Task
from loop_engine.sources.repos.review import Review

_WEIGHT = ("verified", "reported", "unresolved")


@dataclass(frozen=True)
class Brief:
    commit: str  # that was read; a sequel may have a newer base
    last_turn: Seen | None = None
    cursor: tuple[int, int] | None = None  # from, to
    most_findings: int = 10  # code's and the agent's together
    review: Review | None = None
    backlog: str | None = None  # the file that findings go to
    report: Literal["reports", "experiments"] | None = None
    stem: str = ""  # the start of the report's name
    taken: tuple[str, ...] = ()  # the names that start so already
    secret: bool = True  # the name may quote nothing

    @classmethod
    def of(cls, task: Task) -> "Brief":
        return msgspec.convert(task.memo["brief"], cls)

    def memo(self) -> dict[str, Any]:
        return {"brief": msgspec.to_builtins(self)}

    def with_findings(self, result: Result) -> Result:
        """With code's findings too. However many those are, the agent's weightiest keeps a place."""
        if self.review is None:
            return result
        inspection = result.inspection or Inspection((), "No agent inspected it.")
        by_code, theirs = (*self.review.owners, *self.review.mendable), inspection.findings
        known = {(each.file, each.title.lower()) for each in by_code}
        theirs = tuple(each for each in theirs if (each.file, each.title.lower()) not in known)
        kept_first = theirs[: int(self.most_findings > 1)]
        others = _by_weight((*by_code, *theirs[len(kept_first) :]))[: self.most_findings - len(kept_first)]
        kept = _by_weight((*others, *kept_first))
        more = len(by_code) + len(theirs) - len(kept)
        gaps = (self.review.gaps, inspection.text, f"Findings over the cap, not listed: {more}." * bool(more))
        return replace(result, inspection=Inspection(kept, " ".join(filter(None, gaps))))


def _by_weight(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda each: _WEIGHT.index(each.label)))
