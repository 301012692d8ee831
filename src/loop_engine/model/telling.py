"""What the frame, inspect and judge steps found, as Markdown for a PR or a report."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from loop_engine.model.markdown import fenced, inert
from loop_engine.model.result import Finding, Frame, Judgement, Result

PROVISIONAL_TITLE = "provisional_title"  # in a task's memo: what it does is known only from its result

_BEFORE = {True: "passed before", False: "failed before", None: ""}


def headline(result: Result) -> str | None:
    """What the work does, in an agent's words: the frozen goal, else the builder's account, else the first finding."""
    findings = result.inspection.findings if result.inspection else ()
    said = (result.text.splitlines() + [each.title for each in findings[:1]]) if result.patch else []
    for line in [result.frame.text] if result.frame else said:
        sentence = re.split(r"(?<=\w\w[.!?])\s+(?=[A-Z])", " ".join(line.split()))[0].strip("#*->:. ")
        # Shorter is a heading or a "Done", and a bracket starts the JSON at the end of an answer.
        if result.frame or (len(sentence.split()) > 2 and not sentence.startswith(("{", "[", '"', "```"))):
            return sentence or None
    return None


def slug_of(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters)[:6])[:40].strip("-")


def sections_of(result: Result) -> Iterator[tuple[str, str]]:
    """Each heading and its text."""
    if inspection := result.inspection:
        yield "Findings", findings_list(inspection.findings) or "None."
        yield "Not covered", inert(inspection.text) if inspection.text else "The agent named nothing."
    if result.frame:
        yield "The goal, frozen before the build", _frame(result.frame)
    verdicts = [(attempt, attempt.judgement) for attempt in result.attempts if attempt.judgement]
    for number, (attempt, judgement) in enumerate(verdicts, 1):
        about = f"By {inert(attempt.agent)}, on the patch `sha256:{attempt.patch}`."
        yield f"Verdict {number}: {'pass' if judgement.passed else 'fail'}", f"{about}\n\n{_judgement(judgement)}"
    if result.outcome == "done" and result.reason:
        yield "No verdict", inert(result.reason.text)
    if figures := result.figures:
        yield "Figures", "The same before and after." if figures.same else fenced(figures.output)


def findings_list(findings: Iterable[Finding]) -> str:
    def line(finding: Finding) -> str:
        place = finding.file and inert(f"{finding.file}:{finding.line}" if finding.line else finding.file)
        parts = (inert(finding.title), place and f"in {place}", finding.text and f"Evidence: {inert(finding.text)}")
        return f"- **{finding.label}**: {' '.join(filter(None, parts))}" + f" Remedy: {inert(finding.remedy)}" * bool(
            finding.remedy
        )

    return "\n".join(map(line, findings))


def _frame(frame: Frame) -> str:
    checks = (
        f"{number}. {inert(check.text)}"
        + (f" ({inert(check.command)} {_BEFORE[check.passed_before]})" if check.command else "")
        for number, check in enumerate(frame.checks, 1)
    )
    return "\n".join((fenced(frame.text), "", *checks))


def _judgement(judgement: Judgement) -> str:
    lines = [
        f"- Check {each.check}: {'pass' if each.passed else 'fail'}. {inert(each.text or '?')}"
        for each in judgement.rulings
    ]
    if judgement.score_after is not None:
        before = "?" if judgement.score_before is None else f"{judgement.score_before:g}"
        lines.append(f"- Score: {before} before, {judgement.score_after:g} after, of 10")
    return "\n".join((fenced(judgement.text or "No reason was given."), "", *lines)).strip()
