"""The control repo on GitHub: its existence, secrets and workflows."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nacl.public import PublicKey, SealedBox

from loop_engine.errors import LoopError
from loop_engine.forge.github.api import Api
from loop_engine.forge.github.host import Host
from loop_engine.git import Git
from loop_engine.model import secrets

DISABLED_BY_GITHUB = ("disabled_fork", "disabled_inactivity")


def owner_token(env: Mapping[str, str]) -> str:
    """A person's token. An App can neither set secrets nor create a user's repo."""
    return next(filter(None, (env.get(name, "").strip() for name in ("GH_TOKEN", "GITHUB_TOKEN", secrets.TOKEN))), "")


def origin_of(git: Git) -> str | None:
    return git.optional("config", "remote.origin.url") if (git.path / ".git").exists() else None


def hosted_name(git: Git, host: Host) -> str | None:
    return host.repo_at(origin_of(git) or "")


@dataclass(frozen=True)
class HostedRepo:
    api: Api
    name: str

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @property
    def path(self) -> str:
        return f"/repos/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.api.host.server}/{self.name}"

    def find(self) -> Any:
        return self.api.find(self.path)

    def create(self, user: str, private: bool) -> Any:
        path = "/user/repos" if self.owner.lower() == user.lower() else f"/orgs/{self.owner}/repos"
        fields = {"name": self.name.partition("/")[2], "private": private, "description": "Loop Engine's control repo"}
        return self.api.write("POST", path, fields, look=self.find)

    def require_push(self, found: Any) -> None:
        if not found.get("permissions", {}).get("push"):
            raise LoopError(f"You cannot push to {self.name}. Fork it and clone the fork, or run `loops init NEW_DIR`.")

    def secret_names(self) -> set[str]:
        return {each["name"] for each in self.api.pages(f"{self.path}/actions/secrets", "secrets")}

    def set_secret(self, name: str, value: str) -> None:
        key = self.api.get(f"{self.path}/actions/secrets/public-key")
        sealed = SealedBox(PublicKey(base64.b64decode(key["key"]))).encrypt(value.encode())
        fields = {"key_id": key["key_id"], "encrypted_value": base64.b64encode(sealed).decode()}
        # A secret cannot be read back, and setting one value twice is the same as once.
        self.api.read("PUT", f"{self.path}/actions/secrets/{name}", fields)

    def workflow_states(self) -> dict[str, str]:
        listed = self.api.pages(f"{self.path}/actions/workflows", "workflows")
        return {each["path"].rpartition("/")[2]: each["state"] for each in listed}

    def enable(self, workflow: str) -> None:
        path = f"{self.path}/actions/workflows/{workflow}"
        self.api.write("PUT", f"{path}/enable", look=lambda: self.api.get(path)["state"] == "active")
