"""Plan and publish, each in an Actions job of its own."""

import json
import os
from datetime import timedelta

from loop_engine.actions import runner
from loop_engine.actions.runner import NothingToDoError
from loop_engine.model import secrets
from loop_engine.model.config import REHEARSAL, Job
from loop_engine.model.control import Control
from loop_engine.model.record import Record
from loop_engine.model.slots import why_paused
from loop_engine.model.wishes import Wishes
from loop_engine.run import jobs
from loop_engine.run.alerts.outage import tell_outage
from loop_engine.run.claim import BusyError, Run, start_run, take_over
from loop_engine.run.finishing import finish, recover
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.run.rehearsal import plan_rehearsal
from loop_engine.run.session import Session
from loop_engine.store.records import records_between

RERUN_WINDOW = timedelta(days=31)


def plan_phase(
    session: Session, name: str, repo: str | None, handoff: Handoff, wishes: Wishes = Wishes()
) -> Record | Plan | jobs.DryRun:
    this, control = runner.ActionsRun.this(), jobs.read_unattended(session)
    _require_set_up(session, control)
    if name == REHEARSAL:
        return _announce(plan_rehearsal(session, control, handoff))
    job, only = jobs.choose(control, name, repo, wishes)
    if session.dry:
        return jobs.dry_run(session, job, control, only, wishes)
    if why := why_paused(job, control.state.job(job.name), session.clock.now()):
        raise NothingToDoError(f"{job.name} does not run: {why}.")
    recover(session, control, starting=job.name)
    if not this.is_scheduled and this.attempt != "1" and _has_succeeded(session, job, this.url):
        raise NothingToDoError("This run has done its work already. Start a new one with the workflow's button.")
    try:
        run = start_run(session, job, scheduled=this.is_scheduled, wishes=wishes)
    except BusyError as error:
        raise NothingToDoError(str(error)) from None
    if run is None:
        raise NothingToDoError(f"No slot of {job.name} is due: the latest has been run, or is too old for a first run.")
    outcome = jobs.begin(run, only, handoff)
    return _announce(outcome) if isinstance(outcome, Plan) else outcome


def _require_set_up(session: Session, control: Control) -> None:
    """A fresh copy has its timers running before its owner has done anything."""
    repos, env = control.registry.repos, os.environ
    signed_in = env.get(secrets.TOKEN) or (env.get(secrets.APP_ID) and env.get(secrets.APP_KEY))
    steps = [] if repos else ['List your repos in registry.json, such as {"owner": "acme", "name": "shop"}.']
    if not signed_in and not (repos and all(repo.path for repo in repos)):
        steps.append(f"Give the engine access to your repos, in this repo's Actions secrets. {secrets.HOW_TO_SIGN_IN}")
    if steps:
        tell_outage(session, "The engine has run here before, but is no longer set up.", " ".join(steps))
        steps.append("Add your agent's key as a secret too, then run the doctor workflow. docs/setup.md has it all.")
        raise NothingToDoError("\n".join(["Loop Engine is not set up here yet, so nothing was done.", *steps]))


def _has_succeeded(session: Session, job: Job, url: str) -> bool:
    now = session.clock.now()
    records = records_between(session.store.head(), now - RERUN_WINDOW, now, job.name)
    return any(record.run_url == url and record.status != "failed" for record in records)


def _announce(plan: Plan) -> Plan:
    legs = [
        {"number": number} | {tool: each.tools[tool] for tool in ("python", "node") if tool in each.tools}
        for number, each in enumerate(plan.assignments, 1)
    ]
    runner.set_output("run", plan.run)
    runner.set_output("tasks", json.dumps(legs))
    return plan


def publish_phase(session: Session, name: str, run_id: str, handoff: Handoff) -> Record:
    control = jobs.read_control(session)
    claim, run = control.state.job(name).claim, None
    if claim and claim.run == run_id:
        job = control.schedule.find(name)
        run = Run(session, job, claim, control) if job and claim.holder == session.holder else None
        run = run or take_over(session, name, claim)
    if run is None:
        raise NothingToDoError(f"The run {run_id} has its record already, so nothing was published again.")
    return finish(run, handoff)
