"""One task for each chosen repo. The job's prompt says what to do, and its settings how."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from loop_engine.model import effects
from loop_engine.model.config import Job, Repo
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.scope import candidates
from loop_engine.model.skill import OWN_FOLDER
from loop_engine.model.slots import SECOND
from loop_engine.model.state import Seen, Skipped
from loop_engine.model.task import Task
from loop_engine.sources.proposals import as_backlog_items
from loop_engine.sources.repos import memory, reports, review, tasks
from loop_engine.sources.repos.brief import Brief
from loop_engine.sources.repos.settings import SETTINGS
from loop_engine.sources.source import Ending, Proposal, Scene, Source, Target, starting_at

_TURNED_DOWN = "closed-by-owner"


def plan(scene: Scene) -> Proposal:
    job, looks = scene.job, memory.last_looks(scene)
    proposal, repos = Proposal(effects=list(_tidying(scene, looks))), candidates(job, scene.control.registry)
    if job.repos == ():
        proposal.remarks.append(f'{job.name} has no repo; name one from registry.json in its "repos" in schedule.json')
    if not (job.prompt or job.options.get("goal") or job.options.get("check_docs") or "inspect" in job.steps):
        proposal.remarks.append(f'{job.name} does not say what to do; give it a "prompt", or a "goal" in its "with"')
        return proposal
    cursor = scene.control.state.job(job.name).cursor or 0
    takes_turns = not scene.only and job.options.get("pick", "rotation") == "rotation"
    for repo in [scene.only] if scene.only else _in_order(scene, repos, looks, cursor):
        with scene.visit(repo) as target:
            last = looks.get(repo.key)
            if target and (task := _offered(scene, target, last, proposal)):
                move = (cursor, (repos.index(repo) + 1) % len(repos)) if takes_turns else None
                brief = Brief(target.facts.head, last, move)
                proposal.tasks.append(tasks.in_full(scene, target, task, brief))
                cursor = move[1] if move else cursor
        if len(proposal.tasks) >= scene.most_tasks(1):
            break
    return proposal


def _in_order(scene: Scene, repos: tuple[Repo, ...], looks: Mapping[str, Seen], cursor: int) -> list[Repo]:
    match scene.job.options.get("pick"):
        case "random":
            last = memory.last_runs_repos(scene)
            return sorted(random.Random(scene.run).sample(repos, len(repos)), key=lambda repo: repo.key in last)
        case "oldest":
            return sorted(repos, key=lambda repo: looks[repo.key].at.timestamp() if repo.key in looks else 0)
    return starting_at(cursor, repos)


def _own_skips(scene: Scene) -> dict[str, Skipped]:
    """Less those that wait for an approval, which would go with them."""
    state, source = scene.control.state, tasks.source_of(scene.job)
    return {task: each for task, each in state.skips.items() if each.source == source and task not in state.approvals}


def _tidying(scene: Scene, looks: Mapping[str, Seen]) -> Iterator[Effect]:
    job = scene.job
    for task, entry in _own_skips(scene).items():
        if entry.revision != tasks.revision_of(job, looks.get(entry.repo)) and entry.code != _TURNED_DOWN:
            yield effects.Unskip(task)
    for key in scene.marks:
        if not scene.control.registry.find(key.removeprefix("requeued:")):
            yield scene.mark(key, None)


def _offered(scene: Scene, target: Target, last: Seen | None, proposal: Proposal) -> Task | None:
    job, repo, task = scene.job, target.repo, tasks.outline(scene, target, last)
    skips = {key: entry for key, entry in _own_skips(scene).items() if entry.repo == repo.key}
    approvals = scene.control.state.approvals.values()
    unapproved = sum((each.repo, each.source) == (repo.key, task.source) for each in approvals)
    opens = task.lands != "report" or (job.options.get("findings") == "backlog" and tasks.may_change(scene, repo))
    # An inspection would find the same again. A builder can be told to choose something else.
    would_repeat = opens and "inspect" in (task.steps or ())
    was_turned_down = would_repeat and any(entry.code == _TURNED_DOWN for entry in skips.values())
    is_full = opens and scene.room_in(repo) <= unapproved
    proposal.effects.append(scene.crowding(repo, is_full))

    if not scene.is_on_offer(task) or any(entry.revision == task.revision for entry in skips.values()):
        why = "it is on the skip list, or another run has it"
    elif is_full:
        why = "it has as many open changes as limits.open_prs allows"
    elif would_repeat and (unapproved or tasks.open_changes(scene, repo)):
        why = "the job's last change there is still open"
    elif (job.options.get("only_changed") or was_turned_down) and not _has_news(scene, target, last):
        why = "it has no new commit"
    elif job.options.get("only_changed") and not scene.only and memory.keeps_failing(scene, repo, target.facts.head):
        why = "the job has failed twice at its newest commit; --repo tries it again"
    else:
        proposal.effects += map(effects.Unskip, skips)
        return task
    proposal.remark(repo, f"passed over, since {why}")
    return None


def _has_news(scene: Scene, target: Target, last: Seen | None) -> bool:
    head, landed = target.facts.head, scene.control.state.landed.get(target.repo.key)
    if last is None or not last.revision:
        return True
    if landed and (landed.commit, landed.source) == (head, tasks.source_of(scene.job)) and head != last.revision:
        # The job's own fix is no news, but a commit that came in before it is.
        head = target.forge.mirror(target.repo).commit_at(f"{head}^") or head
    return not head.startswith(last.revision)


def check(task: Task, diff: Diff) -> Iterable[Reason]:
    return review.objections(task.repo, diff) if Brief.of(task).review else ()


def sequel(task: Task, result: Result, target: Target) -> Task | None:
    brief = Brief.of(task)
    return as_backlog_items(task, brief.with_findings(result), target, brief.backlog) if brief.backlog else None


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    brief = Brief.of(task)
    yield from reports.written(replace(task, base=brief.commit), brief, result, ending)
    if ending.outcome in ("deferred", "lost"):
        return
    yield effects.Mark(ending.job, task.repo.key, _turn(brief, ending))
    if brief.cursor:
        yield effects.MoveCursor(ending.job, *brief.cursor)


def _turn(brief: Brief, ending: Ending) -> Seen:
    last, commit = brief.last_turn, brief.commit
    if ending.outcome in ("failed", "blocked", "refused"):
        commit = last.revision if last else ""  # the repo has had its turn, but its commit is still to be dealt with
    # Turns are told apart by their time. Two in one second would leave a failure on the skip list for good.
    return Seen(commit, ending.now + SECOND if last and last.at == ending.now else ending.now)


def spares_control_repo(job: Job) -> bool:
    """Unless the job only drafts skills, which the gate always holds."""
    return job.allow_paths != (f"/{OWN_FOLDER}/",)


SOURCE = Source(plan, check, finish, sequel, spares_control_repo=spares_control_repo, settings=SETTINGS)
