"""The control repo on GitHub: its workflows, their runs, and what those left behind."""

import re
import shutil
import tempfile
import zipfile
import zlib
from datetime import datetime
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from loop_engine.forge.github import minutes
from loop_engine.forge.github.api import Api, GitHubError

MOST_ARTIFACT_BYTES = 2 * 2**30
_HANDOFF_FILE = re.compile(r"[\w-]+\.(json|patch)")  # publish needs no bundle


class GitHubHome:
    def __init__(self, api: Api, name: str, branch: str) -> None:
        self.api, self.name, self._branch = api, name, branch
        self._actions = f"/repos/{name}/actions"

    def workflow_states(self) -> dict[str, str]:
        listed = self.api.pages(f"{self._actions}/workflows", "workflows")
        return {PurePosixPath(each["path"]).name: each["state"] for each in listed}

    def minutes_between(self, start: datetime, end: datetime) -> int:
        return minutes.between(self.api, self.name, start, end)

    def enable(self, workflow: str) -> None:
        self.api.read("PUT", f"{self._actions}/workflows/{quote(workflow)}/enable")

    def catch_up(self, workflow: str) -> None:
        """Twice does no harm: the second run finds the slot claimed."""
        body = {"ref": self._branch, "inputs": {"catch_up": "true"}}
        self.api.read("POST", f"{self._actions}/workflows/{quote(workflow)}/dispatches", body)

    def has_ended(self, run: int) -> bool:
        """False if GitHub does not know it."""
        found = self.api.find(f"{self._actions}/runs/{run}")
        return found is not None and found["status"] == "completed"

    def fetch_handoff(self, run: int, name: str, into: Path) -> None:
        """`into` appears whole or not at all, and not at all if the run left no plan."""
        try:
            listed = list(self.api.pages(f"{self._actions}/runs/{run}/artifacts", "artifacts"))
        except GitHubError as error:
            if error.status != 404:
                raise
            return
        into.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=into.parent) as scratch:
            archive, folder = Path(scratch, "artifact.zip"), Path(scratch, "handoff")
            for each in (each for each in listed if each["name"].startswith(f"{name}-") and not each["expired"]):
                self.api.download(
                    f"{self._actions}/artifacts/{each['id']}/zip", archive, MOST_ARTIFACT_BYTES, is_archive=True
                )
                _unpack(archive, folder if each["name"] == f"{name}-plan" else folder / "results")
            if (folder / "plan.json").exists():
                shutil.rmtree(into, ignore_errors=True)
                folder.rename(into)


def _unpack(archive: Path, folder: Path) -> None:
    """A work leg wrote it, so only plain names and sane sizes are taken. What is damaged is simply lost."""
    try:
        with zipfile.ZipFile(archive) as packed:
            for member in packed.infolist()[:1000]:
                if _HANDOFF_FILE.fullmatch(member.filename) and member.file_size <= 128 * 2**20:
                    packed.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        return
