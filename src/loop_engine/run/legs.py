"""Works a run's tasks on this machine, as the matrix does on Actions: side by side where that is safe."""

import contextvars
import logging
import os
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import combinations

from loop_engine.attempt.crew import HALTED
from loop_engine.gate.allowance import is_a_lane
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.state import Claim
from loop_engine.model.task import Assignment
from loop_engine.run.claim import HaltedError, Run
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.run.work import work
from loop_engine.store.draft import Draft

log = logging.getLogger(__name__)

LEGS_A_CORE = 2  # an agent mostly waits for its model
BYTES_A_LEG = 2**30


def work_all(run: Run, planned: Plan, handoff: Handoff) -> None:
    session = run.session
    if session.sandbox.problem:
        log.warning("There is no sandbox, so repo code runs with your rights: %s.", session.sandbox.problem)
    width = _width(run, planned)
    _claim_no_more_than(run, width)
    if width > 1:
        return _side_by_side(run, planned, handoff, width)
    was_stopped = False  # an attendant's stop is for the rest too, while what they accepted is still published
    for index, assignment in enumerate(planned.assignments):
        if was_stopped:
            handoff.write_result(Result(assignment.task.id, "deferred", HALTED), b"")
        elif _may_start(run, assignment, handoff):
            result = work(handoff, index, session.sandbox, session.scratch, run.now, session.attendant)
            was_stopped = result.reason is not None and result.reason.code == HALTED.code
    return None


def _width(run: Run, planned: Plan) -> int:
    if run.session.attendant or not any(_may_overlap(run, *pair) for pair in combinations(planned.assignments, 2)):
        return 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    machine = min(LEGS_A_CORE * (os.cpu_count() or 1), max(memory // BYTES_A_LEG, 2))
    return min(machine, run.control.settings.limits.legs_per_account)


def _may_overlap(run: Run, one: Assignment, other: Assignment) -> bool:
    """Lanes ask for it. Other tasks take turns on an account, so that only one of them can run into its quota."""
    if is_a_lane(one.task) and is_a_lane(other.task):
        return True
    ours, theirs = ({agent.account for agent in each.crew if agent.account} for each in (one, other))
    return one.task.repo != other.task.repo and ours.isdisjoint(theirs) and not run.session.sandbox.problem


def _claim_no_more_than(run: Run, width: int) -> None:
    """Plan did not know this machine. What it cannot use, other runs may."""

    def change(draft: Draft, claim: Claim) -> None:
        claim.legs = {account: min(legs, width) for account, legs in claim.legs.items()}

    if any(legs > width for legs in run.claim.legs.values()):
        run.write("legs", change)


def _may_start(run: Run, assignment: Assignment, handoff: Handoff) -> bool:
    try:
        run.refresh()
    except HaltedError:  # publish records it
        handoff.write_result(Result(assignment.task.id, "deferred", HALTED), b"")
        return False
    return True


def _fits(run: Run, assignment: Assignment, running: Collection[Assignment], width: int) -> bool:
    account = assignment.agents[0].account
    sharing = sum(each.agents[0].account == account for each in running)
    has_room = len(running) < width and sharing < run.claim.legs.get(account or "", width)
    return has_room and all(_may_overlap(run, assignment, each) for each in running)


def _side_by_side(run: Run, planned: Plan, handoff: Handoff, width: int) -> None:
    """Only this thread touches the run and the control repo.

    Legs start in order, since each looks at the results of those before it for a used-up quota.
    """
    session, running = run.session, dict[Future[Result], Assignment]()

    def await_one() -> None:
        for leg in wait(running, return_when=FIRST_COMPLETED).done:
            del running[leg]
            leg.result()

    with ThreadPoolExecutor(width, thread_name_prefix="leg") as pool:
        try:
            for index, assignment in enumerate(planned.assignments):
                while running and not _fits(run, assignment, running.values(), width):
                    await_one()
                if _may_start(run, assignment, handoff):
                    context = contextvars.copy_context()  # it names the job and the run in log lines
                    leg = pool.submit(context.run, work, handoff, index, session.sandbox, session.scratch, run.now)
                    running[leg] = assignment
            while running:
                await_one()
        except (KeyboardInterrupt, SystemExit):
            # A check that we end here has not failed, and the next run must not take it so.
            cut_short = [each.task.id for leg, each in running.items() if not leg.done()]
            session.sandbox.cancel()
            wait(running)
            for task in cut_short:
                handoff.write_result(Result(task, "lost", Reason("lost", "Its work was interrupted.")), b"")
            raise
