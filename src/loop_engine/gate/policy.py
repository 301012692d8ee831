"""What a job may do in a repo now. Of the settings', the job's and the repo's rules, the strictest wins.

A grant stands in for the job's own rule, and for no other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from loop_engine.model.config import CheckRules, Globs, Limits, Repo, Review
from loop_engine.model.control import Control
from loop_engine.model.slots import why_paused
from loop_engine.model.task import Task

COOLING_OFF_DAYS = 3
NO_MERGE_RIGHT = "no-merge-right"


@dataclass(frozen=True)
class Policy:
    why_no_writes: str | None = None
    why_no_merges: tuple[str, ...] = ()
    # Separate lists, so that one's negated pattern cannot undo another's rule.
    allow: tuple[Globs, ...] = ()
    hold: tuple[Globs, ...] = ()
    protected: Globs = ()
    checks: CheckRules = CheckRules()
    merge_method: str = "squash"
    co_author: str | None = None
    allow_deletes: bool = False
    diff_lines: int = Limits.diff_lines
    allow_majors: bool = False
    cooling_off: timedelta = timedelta(days=COOLING_OFF_DAYS)
    rebase_attempts: int = Review.dependabot_rebase_attempts

    def allow_for(self, task: Task) -> tuple[Globs, ...]:
        return self.allow if task.allow_paths is None else (*self.allow, task.allow_paths)


def policy_for(control: Control, job_name: str, repo: Repo, now: datetime) -> Policy:
    job, rules = control.schedule.find(job_name), control.settings.merge_policy
    repo = control.registry.find(repo.key) or repo
    options = job.options if job else {}
    live = (grant for grant in control.state.grants if now < grant.until)
    granted = {grant.right for grant in live if (grant.job, grant.repo.lower()) == (job_name, repo.key)}

    def bars_to_writing() -> Iterator[str]:
        if repo.role == "read-only":
            yield f'{repo.full_name} has "role": "read-only"'
        if job is None:
            yield f"{job_name} is no longer in schedule.json"
        elif not job.writes_prs and not granted:
            yield f'{job_name} has "writes_prs": false'
        elif paused := why_paused(job, control.state.job(job_name), now):
            yield f"{job_name} is paused, as {paused}"

    def bars_to_merging() -> Iterator[str]:
        yield from bars_to_writing()
        if job and not job.merges and "merge" not in granted:
            yield f'{job_name} does not have "merges": true'
        if not repo.merges:
            yield f'{repo.full_name} has "merges": false'
        if not rules.auto_merge:
            yield 'the settings have "auto_merge": false'

    return Policy(
        why_no_writes=next(bars_to_writing(), None),
        why_no_merges=tuple(bars_to_merging()),
        allow=tuple(globs for globs in (job.allow_paths if job else None, repo.allow_paths) if globs is not None),
        hold=(job.hold_paths if job else (), repo.hold_paths),
        protected=(*rules.protected_paths, *rules.forbidden_paths),
        checks=repo.checks,
        merge_method=rules.merge_method,
        co_author=control.settings.pull_requests.co_author,
        allow_deletes=bool(job and job.allow_deletes),
        diff_lines=job.limits.diff_lines if job else Limits.diff_lines,
        allow_majors=options.get("allow_majors", False),
        cooling_off=timedelta(days=options.get("cooling_off_days", COOLING_OFF_DAYS)),
        rebase_attempts=control.settings.review.dependabot_rebase_attempts,
    )
