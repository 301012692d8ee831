"""The engine's own time for one backlog item, from plan to merge, against the git commands by hand."""

import itertools
import json
import random
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measuring import Table, Timed, medians, met, scratch, timed
from loop_engine.git import Git
from rig.fleet import BACKLOG, Fleet, outcomes
from rig.github import StandIn

TARGET_SECONDS = 1.5
EDIT = "echo 'changed = True' >> src/part_0/module_0.py"
BY_HAND = f"""
git clone -q "$1" work && cd work
git switch -qc "$2"
{EDIT}
git -c user.name=A -c user.email=a@localhost commit -qam Change
git clone -q . ../verify
git push -q origin "$2"
git push -q origin HEAD:main
git push -q origin ":$2"
cd .. && rm -rf work verify
"""


class Clocked(StandIn):  # type: ignore[misc]
    """Counts the time that it spends on its answers, which is GitHub's and not the engine's."""

    busy = 0.0

    def _serve(self, request: Any) -> Any:
        with self.lock:
            started = time.monotonic()
            try:
                return super()._serve(request)
            finally:
                self.busy += time.monotonic() - started


def _history(files: int, commits: int) -> Iterator[str]:
    """For git fast-import. A file is 200 lines of Python, and each later commit rewrites a line in one."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucm", k=chance.randint(3, 9))) for _ in range(3000)]

    def line() -> str:
        return "{}_{} = {}({}, {})\n".format(*chance.choices(words, k=5))

    texts = {f"src/part_{n // 25}/module_{n}.py": [line() for _ in range(200)] for n in range(files)}
    for number in range(commits):
        yield f"commit refs/heads/main\ncommitter A <a@localhost> {1_700_000_000 + number} +0000\ndata 0\n"
        yield "" if number else "from refs/heads/main^0\n"
        for path in [chance.choice(list(texts))] if number else texts:
            texts[path][chance.randrange(200)] = line()
            yield f"M 100644 inline {path}\ndata <<END\n{''.join(texts[path])}END\n"


def _grow(repo: Path, files: int, commits: int) -> None:
    Git(repo).run("fast-import", "--quiet", stdin="".join(_history(files, commits)).encode())
    Git(repo).run("repack", "-adfq")


class Contest:
    """One control repo with one target, on the stand-in or on disk."""

    def __init__(self, hub: Clocked, folder: Path, hosted: bool, files: int, commits: int, items: int) -> None:
        self.hub, self.fleet, self._branches = hub, Fleet(folder), (f"by-hand-{n}" for n in itertools.count())
        backlog = {BACKLOG: "".join(f"- [ ] Change number {number}\n" for number in range(items))}
        self.fleet.connect(hub)
        if hosted:
            repo = self.fleet.add_hosted(files=backlog, keys={"verify": ["true"]}, ci=lambda folder: True)
            _grow(repo.git.path, files, commits)
            repo.sync()
            self._url = repo.clone_url.replace("//", f"//x:{hub.token.value}@")
        else:
            self._url = str(self.fleet.add_repo(files=backlog, verify=["true"]).path)
            _grow(Path(self._url), files, commits)
        self.fleet.add_job(EDIT, limits={"tasks": 1})
        self.fleet.add_job(name="idle", repos=[])

    def _apart_from_github(self, *argv: object) -> Timed:
        self.hub.busy = 0
        took = timed(argv, self.fleet.env, self.fleet.root)
        return took._replace(seconds=took.seconds - self.hub.busy)

    def run(self, job: str, expected: list[str]) -> Timed:
        took = self._apart_from_github(*self.fleet.argv("run", job, "--json"))
        if [outcome for _, outcome in outcomes(json.loads(took.stdout))] != expected:
            raise RuntimeError(f"The run did not end as {expected}: {took.stdout}")
        return took

    def by_hand(self) -> Timed:
        return self._apart_from_github(shutil.which("sh"), "-ec", BY_HAND, "sh", self._url, next(self._branches))


def measure(files: int = 1000, commits: int = 2000, rounds: int = 5) -> Table:
    table: Table = [("Target repo", "Run with a task", "Run with none", "The task", "git by hand", "Target", "Met")]
    for name, hosted in ("On GitHub", True), ("On disk", False):
        with scratch() as folder, Clocked(folder) as hub:
            contest = Contest(hub, folder, hosted, files, commits, items=rounds)
            runs = partial(contest.run, "polish", ["merged"]), partial(contest.run, "idle", [])
            busy, idle, by_hand = medians(rounds, *runs, contest.by_hand)
        seconds = busy.seconds - idle.seconds
        figures = str(busy), str(idle), f"{seconds:.2f} s", str(by_hand)
        table.append((name, *figures, f"under {TARGET_SECONDS} s", met(seconds < TARGET_SECONDS)))
    return table
