"""The judge step: a fresh, read-only agent sees the goal, the diff and the checks, but not the builder's account."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from loop_engine.attempt.answers import BadAnswerError, clipped, final_object, objects_in, typed
from loop_engine.attempt.crew import Crew, StopError
from loop_engine.attempt.prompt import prompt_for
from loop_engine.attempt.review import Review
from loop_engine.attempt.site import Site
from loop_engine.model.config import Rubric
from loop_engine.model.markdown import fenced
from loop_engine.model.reason import Reason
from loop_engine.model.result import Count, Frame, Judgement, Ruling, Score

LONGEST_DIFF = 200_000  # characters
_WHOLE_FILES = "--unified=1000000"
_PROGRAM = re.compile(
    r"""(?:^|[;&|(`]|\b(?:exec|source|then|do|run))\s*(?:(?:\S*/)?(?:\w*sh|python[\d.]*|node|ruby|perl|awk|make|\.)\s+(?:-\S+\s+)*)?"""
    r"""["']?([\w./-]+)""",
    re.MULTILINE,
)

# No example: an agent that echoes its prompt must not end in a verdict.
_FORM = """End with one JSON object, and write nothing after it. Its keys:

- "verdict": "pass" or "fail".
- "reasons": a list of short sentences.
- With "fail", for the next try: "hint" (what to do differently), "scope" (a narrower goal, if that would help) and
  "also_check" (a list of things to check)."""
_RULINGS = """
- "checks": for each numbered check, an object with "check" (its number), "verdict" and "evidence" (what you saw)."""
_SCORES = """
- "score_before" and "score_after": how well the text meets the rubric without and with the change, from 0 to 10."""
_SOURCES = """
- "unsourced": a list of the factual claims that the change makes without a source. It is empty if there are none."""


@dataclass(frozen=True)
class _Ruling:
    check: Count
    verdict: Literal["pass", "fail"]
    evidence: str = ""


@dataclass(frozen=True)
class _Answer:
    verdict: Literal["pass", "fail"]
    reasons: list[str] | str
    checks: list[_Ruling] = field(default_factory=list)
    score_before: Score | None = None
    score_after: Score | None = None
    unsourced: list[str] | None = None
    hint: str = ""
    scope: str = ""
    also_check: list[str] | str = ""


@dataclass(frozen=True)
class Judged:
    judgement: Judgement
    advice: str  # for the next build


def judge(site: Site, crew: Crew, frame: Frame | None, review: Review) -> Judged:
    rubric = site.assignment.rubric
    # With --text, a NUL byte cannot hide a file's content.
    options = ("-p", "--text", "--find-renames", "--no-ext-diff", "--no-textconv", *[_WHOLE_FILES] * bool(rubric))
    diff = site.git.run("diff-tree", *options, site.start.tree, review.tree).decode(errors="replace")
    if len(diff) > LONGEST_DIFF:
        text = f"The diff has {len(diff)} characters, and a judge is shown at most {LONGEST_DIFF}."
        raise StopError("failed", Reason("diff-too-large", text))
    if edited := _judges_own_files(site, review.tree):
        raise StopError("failed", Reason("judge-edited", f"The change edits {edited[0]}, which its judge would run."))
    sections = {
        "The rubric": "\n".join(f"- {line}" for line in rubric.criteria) if rubric else "",
        "What the engine ran": "\n".join(_results(frame, review)) or "Nothing.",
        "The diff": fenced(diff),
        "Your answer": _FORM
        + _RULINGS * bool(frame)
        + _SCORES * bool(rubric)
        + _SOURCES * bool(rubric and rubric.needs_sources),
    }
    prompt = prompt_for(site, "judge", frame, sections)
    judged = crew.consult(
        "judge",
        site.assignment.judges,
        prompt,
        site.commit_of(review.tree),
        lambda said: read_verdict(said.text, diff, frame, rubric, crashed=said.failure),
    )
    crew.conclude(patch=review.digest, judgement=judged.judgement)
    return judged


def _judges_own_files(site: Site, tree: str) -> list[str]:
    words = {posixpath.normpath(word) for agent in site.assignment.judges for word in _programs(agent.command)}
    return [path for path in site.git.changed(site.start.tree, tree) if {path, f"/sandbox/repo/{path}"} & words]


def _programs(command: tuple[str, ...]) -> list[str]:
    """The words that could name something to run: what starts a command, or follows an interpreter."""
    return _PROGRAM.findall("\n".join((" ".join(command), *command[2:])))


def _results(frame: Frame | None, review: Review) -> Iterator[str]:
    before = {check.command: check.passed_before for check in frame.checks} if frame else {}
    for command in dict.fromkeys(run.command for run in review.checks if run.phase == "verify"):
        earlier = {True: ", as it did before", False: ", and failed before", None: ""}[before.get(command)]
        yield f"- `{command}` passes with the change{earlier}."
    if review.checks:
        yield f"- The base's tests against the new code: {review.proofs.old_tests_on_new_code}."
        yield f"- The change's tests against the old code: {review.proofs.new_tests_on_old_code}."


def read_verdict(
    text: str, diff: str, frame: Frame | None, rubric: Rubric | None, crashed: Reason | None = None
) -> Judged:
    found = _found_in(text, crashed)
    # In a pass, a key that was not asked for may have any shape. One that was, or that holds a "fail", must be read.
    asked = {"verdict", "reasons", *["score_before", "score_after", "unsourced"] * bool(rubric)}
    asked |= {"checks"} if frame or '"fail"' in json.dumps(found.get("checks")).lower() else set()
    if found["verdict"] != "fail":
        typed({key: value for key, value in found.items() if key in asked}, _Answer)
    answer = _as_much_as_fits(found)
    objections = list(_objections(answer, rubric))
    if passed := answer.verdict == "pass" and not objections:
        _require_grounds(answer, frame, rubric)
        if _is_quoted(found, diff):
            raise BadAnswerError("Its verdict stands word for word in the diff. Give your own.")
    reasons = clipped(" ".join((*_listed(answer.reasons), *objections)), 2000)
    rulings = tuple(Ruling(each.check, each.verdict == "pass", clipped(each.evidence)) for each in answer.checks[:20])
    advice = {"Hint": answer.hint, "Narrow it to": answer.scope, "Also check": "; ".join(_listed(answer.also_check))}
    return Judged(
        Judgement(passed, reasons, rulings, answer.score_before, answer.score_after),
        "\n".join(f"{name}: {clipped(words)}" for name, words in advice.items() if words),
    )


def _found_in(text: str, crashed: Reason | None) -> dict[str, Any]:
    """A judge that crashes may still have said no."""
    try:
        found = final_object(text)
    except BadAnswerError as error:
        raise BadAnswerError(crashed.text if crashed else str(error)) from None
    if str(found.setdefault("verdict", "")).strip().lower() == "fail":
        return found | {"verdict": "fail"}
    if crashed:
        raise BadAnswerError(crashed.text)
    return found


def _as_much_as_fits(found: dict[str, Any]) -> _Answer:
    """Asking again because of its form would let a verdict be overturned."""
    kept: dict[str, Any] = {"verdict": found["verdict"], "reasons": []}
    for key, value in ((key, value) for key, value in found.items() if value is not None):
        for spelling in (value, "; ".join(map(str, value)) if isinstance(value, list) else str(value)):
            with suppress(BadAnswerError):
                typed(kept | {key: spelling}, _Answer)
                kept[key] = spelling
                break
    return typed(kept, _Answer)


def _listed(value: list[str] | str) -> list[str]:
    return [value] if isinstance(value, str) else value


def _objections(answer: _Answer, rubric: Rubric | None) -> Iterator[str]:
    """Whatever the verdict says, code holds the judge to its own findings."""
    yield from (f"Check {each.check} fails: {each.evidence}" for each in answer.checks if each.verdict == "fail")
    if rubric and rubric.needs_sources:
        yield from (f"This has no source: {claim}" for claim in answer.unsourced or ())
    if rubric and (after := answer.score_after) is not None:
        if after < rubric.pass_mark:
            yield f"It scores {after:g}, and the pass mark is {rubric.pass_mark:g}."
        elif answer.score_before is not None and after < answer.score_before:
            yield f"It scores {after:g}, and scored {answer.score_before:g} before."


def _require_grounds(answer: _Answer, frame: Frame | None, rubric: Rubric | None) -> None:
    ruled = {each.check for each in answer.checks if each.evidence.strip()}
    for number, check in enumerate(frame.checks if frame else (), 1):
        if not check.command and number not in ruled:
            raise BadAnswerError(f"It gives no evidence for check {number}.")
    if rubric and None in (answer.score_before, answer.score_after):
        raise BadAnswerError('It needs "score_before" and "score_after".')
    if rubric and rubric.needs_sources and answer.unsourced is None:
        raise BadAnswerError('It needs "unsourced".')


def _is_quoted(verdict: dict[str, Any], diff: str) -> bool:
    content = re.sub(r"(?m)^[-+ ][ \t]*(?:#+|//+|\*|>)?", "", diff)
    spellings = (content, content.replace('\\"', '"'), content.replace("'", '"'))
    return any(value == verdict for text in spellings if "verdict" in text for value, _ in objects_in(text))
