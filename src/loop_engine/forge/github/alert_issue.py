"""The control repo's one issue for alerts. Its body lists what is open, and each message is a comment."""

from functools import cached_property
from typing import Any

from loop_engine.forge.github.api import PAGE_SIZE, Api, GitHubError
from loop_engine.forge.protocol import ForgeError
from loop_engine.model.alert_text import markdown
from loop_engine.model.alerts import ISSUES_ARE_OFF, Issue, Message
from loop_engine.model.task import fingerprint

TITLE = "Loop Engine: alerts"
_MARKER = "<!-- loop-engine: alerts -->"
_GONE = (301, 404, 410)  # moved to another repo, or deleted


def whom_to_mention(repo: Any, login: str | None) -> str | None:
    """An organisation cannot be notified."""
    return login or (repo["owner"]["login"] if repo["owner"]["type"] == "User" else None)


class AlertIssue:
    def __init__(self, api: Api, name: str, known: Issue | None, login: str | None) -> None:
        self.known, self._api, self._repo_path, self._login = known, api, f"/repos/{name}", login
        self._path = f"{self._repo_path}/issues"

    def tell(self, message: Message, listing: str) -> None:
        if not self._repo["has_issues"]:
            raise ForgeError(ISSUES_ARE_OFF)
        issue = self._find() or self._open(listing)
        self._update(issue, listing, reopen=True)
        path, text = f"{self._path}/{issue['number']}/comments", markdown(message)
        marker = f"<!-- loop-engine: alert {fingerprint(message.key)} -->"

        def look() -> Any:
            latest = self._api.pages(path, page=max(issue["comments"] // PAGE_SIZE, 1))
            return next((each for each in latest if _is_ours(each, marker, issue["user"]["login"])), None)

        # GitHub's app pushes a mention, and not a mere comment.
        login = whom_to_mention(self._repo, self._login)
        body = "\n\n".join(filter(None, (text, login and f"@{login}", marker)))
        if not look():
            self._api.write("POST", path, {"body": body}, look=look)

    def show(self, listing: str) -> None:
        """Quietly: it opens no issue."""
        if issue := self._find():
            self._update(issue, listing, reopen=False)

    @cached_property
    def _repo(self) -> Any:
        return self._api.get(self._repo_path)

    def _find(self) -> Any:
        try:
            issue = self._api.get(f"{self._path}/{self.known.number}") if self.known else None
        except GitHubError as error:
            if error.status not in _GONE:
                raise
            issue = None
        if issue and self.known and issue["id"] == self.known.id:
            return issue
        self.known = None
        return None

    def _open(self, listing: str) -> Any:
        def look() -> Any:
            """A run may have died between opening it and noting that."""
            listed = (each for each in self._api.pages(self._path) if "pull_request" not in each)
            return next((each for each in listed if _is_ours(each, _MARKER)), None)

        issue = look() or self._api.write("POST", self._path, {"title": TITLE, "body": _body(listing)}, look=look)
        self.known = Issue(issue["number"], issue["id"])
        return issue

    def _update(self, issue: Any, listing: str, *, reopen: bool) -> None:
        wanted = {"body": _body(listing)} | ({"state": "open"} if reopen else {})
        if any(issue.get(key) != value for key, value in wanted.items()):
            self._api.read("PATCH", f"{self._path}/{issue['number']}", wanted)
        self.known = Issue(issue["number"], issue["id"], fingerprint(listing))


def _body(listing: str) -> str:
    about = "Loop Engine comments here when it needs you, and rewrites this list."
    return f"{about}\n\n### Open now\n\n{listing}\n\n{_MARKER}"


def _is_ours(found: Any, marker: str, author: str | None = None) -> bool:
    """In a public repo anyone can write the marker."""
    user = found.get("user") or {}
    is_insider = user.get("type") == "Bot" or found.get("author_association") in ("OWNER", "MEMBER", "COLLABORATOR")
    return (found.get("body") or "").endswith(marker) and (is_insider or user.get("login", "") == author)
