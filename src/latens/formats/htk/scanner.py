"""The tokens of a master macro file. Each keyword says whether its numbers are text or binary."""

import codecs
import re
from pathlib import Path
from typing import NoReturn

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError
from latens.formats.htk.strings import unquoted
from latens.formats.text import decode, read_bytes

END = "the end"

# A binary keyword is a colon and its place in this list.
_KEYWORDS = dict(
    enumerate(
        (
            *("BEGINHMM", "USE", "ENDHMM", "NUMMIXES", "NUMSTATES", "STREAMINFO", "VECSIZE"),
            *("NULLD", "POISSOND", "GAMMAD", "RELD", "GEND", "DIAGC", "FULLC", "XFORMC", "STATE"),
            *("TMIX", "MIXTURE", "STREAM", "SWEIGHTS", "MEAN", "VARIANCE", "INVCOVAR", "XFORM"),
            *("GCONST", "DURATION", "INVDIAGC", "TRANSP", "DPROB", "LLTC", "LLTCOVAR", "PROJSIZE"),
        )
    )
) | {110: "RCLASS", 119: "HMMSETID"}
_TOKEN = re.compile(rb"\s*(?:<(\w{1,40})>|(~[A-Za-z])|:(.)|\Z)", re.DOTALL)
_INTEGER = re.compile(rb"\s*([0-9]{1,12})(?![0-9.])")
_NUMBERS = re.compile(rb"[^<~:]*")
_NAME = re.compile(rb'\s*("(?:\\.|[^"\\\n]){1,1000}"|[^\s<]{1,1000})')


class Scanner:
    """Reads forward through a file. `token` is a keyword, a macro's mark such as ~h, or `END`."""

    def __init__(self, path: Path) -> None:
        self.path, self._data = path, read_bytes(path)
        if self._data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self._data = decode(self._data, path).encode()
        self._position, self._is_binary, self.token = 0, False, END
        self.advance()

    def advance(self) -> None:
        """Go to the next token, once the values after this one have been read."""
        found = self._match(_TOKEN, "a <KEYWORD> or a ~macro")
        keyword, macro, code = found.groups()
        self._is_binary = code is not None
        if code:
            self.token = f"<{_KEYWORDS.get(code[0], f'binary keyword {code[0]}')}>"
        elif keyword:
            self.token = f"<{keyword.decode().upper()}>"
        else:
            self.token = macro.decode().lower() if macro else END

    def integer(self, limit: int, lowest: int = 1) -> int:
        """A count or an index, up to a `limit`."""
        if self._is_binary:
            value = int.from_bytes(self._take(2), signed=True)
        else:
            value = int(self._match(_INTEGER, "a whole number")[1])
        if not lowest <= value <= limit:
            self.fail(f"has {self.token} {value:,}, where the limits are {lowest} and {limit:,}")
        return value

    def numbers(self, count: int) -> Floats:
        """So many finite values, of HTK's own precision."""
        with np.errstate(all="ignore"):
            if self._is_binary:
                values = np.frombuffer(self._take(4 * count), ">f4").astype(float)
            else:
                try:
                    words = self._match(_NUMBERS, "numbers")[0].split()
                    values = np.array([*map(float, words)], np.float32).astype(float)
                except ValueError:
                    self.fail(f"has something other than numbers after {self.token}")
        if len(values) != count or not np.isfinite(values).all():
            self.fail(f"does not have {count:,} finite numbers after {self.token}")
        return values

    def name(self) -> str:
        """That of a macro."""
        text = self._match(_NAME, "a name")[1]
        return unquoted(re.sub(rb"[\x80-\xff]", lambda one: b"\\%o" % one[0][0], text).decode())

    def fail(self, fault: str, remedy: str = "Correct it, or save it again with HHEd.") -> NoReturn:
        """Raise `FileError`, saying where."""
        line = self._data.count(b"\n", 0, self._position) + 1
        place = f"byte {self._position}" if b"\0" in self._data else f"line {line}"
        raise FileError(self.path, f"near {place}, it {fault}. {remedy}")

    def _match(self, pattern: re.Pattern[bytes], wanted: str) -> re.Match[bytes]:
        if not (found := pattern.match(self._data, self._position)):
            seen = self._data[self._position : self._position + 40].strip().decode(errors="replace")
            self.fail(f"has {seen!r} where a master macro file has {wanted}")
        self._position = found.end()
        return found

    def _take(self, count: int) -> bytes:
        if self._position + count > len(self._data):
            self.fail("breaks off")
        self._position += count
        return self._data[self._position - count : self._position]
