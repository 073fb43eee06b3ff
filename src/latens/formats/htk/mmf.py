"""Read master macro files, text or binary."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError
from latens.formats.htk.kinds import kind_code, kind_name
from latens.formats.htk.model_set import FLOOR_MACRO, Model, ModelSet, State
from latens.formats.htk.scanner import END, Scanner
from latens.formats.matrices import MAX_WIDTH

Part = TypeVar("Part")

MAX_STATES = 1000  # in a model
MAX_MIXTURES = 8192  # in a state
MAX_MEANS = 2**26  # values in all, with shared Gaussians counted at each use

# As far from 1 as HTK lets a row of probabilities be.
_SLACK = 0.01
_UNSUPPORTED = {
    token: feature
    for feature, tokens in {
        "full covariances": "<FULLC> <LLTC> <XFORMC> <INVCOVAR> <LLTCOVAR> <XFORM> ~i ~c ~x",
        "inverse variances": "<INVDIAGC>",
        "duration models": "<POISSOND> <GAMMAD> <RELD> <GEND> <DURATION> ~d",
        "tied mixtures": "<TMIX>",
        "discrete outputs": "<DPROB> <DISCRETE>",
        "an input transform": "<INPUTXFORM> <PROJSIZE> ~j",
        "adaptation transforms": "<PARENTXFORM> ~a ~b ~r ~f ~g ~y",
        "multi-space distributions": "<MSDINFO>",
    }.items()
    for token in tokens.split()
}


def read_mmf(paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> ModelSet:
    """Read one file, or several in order, such as `macros` and `hmmdefs`.

    Raises
    ------
    FileError
        With the place of any damage, or the name of whatever is not supported.
    """
    files = [Path(one) for one in ([paths] if isinstance(paths, str | PathLike) else paths)]
    if not files:
        raise InputError("There is no master macro file. Give at least one.")
    parser = _Parser()
    for path in files:
        parser.read(Scanner(path))
    if not parser.found.models:
        raise FileError(files[-1], "defines no model (~h). Give the file that does too.")
    return parser.found


class _Parser:
    """Each method starts at its part's first token, and stops at the one after its last."""

    scanner: Scanner

    def __init__(self) -> None:
        self.found = ModelSet()
        self._macros: dict[tuple[str, str], Any] = {}
        self._n_means = 0

    def read(self, scanner: Scanner) -> None:
        self.scanner = scanner
        parts: dict[str, Callable[[], Any]] = {
            "~h": self._model, "~s": self._state, "~m": self._gaussian, "~t": self._matrix,
            "~u": self._mean, "~v": self._variance, "~w": self._stream_weights,
        }  # fmt: skip
        while (mark := scanner.token) != END:
            if mark == "~o":
                scanner.advance()
                self._options()
                continue
            if mark == "<BEGINHMM>":  # A file of one model is named after it.
                mark, name = "~h", scanner.path.name
            elif mark in parts:
                name = scanner.name()
                scanner.advance()
            else:
                self._refuse("a macro")
            if (mark, name) in self._macros:
                scanner.fail(f"defines {mark} {name!r} again")
            part = self._macros[mark, name] = parts[mark]()
            if mark == "~h":
                self.found.models[name] = part
            elif (mark, name) == ("~v", FLOOR_MACRO):
                self.found.variance_floor = part

    def _options(self) -> None:
        scanner = self.scanner
        while True:
            if scanner.token == "<STREAMINFO>":
                if scanner.integer(MAX_WIDTH) > 1:
                    self._unsupported("several streams")
                self._width()
            elif scanner.token == "<VECSIZE>":
                self._width()
            elif scanner.token == "<HMMSETID>":
                scanner.name()
            elif scanner.token not in _UNSUPPORTED and (code := kind_code(scanner.token[1:-1])):
                self.found.kind = kind_name(code)
            elif scanner.token not in ("<NULLD>", "<DIAGC>"):
                return
            scanner.advance()

    def _width(self) -> int:
        width = self.scanner.integer(MAX_WIDTH)
        if self.found.width not in (0, width):
            self.scanner.fail(f"has a vector of {width} among those of {self.found.width}")
        self.found.width = width
        return width

    def _model(self) -> Model:
        self._take("<BEGINHMM>", lambda: None)
        self._options()
        size = self._take("<NUMSTATES>", lambda: self.scanner.integer(MAX_STATES))
        self._options()
        states = {}
        while self.scanner.token == "<STATE>":
            number = self._take("<STATE>", lambda: self.scanner.integer(size))
            states[number] = self._state()
        matrix = self._matrix()
        if size < 3 or sorted(states) != [*range(2, size)]:
            self.scanner.fail(f"has a model of {size} states that lacks some, or emits in none")
        if len(self.found.matrices[matrix]) != size:
            self.scanner.fail(f"has a model of {size} states with a matrix of another size")
        self._take("<ENDHMM>", lambda: None)
        return Model(tuple(states[number] for number in range(2, size)), matrix)

    def _state(self) -> int:
        scanner, count = self.scanner, 1
        if scanner.token == "~s":
            return int(self._shared())
        if scanner.token == "<NUMMIXES>":
            count = self._take("<NUMMIXES>", lambda: scanner.integer(MAX_MIXTURES))
        if scanner.token in ("<SWEIGHTS>", "~w"):
            self._stream_weights()
        if scanner.token == "<STREAM>":
            self._take("<STREAM>", lambda: scanner.integer(1))
        parts = [] if scanner.token == "<MIXTURE>" else [(1.0, *self._gaussian())]
        while scanner.token == "<MIXTURE>" and len(parts) < count:
            _, weight = self._take(
                "<MIXTURE>", lambda: (scanner.integer(count), scanner.numbers(1))
            )
            parts.append((weight.item(), *self._gaussian()))
        self._n_means += len(parts) * self.found.width
        if self._n_means > MAX_MEANS:
            scanner.fail(f"passes the limit of {MAX_MEANS:,} mean values", "Use fewer Gaussians.")
        state = State(*map(np.array, zip(*parts, strict=True)))
        if state.weights.min() < 0 or abs(state.weights.sum() - 1) > _SLACK:
            scanner.fail("has a state whose weights do not add up to 1")
        self.found.states.append(state)
        return len(self.found.states) - 1

    def _gaussian(self) -> tuple[Floats, Floats]:
        scanner = self.scanner
        if scanner.token == "~m":
            mean, variance = self._shared()
            return mean, variance
        if scanner.token == "<RCLASS>":
            self._take("<RCLASS>", lambda: scanner.integer(2**15, lowest=0))
        mean, variance = self._mean(), self._variance()
        if variance.min() <= 0:
            scanner.fail("has a variance that is not positive")
        if scanner.token == "<GCONST>":  # It follows from the variances.
            self._take("<GCONST>", lambda: scanner.numbers(1))
        return mean, variance

    def _mean(self) -> Floats:
        return self._vector("~u", "<MEAN>")

    def _variance(self) -> Floats:
        return self._vector("~v", "<VARIANCE>")

    def _vector(self, mark: str, keyword: str) -> Floats:
        if self.scanner.token == mark:
            return np.asarray(self._shared())
        return self._take(keyword, lambda: self.scanner.numbers(self._width()))

    def _stream_weights(self) -> None:
        scanner = self.scanner
        if scanner.token == "~w":
            self._shared()
        elif self._take("<SWEIGHTS>", lambda: scanner.numbers(scanner.integer(1))).item() != 1:
            scanner.fail("has a stream weight other than 1", "latens does not support that.")

    def _matrix(self) -> int:
        scanner = self.scanner
        if scanner.token == "~t":
            return int(self._shared())

        def square() -> Floats:
            size = scanner.integer(MAX_STATES)
            return scanner.numbers(size * size).reshape(size, size)

        matrix = self._take("<TRANSP>", square)
        matrix[-1] = 0  # Nothing follows the exit.
        if (
            matrix.min() < 0
            or matrix[:, 0].any()
            or (abs(matrix[:-1].sum(axis=1) - 1) > _SLACK).any()
        ):
            scanner.fail("has transitions that do not add up to 1, or that lead to the entry")
        self.found.matrices.append(matrix)
        return len(self.found.matrices) - 1

    def _shared(self) -> Any:
        key = self.scanner.token, self.scanner.name()
        if key not in self._macros:
            self.scanner.fail(
                f"uses {key[0]} {key[1]!r} before it is defined", "Give the file of macros first."
            )
        self.scanner.advance()
        return self._macros[key]

    def _take(self, keyword: str, values: Callable[[], Part]) -> Part:
        if self.scanner.token != keyword:
            self._refuse(keyword)
        found = values()
        self.scanner.advance()
        return found

    def _refuse(self, wanted: str) -> NoReturn:
        if feature := _UNSUPPORTED.get(self.scanner.token):
            self._unsupported(feature)
        self.scanner.fail(f"has {self.scanner.token} where {wanted} should be")

    def _unsupported(self, feature: str) -> NoReturn:
        self.scanner.fail(
            f"has {feature} ({self.scanner.token}), which latens does not support",
            "Give models of one stream of diagonal Gaussians.",
        )
