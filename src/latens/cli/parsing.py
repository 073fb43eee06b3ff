"""An option that takes several values, as in ``--noise a.wav b.wav``."""

from typing import Any

from typer import BadParameter
from typer.core import TyperCommand

_SEVERAL = "--noise"


class Command(TyperCommand):
    """Repeats the option before each value, which is the form that Typer reads."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """If that leaves the command without its corpus, the last value was the corpus."""
        spelt_out: list[str] = []
        added, is_open = [], False
        for before, argument in zip(["", *args], args, strict=False):
            is_open = before == _SEVERAL or (is_open and not argument.startswith("-"))
            if is_open and before != _SEVERAL:
                added.append(len(spelt_out))
                spelt_out.append(_SEVERAL)
            spelt_out.append(argument)
        try:
            return super().parse_args(ctx, list(spelt_out))
        except BadParameter:
            if not added:
                raise
        del spelt_out[added[-1]]
        return super().parse_args(ctx, spelt_out)
