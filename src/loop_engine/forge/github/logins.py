"""Who the engine is on GitHub: a personal token, or an App with a token for each owner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from github import Auth
from jwt import PyJWTError

from loop_engine.forge.github.api import Api, GitHubError, Login, Reply, SignInError
from loop_engine.forge.github.host import Host
from loop_engine.model import secrets
from loop_engine.model.times import parse_time

RENEW_BEFORE = timedelta(minutes=10)  # a long push must not outlive its token


@dataclass(frozen=True)
class TokenLogin:
    value: str = field(repr=False)

    def token(self, owner: str) -> str:
        return self.value

    def forget(self, owner: str) -> bool:
        return False


@dataclass(frozen=True)
class _AppItself:
    app_id: str
    key: str = field(repr=False)

    def token(self, owner: str) -> str:
        try:
            return Auth.AppAuth(self.app_id, self.key).token
        except (PyJWTError, ValueError):
            raise SignInError(f"{secrets.APP_KEY} is not a private key. Paste the whole .pem file into it.") from None

    def forget(self, owner: str) -> bool:
        return False


class AppLogin:
    def __init__(self, host: Host, app_id: str, key: str) -> None:
        self.api = Api(host, _AppItself(app_id, key.replace("\\n", "\n")))
        self._minted: dict[str, tuple[str, datetime]] = {}

    @cached_property
    def installations(self) -> dict[str, int]:
        return {each["account"]["login"].lower(): each["id"] for each in self.api.pages("/app/installations")}

    def token(self, owner: str) -> str:
        owner = owner.lower()
        if owner not in self._minted or self._minted[owner][1] - datetime.now(UTC) < RENEW_BEFORE:
            if owner not in self.installations:
                raise GitHubError(f"The App is not installed for {owner}. Install it there, with access to the repos.")
            minted = self.api.read("POST", f"/app/installations/{self.installations[owner]}/access_tokens", {}).body
            self._minted[owner] = minted["token"], parse_time(minted["expires_at"])
        return self._minted[owner][0]

    def forget(self, owner: str) -> bool:
        return self._minted.pop(owner.lower(), None) is not None


def login_from(host: Host, env: Mapping[str, str]) -> Login | None:
    app_id, key, token = (env.get(name, "").strip() for name in (secrets.APP_ID, secrets.APP_KEY, secrets.TOKEN))
    if app_id and key:
        return AppLogin(host, app_id, key)
    # On Actions, GITHUB_TOKEN reaches only the control repo, and PRs opened with it start no CI.
    if not token and env.get("GITHUB_ACTIONS") != "true":
        token = (env.get("GH_TOKEN") or env.get("GITHUB_TOKEN") or "").strip()
    return TokenLogin(token) if token else None


def expiry_in(reply: Reply) -> datetime | None:
    """GitHub has been seen to send the current time here, so it is never ground for more than a warning."""
    header = reply.headers.get("github-authentication-token-expiration", "")
    try:
        return datetime.strptime(header.replace("UTC", "+0000"), "%Y-%m-%d %H:%M:%S %z")
    except ValueError:
        return None
