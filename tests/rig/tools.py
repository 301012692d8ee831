"""Finds the programs and npm packages that tests need. A missing one skips the test, or fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
# Anything else is taken for an agent CLI: the one on PATH may be signed in to someone's account.
SAFE_FROM_PATH = {"act", "actionlint", "bwrap", "chromium", "npm", "zizmor"}


def require(name: str) -> Path:
    folders = [TOOLS / "node_modules/.bin", TOOLS / "dsh/bin"]
    if name in SAFE_FROM_PATH:
        folders += [TOOLS / "conda/bin", ROOT / ".venv/bin", *os.get_exec_path()]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else _missing(name)


def require_package(npm_name: str) -> Path:
    folder = TOOLS / "node_modules" / npm_name
    return folder if folder.is_dir() else _missing(npm_name)


def _missing(name):
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    stop(f"{name} is not installed in .tools; .ci/run shows how to install it")
