"""The stub of actions/checkout."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

ENV = os.environ
INPUTS = json.loads(ENV["INPUTS"])


def git(*args):
    return subprocess.run(["git", *args], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def enter_empty_folder():
    workspace = Path(ENV["GITHUB_WORKSPACE"]).resolve()
    folder = (workspace / INPUTS["path"]).resolve()
    if not folder.is_relative_to(workspace):
        sys.exit(f"::error::Repository path '{folder}' is not under '{workspace}'")
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    os.chdir(folder)


def sign_in():
    if not INPUTS["token"]:
        sys.exit("::error::Input required and not supplied: token")
    basic = base64.b64encode(f"x-access-token:{INPUTS['token']}".encode()).decode()
    file = Path(ENV["RUNNER_TEMP"], f"git-credentials-{uuid.uuid4()}.config")
    git("config", "--file", file, f"http.{ENV['GITHUB_SERVER_URL']}/.extraheader", f"AUTHORIZATION: basic {basic}")
    git("config", "include.path", file)
    return file


def wanted():
    """(what to fetch, the branch to put it on)"""
    ref = INPUTS["ref"].removeprefix("refs/heads/")
    if not ref and INPUTS["repository"] == ENV["GITHUB_REPOSITORY"]:
        return ENV["GITHUB_SHA"], ENV["GITHUB_REF_NAME"]  # the trigger's commit, however old
    ref = ref or re.search(r"refs/heads/(\S+)", git("ls-remote", "--symref", "origin", "HEAD"))[1]
    return ref, ref if git("ls-remote", "origin", f"refs/heads/{ref}") else None


enter_empty_folder()
git("init", "-q", "-b", "master")
git("remote", "add", "origin", f"{ENV['GITHUB_SERVER_URL']}/{INPUTS['repository']}")
credentials = sign_in()
source, branch = wanted()
sparse = INPUTS["sparse-checkout"].split()
fetch = ["fetch", "-q", "--no-tags"]
if omit := INPUTS["filter"] or (sparse and "blob:none"):
    fetch.append(f"--filter={omit}")
if INPUTS["fetch-depth"] == "0":
    git(*fetch, "--tags", "origin")
else:
    fetch.append(f"--depth={INPUTS['fetch-depth']}")
git(*fetch, "origin", f"+{source}:refs/remotes/origin/{branch}" if branch else source)
if sparse:
    git("sparse-checkout", "set", "--cone" if INPUTS["sparse-checkout-cone-mode"] == "true" else "--no-cone", *sparse)
git("checkout", "-q", *(["-B", branch, f"refs/remotes/origin/{branch}"] if branch else ["FETCH_HEAD"]))
if INPUTS["persist-credentials"] != "true":
    git("config", "--unset", "include.path")
    credentials.unlink()
with Path(ENV["GITHUB_OUTPUT"]).open("a") as outputs:
    print(f"commit={git('rev-parse', 'HEAD')}", file=outputs)
