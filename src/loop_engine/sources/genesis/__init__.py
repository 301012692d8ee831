"""Starts one small private repo that follows from the others."""

from collections.abc import Iterator
from datetime import datetime

from loop_engine.errors import CannotStartError
from loop_engine.model import effects
from loop_engine.model.config import Job, Repo
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.needs import Key
from loop_engine.model.result import Result
from loop_engine.model.state import Event, Need
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.genesis import boilerplate, guard, naming, neighbours, report, requirements
from loop_engine.sources.genesis.settings import SETTINGS
from loop_engine.sources.proposals import BACKLOG
from loop_engine.sources.source import Ending, Proposal, Scene, Source, has_arrived

_GOAL = """Choose one small project that follows from the owner's repos, which are described below, and build a first
working version of it in this folder. It becomes a new private repo.

- README.md opens with the line `# NAME`. {naming}
- The project has tests, which the engine finds from its manifests: Python, Node, Go, Rust, Maven or Gradle.
- {backlog} lists {least} to {most} next steps, best first, each on a line that starts with `- [ ] `.
- The engine writes LICENSE and the CI workflow. Write nothing under .github/."""


def plan(scene: Scene) -> Proposal:
    job, intent = scene.job, scene.control.state.job(scene.job.name).intent
    if scene.only:
        return Proposal(remarks=[f"{job.name} makes a new repo, so it has nothing to do in {scene.only.full_name}"])
    if not (intent or job.options.get("owner")):
        return _without_owner(job)
    repo, proposal, unsealed = intent.repo if intent else naming.unnamed(job), Proposal(), scene.own_key("unsealed")
    if intent and (forge := scene.forge_of(repo)).standing(repo) == "filled":
        # If it was someone else who filled it, it is theirs, and the next look starts another.
        found = _found_filled(scene, repo) if has_arrived(forge, intent) else ()
        return Proposal(effects=[*found, effects.Intend(job.name, None)], ask_again=True)
    if intent:
        proposal.remark(repo, "an earlier run began it, and no other is started before it is done")
    else:
        verdict = guard.verdict(scene)
        proposal.remarks.append(verdict.remark)
        if not verdict.is_open:
            return proposal
    if why := scene.why_unsealed(repo):
        proposal.effects.append(effects.Raise(Need(unsealed, "no-handoff-key", f"No new repo was started. {why}")))
        proposal.remarks.append(f"No new repo was started. {why}".rstrip("."))
        return proposal
    proposal.effects.append(effects.Clear(unsealed))
    described = neighbours.describe(scene)
    if described.none_could_be_read:
        proposal.effects.append(effects.OweSlot(job.name))
    proposal.tasks.append(_task(scene, repo, described.text))
    return proposal


def _without_owner(job: Job) -> Proposal:
    problem = f'{job.name} does not know where to make repos. Give it "with": {{"owner": "NAME"}} in schedule.json'
    if job.enabled:
        raise CannotStartError(f"{problem}.")
    return Proposal(remarks=[problem])


def _task(scene: Scene, repo: Repo, context: str) -> Task:
    holder = scene.job.options.get("licence_holder", repo.owner)
    taken = [each.name for each in scene.control.registry.repos]
    least, most = requirements.BACKLOG_ITEMS
    return Task(
        id=fingerprint("genesis", scene.job.name),
        source="genesis",
        repo=repo,
        title="Start the project",
        goal=_GOAL.format(naming=naming.rule(repo), backlog=BACKLOG, least=least, most=most),
        context=context,
        base=None,
        lands="new-repo",
        steps=scene.job.steps,
        checks=requirements.commands(repo, taken),
        writes=boilerplate.to_start_with(holder, scene.now.year),
        memo={"taken": taken},
    )


def _registering(
    job: str, repo: Repo, now: datetime, result: Result | None = None, diff: Diff | None = None
) -> Iterator[effects.Inward]:
    yield effects.Register(repo, guard.CREATED_BY)
    yield guard.mark(job, repo, now)
    yield report.written(repo, now, result, diff)


def _found_filled(scene: Scene, repo: Repo) -> Iterator[effects.Inward]:
    yield effects.Note(Event("created", repo.key))
    yield from _registering(scene.job.name, repo, scene.now)
    yield effects.Clear(Key.NEW_REPO.of(scene.job.name))


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    if ending.outcome == "delivered":
        yield from _registering(ending.job, task.repo, ending.now, result, ending.diff)
    else:
        yield effects.OweSlot(ending.job)


SOURCE = Source(plan, requirements.unmet, finish, homes=naming.homes, boilerplate=boilerplate.on_top, settings=SETTINGS)
