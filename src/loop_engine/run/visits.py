"""A source's only way to a repo, so that no source can overlook the registry's rules."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from loop_engine.forge.github.host import Host
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate.policy import policy_for
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.hosting import RepoFacts
from loop_engine.model.needs import Key
from loop_engine.model.scope import why_closed_to, why_only_reviewed
from loop_engine.model.secrets import HANDOFF_KEY
from loop_engine.model.state import Need
from loop_engine.run import reach
from loop_engine.run.claim import Run
from loop_engine.run.session import NO_HANDOFF_KEY
from loop_engine.sources import source_named
from loop_engine.sources.source import Scene, Target


@dataclass
class Visits:
    run: Run
    effects: list[Effect] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    read_any: bool = False

    def scene(self, only: Repo | None) -> Scene:
        run, session = self.run, self.run.session
        files = session.store.head()
        return Scene(
            run.job,
            run.claim.run,
            run.control,
            run.now,
            only,
            self.visit,
            files,
            session.signed_in_home,
            session.control_is_public,
            session.forge,
            self._why_unsealed,
            run.wishes,
        )

    @contextmanager
    def visit(self, repo: Repo) -> Iterator[Target | None]:
        try:
            yield self._target(repo)
        except (ForgeError, GitError) as error:
            self.run.fail(repo, error)

    def _target(self, repo: Repo) -> Target | None:
        job, session = self.run.job, self.run.session
        if why := why_closed_to(job, repo, self.run.control.registry):
            return self._pass_over(repo, why)
        may_write = not policy_for(self.run.control, job.name, repo, self.run.now).why_no_writes
        if may_write and not job.traits.reviews and (why := why_only_reviewed(job, repo, self.run.control.registry)):
            return self._pass_over(repo, why)
        if source_named(job.source).spares_control_repo(job) and self._is_control_repo(repo):
            return self._pass_over(repo, "it is the control repo")
        if (facts := self._facts(repo)) is None:
            return None
        if facts.archived:
            return self._pass_over(repo, "it is archived")
        key = Key.UNREADABLE.of(repo.key)
        if why := self._why_unsealed(repo):
            self.effects.append(effects.Raise(Need(key, reach.NO_KEY, why, repo.key)))
            return self._pass_over(repo, f"it is private and {HANDOFF_KEY} is not set")
        if (standing := self.run.control.state.needs_you.get(key)) and standing.code == reach.NO_KEY:
            self.effects.append(effects.Clear(key))
        if job.repos == "public" and not facts.public:
            return self._pass_over(repo, "it is not known to be public")
        return Target(repo, facts, session.forge(repo), session.keeps_secret(repo))

    def _is_control_repo(self, repo: Repo) -> bool:
        folder, remote = self.run.session.store.folder, self._control_remote
        if repo.path and os.path.realpath(repo.folder_from(folder)) in map(os.path.realpath, (folder, folder / remote)):
            return True
        names = (self.run.control.schedule.control_repo, Host.of(os.environ).repo_at(remote))
        return repo.key in (name.lower() for name in names if name)

    @cached_property
    def _control_remote(self) -> str:
        store = self.run.session.store
        return store.git.text("remote", "get-url", store.remote) if store.remote else ""

    def _why_unsealed(self, repo: Repo) -> str | None:
        session, has_key = self.run.session, os.environ.get(HANDOFF_KEY, "").strip()
        return NO_HANDOFF_KEY if session.on_actions and session.keeps_secret(repo) and not has_key else None

    def _facts(self, repo: Repo) -> RepoFacts | None:
        run = self.run
        facts, todo = reach.look(run, repo)
        writes = run.job.writes_prs and not run.wishes.plan_only
        is_read_only = facts and not (facts.writable or facts.archived)
        if writes and is_read_only and not why_only_reviewed(run.job, repo, run.control.registry):
            facts, todo = None, reach.read_only(run, repo)
        self.effects += todo
        self.read_any |= facts is not None
        return facts

    def _pass_over(self, repo: Repo, why: str) -> Target | None:
        self.remarks.append(f"{repo.full_name}: passed over, since {why}")
        return None
