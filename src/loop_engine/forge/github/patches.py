"""A patch that waits for approval, shown as an issue in the target."""

import base64
import hashlib
import re
import zlib
from typing import Any

from loop_engine.forge.github.api import MAX_BODY, Api
from loop_engine.forge.protocol import ForgeError
from loop_engine.model.markdown import fenced

_TITLE = "Approve? "


def _body(patch: bytes) -> str:
    digest, shown = hashlib.sha256(patch).hexdigest(), fenced(patch.decode(errors="replace"))
    # Markdown does not keep bytes, so an exact copy goes along.
    exact = base64.b64encode(zlib.compress(patch, 9)).decode()
    how = f"To push exactly this, run `loops approve {digest[:12]}`."
    if len(shown) + len(exact) > MAX_BODY:
        exact, shown = "", fenced(patch.decode(errors="replace")[: MAX_BODY // 2])
        how = "It is too large to show whole, so it cannot be approved. This is its start."
    marker = f"<!-- loop-engine: patch {digest} {exact} -->"
    return f"{marker}\nThis patch edits `.github/`, so it was not pushed. {how}\n\n{shown}"


def show(api: Api, name: str, title: str, patch: bytes) -> str:
    path, body = f"/repos/{name}/issues", _body(patch)

    def look() -> Any:
        return next((each for each in api.pages(path) if _same(each.get("body"), body)), None)

    return str((look() or api.write("POST", path, {"title": f"{_TITLE}{title}", "body": body}, look=look))["html_url"])


def read(api: Api, name: str, url: str) -> tuple[str, bytes]:
    issue = api.get(f"/repos/{name}/issues/{url.rpartition('/')[2]}")
    exact = re.match(r"<!-- loop-engine: patch \w+ (\S+) -->", issue.get("body") or "")
    try:
        patch = zlib.decompress(base64.b64decode(exact[1])) if exact else None
    except (ValueError, zlib.error):
        patch = None
    # What the owner read has to be what gets pushed.
    if patch is None or not _same(issue["body"], _body(patch)):
        raise ForgeError(f"{url} has been edited or is cut short, so it cannot be approved. Apply it by hand.")
    return issue["title"].removeprefix(_TITLE), patch


def _same(stored: str | None, written: str) -> bool:
    return (stored or "").splitlines() == written.splitlines()
