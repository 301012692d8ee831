"""Whether the jobs' agents and judges can start. Jobs with the same ones share a finding."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from loop_engine.agents import builders, judges, keys_present
from loop_engine.agents.calling import lack
from loop_engine.agents.table import CLIS
from loop_engine.model.config import Job
from loop_engine.model.control import Control
from loop_engine.model.task import Agent
from loop_engine.sandbox import Sandbox
from loop_engine.setup.finding import Finding, Level


def _crews(control: Control, env: Mapping[str, str]) -> Iterator[tuple[str, tuple[Agent, ...], list[Job]]]:
    """Whose they are, as in "judges of lab, mission"; the agents; and those jobs."""
    settings, keys = control.settings, keys_present(env)
    jobs_of = defaultdict[tuple[str, tuple[Agent, ...]], list[Job]](list)
    for job in (job for job in control.schedule.loops if job.enabled and job.source and job.needs_agent):
        jobs_of["agents", builders(job, settings, keys)].append(job)
        jobs_of["judges", judges(job, settings, keys)].append(job)
    for (role, chain), jobs in jobs_of.items():
        if chain:
            yield f"{role} of {', '.join(job.name for job in jobs)}", chain, jobs


def check_gateway(control: Control, env: Mapping[str, str]) -> Iterator[Finding]:
    for whose, chain, _ in _crews(control, env):
        barred = [CLIS[agent.cli] for agent in chain if agent.uses_model and CLIS[agent.cli].no_gateway]
        level: Level = "problem" if len(barred) == len(chain) else "warning"
        for cli in {cli.title: cli for cli in barred}.values():
            message = f"{cli.title}, one of the {whose}, cannot work through the gateway: {cli.no_gateway}."
            yield Finding("gateway", level, message, "Name another agent.")


def check_machine(control: Control, env: Mapping[str, str], *, hosted: bool) -> Iterator[Finding]:
    """What this machine lacks is a problem only for a job that has nowhere else to run."""
    sandbox_level: Level = "warning"
    for whose, chain, jobs in _crews(control, env):
        runs_only_here = not (hosted and all(job.has_workflow for job in jobs))
        sandbox_level = "problem" if runs_only_here else sandbox_level
        reasons = {agent.name: reason for agent in chain if (reason := lack(agent, env))}
        if able := ", ".join(agent.name for agent in chain if agent.name not in reasons):
            yield Finding("agent", "ok", f"These {whose} can start on this machine: {able}.")
        if reasons:
            message = f"These {whose} cannot start on this machine: {', '.join(reasons)}."
            fix = " ".join(dict.fromkeys(reason.text for reason in reasons.values()))
            yield Finding("agent", "problem" if runs_only_here and not able else "warning", message, fix)
    if problem := Sandbox().problem:
        yield Finding("sandbox", sandbox_level, "This machine cannot confine agents.", f"{problem}.")
    else:
        yield Finding("sandbox", "ok", "bubblewrap works on this machine.")
