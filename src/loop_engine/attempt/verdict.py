"""Reads a judge's answer, and holds a pass to its own findings."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from loop_engine.attempt.answers import BadAnswerError, clipped, final_object, objects_in, typed
from loop_engine.model.config import Rubric
from loop_engine.model.reason import Reason
from loop_engine.model.result import Count, Frame, Judgement, Ruling, Score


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
