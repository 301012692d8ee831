"""The set-up and cache stubs: log what was asked for, and install nothing."""

import json
import os
import shutil
import sys
from pathlib import Path

action = sys.argv[1]
asked = {name: value for name, value in json.loads(os.environ["INPUTS"]).items() if value}
for name, value in asked.items():
    if name.endswith("version-file") and not Path(value).is_file():
        sys.exit(f"::error::The specified version file at {value} does not exist")
print("rig-asked", json.dumps([action, asked]))
# A miss leaves `cache-hit` empty, not "false".
with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
    print(f"python-path={shutil.which('python3')}", file=outputs)
