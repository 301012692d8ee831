"""Clone, fetch and push over HTTP."""

import re
from pathlib import Path

from .errors import ApiError
from .identities import authorize, can_see
from .messages import Response

PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")
SETTINGS = (
    f"core.hooksPath={Path(__file__).with_name('hooks')}",
    "receive.hideRefs=refs/pull",
    "receive.autogc=false",
    "uploadpack.allowAnySHA1InWant=true",
    "uploadpack.allowFilter=true",
)


def serve(hub, request):
    name, action = PATH.fullmatch(request.path).groups()
    service = request.query.get("service", action).removeprefix("git-")
    if service not in ("upload-pack", "receive-pack"):
        return _text(403, "Please upgrade your git client.")
    repo, token, pushing = hub.find(name), request.token, service == "receive-pack"
    if refusal := _refusal(request, repo, pushing):
        return refusal
    command = [*(word for each in SETTINGS for word in ("-c", each)), service, "--stateless-rpc"]
    env = {"GIT_PROTOCOL": request.headers.get("Git-Protocol", "")}
    if action == "info/refs":
        line = f"# service=git-{service}\n"
        refs = repo.git.call(*command, "--advertise-refs", ".", **env).stdout
        headers = {"Content-Type": f"application/x-git-{service}-advertisement"}
        return Response(200, f"{len(line) + 4:04x}{line}0000".encode() + refs, headers)
    if pushing:
        env["PROTECTED_REF"] = f"refs/heads/{repo.default_branch}" if repo.rules.active and repo.head else ""
        env["WORKFLOW_REFUSAL"] = "" if token.has("workflows", "write") else token.workflow_refusal("%s")
        env["BROKEN_RULE"] = _broken_rule(repo.rules)
    result = repo.git.call(*command, ".", stdin=request.raw, **env).stdout
    if pushing:
        repo.sync(token)
    return Response(200, result, {"Content-Type": f"application/x-git-{service}-result"})


def _broken_rule(rules):
    if rules.approvals is not None or rules.merge_queue:
        return "Changes must be made through a pull request."
    return "Required status checks are expected." if rules.checks else "Commits must have verified signatures."


def _refusal(request, repo, pushing):
    token, header = request.token, request.headers.get("Authorization", "")
    # Unlike the API, git takes only Basic.
    if header and not (token and header.lower().startswith("basic ")):
        return _text(401, "Invalid username or token.")
    if not (repo and can_see(token, repo)):
        return _text(404 if token else 401, "Repository not found.")
    try:
        if pushing or repo.private:
            authorize(token, repo, "contents", "write" if pushing else "read")
    except ApiError as error:
        if not token:
            return _text(error.status, "No anonymous write access.")
        denied = f"Permission to {repo.full_name}.git denied to {token.login}."
        return _text(error.status, "This repository was archived so it is read-only." if repo.archived else denied)
    return None


def _text(status, message):
    challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'} if status == 401 else {}
    return Response(status, f"{message}\n".encode(), {"Content-Type": "text/plain", **challenge})
