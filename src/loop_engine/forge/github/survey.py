"""Repos and their open PRs, read a batch at a time with one GraphQL request."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from loop_engine.forge.github.api import Api, GitHubError, UnclearError
from loop_engine.forge.github.logins import AppLogin
from loop_engine.model.config import Repo
from loop_engine.model.hosting import Pull, RepoFacts, Rollup
from loop_engine.model.times import parse_time

BATCH = 20  # GitHub ends a query after 10 s

_PULLS = """fragment pulls on PullRequestConnection {
  pageInfo { hasNextPage endCursor }
  nodes {
    number url title isDraft isCrossRepository headRefName headRefOid baseRefName mergeable mergeStateStatus
    body createdAt reviewDecision isInMergeQueue statusCheckRollup { state }
    author { __typename login }
    labels(first: 100) { nodes { name } }
  }
}"""
_REPO = """fragment repo on Repository {
  nameWithOwner visibility isArchived viewerPermission squashMergeAllowed mergeCommitAllowed rebaseMergeAllowed
  defaultBranchRef { name target { oid ... on Commit { committedDate statusCheckRollup { state } } } }
  pullRequests(states: OPEN, first: 25) { ...pulls }
}"""
_MORE_PULLS = """query($owner: String!, $name: String!, $after: String!) {
  repository(owner: $owner, name: $name) { pullRequests(states: OPEN, first: 100, after: $after) { ...pulls } }
}"""
_MERGE_METHODS = {"squash": "squashMergeAllowed", "merge": "mergeCommitAllowed", "rebase": "rebaseMergeAllowed"}


@dataclass(frozen=True)
class Surveyed:
    name: str  # its present owner/name: a write to an old one is not redirected
    facts: RepoFacts | None  # None while it is empty
    pulls: dict[int, Pull]


class Survey:
    def __init__(self, api: Api, fleet: Sequence[Repo]) -> None:
        self._api = api
        self._unread = {repo.key: repo for repo in fleet}
        self._read: dict[str, Surveyed | GitHubError] = {}

    def of(self, repo: Repo) -> Surveyed:
        if repo.key not in self._read:
            batch = self._batch_around(repo)
            self._read |= self._query(batch)
            for each in batch:
                self._unread.pop(each.key, None)
        if isinstance(found := self._read[repo.key], GitHubError):
            raise found
        return found

    def forget(self, repo: Repo) -> None:
        self._read.pop(repo.key, None)

    def _batch_around(self, repo: Repo) -> list[Repo]:
        if repo.key not in self._unread:
            return [repo]
        others: Iterable[Repo] = (each for each in self._unread.values() if each.key != repo.key)
        if isinstance(self._api.login, AppLogin):  # its tokens are for one owner each
            others = (each for each in others if each.owner.lower() == repo.owner.lower())
        return [repo, *islice(others, BATCH - 1)]

    def _query(self, batch: list[Repo]) -> dict[str, Surveyed | GitHubError]:
        # The schema lets no quote or backslash into an owner or a name.
        fields = (f'r{n}: repository(owner: "{r.owner}", name: "{r.name}") {{ ...repo }}' for n, r in enumerate(batch))
        try:
            reply = self._api.graphql(f"query {{ {' '.join(fields)} }} {_REPO} {_PULLS}", {}, batch[0].owner)
            if not reply.get("data"):  # a timeout can come as a 200
                raise UnclearError("GitHub could not answer in time. The next run will try again.", 504)
        except GitHubError as error:
            if len(batch) > 1 and error.status in (502, 504):  # too slow, perhaps because of one of them
                return self._query(batch[:1])
            return dict.fromkeys((repo.key for repo in batch), error)
        found: dict[str, Surveyed | GitHubError] = {}
        for number, repo in enumerate(batch):
            try:
                found[repo.key] = self._repo(repo, _part(reply, f"r{number}"), not reply.get("errors"))
            except GitHubError as error:
                found[repo.key] = error
        return found

    def _repo(self, repo: Repo, node: dict[str, Any], whole: bool) -> Surveyed:
        """Unless the reply is `whole`, a missing rollup may be one that the token cannot read."""
        if login := self._api.login:  # after a transfer, an App may not be installed for the new owner
            login.token(node["nameWithOwner"].partition("/")[0])
        page, pulls = node["pullRequests"], list(node["pullRequests"]["nodes"])
        while page["pageInfo"]["hasNextPage"]:
            variables = {"owner": repo.owner, "name": repo.name, "after": page["pageInfo"]["endCursor"]}
            reply = self._api.graphql(f"{_MORE_PULLS} {_PULLS}", variables, repo.owner)
            page = _part(reply, "repository")["pullRequests"]
            pulls += page["nodes"]
        default = node["defaultBranchRef"]
        facts = default and RepoFacts(
            branch=default["name"],
            head=default["target"]["oid"],
            public=node["visibility"] == "PUBLIC",
            archived=node["isArchived"],
            writable=node["viewerPermission"] not in ("READ", "TRIAGE"),  # null for an App
            as_person=not isinstance(self._api.login, AppLogin),
            merge_methods=tuple(method for method, key in _MERGE_METHODS.items() if node[key]),
            rollup=_rollup(default["target"], whole),
            committed=parse_time(default["target"]["committedDate"]),
        )
        return Surveyed(node["nameWithOwner"], facts, {each["number"]: _pull(each, whole) for each in pulls})


def _part(reply: dict[str, Any], alias: str) -> dict[str, Any]:
    errors = [each for each in reply.get("errors") or () if (each.get("path") or [alias])[0] == alias]
    errors = [each for each in errors if "statusCheckRollup" not in (each.get("path") or ())]
    node: dict[str, Any] | None = (reply.get("data") or {}).get(alias)
    if node and not errors:
        return node
    said = " ".join(dict.fromkeys(each["message"].rstrip(".") for each in errors)) or "no answer"
    fix = (
        "If it was deleted, take it out of registry.json. "
        'Otherwise check its name there, and that the token or App has it, with "Contents" and "Pull requests".'
    )
    raise GitHubError(f"GitHub does not show it: {said}. {fix}")


def _rollup(node: dict[str, Any], whole: bool) -> Rollup:
    states: dict[str, Rollup] = {"SUCCESS": "passed", "PENDING": "pending", "EXPECTED": "pending"}
    rollup = node.get("statusCheckRollup")
    return states.get(rollup["state"], "failed") if rollup else "none" if whole else None


def _pull(node: dict[str, Any], whole: bool) -> Pull:
    author = node["author"] or {"__typename": "User", "login": "ghost"}
    return Pull(
        state="open",
        head=node["headRefOid"],
        url=node["url"],
        title=node["title"],
        number=node["number"],
        draft=node["isDraft"],
        labels=tuple(label["name"] for label in node["labels"]["nodes"]),
        branch=node["headRefName"],
        base=node["baseRefName"],
        from_fork=node["isCrossRepository"],
        # GraphQL leaves off the suffix that tells a bot from a person of the same name.
        author=author["login"].removesuffix("[bot]") + "[bot]" * (author["__typename"] == "Bot"),
        mergeable={"MERGEABLE": True, "CONFLICTING": False}.get(node["mergeable"]),
        unstable=node["mergeStateStatus"] == "UNSTABLE",
        rollup=_rollup(node, whole),
        review=node["reviewDecision"],
        in_queue=node["isInMergeQueue"],
        created=parse_time(node["createdAt"]),
        body=node["body"][:20_000],
    )
