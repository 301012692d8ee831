"""GraphQL's objects, as dicts. A field that takes arguments, or costs something, is a function."""

from datetime import timedelta

from . import merging
from .errors import ApiError
from .identities import authorize, can_see
from .shapes import stamp, workflow_id, workflow_name
from .state import Run, now


class QueryError(Exception):
    """An error that GitHub would return for a valid query."""

    def __init__(self, kind, message):
        super().__init__(message)
        self.type = kind


def root(hub, token, cost, node_count):
    def repository(owner, name, followRenames=True):  # noqa: N803
        repo = hub.find(f"{owner}/{name}") if followRenames else hub.repos.get(f"{owner}/{name}".lower())
        if not (repo and can_see(token, repo)):
            raise QueryError("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return Nodes(repo, token).repository()

    used = token.used["graphql"] + cost
    limit = {"cost": cost, "limit": 5000, "used": used, "remaining": 5000 - used, "nodeCount": node_count}
    return {
        "repository": repository,
        "viewer": {"login": token.login},
        "rateLimit": lambda **_: limit | {"resetAt": stamp(now() + timedelta(hours=1))},
    }


def connection(items, shape):
    def page(first=None, last=None, after=None, orderBy=None):  # noqa: N803
        if not 1 <= (first or last or 0) <= 100:
            raise ValueError("a connection needs `first` or `last`, from 1 to 100")
        start = int(after or 0) if first else max(0, len(items) - last)
        end = min(len(items), start + (first or last))
        ordered = items[::-1] if orderBy and orderBy["direction"] == "DESC" else items
        nodes = [shape(item) for item in ordered[start:end]]
        info = {"hasNextPage": end < len(items), "hasPreviousPage": start > 0, "endCursor": str(end) if nodes else None}
        return {"nodes": nodes, "edges": [{"node": n} for n in nodes], "totalCount": len(items), "pageInfo": info}

    return page


def actor(login):
    return {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}


def _state(pull):
    return "MERGED" if pull.merged else pull.state.upper()


def _upper(text):
    return text and text.upper()


class Nodes:
    def __init__(self, repo, token):
        self.repo, self.token = repo, token

    def need(self, permission):
        try:
            authorize(self.token, self.repo, permission, "read")
        except ApiError as error:
            raise QueryError("FORBIDDEN", str(error)) from None

    def repository(self):
        repo = self.repo
        return {
            "id": f"R_{repo.id}",
            "databaseId": repo.id,
            "name": repo.name,
            "nameWithOwner": repo.full_name,
            "url": f"{repo.url}/{repo.full_name}",
            "visibility": "PRIVATE" if repo.private else "PUBLIC",
            "isPrivate": repo.private,
            "isArchived": repo.archived,
            "isFork": repo.fork,
            "isEmpty": not repo.branches,
            # The schema: "Will return null if authenticated as an GitHub App."
            "viewerPermission": (self.token.role(repo) or "read").upper() if self.token.personal else None,
            "squashMergeAllowed": "squash" in repo.merge_methods,
            "mergeCommitAllowed": "merge" in repo.merge_methods,
            "rebaseMergeAllowed": "rebase" in repo.merge_methods,
            "deleteBranchOnMerge": repo.delete_branch_on_merge,
            "defaultBranchRef": lambda: self.ref(repo.default_branch),
            "ref": lambda **given: self.ref(given["qualifiedName"].removeprefix("refs/heads/")),
            "object": self.commit_at,
            "pullRequest": self.pull_by_number,
            "pullRequests": self.pulls,
        }

    def ref(self, branch):
        self.need("contents")
        sha = self.repo.branches.get(branch)
        return sha and {"name": branch, "target": self.commit(sha)}

    def commit_at(self, oid=None, expression=None):
        self.need("contents")
        sha = self.repo.git.resolve(oid or expression)
        return sha and self.commit(sha)

    def pull_by_number(self, number):
        self.need("pull_requests")
        if number not in self.repo.pulls:
            raise QueryError("NOT_FOUND", f"Could not resolve to a PullRequest with the number of {number}.")
        return self.pull(self.repo.pulls[number])

    def pulls(self, states=None, headRefName=None, **paging):  # noqa: N803
        self.need("pull_requests")
        pulls = [pull for pull in self.repo.pulls.values() if not states or _state(pull) in states]
        return connection([pull for pull in pulls if headRefName in (None, pull.branch)], self.pull)(**paging)

    def pull(self, pull):
        repo = self.repo

        def commits(**paging):
            shas = [commit.sha for commit in merging.commits(repo, pull)]
            return connection(shas, lambda sha: {"commit": self.commit(sha)})(**paging)

        return {
            "id": f"PR_{repo.id}_{pull.number}",
            "number": pull.number,
            "url": f"{repo.url}/{repo.full_name}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body or "",
            "state": _state(pull),
            "createdAt": stamp(pull.created_at),
            "closedAt": stamp(pull.closed_at),
            "mergedAt": stamp(pull.closed_at) if pull.merged else None,
            "merged": pull.merged,
            "mergeCommit": pull.merge_sha and self.commit(pull.merge_sha),
            "isDraft": pull.draft,
            "isCrossRepository": pull.fork,
            "isInMergeQueue": pull.queued,
            "isMergeQueueEnabled": merging.rules_for(repo, pull.base).merge_queue,
            "headRefName": pull.branch,
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "baseRefOid": pull.base_sha,
            "mergeable": lambda: {True: "MERGEABLE", False: "CONFLICTING", None: "UNKNOWN"}[
                merging.mergeable(repo, pull)
            ],
            "mergeStateStatus": lambda: merging.merge_state(repo, pull).upper(),
            "reviewDecision": merging.review_decision(repo, pull),
            "author": actor(pull.author),
            "labels": connection(pull.labels, lambda name: {"name": name}),
            "reviewRequests": connection(pull.requested_reviewers, lambda login: {"requestedReviewer": actor(login)}),
            "commits": commits,
            "statusCheckRollup": lambda: self.rollup(pull.head),
        }

    def commit(self, sha):
        def read():
            return self.repo.git.log("-1", sha)[0]

        def author():
            commit = read()
            return {"name": commit.name, "email": commit.email, "user": commit.login and {"login": commit.login}}

        signature = {"__typename": "GpgSignature", "isValid": True, "wasSignedByGitHub": True, "state": "VALID"}
        return {
            "__typename": "Commit",
            "oid": sha,
            "message": lambda: read().message,
            "committedDate": lambda: stamp(read().date),
            "author": author,
            "parents": lambda **paging: connection(read().parents, self.commit)(**paging),
            "signature": signature if sha in self.repo.verified else None,
            "statusCheckRollup": lambda: self.rollup(sha),
        }

    def rollup(self, sha):
        self.need("checks")
        self.need("statuses")
        contexts = [self.check(suite, check) for suite in self.repo.suites_on(sha) for check in suite.latest]
        contexts += [
            {"__typename": "StatusContext", "context": each.context, "state": each.state.upper(), "targetUrl": None}
            for each in self.repo.statuses_on(sha)
        ]
        ends = {(each.get("conclusion") or each.get("state", "pending")).lower() for each in contexts}
        state = "FAILURE" if ends - {*merging.PASSING, "pending"} else "PENDING" if "pending" in ends else "SUCCESS"
        return {"state": state, "contexts": connection(contexts, dict)} if contexts else None

    def check(self, suite, check):
        def run():
            self.need("actions")
            workflow = {
                "name": workflow_name(self.repo, suite),
                "databaseId": workflow_id(suite.workflow),
                "resourcePath": f"/{self.repo.full_name}/actions/workflows/{suite.workflow}",
            }
            file = {"path": f".github/workflows/{suite.workflow}"}
            return {"databaseId": suite.id, "event": suite.event, "workflow": workflow, "file": file}

        return {
            "__typename": "CheckRun",
            "databaseId": check.id,
            "name": check.name,
            "status": check.status.upper(),
            "conclusion": _upper(check.conclusion),
            "startedAt": stamp(check.started_at),
            "completedAt": check.conclusion and stamp(check.started_at),
            "detailsUrl": f"{self.repo.url}/{self.repo.full_name}/runs/{check.id}",
            "checkSuite": {
                "databaseId": suite.suite_id,
                "app": {"slug": suite.app, "name": suite.app},
                "workflowRun": run if isinstance(suite, Run) else None,
            },
        }
