"""A fleet with open PRs on the stand-in for GitHub, and its nightly upkeep as Actions would run it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measuring import Timed, scratch, timed
from rig.fleet import Fleet, git
from rig.github import StandIn, smart_http
from rig.github.messages import Response
from rig.shipped import add_shipped_job

LATENCY = 0.05
ONE_BUMP_IN = 5  # repos
CI = {".github/workflows/ci.yml": "on: [push, pull_request]\njobs:\n  test:\n    steps:\n      - run: make test\n"}


class Remembering(StandIn):  # type: ignore[misc]
    """Working out an answer costs the stand-in more than the delay that it is to add, so it can keep its answers."""

    answers: dict[str, Any] | None = None

    def _serve(self, request: Any) -> Any:
        if self.answers is None or smart_http.PATH.fullmatch(request.path):
            return super()._serve(request)
        if (key := repr((request.method, request.path, request.query, request.raw))) not in self.answers:
            self.answers[key] = super()._serve(request)
        answer = self.answers[key]
        answer.body = answer.encode()
        return Response(answer.status, answer.body, answer.headers)


@dataclass(frozen=True)
class Night:
    timed: Timed
    api_requests: int
    git_requests: int
    record: dict[str, Any]
    outputs: dict[str, str]  # of the plan job


class HostedFleet:
    def __init__(self, hub: Remembering, folder: Path, size: int) -> None:
        self.hub, self.fleet, self._folder = hub, Fleet(folder), folder
        self.fleet.connect(hub)
        self.repos = hub.add_fleet("acme", size, pulls=3, files=CI, private=True)
        for number, repo in enumerate(self.repos):
            repo.add_run(repo.head, event="push", branch="main")
            repo.pulls[2].draft = True
            repo.add_run(repo.pulls[3].head, {"test": "failure"})
            if (number + 1) % ONE_BUMP_IN == 0:
                _add_bump(repo, "2.0" if number // ONE_BUMP_IN % 2 else "1.1")
            self.fleet.repos.append({"owner": repo.owner, "name": repo.name, "verify": ["make test"]})
        add_shipped_job(self.fleet, "upkeep", "false")
        self._control = hub.add_repo("acme/control", {}, private=True)
        self.fleet.control.git("push", "-q", self._control.git.path, "main")
        self._control.sync()
        self._token, self._nights = hub.workflow_token(self._control), 0

    def night(self) -> Night:
        """The plan job's command, in a fresh shallow checkout."""
        folder, outputs = self.fleet.folder, self._folder / "outputs"
        shutil.rmtree(folder)
        git(self._folder, "clone", "-q", "--depth=1", f"file://{self._control.git.path}", folder)
        git(folder, "remote", "set-url", "origin", self._control.clone_url)
        git(folder, "remote", "set-head", "origin", "--delete")  # actions/checkout leaves none
        outputs.write_text("")
        self._nights += 1
        runner = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": "workflow_dispatch",
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_REPOSITORY": self._control.full_name,
            "GITHUB_RUN_ID": str(self._nights),
            "GITHUB_TOKEN": self._token.value,
            "LOOPS_HANDOFF": str(self._folder / "handoff"),
            "LOOPS_JOB": "upkeep",
        }
        before = set(folder.glob("runs/*/*/*.json"))
        self.hub.requests.clear()
        took = timed(self.fleet.argv("phase", "plan"), self.fleet.env | runner)
        [record] = set(folder.glob("runs/*/*/*.json")) - before
        over_git = sum(bool(smart_http.PATH.fullmatch(request.path)) for request in self.hub.requests)
        said = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        return Night(took, len(self.hub.requests) - over_git, over_git, json.loads(record.read_text()), said)

    def settle_in(self) -> tuple[Night, Night]:
        """The night that takes the bots' PRs on, and the next, whose answers are kept, to be given with a delay."""
        first = self.night()
        self.hub.answers = {}
        second = self.night()
        self.hub.faults.latency = LATENCY
        return first, second


def _add_bump(repo: Any, version: str) -> None:
    title = f"Bump left-pad from 1.0 to {version}"
    files = {"requirements.txt": f"left-pad=={version}\n"}
    pull = repo.open_pull("dependabot/left-pad", files, author="dependabot[bot]", title=title, verified=True)
    repo.add_run(pull.head)


@contextmanager
def hosted_fleet(size: int) -> Iterator[HostedFleet]:
    with scratch() as folder, Remembering(folder) as hub:
        yield HostedFleet(hub, folder, size)
