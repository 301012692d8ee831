"""The file that a task leaves in the control repo: a report, or an experiment."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.markdown import fenced, inert
from loop_engine.model.result import Result
from loop_engine.model.task import Task
from loop_engine.model.telling import findings_list, headline, sections_of, slug_of
from loop_engine.sources.repos import review
from loop_engine.sources.repos.brief import Brief
from loop_engine.sources.source import Ending, Scene

LONGEST_ACCOUNT = 15  # lines
_FATES = {"merged": "merged", "refused": "closed, with its branch kept", "held": "held for the owner"}


def named(brief: Brief, scene: Scene, repo: Repo) -> Brief:
    """Plan notes which names are taken, so that a replay of publish chooses the same one."""
    day = scene.today
    name = repo.name if scene.control.registry.find(repo.name) else f"{repo.owner}-{repo.name}"
    stem = f"{day:%Y-%m-%d}-{name}" if brief.report == "experiments" else f"{scene.job.name}-{day:%G-W%V}-{name}"
    names = (each.lower() for each in scene.files.names(brief.report)) if brief.report else ()
    return replace(brief, stem=stem, taken=tuple(each for each in names if each.startswith(stem.lower())))


def written(task: Task, brief: Brief, result: Result, ending: Ending) -> Iterator[effects.WriteReport]:
    if brief.report == "experiments" and (result.frame or result.outcome in ("done", "failed")):
        slug = "" if brief.secret else slug_of(headline(result) or "")
        stem, parts = f"{brief.stem}-{slug or ending.job}", _experiment(task, result, ending)
    elif brief.report == "reports" and result.outcome not in ("deferred", "lost"):
        stem, parts = brief.stem, _report(task, brief, brief.with_findings(result), ending)
    else:
        return
    names = (f"{stem}{f'-run{number}' * (number > 1)}.md" for number in count(1))
    name = next(name for name in names if name.lower() not in brief.taken)
    yield effects.WriteReport(f"{brief.report}/{name}", "\n\n".join(parts) + "\n", task.repo.key)


def _experiment(task: Task, result: Result, ending: Ending) -> Iterator[str]:
    yield f"# {task.repo.full_name}: {inert(headline(result) or 'no goal was framed')}"
    yield _facts(task, result, ending)
    yield from _sections(result)
    passed = result.outcome == "done" and result.judgement is not None and result.judgement.passed
    yield f"## Overall: {'VERIFIED' if passed else 'NOT VERIFIED'}"


def _report(task: Task, brief: Brief, result: Result, ending: Ending) -> Iterator[str]:
    yield f"# {ending.job}: {task.repo.full_name}"
    yield _facts(task, result, ending)
    if inspection := result.inspection:
        found, landed = list(inspection.findings), ending.diff if ending.outcome != "refused" else None
        owners = brief.review.owners if brief.review else ()
        fixed = review.mended(task.repo, [each for each in found if each not in owners], landed) if landed else []
        if fixed:
            heading = "Fixed" if ending.outcome == "merged" else "Fixed, once the change merges"
            yield f"## {heading}\n\n{findings_list(fixed)}"
        yield f"## Left to the owner\n\n{findings_list(each for each in found if each not in fixed) or 'Nothing.'}"
        yield f"## Not covered\n\n{inert(inspection.text) if inspection.text else 'The agent named nothing.'}"
    yield from _sections(replace(result, inspection=None))
    if account := "\n".join(result.text.strip().splitlines()[:LONGEST_ACCOUNT]):
        yield f"## The agent's own account, not checked\n\n{fenced(account)}"


def _sections(result: Result) -> Iterator[str]:
    return (f"## {heading}\n\n{text}" for heading, text in sections_of(result))


def _facts(task: Task, result: Result, ending: Ending) -> str:
    change = "none" if not result.patch else f"none was opened ({ending.outcome})"
    if ending.url:
        place = ending.url if re.fullmatch(r"https?://[\w./:-]+", ending.url) else inert(ending.url)
        change = f"{place} ({_FATES.get(ending.outcome, 'open')})"
    lines = [f"- Run: `{ending.run}`", f"- Commit read: `{task.base}`", f"- Change: {change}"]
    if result.outcome != "done" and result.reason:
        lines.append(f"- Stopped early: {inert(result.reason.text)}")
    return "\n".join(lines)
