"""One line of the doctor's report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from loop_engine.errors import LoopError
from loop_engine.forge.github.api import GitHubError
from loop_engine.model.markdown import inert

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    message: str
    fix: str = ""
    repo: str | None = None
    details: tuple[str, ...] = ()  # the only place for anything read from a target

    @property
    def text(self) -> str:
        return f"{self.message} ({'; '.join(self.details)})" if self.details else self.message


def guarded(check: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A check that cannot finish is a finding, and costs no other check."""
    try:
        yield from findings
    except LoopError as error:
        status = f": GitHub answered {error.status}" if isinstance(error, GitHubError) and error.status else ""
        fix = "Mend what the error names, and run `loops doctor` again."
        yield Finding(check, "problem", f"This could not be checked{status}.", fix, details=(str(error),))


def as_markdown(findings: Iterable[Finding]) -> str:
    lines = ["## loops doctor", ""]
    for each in sorted(findings, key=lambda each: ("problem", "warning", "ok").index(each.level)):
        lines.append(
            f"- **{each.level}** {each.check}{f' {inert(each.repo)}' if each.repo else ''}: {inert(each.text)}"
        )
        if each.fix:
            lines.append(f"  - Fix: {inert(each.fix)}")
    return "\n".join(lines) + "\n"
