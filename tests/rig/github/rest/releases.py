"""Releases and their assets. Tests arrange them with `publish`."""

import uuid
import weakref
from dataclasses import dataclass, field
from datetime import datetime

from ..errors import found
from ..messages import Response
from ..shapes import stamp
from ..state import next_id
from .routing import route

_RELEASES = weakref.WeakKeyDictionary()  # by repo, then by tag


@dataclass
class Asset:
    name: str
    content: bytes
    at: datetime
    size: int
    state: str = "uploaded"
    id: int = field(default_factory=next_id)


@dataclass
class Release:
    tag: str
    assets: dict[str, Asset] = field(default_factory=dict)
    id: int = field(default_factory=next_id)


def publish(repo, tag, name, content, at):
    """As `gh release upload --clobber` does."""
    release = _RELEASES.setdefault(repo, {}).setdefault(tag, Release(tag))
    release.assets[name] = Asset(name, content, at, len(content))
    return release.assets[name]


def _releases(call):
    return list(_RELEASES.get(call.repo, {}).values())


def _release(release):
    return {"id": found(release).id, "tag_name": release.tag}


def _asset(asset):
    times = dict.fromkeys(("created_at", "updated_at"), stamp(asset.at))
    return {"id": asset.id, "name": asset.name, "size": asset.size, "state": asset.state, **times}


@route("GET ~/releases/tags/{tag}", "contents")
def by_tag(call, tag):
    return _release(next((each for each in _releases(call) if each.tag == tag), None))


@route("GET ~/releases/latest", "contents")
def latest(call):
    return _release(next(reversed(_releases(call)), None))


@route("GET ~/releases/assets/{asset_id}", "contents")
def get_asset(call, number):
    every = (asset for release in _releases(call) for asset in release.assets.values())
    asset = found(next((each for each in every if str(each.id) == number), None))
    if call.request.headers.get("Accept") != "application/octet-stream":
        return _asset(asset)
    path = f"/_downloads/{uuid.uuid4()}"
    call.hub.downloads[path] = asset.content
    return Response(302, None, {"Location": call.hub.url + path})


@route("GET ~/releases/{release_id}/assets", "contents")
def assets(call, number):
    release = found(next((each for each in _releases(call) if str(each.id) == number), None))
    return call.page(list(release.assets.values()), _asset)
