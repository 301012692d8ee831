"""Each language is a table: how its syntax reads as terms, and what its test runners collect."""

from .go import GO
from .java import JAVA
from .javascript import JAVASCRIPT, TSX, TYPESCRIPT
from .language import Language
from .python import PYTHON
from .ruby import RUBY
from .rust import RUST

__all__ = ["GO", "JAVA", "JAVASCRIPT", "PYTHON", "RUBY", "RUST", "Language", "language_of"]

_BY_SUFFIX = {
    "py": PYTHON,
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), JAVASCRIPT),
    **dict.fromkeys(("ts", "mts", "cts"), TYPESCRIPT),
    "tsx": TSX,
    "go": GO,
    "rs": RUST,
    "java": JAVA,
    "rb": RUBY,
}


def language_of(path: str) -> Language | None:
    _, dot, suffix = path.rpartition(".")
    return _BY_SUFFIX.get(suffix) if dot else None
