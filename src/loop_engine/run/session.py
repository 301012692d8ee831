"""What one process holds while it runs jobs."""

import os
import shutil
import socket
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from loop_engine.attempt.attendant import Attendant
from loop_engine.errors import LoopError
from loop_engine.forge.github.host import Host
from loop_engine.forge.local import LocalForge
from loop_engine.forge.mirrors import mirror_of
from loop_engine.forge.protocol import Forge, ForgeError
from loop_engine.git import Git
from loop_engine.model import secrets
from loop_engine.model.config import Repo
from loop_engine.model.record import Record
from loop_engine.model.task import fingerprint
from loop_engine.run import shutdown
from loop_engine.run.clock import Clock
from loop_engine.run.control_repo import home_of, is_public, open_store
from loop_engine.run.halt import CiSandbox
from loop_engine.run.handoff import Handoff
from loop_engine.run.privacy import WITHHELD
from loop_engine.sandbox import Sandbox
from loop_engine.store.files import KILLSWITCH
from loop_engine.store.loading import load
from loop_engine.store.repo import Store, try_lock

if TYPE_CHECKING:
    from loop_engine.forge.github.home import GitHubHome

NO_HANDOFF_KEY = (
    "It is private and the control repo is public, so its code may travel between Actions jobs only sealed. "
    f"Set the secret {secrets.HANDOFF_KEY} to a long random string."
)


class _WorkSandbox(Sandbox):
    @property
    def cancelled(self) -> bool:
        return super().cancelled or shutdown.is_asked()


class _PatientCiSandbox(CiSandbox):
    """At a shutdown, finished work gets a moment to land."""

    @property
    def cancelled(self) -> bool:
        return super().cancelled or shutdown.is_overdue()


@dataclass(frozen=True)
class Session:
    store: Store
    clock: Clock
    holder: str  # names this process in its claims
    scratch: Path
    dry: bool
    confined: bool
    report: Callable[[Record], None]  # is told of every run that ends
    run_url: str | None = None  # of the Actions run
    attendant: Attendant | None = None

    @property
    def on_actions(self) -> bool:
        return self.run_url is not None

    @cached_property
    def home(self) -> "GitHubHome | None":
        return home_of(self.store)

    @property
    def signed_in_home(self) -> "GitHubHome | None":
        return self.home if self.home and self.home.api.login else None

    @cached_property
    def control_is_public(self) -> bool:
        return is_public(self.home)

    def keeps_secret(self, repo: Repo) -> bool:
        """Whether this target's free text must stay out of logs, artifacts, the state and records."""
        if repo.public_records or not self.control_is_public:
            return False
        try:
            return not self.forge(repo).facts(repo).public
        except LoopError:
            return True

    @cached_property
    def private_folders(self) -> list[Path]:
        """What no agent may see, wherever it lies: the control repo and every target on disk."""
        folder, repos = self.store.folder, load(self.store.head()).registry.repos
        return [folder, self.store.git_dir, *(repo.folder_from(folder) for repo in repos if repo.path)]

    @cached_property
    def sandbox(self) -> Sandbox:
        return _WorkSandbox(self.private_folders, wanted=self.confined)

    @cached_property
    def ci_sandbox(self) -> Sandbox:
        return _PatientCiSandbox(self.private_folders, wanted=self.confined)

    @property
    def has_killswitch_on_disk(self) -> bool:
        """Someone in a hurry will not have committed it."""
        return (self.store.folder / KILLSWITCH).exists()

    def uncancelled(self) -> "Session":
        """For the next job. A sandbox stays cancelled, and the local forge holds on to its own."""
        return replace(self, scratch=Path(tempfile.mkdtemp(dir=self.scratch))) if self.sandbox.cancelled else self

    @cached_property
    def _local_forge(self) -> LocalForge:
        return LocalForge(self.store.folder, self.scratch, None if self.dry else self.ci_sandbox)

    @cached_property
    def _github_forge(self) -> Forge:
        # PyGithub is slow to import, and a fleet on disk needs none of it.
        from loop_engine.forge.github import api, forge, logins

        host = Host.of(os.environ)
        if (login := logins.login_from(host, os.environ)) is None:
            raise api.SignInError(f"There is no credential for GitHub. {secrets.HOW_TO_SIGN_IN}")
        fleet = [repo for repo in load(self.store.head()).registry.repos if repo.path is None]
        return forge.GitHubForge(api.Api(host, login), fleet, self.scratch)

    def forge(self, repo: Repo) -> Forge:
        return self._local_forge if repo.path else self._github_forge

    def words_for(self, repo: Repo, error: LoopError) -> str:
        """An error about a target, as a log or a record may hold it."""
        if not self.keeps_secret(repo):
            return str(error)
        return error.own_words if isinstance(error, ForgeError) else f"git failed. {WITHHELD}"

    def blank_mirror(self, repo: Repo) -> Git:
        """For a repo that does not exist yet."""
        return mirror_of(repo, self.scratch)

    def handoff(self, run: str) -> Handoff:
        return Handoff(self.store.git_dir / "loop-engine/handoff" / run)

    def knows_dead(self, holder: str) -> bool:
        """True only for a process that used this same folder. Any other's claim has to expire."""
        if not holder.startswith(_this_folder(self.store)):
            return False
        try:
            with _lock_file(self.store, holder).open() as lock:
                return try_lock(lock.fileno())
        except FileNotFoundError:
            return True

    def tidy_after_the_dead(self) -> None:
        for folder in Path(tempfile.gettempdir()).glob(f"loops-{_this_folder(self.store)}-*"):
            if self.knows_dead(holder := folder.name.removeprefix("loops-").rpartition("-")[0]):
                shutil.rmtree(folder, ignore_errors=True)
                _lock_file(self.store, holder).unlink(missing_ok=True)


@contextmanager
def open_session(
    folder: Path,
    clock: Clock,
    *,
    dry: bool = False,
    confined: bool = True,
    report: Callable[[Record], None] = lambda record: None,
    holder: str | None = None,
    run_url: str | None = None,
) -> Iterator[Session]:
    store = open_store(folder)
    holder = holder or f"{_this_folder(store)}-{uuid.uuid4().hex[:8]}"
    path = _lock_file(store, holder)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The system frees this lock however the process ends, which is how the next run can tell.
    with path.open("w") as lock:
        try_lock(lock.fileno())
        try:
            with tempfile.TemporaryDirectory(prefix=f"loops-{holder}-", ignore_cleanup_errors=True) as scratch:
                yield Session(store, clock, holder, Path(scratch), dry or clock.is_ahead, confined, report, run_url)
        finally:
            path.unlink(missing_ok=True)


def _this_folder(store: Store) -> str:
    return f"local-{fingerprint(socket.gethostname(), str(store.git_dir))[:8]}"


def _lock_file(store: Store, holder: str) -> Path:
    return store.git_dir / "loop-engine/holders" / holder
