"""What the engine writes in a target: branch names, titles and PR bodies."""

import re
import textwrap
import unicodedata

from loop_engine.model.markdown import fenced, inert
from loop_engine.model.result import Result
from loop_engine.model.state import Change, Claim
from loop_engine.model.task import Task, fingerprint


def branch_name(template: str, task: Task, job: str, claim: Claim, *, secret: bool) -> str:
    """The id depends on the run, so that no name is used twice. A name goes in the state, so a secret has no slug."""
    letters = "" if secret else unicodedata.normalize("NFKD", task.title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters)[:6])[:40].strip("-") or "task"
    return template.format(job=job, slug=slug, date=f"{claim.started:%Y%m%d}", id=fingerprint(task.id, claim.run)[:6])


def title_of(task: Task, template: str = "{title}", job: str = "") -> str:
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in task.title).split())
    short = textwrap.shorten(line, 100, placeholder="...")
    # A title becomes a commit message, where even a code span does not stop a mention.
    inert_title = re.sub(r"(?<!\w)@(?=\w)", "\N{FULLWIDTH COMMERCIAL AT}", line[:100] if short == "..." else short)
    return template.format(title=inert_title, job=job, repo=task.repo.name)


def pull_body(change: Change, claim: Claim, work: tuple[Task, Result] | None = None) -> str:
    """The engine's evidence stands apart from the agent's words."""
    checks = ["Left to this repo's CI." if not change.evidence.verified else "The engine's checks passed."]
    sections = {"Why": f"The job `{change.job}` took this task."}
    if work:
        task, result = work
        runs = result.attempts[-1].checks if result.attempts else ()
        checks += [
            "",
            *(f"- {run.phase}: {inert(run.command)}, exit {run.exit_code}, {run.seconds:g} s" for run in runs),
        ]
        sections = {"What": fenced(task.goal)} | sections
    sections["How it was checked"] = "\n".join([*checks, "", f"Patch: `sha256:{change.evidence.patch}`"])
    if work and work[1].text:
        sections["The agent's own account, not checked"] = fenced(work[1].text[-4000:])
    body = "\n\n".join(f"### {heading}\n\n{text}" for heading, text in sections.items())
    return f"{body}\n\nRun: {claim.run_url or change.run}\n"
