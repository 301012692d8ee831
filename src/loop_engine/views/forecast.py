"""When jobs will fire, and what that will cost in Actions minutes."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from loop_engine.model.config import REPAIRS_A_RUN, Job
from loop_engine.model.control import Control
from loop_engine.model.slots import next_slot, slots_between

MINUTES_A_TASK = 10
_SPAN, _MONTHS = timedelta(days=91), 3


def forecast(control: Control, now: datetime) -> Iterator[str]:
    """Markdown. Every value in it has passed the schema."""
    yield "| Job | Next | Runs a month | Minutes if idle | Minutes if busy |\n|---|---|--:|--:|--:|"
    least = most = 0.0
    for job in (job for job in control.schedule.loops if job.source):
        runs = len(slots_between(job, now, now + _SPAN)) / _MONTHS
        idle = runs if job.has_workflow else 0
        busy = idle * _minutes_of_a_busy_run(job, control)
        least, most = least + idle, most + busy
        yield f"| {job.name} | {'<br>'.join(_next_times(job, now)) or 'never'} | {runs:.0f} | {idle:.0f} | {busy:.0f} |"
    yield (
        f"\nAn estimated **{least:.0f} to {most:.0f} Actions minutes a month**. That takes a minute each for plan and "
        f"publish, and {MINUTES_A_TASK} for each task. It leaves out waiting for CI, and the targets' own CI."
    )


def _minutes_of_a_busy_run(job: Job, control: Control) -> float:
    policy = control.settings.rotation_policy
    tasks = job.limits.tasks or (policy.repos_per_run * policy.items_per_repo if job.starts_new_work else REPAIRS_A_RUN)
    return 2 + min(tasks * MINUTES_A_TASK, job.limits.minutes + tasks) if job.needs_agent else 1


def _next_times(job: Job, now: datetime) -> Iterator[str]:
    for _ in range(3):
        if (slot := next_slot(job, now)) is None:
            return
        yield f"{(now := slot).astimezone(ZoneInfo(job.timezone)):%a %Y-%m-%d %H:%M} {job.timezone}"
