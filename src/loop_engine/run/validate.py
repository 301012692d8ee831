"""`loops validate`: the errors that stop every run, and what is wrong with single jobs, repos and records."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from loop_engine.model.config import ORDINARY_LANE, Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.cron import Cron
from loop_engine.model.scope import candidates, why_closed_to
from loop_engine.model.slots import has_slots, resumes_at
from loop_engine.model.task import text_lines
from loop_engine.run.preflight import obstacles
from loop_engine.store.document import Document
from loop_engine.store.files import REGISTRY, SCHEDULE, STATE, DiskFiles, Files
from loop_engine.store.loading import inspect
from loop_engine.store.problem import Problem
from loop_engine.store.record_problems import record_problems

Doubt = tuple[str, str, str]  # a key, the message and the fix


def validate(folder: Path, now: datetime) -> list[Problem]:
    files = DiskFiles(folder)
    inspection = inspect(files)
    problems, known_jobs, documents = list(inspection.problems), None, inspection.documents
    if control := inspection.control:
        problems += _jobs(control, documents[SCHEDULE], now)
        problems += _prompts(control, files)
        problems += _repos(control, documents[REGISTRY], folder)
        problems += _state(control, documents[STATE], now)
        known_jobs = {job.name for job in control.schedule.loops} | set(control.state.loops)
    return [*problems, *record_problems(files, known_jobs)]


def _jobs(control: Control, document: Document, now: datetime) -> Iterator[Problem]:
    for index, job in enumerate(control.schedule.loops):
        if not job.enabled or job.is_dispatcher:
            continue
        for each in obstacles(job, control.settings):
            yield document.problem(("loops", index, each.key), each.message, each.fix, each.level)
        for key, message, fix in _doubts_about_job(job, control, now):
            yield document.problem(("loops", index, key), message, fix, "warning")


def _doubts_about_job(job: Job, control: Control, now: datetime) -> Iterator[Doubt]:
    if (resumes := resumes_at(job)) and resumes < now:
        yield "paused_until", "This day has passed, so the job runs.", "Remove it, or set a later one."
    if has_slots(job) and (cron := Cron.parse(job.schedule)).days and cron.weekdays:
        message = "Both day fields are restricted, so they are ORed: it fires on days that match either."
        yield "schedule", message, 'Make one of them "*".'
    for key in (key for key in ("judge", "rubric") if getattr(job, key) and "judge" not in job.steps):
        yield key, "It has no effect, and the job's work goes unjudged.", 'Add "judge" to "steps".'
    if "build" in job.steps and "judge" not in job.steps and job.needs_agent and not job.verify:
        for repo in (repo for repo in candidates(job, control.registry) if repo.verify == ()):
            message = f"Nothing would check its changes to {repo.full_name}, so it is refused there."
            yield "steps", message, 'Give the repo or the job "verify", or add the "judge" step.'
    for repo in _left_open(job, control):
        message = f"Other jobs may change {repo.full_name} without this job's checks."
        yield "repos", message, 'Give it "role": "cloud-owned" in registry.json.'
    if job.traits.works_backlog and job.merges and not job.writes_prs:
        yield "merges", "A job that opens no change merges none.", 'Set "writes_prs": true.'
    if job.traits.works_backlog and isinstance(job.repos, tuple):
        for repo in candidates(job, control.registry):
            if why := why_closed_to(job, repo, control.registry):
                yield "repos", f"{repo.full_name} gets no work: {why}.", "Change that, or remove it here."


def _left_open(job: Job, control: Control) -> list[Repo]:
    """A vault, or a repo whose figures are compared, that is in the rotation too."""
    guards = isinstance(job.repos, tuple) and (job.traits.keeps_notes or "figures" in job.options)
    listed = candidates(job, control.registry) if guards else ()
    return [repo for repo in listed if (repo.role, repo.worked_by) == ("rotation", ORDINARY_LANE)]


def _prompts(control: Control, files: Files) -> Iterator[Problem]:
    for path in dict.fromkeys(job.prompt for job in control.schedule.loops if job.prompt):
        for number, line in enumerate(text_lines(files.read(path) or b"")[0], 1):
            if re.search("[\0\udc80-\udcff]", line):
                message = "This is not UTF-8 text, so the agent is not told what you wrote."
                yield Problem(path, "$", message, "Save the file as UTF-8.", "warning", number)
                break


def _repos(control: Control, document: Document, folder: Path) -> Iterator[Problem]:
    registry = control.registry
    lanes = {lane for job in control.schedule.loops if job.enabled for lane in (job.name, job.worked_by, *job.agent)}
    in_order = {repo.key for repo in registry.rotation_order}
    by_folder: dict[Path, Repo] = {}
    for index, repo in enumerate(registry.repos):
        warnings = []
        if repo.in_rotation and repo.key not in in_order:
            warnings.append(
                ("in_rotation", "It is missing from rotation.order.", "Add it there, or set this to false.")
            )
        if repo.worked_by == "none" and registry.rotation and repo.key in in_order:
            warnings.append(("worked_by", "It is in the rotation, but no job may work it.", "Take it out of one."))
        if repo.worked_by not in {ORDINARY_LANE, "none", *lanes}:
            message = f'No enabled job works the lane "{repo.worked_by}".'
            warnings.append(("worked_by", message, 'Give a job that "worked_by", or remove the key.'))
        if repo.path and not repo.folder_from(folder).is_dir():
            warnings.append(("path", f"{repo.path} is not a folder.", "Write it relative to the control folder."))
        elif repo.path and (twin := by_folder.setdefault(repo.folder_from(folder).resolve(), repo)) != repo:
            message = f"{twin.full_name} is the same folder, and neither entry's rules bind work under the other."
            warnings.append(("path", message, "Keep one of the two."))
        for name in _unusable_tools(repo):
            warnings.append(
                ("tools", f"{repo.tools[name]} is no version of {name}, so it is not set up.", 'Write one like "3.12".')
            )
        yield from (document.problem(("repos", index, key), text, fix, "warning") for key, text, fix in warnings)


def _unusable_tools(repo: Repo) -> list[str]:
    if not repo.tools:
        return []
    from loop_engine.checks.tools import tools_for  # few registries need it

    return sorted(repo.tools.keys() - tools_for(repo, {}).keys())


def _state(control: Control, document: Document, now: datetime) -> Iterator[Problem]:
    size = len(control.registry.rotation_order)
    if control.state.rotation_cursor >= max(size, 1):
        yield document.problem(("rotation_cursor",), f"The rotation has only {size} repos.", "Set it to 0.")
    for name, entry in control.state.loops.items():
        abandoned = entry.claim is None and (entry.last_run is None or now - entry.last_run > timedelta(hours=6))
        if entry.status == "running" and abandoned:
            yield document.problem(("loops", name, "status"), "No run holds this job.", 'Set it to "idle".', "warning")
        if entry.status == "paused" and not control.schedule.find(name):
            message = "No job has this name. If the job was renamed, it is no longer paused."
            fix = "Remove this entry, and pause the job under its new name with `loops stop JOB`."
            yield document.problem(("loops", name, "status"), message, fix, "warning")
        if entry.claim and not entry.claim.is_live(now):
            message = f"The run {entry.claim.run} never ended."
            yield document.problem(("loops", name, "claim"), message, "The next run records it.", "warning")
