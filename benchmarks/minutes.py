"""Actions minutes a month for the shipped schedule, against one 5-job workflow per repo per run."""

import json
import math
from datetime import UTC, datetime

from benchmarks.measuring import Table, met
from benchmarks.workflows import SHIPPED, jobs_started
from loop_engine.model.config import REPAIRS_A_RUN, Job
from loop_engine.model.slots import slots_between
from loop_engine.views.forecast import MINUTES_A_TASK

TARGET, REPOS, BASELINE_JOBS = 1600, 10, 5
YEAR = datetime(2027, 1, 1, tzinfo=UTC), datetime(2028, 1, 1, tzinfo=UTC)
SHORT_JOB_SECONDS = 45  # plan and publish


def _most_tasks(job: Job) -> int:
    policy = SHIPPED.settings.rotation_policy
    usual = policy.repos_per_run * policy.items_per_repo if job.starts_new_work else REPAIRS_A_RUN
    return (job.limits.tasks or usual) if job.needs_agent else 0


def _billed(job: Job, tasks: int, task_minutes: float) -> int:
    outputs = {"run": "any", "tasks": json.dumps([{}] * tasks)} if tasks else {}
    started = jobs_started(job.workflow, outputs)
    return sum(math.ceil(task_minutes if name == "work" else SHORT_JOB_SECONDS / 60) for name in started)


def a_month(repairs: int, task_minutes: float, *, has_work: bool = True) -> tuple[int, int]:
    """For the engine and the baseline. `repairs` is upkeep's tasks a night; every other job takes all that it may."""
    engine = baseline = 0.0
    for job in SHIPPED.schedule.loops:
        runs = len(slots_between(job, *YEAR)) / 12
        if not runs:
            continue
        tasks = (repairs if job.source == "upkeep" else _most_tasks(job)) * has_work
        # The watchdog starts a run whose cron is late, and the cron then fires too, to find nothing due.
        late_fire = 0 if job.is_watchdog else _billed(job, 0, 0)
        engine += runs * (_billed(job, tasks, task_minutes) + late_fire)
        baseline += runs * ((REPOS * BASELINE_JOBS if job.needs_agent else 1) + tasks * (math.ceil(task_minutes) - 1))
    return round(engine), round(baseline)


def measure() -> Table:
    months = {
        f"**Assumed**: 1 repair a night, {MINUTES_A_TASK} minutes a task": a_month(1, MINUTES_A_TASK),
        "No task at all": a_month(0, 0, has_work=False),
        f"1 repair a night, {MINUTES_A_TASK * 1.5:.0f} minutes a task": a_month(1, MINUTES_A_TASK * 1.5),
        f"{REPAIRS_A_RUN} repairs a night, {MINUTES_A_TASK} minutes a task": a_month(REPAIRS_A_RUN, MINUTES_A_TASK),
    }
    return [
        ("Minutes a month", "The engine", "A workflow per repo", "Target", "Met"),
        *(
            (name, f"{engine:,}", f"{baseline:,}", f"at most {TARGET:,}", met(engine <= TARGET))
            for name, (engine, baseline) in months.items()
        ),
    ]
