"""The names of the engine's own secrets, as variables and in the control repo's settings on GitHub."""

from datetime import timedelta

TOKEN = "LOOPS_GITHUB_TOKEN"
APP_ID = "LOOPS_APP_ID"
APP_KEY = "LOOPS_APP_KEY"
HANDOFF_KEY = "LOOPS_HANDOFF_KEY"
NOTIFY = "LOOPS_NOTIFY"
PING_URL = "LOOPS_PING_URL"
KEYS = "LOOPS_KEYS"  # no secret: it lists the model keys that are set

GITHUB = (TOKEN, APP_ID, APP_KEY)
CONFIDENTIAL = (TOKEN, APP_KEY, HANDOFF_KEY, NOTIFY, PING_URL, "GITHUB_TOKEN", "GH_TOKEN")
HOW_TO_SIGN_IN = f"Set {TOKEN}, or {APP_ID} and {APP_KEY}. `loops init` does it for you."
HOW_TO_RENEW = f"Make a new one, export it as {TOKEN}, and run `loops init --replace-secrets`."
EXPIRY_NOTICE = timedelta(days=14)
