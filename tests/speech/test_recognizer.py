"""What a trained recognizer hears, on the demo's voices and on sounds that are not speech."""

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly
from sounds import RATE, WHISTLES, glide, in_a_room, record, whistle

import latens
from latens import FileError, InputError, Recognizer, Utterance
from latens.demo import TEST_LIST, TRAINING_LIST


@pytest.fixture(scope="module")
def voices():
    return Recognizer.train(TRAINING_LIST)


@pytest.fixture(scope="module")
def recognizer(whistle_model):
    return latens.load(whistle_model)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def train_and_test(folder, make, words, rate=RATE, takes=6, **settings):
    """A recognizer of ``make(word, rng)``, and its evaluation on new takes."""
    recognizer = Recognizer.train(record(folder / "a", make, words, takes, rate), **settings)
    return recognizer, recognizer.evaluate(record(folder / "b", make, words, 8, rate, seed=1))


CHANGES = {
    "as recorded": lambda x, rate, rng: (x, rate),
    "40 dB quieter": lambda x, rate, rng: (x / 100, rate),
    "clipped": lambda x, rate, rng: (np.clip(2 * x / np.abs(x).max(), -1, 1), rate),
    "offset": lambda x, rate, rng: (x + 0.2, rate),
    "16-bit": lambda x, rate, rng: ((x * 20000).astype(np.int16), rate),
    "44.1 kHz": lambda x, rate, rng: (resample_poly(x, 441, rate // 100), 44100),
    "untrimmed": lambda x, rate, rng: (in_a_room(x, rng, 1.5, 1, rate), rate),
    "in digital silence": lambda x, rate, rng: (np.pad(x, rate), rate),
}


@pytest.mark.parametrize("change", CHANGES)
def test_new_voices_however_they_are_recorded(voices, change, rng):
    corpus, right = latens.read_corpus(TEST_LIST), 0
    for utterance in corpus:
        audio = utterance.read()
        heard = voices.recognize(*CHANGES[change](audio.samples, audio.sample_rate, rng))
        right += heard.text == utterance.text
    assert right >= 0.9 * len(corpus)


@pytest.mark.parametrize("rate", [RATE, 22050])
@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 1), (0.77, 0), (2, 3)])
def test_word_times(recognizer, before, after, rate, rng):
    for word, contour in WHISTLES.items():
        waveform = in_a_room(glide(contour, 0.3, rate), rng, before, after, rate)
        (timed,) = recognizer.recognize(waveform, rate).words
        assert timed.word == word
        assert (timed.start, timed.end) == pytest.approx((before, before + 0.3), abs=0.1)
        assert 0 <= timed.start < timed.end <= len(waveform) / rate


def test_times_in_a_segment_count_from_the_start_of_the_file(recognizer, tmp_path, rng):
    path = tmp_path / "both.wav"
    takes = [in_a_room(glide(WHISTLES[word]), rng, 0.5, 0.2) for word in ("rise", "fall")]
    soundfile.write(path, np.concatenate(takes), RATE)
    (timed,) = recognizer.recognize(Utterance(path, start=1.1, end=2)).words
    assert timed.word == "fall"
    assert (timed.start, timed.end) == pytest.approx((1.5, 1.8), abs=0.1)


def test_a_file_its_samples_and_a_batch_give_one_result(recognizer, whistles):
    corpus = whistles * 5  # More than one shard.
    batch = recognizer.recognize_each(corpus, n_jobs=2)
    assert batch == recognizer.recognize_each(corpus, n_jobs=1)
    assert [(one.path, one.text) for one in batch] == [(one.path, one.text) for one in corpus]
    for utterance, result in zip(whistles, batch, strict=False):
        assert recognizer.recognize(str(utterance.path)).words == result.words
        assert recognizer.recognize(utterance.read().samples, RATE).words == result.words


def test_confidence_is_lower_between_words_that_sound_alike(tmp_path, rng):
    corpus = record(tmp_path, lambda word, rng: whistle(word[:4], rng), ["rise1", "rise2", "fall"])
    recognizer = Recognizer.train(corpus)
    doubtful, clear = (
        [recognizer.recognize(whistle(word, rng), RATE).confidence for _ in range(9)]
        for word in ("rise", "fall")
    )
    assert 1 / 3 <= np.median(doubtful) < min(clear) - 0.02
    assert max(clear) <= 1


@pytest.mark.parametrize("rate", [RATE, 44100])
@pytest.mark.parametrize("level", [0.0, -1 / 128])
def test_digital_silence_is_no_word(recognizer, level, rate, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full(4000, level), rate)
    for heard in (
        recognizer.recognize(np.full(4000, level), rate),
        recognizer.recognize(tmp_path / "a.wav"),
    ):
        assert (heard.text, heard.confidence, heard.words) == ("", 0, ())


@pytest.mark.parametrize("length", [2, 199, 201, 500])
def test_a_recording_shorter_than_any_word_gets_an_answer(recognizer, length, rng):
    heard = recognizer.recognize(0.1 * rng.standard_normal(length), RATE)
    assert heard.text in WHISTLES
    assert 0 <= heard.words[0].start < heard.words[0].end <= length / RATE


def test_audio_too_narrow_for_the_model_gets_a_warning(recognizer, caplog):
    recognizer.recognize(glide((600, 1800)), RATE)
    assert not caplog.text
    recognizer.recognize(glide((600, 900), rate=2000), 2000)
    assert "as low as 2000 Hz" in caplog.text


def test_an_overlong_recording_is_refused(recognizer, whistles, monkeypatch):
    monkeypatch.setattr("latens.speech.takes.MAX_FRAMES", 10)
    with pytest.raises(FileError, match="limit for one word"):
        recognizer.recognize(whistles[0].path)
    with pytest.raises(InputError, match="limit for one word"):
        recognizer.recognize(glide((600,)), RATE)


def test_mistakes_are_explained(recognizer, tmp_path):
    with pytest.raises(InputError, match="Give sample_rate"):
        recognizer.recognize(glide((600,)))
    with pytest.raises(InputError, match="NaN"):
        recognizer.recognize([0.1, np.nan], RATE)
    with pytest.raises(InputError, match="list of recordings"):
        recognizer.recognize_each(tmp_path)
    with pytest.raises(FileError, match="no such file"):
        recognizer.recognize(tmp_path / "absent.wav")


@pytest.mark.parametrize(("rate", "seconds"), [(250_000, 0.004), (96_000, 0.02)])
def test_short_calls_that_differ_only_above_20_khz(tmp_path, rate, seconds):
    calls = {"down": (44e3, 25e3), "flat": (34e3,), "up": (25e3, 44e3), "vee": (44e3, 25e3, 44e3)}

    def call(word, rng):
        contour = np.multiply(calls[word], rng.uniform(0.97, 1.03))
        sound = glide(contour, seconds * rng.uniform(0.8, 1.2), rate)
        sound = in_a_room(sound, rng, *rng.uniform(0.01, 0.05, 2), rate, noise=3e-3)
        return sound + glide((rng.uniform(200, 3000),), len(sound) / rate, rate) / 3

    recognizer, evaluation = train_and_test(tmp_path, call, calls, rate)
    assert evaluation.errors == 0
    assert recognizer.front_end.band[1] > 44e3
    assert recognizer.front_end.frame_length < seconds


def test_notes_a_semitone_apart_are_not_blurred_by_changes_of_speed(tmp_path):
    def note(word, rng):
        pitch = 440 * 2 ** (int(word) / 12) * rng.uniform(0.997, 1.003)
        seconds = rng.uniform(0.3, 0.4)
        return in_a_room(sum(glide((k * pitch,), seconds) / 2 / k for k in (1, 2, 3, 4)), rng)

    recognizer, evaluation = train_and_test(tmp_path, note, "012345")
    assert recognizer.trained_on.copies == 0
    assert evaluation.errors == 0


def test_speech_is_trained_with_perturbed_copies(voices):
    assert voices.trained_on.copies > 0


@pytest.mark.parametrize(
    "kind", ["MFCC", "MFCC_E_D_A_Z", "FBANK_D", "PLP_0_D_A", "LPC_D", "LPCEPSTRA_E_D"]
)
def test_every_kind_of_feature(tmp_path, kind):
    recognizer, evaluation = train_and_test(tmp_path, whistle, WHISTLES, kind=kind)
    assert recognizer.front_end.kind == kind
    assert evaluation.errors == 0


def test_one_take_of_each_word(tmp_path, caplog):
    _, evaluation = train_and_test(tmp_path, whistle, WHISTLES, takes=1)
    assert "Only one recording for 'fall', 'hill', 'rise'" in caplog.text
    assert evaluation.errors <= 1


@pytest.mark.parametrize("samples", [20, 100, 300])
@pytest.mark.parametrize(
    ("takes", "settings"),
    [(1, {}), (4, {}), (4, {"n_states": 12, "n_mixtures": 4, "frame_length": 0.025})],
)
def test_very_short_recordings(tmp_path, samples, takes, settings):
    def beep(word, rng):
        return in_a_room(glide((int(word),), samples / RATE), rng, 0, 0)

    _, evaluation = train_and_test(tmp_path, beep, ["900", "2900"], takes=takes, **settings)
    assert evaluation.errors == 0
