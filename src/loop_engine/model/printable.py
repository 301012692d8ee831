"""Takes control characters and invisible ones out of text that others wrote."""


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def printable_line(text: str) -> str:
    return " ".join(printable(text).split())
