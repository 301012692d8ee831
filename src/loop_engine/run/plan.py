"""Plan: settle what is open, ask the source for work, and hand it off. It runs no repo code but the local CI."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from loop_engine.forge.protocol import ForgeError
from loop_engine.gate.allowance import Admission, Allowance, most_tasks
from loop_engine.gate.causes import NO_REPO_READ
from loop_engine.gate.policy import policy_for
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.record import TaskRecord
from loop_engine.model.state import Claim, State
from loop_engine.model.task import Task
from loop_engine.run.assign import assign, pack_all
from loop_engine.run.claim import Run
from loop_engine.run.delivery import delivering_without_agent
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.run.minding import minding_the_watchdog
from loop_engine.run.perform import perform
from loop_engine.run.reach import in_service
from loop_engine.run.settle import settle_all
from loop_engine.run.visits import Visits
from loop_engine.run.wording import title_of
from loop_engine.sources import source_named
from loop_engine.sources.source import Proposal
from loop_engine.store.draft import Draft


def plan(run: Run, only: Repo | None = None) -> Plan:
    run.refresh()
    if not run.wishes.plan_only:
        settle_all(run, only)
    proposal = _ask_source(run, only)
    if adopted := [effect.change.task for effect in proposal.effects if isinstance(effect, effects.Adopt)]:
        # The source should see the verdicts on what it has just taken on.
        settle_all(run, only, adopted)
        proposal = proposal if run.session.dry else _ask_source(run, only)
    tasks = _start(run, proposal)
    if proposal.ask_again and not run.session.dry:
        tasks = _start(run, proposal := _ask_source(run, only))
    remarks = proposal.remarks
    if not run.control.registry.repos:
        remarks.append("the job has no repos; list some in registry.json")
    assignments = assign(run, tasks[: most_tasks(run.job)])
    planned = Plan(
        run.claim.run, run.job.name, run.job.source or "", assignments, tuple(run.errors), (*run.remarks, *remarks)
    )
    # This spares the packing of what cannot start. The shares are reserved in hand_off, against the fresh state.
    admitted = _admitted(run, planned, run.control.state)[0]
    held_back = (f"{task.repo}: put off: {task.reasons[0].text}".rstrip(".") for task in admitted.put_off)
    return replace(
        admitted,
        assignments=assignments[: len(admitted.assignments)],
        remarks=(*planned.remarks, *(held_back if run.session.dry else ())),
    )


def _start(run: Run, proposal: Proposal) -> list[Task]:
    """Delivers what the engine can make by itself, and returns the tasks for agents."""
    tasks = []
    for task in proposal.tasks:
        if task.lands != "report" and (why := policy_for(run.control, run.job.name, task.repo, run.now).why_no_writes):
            proposal.remarks.append(f"{task.repo.full_name}: no task was started, since {why}")
        elif task.needs_agent:
            tasks.append(task)
        else:
            _deliver(run, task)
    return tasks


def _admitted(run: Run, planned: Plan, state: State) -> tuple[Plan, Admission]:
    allowance = Allowance(run.control.with_state(state), run.job, run.now, at_once=run.session.on_actions)
    admission = allowance.admit(planned.assignments)
    put_off = (
        # A guard's words quote nothing from the target.
        replace(
            run.sayable(task.repo.key, TaskRecord(task.id, task.repo.key, "deferred", title_of(task))), reasons=(why,)
        )
        for task, why in admission.put_off
    )
    return replace(planned, assignments=tuple(admission.assignments), put_off=(*put_off, *planned.put_off)), admission


def _ask_source(run: Run, only: Repo | None) -> Proposal:
    """Its effects are performed here."""
    visits = Visits(run)
    proposal = source_named(run.job.source).plan(scene := visits.scene(only))
    standing = run.control.state.needs_you
    todo = [
        *visits.effects,
        *proposal.effects,
        *_orphans(run),
        *(() if run.wishes.plan_only else minding_the_watchdog(scene)),
    ]
    todo = [effect for effect in todo if not isinstance(effect, effects.Clear) or effect.key in standing]
    try:
        perform(run, todo)
    except ForgeError as error:
        run.errors.append(error.own_words)
    if run.errors and not visits.read_any and visits.effects:
        raise ForgeError(NO_REPO_READ)
    return replace(proposal, effects=todo, remarks=[*visits.remarks, *proposal.remarks])


def _deliver(run: Run, task: Task) -> None:
    try:
        perform(run, delivering_without_agent(run, task))
        settle_all(run, None, [task.change_id])
    except (ForgeError, GitError) as error:
        run.fail(task.repo, error)


def hand_off(run: Run, planned: Plan, handoff: Handoff) -> Plan:
    """Write the plan and claim its tasks and their shares, less any that another job has taken in the meantime."""
    packed = pack_all(run, planned.assignments, handoff)
    planned = replace(planned, assignments=packed, errors=tuple(run.errors))

    def change(draft: Draft, claim: Claim) -> Plan:
        others = (task for other in draft.state.claims.values() if other is not claim for task in other.tasks)
        taken = {*draft.state.changes, *others, *(run.control.state.changes.keys() ^ draft.state.changes.keys())}
        free = replace(planned, assignments=tuple(each for each in planned.assignments if each.task.id not in taken))
        kept, admission = _admitted(run, free, draft.state)
        claim.reserved, claim.legs = admission.reserved, dict(admission.legs)
        claim.tasks, claim.digest = [each.task.id for each in kept.assignments], handoff.write_plan(kept)
        return kept

    return run.write("hand off", change)


def _orphans(run: Run) -> Iterator[Effect]:
    """The state keeps nothing about repos that have left the registry, or are archived in it."""
    state, find = run.control.state, partial(in_service, run.control)
    yield from (effects.Clear(key) for key, need in state.needs_you.items() if need.repo and not find(need.repo))
    yield from (effects.Unskip(task) for task, entry in state.skips.items() if not find(entry.repo))
    yield from (effects.Remember(repo, None) for repo in state.landed if not find(repo))
