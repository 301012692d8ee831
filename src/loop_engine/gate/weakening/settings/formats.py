"""Flattens a settings file of any format into its values, each with the keys that lead to it."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from xml.etree import ElementTree

from ..files import UnreadableError, read_code
from ..languages import JAVASCRIPT, language_of
from ..paths import file_name
from ..syntax import decode
from ..terms import LITERALS, Term, last_name

Entry = tuple[tuple[str, ...], str]

_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


def entries(path: str, content: bytes) -> list[Entry]:
    try:
        return list(_entries(path, decode(content)))
    except (ValueError, SyntaxError, configparser.Error, RecursionError) as error:
        raise UnreadableError from error


def _entries(path: str, text: str) -> Iterator[Entry]:
    name, language = file_name(path), language_of(path)
    if not text.strip():
        return iter(())
    if language and language.name == JAVASCRIPT.name:
        return _from_code(read_code(text.encode(), language), ())
    if name.endswith(".toml"):
        return _flatten(tomllib.loads(text), ())
    if name.endswith((".json", ".jsonc")) or text.lstrip().startswith("{"):
        return _flatten(json.loads(_JSON_EXTRAS.sub(lambda match: match[1] or "", text)), ())
    if name.endswith((".yml", ".yaml")) or name in (".eslintrc", ".mocharc"):
        return _from_yaml(text)
    if name.endswith(".xml"):
        return _from_xml(ElementTree.fromstring(text.strip()), ())
    if name.endswith((".ini", ".cfg", ".flake8", ".coveragerc", "pylintrc")):
        parser = configparser.RawConfigParser(strict=False, allow_no_value=True, inline_comment_prefixes=["#"])
        parser.read_string(text)
        return _flatten({section: dict(parser[section]) for section in parser.sections()}, ())
    return _from_lines(name, text)


def _flatten(value: object, keys: tuple[str, ...]) -> Iterator[Entry]:
    if isinstance(value, dict):
        label = value.get("id") if isinstance(value.get("id"), str) else None
        for key, item in value.items():
            yield from _flatten(item, (*keys, *([label] if label else []), str(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _flatten(item, keys)
    else:
        yield keys, str(value).strip()


def _from_yaml(text: str) -> Iterator[Entry]:
    import yaml  # slow to import, and few changes need it

    try:
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > 20:  # aliases can multiply a file
            raise UnreadableError
        return _flatten(yaml.load(text, yaml.BaseLoader), ())
    except yaml.YAMLError as error:
        raise UnreadableError from error


def _from_xml(element: ElementTree.Element, keys: tuple[str, ...]) -> Iterator[Entry]:
    tag = element.tag.rpartition("}")[2]
    keys = (*keys, element.findtext("{*}artifactId", tag) if tag == "plugin" else tag)
    if len(element) == 0:
        yield keys, (element.text or "").strip()
    for child in element:
        yield from _from_xml(child, keys)


def _from_code(term: Term, keys: tuple[str, ...]) -> Iterator[Entry]:
    if term.kind == "pair":
        yield from _from_code(term.kids[1], (*keys, term.kids[0].text))
    elif term.kind in LITERALS and keys:
        yield keys, term.text
    elif term.kind == "call" and last_name(term) == "globalIgnores":
        yield from _from_code(term.kids[-1], ("ignores",))
    else:
        for kid in term.kids:
            yield from _from_code(kid, keys)


def _from_lines(name: str, text: str) -> Iterator[Entry]:
    """Make, Gradle, Rake and shell files. A line belongs to the less indented lines above it."""
    parents: list[tuple[int, str]] = []
    for line in text.replace("\\\n", " ").splitlines():
        statement, depth = line.strip(), len(line) - len(line.lstrip())
        if not statement or statement.startswith(("#", "//")):
            continue
        if name.endswith("ignore"):
            yield ("ignore",), statement
            continue
        parents = [parent for parent in parents if parent[0] < depth]
        yield (*(title for _, title in parents), "command"), statement
        if setting := re.match(r"([\w.]+)(?:\s*[?:+]?=\s*|[ (]+)(.+)", statement.rpartition("{ ")[2]):
            for value in re.findall(r"""[^\s,"'()\[\]]+""", setting[2]):
                yield (*(title for _, title in parents), *setting[1].split(".")), value
        parents.append((depth, " ".join(re.findall(r"[\w-]+", statement.partition(": ")[0]))))
