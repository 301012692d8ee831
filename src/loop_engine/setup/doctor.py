"""`loops doctor`: whatever would stop tonight's runs, each with its fix. It changes nothing."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from loop_engine.forge.github.api import Api, GitHubError
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import TokenLogin, login_from
from loop_engine.forge.local import LocalForge
from loop_engine.generate.outputs import pending
from loop_engine.git import Git
from loop_engine.model import secrets
from loop_engine.model.config import Repo
from loop_engine.model.control import Control
from loop_engine.run.control_repo import open_store
from loop_engine.run.validate import validate
from loop_engine.setup.access import check_credential, push_refusal
from loop_engine.setup.channels import check_channels
from loop_engine.setup.credentials import agent_secrets, how_to_get, signs_in
from loop_engine.setup.crews import check_gateway, check_machine
from loop_engine.setup.finding import Finding, Level, guarded
from loop_engine.setup.hosted import DISABLED_BY_GITHUB, HostedRepo, hosted_name, owner_token
from loop_engine.setup.permissions import owners_of_new_repos
from loop_engine.setup.rules import read_rules
from loop_engine.setup.skills.health import check_skills
from loop_engine.setup.targets import Target
from loop_engine.store.files import SCHEMA_OF, DiskFiles
from loop_engine.store.loading import inspect

SHORTEST_HANDOFF_KEY = 32
PATIENCE_SECONDS = 60


def examine(folder: Path, now: datetime, env: Mapping[str, str]) -> list[Finding]:
    skills = list(check_skills(folder, env))
    if skills and not any(os.path.lexists(folder / name) for name in SCHEMA_OF):
        fix = "To check a control repo too, name it with -C."
        return [Finding("files", "warning", "This is no control folder, so only skills were checked.", fix), *skills]
    findings = [
        Finding("files", "problem" if each.level == "error" else "warning", text, each.fix)
        for each in validate(folder, now)
        for text in [f"{each.file}: {each.path}: {each.message}"]
    ] or [Finding("files", "ok", "The control files are valid.")]
    if control := inspect(DiskFiles(folder)).control:
        with tempfile.TemporaryDirectory(prefix="loops-doctor-") as scratch:
            findings += _Doctor(folder, control, env, Git.scratch(Path(scratch, "probe"))).check(now)
    return findings + skills


@dataclass(frozen=True)
class _Doctor:
    folder: Path
    control: Control
    env: Mapping[str, str]
    scratch: Git

    def check(self, now: datetime) -> Iterator[Finding]:
        yield from guarded("generated", self._generated())
        yield from guarded("state", self._state())
        if self._own:
            yield from guarded("workflows", self._workflows(self._own))
            yield from self._secrets()
        yield from guarded("alerts", check_channels(self.control, self.env, self._own, self._secret_names or ()))
        yield from self._watchdog()
        yield from check_gateway(self.control, self.env)
        if not self._on_actions:  # there, the work job installs them
            yield from check_machine(self.control, self.env, hosted=self._own is not None)
        signed_in = list(guarded("token", self._credential(now)))
        yield from signed_in
        usable = not any(each.check == "token" and each.level != "ok" for each in signed_in)
        if not self.control.registry.repos:
            yield Finding("repos", "warning", "The registry lists no repo.", "Run `loops init --repo OWNER/NAME`.")
        for repo in self.control.registry.repos:
            if repo.path or usable:
                findings = guarded("permissions", self._on_disk(repo) if repo.path else self._on_github(repo))
                yield from (replace(each, repo=repo.full_name) for each in findings)

    @property
    def _on_actions(self) -> bool:
        return self.env.get("GITHUB_ACTIONS") == "true"

    @cached_property
    def _api(self) -> Api:
        host = Host.of(self.env)
        return Api(host, login_from(host, self.env), PATIENCE_SECONDS)

    @cached_property
    def _own(self) -> HostedRepo | None:
        """The control repo, as the workflow or the owner sees it."""
        host = self._api.host
        token = self.env.get("GITHUB_TOKEN") if self._on_actions else owner_token(self.env)
        api = Api(host, TokenLogin(token), PATIENCE_SECONDS) if token else self._api
        return HostedRepo(api, name) if (name := hosted_name(Git(self.folder), host)) else None

    @cached_property
    def _may_be_public(self) -> bool:
        if self._own is None:
            return self._on_actions
        try:
            return not self._own.api.get(self._own.path)["private"]
        except GitHubError:
            return True

    @cached_property
    def _secret_names(self) -> set[str] | None:
        if self._on_actions:
            return {name for name, value in self.env.items() if value.strip()}
        try:
            return self._own.secret_names() if self._own else None
        except GitHubError:  # the engine's own credential is not meant to read them
            return None

    def _generated(self) -> Iterator[Finding]:
        if not (stale := pending(DiskFiles(self.folder), self.control)):
            yield Finding("generated", "ok", "The generated files are up to date.")
            return
        level: Level = "problem" if self._own else "warning"  # off GitHub no workflow runs
        fix = f"Run `loops generate` and commit{', or press the configure button' * bool(self._own)}."
        yield Finding("generated", level, f"Stale generated files: {len(stale)}.", fix, details=(*sorted(stale)[:5],))

    def _state(self) -> Iterator[Finding]:
        store = open_store(self.folder)
        if (head := store.git.commit_at("HEAD")) is None:
            yield Finding("state", "problem", "Nothing is committed yet.", "Run `loops commit-state -m Start`.")
        elif not os.access(store.git_dir, os.W_OK):
            yield Finding("state", "problem", f"{store.git_dir} cannot be written.", "Run the engine as its owner.")
        elif store.remote and (said := push_refusal(store.online, store.remote, head)):
            fix = "Give this login the right to push to the control repo; in a workflow, `contents: write`."
            yield Finding("state", "problem", "The state cannot be pushed.", fix, details=(said,))
        elif self._own and (kinds := read_rules(self._own, store.branch).stop_a_push):
            fix = f"Take {store.branch} out of those rules: every run commits straight to it."
            yield Finding("state", "problem", "The control repo's rules refuse a push.", fix, details=(*kinds,))
        else:
            yield Finding("state", "ok", f"The state can be {'pushed' if store.remote else 'committed'}.")

    def _workflows(self, own: HostedRepo) -> Iterator[Finding]:
        states, found = own.workflow_states(), []
        for job in (job for job in self.control.schedule.loops if job.enabled and job.has_workflow):
            state = states.get(file := f"loop-{job.name}.yml")
            if state == "disabled_manually":
                fix = f'Enable it at {own.url}/actions, or give the job "enabled": false.'
                found.append(Finding("workflows", "warning", f"Someone disabled {file}.", fix))
            elif state in DISABLED_BY_GITHUB:
                fix = f"Run `loops init`, or enable it at {own.url}/actions."
                found.append(Finding("workflows", "problem", f"GitHub has disabled {file} ({state}).", fix))
            elif state != "active":
                fix = f"Run `loops generate` and push. In a fork, also enable workflows at {own.url}/actions."
                found.append(Finding("workflows", "problem", f"GitHub does not list {file}.", fix))
        yield from found or [Finding("workflows", "ok", "Every job's workflow is enabled.")]

    def _secrets(self) -> Iterator[Finding]:
        if (names := self._secret_names) is None:
            fix = "Press the doctor button on GitHub, or export a token of your own as GH_TOKEN."
            yield Finding("secrets", "warning", "This login may not list the control repo's secrets.", fix)
            return
        found = [
            Finding("secrets", "problem", f"No secret lets {agent} sign in.", f"Add {how_to_get(wanted)}.")
            for agent, wanted in agent_secrets(self.control).items()
            if not names.intersection(wanted)
        ]
        if not signs_in(names):
            found.append(Finding("secrets", "problem", "No secret reaches the targets.", secrets.HOW_TO_SIGN_IN))
        yield from found or [Finding("secrets", "ok", "The workflows have the secrets that they need.")]

    def _watchdog(self) -> Iterator[Finding]:
        jobs = [job for job in self.control.schedule.loops if job.enabled]
        if any(job.schedule != "manual" for job in jobs) and not any(job.is_watchdog for job in jobs):
            message = "No watchdog is enabled, so a missed run is neither started nor reported."
            yield Finding("watchdog", "warning", message, 'Add a job with "source": "watchdog" to schedule.json.')

    def _credential(self, now: datetime) -> Iterator[Finding]:
        if self._api.login and (self._own or any(repo.path is None for repo in self.control.registry.repos)):
            yield from check_credential(self._api, owners_of_new_repos(self.control), now)
        elif any(repo.path is None for repo in self.control.registry.repos):
            message = "There is no credential for GitHub here, so its repos were not checked."
            yield Finding("token", "problem", message, secrets.HOW_TO_SIGN_IN)

    def _on_disk(self, repo: Repo) -> Iterator[Finding]:
        forge = LocalForge(self.folder, self.scratch.path, None)
        if forge.facts(repo).writable and os.access(forge.origin(repo), os.W_OK):
            yield Finding("permissions", "ok", "It can be read and written.")
        else:
            level: Level = "warning" if repo.role == "read-only" else "problem"
            yield Finding("permissions", level, f"{repo.path} cannot be written.", "Run the engine as its owner.")

    def _on_github(self, repo: Repo) -> Iterator[Finding]:
        if (facts := HostedRepo(self._api, repo.full_name).find()) is None:
            fix = "Correct its name in registry.json, or give the token or App access to it."
            yield Finding("permissions", "problem", "It does not exist, or the engine may not see it.", fix)
            return
        sealed = facts["private"] and self._may_be_public
        if sealed and self._lacks_handoff_key:
            fix = f"Run `loops init`, or set {secrets.HANDOFF_KEY} to {SHORTEST_HANDOFF_KEY} random characters."
            yield Finding("secrets", "problem", "It is private, and without a hand-off key it is left out.", fix)
        discreet = sealed and self._on_actions and not repo.public_records
        target = Target(HostedRepo(self._api, facts["full_name"]), facts, repo, self.control)
        for finding in target.check(self.scratch, self.env):
            yield replace(finding, details=()) if discreet else finding

    @property
    def _lacks_handoff_key(self) -> bool:
        if self._on_actions:
            return len(self.env.get(secrets.HANDOFF_KEY, "").strip()) < SHORTEST_HANDOFF_KEY
        return self._secret_names is not None and secrets.HANDOFF_KEY not in self._secret_names
