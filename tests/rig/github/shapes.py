"""REST bodies: the fields that mean something. openapi.py fits them to each endpoint's schema."""

import zlib
from datetime import UTC, timedelta

from . import merging
from .identities import RANK
from .state import Pull


def stamp(time):
    return time and f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def workflow_id(file):
    return zlib.crc32(file.encode()) >> 1


def workflow_name(repo, run):
    workflow = repo.workflows.get(run.workflow)
    return workflow.name if workflow else run.workflow.partition(".")[0]


class Shapes:
    def __init__(self, hub, token, repo):
        self.hub, self.token, self.repo = hub, token, repo

    def links(self, api, web):
        name = self.repo.full_name
        return {"url": f"{self.hub.url}/repos/{name}/{api}", "html_url": f"{self.hub.url}/{name}/{web}"}

    def user(self, login):
        links = {"url": f"{self.hub.url}/users/{login}", "html_url": f"{self.hub.url}/{login}"}
        return {"login": login, "id": zlib.crc32(login.encode()), "type": self.hub.account_type(login), **links}

    def repository(self, repo):
        # An App's token is shown no rights here, whatever it may do.
        rank = RANK[self.token.role(repo) or "read"] if self.token and self.token.personal else 0
        rights = {"pull": rank >= 1, "triage": rank >= 2, "push": rank >= 2, "maintain": rank >= 3, "admin": rank >= 3}
        return {
            "id": repo.id,
            "node_id": f"R_{repo.id}",
            "name": repo.name,
            "full_name": repo.full_name,
            "owner": self.user(repo.owner),
            "description": repo.description,
            "private": repo.private,
            "visibility": "private" if repo.private else "public",
            "archived": repo.archived,
            "fork": repo.fork,
            "has_issues": True,
            "size": len(repo.branches),
            "default_branch": repo.default_branch,
            "url": f"{repo.url}/repos/{repo.full_name}",
            "html_url": f"{repo.url}/{repo.full_name}",
            "clone_url": repo.clone_url,
            "allow_squash_merge": "squash" in repo.merge_methods,
            "allow_merge_commit": "merge" in repo.merge_methods,
            "allow_rebase_merge": "rebase" in repo.merge_methods,
            "delete_branch_on_merge": repo.delete_branch_on_merge,
            **({"permissions": rights} if self.token else {}),
        }

    def labels(self, issue):
        return [
            {"name": name, "color": "ededed", "url": self.links(f"labels/{name}", "")["url"]} for name in issue.labels
        ]

    def issue(self, issue):
        pull = isinstance(issue, Pull)
        return {
            **self.links(f"issues/{issue.number}", f"{'pull' if pull else 'issues'}/{issue.number}"),
            "id": issue.id,
            "number": issue.number,
            "title": issue.title,
            "body": issue.body,
            "state": issue.state,
            "state_reason": issue.state_reason,
            "author_association": issue.association,
            "user": self.user(issue.author),
            "labels": self.labels(issue),
            "assignees": [self.user(login) for login in issue.assignees],
            "comments": len(issue.comments),
            "created_at": stamp(issue.created_at),
            "updated_at": stamp(issue.closed_at or issue.created_at),
            "closed_at": stamp(issue.closed_at),
            **({"pull_request": self.links(f"pulls/{issue.number}", f"pull/{issue.number}")} if pull else {}),
        }

    def comment(self, issue, comment):
        return {
            **self.links(f"issues/comments/{comment.id}", f"issues/{issue.number}#issuecomment-{comment.id}"),
            "id": comment.id,
            "body": comment.body,
            "user": self.user(comment.author),
            "created_at": stamp(comment.created_at),
            "updated_at": stamp(comment.created_at),
        }

    def pull(self, pull):
        repo, home = self.repo, self.repository(self.repo)
        fork = {"id": repo.id + 10**9, "full_name": f"{pull.author}/{repo.name}", "owner": self.user(pull.author)}

        def side(where, branch, sha):
            owner = where["owner"]
            return {"label": f"{owner['login']}:{branch}", "ref": branch, "sha": sha, "repo": where, "user": owner}

        issue = self.issue(pull)
        return {
            **issue,
            **issue["pull_request"],
            "node_id": f"PR_{repo.id}_{pull.number}",
            "issue_url": issue["url"],
            "head": side(home | fork | {"fork": True} if pull.fork else home, pull.branch, pull.head),
            "base": side(home, pull.base, pull.base_sha),
            "draft": pull.draft,
            "requested_reviewers": [self.user(login) for login in pull.requested_reviewers],
            "merged": pull.merged,
            "merged_at": stamp(pull.closed_at) if pull.merged else None,
            "merged_by": pull.merged_by and self.user(pull.merged_by),
            "merge_commit_sha": pull.merge_sha,
        }

    def full_pull(self, pull):
        files = self.files(pull)
        return self.pull(pull) | {
            "mergeable": merging.mergeable(self.repo, pull),
            "mergeable_state": merging.merge_state(self.repo, pull),
            "commits": len(merging.commits(self.repo, pull)),
            "changed_files": len(files),
            "additions": sum(file["additions"] for file in files),
            "deletions": sum(file["deletions"] for file in files),
        }

    def files(self, pull):
        git, span = self.repo.git, f"{pull.base_sha}...{pull.head}"
        words = iter((git.ask("diff", "-M", "--name-status", "-z", span) or "").split("\0")[:-1])
        patches = iter(f"\n{git.ask('diff', '-M', span)}".split("\ndiff --git ")[1:])
        files = []
        for code in words:
            file = {"previous_filename": next(words)} if code[0] == "R" else {}
            if code == "T":
                next(patches)  # git shows a change of type as a removal and an addition
            _, marker, hunks = next(patches).partition("\n@@")
            added, deleted = hunks.count("\n+"), hunks.count("\n-")
            if marker and added + deleted <= 2000:
                file["patch"] = f"@@{hunks}".rstrip("\n")
            status = {"A": "added", "D": "removed", "R": "renamed"}.get(code[0], "modified")
            counts = {"additions": added, "deletions": deleted, "changes": added + deleted}
            files.append({"filename": next(words), "status": status, **counts, **file})
        return files

    def commit(self, commit):
        person = {"name": commit.name, "email": commit.email, "date": stamp(commit.date)}
        verified = commit.sha in self.repo.verified
        return {
            **self.links(f"commits/{commit.sha}", f"commit/{commit.sha}"),
            "sha": commit.sha,
            "author": commit.login and self.user(commit.login),
            "committer": commit.login and self.user(commit.login),
            "parents": [{"sha": sha, **self.links(f"commits/{sha}", f"commit/{sha}")} for sha in commit.parents],
            "commit": {
                "message": commit.message,
                "author": person,
                "committer": person,
                "tree": {"sha": commit.tree},
                "verification": {"verified": verified, "reason": "valid" if verified else "unsigned"},
            },
        }

    def app(self, slug, **more):
        return {"id": zlib.crc32(slug.encode()), "slug": slug, "name": slug, "owner": self.user("octo"), **more}

    def check(self, suite, check):
        return {
            **self.links(f"check-runs/{check.id}", f"runs/{check.id}"),
            "id": check.id,
            "name": check.name,
            "head_sha": suite.sha,
            "status": check.status,
            "conclusion": check.conclusion,
            "started_at": stamp(check.started_at),
            "completed_at": check.conclusion and stamp(check.started_at + timedelta(seconds=check.seconds)),
            "check_suite": {"id": suite.suite_id},
            "app": self.app(suite.app),
        }

    def job(self, run, check):
        links = self.links(f"actions/jobs/{check.id}", f"actions/runs/{run.id}/job/{check.id}")
        more = {"run_id": run.id, "run_attempt": check.attempt, "workflow_name": workflow_name(self.repo, run)}
        return self.check(run, check) | links | more

    def run(self, run):
        links = self.links(f"actions/runs/{run.id}", f"actions/runs/{run.id}")
        return {
            **links,
            **{f"{each}_url": f"{links['url']}/{each}" for each in ("jobs", "cancel", "rerun")},
            "id": run.id,
            "name": workflow_name(self.repo, run),
            "path": f".github/workflows/{run.workflow}",
            "workflow_id": workflow_id(run.workflow),
            "check_suite_id": run.suite_id,
            "event": run.event,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "head_commit": {"id": run.sha, "message": self.repo.git.log("-1", run.sha)[0].message},
            "status": run.status,
            "conclusion": run.conclusion,
            "run_attempt": run.attempt,
            **dict.fromkeys(("created_at", "updated_at", "run_started_at"), stamp(run.created_at)),
            **dict.fromkeys(("repository", "head_repository"), self.repository(self.repo)),
        }

    def workflow(self, workflow):
        number, path = workflow_id(workflow.file), f".github/workflows/{workflow.file}"
        links = self.links(f"actions/workflows/{number}", f"blob/{self.repo.default_branch}/{path}")
        return {"id": number, "name": workflow.name, "path": path, "state": workflow.state, **links}
