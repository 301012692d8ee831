"""Whether the licence file, the package metadata and the README name the same licence."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from loop_engine.model.result import Finding
from loop_engine.model.text import decoded, lines_of

_FILE = re.compile(r"(?i)(?:(?:\w+-)?(?:un)?licen[cs]e|copying)(?:[.-][^/]*)?|licen[cs]es/[^/]+")
# For each: words that only its text has, and the ways to name it.
_LICENCES = {
    "MIT": (r"permission is hereby granted, free of charge, to any person obtaining a copy", r"\bMIT\b"),
    "Apache": (r"apache license,? version 2", r"\bapache"),
    "AGPL": (r"^.{0,500}gnu affero general public license", r"\bAGPL|affero"),
    "LGPL": (r"^.{0,500}gnu (lesser|library) general public license", r"\bLGPL|lesser general public"),
    "GPL": (r"^.{0,500}gnu general public license", r"\bGPL|gnu general public"),
    "BSD": (r"redistribution and use in source and binary forms", r"\bBSD"),
    "MPL": (r"^.{0,500}mozilla public license", r"\bMPL\b|mozilla public"),
    "ISC": (r"permission to use, copy, modify, and(/or)? distribute this software for any purpose", r"\bISC\b"),
    "Unlicense": (r"free and unencumbered software released into the public domain", r"\bunlicense\b"),
}
_METADATA = {
    "pyproject.toml": ("project.license", "project.classifiers", "tool.poetry.license"),
    "Cargo.toml": ("package.license", "workspace.package.license"),
    "package.json": ("license",),
    "composer.json": ("license",),
    "setup.cfg": ("metadata.license",),
}
_REMEDY = "The owner decides which licence applies."


def findings(files: Mapping[str, bytes], folder: str, *, public: bool) -> Iterator[Finding]:
    paths = [path for path in files if _FILE.fullmatch(path.removeprefix(f"{folder}/"))]
    claims = {path: names for path, names in claims_in(files, folder).items() if names}
    for path in (path for path, manifest in _manifests(files, folder).items() if manifest is None):
        yield Finding(f"{path} cannot be parsed", "So its licence was not compared.", "unresolved", path)
    if not paths:
        said = "".join(f" {path} names {_either(names)}." for path, names in claims.items())
        if public or claims:
            yield Finding("There is no licence file", f"None lies at the root.{said}", "verified", remedy=_REMEDY)
        return
    texts = [" ".join(decoded(files[path]).lower().split()) for path in paths]
    granted = {name for name, (words, _) in _LICENCES.items() if any(re.search(words, text) for text in texts)}
    for path, names in claims.items():
        if not granted:
            text = f"It names {_either(names)}, and {paths[0]} is no text that the engine knows."
            yield Finding(f"The licence in {path} could not be confirmed", text, "unresolved", path, remedy=_REMEDY)
        elif not names & granted:
            text = f"It names {_either(names)}, and {paths[0]} is the text of {_either(granted)}."
            yield Finding(f"{path} names another licence", text, "verified", path, remedy=_REMEDY)


def claims_in(files: Mapping[str, bytes], folder: str) -> dict[str, set[str]]:
    """The licences that each README and manifest names."""
    said = {path: _in_readme(files[path]) for path in files if re.fullmatch(r"(?i)readme(\.\w+)?", path)}
    for path, manifest in _manifests(files, folder).items():
        said[path] = " ".join(words for key in _METADATA[posixpath.basename(path)] for words in _stated(manifest, key))
    return {
        path: {name for name, (_, spelling) in _LICENCES.items() if re.search(spelling, text, re.IGNORECASE)}
        for path, text in said.items()
    }


def _in_readme(content: bytes) -> str:
    """The first lines under a heading for it, and its badge. Elsewhere it may speak of other people's work."""
    lines = [line for line in lines_of(content) if line.strip(" =-~")]
    starts = [index for index, line in enumerate(lines) if re.fullmatch(r"(?i)\W*licen[cs](e|ing)\W*", line)]
    below = (re.split(r"(?m)^#", "\n".join(lines[index + 1 : index + 3]))[0] for index in starts)
    badges = re.findall(r"(?im)(?:badge/licen[cs]e-|^[^\w\n]*licen[cs]e\W*:)([^)\n]{1,40})", "\n".join(lines))
    return " ".join((*below, *badges)).replace("_", " ").replace("%20", " ")


def _manifests(files: Mapping[str, bytes], folder: str) -> dict[str, Any]:
    paths = (posixpath.normpath(f"{start}/{name}") for name in _METADATA for start in (".", folder))
    return {path: _parsed(path, decoded(files[path])) for path in paths if path in files}


def _parsed(name: str, text: str) -> Any:
    try:
        if name.endswith(".cfg"):
            parser = configparser.ConfigParser(interpolation=None)
            parser.read_string(text)
            return {section: dict(parser[section]) for section in parser}
        return json.loads(text) if name.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError, configparser.Error):
        return None


def _stated(value: Any, key: str) -> list[str]:
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    value = value.get("text") or value.get("type") if isinstance(value, dict) else value
    words = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    return [each for each in words if each.startswith("License ::") or not key.endswith("classifiers")]


def _either(names: set[str]) -> str:
    return " or ".join(sorted(names))
