"""The baseline: what upkeep's survey reads, with PyGithub's objects. plain_loop.py REPO..."""

import os
import sys
from collections.abc import Iterator

from github import Auth, Github
from github.Commit import Commit
from github.Repository import Repository


def checks_of(commit: Commit) -> list[str]:
    return [commit.get_combined_status().state, *(run.conclusion for run in commit.get_check_runs())]


def facts_of(repo: Repository, lazy: Repository) -> Iterator[object]:
    """`lazy` gives a commit without a request for it."""
    head = repo.get_branch(repo.default_branch).commit
    yield repo.private, repo.archived, repo.permissions, repo.allow_squash_merge, head.sha, checks_of(head)
    for pull in repo.get_pulls(state="open"):
        listed = pull.title, pull.user.login, pull.draft, [label.name for label in pull.labels]
        reviews = [review.state for review in pull.get_reviews()]
        yield listed, pull.mergeable_state, reviews, checks_of(lazy.get_commit(pull.head.sha))


if __name__ == "__main__":
    token, url = Auth.Token(os.environ["LOOPS_GITHUB_TOKEN"]), os.environ["GITHUB_API_URL"]
    github = Github(base_url=url, auth=token, per_page=100, seconds_between_requests=None)
    lazy = github.withLazy(True)
    for name in sys.argv[1:]:
        print(*facts_of(github.get_repo(name), lazy.get_repo(name)), sep="\n")
