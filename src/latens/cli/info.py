"""latens info."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import latens
from latens.cli import options, speaker
from latens.cli.console import print_json, print_table, printable
from latens.cli.systems import describe_system, print_system

if TYPE_CHECKING:
    from latens.speech.recognizer import Recognizer
    from latens.speech.results import AdaptationSummary

_WORDS_SHOWN = 30


def info(
    model: Annotated[Path, Argument(metavar="MODEL", help="Any model file.")],
    json: options.Json = False,
) -> None:
    """Describe a model."""
    loaded = latens.load(model)
    if type(loaded).__name__ == "Forecaster":  # By name, so that no other kind is imported.
        models = {target: str(predictor) for target, predictor in loaded.predictors.items()}
        if json:
            print_json({"roles": loaded.roles, "models": models})
        else:
            print_table("Columns", list(loaded.roles.items()))
            print_table("Models", list(models.items()))
    elif type(loaded).__name__ == "Recognizer":
        print_json(describe(loaded)) if json else print_description(loaded)
    elif type(loaded).__name__ == "Verifier":
        print_json(speaker.describe(loaded)) if json else speaker.print_description(loaded)
    elif json:
        print_json(describe_system(loaded))
    else:
        print(f"A state-space model of order {loaded.order}.")
        print_system(loaded)


def describe(recognizer: "Recognizer") -> dict[str, Any]:
    """A recognizer's vocabulary, sizes and settings, as JSON can hold them."""
    spelling, models = recognizer.spelling, recognizer.models
    of_sentences = recognizer.language and {
        "unit_kind": spelling.kind,
        "units": spelling.units,
        "tied_states": models.tying.n_states,
        "speaker_adaptive": models.adapted is not None,
        "language": _language(recognizer),
        "lm_weight": recognizer.weights.scale,
        "insertion_penalty": recognizer.weights.penalty,
    }
    of_segments = models.rescorer and {
        "segments": {
            "family": models.rescorer.family,
            "systems": len(models.rescorer.segments.matrix),
            "order": models.rescorer.segments.system.order,
            "channels": models.rescorer.segments.system.n_outputs,
            "hmm_weight": models.rescorer.hmm_weight,
            "weight": models.rescorer.weight,
        }
    }
    of_mixar = models.mixar and {
        "mixar": {
            "components": sum(one.n_components for one in models.mixar.models),
            "order": models.mixar.models[0].order,
            "gate_order": models.mixar.models[0].gate_order,
        }
    }
    return (
        (of_sentences or {})
        | (of_mixar or {})
        | (of_segments or {})
        | {
            "words": recognizer.words,
            "states": models.tying.sizes[1:][: len(spelling.units)].tolist(),
            "gaussians": len(models.emissions.weights),
            "front_end": recognizer.front_end.to_dict(),
            "training": asdict(recognizer.trained_on),
        }
    )


def print_description(recognizer: "Recognizer") -> None:
    """The same for people."""
    words, data, models = recognizer.words, recognizer.trained_on, recognizer.models
    shown = ", ".join(map(printable, words[:_WORDS_SHOWN])) + ", ..." * (len(words) > _WORDS_SHOWN)
    speakers = f" by {_count(data.speakers, 'speaker')}" if data.speakers else ""
    length = f"{data.seconds / 60:.1f} min" if data.seconds > 120 else f"{data.seconds:.3g} s"
    copies = f", with {_count(data.copies, 'perturbed version')} of each" if data.copies else ""
    described = describe(recognizer)
    sizes, kind = described["states"], recognizer.spelling.kind
    states = "-".join(map(str, sorted({min(sizes), max(sizes)})))
    print(f"Words       {len(words)}: {shown}")
    if data.takes:
        print(f"Trained on  {sum(data.takes)} recordings{speakers} ({length}){copies}")
    else:
        print("Trained     by HTK")
    print(f"Front end   {recognizer.front_end}")
    unit = kind[:-1] if recognizer.spelling.has_parts else "word"
    print(f"Model       states per {unit}: {states}; Gaussians: {len(models.emissions.weights)}")
    if recognizer.language is not None:
        tied = f" in context, with {models.tying.n_states} tied states" * bool(models.tying.tree)
        adaptive = "; speaker-adaptive" * bool(models.adapted)
        print(f"Units       {len(sizes)} {kind}{tied}{adaptive}")
        scale, penalty = recognizer.weights
        print(
            f"Language    {_language(recognizer)}; weight {scale:g}, insertion penalty {penalty:g}"
        )
    if facts := described.get("segments"):
        print(
            "Dynamics    {systems} systems ({family}) of order {order} on {channels} features. The "
            "HMM above guides them; scores weigh {weight:g} to its {hmm_weight:g}".format(**facts)
        )
    if facts := described.get("mixar"):
        print(
            "Dynamics    {components} autoregressions (mixar) of order {order}, with gates of "
            "order {gate_order}. The HMM above only aligns".format(**facts)
        )
    if data.noisy_copies:
        print(f"Noise       {_count(data.noisy_copies, 'noisy version')} of each recording")
    if data.mmi:
        steps = _count(len(data.mmi) - 1, "step")
        print(f"MMI         {steps}, from an objective of {data.mmi[0]:.4g} to {data.mmi[-1]:.4g}")
    for adaptation in data.adaptations:
        print(adaptation_line(adaptation))


def adaptation_line(summary: "AdaptationSummary") -> str:
    """What one adaptation did."""
    labels = "labelled" if summary.supervised else "unlabelled"
    data = f"{_count(summary.recordings, f'{labels} recording')} ({summary.seconds:.1f} s)"
    if not summary.steps:
        return f"Unchanged   by {data}: too few different words, or nothing new in them"
    counts = Counter(summary.steps)
    steps = ", ".join(step + f" for {n} classes" * (n > 1) for step, n in counts.items())
    return f"Adapted     to {data}: {steps}; {summary.gain:+.2f} nats a frame"


def _language(recognizer: "Recognizer") -> str:
    language = recognizer.language
    return f"{language.order}-gram" if isinstance(language, latens.NGram) else "grammar"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
