import subprocess

import pytest
import requests
from github import Auth, Github

from rig.github import StandIn
from rig.github.bare import GIT_ENV


@pytest.fixture
def hub(tmp_path):
    with StandIn(tmp_path) as hub:
        yield hub


@pytest.fixture
def shop(hub):
    return hub.add_repo("acme/shop", {"a.txt": "one\n"})


@pytest.fixture
def client(hub):
    def connect(token=hub.token, auth=None):
        pace = {"seconds_between_requests": 0, "seconds_between_writes": 0, "retry": None}
        return Github(base_url=hub.url, auth=auth or Auth.Token(token.value), **pace)

    return connect


@pytest.fixture
def api(client, shop):
    return client().get_repo(shop.full_name)


@pytest.fixture
def http(hub):
    def send(method, path, body=None, token=hub.token):
        headers = {"Authorization": f"Bearer {token.value}"} if token else {}
        return requests.request(method, hub.url + path, json=body, headers=headers, allow_redirects=False, timeout=20)

    return send


@pytest.fixture
def git(tmp_path):
    (tmp_path / "clone").mkdir()

    def run(*args):
        command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *args]
        env = GIT_ENV | {"GIT_TERMINAL_PROMPT": "0"}
        return subprocess.run(command, cwd=tmp_path / "clone", env=env, capture_output=True, text=True)

    return run
