"""The JSON Schema of the job's `with`."""

from loop_engine.sources.watchdog.warnings import MINUTES_A_MONTH

SETTINGS = {
    "properties": {
        "minutes_a_month": {
            "description": "Your plan's Actions minutes. It warns at 80% of them.",
            "type": "integer",
            "minimum": 1,
            "maximum": 10**9,
            "default": MINUTES_A_MONTH,
        },
        "ping_url": {
            "description": "Called after each run that did not fail. The secret LOOPS_PING_URL wins. Default: none.",
            "type": "string",
            "pattern": r"^https?://\S+$",
            "examples": ["https://monitor.example.com/ping/abc"],
        },
    }
}
