import subprocess
import sys

import pytest
import requests

from rig.tools import ROOT


@pytest.mark.usefixtures("hub")  # which skips when the schemas are missing
def test_it_starts_by_hand_with_a_token_and_a_repo():
    command = [sys.executable, "-m", "rig.github"]
    with subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE, text=True) as process:
        try:
            url, token, _ = (process.stdout.readline().split()[1] for _ in range(3))
            pulls = requests.get(f"{url}/repos/acme/shop/pulls", headers={"Authorization": f"token {token}"}).json()
        finally:
            process.terminate()
    assert ([pull["title"] for pull in pulls], process.returncode) == (["Add a greeting"], 0)
