"""HTK's way with names: quotes, backslashes, and octal codes for bytes outside ASCII."""

import re

STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\s])*'(?!\S)|(?:\\.|\S)+"""

_STRINGS = re.compile(STRING)
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7][0-7])|(.))")


def split_names(line: str) -> list[str]:
    """The names on a line."""
    return list(map(unquoted, _STRINGS.findall(line)))


def unquoted(text: str) -> str:
    """The name that a match of `STRING` stands for."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    if "\\" not in text:
        return text
    data = _ESCAPE.sub(lambda one: one[2] or bytes([int(one[1], 8)]), text.encode(errors="replace"))
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")  # The codes are bytes, in whatever encoding HTK was given.


def quoted(name: str, *, always: bool = False) -> str:
    """A name as HTK reads it."""
    if not always and re.fullmatch(r"[^\s\"'\\\d.\[][^\s\\]*", name):
        return name
    escaped = re.sub(r'["\\]', r"\\\g<0>", name)
    return '"' + re.sub(r"[\0-\x1f]", lambda one: f"\\{ord(one[0]):03o}", escaped) + '"'
