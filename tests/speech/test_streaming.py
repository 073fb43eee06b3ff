import tracemalloc
from itertools import islice

import numpy as np
import pytest
import soundfile
import tones
from hypothesis import given, settings
from hypothesis import strategies as st
from sounds import RATE, WHISTLES, glide

import latens
from latens.formats.audio import Audio
from latens.formats.corpus import Utterance

SAID = ["rise", "hill", "fall", "rise"]


@pytest.fixture(scope="module")
def recognizer(whistle_model):
    return latens.load(whistle_model)


def room(words=SAID, rate=RATE, hiss=0.002):
    """Word n sounds from 1 + 1.5 n seconds, for 0.3."""
    samples = hiss * np.random.default_rng(0).normal(size=round((1 + 1.5 * len(words)) * rate))
    for place, word in enumerate(words):
        sound, first = glide(WHISTLES[word], 0.3, rate), round((1 + 1.5 * place) * rate)
        samples[first : first + len(sound)] += sound
    return samples.astype(np.float32)


def finals(recognizer, chunks, rate=RATE, **options):
    return [one for one in recognizer.stream(chunks, rate, **options) if one.final]


def texts(results):
    return [one.text for one in results if one.text]


@pytest.mark.parametrize(("rate", "hiss"), [(RATE, 0.002), (RATE, 0), (44100, 0.002)])
def test_words_are_found_with_their_times(recognizer, rate, hiss):
    found = finals(recognizer, room(rate=rate, hiss=hiss), rate)
    assert [one.text for one in found] == SAID
    times = [(one.words[0].start, one.words[0].end) for one in found]
    assert times == pytest.approx(1 + 1.5 * np.arange(4)[:, None] + [0, 0.3], abs=0.08)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 7 * RATE), max_size=300))
def test_any_chunking_gives_the_same_results(recognizer, cuts):
    samples = room()
    assert finals(recognizer, np.split(samples, sorted(cuts))) == finals(recognizer, [samples])


def test_a_buffer_may_be_used_again(recognizer):
    buffer = np.empty(100, np.float32)

    def chunks():
        for chunk in room().reshape(-1, 100):
            buffer[:] = chunk
            yield buffer

    assert finals(recognizer, chunks()) == finals(recognizer, room())


def test_a_guess_comes_first_and_the_result_soon_after_the_word(recognizer):
    fed = []

    def chunks():
        for chunk in room(["hill"]).reshape(-1, RATE // 50):
            fed.append(len(chunk))
            yield chunk

    heard = [(one, sum(fed) / RATE) for one in recognizer.stream(chunks(), RATE)]
    assert [one.final for one, _ in heard][-2:] == [False, True]
    assert heard[-1][0].text == "hill"
    assert 1.3 < heard[-1][1] < 1.3 + 0.5


def test_a_trimmed_word_is_heard_as_the_batch_path_hears_it(recognizer):
    word = glide(WHISTLES["fall"], 0.3, RATE)
    (found,) = finals(recognizer, np.array_split(word, 7), threshold=0)
    assert found.text == "fall"
    assert found.confidence == pytest.approx(recognizer.recognize(word, RATE).confidence, abs=0.02)


def test_noise_and_strange_sounds_are_unknown(recognizer):
    rng = np.random.default_rng(0)
    samples = room(["rise"] * 3)
    samples[2 * RATE : 3 * RATE] = 0.002 * rng.normal(size=RATE)
    samples[int(2.5 * RATE) : int(2.8 * RATE)] *= 100
    found = finals(recognizer, samples)
    assert [one.text for one in found] == ["rise", "", "rise"]
    assert found[1].rejected in WHISTLES
    assert len(texts(finals(recognizer, samples, threshold=0))) == 3


@pytest.mark.parametrize("samples", [[], np.zeros(5), np.zeros(RATE), np.full(9 * RATE, 0.1)])
def test_silence_gives_nothing(recognizer, samples):
    assert finals(recognizer, [samples], threshold=0) == []


def test_a_louder_room_is_learned(recognizer):
    rng = np.random.default_rng(0)
    samples = np.concatenate([np.zeros(RATE), 0.002 * rng.normal(size=6 * RATE), room()])
    assert texts(finals(recognizer, samples)) == SAID


@pytest.mark.parametrize("is_endless", [False, True])
def test_memory_stays_flat(recognizer, is_endless):
    samples = room()[RATE : int(1.4 * RATE)] if is_endless else room()

    def peak(seconds):
        tracemalloc.start()
        repeats = (samples for _ in range(seconds * RATE // len(samples)))
        assert sum(1 for _ in recognizer.stream(repeats, RATE, partials=False))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(120) < 1.3 * peak(30)


def test_an_endless_source_is_read_lazily(recognizer):
    results = recognizer.stream((room() for _ in iter(int, 1)), RATE, partials=False)
    assert texts(islice(results, 6)) == SAID + SAID[:2]


def test_sentences_are_cut_at_pauses(tone_model, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "a.gram").write_text("#JSGF V1.0; grammar a; public <a> = (bad+ | bed) oak;")
    said = [["bad", "oak"], ["kodak", "ode"], ["bed", "oak"]]
    sounds = [tones.say(words, rng).samples for words in said]
    hiss = sounds[0][:200].std()
    chunks = [part for one in sounds for part in (hiss * rng.normal(size=RATE), one)]
    model = latens.load(tone_model)
    assert texts(finals(model, chunks)) == [" ".join(words) for words in said]
    found = finals(model.with_language(grammar=tmp_path / "a.gram"), chunks)
    assert [one.text for one in found] == ["bad oak", "", "bed oak"]
    assert len(finals(model, chunks, pause=2)) == 1


def test_a_long_recording_gives_its_commands(recognizer, tmp_path):
    soundfile.write(path := tmp_path / "long.flac", room(SAID * 2), RATE)
    whole, part = recognizer.recognize_each([path, Utterance(path, start=5)])
    assert whole.text == recognizer.recognize(room(SAID * 2), RATE).text == " ".join(SAID * 2)
    assert [one.start for one in part.words] == pytest.approx(5.5 + 1.5 * np.arange(5), abs=0.08)
    assert whole.confidence == min(one.confidence for one in whole.commands)
    assert len(recognizer.recognize(path, commands=False).words) == 1
    assert recognizer.recognize(room(SAID[:2]), RATE, commands=True).text == "rise hill"


@pytest.mark.parametrize(
    ("chunks", "options", "message"),
    [
        ([np.ones(9)], {}, "does not say its rate"),
        ([b"ab"], {"sample_rate": RATE}, "frombuffer"),
        ([np.full(9, np.nan)], {"sample_rate": RATE}, "NaN"),
        ([np.ones((9, 2))], {"sample_rate": RATE}, "one channel"),
        ([Audio(np.ones(9), 8000), Audio(np.ones(9), 16000)], {}, "one rate"),
        ([np.ones(9)], {"sample_rate": 16}, "holds nothing|Give"),
        ("a.wav", {}, "use recognize"),
        ([], {"threshold": 50}, "from 0 to 1"),
        ([], {"pause": 300}, "pause is 300"),
    ],
)
def test_mistakes_are_explained(recognizer, chunks, options, message):
    with pytest.raises(latens.InputError, match=message):
        list(recognizer.stream(chunks, **options))
