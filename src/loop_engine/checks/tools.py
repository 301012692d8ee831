"""The toolchain versions that a target asks for."""

import re
from collections.abc import Mapping

from loop_engine.checks.project import Project
from loop_engine.checks.recipe import package_json
from loop_engine.model.config import Repo

# These reach a public log, a workflow's inputs and an installer's arguments, so a name such as a virtualenv's is none.
_VERSION = re.compile(
    r"(pypy-?)?\d{1,4}(\.(\d{1,4}|x)){0,2}(t|-dev|-?(a|b|rc|beta)\.?\d{1,3})?"
    r"|lts/(\*|[a-z]{4,10})|latest|stable|beta|nightly(-\d{4}-\d\d-\d\d)?"
)
ANY = "*"


def tools_for(repo: Repo, base: Mapping[str, bytes]) -> dict[str, str]:
    found = _asked_by(Project(base, ".")) | _asked_by(Project(base, repo.dir)) | dict(repo.tools)
    return {name: version for name, version in found.items() if version == ANY or _VERSION.fullmatch(version)}


def _asked_by(project: Project) -> dict[str, str]:
    def first(name: str, pattern: str = r"^\s*v?([^\s#]+)") -> str:
        found = re.search(pattern, project.text(name), re.MULTILINE)
        return found[1] if found else ""

    tools = {
        "python": first(".python-version") or first(".tool-versions", r"^python\s+(\S+)"),
        "node": first(".nvmrc") or first(".node-version") or first(".tool-versions", r"^node(?:js)?\s+(\S+)"),
        "go": first("go.mod", r"^toolchain\s+go(\S+)") or first("go.mod", r"^go\s+(\S+)"),
        "rust": first("rust-toolchain.toml", r'^channel\s*=\s*"(.+)"') or first("rust-toolchain", r"^(\w\S*)$"),
        "java": first(".java-version"),
        "poetry": ANY if project.has("poetry.lock") or "[tool.poetry" in project.text("pyproject.toml") else "",
        "pnpm": ANY if project.has("pnpm-lock.yaml") else "",
        "yarn": ("4" if "__metadata:" in project.text("yarn.lock") else "1") if project.has("yarn.lock") else "",
    }
    manager, _, version = str(package_json(project.text("package.json")).get("packageManager", "")).partition("@")
    if manager in ("npm", "pnpm", "yarn"):
        tools |= {"pnpm": "", "yarn": "", manager: version.partition("+")[0]}
    return {name: version for name, version in tools.items() if version}
