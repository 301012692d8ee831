"""Pull requests."""

import uuid

from .. import merging
from ..errors import ApiError, found, invalid
from ..messages import Response
from .issues import check_length, edit, in_state
from .routing import route


def _pull(call, number):
    return found(call.repo.pulls.get(int(number)))


def _label(call, pull):
    return f"{pull.author if pull.fork else call.repo.owner}:{pull.branch}"


@route("GET ~/pulls", "pull_requests")
def pulls(call):
    head = call.query.get("head", "")
    kept = [
        pull
        for pull in in_state(call, call.repo.pulls.values())
        # GitHub ignores a `head` with no owner in it.
        if (":" not in head or head == _label(call, pull)) and call.query.get("base", pull.base) == pull.base
    ]
    return call.page(kept, call.shape.pull)


@route("POST ~/pulls", "pull_requests", 201)
def create(call):
    repo, body = call.repo, call.body
    branch, base = body["head"].removeprefix(f"{repo.owner}:"), body["base"]
    for field, fine in {
        "head": branch in repo.branches,
        "base": base in repo.branches,
        "title": body.get("title"),
    }.items():
        if not fine:
            raise ApiError(
                422, "Validation Failed", errors=[{"resource": "PullRequest", "field": field, "code": "invalid"}]
            )
    if any((pull.branch, pull.base, pull.fork) == (branch, base, False) for pull in repo.open_pulls):
        raise invalid("PullRequest", f"A pull request already exists for {repo.owner}:{branch}.")
    if repo.git.contains(repo.branches[base], repo.branches[branch]):
        raise invalid("PullRequest", f"No commits between {base} and {branch}")
    check_length(body)
    fields = {key: body[key] for key in body.keys() & {"title", "body", "draft", "base"}}
    return call.shape.full_pull(repo.open_pull(branch, author=call.token.login, token=call.token, **fields))


@route("GET ~/pulls/{pull_number}", "pull_requests")
def get(call, number):
    return call.shape.full_pull(_pull(call, number))


@route("PATCH ~/pulls/{pull_number}", "pull_requests")
def update(call, number):
    pull = _pull(call, number)
    if call.body.get("state") == "open" and (pull.merged or not (pull.fork or pull.branch in call.repo.branches)):
        raise invalid("PullRequest", "state cannot be changed. It was merged, or its branch has been deleted.")
    edit(pull, call.body)
    pull.base = call.body.get("base", pull.base)
    call.repo.sync(call.token)
    return call.shape.full_pull(pull)


@route("GET ~/pulls/{pull_number}/commits", "pull_requests")
def commits(call, number):
    return call.page(merging.commits(call.repo, _pull(call, number))[:250], call.shape.commit)


@route("GET ~/pulls/{pull_number}/files", "pull_requests")
def files(call, number):
    return call.page(call.shape.files(_pull(call, number))[:3000], dict)


@route("GET ~/pulls/{pull_number}/reviews", "pull_requests")
def reviews(call, number):
    def shape(review):
        return {"id": review.id, "user": call.shape.user(review.author), "state": review.state, "commit_id": review.sha}

    return call.page(_pull(call, number).reviews, shape)


@route("GET ~/pulls/{pull_number}/requested_reviewers", "pull_requests")
def requested_reviewers(call, number):
    return {"users": [call.shape.user(login) for login in _pull(call, number).requested_reviewers]}


@route("POST ~/pulls/{pull_number}/requested_reviewers", "pull_requests", 201)
def request_reviewers(call, number):
    pull, logins = _pull(call, number), call.body.get("reviewers", [])
    if pull.author in logins:
        raise ApiError(422, "Review cannot be requested from pull request author.")
    pull.requested_reviewers = list(dict.fromkeys([*pull.requested_reviewers, *logins]))
    return call.shape.pull(pull)


@route("PUT ~/pulls/{pull_number}/update-branch", "pull_requests", 202)
def update_branch(call, number):
    call.need("contents")
    pull, git = _pull(call, number), call.repo.git
    if call.body.get("expected_head_sha", pull.head) != pull.head:
        raise ApiError(422, "expected head sha didn't match current head ref.")
    if pull.state != "open" or git.contains(pull.head, pull.base_sha):
        raise ApiError(422, "There are no new commits on the base branch.")
    if not (tree := git.merged_tree(pull.head, pull.base_sha)):
        raise ApiError(422, "merge conflict between base and head")
    message = f"Merge branch '{pull.base}' into {pull.branch}"
    sha = git.commit_tree(tree, [pull.head, pull.base_sha], message, call.token.login)
    call.repo.verified.add(sha)
    git.set_ref(pull.source_ref, sha)
    call.repo.sync(call.token)
    return {"message": "Updating pull request branch.", "url": call.shape.links(f"pulls/{number}", "")["url"]}


@route("GET ~/pulls/{pull_number}/merge", "pull_requests", 204)
def is_merged(call, number):
    found(_pull(call, number).merge_sha)


def _merge(call, pull):
    method, title, message = (
        call.body.get("merge_method", "merge"),
        *map(call.body.get, ("commit_title", "commit_message")),
    )
    merging.check(call.repo, pull, call.token, call.body.get("sha"), method)
    return merging.land(call.repo, pull, method, call.token.login, title, message, call.token)


@route("PUT ~/pulls/{pull_number}/merge", "contents")
def merge(call, number):
    return {"sha": _merge(call, _pull(call, number)), "merged": True, "message": "Pull Request successfully merged"}


def _result(status, message, **details):
    return {"status": status, "details": {"message": message, **details}}


@route("PUT ~/pulls/{pull_number}/merge-async", "contents")
def merge_async(call, number):
    pull, action = _pull(call, number), call.body.get("merge_action", "default")
    if pull.merged:
        return _result("merged", "Pull request is already merged.", sha=pull.merge_sha)
    if pull.state != "open" or pull.draft:
        return Response(400, _result("failed", "Pull request is closed or still a draft."))
    if pull.queued:
        return _result("enqueued", "Pull request is already in the merge queue.")
    key, method = str(uuid.uuid4()), call.body.get("merge_method", "merge")
    asked = {"merge_method": method, "merge_action": action, "expected_head_sha": call.body.get("sha", pull.head)}
    try:
        call.repo.merge_requests[key] = _merge_or_enqueue(call, pull, action)
    except ApiError as error:
        call.repo.merge_requests[key] = _result("failed", str(error))
    return Response(202, _result("pending", "Merge request is in progress.", uuid=key, bypass_rules=False, **asked))


def _merge_or_enqueue(call, pull, action):
    has_queue = merging.rules_for(call.repo, pull.base).merge_queue
    if action == "direct_merge" or (action == "default" and not has_queue):
        return _result("merged", "Pull request was merged.", sha=_merge(call, pull))
    if not has_queue:
        return _result("failed", "The base branch has no merge queue.")
    merging.check(call.repo, pull, call.token, call.body.get("sha"), None)
    pull.queued = True
    return _result("enqueued", "Pull request is in the merge queue.")


@route("GET ~/pulls/{pull_number}/merge-async/{uuid}", "contents")
def merge_result(call, _, key):
    return found(call.repo.merge_requests.get(key))
