"""Winds up a local run at the owner's stop or at a signal. On Actions, cancelling the run does that."""

import itertools
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from loop_engine.errors import LoopError
from loop_engine.run import logbook, shutdown
from loop_engine.run.claim import ClaimLostError, Run
from loop_engine.run.halt import HaltedError
from loop_engine.store.draft import Draft
from loop_engine.store.files import CommitFiles
from loop_engine.store.records import find_record

log = logging.getLogger(__name__)

LOOK_SECONDS = 1
LOOKS_A_FETCH = 10


@contextmanager
def watching(run: Run) -> Iterator[None]:
    # Someone who is being asked a question expects Ctrl-C to end it.
    signals = nullcontext() if run.session.attendant else shutdown.deferred()
    with logbook.on_run(run.job.name, run.claim.run), signals:
        with _looking_out(run):
            yield
        if shutdown.is_asked():
            _owe_the_slot_if_cut_short(run)


def _owe_the_slot_if_cut_short(run: Run) -> None:
    """Until the run has its record, it counts as cut short: the machine may not wait for that."""

    def change(draft: Draft) -> None:
        entry, record = draft.state.job(run.job.name), find_record(draft.files, run.claim.run)
        if entry.last_slot == run.claim.slot and (record or (entry.claim and entry.claim.run == run.claim.run)):
            is_owed = not run.has_seen_stop and (record is None or record.reason in ("halted", "lost"))
            entry.retry_slot = run.claim.slot if is_owed else None

    if run.claim.slot:
        run.session.store.write(f"{run.job.name}: shut down", change)


@contextmanager
def _looking_out(run: Run) -> Iterator[None]:
    over, sandboxes = threading.Event(), (run.session.sandbox, run.session.ci_sandbox)

    def watch() -> None:
        if _comes_to_a_stop(run, over):
            for sandbox in sandboxes:
                sandbox.cancel()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
    thread.join()


def _comes_to_a_stop(run: Run, over: threading.Event) -> bool:
    store = run.session.store
    # A stop from this same folder moves the ref, so most looks need no network.
    ref = f"refs/remotes/{store.remote}/{store.branch}" if store.remote else f"refs/heads/{store.branch}"
    files, looks = CommitFiles(store.git, None), itertools.count(1)
    is_winding_up = False
    while not over.wait(LOOK_SECONDS):
        if shutdown.is_asked() and not is_winding_up:
            is_winding_up = True
            log.info("Winding up. A second signal leaves that to the next run.")
            with suppress(LoopError, OSError):
                _owe_the_slot_if_cut_short(run)
        # An outage does not cost the work in hand. Nothing is published until the remote can be read.
        with suppress(LoopError, OSError):
            if store.remote and next(looks) % LOOKS_A_FETCH == 0:
                store.head()
        with suppress(LoopError, OSError):
            if (commit := store.git.commit_at(ref)) and commit != files.commit:
                files = CommitFiles(store.git, commit)
            try:
                if files.commit:
                    run.require_no_stop(files)
            except (HaltedError, ClaimLostError):
                return not run.is_ending
    return False
