"""The `configure` workflow: regenerate after an edit in the browser, and commit."""

import os
from pathlib import Path

from loop_engine.errors import LoopError
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import login_from
from loop_engine.forge.protocol import ForgeError
from loop_engine.generate.outputs import WORKFLOWS, pending
from loop_engine.model import secrets
from loop_engine.run.control_repo import open_store
from loop_engine.store.draft import Draft
from loop_engine.store.loading import load
from loop_engine.store.repo import Store, StoreError

_WHAT_IS_MISSING = (
    "The workflow files are out of date, and GITHUB_TOKEN may never write them. Give this repo to the token in "
    f'{secrets.TOKEN}, or to the App, with "Contents: write" and "Workflows: write", and run this workflow again. '
    "Or run `loops generate` and `loops commit-state -m Generate` on your own machine."
)


def configure(folder: Path) -> list[str]:
    """Returns the paths that it changed."""

    def regenerate(draft: Draft) -> list[str]:
        changes = pending(draft.files, load(draft.files))
        draft.entries = {path: None if text is None else draft.files.git.blob(text) for path, text in changes.items()}
        return list(changes)

    store, host = open_store(folder), Host.of(os.environ)
    head = store.head()
    if not any(path.startswith(WORKFLOWS) for path in pending(head, load(head))):
        return store.write("Regenerate", regenerate)
    if (login := login_from(host, os.environ)) is None:
        raise LoopError(_WHAT_IS_MISSING)
    try:
        token = login.token(os.environ.get("GITHUB_REPOSITORY", "").partition("/")[0])
        return Store(folder, host.git_env(token, os.environ)).write("Regenerate", regenerate)
    except (StoreError, ForgeError) as error:
        raise LoopError(f"{_WHAT_IS_MISSING}\n{error}") from None
