"""The dataset source, and what it asks of GitHub."""

from datetime import UTC, datetime

import pytest

from loop_engine.forge.github import releases
from loop_engine.forge.github.api import Api
from loop_engine.forge.github.forge import GitHubForge
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import TokenLogin
from loop_engine.forge.protocol import ForgeError
from loop_engine.model.config import Repo
from rig.github.rest.releases import publish

MONDAY = datetime(2026, 10, 19, 4, tzinfo=UTC)
RIVALS = Repo("acme", "rivals")


def test_an_asset_comes_whole_or_not_at_all_and_storage_never_sees_the_token(hub, tmp_path):
    repo, into = hub.add_repo("acme/rivals", private=True), tmp_path / "download"
    forge = GitHubForge(Api(Host.of({"GITHUB_API_URL": hub.url}), TokenLogin(hub.token.value)), [RIVALS], tmp_path)
    assert forge.download_asset(RIVALS, "latest", "a.db", into) is None
    asset = publish(repo, "data/v1", "a.db", b"12345", MONDAY)
    assert forge.download_asset(RIVALS, "data/v1", "b.db", into) is None
    hub.faults.fail("GET", "/_downloads/*", 503)
    for tag in ("data/v1", "latest"):
        assert (forge.download_asset(RIVALS, tag, "a.db", into), into.read_bytes()) == (MONDAY, b"12345")
    stored = [each for each in hub.requests if each.path.startswith("/_downloads/")]
    assert ["Authorization" in each.headers for each in stored] == [False] * 3
    for asset.size, words in ((4, "another size"), (6, "another size"), (releases.MOST_BYTES + 1, "smaller extract")):
        with pytest.raises(ForgeError, match=words):
            forge.download_asset(RIVALS, "data/v1", "a.db", into)
        assert not into.exists()
    asset.state = "open"
    assert forge.download_asset(RIVALS, "data/v1", "a.db", into) is None
    assert forge.workflow_runs(RIVALS, "absent.yml", 5) == []
