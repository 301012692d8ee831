"""Starting and cancelling workflow runs, and reading why one failed."""

from urllib.parse import quote

import requests

from loop_engine.forge.github.api import TIMEOUT_SECONDS, Api, GitHubError, RateLimitError
from loop_engine.model.hosting import Check

KEPT_LOG_BYTES = 2 * 2**20


def rerun(api: Api, name: str, run: int) -> None:
    path = f"/repos/{name}/actions/runs/{run}"
    before = api.get(path)

    def look() -> bool:
        return bool(api.get(path)["run_attempt"] > before["run_attempt"])

    try:
        if before["conclusion"] not in (None, "success"):
            api.write("POST", f"{path}/rerun-failed-jobs", {}, look=look)
    except GitHubError as error:
        if error.status != 403:  # too old, or not ours to start: it stays red
            raise


def cancel(api: Api, name: str, run: int) -> bool:
    """False if it had ended."""
    try:
        api.read("POST", f"/repos/{name}/actions/runs/{run}/cancel")
    except GitHubError as error:
        if error.status != 409:
            raise
        return False
    return True


def dispatch(api: Api, name: str, workflow: str, branch: str, head: str) -> None:
    path = f"/repos/{name}/actions/workflows/{quote(workflow)}"

    def look() -> bool:
        return any(api.pages(f"{path}/runs", "workflow_runs", head_sha=head))

    if not look():
        api.write("POST", f"{path}/dispatches", {"ref": branch}, look=look)


def failure_log(api: Api, name: str, check: Check) -> str:
    """A job that never started has no log, and says why in an annotation."""
    if check.job is None:
        return ""
    try:
        return _download(api.read("GET", f"/repos/{name}/actions/jobs/{check.job}/logs").headers["location"])
    except RateLimitError:
        raise
    except (GitHubError, requests.RequestException):
        return _annotations(api, name, check.job)


def _annotations(api: Api, name: str, job: int) -> str:
    try:
        return "\n".join(each["message"] or "" for each in api.pages(f"/repos/{name}/check-runs/{job}/annotations"))
    except GitHubError as error:
        if error.passes:  # or an agent would be paid to mend what it cannot see
            raise
    return ""


def _download(url: str) -> str:
    """The link is signed, and must not be sent our token."""
    kept = b""
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as reply:
        reply.raise_for_status()
        for chunk in reply.iter_content(2**20):
            kept = (kept + chunk)[-KEPT_LOG_BYTES:]
    return kept.decode(errors="replace")
