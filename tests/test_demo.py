import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rig.fleet import Repo, git

ROOT = Path(__file__).parents[1]
NIGHT = [["demo/units", "merged"], ["demo/plugins", "failed"], ["demo/invoices", "held"]]


def last_night(folder):
    record = json.loads(max(folder.glob("runs/*/*/*-polish.json")).read_text())
    return [[task["repo"], task["outcome"]] for task in record["tasks"]]


def test_one_change_merges_one_is_dropped_one_is_held_and_nothing_is_canned(fleet):
    folder = fleet.root / "my demo"
    said = fleet.loops("demo", folder).stdout
    assert last_night(folder) == NIGHT
    units = (folder / "fleet/units/units.py").read_text()
    assert ("import os" in units, '== "feet"' in units) == (False, True)
    for why in ("KeyError: 'csv'", "billing/tax.py is in hold_paths", f"git -C '{folder}/fleet/units' log"):
        assert why in said
    for view, line in zip(("status", "dashboard"), said.splitlines()[-2:], strict=True):
        assert line.endswith(f"loops -C '{folder}' {view}")
    fleet.loops("-C", folder, "dashboard")
    assert "billing/tax.py is in hold_paths" in (folder / "dashboard.html").read_text()
    assert git(folder, "status", "--porcelain") == ""

    report, backlog = folder / "fleet/plugins/report.py", folder / "fleet/plugins/docs/IMPROVEMENTS.md"
    report.write_text(
        "import os\n" + report.read_text().replace("EXPORTERS, csv_format", "EXPORTERS, csv_format  # noqa")
    )
    backlog.write_text(backlog.read_text().replace("imports", "imports, again"))
    fleet.loops("demo", folder)
    assert last_night(folder) == [["demo/plugins", "merged"]]


def test_a_folder_with_other_files_is_left_alone(fleet):
    (fleet.root / "home/mine").touch()
    assert "not empty" in fleet.loops("demo", fleet.root / "home", expect=2).stderr
    assert [path.name for path in (fleet.root / "home").iterdir()] == ["mine"]


@pytest.mark.parametrize("source", ["wheel", "git", "script"])
def test_the_demo_works_from_a_fresh_install(tmp_path, source):
    for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").strip("\0").split("\0"):
        if (ROOT / name).exists() and not name.startswith("tests/"):
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name)
    git(tmp_path / "clone", "init", "-q")
    Repo(tmp_path / "clone").commit({})

    def run(*argv):
        env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    loops, pip = tmp_path / "clone/scripts/loops", (tmp_path / "venv/bin/python", "-m", "pip")
    if source != "script":
        # pip is tried with the wheel, so the other may go the quick way.
        uv = source == "git" and shutil.which("uv")
        run(sys.executable, "-m", "venv", "venv", *(["--without-pip"] if uv else []))
        if source == "wheel":
            run(*pip, "wheel", "--no-deps", "./clone")
        run(
            *(uv, "pip", "install", "--python", pip[0]) if uv else (*pip, "install", "--no-compile"),
            *tmp_path.glob("*.whl") if source == "wheel" else [f"git+file://{tmp_path}/clone"],
        )
        shutil.rmtree(tmp_path / "clone")
        loops = tmp_path / "venv/bin/loops"
    run(loops, "demo", "demo")
    assert last_night(tmp_path / "demo") == NIGHT
    run(loops, "-C", "demo", "dashboard")  # its templates were installed too


def test_the_commands_that_it_suggests_work_without_loops_on_path(fleet):
    fleet.env["PATH"] = "/usr/bin:/bin"
    suggested = fleet.loops("demo", fleet.root / "demo").stdout.splitlines()[-2].partition(":")[2]
    assert "Needs you (1)" in subprocess.check_output(suggested, shell=True, env=fleet.env, text=True)
