import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from rig.fleet import Fleet
from rig.forking import import_the_engine
from rig.github import StandIn
from rig.tools import require

# Hundreds of processes import the same modules.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A shell starts a background job with SIGINT ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Hypothesis draws on the constants of whichever modules are loaded, which would depend on the tests before.
import_the_engine()
settings.register_profile("steady", derandomize=True, deadline=None, database=None)
settings.register_profile("long", deadline=None, database=None, derandomize=False, max_examples=2000, print_blob=True)
settings.load_profile("steady")

LONG = ("test_workflows.py::", "fresh_install", "a_run_killed", "makes_good_a_fault", "pip_install", "40_writers")


def pytest_addoption(parser):
    """For test_breaking.py."""
    parser.addoption("--faults", type=int, help="try up to this many faults in each job, on each host")
    parser.addoption("--fault", default="*", help="only those whose names match this glob, such as 'kill after *'")
    parser.addoption("--fault-seed", default="steady", help="chooses among them")
    parser.addoption("--fault-log", type=Path, help="a file that gains a line as each is tried")


def pytest_collection_modifyitems(items):
    """A long test that started last would leave the other cores idle."""
    items.sort(key=lambda item: "weakening" in item.path.parts or not any(part in item.nodeid for part in LONG))


@pytest.fixture(autouse=True, scope="session")
def _plain_git():
    """No test depends on the developer's git settings or can use a real key."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("ANTHROPIC_", "CLAUDE_", "GITHUB_", "GH_", "LOOPS_")):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        yield


@pytest.fixture
def fleet(tmp_path, request):
    fleet = Fleet(tmp_path)
    # What a confined agent can see depends on what /proc shows of the engine.
    fleet.starts_afresh = request.path.name == "test_sandbox.py"
    return fleet


@pytest.fixture
def bwrap():
    return require("bwrap")


@pytest.fixture
def hub(tmp_path, fleet):
    """The stand-in for GitHub, with the fleet's commands pointed at it."""
    with StandIn(tmp_path / "github") as hub:
        fleet.connect(hub)
        yield hub
