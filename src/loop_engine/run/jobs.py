"""Whole runs in one process: `loops run` and `loops tick`."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

from loop_engine.errors import CannotStartError
from loop_engine.gate.conduct import made_progress
from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.effects import Effect
from loop_engine.model.record import Record
from loop_engine.model.scope import why_closed_to
from loop_engine.model.slots import is_to_go_on
from loop_engine.model.task import Task
from loop_engine.model.wishes import Wishes
from loop_engine.run import shutdown
from loop_engine.run.alerts.outage import tell_outage
from loop_engine.run.aside import PutAsideError
from loop_engine.run.claim import BusyError, ClaimLostError, Run, start_run, unclaimed_run
from loop_engine.run.controls.owner import no_such_job, repo_named
from loop_engine.run.finishing import finish, recording_failure, recover
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.run.plan import hand_off, plan
from loop_engine.run.preflight import obstacles
from loop_engine.run.recording import end_run
from loop_engine.run.session import Session
from loop_engine.run.watch import watching
from loop_engine.sources import source_named
from loop_engine.store.files import KILLSWITCH, SCHEDULE, DiskFiles
from loop_engine.store.handedits import uncommitted_config
from loop_engine.store.loading import load
from loop_engine.store.problem import InvalidFilesError
from loop_engine.store.repo import StoreError
from loop_engine.store.rules import misnamed
from loop_engine.views.slots import due_slot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DryRun:
    plan: Plan
    tasks: list[Task]
    effects: list[Effect]


def run_job(session: Session, name: str, repo_name: str | None = None, wishes: Wishes = Wishes()) -> Record | DryRun:
    """For a job that continues, the last of its runs that had a task."""
    control = read_control(session)
    job, only = choose(control, name, repo_name, wishes)
    if session.dry:
        return dry_run(session, job, control, only, wishes)
    if not wishes.plan_only or job.name in control.state.claims:  # finishing another run may push
        recover(session, control, starting=job.name)
    record = last = _claim_and_run(session, job, only, wishes)
    while job.continues and not wishes.once and made_progress(last) and _may_run(session, job):
        last = _claim_and_run(session, job, only, Wishes(attended=wishes.attended))
        record = last if last.tasks or last.status == "failed" else record
    return record


def _claim_and_run(session: Session, job: Job, only: Repo | None, wishes: Wishes) -> Record:
    if (run := start_run(session, job, scheduled=False, wishes=wishes)) is None:
        raise CannotStartError(f"{job.name} has just left {SCHEDULE}.")
    return _whole_run(run, only)


def _may_run(session: Session, job: Job) -> bool:
    control = load(session.store.head())
    entry = control.state.job(job.name)
    return not (control.stopped or entry.is_paused or entry.claim or session.sandbox.cancelled or shutdown.is_asked())


def tick(session: Session) -> Iterator[Record | DryRun]:
    control = read_unattended(session)
    finished = [] if session.dry else recover(session, control)
    yield from (each for each in finished if isinstance(each, Record))
    is_put_aside = any(isinstance(each, PutAsideError) for each in finished)
    for job in control.schedule.loops:
        files = session.store.head()
        state, now = load(files).state, session.clock.now()
        if not (due_slot(job, state, files, now) or is_to_go_on(job, state.job(job.name), now)):
            continue
        if obstacle := next(obstacles(job, control.settings), None):
            log.warning("%s %s", obstacle.message, obstacle.fix)
        elif session.dry:
            yield dry_run(session, job, control, None)
        else:
            try:
                if run := start_run(session, job, scheduled=True):
                    yield _whole_run(run, None)
            except (BusyError, ClaimLostError) as error:
                log.info("%s", error)
            except PutAsideError as error:
                log.warning("%s", error)
                is_put_aside = True
            session = session.uncancelled()
    if is_put_aside:
        raise PutAsideError("Finished work could not be published. A later run will try again.")


def read_control(session: Session) -> Control:
    try:
        files = session.store.head()
    except StoreError as error:
        raise CannotStartError(str(error)) from None
    if problems := list(misnamed(KILLSWITCH, DiskFiles(session.store.folder))):  # it counts before it is committed
        raise InvalidFilesError(problems)
    if edited := uncommitted_config(session.store, files):
        fix = "run `loops commit-state -m MESSAGE`"
        log.warning("Runs use committed files only. To use your edits to %s, %s.", ", ".join(edited), fix)
    return load(files)


def read_unattended(session: Session) -> Control:
    """For a scheduler, whose errors no one reads."""
    try:
        return read_control(session)
    except InvalidFilesError as error:
        tell_outage(session, str(error.problems[0]))
        raise


def choose(control: Control, name: str, repo_name: str | None, wishes: Wishes = Wishes()) -> tuple[Job, Repo | None]:
    job = control.schedule.find(name)
    if job is None:
        raise no_such_job(name, [each.name for each in control.schedule.loops])
    if obstacle := next(obstacles(job, control.settings), None):
        raise CannotStartError(f"{obstacle.message} {obstacle.fix}")
    repo = repo_named(repo_name, control.registry) if repo_name else None
    if repo and (why := why_closed_to(job, repo, control.registry)):
        raise CannotStartError(f"{job.name} may not work in {repo.full_name}: {why}. Change that in the control files.")
    if refusal := source_named(job.source).refusal(job, control, repo, wishes):
        raise CannotStartError(refusal)
    return job, repo


def dry_run(session: Session, job: Job, control: Control, only: Repo | None, wishes: Wishes = Wishes()) -> DryRun:
    run = unclaimed_run(session, job, control, wishes)
    planned = plan(run, only)
    tasks = [each.task for each in planned.assignments]
    # On Actions what is printed is as public as the control repo.
    tasks = [run.sayable(task.repo.key, replace(task, goal="")) for task in tasks] if session.on_actions else tasks
    return DryRun(planned, tasks, run.planned)


def begin(run: Run, only: Repo | None, handoff: Handoff) -> Plan | Record:
    """Plan. A run with no task ends here."""

    def phase() -> Plan | Record:
        planned = plan(run, only)
        return (
            hand_off(run, planned, handoff) if planned.assignments else end_run(run, planned.put_off, planned.remarks)
        )

    return recording_failure(run, phase)


def _whole_run(run: Run, only: Repo | None) -> Record:
    with watching(run):
        return _phases(run, only)


def _phases(run: Run, only: Repo | None) -> Record:
    handoff = run.session.handoff(run.claim.run)
    planned = begin(run, only, handoff)
    if isinstance(planned, Record):
        return planned
    from loop_engine.run.legs import work_all  # an idle run does without it

    work_all(run, planned, handoff)
    return finish(run, handoff)
