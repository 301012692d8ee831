"""Builds the demo's control repo, with the sample projects as git repos under fleet/."""

import shutil
from pathlib import Path

from ruff import find_ruff_bin

from loop_engine.errors import CannotStartError
from loop_engine.git import ENGINE_EMAIL, ENGINE_NAME, Git
from loop_engine.store.document import render
from loop_engine.store.files import REGISTRY, SCHEDULE, SETTINGS

PROJECTS = Path(__file__).parent / "projects"
MARKER = ".loops-demo"
# Each job, its source, and the rule that ruff fixes for it.
JOBS = {"upkeep": ("upkeep", "F632"), "polish": ("backlog", "F401")}
_REPO_RULES = {"units": {}, "plugins": {}, "invoices": {"hold_paths": ["billing/**"]}}


def build_fleet(folder: Path, agent: str | None) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CannotStartError(f"{folder} is not empty, and is no earlier demo. Name a new folder.")
    for name in _REPO_RULES:
        shutil.copytree(PROJECTS / name, folder / "fleet" / name, ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "fleet" / name / ".gitignore").write_text("__pycache__/\n")
        _first_commit(folder / "fleet" / name)
    jobs = [
        {"name": job, "schedule": "45 1 * * *", "source": source, "agent": agent or f"ruff-{job}", "merges": True}
        for job, (source, _) in JOBS.items()
    ]
    ruff = [find_ruff_bin(), "check", "--isolated", "--no-cache", "--fix", "--select"]
    agents = {f"ruff-{job}": {"command": [*ruff, rule, "."]} for job, (_, rule) in JOBS.items()}
    repos = [{"owner": "demo", "name": name, "path": f"fleet/{name}"} | rules for name, rules in _REPO_RULES.items()]
    for name, value in (
        (SCHEDULE, {"version": 2, "loops": [job | {"limits": {"tasks": len(repos)}} for job in jobs]}),
        (REGISTRY, {"version": 2, "repos": repos}),
        (SETTINGS, {"version": 3, "agents": agents}),
    ):
        (folder / name).write_bytes(render(value))
    (folder / ".gitignore").write_text("/fleet/\n/dashboard.html\n")
    (folder / MARKER).write_text("`loops demo` made this folder, and runs another night in it when given it again.\n")
    _first_commit(folder)


def _first_commit(folder: Path) -> None:
    Git(folder).run("init", "--quiet", "--initial-branch=main")
    commit_all(folder, "Start")


def commit_all(folder: Path, message: str) -> bool:
    git = Git(folder)
    if not git.text("status", "--porcelain"):
        return False
    git.run("add", "--all")
    identity = ("-c", f"user.name={ENGINE_NAME}", "-c", f"user.email={ENGINE_EMAIL}")
    git.run(*identity, "commit", "--quiet", "--no-gpg-sign", "--message", message)
    return True
