import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from sounds import RATE, glide

import latens
from latens import Utterance


def write(path, samples, rate=RATE):
    soundfile.write(path, samples, rate, "FLOAT")
    return path


@pytest.fixture
def hiss(tmp_path):
    return write(tmp_path / "hiss.wav", 0.1 * np.random.default_rng(0).normal(size=2 * RATE))


def ratio(clean, mixed, gain=1.0):
    return 10 * np.log10((clean**2).sum() / ((mixed / gain - clean) ** 2).sum())


@pytest.mark.parametrize("snr", [-20, 0, 7.5, 50])
@pytest.mark.parametrize(("seconds", "rate"), [(0.15, RATE), (3, 44_100), (1, 4000)])
def test_the_files_have_the_exact_ratio_and_do_not_clip(tmp_path, snr, seconds, rate):
    noise = np.random.default_rng(0).normal(size=round(seconds * rate)) / 9
    said = Utterance(write(tmp_path / "a.wav", 3.2 * glide([500, 900])), "a")
    (one,) = latens.mix(
        [said], tmp_path / "out", noise=write(tmp_path / "n.wav", noise, rate), snr=snr
    )
    mixed, own_rate = soundfile.read(one.output)
    assert (own_rate, one.snr) == (RATE, snr)
    assert np.abs(mixed).max() < 1
    assert (one.gain < 1) == (snr < 50)
    assert ratio(said.read().samples, mixed, one.gain) == pytest.approx(snr, abs=0.002)


def test_noise_at_another_rate_keeps_its_pitch(tmp_path, whistles):
    hum = write(tmp_path / "hum.wav", glide([3000], 1, 48_000), 48_000)
    added = latens.add_noise(whistles, hum, 20)[0].read().samples - whistles[0].read().samples
    assert np.abs(np.fft.rfft(added, RATE)).argmax() == 3000


def test_the_noise_follows_the_seed_and_not_the_order_or_the_jobs(tmp_path, whistles, hiss):
    first = latens.mix(whistles, tmp_path / "a", noise=hiss, snr=(0, 20), n_jobs=1)
    again = latens.mix(whistles[::-1], tmp_path / "b", noise=hiss, snr=(0, 20), n_jobs=2)[::-1]
    other = latens.mix(whistles, tmp_path / "c", noise=hiss, snr=(0, 20), random_state=1)
    for one, same, differs in zip(first, again, other, strict=True):
        assert one.output.read_bytes() == same.output.read_bytes() != differs.output.read_bytes()
    assert 0 < min(one.snr for one in first) < 5 < 15 < max(one.snr for one in first) < 20
    on_the_fly = latens.add_noise(whistles, hiss, (0, 20))[3].read().samples
    assert_allclose(on_the_fly, soundfile.read(first[3].output)[0], atol=3e-7)


def test_a_part_of_the_noise_holds_nothing_of_the_rest(tmp_path, whistles):
    noise = latens.Noise.read(write(tmp_path / "n.wav", np.r_[glide([300], 1), glide([3000], 1)]))
    for part, pitch in ((noise.part(0, 0.5), 300), (noise.part(0.5, 1), 3000)):
        for clean, noisy in zip(whistles, latens.add_noise(whistles, part, 20), strict=True):
            power = np.abs(np.fft.rfft(noisy.read().samples - clean.read().samples, RATE)) ** 2
            assert power[pitch - 100 : pitch + 100].sum() > 0.99 * power.sum()


def test_gaps_in_the_noise_do_not_spoil_the_ratio(tmp_path, whistles):
    gappy = write(tmp_path / "n.wav", np.r_[np.zeros(20 * RATE), glide([300], 0.2)])
    for clean, noisy in zip(whistles, latens.add_noise(whistles, gappy, 20), strict=True):
        audio, _, gain = noisy.mixed()
        assert ratio(clean.read().samples, audio.samples, gain) == pytest.approx(20, abs=0.01)


def test_the_list_reads_back_with_its_labels_and_stays_text(tmp_path, hiss):
    path = write(tmp_path / "-a.wav", glide([500, 900], 1))
    texts = "=SUM(A1)", "+", '\'tis; a, "b"', "007"
    corpus = [Utterance(path, text, "@me", i / 5, i / 5 + 0.1) for i, text in enumerate(texts)]
    latens.mix(corpus, tmp_path / "out", noise=hiss, snr=10)
    back = latens.read_corpus(tmp_path / "out/corpus.csv")
    assert [(one.text, one.speaker) for one in back] == [(text, "@me") for text in texts]
    assert [len(one.read().samples) for one in back] == [800] * 4
    assert not any(f'"{c}' in (tmp_path / "out/corpus.csv").read_text("utf-8") for c in "=+-@")


def test_only_earlier_mixtures_are_replaced(tmp_path, hiss):
    said = [Utterance(write(tmp_path / "a.wav", glide([500])), "a")]
    for _ in range(2):
        latens.mix(said, tmp_path / "out", noise=hiss, snr=0)
    (tmp_path / "mine").mkdir()
    mine = write(tmp_path / "mine/a.wav", glide([700]))
    before = [path.read_bytes() for path in (said[0].path, mine)]
    for corpus, folder, cause in (
        (said, tmp_path, "recordings to mix"),
        (tmp_path / "out/corpus.csv", tmp_path / "out", "recordings to mix"),
        (said, mine.parent, "not an earlier mixture"),
    ):
        with pytest.raises(latens.FileError, match=cause):
            latens.mix(corpus, folder, noise=hiss, snr=0)
    assert before == [path.read_bytes() for path in (said[0].path, mine)]


def test_silence_is_named_whether_speech_or_noise(tmp_path, whistles, hiss):
    silence = write(tmp_path / "silence.wav", np.zeros(RATE))
    good, bad = latens.mix(
        [whistles[0], Utterance(silence, "a")], tmp_path / "out", noise=hiss, snr=0
    )
    assert "digital silence" in str(bad)
    assert [one.path for one in latens.read_corpus(tmp_path / "out/corpus.csv")] == [good.output]
    with pytest.raises(latens.FileError, match=r"silence\.wav: holds only digital silence"):
        latens.add_noise(whistles, [hiss, silence], 0)


@pytest.mark.parametrize("snr", [np.nan, np.inf, 500, "loud", (1, 2, 3)])
def test_a_ratio_that_is_no_ratio_is_refused(whistles, hiss, snr):
    with pytest.raises(latens.InputError, match="snr is"):
        latens.add_noise(whistles, hiss, snr)


def test_training_with_noise_is_repeatable_and_recorded(whistles, hiss, tmp_path):
    one, other = (latens.Recognizer.train(whistles, noise=hiss, n_jobs=jobs) for jobs in (1, 2))
    assert_array_equal(one.models.emissions.gaussians.means, other.models.emissions.gaussians.means)
    one.save(tmp_path / "a.latens")
    assert latens.load(tmp_path / "a.latens").trained_on == one.trained_on
    assert one.trained_on.noisy_copies == 5


def test_sentences_trained_with_noise_survive_it(sentences, tone_lexicon, tone_model, tmp_path):
    din = write(tmp_path / "din.wav", sum(glide([f, 1.1 * f], 3) for f in (520, 1000, 1900)) / 3)
    robust = latens.Recognizer.train(sentences, lexicon=tone_lexicon, noise=din, snr=(5, 15))
    tests = latens.add_noise(sentences[:20], din, 10, random_state=9)
    assert robust.evaluate(tests).wer < 0.1 < latens.load(tone_model).evaluate(tests).wer
    assert robust.evaluate(sentences[:20]).wer < 0.03
