"""The actions that the engine's workflows use, each pinned by commit in action.yml, where Dependabot can see it."""

import re
from importlib.resources import files

# Not parsed as YAML, which would drop the comment that names the version.
_USES = re.findall(r"- uses: (([^@\s]+)@.*\S)", files(__name__).joinpath("action.yml").read_text())
PINS = {name: pin for pin, name in _USES}
UV_VERSION = "0.13.15"
