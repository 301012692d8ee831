"""The forge protocol on GitHub. Each write looks first, and again after an unclear answer."""

import base64
import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from loop_engine.forge.github import minutes, patches, releases, runs
from loop_engine.forge.github.api import (
    MAX_BODY,
    REPLACE_THE_SECRET,
    TRIES,
    Api,
    GitHubError,
    SignInError,
    UnclearError,
)
from loop_engine.forge.github.checks import read_checks
from loop_engine.forge.github.demands import RepoDemands
from loop_engine.forge.github.logins import AppLogin, expiry_in
from loop_engine.forge.github.survey import Survey
from loop_engine.forge.mirrors import mirror_of
from loop_engine.forge.protocol import NO_COMMITS, ForgeError, MergeRefusedError
from loop_engine.git import BRANCHES, TAGS, Git, GitError, complaint
from loop_engine.git.trouble import trouble_in
from loop_engine.model.config import Repo
from loop_engine.model.hosting import (
    Check,
    Checks,
    Demands,
    Issue,
    Pull,
    PullCommit,
    RepoFacts,
    Squash,
    Standing,
    WorkflowRun,
)
from loop_engine.model.state import Change
from loop_engine.model.task import OWN_COMMIT


class GitHubForge:
    def __init__(self, api: Api, fleet: Sequence[Repo], scratch: Path) -> None:
        self.api, self._survey, self._scratch = api, Survey(api, fleet), scratch
        self._demands: dict[str, RepoDemands] = {}
        self._mirrored: set[str] = set()  # fetched since they were last surveyed

    def _name(self, repo: Repo) -> str:
        return self._survey.of(repo).name

    def _path(self, repo: Repo) -> str:
        return f"/repos/{self._name(repo)}"

    def refresh(self, repo: Repo) -> None:
        self._survey.forget(repo)
        self._mirrored.discard(repo.key)

    def facts(self, repo: Repo) -> RepoFacts:
        if (facts := self._survey.of(repo).facts) is None:
            raise ForgeError(NO_COMMITS)
        return facts

    def standing(self, repo: Repo) -> Standing:
        self.refresh(repo)
        if self.api.find(f"/repos/{repo.full_name}") is None:
            return "absent"
        return "filled" if self._survey.of(repo).facts else "empty"

    def read(self, repo: Repo, commit: str, path: str) -> bytes | None:
        found = self.api.find(f"{self._path(repo)}/contents/{quote(path)}", ref=commit)
        if not isinstance(found, dict) or found["type"] != "file":
            return None
        # Over 1 MB the content is left out.
        return (
            base64.b64decode(found["content"])
            if found["encoding"] == "base64"
            else self.mirror(repo).read(commit, path)
        )

    def origin(self, repo: Repo) -> str | None:
        return self.api.host.clone_url(self._name(repo)) if self.facts(repo).public else None

    def mirror(self, repo: Repo) -> Git:
        if repo.key not in self._mirrored:
            self._over_git(repo, "fetch", ("--no-tags", "--prune"), (BRANCHES, TAGS))
            self._mirrored.add(repo.key)
        return mirror_of(repo, self._scratch)

    def push(self, repo: Repo, branch: str, commit: str) -> None:
        """Pushing a commit that is already there changes nothing, so this one write needs no look."""
        try:
            self._over_git(repo, "push", (), (f"{commit}:refs/heads/{branch}",))
        except ForgeError:
            self._mirrored.discard(repo.key)
            if not self.mirror(repo).is_ancestor(commit, f"refs/heads/{branch}"):
                raise
        self.refresh(repo)

    def _over_git(self, repo: Repo, verb: str, options: Sequence[str], refspecs: Sequence[str]) -> None:
        name, login = self._name(repo), self.api.login
        owner, git = name.partition("/")[0], mirror_of(repo, self._scratch)
        for number in range(TRIES):
            env = self.api.host.git_env(login.token(owner), os.environ) if login else {}
            try:
                done = git.with_env(**env).call(verb, "--quiet", *options, self.api.host.clone_url(name), *refspecs)
            except GitError as error:  # it took too long
                raise UnclearError(str(error)) from None
            if done.returncode == 0:
                return
            if (trouble := trouble_in(said := complaint(done))) == "refusal":
                raise _refusal(verb, said)
            if login and trouble == "sign-in":
                login.forget(owner)
            time.sleep(0 if self.api.host.is_loopback else 2**number)
        if trouble == "sign-in":
            raise SignInError(f"git {verb} failed. {REPLACE_THE_SECRET}", quoting=said)
        raise UnclearError(f"git {verb} failed. The next run will try again.", quoting=said)

    def pull(self, repo: Repo, change: Change) -> Pull:
        if pull := self._survey.of(repo).pulls.get(change.number or 0):
            return pull
        # The survey has read the repo's PRs, so one that is not found went with an earlier repo of this name.
        found = self.api.find(f"{self._path(repo)}/pulls/{change.number}")
        return _pull(found) if found else Pull("closed", change.head, change.url or "")

    def pulls(self, repo: Repo) -> list[Pull]:
        return list(self._survey.of(repo).pulls.values())

    def issues(self, repo: Repo, label: str) -> list[Issue]:
        listed = self.api.pages(f"{self._path(repo)}/issues", labels=label, state="open")
        return [
            Issue(each["number"], each["title"], each["body"] or "", each["user"]["login"], each["author_association"])
            for each in listed
            if each["user"] and "pull_request" not in each
        ]

    def commits(self, repo: Repo, pull: Pull) -> list[PullCommit]:
        def read(each: Any) -> PullCommit:
            verified = (each["commit"].get("verification") or {}).get("verified", False)
            return PullCommit(each["sha"], (each["author"] or {}).get("login"), verified, each["commit"]["message"])

        return list(map(read, self.api.pages(f"{self._path(repo)}/pulls/{pull.number}/commits")))

    def demands(self, repo: Repo, pull: Pull) -> Demands:
        return self._demands.setdefault(repo.key, RepoDemands(self.api, self._name(repo), self.facts(repo))).of(pull)

    def failure_log(self, repo: Repo, check: Check) -> str:
        return runs.failure_log(self.api, self._name(repo), check)

    def workflow_runs(self, repo: Repo, workflow: str, count: int) -> list[WorkflowRun]:
        found = self.api.find(f"{self._path(repo)}/actions/workflows/{quote(workflow)}/runs", per_page=count)
        return [
            WorkflowRun(datetime.fromisoformat(each["created_at"]), each["conclusion"], each["html_url"])
            for each in (found["workflow_runs"] if found else ())
        ]

    def ci_minutes(self, repo: Repo, start: datetime, end: datetime) -> int:
        def is_ours(run: Any) -> bool:
            return OWN_COMMIT in (run.get("head_commit") or {}).get("message", "")

        return minutes.between(self.api, self._name(repo), start, end, is_ours)

    def token_expiry(self) -> datetime | None:
        return None if isinstance(self.api.login, AppLogin) else expiry_in(self.api.read("GET", "/user"))

    def download_asset(self, repo: Repo, tag: str, name: str, into: Path) -> datetime | None:
        return releases.download_asset(self.api, self._name(repo), tag, name, into)

    def checks(self, repo: Repo, branch: str | None, head: str, base: str) -> Checks | None:
        return read_checks(self.api, self._name(repo), head)

    def open(self, repo: Repo, change: Change, title: str, body: str) -> Pull:
        name, path = self._name(repo), f"{self._path(repo)}/pulls"

        def look() -> Any:
            listed = self.api.pages(path, head=f"{name.partition('/')[0]}:{change.branch}", state="all")
            # A fork's PR can copy the branch name.
            own = (each for each in listed if (each["head"]["repo"] or {}).get("full_name") == name)
            return next((each for each in own if each["head"]["ref"] == change.branch), None)

        fields = {"title": title, "body": body[:MAX_BODY], "head": change.branch, "base": self.facts(repo).branch}
        opened = look() or self.api.write("POST", path, fields, look=look)
        self.refresh(repo)
        return _pull(opened)

    def merge(self, repo: Repo, change: Change, base: str, squash: Squash) -> None:
        self.refresh(repo)
        path = f"{self._path(repo)}/pulls/{change.number}"
        if self.pull(repo, change).state == "merged":
            return
        # GitHub's `sha` guards the head alone.
        if self.facts(repo).head != base:
            raise MergeRefusedError("The base moved just before the merge.")
        fields = {
            "sha": change.head,
            "merge_method": squash.method,
            "commit_title": f"{squash.title} (#{change.number})",
            "commit_message": squash.trailers,
        }
        try:
            self.api.write("PUT", f"{path}/merge", fields, look=lambda: self.api.get(path)["merged"])
        except GitHubError as error:
            if error.passes:
                raise
            raise MergeRefusedError(str(error)) from None
        finally:
            self.refresh(repo)

    def enqueue(self, repo: Repo, change: Change) -> None:
        path = f"{self._path(repo)}/pulls/{change.number}/merge-async"

        def look() -> Any:
            self.refresh(repo)
            pull = self.pull(repo, change)
            return {"status": "enqueued"} if pull.in_queue or pull.state == "merged" else None

        answer = look() or self.api.write("PUT", path, {"sha": change.head, "bypass_rules": False}, look=look)
        for number in range(TRIES + 2):
            if answer["status"] == "pending":
                time.sleep(0 if self.api.host.is_loopback else 2**number)
                answer = self.api.get(f"{path}/{answer['details']['uuid']}")
        self.refresh(repo)
        if answer["status"] not in ("enqueued", "merged"):
            raise MergeRefusedError(f"The merge queue has not taken it: {answer['details']['message']}")

    def request_review(self, repo: Repo, change: Change, reviewers: tuple[str, ...]) -> None:
        path = f"{self._path(repo)}/pulls/{change.number}/requested_reviewers"

        def look() -> bool:
            return {name.lower() for name in reviewers} <= {
                user["login"].lower() for user in self.api.get(path)["users"]
            }

        if reviewers and not look():
            self.api.write("POST", path, {"reviewers": list(reviewers)}, look=look)

    def close(self, repo: Repo, change: Change) -> None:
        path = f"{self._path(repo)}/pulls/{change.number}"

        def look() -> bool:
            return bool(self.api.get(path)["state"] == "closed")

        if not look():
            self.api.write("PATCH", path, {"state": "closed"}, look=look)
        self.refresh(repo)

    def delete_branch(self, repo: Repo, change: Change) -> None:
        path, ref = self._path(repo), f"heads/{quote(change.branch)}"
        self._mirrored.discard(repo.key)

        def look() -> bool:
            found = self.api.find(f"{path}/git/ref/{ref}")
            return not found or found["object"]["sha"] != change.head

        try:
            if not look():
                self.api.write("DELETE", f"{path}/git/refs/{ref}", look=look)
        except GitHubError as error:
            # GitHub may have deleted it first, or a rule may forbid it. A branch left over does no harm.
            if error.status not in (403, 404, 422):
                raise

    def label(self, repo: Repo, change: Change, name: str, present: bool) -> None:
        path = f"{self._path(repo)}/issues/{change.number}/labels"

        def look() -> bool:
            return any(label["name"].lower() == name for label in self.api.pages(path)) == present

        if look():
            return
        if present:
            self.api.write("POST", path, {"labels": [name]}, look=look)
        else:
            self.api.write("DELETE", f"{path}/{quote(name)}", look=look)
        self.refresh(repo)

    def comment(self, repo: Repo, change: Change, topic: str, text: str) -> None:
        issues, marker = f"{self._path(repo)}/issues", f"<!-- loop-engine: {topic} {change.task} -->"
        body = f"{text[:MAX_BODY]}\n\n{marker}"  # a bot looks for its command at the start

        def look() -> Any:
            listed = self.api.pages(f"{issues}/{change.number}/comments")
            return next((each for each in listed if (each["body"] or "").endswith(marker)), None)

        if (found := look()) is None:
            self.api.write("POST", f"{issues}/{change.number}/comments", {"body": body}, look=look)
        elif found["body"] != body:
            path = f"{issues}/comments/{found['id']}"
            self.api.write("PATCH", path, {"body": body}, look=lambda: look()["body"] == body)

    def rerun(self, repo: Repo, change: Change, failed: tuple[Check, ...]) -> None:
        for run in dict.fromkeys(check.run for check in failed if check.run):
            runs.rerun(self.api, self._name(repo), run)
        self.refresh(repo)

    def dispatch(self, repo: Repo, change: Change, workflow: str) -> None:
        runs.dispatch(self.api, self._name(repo), workflow, change.branch, change.head)

    def show_patch(self, repo: Repo, title: str, patch: bytes) -> str:
        return patches.show(self.api, self._name(repo), title, patch)

    def shown_patch(self, repo: Repo, url: str) -> tuple[str, bytes]:
        return patches.read(self.api, self._name(repo), url)

    def create(self, repo: Repo, branch: str) -> None:
        def look() -> Any:
            return self.api.find(f"/repos/{repo.full_name}")

        fields = {"name": repo.name, "private": True}
        try:
            if not look():
                self.api.write("POST", f"/orgs/{repo.owner}/repos", fields, look=look)
        except GitHubError as error:
            if error.status != 404 or self.api.get("/user", repo.owner)["login"].lower() != repo.owner.lower():
                raise
            self.api.write("POST", "/user/repos", fields, look=look, owner=repo.owner)
        self.refresh(repo)


def _refusal(verb: str, said: str) -> ForgeError:
    is_denied = re.search(r"denied to|error: 403", said)
    permission = "Workflows" if "update workflow" in said else "Contents" if is_denied else None
    fix = f' The token or App needs "{permission}: write".' if permission else ""
    return ForgeError(f"git {verb} failed.{fix}", quoting=said)


def _pull(found: Any) -> Pull:
    pull = Pull("open", found["head"]["sha"], found["html_url"], found["title"], found["number"], mergeable=None)
    pull = replace(pull, branch=found["head"]["ref"])
    if found["state"] == "open":
        return replace(pull, base=found["base"]["ref"])
    return (
        replace(pull, state="merged", merge_commit=found["merge_commit_sha"])
        if found["merged_at"]
        else replace(pull, state="closed")
    )
