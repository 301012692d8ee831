"""How to set a repo up and check it: as the registry says, or else as its manifests imply."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from loop_engine.checks.project import Commands, Project
from loop_engine.checks.python import python
from loop_engine.model.config import Repo


@dataclass(frozen=True)
class Recipe:
    setup: tuple[str, ...]
    verify: tuple[str, ...]
    folder: str
    bins: tuple[str, ...]
    env: Mapping[str, str]


def package_json(content: bytes | str) -> dict[str, Any]:
    try:
        package = json.loads(content)
    except ValueError:
        return {}
    return package if isinstance(package, dict) else {}


def scripts_of(package: dict[str, Any]) -> dict[str, Any]:
    return package["scripts"] if isinstance(package.get("scripts"), dict) else {}


def node(project: Project) -> Commands | None:
    if not project.has("package.json"):
        return None
    package = package_json(project.text("package.json"))
    named, _, version = str(package.get("packageManager", "")).partition("@")
    if named == "pnpm" or (not named and project.has("pnpm-lock.yaml")):
        tool, install = "pnpm", "install --frozen-lockfile" if project.has("pnpm-lock.yaml") else "install"
    elif named == "yarn" or (not named and project.has("yarn.lock")):
        modern = "__metadata:" in project.text("yarn.lock") or version[:2] not in ("", "1.")
        tool, install = "yarn", "install --immutable" if modern else "install --frozen-lockfile"
    else:
        locked = project.has("package-lock.json", "npm-shrinkwrap.json")
        tool, install = "npm", f"{'ci' if locked else 'install --no-package-lock'} --no-audit --no-fund"
    has_test = "no test specified" not in str(scripts_of(package).get("test") or "no test specified")
    return Commands((f"{tool} {install}",), (f"{tool} test",) if has_test else (), "node_modules/.bin")


def go(project: Project) -> Commands | None:
    return Commands(("go mod download",), ("go test ./...",)) if project.has("go.mod") else None


def cargo(project: Project) -> Commands | None:
    locked = " --locked" if project.has("Cargo.lock") else ""
    return Commands((f"cargo fetch{locked}",), (f"cargo test{locked}",)) if project.has("Cargo.toml") else None


def maven(project: Project) -> Commands | None:
    tool = "sh mvnw" if project.has("mvnw") else "mvn"
    return Commands((), (f"{tool} --batch-mode test",)) if project.has("pom.xml") else None


def gradle(project: Project) -> Commands | None:
    tool = "sh gradlew" if project.has("gradlew") else "gradle"
    found = project.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
    return Commands((), (f"{tool} --no-daemon test",)) if found and not project.has("pom.xml") else None


ECOSYSTEMS: tuple[Callable[[Project], Commands | None], ...] = (python, node, go, cargo, maven, gradle)


def recipe_for(repo: Repo, base: Mapping[str, bytes]) -> Recipe:
    """`base` is the base commit's files: a change has no say in how it is checked."""
    found = [commands for detect in ECOSYSTEMS if (commands := detect(Project(base, repo.dir)))]
    if isinstance(repo.verify, tuple):
        verify = repo.verify
    else:
        found = [commands for commands in found if commands.verify]
        verify = tuple(command for commands in found for command in commands.verify)
    setup = tuple(command for commands in found for command in commands.setup) if repo.setup is None else repo.setup
    bins = tuple(str(PurePosixPath(repo.dir, commands.bin)) for commands in found if commands.bin and setup)
    return Recipe(setup, verify, repo.dir, bins, repo.env)
