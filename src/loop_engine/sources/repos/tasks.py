"""The task for one repo."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from loop_engine.gate.policy import policy_for
from loop_engine.model.config import Job, Repo
from loop_engine.model.markdown import inert
from loop_engine.model.scope import why_only_reviewed
from loop_engine.model.state import Change, Seen
from loop_engine.model.task import Task, fingerprint
from loop_engine.model.telling import PROVISIONAL_TITLE, findings_list
from loop_engine.sources.proposals import already_listed, read_list, why_no_backlog
from loop_engine.sources.repos import memory, reports, review
from loop_engine.sources.repos.brief import Brief
from loop_engine.sources.source import Scene, Target

MOST_FOR_THE_BUILDER = 20  # of code's findings
_CHECKED_BY_CODE = "Code checks the links, anchors, paths, badges and licence, so an inspection need not."


def source_of(job: Job) -> str:
    return f"repos:{job.name}"


def revision_of(job: Job, last: Seen | None) -> str:
    """Each turn makes a new one, so a failure's place on the skip list lapses. The owner's stays, as no turn comes."""
    return fingerprint(job.options.get("goal", ""), str(last.at.timestamp()) if last else "")


def open_changes(scene: Scene, repo: Repo) -> list[Change]:
    return [change for change in scene.changes_in(repo) if change.source == source_of(scene.job)]


def may_change(scene: Scene, repo: Repo) -> bool:
    job = scene.job
    has_right = job.writes_prs or not policy_for(scene.control, job.name, repo, scene.now).why_no_writes
    return has_right and not why_only_reviewed(job, repo, scene.control.registry)


def outline(scene: Scene, target: Target, last: Seen | None) -> Task:
    """All that can be said without reading the repo."""
    job, repo, state = scene.job, target.repo, scene.control.state
    builds = "build" in job.steps and job.options.get("findings") != "backlog" and may_change(scene, repo)
    # Ids are used again, so nothing that is kept by id grows with history.
    ids = (fingerprint(repo.key, source_of(job), str(number)) for number in count())
    return Task(
        id=next(each for each in ids if each not in state.changes and each not in state.approvals),
        source=source_of(job),
        revision=revision_of(job, last),
        repo=repo,
        title=f"{job.title or job.name} in {repo.name}",
        goal=job.options.get("goal") or job.purpose or "Do what the job's instructions say.",
        base=target.facts.head,
        lands="new-change" if builds else "report",
        steps=job.steps if builds else ("inspect",),
        may_change_nothing="frame" not in job.steps,
        most_findings=job.options.get("most_findings", Task.most_findings),
        figures=job.options.get("figures") if builds else None,
    )


def in_full(scene: Scene, target: Target, task: Task, brief: Brief) -> Task:
    options, inspects = scene.job.options, "inspect" in (task.steps or ())
    brief = replace(brief, most_findings=task.most_findings, secret=target.secret)
    if options.get("check_docs"):
        links = options.get("most_links", review.MOST_LINKS)
        brief = replace(brief, review=review.review(target.repo, target.files(), links, public=target.facts.public))
        task = _with_review(task, brief)
    if options.get("findings") == "backlog" and may_change(scene, target.repo):
        path, content = read_list(scene.job, target)
        if not why_no_backlog(target, path):  # or else they go to a report
            task, brief = _told(task, already_listed(content)), replace(brief, backlog=path)
    if not inspects:
        task = _told(task, "\n".join(_done_before(scene, target)))
    if options.get("report") == "experiments" and task.lands != "report":
        brief = replace(brief, report="experiments")
    elif options.get("report") or (inspects and not brief.backlog):
        brief = replace(brief, report="reports")
    return replace(task, memo={PROVISIONAL_TITLE: True, **reports.named(brief, scene, target.repo).memo()})


def _told(task: Task, text: str) -> Task:
    return replace(task, context=f"{task.context}\n\n{text}".strip())


def _with_review(task: Task, brief: Brief) -> Task:
    assert brief.review is not None
    found = [each for each in brief.review.mendable if each.label == "verified"]
    certain = len(found) + sum(each.label == "verified" for each in brief.review.owners)
    listed = f"Code found these faults:\n\n{findings_list(found[:MOST_FOR_THE_BUILDER])}\n\n" if found else ""
    return replace(
        task,
        goal=f"{task.goal}\n\n{_CHECKED_BY_CODE}",
        context=listed,
        why=listed,
        most_findings=max(task.most_findings - certain, 1),
        allow_paths=review.DOCS,
        checked_by_source=True,
    )


def _done_before(scene: Scene, target: Target) -> Iterator[str]:
    """So that the agent does not make a waiting change again, or one that was turned down."""
    for change in open_changes(scene, target.repo):
        git, title = target.forge.mirror(target.repo), target.forge.pull(target.repo, change).title
        fork = git.optional("merge-base", target.facts.head, change.head)
        paths = ", ".join(list(git.changed(fork, change.head))[:10]) if fork else "files that are not known"
        paths = paths.encode(errors="replace").decode()
        yield f"- This change is still open. Do not make it again: {inert(title)}, in {inert(paths)}"
    for title in dict.fromkeys(memory.earlier_work(scene, target.repo)):
        yield f"- An earlier run took this on. Choose something else, even if it did not land: {inert(title)}"
