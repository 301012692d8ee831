"""The inspect step: it edits nothing, and returns findings whose evidence the engine looks up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from loop_engine.attempt.answers import answered, clipped, typed
from loop_engine.attempt.crew import Crew
from loop_engine.attempt.prompt import REVISION, prompt_for
from loop_engine.attempt.site import Site
from loop_engine.checks.diff import TreeFiles
from loop_engine.model.paths import inside
from loop_engine.model.result import Count, Finding, Inspection
from loop_engine.model.task import text_lines

Words = Annotated[str, Meta(pattern=r"\S")]

SHORTEST_QUOTE = 8  # anything shorter is in most files
_FORM = """End with one JSON object that has these keys:

- "findings": a list of at most {most} objects, the weightiest first. It may be empty. Each has "title" (one line),
  "evidence" (what you saw) and "remedy" (what to do, and how to check that it is done). Where you can, add "file" and
  "quote", a passage copied exactly from that file. Add "unresolved": true if you could not tell whether it is a fault.
- "not_covered": what you did not look at, or could not check."""


@dataclass(frozen=True)
class _Finding:
    title: Words
    evidence: Words
    remedy: str | None = None
    file: str | None = None
    line: Count | None = None
    quote: str | None = None
    unresolved: bool | None = None


@dataclass(frozen=True)
class _Answer:
    findings: list[_Finding]
    not_covered: str | list[str]


def inspect(site: Site, crew: Crew, revision: str) -> Inspection:
    most = site.task.most_findings
    prompt = prompt_for(site, "inspect", None, {REVISION: revision, "Your answer": _FORM.format(most=most)})
    answer = crew.consult(
        "inspect", site.assignment.agents, prompt, site.commit, lambda said: typed(answered(said), _Answer)
    )
    files = TreeFiles(site.git, site.start.tree)
    first: dict[tuple[str | None, ...], _Finding] = {}
    for each in answer.findings:
        first.setdefault((*each.title.lower().split(), each.file), each)
    distinct = list(first.values())
    gaps = answer.not_covered if isinstance(answer.not_covered, str) else "; ".join(answer.not_covered)
    left_out = f" {len(distinct) - most} more findings were left out." * (len(distinct) > most)
    return Inspection(tuple(_looked_up(each, files, site) for each in distinct[:most]), clipped(gaps) + left_out)


def _looked_up(found: _Finding, files: Mapping[str, bytes], site: Site) -> Finding:
    path = found.file and clipped(found.file, 300).removeprefix("/sandbox/repo/").removeprefix("./")
    visible = path in files and not inside([path or ""], site.task.repo.hide_paths)
    line = _line_of(found.quote or "", files[path]) if path and visible else None
    quoted = f' It says: "{clipped(found.quote or "", 300)}"' if line else ""
    return Finding(
        title=clipped(" ".join(found.title.split()), 200),
        text=clipped(found.evidence) + quoted,
        label="unresolved" if found.unresolved else "verified" if line else "reported",
        file=path,
        line=line or found.line,
        remedy=clipped(found.remedy or ""),
    )


def _line_of(quote: str, content: bytes) -> int | None:
    wanted, lines = "".join(quote.split()), ["".join(line.split()) for line in text_lines(content)[0]]
    if len(wanted) < SHORTEST_QUOTE or (place := "".join(lines).find(wanted)) < 0:
        return None
    return next(number for number, line in enumerate(lines, 1) if (place := place - len(line)) < 0)
