"""One hosted repo: what tests arrange and inspect."""

from collections.abc import Callable
from dataclasses import dataclass, field

import yaml
from nacl.public import PrivateKey

from . import ci, merging
from .bare import Bare
from .state import Check, Issue, Pull, Review, Rules, Run, Status, Suite, Workflow, next_id

USER = "octo"


@dataclass(eq=False)
class Repo:
    full_name: str
    url: str = field(repr=False)  # the hub's
    git: Bare = field(repr=False)
    default_branch: str = "main"
    private: bool = False
    archived: bool = False
    fork: bool = False
    description: str | None = None
    merge_methods: tuple[str, ...] = ("merge", "squash", "rebase")
    delete_branch_on_merge: bool = False
    roles: dict = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    ci: str | Callable | None = None
    ci_paused: bool = False
    pulls: dict[int, Pull] = field(default_factory=dict)
    issues: dict[int, Issue] = field(default_factory=dict)
    suites: list[Suite] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    verified: set[str] = field(default_factory=set)
    workflow_states: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    secrets_key: PrivateKey = field(default_factory=PrivateKey.generate, repr=False)
    merge_requests: dict[str, dict] = field(default_factory=dict)
    old_names: list[str] = field(default_factory=list)
    id: int = field(default_factory=next_id)
    _built: str | None = None  # the default branch's head when CI last looked

    @property
    def owner(self):
        return self.full_name.split("/")[0]

    @property
    def name(self):
        return self.full_name.split("/")[1]

    @property
    def clone_url(self):
        return f"{self.url}/{self.full_name}.git"

    @property
    def branches(self):
        refs = self.git.refs.items()
        return {ref.removeprefix("refs/heads/"): sha for ref, sha in refs if ref.startswith("refs/heads/")}

    @property
    def head(self):
        return self.branches.get(self.default_branch)

    @property
    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.state == "open"]

    @property
    def runs(self):
        return [suite for suite in self.suites if isinstance(suite, Run)]

    @property
    def workflows(self):
        found = {}
        for _, blob, path in self.git.entries(self.head, ".github/workflows/") if self.head else ():
            if path.endswith((".yml", ".yaml")):
                file = path.rpartition("/")[2]
                name, triggers = _name_and_triggers(self.git.ask("cat-file", "blob", blob))
                found[file] = Workflow(file, name or path, triggers, self.workflow_states.get(file, "active"))
        return found

    def read(self, path, ref=None):
        done = self.git.call("cat-file", "blob", f"{ref or self.default_branch}:{path}")
        return None if done.returncode else done.stdout.decode()

    def files(self, ref=None):
        return self.git.run("ls-tree", "-rz", "--name-only", ref or self.default_branch).split("\0")[:-1]

    def log(self, ref=None):
        return self.git.log(self.git.resolve(ref or self.default_branch))

    def commit(self, files, message="Change files", *, branch=None, author=USER, verified=False):
        sha = self._commit(f"refs/heads/{branch or self.default_branch}", files, message, author, verified)
        self.sync()
        return sha

    def _commit(self, ref, files, message, author, verified):
        sha = self.git.commit_files(ref, self.git.refs.get(ref, self.head), files, message, author)
        if verified:
            self.verified.add(sha)
        return sha

    def delete_branch(self, branch):
        self.git.run("update-ref", "-d", f"refs/heads/{branch}")
        self.sync()

    def rename_default_branch(self, name):
        """As on GitHub, open PRs follow it."""
        self.git.run("branch", "--move", self.default_branch, name)
        for pull in self.open_pulls:
            pull.base = name if pull.base == self.default_branch else pull.base
        self.default_branch = name
        self.sync()

    def _next_number(self):
        return len(self.pulls) + len(self.issues) + 1

    def open_issue(self, title, *, author=USER, **fields):
        issue = Issue(number=self._next_number(), title=title, author=author, **fields)
        self.issues[issue.number] = issue
        return issue

    def open_pull(self, branch, files=None, *, author=USER, message=None, verified=False, token=None, **fields):
        fields = {"title": f"Merge {branch}", "base": self.default_branch} | fields
        pull = Pull(number=self._next_number(), branch=branch, author=author, **fields)
        if files:
            self._commit(pull.source_ref, files, message or pull.title, author, verified)
        if pull.source_ref not in self.git.refs:
            raise ValueError(f"{branch} does not exist: give open_pull some files")
        self.pulls[pull.number] = pull
        self.sync(token)
        return pull

    def review(self, pull, author="reviewer", state="APPROVED"):
        pull.reviews.append(Review(author, state, pull.head))
        pull.requested_reviewers = [login for login in pull.requested_reviewers if login != author]

    def add_check(self, sha, name="test", conclusion="success", *, app="other-ci", **fields):
        suite = next((each for each in self.suites if (each.sha, each.app) == (sha, app)), None)
        suite = suite or self.add_suite(sha, app)
        suite.checks.append(Check(name, conclusion, **fields))
        return suite.checks[-1]

    def add_suite(self, sha, app):
        self.suites.append(Suite(sha, app))
        return self.suites[-1]

    def add_status(self, sha, context="ci/status", state="success"):
        self.statuses.append(Status(sha, context, state))
        return self.statuses[-1]

    def add_run(self, sha, jobs=None, *, log="", **fields):
        jobs = {"test": "success"} if jobs is None else jobs
        self.suites.append(Run(sha, checks=[Check(name, end, log) for name, end in jobs.items()], **fields))
        return self.suites[-1]

    def suites_on(self, sha):
        return [suite for suite in self.suites if suite.sha == sha]

    def statuses_on(self, sha):
        return list({status.context: status for status in self.statuses if status.sha == sha}.values())

    def finish_ci(self):
        for run in self.runs:
            ci.finish(self, run)

    def merge(self, pull, method="squash", by=USER):
        return merging.land(self, pull, method, by)

    def run_merge_queue(self):
        merging.run_queue(self)

    def sync(self, token=None):
        """Do what GitHub does after refs have moved."""
        self.git.reload()
        for pull in self.open_pulls:
            head, base = self.git.refs.get(pull.source_ref), self.branches.get(pull.base)
            if not (head and base):
                pull.close()
                continue
            pull.base_sha = base
            if head != pull.head:
                self._move_head(pull, head, token)
        if self.head != self._built:
            self._built = self.head
            ci.on_push(self, token)

    def _move_head(self, pull, head, token):
        pull.head, pull.queued = head, False
        self.git.set_ref(f"refs/pull/{pull.number}/head", head)
        for review in pull.reviews:
            if review.state == "APPROVED" and self.rules.dismiss_stale_reviews:
                review.state = "DISMISSED"
        ci.on_pull(self, pull, token)


def _name_and_triggers(text):
    try:
        document = yaml.load(text, yaml.BaseLoader)  # keeps the key `on` a string
        on = document["on"]
    except (yaml.YAMLError, KeyError, TypeError):
        return None, {}  # GitHub lists a broken workflow too
    return document.get("name"), on if isinstance(on, dict) else dict.fromkeys([on] if isinstance(on, str) else on)
