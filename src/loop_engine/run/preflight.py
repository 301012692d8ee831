"""Why a job that is validly written still cannot run."""

from collections.abc import Iterator
from dataclasses import dataclass

from loop_engine.agents import can_build, resolve, why_unknown
from loop_engine.model.config import VERSION_2_AGENTS, Job, Settings
from loop_engine.store.problem import Level


@dataclass(frozen=True)
class Obstacle:
    key: str
    message: str
    fix: str
    level: Level = "warning"


def obstacles(job: Job, settings: Settings) -> Iterator[Obstacle]:
    if job.source is None:
        message = f'{job.name} has no "source", so it does not run.'
        yield Obstacle("source", message, "Name one, or convert a version-2 repo with `loops init --from`.")
        return
    if "spec" in job.steps and not job.takes_goal:
        yield Obstacle("steps", f'Only a mission has a "spec" step, so {job.name} does not run.', "Remove the step.")
    if "judge" in job.steps and "build" not in job.steps:
        yield Obstacle(
            "steps", f"{job.name} has a judge and builds nothing to judge.", 'Add "build", or remove "judge".', "error"
        )
    yield from _unknown_agents(job, settings)


def _unknown_agents(job: Job, settings: Settings) -> Iterator[Obstacle]:
    for key, name in (*(("agent", name) for name in job.agent), *(("judge", name) for name in job.judge)):
        if (agent := resolve(name, settings)) is None:
            message, fix = why_unknown(name, settings)
            message = f'"{name}" is where version 2 ran a job, not an agent.' if name in VERSION_2_AGENTS else message
            yield Obstacle(key, message, fix, "error")
        elif key == "agent" and "build" in job.steps and not can_build(agent):
            yield Obstacle(key, f'"{name}" only answers in text, and cannot build.', 'Name it as the "judge".', "error")
