"""Work on one task, in an Actions job that holds no token."""

import logging
import os
import tempfile
from pathlib import Path

from loop_engine.actions import equip
from loop_engine.actions.runner import NothingToDoError
from loop_engine.model.config import REHEARSAL
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.run.clock import Clock
from loop_engine.run.handoff import Handoff
from loop_engine.run.work import work
from loop_engine.sandbox import Sandbox
from loop_engine.store.files import KILLSWITCH, DiskFiles
from loop_engine.store.loading import load_state


def work_phase(folder: Path, handoff: Handoff, number: int, clock: Clock) -> Result:
    """`folder` is a checkout of the control repo, made just now with a token that is gone."""
    plan = handoff.read_plan()
    assignment, claim = plan.assignments[number - 1], load_state(DiskFiles(folder))[0].job(plan.job).claim
    if plan.job != REHEARSAL and (claim is None or claim.run != plan.run):
        raise NothingToDoError(f"The run {plan.run} is over, so no agent was called.")
    if (folder / KILLSWITCH).exists() or (claim and claim.halted):
        raise NothingToDoError(f"The run was stopped, by a {KILLSWITCH} file or `loops stop`, so no agent was called.")
    if claim:
        handoff.read_plan(claim.digest or "")  # the plan says where the model key goes
    if assignment.secret:
        logging.disable()
    tools = Path(tempfile.mkdtemp(prefix="loops-tools-", dir=os.environ.get("RUNNER_TEMP")))
    equip.enable_sandbox()
    try:
        if os.environ.get("LOOPS_SETUP_FAILED") == "true":
            raise equip.EquipError('Its Python or Node version cannot be installed. Name another in its "tools".')
        equip.install_clis(assignment.crew, tools)
        equip.install_tools(assignment.tools, tools, assignment.crew)
        sandbox = Sandbox([folder, handoff.folder])
        if sandbox.problem is None:
            return work(handoff, number - 1, sandbox, now=clock.now())
        # Unconfined code on a hosted runner can read every secret of the job.
        text = f"No sandbox can start on this runner, so nothing was run: {sandbox.problem}."
        result = Result(assignment.task.id, "deferred", Reason("no-sandbox", text))
    except equip.EquipError as error:
        result = Result(assignment.task.id, "blocked", Reason("tools-failed", str(error)))
    handoff.write_result(result, b"")
    return result
