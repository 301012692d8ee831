"""`loops skip` and `loops unskip`."""

from collections.abc import Collection, Iterator
from difflib import SequenceMatcher

from loop_engine.errors import CannotStartError
from loop_engine.model import effects
from loop_engine.model.control import Control
from loop_engine.model.state import Claim, Skipped, State
from loop_engine.run.bookkeeping import apply
from loop_engine.run.controls import catalogue, owner
from loop_engine.run.controls.catalogue import Known
from loop_engine.run.session import Session
from loop_engine.store.draft import Draft
from loop_engine.store.loading import load

BY_OWNER = "skipped-by-owner"
MOST_LISTED = 40


def skip(session: Session, word: str | None, repo_name: str | None) -> list[str]:
    control = load(session.store.head())
    only = owner.repo_named(repo_name, control.registry) if repo_name else None
    # A source's revision is the newer one.
    known = catalogue.in_state(control, only) | catalogue.in_sources(session, control, only)
    task = _the_one(session, control, word, known, known)
    name = _line(session, control, task)

    def change(draft: Draft) -> list[str]:
        standing = draft.state.skips.get(task.id)
        if standing and standing.revision == task.revision:
            return [f"Skipped already ({standing.code}): {name}"]
        draft.state.skips[task.id] = Skipped(task.repo, task.source, task.revision, BY_OWNER, session.clock.now())
        return [f"Skipped until it is edited or unskipped: {name}", *_already_begun(task, draft.state)]

    return owner.commit(session, f"Skip {task.id} in {task.repo}", change)


def _already_begun(task: Known, state: State) -> Iterator[str]:
    if change := state.changes.get(task.id):
        yield f"Its change is still open and can still merge, unless you close it: {change.url or change.branch}"
    for job in (job for job, claim in state.claims.items() if task.id in claim.tasks):
        yield f"{job} is working on it now and will publish it, unless you run `loops stop {job}`."


def unskip(session: Session, word: str | None, repo_name: str | None, everything: bool) -> list[str]:
    if word and everything:
        raise CannotStartError("Give a task or --all, not both.")
    control = load(session.store.head())
    only = owner.repo_named(repo_name, control.registry) if repo_name else None
    known = catalogue.in_state(control, only)
    skipped = [task for task in known if task in control.state.skips or task in control.state.approvals]
    if not word and (only or everything or not skipped):
        tasks, what = [known[task] for task in skipped], f"every task in {only.key}" if only else "every task"
    else:
        # A whole id needs no repo to be read.
        if word not in known:
            known |= catalogue.in_sources(session, control, only)
        tasks = [_the_one(session, control, word, known, skipped)]
        what = f"{tasks[0].id} in {tasks[0].repo}"
    names = {task.id: _line(session, control, task) for task in tasks}

    def change(draft: Draft) -> list[str]:
        now, lines = session.clock.now(), []
        for task, name in names.items():
            was_skipped = task in draft.state.skips or task in draft.state.approvals
            lines.append(f"{'On offer again' if was_skipped else 'It was not skipped'}: {name}")
            apply(effects.Unskip(task), draft, Claim("", session.holder, now, now), now)
        return lines or [f"No task is skipped{f' in {only.full_name}' if only else ''}."]

    return owner.commit(session, f"Unskip {what}", change)


def _the_one(
    session: Session, control: Control, word: str | None, known: dict[str, Known], likely: Collection[str]
) -> Known:
    """`likely` are the ids that settle a tie, and that are listed when nothing fits."""
    found = catalogue.matching(word, known) if word else []
    found = [each for each in found if each.id in likely] or found
    if len(found) == 1:
        return found[0]
    problem = f'"{word}" fits several tasks' if found else f'No task is called "{word}"' if word else "Name a task"
    choices = found or [known[task] for task in likely]
    if not choices:
        raise CannotStartError(f"{problem}, and there is none to choose from.")
    if word and len(choices) > MOST_LISTED:
        choices.sort(key=lambda each: -SequenceMatcher(None, word.lower(), each.title.lower()).ratio())
    lines = [
        _line(session, control, each) + (f" ({entry.code})" if (entry := control.state.skips.get(each.id)) else "")
        for each in choices[:MOST_LISTED]
    ]
    if len(choices) > MOST_LISTED:
        lines.append(f"and {len(choices) - MOST_LISTED} more; narrow it with --repo")
    raise CannotStartError("\n  ".join([f"{problem}. Give an id, or a label with --repo:", *lines]))


def _line(session: Session, control: Control, task: Known) -> str:
    # On Actions what is printed is as public as the control repo.
    repo = control.registry.find(task.repo)
    withheld = session.on_actions and (repo is None or session.keeps_secret(repo))
    return f"{task.id}  {task.repo}  {'' if withheld else task.title}".strip()
