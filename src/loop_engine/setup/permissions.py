"""What the engine asks of GitHub, as an App's manifest spells it."""

from loop_engine.model.control import Control

_USUAL = {
    "contents": "write",
    "pull_requests": "write",
    "issues": "write",
    "actions": "write",
    "workflows": "write",
    "checks": "read",
    "statuses": "read",
    "metadata": "read",
}


def owners_of_new_repos(control: Control) -> set[str]:
    """The accounts on GitHub under which a job creates repos."""
    settings = (job.options for job in control.schedule.loops if job.enabled and job.traits.makes_repos)
    return {each["owner"].lower() for each in settings if "owner" in each and "folder" not in each}


def permissions(*, creates_repos: bool) -> dict[str, str]:
    """Administration also lets an App delete repos, so it is asked for only where a job needs it."""
    return _USUAL | {"administration": "write"} if creates_repos else _USUAL
