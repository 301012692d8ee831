"""GitHub's API through PyGithub's requester, with our own retry policy: PyGithub's would repeat writes."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import requests
from github import Github

from loop_engine import __version__
from loop_engine.forge.github.host import Host
from loop_engine.forge.protocol import ForgeError

log = logging.getLogger(__name__)

API_VERSION = "2022-11-28"
TRIES = 4
TIMEOUT_SECONDS = 30
MAX_BODY = 60_000  # of a PR, issue or comment: GitHub takes 65,536 characters
PAGE_SIZE = 100
DOWNLOAD_SECONDS = 600
SECONDS_BETWEEN_WRITES = 1.0  # GitHub's advice against its secondary limit
REPLACE_THE_SECRET = "The token or the App's key is wrong or has expired. Replace the secret."


class GitHubError(ForgeError):
    def __init__(self, message: str, status: int | None = None, said: str = "", *, quoting: str = "") -> None:
        super().__init__(message, quoting=quoting)
        self.status, self.said = status, said


class UnclearError(GitHubError):
    """A 5xx or no answer: a write may or may not have taken effect."""

    passes = True


class RateLimitError(GitHubError):
    """Its status is 429 even where GitHub's was 403, so that nothing takes it for a missing permission."""

    passes = True


class SignInError(GitHubError):
    """It says nothing about the repo or the request, and passes once the secret is replaced."""

    passes = True


class Login(Protocol):
    def token(self, owner: str) -> str: ...

    def forget(self, owner: str) -> bool:
        """Drop a token that was refused. True if there may be another."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: Any


class Api:
    """`owner` chooses the token. By default it is read from a path under /repos or /orgs."""

    def __init__(self, host: Host, login: Login | None, patience: float = 600) -> None:
        """`patience` is the most seconds to spend waiting out rate limits."""
        self.host, self.login, self.patience = host, login, patience
        self._pace = 0 if host.is_loopback else 1  # a stand-in has no limits to respect
        self._last_write = 0.0
        self._requester = Github(
            base_url=host.api,
            user_agent=f"loop-engine/{__version__}",
            api_version=API_VERSION,
            timeout=TIMEOUT_SECONDS,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def get(self, path: str, owner: str | None = None, **query: str | int) -> Any:
        return self.read("GET", path, query=query, owner=owner).body

    def find(self, path: str, owner: str | None = None, **query: str | int) -> Any:
        """None where GitHub says that there is no such thing."""
        try:
            return self.get(path, owner, **query)
        except GitHubError as error:
            if error.status != 404:
                raise
        return None

    def pages(self, path: str, key: str | None = None, owner: str | None = None, **query: str | int) -> Iterator[Any]:
        """Every item of a list. `key` names the list in a reply that is an object."""
        owner, query = owner or _owner_in(path), {**query, "per_page": PAGE_SIZE}
        while True:
            reply = self.read("GET", path, query=query, owner=owner)
            yield from reply.body[key] if key else reply.body
            if not (link := re.search(r'<([^>]+)>;\s*rel="next"', reply.headers.get("link", ""))):
                return
            path, query = link[1], {}

    def graphql(self, query: str, variables: Mapping[str, Any], owner: str) -> Any:
        """The whole reply, since `data` can be partial beside `errors`."""
        return self.read("POST", self.host.graphql, {"query": query, "variables": variables}, owner=owner).body

    def read(
        self, verb: str, path: str, body: Any = None, query: Mapping[str, Any] | None = None, owner: str | None = None
    ) -> Reply:
        """A request that does no harm twice."""
        for number in range(1, TRIES):
            try:
                return self._send(verb, path, body, query, owner)
            except UnclearError:
                self._back_off(number)
        return self._send(verb, path, body, query, owner)

    def write(
        self, verb: str, path: str, body: Any = None, *, look: Callable[[], Any], owner: str | None = None
    ) -> Any:
        """After an unclear answer, `look` says whether it took effect. It is sent again only if not."""
        number = 0
        while True:
            time.sleep(max(0, self._last_write + SECONDS_BETWEEN_WRITES * self._pace - time.monotonic()))
            try:
                return self._send(verb, path, body, None, owner).body
            except UnclearError:
                self._back_off(number := number + 1)
                if found := look():
                    return found
                if number == TRIES:
                    raise
            finally:
                self._last_write = time.monotonic()

    def download(self, path: str, into: Path, size: int, *, is_archive: bool = False) -> None:
        """Streams exactly `size` bytes to a file. An archive checks itself, and may have fewer."""
        accept = "application/vnd.github+json" if is_archive else "application/octet-stream"
        deadline = time.monotonic() + DOWNLOAD_SECONDS
        for number in range(1, TRIES + 1):
            with suppress(requests.RequestException), self._stream(path, accept) as reply, into.open("wb") as file:
                if 400 <= reply.status_code < 500:
                    raise _explain("GET", path, _reply(reply.status_code, reply.headers, reply.text))
                for chunk in reply.iter_content(2**16):
                    if file.tell() + len(chunk) > size or time.monotonic() > deadline:
                        break
                    file.write(chunk)
                else:
                    if reply.status_code == 200 and (is_archive or file.tell() == size):
                        return
            if time.monotonic() > deadline:
                break
            self._back_off(number)
        into.unlink(missing_ok=True)
        raise UnclearError("The download broke off, or had another size than GitHub said. The next run will try again.")

    def _stream(self, path: str, accept: str) -> requests.Response:
        """GitHub sends the bytes, or a signed link that must not be sent our token."""
        headers = self._headers(accept, _owner_in(path))
        get = partial(requests.get, stream=True, timeout=TIMEOUT_SECONDS, auth=lambda request: request)  # no .netrc
        reply = get(self.host.api + path, headers=headers, allow_redirects=False)
        if not reply.is_redirect:
            return reply
        reply.close()
        return get(reply.headers["location"])

    def _headers(self, accept: str, owner: str) -> dict[str, str]:
        return {"Accept": accept} | ({"Authorization": f"Bearer {self.login.token(owner)}"} if self.login else {})

    def _back_off(self, number: int) -> None:
        time.sleep(2 ** (number - 1) * self._pace)

    def _send(self, verb: str, path: str, body: Any, query: Mapping[str, Any] | None, owner: str | None) -> Reply:
        """A request that was turned away for a rate limit or an old token had no effect, and is sent again."""
        owner, renewed = owner or _owner_in(path), False
        while True:
            reply = self._once(verb, path, body, query, owner)
            if (seconds := _rate_limit_wait(reply)) is not None:
                if seconds > self.patience:
                    raise _explain(verb, path, reply)
                log.info("waiting %.0f s for GitHub's rate limit", seconds)
                self.patience -= seconds
                time.sleep(seconds)
            elif reply.status == 401 and not renewed and self.login and self.login.forget(owner):
                renewed = True
            elif reply.status >= 300 and reply.status != 302:
                raise _explain(verb, path, reply)
            else:
                return reply

    def _once(self, verb: str, path: str, body: Any, query: Mapping[str, Any] | None, owner: str) -> Reply:
        headers = self._headers("application/vnd.github+json", owner)
        try:
            status, answer_headers, text = self._requester.requestJson(verb, path, dict(query or {}), headers, body)
        except requests.RequestException as error:
            raise UnclearError(f"GitHub gave no answer ({type(error).__name__}).", quoting=f"({verb} {path})") from None
        return _reply(status, answer_headers, text)


def _reply(status: int, headers: Mapping[str, str], text: str) -> Reply:
    try:
        return Reply(status, headers, json.loads(text) if text else None)
    except ValueError:
        return Reply(status if status >= 300 else 502, headers, None)


def _owner_in(path: str) -> str:
    found = re.search(r"/(?:repos|orgs)/([^/]+)", path)
    return found[1] if found else ""


def _said(reply: Reply) -> str:
    body = reply.body if isinstance(reply.body, dict) else {}
    details = (each.get("message", "") if isinstance(each, dict) else str(each) for each in body.get("errors") or ())
    return " ".join(filter(None, (body.get("message", ""), *details)))


def _rate_limit_wait(reply: Reply) -> float | None:
    """A limit and a missing permission are both 403s. GraphQL can report a limit with a 200."""
    headers, spent = reply.headers, reply.headers.get("x-ratelimit-remaining") == "0"
    named = "rate limit" in _said(reply).lower() and (reply.status == 403 or "errors" in reply.body)
    if not (reply.status == 429 or named or (reply.status == 403 and "retry-after" in headers)):
        return None
    if headers.get("retry-after", "").isdigit():
        return max(float(headers["retry-after"]), 1)
    if spent and headers.get("x-ratelimit-reset", "").isdigit():
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return 60


# What GitHub asks for, by the first pattern that is in the path.
_PERMISSIONS = {
    r"/check-(runs|suites)": "Checks",
    r"/status(es)?$": "Commit statuses",
    r"/actions/secrets": "Secrets",
    r"/actions/": "Actions",
    r"/merge(-async)?$|/contents/|/git/|/releases/": "Contents",
    r"/pulls|/issues/": "Pull requests",
    r"/issues$": "Issues",
    r"/repos$": "Administration",
}


def _explain(verb: str, path: str, reply: Reply) -> GitHubError:
    if (seconds := _rate_limit_wait(reply)) is not None:
        return RateLimitError(f"GitHub's rate limit lasts {seconds:.0f} s more. The next run will go on.", 429)
    said, status = _said(reply), reply.status
    text, quoting = f"GitHub answered {status}.", f"({verb} {path.partition('?')[0]}: {said or 'no message'})"
    if status >= 500:
        return UnclearError(f"{text} The next run will try again.", status, said, quoting=quoting)
    if status == 401:
        return SignInError(f"{text} {REPLACE_THE_SECRET}", status, said, quoting=quoting)
    if status == 403 and "not accessible" in said:
        permission = next((name for pattern, name in _PERMISSIONS.items() if re.search(pattern, path)), "Metadata")
        text += f' Give the token or App the permission "{permission}: {"read" if verb == "GET" else "write"}".'
    return GitHubError(text, status, said, quoting=quoting)
