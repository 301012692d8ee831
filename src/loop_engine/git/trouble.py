"""Why a fetch or a push failed, as far as git's words tell."""

import re
from typing import Literal

Trouble = Literal["outage", "refusal", "sign-in", "unknown"]

_STATUS = "(?:error:|HTTP) "
# The first match counts: GitHub's own faults say "rejected" too, and a refusal can end in "RPC failed".
_SIGNS: tuple[tuple[Trouble, str], ...] = (
    ("outage", r"Internal Server Error|fatal error in commit_refs|\(failure\)"),
    ("refusal", rf"(?i)rejected|refusing to allow|denied|{_STATUS}4(?!01|08|29)\d\d|not found"),
    ("sign-in", rf"{_STATUS}401|Authentication|Username"),
    ("outage", rf"{_STATUS}(5\d\d|408|429)|RPC failed|early EOF|timed out"),
    ("outage", "Could not resolve|Failed to connect|Empty reply|Recv failure"),
)


def trouble_in(said: str) -> Trouble:
    words = re.sub(r"\w+://\S+", "", said)  # a repo may be called access-denied
    return next((trouble for trouble, sign in _SIGNS if re.search(sign, words)), "unknown")
