"""Ends a local run's agents and checks when the owner stops it. On Actions, cancelling the run does that."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loop_engine.errors import LoopError
from loop_engine.run.claim import ClaimLostError, Run
from loop_engine.run.halt import HaltedError
from loop_engine.store.files import CommitFiles

LOOK_SECONDS = 1
LOOKS_A_FETCH = 10


@contextmanager
def watching(run: Run) -> Iterator[None]:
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
    while not over.wait(LOOK_SECONDS):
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
                return True
    return False
