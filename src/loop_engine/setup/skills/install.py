"""Carries out a plan, wholly or not at all."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from loop_engine import __version__
from loop_engine.errors import LoopError
from loop_engine.setup.skills.harnesses import HARNESSES
from loop_engine.setup.skills.plan import Plan
from loop_engine.setup.skills.receipt import Change, Install, standing, write_receipt
from loop_engine.setup.skills.rollback import undo
from loop_engine.setup.skills.target import BlockedError, Target, folders_above


def apply(target: Target, plan: Plan) -> None:
    digests = {path: content.digest for path, content in plan.files.items()}
    if not plan.changes and _is_recorded(plan, digests):
        return
    folders = sorted({folder for path in plan.files for folder in folders_above(path) if not target.has(folder)})
    install = Install(plan.harness, __version__, "started", digests, tuple(plan.changes), tuple(folders))
    with _signals_held() as stop_if_signalled:
        try:
            # First, so that rollback can undo an install that was killed.
            write_receipt(target, [*plan.earlier, install])
            for change in plan.changes:
                _make(target, plan, change)
                stop_if_signalled()
            write_receipt(target, [*plan.earlier, replace(install, state="done")])
        except BaseException as error:
            outcome = _take_back(target, plan, install)
            if isinstance(error, OSError | BlockedError):
                raise LoopError(f"The install failed: {error}. {outcome}") from None
            raise
    made = {folder for each in plan.earlier for folder in each.folders}
    emptied = {folder for change in plan.changes if not change.after for folder in folders_above(change.path)}
    for folder in sorted(made & emptied, reverse=True):
        target.remove_if_empty(folder)


def _is_recorded(plan: Plan, digests: dict[str, str]) -> bool:
    installs = standing(plan.earlier, HARNESSES[plan.harness].folder)
    known = any(each.harness == plan.harness for each in installs)
    return known and (installs[-1].state, installs[-1].files) == ("done", digests)


def _make(target: Target, plan: Plan, change: Change) -> None:
    found = target.read(change.path)
    if (found.digest if found else None) != change.before:
        raise BlockedError(f"{change.path} changed after the plan was made")
    if found and change.backup:
        target.write(change.backup, found)
    if change.after:
        target.write(change.path, plan.files[change.path])
    else:
        target.remove(change.path)


def _take_back(target: Target, plan: Plan, install: Install) -> str:
    try:
        if not undo(target, plan.earlier, install, []):
            return "It was undone."
    except (OSError, BlockedError):
        pass
    return "Mend that, and run the install again or `loops skills rollback`."


@contextmanager
def _signals_held() -> Iterator[Callable[[], None]]:
    """A signal takes effect at the end, so that not even a second Ctrl-C cuts the undoing short."""
    stops = {
        each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN
    }

    def stop_if_signalled() -> None:
        if stops & signal.sigpending():
            raise KeyboardInterrupt

    before = signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    try:
        yield stop_if_signalled
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
