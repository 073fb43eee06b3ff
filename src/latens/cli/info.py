"""latens info."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import latens
from latens.cli import options
from latens.cli.console import print_json, printable

if TYPE_CHECKING:
    from latens.speech.recognizer import Recognizer

_WORDS_SHOWN = 30


def info(model: options.ModelPath, json: options.Json = False) -> None:
    """Describe a model."""
    recognizer = latens.load(model)
    if json:
        print_json(describe(recognizer))
    else:
        print_description(recognizer)


def describe(recognizer: "Recognizer") -> dict[str, Any]:
    """A recognizer's vocabulary, sizes and settings, as JSON can hold them."""
    return {
        "words": recognizer.words,
        "states": recognizer.models.layout.sizes.tolist(),
        "gaussians": len(recognizer.models.emissions.weights),
        "front_end": asdict(recognizer.front_end),
        "training": asdict(recognizer.trained_on),
    }


def print_description(recognizer: "Recognizer") -> None:
    """The same for people."""
    words, data, models = recognizer.words, recognizer.trained_on, recognizer.models
    shown = ", ".join(map(printable, words[:_WORDS_SHOWN])) + ", ..." * (len(words) > _WORDS_SHOWN)
    speakers = f" by {_count(data.speakers, 'speaker')}" if data.speakers else ""
    length = f"{data.seconds / 60:.1f} min" if data.seconds > 120 else f"{data.seconds:.3g} s"
    copies = f", with {_count(data.copies, 'perturbed version')} of each" if data.copies else ""
    states = "-".join(map(str, sorted({models.layout.sizes.min(), models.layout.sizes.max()})))
    print(f"Words       {len(words)}: {shown}")
    print(f"Trained on  {sum(data.takes)} recordings{speakers} ({length}){copies}")
    print(f"Front end   {recognizer.front_end}")
    print(f"Model       states per word: {states}; Gaussians: {len(models.emissions.weights)}")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
