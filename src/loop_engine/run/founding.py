"""Delivers a new repo. The intent is written first, so that however a run ends, the next goes on with the same repo."""

from dataclasses import dataclass, replace
from functools import cached_property

from loop_engine.forge.protocol import ForgeError
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.needs import Key
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.state import Event, Intent, Need
from loop_engine.model.task import Task
from loop_engine.run.claim import Run
from loop_engine.run.delivery import delivering
from loop_engine.run.distrust import Applied
from loop_engine.run.perform import perform
from loop_engine.sources.source import Source, has_arrived


@dataclass(frozen=True)
class Founding:
    run: Run
    source: Source
    task: Task
    result: Result
    patch: bytes
    diff: Diff

    @cached_property
    def _homes(self) -> tuple[Repo, ...]:
        return tuple(self.source.homes(self.task, self.diff))

    @property
    def _intent(self) -> Intent | None:
        return self.run.control.state.job(self.run.job.name).intent

    def home_called(self, key: str | None) -> Repo | None:
        known = (*self._homes, *([self._intent.repo] if self._intent else []))
        return next((repo for repo in known if repo.key == key), None)

    def deliver(self) -> Reason | None:
        """Or say why not."""
        try:
            if (self._intent and self._resume(self._intent)) or any(map(self._begin, self._homes)):
                return None
        except ForgeError as error:
            if not error.passes:
                self._ask_for_help(error)
            raise
        return Reason("name-taken", "Every name that the repo could have is taken.")

    def ended(self) -> list[Effect]:
        return [effects.Intend(self.run.job.name, None), effects.Clear(Key.NEW_REPO.of(self.run.job.name))]

    def _resume(self, intent: Intent) -> bool:
        """False if someone else has filled the repo, which makes it theirs."""
        repo = intent.repo
        forge = self.run.session.forge(repo)
        if forge.standing(repo) != "filled":
            perform(self.run, self._steps(repo))
        elif has_arrived(forge, intent):
            perform(self.run, [effects.Note(Event("created", repo.key, self.task.id))])
        else:
            perform(self.run, [effects.Intend(self.run.job.name, None)])
            return False
        return True

    def _begin(self, repo: Repo) -> bool:
        """False if the name is taken."""
        if not self._is_free(repo):
            return False
        intend, create, *fill = self._steps(repo)
        try:
            perform(self.run, [intend, create])
        except ForgeError as error:
            if error.passes:  # it may have been made all the same
                raise
            perform(self.run, [effects.Intend(self.run.job.name, None)])
            if "already exists" in str(error):  # as a repo that the token cannot see
                return False
            raise
        perform(self.run, fill)
        return True

    def _is_free(self, repo: Repo) -> bool:
        # Under another owner too, since the control files may call a repo by its name alone.
        if self.run.control.registry.named(repo.name):
            return False
        try:
            return self.run.session.forge(repo).standing(repo) == "absent"
        except (ForgeError, OSError):
            if repo.path:  # something is there that is no repo
                return False
            raise

    def _steps(self, repo: Repo) -> list[Effect]:
        git, task = self.run.session.blank_mirror(repo), replace(self.task, repo=repo)
        on_top = {path: git.blob(content) for path, content in self.source.boilerplate(task, self.diff).items()}
        tree = git.tree_with(Applied.of(git, task, self.patch).tree, on_top)
        return delivering(self.run, git, task, tree, self.result)

    def _ask_for_help(self, error: ForgeError) -> None:
        """The item names no repo, since one that does is dropped unless the repo is in the registry."""
        job, intent = self.run.job.name, self._intent
        if intent:
            what = f"{job} could not finish {intent.repo.full_name}. It will go on with that repo, and needs access."
        else:
            what = f"{job} could not create a repo under {self.task.repo.owner}."
        text = f"{what} {self.run.session.words_for(self.task.repo, error)} Then run {job} again."
        perform(self.run, [effects.Raise(Need(Key.NEW_REPO.of(job), "repo-not-made", text))])
