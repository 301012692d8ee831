"""Works a run's tasks on this machine, as the matrix does on Actions."""

import logging

from loop_engine.attempt.crew import HALTED
from loop_engine.model.result import Result
from loop_engine.run.claim import HaltedError, Run
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.run.work import work

log = logging.getLogger(__name__)


def work_all(run: Run, planned: Plan, handoff: Handoff) -> None:
    session = run.session
    if session.sandbox.problem:
        log.warning("There is no sandbox, so repo code runs with your rights: %s.", session.sandbox.problem)
    for index, assignment in enumerate(planned.assignments):
        try:
            run.refresh()
            work(handoff, index, session.sandbox, session.scratch, run.now, session.attendant)
        except HaltedError:  # publish records it
            handoff.write_result(Result(assignment.task.id, "deferred", HALTED), b"")
