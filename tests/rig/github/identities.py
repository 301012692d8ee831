"""Tokens and Apps, and what each may do."""

import functools
import secrets
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .errors import ApiError, not_found
from .state import next_id, now

PERMISSIONS = dict.fromkeys(
    ["contents", "pull_requests", "issues", "checks", "statuses", "actions", "workflows", "secrets", "administration"],
    "write",
)
PREFIXES = {"classic": "ghp_", "fine-grained": "github_pat_", "workflow": "ghs_", "installation": "ghs_"}
NEVER_GRANTED = {"fine-grained": {"checks"}, "workflow": {"workflows", "secrets", "administration"}}
RANK = {None: 0, "read": 1, "write": 2, "admin": 3}


def grants(kind, changes):
    if unknown := changes.keys() - PERMISSIONS.keys():
        raise TypeError(f"no such permission: {unknown}")
    never = NEVER_GRANTED.get(kind, ())
    return {name: level for name, level in (PERMISSIONS | changes).items() if level and name not in never}


@dataclass
class Token:
    kind: str
    login: str
    permissions: dict
    repos: list[str] | None = None  # full names; None is all
    owner: str | None = None
    expires_at: datetime | None = None
    value: str = ""
    used: Counter = field(default_factory=Counter)

    def __post_init__(self):
        tail = secrets.token_hex(18)
        if self.kind == "installation":
            tail = (
                f"{next_id()}_eyJ{secrets.token_urlsafe(30)}.{secrets.token_urlsafe(280)}.{secrets.token_urlsafe(64)}"
            )
        self.value = self.value or PREFIXES[self.kind] + tail

    @property
    def personal(self):
        return self.kind in ("classic", "fine-grained")

    @property
    def expired(self):
        return self.expires_at is not None and self.expires_at <= now()

    def expire(self):
        self.expires_at = now()

    def role(self, repo):
        """None where the token reaches no further than an anonymous caller."""
        listed = self.repos is None or any(name in self.repos for name in (repo.full_name, *repo.old_names))
        if not listed or self.owner not in (None, repo.owner):
            return None
        return repo.roles.get(self.login, "admin")

    def has(self, permission, level):
        return permission == "metadata" or RANK[self.permissions.get(permission)] >= RANK[level]

    def refusal(self):
        return ApiError(
            403, f"Resource not accessible by {'personal access token' if self.personal else 'integration'}"
        )

    def workflow_refusal(self, path):
        who, lacks = (
            ("Personal Access Token", "`workflow` scope") if self.personal else ("GitHub App", "`workflows` permission")
        )
        return f"refusing to allow a {who} to create or update workflow `{path}` without {lacks}"


def can_see(token, repo):
    return not repo.private or bool(token and token.role(repo))


def authorize(token, repo, permission, level):
    if not can_see(token, repo):
        raise not_found()
    if token is None:
        if level == "write" or permission == "secrets":
            raise ApiError(401, "Requires authentication")
        return
    needed = "write" if level == "write" or permission == "secrets" else None
    if RANK[token.role(repo)] < RANK[needed] or not token.has(permission, level):
        raise token.refusal()
    if level == "write" and repo.archived:
        raise ApiError(403, "Repository was archived so is read-only.")


@functools.cache
def _key(slug):
    """Made once, because it is slow."""
    return rsa.generate_private_key(65537, 2048)


@dataclass
class Installation:
    owner: str
    repos: list[str] | None = None
    id: int = field(default_factory=next_id)


@dataclass
class App:
    slug: str
    permissions: dict
    installations: list[Installation] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    manifest_code: str | None = field(default_factory=lambda: secrets.token_hex(10))
    id: int = field(default_factory=next_id)

    @property
    def login(self):
        return f"{self.slug}[bot]"

    @property
    def client_id(self):
        return f"Iv23li{self.id}"

    @property
    def pem(self):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        return _key(self.slug).private_bytes(*form).decode()

    def install(self, owner, repos=None):
        self.installations.append(Installation(owner, repos))
        return self.installations[-1]

    def expire_tokens(self):
        for token in self.tokens:
            token.expire()

    def signed(self, text):
        try:
            claims = jwt.decode(text, _key(self.slug).public_key(), ["RS256"], {"require": ["exp", "iat", "iss"]})
        except jwt.PyJWTError:
            return False
        return str(claims["iss"]) in (str(self.id), self.client_id) and claims["exp"] <= time.time() + 600
