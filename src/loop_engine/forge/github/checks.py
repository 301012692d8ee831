"""Everything that reports on a commit: workflow runs, check runs and commit statuses."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from loop_engine.forge.github.api import Api, GitHubError
from loop_engine.model.hosting import Check, Checks

State = Literal["passed", "failed", "pending", "skipped"]

# Whatever is not listed has failed: an unknown value is not a pass.
_STATES: dict[str | None, State] = {
    "success": "passed",
    "skipped": "skipped",
    "neutral": "skipped",
    "pending": "pending",
    None: "pending",
}
_CUT_SHORT = ("cancelled", "action_required", "stale")
UNSEEN = "The token cannot read check runs, so checks by apps other than GitHub Actions are unseen"


def read_checks(api: Api, name: str, head: str) -> Checks | None:
    def listed(path: str, key: str, **query: str) -> list[Any] | None:
        try:
            return list(api.pages(f"/repos/{name}/{path}", key, None, **query))
        except GitHubError as error:
            if error.status != 403:
                raise
        return None

    runs = listed("actions/runs", "workflow_runs", head_sha=head)
    statuses = listed(f"commits/{head}/status", "statuses")
    if runs is None or statuses is None:
        return None
    current = _latest(runs, lambda run: (run["path"], run["event"]))
    check_runs = listed(f"commits/{head}/check-runs", "check_runs")
    checks = [Check(status["context"], head, _STATES.get(status["state"], "failed")) for status in statuses]
    by_suite: dict[int | None, list[Any]] = {}
    for each in check_runs or ():
        by_suite.setdefault((each["check_suite"] or {}).get("id"), []).append(each)
    for run in current:
        jobs = by_suite.get(run["check_suite_id"], [])
        if check_runs is None:
            jobs = listed(f"actions/runs/{run['id']}/jobs", "jobs") or []
        checks += _of_run(run, _latest(jobs, lambda job: job["name"]), head)
    # A suite that belongs to no run is another app's. One of a superseded run is dropped with it.
    of_runs = {run["check_suite_id"] for run in runs}
    others = (each for suite, members in by_suite.items() if suite not in of_runs for each in members)
    checks += (
        Check(each["name"], head, _state(each), job=each["id"], cut_short=each["conclusion"] in _CUT_SHORT)
        for each in _latest(others, _app_and_name)
    )
    return Checks(tuple(checks), UNSEEN if check_runs is None else None)


def _app_and_name(check: Any) -> object:
    app = (check["app"] or {}).get("slug")
    # Two workflows can have jobs of one name, and without their runs nothing else tells them apart.
    return app, check["name"], (check["check_suite"] or {}).get("id") if app == "github-actions" else None


def _latest(items: Iterable[Any], key: Callable[[Any], object]) -> list[Any]:
    return list({key(item): item for item in sorted(items, key=lambda item: item["id"])}.values())


def _state(item: Any) -> State:
    return _STATES.get(item["conclusion"], "failed") if item["status"] == "completed" else "pending"


def _of_run(run: Any, jobs: list[Any], head: str) -> Iterator[Check]:
    """The run itself counts where its jobs do not tell all: some are still to come, or it never started."""
    workflow, state = run["path"].partition("@")[0].rpartition("/")[2], _state(run)
    states = [_state(job) for job in jobs]
    for job, job_state in zip(jobs, states, strict=True):
        yield Check(
            job["name"], head, job_state, workflow, run["id"], job["id"], run["event"], job["conclusion"] in _CUT_SHORT
        )
    if not jobs or state == "pending" or (state == "failed" and "failed" not in states):
        yield Check(
            workflow, head, state, workflow, run["id"], event=run["event"], cut_short=run["conclusion"] in _CUT_SHORT
        )
