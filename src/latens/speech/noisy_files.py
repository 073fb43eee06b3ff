"""Write a corpus with noise added, as audio files and their list."""

import io
import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import soundfile

from latens.core.errors import FileError
from latens.core.executor import map_with_progress, open_executor
from latens.core.progress import Progress, no_progress
from latens.formats.corpus import Utterance
from latens.formats.output import atomic_write, check_replaceable, output_names
from latens.formats.spreadsheet import check_spreadsheet, write_spreadsheet
from latens.speech.labels import Corpus
from latens.speech.noise import NoiseLike, add_noise

LIST_NAME = "corpus.csv"

_HEADER = "path", "text", "speaker", "snr", "gain"
_MARK = "latens mix"


class NoisyFile(NamedTuple):
    """A recording, its noisy copy, their ratio in dB, and the gain that prevented clipping."""

    utterance: Utterance
    output: Path
    snr: float
    gain: float


def refuse_inside(corpus: Path, folder: Path) -> None:
    """Mixtures inside a corpus's folder would be read as part of it."""
    if Path(os.path.realpath(corpus)) in Path(os.path.realpath(folder)).parents:
        raise FileError(
            folder, "lies inside the corpus, and would become part of it. Choose another."
        )


def mix(
    corpus: Corpus,
    folder: str | PathLike[str],
    *,
    noise: NoiseLike,
    snr: float | Sequence[float],
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: Progress = no_progress,
) -> list[NoisyFile | FileError]:
    """Write what `add_noise` gives as 24-bit WAV files in `folder`, listed in its ``corpus.csv``.

    Gives each utterance's file, or why it has none. Only earlier results are replaced.
    """
    if isinstance(corpus, str | PathLike):
        refuse_inside(Path(corpus), Path(folder))
    noisy = add_noise(corpus, noise, snr, random_state=random_state)
    names = output_names([Path(one.path) for one in noisy], ".wav")
    check_spreadsheet(Path(folder, LIST_NAME), _HEADER)
    inputs = {os.path.realpath(one.path) for one in noisy}
    outputs = [Path(folder, name) for name in names]
    for output in filter(os.path.exists, outputs):
        if os.path.realpath(output) in inputs:
            raise FileError(output, "is one of the recordings to mix. Choose another folder.")
        check_replaceable(output, _MARK.encode(), "an earlier mixture")

    def write(place: int) -> NoisyFile | FileError:
        try:
            audio, ratio, gain = noisy[place].mixed()
        except FileError as problem:
            return problem
        content, output = io.BytesIO(), outputs[place]
        with soundfile.SoundFile(
            content, "w", audio.sample_rate, 1, "PCM_24", format="WAV"
        ) as file:
            file.comment = _MARK
            file.write(audio.samples)
        atomic_write(output, content.getvalue(), durable=False)
        return NoisyFile(noisy[place].clean, output, ratio, gain)

    with open_executor(n_jobs) as executor:
        results = map_with_progress(write, range(len(noisy)), executor, progress, "Mixing")
    rows = [
        (
            f"./{name.as_posix()}",
            said.text or "",
            said.speaker or "",
            round(one.snr, 4),
            round(one.gain, 6),
        )
        for name, said, one in zip(names, noisy, results, strict=True)
        if isinstance(one, NoisyFile)
    ]
    if rows:
        write_spreadsheet(Path(folder, LIST_NAME), _HEADER, rows)
    return results
