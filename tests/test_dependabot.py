"""Dependabot edits the generator's source, and never its output."""

import re
import shutil
import subprocess
import sys

import yaml

from loop_engine.generate.workflows import MARK
from loop_engine.model.pins import PINS
from rig.tools import ROOT, require

UPDATES = yaml.safe_load((ROOT / ".github/dependabot.yml").read_text())["updates"]
[FOLDER] = (each["directory"][1:] for each in UPDATES if each["package-ecosystem"] == "github-actions")


def test_it_sees_every_pin_and_no_generated_file():
    """In any folder but the root, Dependabot reads the YAML files that lie there, and their `uses` under `runs`."""
    [manifest] = (ROOT / FOLDER).glob("*.y*ml")
    steps = yaml.safe_load(manifest.read_text())["runs"]["steps"]
    assert [step["uses"] for step in steps] == [pin.partition(" #")[0] for pin in PINS.values()]
    assert MARK not in manifest.read_text()
    elsewhere = (path for path in (ROOT / "src").rglob("*.*") if path.suffix in (".py", ".j2"))
    assert [path for path in elsewhere if re.search(r"@[0-9a-f]{40}", path.read_text())] == []


def test_a_bump_reaches_every_generated_file_and_stays(fleet):
    fleet.add_job()
    fleet.loops("generate")
    shutil.copytree(ROOT / "src", fleet.root / "src")
    manifest, bumped = fleet.root / FOLDER / "action.yml", f"actions/checkout@{'b' * 40} # v99.0.0"
    manifest.write_text(manifest.read_text().replace(PINS["actions/checkout"], bumped))

    def generate(*flags):
        argv = [sys.executable, "-m", "loop_engine", "-C", fleet.folder, "generate", *flags]
        return subprocess.run(argv, cwd=fleet.root / "src", env=fleet.env, capture_output=True).returncode

    assert [generate("--check"), generate(), generate("--check")] == [1, 0, 0]
    texts = "".join(path.read_text() for path in fleet.folder.rglob("*.yml"))
    assert set(re.findall("actions/checkout@.*", texts)) == {bumped}


def test_ci_regenerates_before_it_tests_a_bump_and_configure_after_the_merge():
    ci, configure = (
        yaml.safe_load((ROOT / f".github/workflows/{name}.yml").read_text()) for name in ("ci", "configure")
    )
    assert [step["run"] for step in ci["jobs"]["test"]["steps"][-2:]] == ["scripts/generate", ".ci/run"]
    assert f"{FOLDER}/action.yml" in configure[True]["push"]["paths"]


def test_zizmor_accepts_the_settings():
    argv = [require("zizmor"), "--offline", "--strict-collection", ".github/dependabot.yml", ".github/workflows/ci.yml"]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
