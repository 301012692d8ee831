"""Why a job that is validly written still cannot run."""

from collections.abc import Iterator
from dataclasses import dataclass

from loop_engine.agents import BUILT_IN, resolve
from loop_engine.model.config import VERSION_2_AGENTS, Job, Settings
from loop_engine.sources import SOURCES
from loop_engine.store.problem import Level

STEPS = ("build",)
# The file format has a place for these CLIs, but this version cannot drive them.
_OTHER_CLIS = frozenset({"codex", "gemini", "opencode", "qwen", "copilot", "kimi", "deepseek", "cursor", "mmx"})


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
    if job.source not in SOURCES:
        message = f'This version has no "{job.source}" source, so {job.name} does not run.'
        yield Obstacle("source", message, f"Use {' or '.join(SOURCES)}.")
    for step in (step for step in job.steps if step not in STEPS):
        yield Obstacle("steps", f'This version has no "{step}" step, so {job.name} does not run.', "Remove the step.")
    fix = f'Use {" or ".join(BUILT_IN)}, or an entry of "agents" in loop-settings.json.'
    for name in (name for name in job.agent if resolve(name, settings) is None):
        if name.partition(":")[0] in _OTHER_CLIS:
            yield Obstacle("agent", f'This version cannot drive "{name}", so {job.name} does not run.', fix)
        elif name in VERSION_2_AGENTS:
            yield Obstacle("agent", f'"{name}" is where version 2 ran a job, not an agent.', fix, "error")
        else:
            yield Obstacle("agent", f'There is no agent called "{name}".', fix, "error")
