"""A repo, its files, refs and rules."""

import base64

from ..errors import ApiError, found
from ..merging import rules_for
from .routing import route


@route("GET ~")
def repository(call):
    return call.shape.repository(call.repo)


@route("GET ~/contents/{path}", "contents")
def contents(call, path):
    git, path = call.repo.git, path.strip("/")
    if not call.repo.branches:
        raise ApiError(404, "This repository is empty.")
    ref = call.query.get("ref", call.repo.default_branch)
    if not (sha := git.resolve(ref)):
        raise ApiError(404, f"No commit found for the ref {ref}")

    def entry(kind, oid, path):
        links = call.shape.links(f"contents/{path}?ref={ref}", f"blob/{ref}/{path}")
        return {
            "type": "dir" if kind == "tree" else "file",
            "sha": oid,
            "path": path,
            "name": path.split("/")[-1],
            **links,
        }

    kind, oid, _ = found(next(iter(git.entries(sha, path)), None)) if path else ("tree", None, None)
    if kind == "tree":
        return [entry(*each) for each in git.entries(sha, f"{path or '.'}/")]
    data = git.call("cat-file", "blob", oid).stdout
    encoding, content = ("none", "") if len(data) > 2**20 else ("base64", base64.encodebytes(data).decode())
    return entry(kind, oid, path) | {"size": len(data), "encoding": encoding, "content": content}


@route("GET ~/git/ref/{ref}", "contents")
def get_ref(call, ref):
    if not call.repo.branches:
        raise ApiError(409, "Git Repository is empty.")
    target = {"type": "commit", "sha": found(call.repo.git.refs.get(f"refs/{ref}"))}
    return {"ref": f"refs/{ref}", "object": target, **call.shape.links(f"git/refs/{ref}", "")}


@route("DELETE ~/git/refs/{ref}", "contents", 204)
def delete_ref(call, ref):
    if f"refs/{ref}" not in call.repo.git.refs:
        raise ApiError(422, "Reference does not exist")
    if ref == f"heads/{call.repo.default_branch}":
        raise ApiError(422, "Cannot delete the default branch")
    call.repo.git.run("update-ref", "-d", f"refs/{ref}")
    call.repo.sync(call.token)


@route("GET ~/branches/{branch}/protection", "administration")
def classic_protection(call, _):
    raise ApiError(404, "Branch not protected")


@route("GET ~/branches/{branch}", "contents")
def branch(call, name):
    if name not in call.repo.branches:
        raise ApiError(404, "Branch not found")
    (commit,) = call.repo.git.log("-1", call.repo.branches[name])
    return {"name": name, "commit": call.shape.commit(commit), "protected": rules_for(call.repo, name).active}


@route("GET ~/commits/{ref}", "contents")
def commit(call, ref):
    return call.shape.commit(call.repo.git.log("-1", call.commit(ref))[0])


@route("GET ~/rules/branches/{branch}")
def branch_rules(call, name):
    rules, active = rules_for(call.repo, name), {}
    if rules.approvals is not None:
        active["pull_request"] = {
            "required_approving_review_count": rules.approvals,
            "dismiss_stale_reviews_on_push": rules.dismiss_stale_reviews,
            "allowed_merge_methods": list(rules.merge_methods),
        }
    if rules.checks:
        active["required_status_checks"] = {
            "required_status_checks": [{"context": context} for context in rules.checks],
            "strict_required_status_checks_policy": rules.strict,
        }
    if rules.merge_queue:
        active["merge_queue"] = {"merge_method": "SQUASH", "check_response_timeout_minutes": 60}
    if rules.signatures:
        active["required_signatures"] = {}
    source = {"ruleset_id": 1, "ruleset_source_type": "Repository", "ruleset_source": call.repo.full_name}
    return call.page(list(active), lambda kind: {"type": kind, "parameters": active[kind], **source})
