"""What the engine's credential can do, found out without writing anything."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from loop_engine.forge.github.api import Api, Reply
from loop_engine.forge.github.logins import AppLogin, expiry_in
from loop_engine.git import Git, complaint
from loop_engine.model import secrets
from loop_engine.setup.finding import Finding, Level
from loop_engine.setup.permissions import permissions

_RANK = {"read": 1, "write": 2, "admin": 3}
_CAN_DO_WITHOUT = frozenset({"workflows", "checks", "issues"})


def push_refusal(git: Git, remote: str, commit: str) -> str | None:
    """A dry run asks the server for the right to push, and sends nothing. It does not meet the branch's rules."""
    done = git.call("push", "--dry-run", "--quiet", "--", remote, f"{commit}:refs/heads/loop/doctor-probe")
    return complaint(done) if done.returncode else None


def check_credential(api: Api, owners_of_new_repos: Collection[str], now: datetime) -> Iterator[Finding]:
    if isinstance(api.login, AppLogin):
        yield Finding("token", "ok", f"Signed in as the App {api.login.api.get('/app')['slug']}.")
        installations = {each["account"]["login"].lower(): each for each in api.login.api.pages("/app/installations")}
        for owner, installation in installations.items():
            yield from _installation(installation, creates_repos=owner in owners_of_new_repos)
        for owner in sorted(owners_of_new_repos):
            if owner not in installations or installations[owner]["account"]["type"] == "User":
                fix = "For an organisation, install the App there. For a user, sign in with that user's token instead."
                yield Finding("permissions", "problem", f"The App cannot create repos under {owner}.", fix)
    else:
        reply = api.read("GET", "/user")
        yield Finding("token", "ok", f"Signed in as {reply.body['login']}.")
        yield from _scopes(reply, creates_repos=bool(owners_of_new_repos))
        yield _expiry(expiry_in(reply), now)


def _installation(installation: Any, *, creates_repos: bool) -> Iterator[Finding]:
    granted, owner = installation["permissions"], installation["account"]["login"]
    for name, needed in permissions(creates_repos=creates_repos).items():
        if _RANK.get(granted.get(name), 0) < _RANK[needed]:
            level: Level = "warning" if name in _CAN_DO_WITHOUT else "problem"
            message = f'For {owner}, the App lacks "{name.replace("_", " ").capitalize()}: {needed}".'
            yield Finding("permissions", level, message, "Add it in the App's settings, and accept it for the account.")


def _scopes(reply: Reply, *, creates_repos: bool) -> Iterator[Finding]:
    if "x-oauth-scopes" not in reply.headers:
        message = "A fine-grained token does not tell its permissions, so only reading and pushing are tested."
        extra = '"Administration", ' if creates_repos else ""
        fix = f'See that it has write for {extra}"Pull requests", "Issues", "Actions" and "Workflows", or use an App.'
        yield Finding("permissions", "warning", message, fix)
        return
    scopes, fix = reply.headers["x-oauth-scopes"].replace(",", " ").split(), "Add it in the token's settings."
    if "repo" not in scopes and (creates_repos or "public_repo" not in scopes):  # a new repo is private
        yield Finding("permissions", "problem", 'The token lacks the scope "repo".', fix)
    if "workflow" not in scopes:
        message = 'The token lacks the scope "workflow", which `configure` and `loops upgrade` need.'
        yield Finding("permissions", "warning", message, fix)


def _expiry(ends: datetime | None, now: datetime) -> Finding:
    if ends is None:
        return Finding("expiry", "ok", "GitHub names no day on which the token expires.")
    fix = secrets.HOW_TO_RENEW
    message = f"The token expires on {ends:%Y-%m-%d}."
    return (
        Finding("expiry", "warning", message, fix)
        if ends - now < secrets.EXPIRY_NOTICE
        else Finding("expiry", "ok", message)
    )
