"""The frame step: a goal and its checks, written before any code and then frozen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

from msgspec import Meta

from loop_engine.agents.cli import Answer
from loop_engine.attempt.answers import BadAnswerError, answered, typed
from loop_engine.attempt.crew import Crew
from loop_engine.attempt.prompt import REVISION, prompt_for
from loop_engine.attempt.site import Site
from loop_engine.model.result import Criterion, Frame

Words = Annotated[str, Meta(pattern=r"\A\s*[^\s\x00][^\x00]*\Z", max_length=2000)]

_FORM = """End with one JSON object that has these keys:

- "goal": what will be true afterwards, in two sentences.
- "checks": a list of 3 to 6 objects. Each has "text", and may have "command": a shell command that exits with 0
  only when the check holds. At least one check must not hold yet.
- "assumptions" and "out_of_scope", if there are any: lists of sentences."""


@dataclass(frozen=True)
class _Check:
    text: Words
    command: Words | None = None


@dataclass(frozen=True)
class _Answer:
    goal: Words
    checks: Annotated[list[_Check | Words], Meta(min_length=3, max_length=6)]
    assumptions: list[Words] | Words = field(default_factory=list)
    out_of_scope: list[Words] | Words = field(default_factory=list)


def frame(site: Site, crew: Crew, revision: str) -> Frame:
    def read(said: Answer) -> Frame:
        answer = typed(answered(said), _Answer)
        checks = [Criterion(each) if isinstance(each, str) else Criterion(**vars(each)) for each in answer.checks]
        tried = tried_on_the_base(site, checks)
        if all(check.passed_before for check in tried):
            raise BadAnswerError("Every check passes already, so none would show that the work is done.")
        notes = {"Assumed": answer.assumptions, "Out of scope": answer.out_of_scope}
        lines = (
            f"{name}: {line}"
            for name, said in notes.items()
            for line in ([said] if isinstance(said, str) else said[:10])
        )
        return Frame("\n".join((answer.goal.strip(), *lines)), tried)

    prompt = prompt_for(site, "frame", None, {REVISION: revision, "Your answer": _FORM})
    return crew.consult("frame", site.assignment.agents, prompt, site.commit, read)


def tried_on_the_base(site: Site, checks: Sequence[Criterion]) -> tuple[Criterion, ...]:
    if not any(check.command for check in checks):
        return tuple(checks)
    checkout = site.copy()
    site.bench.run(site.recipe, checkout, verify=False)
    return tuple(
        replace(check, passed_before=site.bench.shell("check", check.command, site.recipe, checkout).exit_code == 0)
        if check.command
        else check
        for check in checks
    )
