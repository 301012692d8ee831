"""The stand-in itself: accounts, repos, and the way in for every request."""

import base64
import copy
import threading
import time
import traceback
from pathlib import Path

from rig.tools import require_package

from . import graph, rest, smart_http
from .bare import Bare
from .errors import ApiError
from .faults import Faults
from .identities import App, Token, grants
from .messages import Response
from .repo import USER, Repo
from .server import Server
from .state import next_id


class StandIn:
    def __init__(self, folder, port=0):
        self.folder, self._port = Path(folder).resolve() / "stand-in", port
        self.repos, self.tokens, self.apps, self.users = {}, {}, [], set()
        self.requests, self.violations, self.downloads = [], [], {}
        self.faults = Faults()
        self.lock = threading.RLock()
        self.token = self.add_token()

    def __enter__(self):
        require_package("@octokit/graphql-schema")  # here, since a server thread cannot skip a test
        self.operations = rest.operations()
        self._server = Server(self._answer, self._port)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        return self

    def __exit__(self, *_):
        self.faults.closing.set()
        self._server.stop()
        if self.violations:
            raise AssertionError("\n".join(["The GitHub stand-in saw violations:", *self.violations]))

    def add_repo(self, full_name, files=None, *, default_branch="main", **fields):
        repo = self._register(full_name, default_branch, None, fields)
        files = {"README.md": f"# {repo.name}\n"} if files is None else files
        if files:
            repo.commit(files, "Initial commit")
        return repo

    def _register(self, full_name, default_branch, template, fields):
        git = Bare(self.folder / f"{next_id()}.git", default_branch, template)
        self.repos[full_name.lower()] = Repo(full_name, self.url, git, default_branch, **fields)
        return self.repos[full_name.lower()]

    def add_fleet(self, owner, count, pulls=3, files=None, **fields):
        model = self.add_repo(f"{owner}/fleet-model", files)
        del self.repos[model.full_name.lower()]
        for number in range(1, pulls + 1):
            model.add_run(model.open_pull(f"change-{number}", {f"change-{number}.txt": "new\n"}).head)
        shared = {"pulls": model.pulls, "suites": model.suites, "_built": model.head, **fields}
        return [self._register(f"{owner}/repo-{n:04}", "main", model.git, copy.deepcopy(shared)) for n in range(count)]

    def rename(self, repo, full_name):
        repo.old_names.append(repo.full_name)
        self.repos[full_name.lower()] = self.repos.pop(repo.full_name.lower())
        repo.full_name = full_name

    def delete(self, repo):
        del self.repos[repo.full_name.lower()]

    def find(self, full_name):
        name = full_name.lower()
        renamed = (repo for repo in self.repos.values() if name in map(str.lower, repo.old_names))
        return self.repos.get(name) or next(renamed, None)

    def add_token(self, kind="classic", *, login=USER, repos=None, owner=None, expires_at=None, **permissions):
        token = Token(kind, login, grants(kind, permissions), repos, owner, expires_at)
        self.tokens[token.value] = token
        if token.personal:
            self.users.add(login)
        return token

    def workflow_token(self, repo, **permissions):
        return self.add_token("workflow", login="github-actions[bot]", repos=[repo.full_name], **permissions)

    def add_app(self, *owners, slug="loop-engine", **permissions):
        self.apps.append(App(slug, grants("installation", permissions)))
        for owner in owners:
            self.apps[-1].install(owner)
        return self.apps[-1]

    def account_type(self, login):
        if login.endswith("[bot]"):
            return "Bot"
        owns_repos = any(repo.owner == login for repo in self.repos.values())
        return "Organization" if owns_repos and login not in self.users else "User"

    def _answer(self, request):
        self.requests.append(request)
        token = self.tokens.get(_credential(request))
        request.token = token if token and not token.expired else None
        try:
            response = self.faults.apply(request, lambda: self._serve(request))
        except Exception:
            self.violations.append(f"{request.method} {request.path} crashed:\n{traceback.format_exc()}")
            return Response(500, {"message": "The stand-in crashed"})
        if response and request.token:
            response.headers = _token_headers(request) | response.headers
        return response

    def _serve(self, request):
        with self.lock:
            if smart_http.PATH.fullmatch(request.path):
                return smart_http.serve(self, request)
            if request.path in self.downloads:
                # The storage behind GitHub's links refuses GitHub's tokens.
                if "Authorization" in request.headers:
                    return Response(401, b"InvalidAuthenticationInfo", {"Content-Type": "text/plain"})
                return Response(200, self.downloads[request.path], {"Content-Type": "text/plain"})
            credential = _credential(request)
            app = None if request.token else next((app for app in self.apps if app.signed(credential)), None)
            if credential and not (request.token or app):
                return Response(401, ApiError(401, "Bad credentials").body)
            if (request.method, request.path) == ("POST", "/graphql"):
                return graph.serve(self, request)
            return rest.serve(self, request, app)


def _credential(request):
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return value
    user, _, password = base64.b64decode(value).decode().partition(":")
    return password or user


def _token_headers(request):
    token, resource = request.token, "graphql" if request.path == "/graphql" else "core"
    token.used[resource] += 1
    limit = 1000 if token.kind == "workflow" else 5000
    headers = {
        "X-RateLimit-Limit": limit,
        "X-RateLimit-Remaining": max(1, limit - token.used[resource]),  # only a fault exhausts it
        "X-RateLimit-Reset": int(time.time()) + 3600,
        "X-RateLimit-Resource": resource,
    }
    if token.kind == "classic":
        headers["X-OAuth-Scopes"] = "repo, workflow" if token.has("workflows", "write") else "repo"
    if token.personal and token.expires_at:
        zone = f"{token.expires_at:%z}".replace("+0000", "UTC")
        headers["GitHub-Authentication-Token-Expiration"] = f"{token.expires_at:%Y-%m-%d %H:%M:%S} {zone}"
    return headers
