"""Actions minutes, counted as GitHub bills them: each job is rounded up to a whole minute."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from loop_engine.forge.github.api import Api
from loop_engine.model.times import iso, parse_time

LONGEST_RUN = timedelta(days=1)
MOST_RUNS = 300


def between(api: Api, name: str, start: datetime, end: datetime, counts: Callable[[Any], bool] = bool) -> int:
    """Of the jobs that ended after `start` and by `end`, in the runs that `counts` picks."""
    listed = api.pages(f"/repos/{name}/actions/runs", "workflow_runs", created=f">={iso(start - LONGEST_RUN)}")
    touched = (
        run
        for run in islice(listed, MOST_RUNS)
        if run["status"] != "completed" or parse_time(run["updated_at"]) > start
    )
    total = 0
    for run in filter(counts, touched):
        for job in api.pages(f"/repos/{name}/actions/runs/{run['id']}/jobs", "jobs", filter="all"):
            if (
                job["completed_at"]
                and job["conclusion"] != "skipped"
                and start < (ended := parse_time(job["completed_at"])) <= end
            ):
                total += max(math.ceil((ended - parse_time(job["started_at"])).total_seconds() / 60), 1)
    return total
