"""JSON as people save it, with a line number for every complaint."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from loop_engine.store.problem import InvalidFilesError, JsonPath, Level, Problem, first_few, show, spell

MAX_BYTES = 20 * 2**20
MAX_DEPTH = 50
MAX_VALUES = 500_000

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]+')
_TOO_DEEP = f"The file nests deeper than {MAX_DEPTH} levels.", "Flatten it."
_TRIM = "Remove what the engine does not need."


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    value: Any

    @cached_property
    def _lines(self) -> dict[JsonPath, int]:
        return {path: line for path, line, _ in _places(self.text)}

    def problem(self, path: JsonPath, message: str, fix: str, level: Level = "error") -> Problem:
        line = next(filter(None, (self._lines.get(path[:depth]) for depth in range(len(path), 0, -1))), None)
        return Problem(self.name, spell(path), message, fix, level, line)


def parse(name: str, content: bytes) -> Document:
    if len(content) > MAX_BYTES:
        raise _refusal(name, f"The file is larger than {MAX_BYTES // 2**20} MB.", _TRIM)
    try:
        text = content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
        value = json.loads(text, object_pairs_hook=lambda pairs: {key.strip(): item for key, item in pairs})
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise _refusal(name, "This is not UTF-8.", "Save the file as UTF-8.", line) from None
    except json.JSONDecodeError as error:
        raise _refusal(name, *_explain(error)) from None
    except RecursionError:
        raise _refusal(name, *_TOO_DEEP) from None
    except ValueError:
        raise _refusal(name, "A number has thousands of digits.", "Shorten it.") from None
    if problems := first_few(_let_through(name, text)):
        raise InvalidFilesError(problems)
    return Document(name, text, value)


def _refusal(name: str, message: str, fix: str, line: int | None = None) -> InvalidFilesError:
    return InvalidFilesError([Problem(name, "$", message, fix, line=line)])


def _let_through(name: str, text: str) -> Iterator[Problem]:
    """What Python's reader accepts, and we do not."""
    first_lines: dict[JsonPath, int] = {}
    repeated: JsonPath | None = None
    for count, (path, line, token) in enumerate(_places(text), 1):
        if len(path) > MAX_DEPTH:
            raise _refusal(name, *_TOO_DEEP)
        if count > MAX_VALUES:
            raise _refusal(name, f"The file holds more than {MAX_VALUES:,} values.", _TRIM)
        if token in ("NaN", "Infinity", "-Infinity"):
            yield Problem(name, spell(path), f"JSON has no {token}.", "Write a number.", line=line)
        elif token[0] in "-0123456789" and math.isinf(float(token)):
            yield Problem(name, spell(path), "The number is too large.", "Write a smaller one.", line=line)
        # What lies under a repeated key repeats too; the key itself is the complaint.
        if path in first_lines and path[: len(repeated or ())] != repeated:
            repeated, message = path, f"Duplicate key {show(path[-1])}: it is also on line {first_lines[path]}."
            yield Problem(name, spell(path), message, "Keep one of the two.", line=line)
        first_lines.setdefault(path, line)


def render(value: object) -> bytes:
    # A lone surrogate, from an odd file name, becomes the JSON escape for itself.
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _places(text: str) -> Iterator[tuple[JsonPath, int, str]]:
    """The path, line and first token of every value in valid JSON."""
    path: list[str | int] = []
    line, counted_to, expects_key = 1, 0, False
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in ("}", "]"):
            path.pop()
            expects_key = False
        elif token == ",":
            if isinstance(path[-1], int):
                path[-1] += 1
            else:
                expects_key = True
        elif expects_key:
            path[-1], expects_key = (json.loads(token) if "\\" in token else token[1:-1]).strip(), False
        elif token != ":":
            line, counted_to = line + text.count("\n", counted_to, match.start()), match.start()
            yield tuple(path), line, token
            if token in ("{", "["):
                expects_key = token == "{"
                path.append("" if expects_key else 0)


def _explain(error: json.JSONDecodeError) -> tuple[str, str, int]:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "The file is empty.", "Write a JSON object in it.", 1
    if rest.startswith(("//", "/*", "#")):
        return f"Line {error.lineno} has a comment, which JSON does not allow.", "Remove it.", error.lineno
    if rest.startswith("```"):
        return f"Line {error.lineno} has a Markdown code fence.", "Remove the ``` lines.", error.lineno
    if rest.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return f"Line {error.lineno} has a merge conflict marker.", "Finish the merge.", error.lineno
    # Python 3.13 points at the comma, older ones at the bracket.
    if re.match(r",\s*[}\]]", rest) or (before.endswith(",") and rest.startswith(("}", "]"))):
        line = error.lineno if rest.startswith(",") else before.count("\n") + 1
        return f"Line {line} has a trailing comma, which JSON does not allow.", "Remove it.", line
    place = f"line {error.lineno}, column {error.colno}"
    if rest.startswith(("'", "\u201c", "\u201d", "\u2018", "\u2019")):
        return f"JSON does not allow the quote at {place}.", 'Use straight double quotes (").', error.lineno
    if rest[:1].isspace() and not rest[0].isascii():
        return f"There is a U+{ord(rest[0]):04X} space at {place}.", "Type a plain space instead.", error.lineno
    message = f"This is not JSON at {place}: {error.msg.removesuffix(' at')}."
    return message, "Check the commas, quotes and brackets there.", error.lineno
