"""Users, organisations, their lists of repos, and Apps."""

from datetime import timedelta

from ..errors import ApiError, found, invalid, not_found
from ..identities import PERMISSIONS, RANK, can_see
from ..shapes import stamp
from ..state import now
from .routing import route


def _token(call):
    if not call.token:
        raise ApiError(401, "Requires authentication")
    return call.token


def _person(call):
    if not _token(call).personal:
        raise call.token.refusal()
    return call.token.login


def _app(call):
    if not call.app:
        raise ApiError(401, "A JSON web token could not be decoded")
    return call.app


def _organisation(call, login):
    if login in call.hub.users:
        raise not_found()
    return login


def _repos(call, keep, key=None):
    repos = [repo for _, repo in sorted(call.hub.repos.items()) if keep(repo)]
    if (wanted := call.query.get("visibility") or call.query.get("type")) in ("public", "private"):
        repos = [repo for repo in repos if repo.private == (wanted == "private")]
    return call.page(repos, call.shape.repository, key)


@route("GET /user")
def me(call):
    return call.shape.user(_person(call))


@route("GET /users/{username}")
def user(call, login):
    return call.shape.user(login)


@route("GET /orgs/{org}")
def organisation(call, login):
    return call.shape.user(_organisation(call, login)) | {"type": "Organization", "url": f"{call.hub.url}/orgs/{login}"}


@route("GET /user/repos")
def my_repos(call):
    login = _person(call)
    own_only = "owner" in (call.query.get("affiliation"), call.query.get("type"))
    return _repos(call, lambda repo: call.token.role(repo) and (repo.owner == login or not own_only))


@route("GET /users/{username}/repos")
def user_repos(call, login):
    return _repos(call, lambda repo: repo.owner == login and not repo.private)  # even for the owner


@route("GET /orgs/{org}/repos")
def organisation_repos(call, login):
    _organisation(call, login)
    return _repos(call, lambda repo: repo.owner == login and can_see(call.token, repo))


@route("POST /user/repos", status=201)
def create_my_repo(call):
    return _create(call, _person(call))


@route("POST /orgs/{org}/repos", status=201)
def create_organisation_repo(call, login):
    return _create(call, _organisation(call, login))


def _create(call, owner):
    token, body = _token(call), call.body
    if not token.has("administration", "write") or token.owner not in (None, owner):
        raise token.refusal()
    name = f"{owner}/{body['name']}"
    if name.lower() in call.hub.repos:
        raise invalid("Repository", "name already exists on this account")
    private = body.get("private", body.get("visibility") == "private")
    repo = call.hub.add_repo(
        name, None if body.get("auto_init") else {}, private=private, description=body.get("description")
    )
    if token.repos is not None:
        token.repos = [*token.repos, name]
    return call.shape.repository(repo)


def _app_shape(call, app):
    links = {"html_url": f"{call.hub.url}/apps/{app.slug}"}
    return call.shape.app(app.slug, id=app.id, client_id=app.client_id, permissions=app.permissions, **links)


def _installation_shape(call, installation):
    return {
        "id": installation.id,
        "app_id": call.app.id,
        "app_slug": call.app.slug,
        "account": call.shape.user(installation.owner),
        "target_type": call.hub.account_type(installation.owner),
        "repository_selection": "all" if installation.repos is None else "selected",
        "permissions": call.app.permissions | {"metadata": "read"},
    }


@route("GET /app")
def app(call):
    return _app_shape(call, _app(call))


@route("POST /app-manifests/{code}/conversions", status=201)
def convert_manifest(call, code):
    app = found(next((app for app in call.hub.apps if app.manifest_code == code), None))
    app.manifest_code = None
    return _app_shape(call, app) | {"pem": app.pem, "client_secret": "unused"}


@route("GET /app/installations")
def installations(call):
    return call.page(_app(call).installations, lambda each: _installation_shape(call, each))


@route("GET /orgs/{org}/installation")
@route("GET /users/{username}/installation")
def owner_installation(call, owner):
    return _installation_shape(call, found(next((i for i in _app(call).installations if i.owner == owner), None)))


@route("GET ~/installation", permission=None)
def repo_installation(call):
    ours = (each for each in _app(call).installations if each.owner == call.repo.owner)
    covering = (each for each in ours if each.repos is None or call.repo.full_name in each.repos)
    return _installation_shape(call, found(next(covering, None)))


@route("POST /app/installations/{installation_id}/access_tokens", status=201)
def mint(call, number):
    app = _app(call)
    installation = found(next((each for each in app.installations if str(each.id) == number), None))
    wanted = {k: v for k, v in (call.body.get("permissions") or app.permissions).items() if k != "metadata"}
    if any(RANK[level] > RANK[app.permissions.get(name)] for name, level in wanted.items()):
        raise ApiError(422, "The permissions requested are not granted to this installation.")
    repos = [f"{installation.owner}/{name}" for name in call.body.get("repositories", ())]
    repos += [repo.full_name for repo in call.hub.repos.values() if repo.id in call.body.get("repository_ids", ())]
    if any(not call.hub.find(name) or name not in (installation.repos or repos) for name in repos):
        raise ApiError(422, "There is at least one repository that does not exist or is not accessible.")
    token = call.hub.add_token(
        "installation",
        login=app.login,
        owner=installation.owner,
        repos=repos or installation.repos,
        expires_at=now() + timedelta(hours=1),
        **dict.fromkeys(PERMISSIONS) | wanted,
    )
    app.tokens.append(token)
    return {
        "token": token.value,
        "expires_at": stamp(token.expires_at),
        "permissions": wanted | {"metadata": "read"},
        "repository_selection": "all" if token.repos is None else "selected",
    }


@route("GET /installation/repositories")
def installation_repos(call):
    if _token(call).personal:
        raise ApiError(403, "You must authenticate with an installation access token.")
    return _repos(call, call.token.role, "repositories")


@route("DELETE /installation/token", status=204)
def revoke(call):
    _token(call).expire()
