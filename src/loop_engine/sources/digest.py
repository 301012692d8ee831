"""Writes the weekly report and announces it. It calls no agent, and reads no target."""

import os
from itertools import count

from loop_engine.forge.github.host import Host
from loop_engine.model import effects
from loop_engine.model.times import iso
from loop_engine.sources.source import Proposal, Scene, Source
from loop_engine.store.files import Files
from loop_engine.views.digest import digest
from loop_engine.views.digest.message import message
from loop_engine.views.digest.report import report
from loop_engine.views.digest.week import Week

_BY_HAND = "<!-- Loop Engine wrote this by request, and may replace it. -->"


def plan(scene: Scene) -> Proposal:
    claim = scene.control.state.job(scene.job.name).claim
    slot, run_url = (claim.slot, claim.run_url) if claim and claim.run == scene.run else (None, None)
    week = Week.until(slot or scene.now, scene.job.timezone)
    found = digest(scene.control, scene.files, week, scene.now)
    mark = f"<!-- Loop Engine wrote this for the slot of {iso(slot)}. -->" if slot else _BY_HAND
    path, home = _path(scene.files, week, mark), _home(scene, run_url)
    return Proposal(
        effects=[
            effects.WriteReport(path, f"{report(found)}\n{mark}\n"),
            effects.Announce(message(found, path, home and f"{home}/blob/HEAD/{path}")),
        ],
        remarks=[f"wrote {path}"],
    )


def _path(files: Files, week: Week, mark: str) -> str:
    """It replaces only a report of its own: one made by hand, or one for the same slot."""
    paths = (f"reports/weekly-{week.name}{f'-run{number}' * (number > 1)}.md" for number in count(1))
    ours = (mark.encode(), _BY_HAND.encode())
    return next(path for path in paths if (old := files.read(path)) is None or old.rstrip().endswith(ours))


def _home(scene: Scene, run_url: str | None) -> str | None:
    if run_url:
        return run_url.partition("/actions/runs/")[0]
    name = scene.control.schedule.control_repo
    return name and f"{Host.of(os.environ).server}/{name}"


SOURCE = Source(plan)
