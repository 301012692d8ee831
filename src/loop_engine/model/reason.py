"""Why something may not go on."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

Code = Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9-]{0,39}\Z")]


@dataclass(frozen=True)
class Reason:
    """A stable code for programs, a sentence for people, and the place where there is one."""

    code: Code
    text: str
    file: str | None = None
    line: int | None = None
