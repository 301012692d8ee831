"""The engine's own bare copies of targets, which last for one run."""

from pathlib import Path

from loop_engine.git import Git
from loop_engine.model.config import Repo


def mirror_of(repo: Repo, scratch: Path) -> Git:
    path = scratch / "mirrors" / f"{repo.key}.git"
    return Git(path) if path.exists() else Git.scratch(path)
