"""A repo's labelled issues as tasks."""

from collections.abc import Iterator

from loop_engine.model import effects
from loop_engine.model.effects import Effect
from loop_engine.model.hosting import Issue
from loop_engine.model.state import Seen
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.source import Ending, Proposal, Scene, Target

LONGEST_BODY = 20_000
_TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR")


def offered(scene: Scene, target: Target, proposal: Proposal) -> list[Task]:
    """Anyone can edit an issue of their own after it is labelled, so the label alone vouches for nothing."""
    wanted, repo, state = scene.job.options["issues"], target.repo, scene.control.state
    authors, source = {name.lower() for name in wanted.get("authors", ())}, f"issues:{repo.key}:{wanted['label']}"
    issues = sorted(target.forge.issues(repo, wanted["label"]), key=lambda issue: issue.number)
    trusted = [each for each in issues if (each.author.lower() in authors if authors else each.association in _TRUSTED)]
    tasks = {task.id: task for task in (_task(target, issue, source) for issue in trusted)}
    gone = (task for task, entry in state.skips.items() if entry.source == source and task not in tasks)
    proposal.effects += map(effects.Unskip, gone)
    # GitHub may leave an issue open after its change has merged.
    done = scene.marks
    closed = (key for key, seen in done.items() if seen.revision.startswith(f"{source} ") and key not in tasks)
    proposal.effects += (scene.mark(key, None) for key in closed)
    ready = [
        task
        for task in tasks.values()
        if scene.is_on_offer(task) and not (task.id in done and done[task.id].revision == _mark_of(task))
    ]
    if untrusted := len(issues) - len(trusted):
        proposal.remark(repo, f"labelled issues passed over, as their authors are not trusted: {untrusted}")
    elif not ready:
        proposal.remark(repo, "no labelled issue is ready")
    return ready


def _task(target: Target, issue: Issue, source: str) -> Task:
    return Task(
        id=fingerprint(target.repo.key, "issue", str(issue.number)),
        source=source,
        revision=fingerprint(issue.title, *issue.body.split()),
        repo=target.repo,
        title=issue.title,
        goal=f"{issue.title}\n\n{issue.body[:LONGEST_BODY]}".strip(),
        base=target.facts.head,
        why=f"Closes #{issue.number}.",
    )


def _mark_of(task: Task) -> str:
    return f"{task.source} {task.revision}"


def finish(task: Task, ending: Ending) -> Iterator[Effect]:
    if task.source.startswith("issues:") and ending.url:
        yield effects.Mark(ending.job, task.id, Seen(_mark_of(task), ending.now))
