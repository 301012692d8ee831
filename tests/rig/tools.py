"""Finds the outside programs that tests need. A missing one skips a test on a laptop and fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def require(name):
    found = shutil.which(name, path=ROOT / ".tools/node_modules/.bin")
    if name != "claude":
        found = found or shutil.which(name)
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is missing; .ci/run installs it")
    return Path(found)
