"""What the owner finds in the morning."""

import json
import re
from collections import Counter
from dataclasses import dataclass

from rig.github import Pull

from .hosts import Actions

PRIVATE_WORD = "zebra"
_PASSING = re.compile(r"\d{8}T\d{6}Z|[0-9a-f]{6,}|\d{4}-\d\d-\d\d\S*|(?<=[/#:])\d+")
_KEPT = ("reports/", "experiments/", "findings/")


def _steady(text):
    return _PASSING.sub("_", text)


def _bullets(messages):
    """A digest's figures depend on when it runs, so it counts by the line that names its report."""
    lines = (
        line
        for message in messages
        for line in message.splitlines()
        if line.startswith("- ") and ("The report" in line) == ("The report" in message)
    )
    return Counter(" ".join(re.findall("[a-z]+", _steady(line).partition(" http")[0].lower())) for line in lines)


@dataclass
class Outcome:
    made: Counter  # each repo, PR, issue, comment, label, branch, commit on a default branch, and report
    told: Counter  # each item of each alert, as often as any one channel had it
    agent_calls: int
    claims_made: int
    records: list
    state: dict
    in_public: str

    @classmethod
    def of(cls, host):
        control = host.world.control
        files = control.files()
        alerts = [issue for issue in control.issues.values() if issue.title == "Loop Engine: alerts"]
        assert len(alerts) <= 1, "There is more than one issue for alerts."
        channels = [comment.body for issue in alerts for comment in issue.comments], host.phone
        logs = host.said if isinstance(host, Actions) else []
        subjects = control.git.run("log", "--format=%s", control.default_branch).splitlines()
        return cls(
            Counter(_steady(thing) for repo in host.hub.repos.values() for thing in _things_in(repo, control, alerts))
            + Counter(_steady(path) for path in files if path.startswith(_KEPT)),
            _bullets(channels[0]) | _bullets(channels[1]),
            host.agent_calls,
            sum(subject.endswith(": claim") for subject in subjects),
            [json.loads(control.read(path)) for path in files if re.fullmatch(r"runs/.*\.json", path)],
            json.loads(control.read("state.json") or "{}"),
            "" if control.private else "\n".join([control.git.run("log", "-p", "--all"), *channels[0], *logs]),
        )

    @property
    def needs(self):
        codes = sorted(need["code"] for need in self.state.get("needs_you", {}).values())
        # A lost run, and then one whose change is closed, is rightly a stall.
        return [code for code in codes if code != "stalled" or not self.total("prs_closed")]

    def total(self, key):
        return sum(record[key] for record in self.records)

    def falls_short_of(self, clean):
        return bool(clean.made - self.made or self._untold(clean) or self.needs != clean.needs)

    def _untold(self, clean):
        """If GitHub will not say that the control repo is private, an alert rightly names little but its repo."""
        repos = [line.split()[:2] for line in self.told if "details are withheld" in line]
        return [line for line in clean.told - self.told if line.split()[:2] not in repos]

    def differences_from(self, clean):
        return list(self._differences(clean))

    def _differences(self, clean):
        if extra := self.made - clean.made:
            yield f"It made too much: {list(extra)}"
        if missing := clean.made - self.made:
            yield f"It never made: {list(missing)}"
        if twice := [line for line, count in self.told.items() if count > 1]:
            yield f"It told twice: {twice}"
        if untold := self._untold(clean):
            yield f"It never told: {untold}"
        if leaks := [line for line in self.in_public.splitlines() if PRIVATE_WORD in line.lower()]:
            yield f"It showed a private repo's words: {leaks}"
        if self.agent_calls != clean.agent_calls:
            yield f"It called an agent {self.agent_calls} times, not {clean.agent_calls}."
        if (recorded := sum(record["usage"]["agent_calls"] for record in self.records)) != self.agent_calls:
            yield f"Its records have {recorded} of {self.agent_calls} agent calls."
        if (charged := self.state.get("spending", {}).get("in_month", {}).get("calls", 0)) != self.agent_calls:
            yield f"The budget was charged {charged} of {self.agent_calls} agent calls."
        if len(self.records) != self.claims_made:
            yield f"{self.claims_made} runs left {len(self.records)} records."
        for key in "prs_opened", "prs_merged", "prs_closed":
            if self.total(key) != clean.total(key):
                yield f"Its records have {self.total(key)} for {key}, not {clean.total(key)}."
        if stuck := [job for job, entry in self.state.get("loops", {}).items() if "claim" in entry]:
            yield f"Claims are stuck: {stuck}"
        if self.state.get("alerts", {}).get("outbox"):
            yield "An alert is stuck."
        if self.needs != clean.needs:
            yield f"The open items are {self.needs}, not {clean.needs}."
        for key in "changes", "skips", "approvals":
            if len(self.state.get(key, ())) != len(clean.state.get(key, ())):
                yield f"The state has other {key}: {self.state.get(key)}"


def _things_in(repo, control, alerts):
    yield repo.full_name
    yield from (f"{repo.name}: a branch" for _ in repo.branches)
    if repo.head and repo is not control:
        yield from (
            f"{repo.name}: commit {each}" for each in repo.git.run("log", "--format=%s", repo.head).splitlines()
        )
    for item in (each for each in (*repo.pulls.values(), *repo.issues.values()) if each not in alerts):
        name = f"{repo.name}: {_files_of(item, repo) if isinstance(item, Pull) else item.title}"
        yield f"{name}: {'merged' if getattr(item, 'merged', False) else item.state}"
        yield from (f"{name}: reviewer {login}" for login in getattr(item, "requested_reviewers", ()))
        yield from [f"{name}: queued"] * getattr(item, "queued", False)
        yield from (f"{name}: label {label}" for label in item.labels)
        yield from (f"{name}: comment {comment.body.partition('<!--')[2]}" for comment in item.comments)


def _files_of(pull, repo):
    """Its title is that of whichever task opened it. A lost run adds to a vault's journal, and so to its index."""
    names = repo.git.run("diff", "--name-only", f"{pull.base_sha}...{pull.head}").splitlines()
    return [name for name in names if not name.startswith(("Journal/", "Index.md"))]
