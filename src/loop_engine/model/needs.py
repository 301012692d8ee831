"""The keys and codes of the needs-you items that more than one module raises, clears or reads."""

from enum import StrEnum

# The codes of an item that stands for all of a repo's errors.
OUT_OF_REACH = frozenset({"repo-unreadable", "repo-read-only", "repo-unwritable", "repo-archived"})


class Key(StrEnum):
    # About a job.
    AGENT = "agent"
    JOB = "job"  # a source's own: see Scene.own_key
    NEW_REPO = "new-repo"
    PAUSED = "paused"
    STALL = "stall"
    UNPUBLISHED = "unpublished"
    # About a repo.
    NO_CI = "no-ci"
    RED = "red"
    UNFIT = "unfit"
    UNREADABLE = "unreadable"
    UNWRITABLE = "unwritable"
    # About a task.
    APPROVAL = "task"

    def of(self, subject: str | None) -> str:
        return f"{self}:{subject}"

    def begins(self, key: str) -> bool:
        return key.startswith(self.of(""))
