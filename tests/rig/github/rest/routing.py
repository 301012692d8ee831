"""From a request to its handler, with the permission and schema checks around it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote, urlencode

from .. import openapi
from ..errors import ApiError, found, not_found
from ..identities import authorize, can_see
from ..messages import Response
from ..shapes import Shapes

ROUTES = []
SPANS_SLASHES = {"path": ".*", "ref": ".+(?<!/statuses)(?<!/pulls)", "branch": ".+"}


@dataclass
class Route:
    method: str
    template: str
    pattern: re.Pattern
    permission: str | None
    status: int
    handler: Callable


def route(line, permission="metadata", status=200):
    """`line` is a method and a path as GitHub's schema spells it, with ~ for the repo. The first match wins."""
    method, template = line.replace("~", "/repos/{owner}/{repo}").split()
    pattern = re.sub(r"{(\w+)}", lambda match: f"(?P<{match[1]}>{SPANS_SLASHES.get(match[1], '[^/]+')})", template)

    def register(handler):
        ROUTES.append(Route(method, template, re.compile(pattern), permission, status, handler))
        return handler

    return register


def operations():
    return openapi.load(tuple((each.method, each.template) for each in ROUTES))


class Call:
    """What a handler gets, before the rest of its path's parameters."""

    def __init__(self, hub, request, app):
        self.hub, self.request, self.app = hub, request, app
        self.token, self.query, self.body = request.token, request.query, request.body or {}
        self.repo, self.headers = None, {}

    @property
    def shape(self):
        return Shapes(self.hub, self.token, self.repo)

    def need(self, permission):
        level = "read" if self.request.method == "GET" else "write"
        self.headers["X-Accepted-GitHub-Permissions"] = f"{permission}={level}"
        authorize(self.token, self.repo, permission, level)

    def commit(self, ref):
        if sha := self.repo.git.resolve(ref):
            return sha
        raise ApiError(422, f"No commit found for SHA: {ref}")

    def page(self, items, shape, key=None):
        size, number = min(100, int(self.query.get("per_page", 30))), int(self.query.get("page", 1))
        last = math.ceil(len(items) / size)
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        if pages:
            url = self.hub.url + self.request.path
            links = (f'<{url}?{urlencode(self.query | {"page": n})}>; rel="{rel}"' for rel, n in pages.items())
            self.headers["Link"] = ", ".join(links)
        shaped = [shape(item) for item in items[(number - 1) * size : number * size]]
        return {"total_count": len(items), key: shaped} if key else shaped


def serve(hub, request, app):
    def report(problems):
        hub.violations += [f"{request.method} {request.path}: {problem}" for problem in problems]

    path = _by_name(hub, request.path)
    route = next((each for each in ROUTES if each.method == request.method and each.pattern.fullmatch(path)), None)
    if route is None:
        report(["the stand-in has no such endpoint"])
        return Response(404, not_found().body)
    operation = hub.operations[route.method, route.template]
    if isinstance(request.body, list) and path.endswith("/labels"):
        request.body = {"labels": request.body}  # what PyGithub sends; the schema allows it in prose only
    if problems := operation.request_problems(request.query, request.body):
        report(problems)
        return Response(422, ApiError(422, f"Invalid request.\n\n{problems[0]}").body)
    call = Call(hub, request, app)
    try:
        answer = _handle(call, route, path)
    except ApiError as error:
        answer = Response(error.status, error.body)
    response = answer if isinstance(answer, Response) else Response(route.status, answer)
    body = operation.complete(response.status, response.body)
    report(f"response {problem}" for problem in operation.response_problems(response.status, body))
    return Response(response.status, body, call.headers | response.headers)


def _by_name(hub, path):
    match = re.fullmatch(r"/repositories/(\d+)(.*)", path)
    repo = match and next((repo for repo in hub.repos.values() if repo.id == int(match[1])), None)
    return f"/repos/{repo.full_name}{match[2]}" if repo else path


def _handle(call, route, path):
    given = {name: unquote(text) for name, text in route.pattern.fullmatch(path).groupdict().items()}
    if "repo" in given:
        name = f"{given.pop('owner')}/{given.pop('repo')}"
        call.repo = repo = found(call.hub.find(name))
        if name.lower() != repo.full_name.lower() and (call.app or can_see(call.token, repo)):
            return _redirect(call, path.removeprefix(f"/repos/{name}"))
        if route.permission:
            if call.app:
                raise ApiError(401, "Bad credentials")
            call.need(route.permission)
    return route.handler(call, *given.values())


def _redirect(call, tail):
    url = f"{call.hub.url}/repositories/{call.repo.id}{tail}" + (f"?{urlencode(call.query)}" if call.query else "")
    status = 301 if call.request.method == "GET" else 307
    return Response(status, {"message": "Moved Permanently", "url": url}, {"Location": url})
