"""Where the control repo lives: how to push to it, and who can read it."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from loop_engine.forge.github.host import Host
from loop_engine.forge.protocol import ForgeError
from loop_engine.git import Git
from loop_engine.model import secrets
from loop_engine.store.repo import Store

if TYPE_CHECKING:
    from loop_engine.forge.github.api import Api
    from loop_engine.forge.github.home import GitHubHome


def _workflow_token() -> str | None:
    return os.environ.get("GITHUB_TOKEN") if os.environ.get("GITHUB_ACTIONS") == "true" else None


def open_store(folder: Path) -> Store:
    """It pushes with the workflow's token, else as the user's git does, else with the engine's login."""
    host, git = Host.of(os.environ), Git(folder)
    if token := _workflow_token():
        return Store(folder, host.git_env(token, os.environ))
    url = git.optional("remote", "get-url", "origin") or ""
    if (
        any(map(os.environ.get, (*secrets.GITHUB, "GH_TOKEN", "GITHUB_TOKEN")))
        and url.startswith(f"{host.server}/")
        and not git.optional("config", "--get-urlmatch", "credential.helper", url)
    ):
        from loop_engine.forge.github.logins import login_from  # PyGithub is slow to import

        if login := login_from(host, os.environ):
            token_now = partial(login.token, (host.repo_at(url) or "").partition("/")[0])
            return Store(folder, lambda: host.git_env(token_now(), os.environ))
    return Store(folder)


def control_api(host: Host) -> "Api":
    from loop_engine.forge.github.api import Api
    from loop_engine.forge.github.logins import TokenLogin, login_from

    token = _workflow_token()
    return Api(host, TokenLogin(token) if token else login_from(host, os.environ), patience=60)


def home_of(store: Store) -> "GitHubHome | None":
    """None on disk or on another host."""
    host = Host.of(os.environ)
    if not (name := store.remote and host.repo_at(store.git.text("remote", "get-url", store.remote))):
        return None
    from loop_engine.forge.github.home import GitHubHome

    return GitHubHome(control_api(host), name, store.branch)


def is_public(home: "GitHubHome | None") -> bool:
    """Off GitHub it counts as private. If GitHub will not say, it counts as public."""
    try:
        found = home.api.find(f"/repos/{home.name}") if home else None
    except ForgeError:
        return True
    return found is not None and not found["private"]
