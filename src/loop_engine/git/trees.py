"""A tree object as git stores it."""

import re

FOLDER_MODE = b"40000"

Listing = dict[bytes, tuple[bytes, bytes]]  # name: mode and binary id


def parse(content: bytes, id_bytes: int) -> Listing:
    rows = re.findall(rb"(\d+) ([^\0]+)\0(.{%d})" % id_bytes, content, re.DOTALL)
    return {name: (mode, oid) for mode, name, oid in rows}


def is_folder(mode: bytes) -> bool:
    return mode.lstrip(b"0") == FOLDER_MODE  # some old tools padded it


def render(listing: Listing) -> bytes:
    # git sorts a folder as if its name ended in a slash.
    rows = sorted((name + b"/" * is_folder(mode), mode, name, oid) for name, (mode, oid) in listing.items())
    return b"".join(b"%s %s\0%s" % (mode.lstrip(b"0"), name, oid) for _, mode, name, oid in rows)
