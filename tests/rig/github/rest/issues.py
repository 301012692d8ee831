"""Issues, and the labels and comments that pull requests share with them."""

from ..errors import ApiError, found, invalid
from ..state import Comment, Pull
from .routing import route

LONGEST_BODY = 65536


def edit(issue, body):
    check_length(body)
    for key in body.keys() & {"title", "body", "state_reason", "assignees"}:
        setattr(issue, key, body[key])
    if "labels" in body:
        issue.labels = _names(body)
    if body.get("state") == "closed" and issue.state == "open":
        issue.close()
    elif body.get("state") == "open":
        issue.state, issue.closed_at = "open", None


def check_length(body):
    if len(body.get("body") or "") > LONGEST_BODY:
        raise invalid("Issue", f"body is too long (maximum is {LONGEST_BODY} characters)")


def in_state(call, issues):
    """Newest first, unless asked otherwise."""
    state = call.query.get("state", "open")
    kept = (issue for issue in issues if state in ("all", issue.state))
    return sorted(kept, key=lambda issue: issue.number, reverse=call.query.get("direction") != "asc")


def _names(body):
    return [label if isinstance(label, str) else label["name"] for label in body.get("labels", ())]


def _everything(call):
    return call.repo.issues | call.repo.pulls


def _issue(call, number):
    issue = found(_everything(call).get(int(number)))
    call.need("pull_requests" if isinstance(issue, Pull) else "issues")
    return issue


def _comment(call, number):
    pairs = ((issue, each) for issue in _everything(call).values() for each in issue.comments if each.id == int(number))
    issue, comment = found(next(pairs, None))
    return _issue(call, issue.number), comment


@route("GET ~/issues", "issues")
def issues(call):
    labels = set(filter(None, call.query.get("labels", "").split(",")))
    kept = [
        issue
        for issue in in_state(call, _everything(call).values())  # pull requests too, as on GitHub
        if labels <= set(issue.labels) and call.query.get("creator", issue.author) == issue.author
    ]
    return call.page(kept, call.shape.issue)


@route("POST ~/issues", "issues", 201)
def create(call):
    check_length(call.body)
    issue = call.repo.open_issue(call.body["title"], author=call.token.login)
    edit(issue, call.body)
    return call.shape.issue(issue)


@route("GET ~/issues/comments/{comment_id}")
def get_comment(call, number):
    return call.shape.comment(*_comment(call, number))


@route("PATCH ~/issues/comments/{comment_id}")
def update_comment(call, number):
    issue, comment = _comment(call, number)
    check_length(call.body)
    comment.body = call.body["body"]
    return call.shape.comment(issue, comment)


@route("GET ~/issues/{issue_number}")
def get(call, number):
    return call.shape.issue(_issue(call, number))


@route("PATCH ~/issues/{issue_number}")
def update(call, number):
    edit(issue := _issue(call, number), call.body)
    return call.shape.issue(issue)


@route("GET ~/issues/{issue_number}/comments")
def comments(call, number):
    issue = _issue(call, number)
    return call.page(issue.comments, lambda comment: call.shape.comment(issue, comment))


@route("POST ~/issues/{issue_number}/comments", status=201)
def add_comment(call, number):
    issue = _issue(call, number)
    check_length(call.body)
    issue.comments.append(Comment(call.body["body"], call.token.login))
    return call.shape.comment(issue, issue.comments[-1])


@route("GET ~/issues/{issue_number}/labels")
def labels(call, number):
    return call.page(call.shape.labels(_issue(call, number)), dict)


@route("POST ~/issues/{issue_number}/labels")
def add_labels(call, number):
    issue = _issue(call, number)
    issue.labels = list(dict.fromkeys([*issue.labels, *_names(call.body)]))
    return call.shape.labels(issue)


@route("DELETE ~/issues/{issue_number}/labels/{name}")
def remove_label(call, number, name):
    issue = _issue(call, number)
    if name not in issue.labels:
        raise ApiError(404, "Label does not exist")
    issue.labels.remove(name)
    return call.shape.labels(issue)
