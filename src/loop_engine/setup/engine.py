"""Where the engine comes from: the control repo itself, or a pinned commit."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from loop_engine.git import Git
from loop_engine.model.config import Engine
from loop_engine.run.instructions import SHIPPED
from loop_engine.store.files import Files

SCHEMAS_IN_ENGINE, SCHEMAS_IN_CONTROL = "src/loop_engine/schemas/", "schemas/"


def is_fork(files: Files) -> bool:
    return files.read("src/loop_engine/__init__.py") is not None


def public_url(url: str) -> str:
    """A runner has no SSH key, and a password in a URL must not be committed."""
    if ssh := re.fullmatch(r"ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)", url) or re.fullmatch(r"[^@/]+@(.+?):(.+)", url):
        return f"https://{ssh[1]}/{ssh[2]}"
    return re.sub(r"(?<=://)[^/]+@", "", url)


def running_engine() -> Engine | None:
    """The clone that this code runs from, or the commit or the clone that pip installed."""
    if engine := _of_clone(SHIPPED):
        return engine
    try:
        origin = json.loads(metadata.distribution("loop-engine").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    if "vcs_info" in origin:
        return Engine(public_url(origin["url"]), origin["vcs_info"]["commit_id"])
    return _of_clone(Path(unquote(urlsplit(origin["url"]).path))) if "dir_info" in origin else None


def _of_clone(folder: Path) -> Engine | None:
    clone = Git(folder)
    if not (folder / ".git").exists() or (commit := clone.commit_at("HEAD")) is None:
        return None
    return Engine(public_url(clone.optional("remote", "get-url", "origin") or str(folder)), commit)
