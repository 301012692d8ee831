"""Asks for an inspection when a backlog runs low."""

from collections.abc import Iterator

from loop_engine.model import checklist, effects
from loop_engine.model.effects import Effect
from loop_engine.model.result import Result
from loop_engine.model.state import Seen
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.backlog.items import count_skipped
from loop_engine.sources.proposals import already_listed, as_backlog_items, is_allowed
from loop_engine.sources.retrying import REST, is_a_failure
from loop_engine.sources.source import Ending, Proposal, Scene, Target

SOURCE = "refill"
SPARE_ITEMS = 2  # so that the next run need not refill it again
MOST_SET_ASIDE = 10  # or an agent that fails at everything would be paid to lengthen the list for ever

_GOAL = (
    "This repo's backlog is running low. Find real faults and gaps that are worth mending, each small enough for one "
    "tested change: wrong behaviour first, then missing tests of risky code, then docs that mislead."
)


def wanted(scene: Scene, target: Target, path: str, content: bytes | None, proposal: Proposal) -> list[Task]:
    least, repo = scene.job.options.get("refill", 0), target.repo
    items, state = checklist.parse(content or b""), scene.control.state
    open_items = sum(not item.done for item in items) - min(count_skipped(scene, target, path, items), MOST_SET_ASIDE)
    task = Task(
        id=fingerprint(repo.key, SOURCE, path),
        source=SOURCE,
        # Proposals that the owner has turned down are not made again while the list stays as it is.
        revision=fingerprint(repr(content)),
        repo=repo,
        title=f"Refill {path}",
        goal=_GOAL,
        context=already_listed(content),
        base=target.facts.head,
        lands="report",
        steps=("inspect",),
        most_findings=least + SPARE_ITEMS - open_items,
        why=f"The backlog had {open_items} open items, not counting those on the skip list.",
        memo={"path": path},
    )
    if open_items >= least or not scene.job.writes_prs:
        return []
    if not is_allowed(scene.job, repo, path):
        proposal.remark(repo, f'it gets no refill, since {path} is outside "allow_paths"')
        return []
    last, skip = scene.marks.get(task.id), state.skips.get(task.id)
    is_inspected = last is not None and last.revision == target.facts.head
    if skip and is_a_failure(skip):
        if is_inspected and scene.now - skip.since < REST:
            proposal.remark(repo, f"its refill failed ({skip.code}), and waits for a new commit")
            return []
        proposal.effects.append(effects.Unskip(task.id))
        proposal.ask_again = True
    return [task] if not is_inspected and scene.is_on_offer(task) else []


def sequel(task: Task, result: Result, target: Target) -> Task | None:
    return as_backlog_items(task, result, target, task.memo["path"]) if task.source == SOURCE else None


def finish(task: Task, ending: Ending) -> Iterator[Effect]:
    if task.source == SOURCE and ending.outcome in ("delivered", "failed", "refused"):
        yield effects.Mark(ending.job, task.id, Seen(task.base or "", ending.now))
