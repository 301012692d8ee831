"""How to name exactly one file: by its content, or in a path rule."""

import hashlib
import re


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def glob_for(path: str) -> str:
    # Outside brackets, a pattern loses the white space at its end.
    return "/" + re.sub(r"\s$", r"[\g<0>]", re.sub(r"[\\*?\[\]]", r"\\\g<0>", path))
