"""One run's full story, as a tree of plain text that any surface can show. `story` is the short one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from loop_engine.model.reason import Reason
from loop_engine.model.record import DONE, Record, TaskEvidence, TaskRecord
from loop_engine.model.result import Attempt, CommandRun, Frame, Inspection, Judgement
from loop_engine.model.times import iso
from loop_engine.views.figures import cost, counted, span

Tone = Literal["plain", "good", "warn", "bad", "quiet"]

TONES: dict[str, Tone] = {
    **dict.fromkeys((*DONE, "success"), "good"),
    **dict.fromkeys(("partial", "waiting", "held", "blocked"), "warn"),
    **dict.fromkeys(("failed", "refused", "lost"), "bad"),
}
LINES_QUOTED, LONGEST_BARE_LINE = 20, 300
_BEFORE = {True: "passed before", False: "failed before", None: "not run before"}


@dataclass(frozen=True)
class Part:
    """Every field may hold anyone's text, `url` too."""

    text: str  # one line
    parts: tuple["Part", ...] = ()
    tone: Tone = "plain"
    url: str | None = None
    quote: str = ""  # lines of output, or an agent's words


def account(record: Record) -> Part:
    ending = record.status + f" ({record.reason})" * bool(record.reason)
    return Part(f"{record.id}: {ending}", tuple(_run(record)), TONES.get(record.status, "plain"), record.run_url)


def lines_of(part: Part, depth: int = 0) -> Iterator[tuple[str, Tone]]:
    indent = "  " * depth
    yield indent + " ".join(f"{part.text} {part.url or ''}".splitlines()).rstrip(), part.tone
    yield from ((f"{indent}  | {line}".rstrip(), "quiet") for line in part.quote.splitlines())
    for each in part.parts:
        yield from lines_of(each, depth + 1)


def text_within(part: Part, most_bytes: int) -> str:
    """What is too long loses its quotes first, so that the last task is still told, and only then its end."""
    note = "\n(Shortened. `loops status RUN` has it all.)"
    lines = list(lines_of(part))
    if len(whole := "\n".join(line for line, _ in lines).encode(errors="replace")) <= most_bytes:
        return whole.decode()
    bare = "\n".join(line[:LONGEST_BARE_LINE] for line, _ in lines if not line.lstrip().startswith("|"))
    return bare.encode(errors="replace")[: max(most_bytes - len(note), 0)].decode(errors="ignore") + note


def _run(record: Record) -> Iterator[Part]:
    took = f", took {span(record.ended - record.started)}" * (record.ended >= record.started)
    slot = f", for the slot of {iso(record.slot)}" if record.slot else ", by hand" * bool(record.engine)
    yield Part(f"{record.loop} started {iso(record.started)}{slot}{took}")
    calls = f"{counted(record.usage.agent_calls, 'agent call')}, " if record.engine else "a version-2 run, "
    yield Part(calls + cost(record.usage))
    if record.prs_opened or record.prs_merged or record.prs_closed or record.tests_added:
        prs = f"{record.prs_opened} opened, {record.prs_merged} merged, {record.prs_closed} closed"
        yield Part(f"PRs: {prs}; {counted(record.tests_added, 'test')} added")
    if minutes := record.actions_minutes:
        yield Part(f"Actions minutes since its last look: {minutes.own} own, {minutes.targets} in targets")
    if record.summary:
        yield Part("summary", quote=record.summary)
    yield from map(_task, record.tasks)
    for event in record.events:
        task = event.task and f"(task {event.task})"
        yield Part(" ".join(filter(None, (f"{event.kind}:", event.repo, event.key, task))), url=event.url)
    if not record.engine:
        yield from (Part(f"repo: {name}") for name in record.repos_touched)
        yield from (Part("link:", url=url) for url in record.pr_urls)
    # Version 2 put remarks among its errors.
    is_remark = not record.engine and record.status in ("success", "skipped")
    yield from (
        _said("remark" if is_remark else "error", each, "plain" if is_remark else "bad") for each in record.errors
    )
    for each in record.alerts:
        yield Part(
            f"alert {each.message} by {each.channel}: {each.error or 'sent'}", tone="bad" if each.error else "plain"
        )
    for need in record.needs_you:
        yield _said(" ".join(filter(None, ("needs you", need.repo and f"in {need.repo}"))), need.text, "warn", need.url)


def _task(task: TaskRecord) -> Part:
    tone, evidence = TONES.get(task.outcome, "plain"), task.evidence
    base = f", from {evidence.base[:12]}" if evidence.base else ""
    parts = (
        Part(f"task {task.id}{base}, {cost(task.usage)}", tone="quiet"),
        *(_reason(reason, tone) for reason in task.reasons),
        *_evidence(evidence),
        *([Part("the agent said", quote=_end_of(task.text))] if task.text.strip() else []),
    )
    return Part(": ".join(filter(None, (task.repo, task.outcome, task.title))), parts, tone, task.url)


def _evidence(evidence: TaskEvidence) -> Iterator[Part]:
    if evidence.baseline:
        yield Part("before any change", tuple(map(_check, evidence.baseline)))
    if evidence.inspection:
        yield _inspection(evidence.inspection)
    if evidence.frame:
        yield _frame(evidence.frame)
    yield from (_attempt(number, attempt) for number, attempt in enumerate(evidence.attempts, 1))
    proofs = {name.replace("_", " "): proof for name, proof in vars(evidence.proofs).items()}
    yield from (Part(f"{name}: {proof}") for name, proof in proofs.items() if proof != "not-run")
    if figures := evidence.figures:
        yield Part(f"figures: {'the same' if figures.same else 'they differ'}", quote=_end_of(figures.output))
    if evidence.patch:
        yield Part(f"patch {evidence.patch[:12]}: {'verified' if evidence.verified else 'not verified here'}")


def _attempt(number: int, attempt: Attempt) -> Part:
    parts = (
        *(_reason(note, "warn") for note in attempt.notes),
        *map(_check, attempt.checks),
        *([_judgement(attempt.judgement)] if attempt.judgement else []),
        *([_reason(attempt.failure, "bad")] if attempt.failure else []),
        *([Part(f"its quota comes back at {iso(attempt.resets_at)}")] if attempt.resets_at else []),
    )
    took = span(timedelta(seconds=attempt.seconds))
    return Part(f"attempt {number}: {attempt.step} by {attempt.agent}, {took}, {cost(attempt.usage)}", parts)


def _check(run: CommandRun) -> Part:
    ending = {0: "passed", None: "ran out of time"}.get(run.exit_code, f"failed with {run.exit_code}")
    text = f"{run.phase} {ending} ({span(timedelta(seconds=run.seconds))}){run.command and ': '}{run.command}"
    return Part(text, tone="good" if run.passed else "bad", quote=_end_of(run.output))


def _frame(frame: Frame) -> Part:
    checks = (
        Part(
            f"check {number}: {check.text}"
            + f" ({check.command}: {_BEFORE[check.passed_before]})" * bool(check.command)
        )
        for number, check in enumerate(frame.checks, 1)
    )
    return Part("frame", tuple(checks), quote=frame.text)


def _judgement(judgement: Judgement) -> Part:
    scores = {"before": judgement.score_before, "after": judgement.score_after}
    scored = "".join(f", {score:g} of 10 {when}" for when, score in scores.items() if score is not None)
    rulings = (_said(f"check {each.check} {_passed(each.passed)}", each.text) for each in judgement.rulings)
    tone: Tone = "good" if judgement.passed else "bad"
    return Part(f"verdict: {_passed(judgement.passed)}{scored}", tuple(rulings), tone, quote=judgement.text)


def _inspection(inspection: Inspection) -> Part:
    findings = (
        Part(f"{each.label}: {each.title}{_place(each.file, each.line)}", quote=f"{each.text}\n{each.remedy}".strip())
        for each in inspection.findings
    )
    uncovered: Iterable[Part] = [_said("not covered", inspection.text)] if inspection.text else []
    return Part(f"inspection: {counted(len(inspection.findings), 'finding')}", (*findings, *uncovered))


def _reason(reason: Reason, tone: Tone) -> Part:
    return _said(reason.code + _place(reason.file, reason.line), reason.text, tone)


def _said(label: str, text: str, tone: Tone = "plain", url: str | None = None) -> Part:
    first, _, rest = text.strip().partition("\n")
    return Part(f"{label}: {first}" if first else label, (), tone, url, rest.strip("\n"))


def _place(file: str | None, line: int | None) -> str:
    return f" ({file}{f':{line}' if line else ''})" if file else ""


def _passed(passed: bool) -> str:
    return "pass" if passed else "fail"


def _end_of(text: str) -> str:
    lines = text.strip("\n").splitlines()
    left_out = [f"({counted(len(lines) - LINES_QUOTED, 'earlier line')} in the record)"] * (len(lines) > LINES_QUOTED)
    return "\n".join((*left_out, *lines[-LINES_QUOTED:]))
