"""A release's assets. They come through the API, since a private repo's browser links take no token."""

from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from loop_engine.forge.github.api import Api
from loop_engine.forge.protocol import ForgeError

MOST_BYTES = 2**30
LATEST = "latest"


def download_asset(api: Api, name: str, tag: str, asset: str, into: Path) -> datetime | None:
    releases = f"/repos/{name}/releases"
    release = api.find(f"{releases}/tags/{quote(tag, safe='')}")
    if release is None and tag == LATEST:
        release = api.find(f"{releases}/latest")
    listed = api.pages(f"{releases}/{release['id']}/assets") if release else ()
    # An upload that broke off stays in the list, in another state.
    found = next((each for each in listed if (each["name"], each["state"]) == (asset, "uploaded")), None)
    if found is None:
        return None
    if found["size"] > MOST_BYTES:
        raise ForgeError(f"The asset has over {MOST_BYTES:,} bytes. Publish a smaller extract to check.")
    api.download(f"{releases}/assets/{found['id']}", into, found["size"])
    return datetime.fromisoformat(found["created_at"])  # `updated_at` moves when it is only renamed
