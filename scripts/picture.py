"""Remakes docs/dashboard.png from real runs: `loops demo`, then `loops tick` on each of the days since.

.venv/bin/python scripts/picture.py [DIR] leaves the fleet in DIR, and only takes the picture if it is already there.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from loop_engine.demo.fleet import commit_all

PICTURE = Path(__file__).resolve().parents[1] / "docs/dashboard.png"
WATCHDOG = {"name": "watchdog", "schedule": "0 */6 * * *", "source": "watchdog"}
NEW_ITEMS = (0, 1, 2, 0, 1, 1, 3, 1, 0, 0, 2, 1, 2, 1)  # that the owner adds, by day
DAY_OFF = 9  # on which nothing fires


def loops(folder: Path, now: datetime, *args: str | Path) -> None:
    done = subprocess.run([sys.executable, "-m", "loop_engine", "-C", folder, "--now", now.isoformat(), *args])
    if done.returncode > 1:  # 1 is a run that failed, which belongs in the picture
        sys.exit(done.returncode)


def add_work(project: Path, name: str) -> None:
    (project / f"{name}.py").write_text("import os\n")
    with (project / "docs/IMPROVEMENTS.md").open("a") as backlog:
        backlog.write(f"- [ ] Remove the unused import from {name}.py\n")
    commit_all(project, f"Add {name}.py")


def live_through(folder: Path, first: datetime) -> None:
    loops(folder.parent, first, "demo", folder)
    schedule = json.loads((folder / "schedule.json").read_text())
    (folder / "schedule.json").write_text(json.dumps(schedule | {"loops": [*schedule["loops"], WATCHDOG]}))
    commit_all(folder, "Add the watchdog")
    for day, items in enumerate(NEW_ITEMS):
        for hour in range(2, 24, 6) if day != DAY_OFF else ():
            now = first + timedelta(days=day, hours=hour)
            if hour // 6 < items:
                add_work(folder / "fleet/units", f"day{day}_{hour}")
                if hour > 2:
                    loops(folder, now, "run", "polish")
            loops(folder, now + timedelta(minutes=5), "tick")


def main(scratch: Path) -> None:
    if not (chromium := shutil.which("chromium")):
        sys.exit("This needs chromium on PATH.")
    folder, page = Path(sys.argv[1]).resolve() if sys.argv[1:] else scratch / "demo", scratch / "dashboard.html"
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    if not folder.exists():
        live_through(folder, today - timedelta(days=len(NEW_ITEMS)))
    loops(folder, today - timedelta(hours=3), "dashboard", "--out", page)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--hide-scrollbars"]
    flags += ["--disable-component-update", f"--user-data-dir={scratch / 'profile'}", "--window-size=1160,1180"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run([chromium, *flags, f"--screenshot={PICTURE}", page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
