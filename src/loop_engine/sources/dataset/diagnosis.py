"""Asks an agent, once for each spell of failure, what in the repo's code makes a check fail."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loop_engine.model import effects
from loop_engine.model.effects import Effect
from loop_engine.model.result import Result
from loop_engine.model.state import Seen
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.dataset import report
from loop_engine.sources.dataset.options import Options, shown
from loop_engine.sources.identity import blob_id, glob_for
from loop_engine.sources.proposals import already_listed, as_backlog_items, why_no_backlog
from loop_engine.sources.source import Ending, Proposal, Scene, Target

_GOAL = "Checks of the data that this repo produces have begun to fail. Find the file, the cause and the fix of each."
_OWNERS_TO_MEND = ("bad-setting", "bad-sql", "not-allowed", "private-column", "private-unknown", "too-slow")


def ask(
    scene: Scene,
    target: Target,
    options: Options,
    outcomes: Sequence[report.Outcome],
    findings: effects.WriteReport | None,
    proposal: Proposal,
) -> None:
    """`findings` is the file that the answer may join."""
    job, repo = scene.job, target.repo
    failing = {fingerprint(each.name): each for each in outcomes if each.reading.fails}
    unmade = {entry["name"] for entry in options.checks} - {each.name for each in outcomes}
    mended = scene.marks.keys() - failing.keys() - set(map(fingerprint, unmade))
    proposal.effects += [scene.mark(key, None) for key in sorted(mended)]
    new = {
        key: each
        for key, each in failing.items()
        if key not in scene.marks and each.reading.code not in _OWNERS_TO_MEND
    }
    results = report.section(str(scene.today), (), list(new.values()), figures_only=False)
    if options.path and new:  # the checkout would hold the private columns
        repo = replace(repo, hide_paths=(*repo.hide_paths, *map(glob_for, _copies_of(options.path, target))))
    proposes = job.writes_prs and not (new and why_no_backlog(target, options.backlog))
    known = already_listed(target.read(options.backlog)) if new and proposes else ""
    task = Task(
        id=fingerprint(repo.key, "dataset", job.name),
        source="dataset",
        revision=fingerprint(*new),
        repo=repo,
        title="Explain the failing data checks",
        goal=_GOAL,
        context=f"{results}\n{known}".strip(),
        base=target.facts.head,
        lands="report",
        steps=("inspect",),
        most_findings=5,
        why=f"{len(new)} data checks began to fail.",
        memo={
            "checks": list(new),
            "backlog": options.backlog if proposes else None,
            "findings": findings and [findings.path, findings.text],
        },
    )
    if not new:
        proposal.effects += [effects.Unskip(task.id)] * (task.id in scene.control.state.skips)
    elif not (findings or proposes):
        proposal.remarks.append(
            "No diagnosis was asked for: a public control repo cannot hold it. "
            'Set "writes_prs", and a "backlog" that is a plain file'
        )
    elif scene.is_on_offer(task):
        proposal.tasks.append(task)


def _copies_of(path: str, target: Target) -> list[str]:
    """GitHub reads through a link such as latest.db, so the data may lie under another name."""
    data, entries = target.read(path), target.forge.mirror(target.repo).entries(target.facts.head)
    oid = data and blob_id(data)
    return [path, *(name for name, entry in entries.items() if entry.oid == oid)]


def sequel(task: Task, result: Result, target: Target) -> Task | None:
    return as_backlog_items(task, result, target, task.memo["backlog"]) if task.memo["backlog"] else None


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    if result.outcome != "done" or result.inspection is None or ending.outcome == "deferred":
        return
    yield from (effects.Mark(ending.job, key, Seen(task.base or "", ending.now)) for key in task.memo["checks"])
    if task.memo["findings"]:
        path, text = task.memo["findings"]
        lines = [
            f"- {shown(each.title, 200)} ({each.label}). File: {shown(each.file, 200)}. "
            f"Cause: {shown(each.text, 1000)}. Fix: {shown(each.remedy, 1000)}."
            for each in result.inspection.findings
        ]
        addition = "\n".join([f"{report.CAUSES}\n", *lines, f"- Not covered: {shown(result.inspection.text, 500)}"])
        yield effects.WriteReport(path, report.with_addition(text, addition), task.repo.key)
