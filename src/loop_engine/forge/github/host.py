"""Where GitHub is. The variables are those that Actions sets, so an Enterprise server needs no setting."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Host:
    server: str = "https://github.com"
    api: str = "https://api.github.com"
    graphql: str = "https://api.github.com/graphql"

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "Host":
        api = (env.get("GITHUB_API_URL") or cls.api).rstrip("/")
        graphql = env.get("GITHUB_GRAPHQL_URL") or f"{api.removesuffix('/v3')}/graphql"
        return cls((env.get("GITHUB_SERVER_URL") or cls.server).rstrip("/"), api, graphql)

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.api).hostname in ("127.0.0.1", "localhost", "::1")

    def clone_url(self, full_name: str) -> str:
        return f"{self.server}/{full_name}.git"

    def repo_at(self, remote_url: str) -> str | None:
        """The owner/name that a git remote points to, if it is on this host."""
        name = re.escape(urlsplit(self.server).hostname or "")
        found = re.fullmatch(rf"(?:\w+://)?(?:[^@/]+@)?{name}(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", remote_url)
        return found[1] if found else None

    def git_env(self, token: str, env: Mapping[str, str]) -> dict[str, str]:
        """Sends the token to this host alone, and keeps it out of arguments and config files."""
        first, key = int(env.get("GIT_CONFIG_COUNT") or 0), f"http.{self.server}/.extraheader"
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        # The empty value drops a header that actions/checkout may have left, since GitHub refuses two.
        settings = {"GIT_CONFIG_COUNT": str(first + 2)}
        for number, value in enumerate(("", f"Authorization: basic {login}"), first):
            settings |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return settings
