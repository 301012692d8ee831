"""What the engine writes in a target: branch names, titles and PR bodies."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from loop_engine.model.markdown import fenced, inert
from loop_engine.model.printable import printable, printable_line
from loop_engine.model.result import Result
from loop_engine.model.state import Change, Claim
from loop_engine.model.task import Task, fingerprint
from loop_engine.model.telling import PROVISIONAL_TITLE, headline, sections_of, slug_of

# In a commit message GitHub obeys these: one closes an issue, the others keep CI from starting.
_CLOSING = re.compile(r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)[:\s]+(?=\S*#\d|gh-\d|https?://)")
_SQUARE = str.maketrans("[]", "()")


def titled(task: Task, result: Result) -> Task:
    """A task that left the choice of work to the agent is named after what was done."""
    line = headline(result) if task.memo.get(PROVISIONAL_TITLE) else None
    if line is None:
        return task
    shown = printable(line)
    return replace(task, title=_CLOSING.sub(r"\1, see ", shown).translate(_SQUARE))


def branch_name(template: str, task: Task, job: str, claim: Claim, *, secret: bool) -> str:
    """The id depends on the run, so that no name is used twice. A name goes in the state, so a secret has no slug."""
    slug = ("" if secret else slug_of(task.title)) or "task"
    return template.format(job=job, slug=slug, date=f"{claim.started:%Y%m%d}", id=fingerprint(task.id, claim.run)[:6])


def title_of(task: Task, template: str = "{title}", job: str = "") -> str:
    line = printable_line(task.title)
    short = textwrap.shorten(line, 100, placeholder="...")
    # A title becomes a commit message, where even a code span does not stop a mention.
    inert_title = re.sub(r"(?<!\w)@(?=\w)", "\N{FULLWIDTH COMMERCIAL AT}", line[:100] if short == "..." else short)
    return template.format(title=inert_title, job=job, repo=task.repo.name)


def pull_body(change: Change, claim: Claim, work: tuple[Task, Result] | None = None) -> str:
    """The engine's evidence stands apart from the agent's words."""
    evidence = change.evidence
    checks = ["The engine's checks passed." if evidence.verified else "Left to this repo's CI."]
    sections = {"Why": f"The job `{change.job}` took this task."}
    if work:
        task, result = work
        checks += ["", *_evidence(result)] if evidence.verified else []
        sections = {"What": fenced(task.goal), "Why": f"{task.why} {sections['Why']}".strip()}
    sections["How it was checked"] = "\n".join(
        checks + ["", f"Patch: `sha256:{evidence.patch}`"] * bool(evidence.patch)
    )
    sections |= dict(sections_of(work[1])) if work else {}
    if work and work[1].text:
        sections["The agent's own account, not checked"] = fenced(work[1].text[-4000:])
    body = "\n\n".join(f"### {heading}\n\n{text}" for heading, text in sections.items())
    return f"{body}\n\nRun: {claim.run_url or change.run}\n"


def _evidence(result: Result) -> Iterator[str]:
    for run in result.checks:
        yield f"- {run.phase}: {inert(run.command)}, exit {run.exit_code}, {run.seconds:g} s"
    yield f"- The base's tests against the new code: {result.proofs.old_tests_on_new_code}"
    yield f"- The change's tests against the old code, where a fix's must fail: {result.proofs.new_tests_on_old_code}"
