"""Works through each repo's checklist or labelled issues, top item first, one repo after another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.result import Result
from loop_engine.model.state import Need
from loop_engine.model.task import Task
from loop_engine.sources.backlog import issues, lanes, refill, turns
from loop_engine.sources.backlog.settings import SETTINGS
from loop_engine.sources.proposals import read_list, why_no_backlog
from loop_engine.sources.source import Ending, Proposal, Scene, Source, Target, starting_at


def plan(scene: Scene) -> Proposal:
    job, proposal = scene.job, Proposal()
    if job.options.get("unless_landed_today") and (landed := turns.landed_today(scene)):
        proposal.remarks.append(f"{landed}: a change has landed there today, so none is needed")
    elif scene.only or not turns.takes_turns(job):
        _walk(scene, (scene.only,) if scene.only else turns.stalest_first(scene, proposal), proposal)
    else:
        _take_turns(scene, proposal)
    return proposal


def _take_turns(scene: Scene, proposal: Proposal) -> None:
    """Each task moves the cursor past its repo, so one that is put off keeps the rotation where it is."""
    repos, (owner, start) = scene.repos, turns.cursor_of(scene.job, scene.control)
    all_had_a_turn, cursor = _walk(scene, starting_at(start, repos), proposal), start
    last = proposal.tasks[-1].repo if proposal.tasks else None
    for index, task in enumerate(proposal.tasks):
        after = start if all_had_a_turn and task.repo == last else (repos.index(task.repo) + 1) % len(repos)
        proposal.tasks[index] = replace(task, memo={**task.memo, "cursor": [owner, cursor, after]})
        cursor = after


def _walk(scene: Scene, repos: Sequence[Repo], proposal: Proposal) -> bool:
    """True if it reached the end of them."""
    policy, taken = scene.control.settings.rotation_policy, 0
    limit = scene.most_tasks(policy.repos_per_run * policy.items_per_repo)
    turn, spare = dict[str, list[Task]](), dict[str, list[Task]]()
    for repo in repos:
        with scene.visit(repo) as target:
            tasks = _tasks_in(scene, target, limit - taken, proposal) if target else []
            own = [task for task in tasks if task.source != refill.SOURCE]
            spare[repo.key] = own[policy.items_per_repo :]
            # A refill goes along with its repo's turn.
            turn[repo.key] = [task for task in tasks if task not in spare[repo.key]]
            taken += min(len(own), policy.items_per_repo) or len(tasks)
        if taken >= limit:
            break
    # Every repo has its turn before any gets a further lane.
    for task in islice(filter(None, chain.from_iterable(zip_longest(*spare.values()))), max(limit - taken, 0)):
        turn[task.repo.key].append(task)
    for tasks in turn.values():
        proposal.tasks += sorted(tasks, key=lambda task: task.source == refill.SOURCE)
    return taken < limit


def _tasks_in(scene: Scene, target: Target, most: int, proposal: Proposal) -> list[Task]:
    job, repo = scene.job, target.repo
    if "build" not in job.steps:  # nothing would be ticked, so the same item would be paid for on every run
        proposal.remarks.append(f'{job.name} takes no item, since its "steps" lack "build"')
        most = 0
    if "issues" in job.options:
        most = min(most, scene.control.settings.rotation_policy.items_per_repo)
        tasks = issues.offered(scene, target, proposal)[:most]
    else:
        tasks = _from_the_list(scene, target, most, proposal)
    return scene.within_room(repo, tasks, proposal)


def _from_the_list(scene: Scene, target: Target, most: int, proposal: Proposal) -> list[Task]:
    repo, (path, content) = target.repo, read_list(scene.job, target)
    if lanes.is_unusable(scene, repo, path, content, proposal):
        return []
    tasks = lanes.side_by_side(scene, target, path, content, proposal, most)
    tasks += refill.wanted(scene, target, path, content, proposal)
    key = f"backlog-place:{repo.key}:{scene.job.name}"
    # Only a repo that has work is cloned for this.
    if tasks and (why := why_no_backlog(target, path)):
        text = f'{scene.job.name} has no backlog here, since {why}. Change that, or name another "file" in its "with".'
        proposal.effects.append(effects.Raise(Need(key, "backlog-invalid", text, repo.key)))
        proposal.remark(repo, f"passed over, since it can have no backlog at {path}")
        return []
    proposal.effects.append(effects.Clear(key))
    return tasks


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    if "cursor" in task.memo and result.outcome not in ("deferred", "lost"):
        yield effects.MoveCursor(*task.memo["cursor"])
    yield from refill.finish(task, ending)
    yield from issues.finish(task, ending)


SOURCE = Source(plan, finish=finish, sequel=refill.sequel, settings=SETTINGS)
