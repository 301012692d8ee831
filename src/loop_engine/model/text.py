"""A person's file as text to read. To write one back byte for byte, use `task.text_lines`."""

from loop_engine.model.task import text_lines

LFS_POINTER = "version https://git-lfs"  # how one starts


def readable(text: str) -> str:
    """What was not UTF-8 is taken for Windows-1252."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return text


def lines_of(content: bytes | None) -> list[str]:
    return [readable(line).lstrip("\ufeff").rstrip("\r\n") for line in text_lines(content or b"")[0]]


def decoded(content: bytes | None) -> str:
    return "\n".join(lines_of(content))
