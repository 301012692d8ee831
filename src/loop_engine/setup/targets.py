"""The doctor's checks of one target on GitHub."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from loop_engine.forge.github.checks import read_checks
from loop_engine.generate.outputs import WORKFLOWS
from loop_engine.git import Git
from loop_engine.model.config import Repo
from loop_engine.model.control import Control
from loop_engine.setup.access import push_refusal
from loop_engine.setup.exposure import exposed_secrets
from loop_engine.setup.finding import Finding, Level, guarded
from loop_engine.setup.hosted import HostedRepo
from loop_engine.setup.rules import read_rules

PULLS_SAMPLED = 3
_DID_NOT_START = ("action_required", "startup_failure", "skipped")


@dataclass(frozen=True)
class Target:
    hosted: HostedRepo
    facts: Any  # GitHub's answer about the repo
    repo: Repo
    control: Control

    def check(self, scratch: Git, env: Mapping[str, str]) -> Iterator[Finding]:
        if self.repo.role == "read-only":
            yield Finding("permissions", "ok", "It can be read, which is all that its role needs.")
        elif self.facts["archived"]:
            yield Finding(
                "permissions", "warning", "It is archived, so it gets no work.", "Remove it from the registry."
            )
        else:
            yield from guarded("permissions", self._permissions(scratch, env))
            yield from guarded("ci", self._ci())
            yield from guarded("ci-secrets", self._ci_secrets())
            yield from guarded("rules", self._rules())

    @property
    def _stops_merging(self) -> Level:
        """What stops a merge is a problem only where the engine is to merge."""
        by_a_job = any(job.enabled and job.merges for job in self.control.schedule.loops)
        return (
            "problem" if by_a_job and self.repo.merges and self.control.settings.merge_policy.auto_merge else "warning"
        )

    def _get(self, path: str, **query: str | int) -> Any:
        return self.hosted.api.get(f"{self.hosted.path}/{path}", None, **query)

    @cached_property
    def _pull_heads(self) -> list[str]:
        return [pull["head"]["sha"] for pull in self._get("pulls", state="all", per_page=PULLS_SAMPLED)]

    @cached_property
    def _checks_on_pulls(self) -> set[str]:
        """The names of the checks that really started on the latest PRs."""
        names = set()
        for head in self._pull_heads:
            runs = self._get("actions/runs", head_sha=head, per_page=100)["workflow_runs"]
            started = {None, *(run["id"] for run in runs if run["conclusion"] not in _DID_NOT_START)}
            self._get(f"commits/{head}/status")  # so that a refusal names its permission
            checks = read_checks(self.hosted.api, self.hosted.name, head)
            names |= {each.name for each in (checks.reported if checks else ()) if each.run in started}
        return names

    def _permissions(self, scratch: Git, env: Mapping[str, str]) -> Iterator[Finding]:
        api = self.hosted.api
        git = scratch.with_env(**api.host.git_env(api.login.token(self.hosted.owner), env)) if api.login else scratch
        if said := push_refusal(git, api.host.clone_url(self.hosted.name), git.commit(git.tree_of(None), [], "Probe")):
            fix = 'Give the token or App access to this repo, with "Contents: write".'
            yield Finding("permissions", "problem", "The engine cannot push to it.", fix, details=(said,))
            return
        self._get("pulls", per_page=1)
        self._get("actions/runs", per_page=1)
        yield Finding("permissions", "ok", "The engine can push to it, and read its PRs and runs.")

    def _ci(self) -> Iterator[Finding]:
        fix = 'Have a workflow start on pull_request without approval, or set "checks": {"trust_verify": true} for it.'
        if names := self._checks_on_pulls:
            yield Finding(
                "ci", "ok", f"Checks that started on its latest PRs: {len(names)}.", details=(*sorted(names),)
            )
        elif self.repo.checks.trust_verify:
            yield Finding("ci", "ok", "No CI was seen on a PR, and the registry lets verify stand in for it.")
        elif self._pull_heads:
            yield Finding("ci", self._stops_merging, "No CI started on its latest PRs, so ours would not merge.", fix)
        else:
            yield Finding("ci", "warning", "It has had no PR, so it is unknown whether CI starts on one.", fix)

    def _ci_secrets(self) -> Iterator[Finding]:
        template, exposed = self.control.settings.pull_requests.branch, {}
        jobs = [job.name for job in self.control.schedule.loops] or ["job"]
        branches = {re.sub(r"{\w+}", "x", template.replace("{job}", job)) for job in jobs}
        for file in self.hosted.api.find(f"{self.hosted.path}/contents/{WORKFLOWS}") or ():
            if file["type"] == "file" and file["name"].endswith((".yml", ".yaml")):
                content = base64.b64decode(self._get(f"contents/{quote(file['path'])}")["content"])
                if names := {name for branch in branches for name in exposed_secrets(content, branch)}:
                    exposed[file["name"]] = ", ".join(sorted(names))
        if not exposed:
            yield Finding("ci-secrets", "ok", "Its workflows hand no secret to the engine's branches.")
            return
        message = f"Workflows that would run an agent's code with secrets at hand: {len(exposed)}."
        fix = "Move the secrets to an environment that only the default branch may use."
        yield Finding("ci-secrets", "warning", message, fix, details=tuple(map(": ".join, exposed.items())))

    def _rules(self) -> Iterator[Finding]:
        rules, found = read_rules(self.hosted, self.repo.branch or self.facts["default_branch"]), []
        if rules.never_met:
            message = f"A merge needs {' and '.join(rules.never_met)}, which the engine cannot bring."
            fix = 'Relax the rule, or set "merges": false for it and merge its PRs yourself.'
            found.append(Finding("rules", self._stops_merging, message, fix))
        if rules.required_checks and self._pull_heads and (absent := rules.required_checks - self._checks_on_pulls):
            message = f"Required checks that did not report on its latest PRs: {len(absent)}."
            fix = "Have them start on every PR, or take them out of the rule."
            found.append(Finding("rules", "warning", message, fix, details=(*sorted(absent),)))
        if not rules.complete:
            fix = 'Look at its branch settings, or give the token or App "Administration: read".'
            found.append(Finding("rules", "warning", "Its classic branch protection cannot be read.", fix))
        yield from found or [Finding("rules", "ok", "It has no rule that the engine cannot meet.")]
