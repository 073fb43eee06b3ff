"""The one way in which latens compiles a loop."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would make tests for NaN and infinity false.
_SAFE_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function, *, inline: bool = False) -> Function:
    """Compile `function` on first use, free of the GIL, and cache it on disk where possible.

    A kernel may call only kernels of its own file, or of one that says it may be inlined: the
    cache notices no other changes.
    """
    options = {
        "nogil": True,
        "fastmath": _SAFE_FASTMATH,
        "error_model": "numpy",
        "forceinline": inline,
    }
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable, which should cost only time.
        return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A kernel so short that calling it from another would cost as much as its work."""
    return kernel(function, inline=True)


class _CompilationNotice(event.Listener):
    """Explains the pause of a first run, once."""

    given = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("latens.") and not self.given:
            self.given = True
            logging.getLogger(__name__).info("First run: compiling for this machine, a few seconds")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
