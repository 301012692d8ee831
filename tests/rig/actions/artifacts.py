"""The stubs of actions/upload-artifact and actions/download-artifact."""

import glob
import itertools
import json
import os
import re
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

INPUTS = json.loads(os.environ["INPUTS"])
RUNS = Path(os.environ["RIG_ARTIFACTS"])
THIS_RUN = os.environ["GITHUB_RUN_ID"]


def absolute(text):
    return Path(text).expanduser().absolute()


def files_under(path):
    # This drops a hidden folder even when `path` names it.
    if path.name.startswith(".") and INPUTS["include-hidden-files"] != "true":
        return set()
    return {file for child in path.iterdir() for file in files_under(child)} if path.is_dir() else {path}


def matching(patterns):
    paths = (match for pattern in patterns for match in glob.glob(str(pattern), recursive=True))  # noqa: PTH207
    return {file for path in paths for file in files_under(Path(path))}


def copy(files, root, target):
    for file in files:
        destination = target / file.relative_to(root)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, destination)  # modes are lost


def upload():
    name, lines = INPUTS["name"], [line.strip() for line in INPUTS["path"].splitlines() if line.strip()]
    if not lines:
        sys.exit("::error::Input required and not supplied: path")
    patterns = [absolute(line) for line in lines if line[0] != "!"]
    files = matching(patterns) - matching(absolute(line[1:]) for line in lines if line[0] == "!")
    if not files:
        message = f"No files were found with the provided path: {lines}. No artifacts will be uploaded."
        if INPUTS["if-no-files-found"] == "error":
            sys.exit(f"::error::{message}")
        print(f"::warning::{message}" if INPUTS["if-no-files-found"] == "warn" else message)
        return
    if re.search(r"[\\/]", name) or any(re.search(r'[":<>|*?\r\n]', str(each)) for each in (name, *files)):
        sys.exit(f"::error::The artifact {name} has an invalid character in its name or in a path")
    target = RUNS / THIS_RUN / name
    if target.exists():
        if INPUTS["overwrite"] != "true":
            sys.exit("::error::(409) Conflict: an artifact with this name already exists on the workflow run")
        shutil.rmtree(target)
    fixed_parts = (itertools.takewhile(lambda part: not glob.has_magic(part), each.parts) for each in patterns)
    root = Path(os.path.commonpath([Path(*parts) for parts in fixed_parts]))
    copy(files, root.parent if root.is_file() else root, target)


def download():
    name, target = INPUTS["name"], absolute(INPUTS["path"])
    run = RUNS / (INPUTS["run-id"] if INPUTS["github-token"] else THIS_RUN)
    found = [each for each in run.glob("*") if fnmatchcase(each.name, glob.escape(name) or INPUTS["pattern"] or "*")]
    if name and not found:
        sys.exit(f"::error::Artifact not found for name: {name}")
    # A lone match gets no folder of its own, even when it was found by a pattern.
    flat = len(found) == 1 or INPUTS["merge-multiple"] == "true"
    for artifact in found:
        copy(filter(Path.is_file, artifact.rglob("*")), artifact, target if flat else target / artifact.name)
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        print(f"download-path={target}", file=outputs)


{"upload": upload, "download": download}[sys.argv[1]]()
