"""How `init` talks to the owner."""

from typing import Protocol


class Dialog(Protocol):
    """With no terminal, every question gets its default and every secret is empty."""

    @property
    def interactive(self) -> bool: ...

    def say(self, text: str) -> None: ...

    def ask(self, question: str, default: str = "") -> str: ...

    def confirm(self, question: str) -> bool:
        """The default is yes."""

    def secret(self, question: str) -> str: ...

    def visit(self, purpose: str, url: str) -> None: ...
