import numpy as np
import pytest
import soundfile
from sounds import babble

from latens import FrontEnd, Utterance, write_features


@pytest.mark.parametrize("forced", [None, 8000])
def test_each_file_keeps_its_rate_unless_one_is_set(tmp_path, forced):
    rates = [8000, 16000, 8000, 44100]
    utterances = [Utterance(tmp_path / f"{index}.wav") for index in range(len(rates))]
    for utterance, rate in zip(utterances, rates, strict=True):
        soundfile.write(utterance.path, babble(rate), rate, "FLOAT")
    files = write_features(utterances, tmp_path / "out", sample_rate=forced)
    for file, rate in zip(files, rates, strict=True):
        front_end = FrontEnd(sample_rate=forced or rate).fit(babble(forced or rate))
        assert np.load(file.output) == pytest.approx(
            front_end.transform(babble(rate), rate), abs=1e-4
        )
