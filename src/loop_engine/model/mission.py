"""A mission's papers, which lie in one folder of the target. A person may edit any of them."""

import re
from collections.abc import Iterator, Mapping

from loop_engine.model import checklist
from loop_engine.model.markdown import fenced
from loop_engine.model.result import Criterion, Frame
from loop_engine.model.text import decoded

GOAL, SPEC, ROADMAP, HANDOFF = "goal.md", "spec.md", "roadmap.md", "handoff.md"
MOST_ITEMS = 30
PROSE = "Its items are judged as prose."
NEXT_LOOK = "next-look"  # the key of the job's mark that says when to run again, if nothing happens before

_DONE_WHEN = "## Done when"
_BULLET = r"(?:[^\S\n]|[*-])*"
_REQUIREMENT = re.compile(r"(?m)^(?:[^\S\n]|[>#*_|\d.-])*(R\d+)\b")
_COMMAND = re.compile(rf"(?im)^{_BULLET}check:\**\s*(`+) ?(.+?) ?\1\.?\s*$")


def only_papers(folder: str, name: str) -> tuple[str, ...]:
    """As path rules. A glob alone would also match all that lies in a folder with such a name."""
    return f"/{folder}/{name}", f"!/{folder}/*/**"


def but_papers(folder: str, paths: tuple[str, ...] | None) -> tuple[str, ...]:
    """An item must not reword what it is measured by, or end its mission. Its edits to the roadmap are discarded."""
    return (*(paths or ("*",)), *(f"!/{folder}/{name}" for name in (GOAL, SPEC, HANDOFF)))


def _field(name: str, detail: str) -> str:
    return " ".join(re.findall(rf"(?im)^{_BULLET}{name}:\**(.*)$", detail)).strip()


def commands_in(detail: str) -> tuple[str, ...]:
    """A check that is one code span and nothing else is a command."""
    return tuple(command for fence, command in _COMMAND.findall(detail) if fence not in command)


def goal_text(asked: str, frame: Frame, *, prose: bool) -> str:
    def lines(check: Criterion) -> Iterator[str]:
        yield f"- [ ] {' '.join(check.text.split())}"
        if check.command and "\n" not in (command := check.command.strip()):
            fence = "`" * (max(map(len, re.findall(r"`+", command)), default=0) + 1)
            yield f"  Check: {fence} {command} {fence}" if "`" in command else f"  Check: `{command}`"

    checks = "\n".join(line for check in frame.checks for line in lines(check))
    parts = (
        "# Goal",
        "As it was asked:",
        fenced(asked),
        "As it was framed:",
        fenced(frame.text),
        PROSE * prose,
        _DONE_WHEN,
        checks,
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def frame_in(goal: str) -> Frame:
    headings = list(re.finditer(rf"(?im)^{_DONE_WHEN}", goal))
    text, checks = (goal[: headings[-1].start()], goal[headings[-1].end() :]) if headings else (goal, "")
    items = checklist.parse(checks.encode(errors="replace"))
    return Frame(
        text.strip(), tuple(Criterion(item.title, next(iter(commands_in(item.detail)), None)) for item in items)
    )


def faults(files: Mapping[str, bytes], folder: str) -> Iterator[str]:
    """In a new spec and roadmap."""
    roadmap = f"{folder}/{ROADMAP}"
    required = dict.fromkeys(_REQUIREMENT.findall(decoded(files.get(f"{folder}/{SPEC}"))))
    items = checklist.parse(files.get(roadmap, b""))
    if not required:
        yield f"{folder}/{SPEC} must list the requirements, each on a line that starts with its id: R1, R2 and so on."
    if not 0 < len(items) <= MOST_ITEMS or any(item.done for item in items):
        yield f"{roadmap} must be a checklist of 1 to {MOST_ITEMS} open items."
    if fault := checklist.why_unusable(files.get(roadmap, b""), roadmap) or checklist.fault(items, roadmap):
        yield fault
    meets = {item: set(re.findall(r"\bR\d+\b", _field("meets", item.detail))) for item in items}
    for item, met in meets.items():
        if not (item.label and _field("check", item.detail) and met and met <= required.keys()):
            needs = 'an id, a "Meets:" line with requirements of the spec, and a "Check:" line'
            yield f"The item at line {item.line} needs {needs}."
    if items and (loose := [each for each in required if not any(each in met for met in meets.values())]):
        yield f"No item meets {', '.join(loose)}."
    if f"{folder}/{HANDOFF}" in files:
        yield f"{HANDOFF} is written at the end, not now."
