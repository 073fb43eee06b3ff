import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import htk_samples
import numpy as np
import pytest
from scipy.stats import norm

import latens
from latens import FileError, InputError
from latens.formats.htk.labels import read_mlf
from latens.formats.htk.mmf import read_mmf
from latens.formats.htk.parameters import read_parameters, write_parameters
from latens.language.network import WordNetwork
from latens.search.beam import Beams
from latens.search.graph import expand_each
from latens.speech.decoder import Decoder
from latens.speech.forcing import forced_path, transcript_network

agreement = SimpleNamespace(
    **runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "htk_agreement.py")
)


@pytest.fixture
def small(tmp_path):
    def small(hmm_list="sil\nsp\na\nb\n", dictionary=htk_samples.DICTIONARY, **options):
        for name, text in {"mmf": htk_samples.MMF, "list": hmm_list, "dict": dictionary}.items():
            (tmp_path / name).write_text(text)
        lists = {"hmm_list": tmp_path / "list", "dictionary": tmp_path / "dict"}
        return latens.import_htk(tmp_path / "mmf", **lists, **options)

    return small


def imported(folder):
    return latens.import_htk(
        folder / "models.mmf", config=folder / "config", hmm_list=folder / "hmmlist",
        dictionary=folder / "dict",
    )  # fmt: skip


@pytest.mark.parametrize("mmf", ["digits.mmf", "digits.bin.mmf"])
def test_word_models_give_the_words_and_scores_of_hvite(shared, mmf):
    folder = shared / "htk" / "digits"
    lists = folder / "test20.scp", folder / "test20.rec.mlf"
    count, differing, error = agreement.word_agreement(agreement.digits(folder, mmf), *lists)
    assert (count, differing) == (20, 0)
    assert error < 1e-2


def test_tied_triphones_give_the_words_times_and_scores_of_hvite(shared, tmp_path):
    folder = shared / "htk" / "an4_tied"
    agreement.triphones(folder).save(tmp_path / "a.latens")
    model = latens.load(tmp_path / "a.latens")
    lists = folder / "test5.scp", folder / "test5.rec.mlf"
    count, differing, error = agreement.sentence_agreement(model, *lists)
    assert (count, differing) == (5, 0)
    assert error < 1e-2
    theirs = read_mlf(folder / "test5.align.mlf")
    corpus = latens.read_corpus(folder / "test5.scp")
    for one, result in zip(corpus, model.align(corpus), strict=True):
        labels = [label for label in theirs.find(str(one.path)) if label.end > label.start]
        network = transcript_network(one.text.split(), model.spelling)
        (graph,) = expand_each([network], model.models.tying)
        path = forced_path(graph, model.models, read_parameters(one.path).frames, Beams(900, 9000))
        names = np.array(["sil", *model.spelling.units])[path.sounds[0]]
        assert names.tolist() == [label.name for label in labels]
        assert path.starts.tolist() == [round(100 * label.start) for label in labels]
        # The aligner bounds what a frame can cost, which moves some edges.
        starts = [label.start for label in labels if label.above and label.name != "sil"]
        np.testing.assert_allclose([word.start for word in result.words], starts, atol=0.08)


def test_one_pass_is_that_of_herest(shared):
    log_likelihood, errors = agreement.reestimation(shared / "htk" / "digits")
    assert log_likelihood == pytest.approx(-67.01910, abs=1e-4)
    assert max(errors.values()) < 1e-3


def test_export_then_import_changes_nothing(shared, tmp_path):
    words, phones = (shared / "htk" / name for name in ("digits", "an4_tied"))
    assert agreement.survives_export(agreement.digits(words), tmp_path / "words")
    assert agreement.survives_export(agreement.triphones(phones), tmp_path / "phones")
    assert len(read_mmf(tmp_path / "phones" / "models.mmf").states) == 188


def test_an_imported_model_takes_audio_and_adapts(shared):
    folder = shared / "htk"
    model = agreement.digits(folder / "digits")
    files = sorted((folder / "frontend" / "wav").glob("[0-9]*.wav"))
    statics = [folder / "frontend" / "MFCC_0" / f"{one.stem}.htk" for one in files]
    heard, read = model.recognize_each(files), model.recognize_each(statics)
    assert [one.text for one in heard] == [one.text for one in read]
    assert len({one.text for one in heard}) == 4
    corpus = latens.read_corpus(
        folder / "digits" / "mllr" / "adapt.scp", mlf=folder / "digits" / "words.mlf"
    )
    assert model.adapt(corpus).trained_on.adaptations[0].gain > 1
    assert model.evaluate(corpus, adapt=True).wer == 0


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("across", [False, True])
def test_the_best_path_is_that_of_brute_force(small, tmp_path, across, seed):
    """Through models with a tee, two entries, two exits and a step back."""
    # Across words, only the contexts that the sentence has lead to each phone's own model.
    right = {("sil", "b", "a"), ("b", "a", "b"), ("a", "b", "sil")}
    triphones = "".join(
        f"{before}-{phone}+{after} {phone if (before, phone, after) in right else 'sil'}\n"
        for before, phone, after in itertools.product(["sil", "a", "b"], "ab", ["sil", "a", "b"])
    )
    model = small("sil\nsp\n" + (triphones if across else "a\nb\n"))
    model = model.with_language(grammar=WordNetwork.sentence(["B", "AB"]))
    found, frames = read_mmf(tmp_path / "mmf"), np.random.default_rng(seed).normal(0, 3, (7, 2))

    def best(names, state, time):
        """From a state of the first of `names`, having emitted `time` frames."""
        states, matrix = found.models[names[0]]
        row, scores = found.matrices[matrix][state], [-np.inf]
        if row[-1]:
            onward = best(names[1:], 0, time) if names[1:] else (0 if time == 7 else -np.inf)
            scores.append(np.log(row[-1]) + onward)
        for target in np.flatnonzero(row[:-1]) if time < 7 else ():
            scores.append(
                np.log(row[target])
                + emitted[states[target - 1]][time]
                + best(names, target, time + 1)
            )
        return max(scores)

    emitted = [
        np.log(norm.pdf(frames[:, None], means, np.sqrt(variances)).prod(axis=2) @ weights)
        for weights, means, variances in found.states
    ]
    ends = itertools.product([[], ["sil"]], repeat=2)
    wanted = np.log(0.5) + max(best([*a, "b", "sp", "a", "b", "sp", *z], 0, 0) for a, z in ends)
    decoder = Decoder(model.models, model.spelling, model.language, model.weights)
    trace = decoder.search(frames.astype(np.float32), model.models.emissions, Beams(1000, 1000))
    assert trace.best.score == pytest.approx(wanted, abs=1e-3)


def test_reestimation_raises_the_likelihood_of_phone_models(small, tmp_path):
    rng, corpus = np.random.default_rng(0), []
    for take in range(12):
        centres = np.repeat([[0, 0], [3, -3], [5, 1], [0, 0], [-3, 3], [-3, -5], [0, 0]], 4, axis=0)
        write_parameters(path := tmp_path / f"{take}.htk", rng.normal(centres))
        corpus.append(latens.Utterance(path, "A B"))
    model, history = small(), []
    for _ in range(4):
        model, log_likelihood = latens.reestimate_htk(model, corpus)
        history.append(log_likelihood)
    assert (np.diff(history) > 0).all()
    assert model.evaluate(corpus).wer == 0


def test_new_words_get_their_contexts_and_a_pause(small):
    model = small(htk_samples.HMM_LIST, "AB a b sp\n")
    spelling = model.with_language(
        lexicon=latens.Lexicon({"NEW": {"a b": 1}, "BA": {"b a": 1}})
    ).spelling
    assert [names for names, _ in spelling.ways("NEW")] == [["a+b", "a-b", "sp"], ["a+b", "a-b"]]
    assert not spelling.ways("BA")


def test_what_cannot_be_imported_is_named(small, tmp_path):
    with pytest.raises(FileError, match=r"not listed: .*b\+a"):
        small(htk_samples.HMM_LIST + "b-a a\n", "BA b a sp\n")
    with pytest.raises(InputError, match=r"need the model sil-a\+b, which is not listed"):
        small("sil\nsp\na-b+sil b\nsil-a+a a\nb-a+a a\n", "AB a b sp\n").with_language(
            grammar=WordNetwork.sentence(["AB"])
        ).recognize(np.eye(9, 2))
    with pytest.raises(FileError, match="line 2 names 'c'"):
        small("a\nc\n")
    (tmp_path / "config").write_text(htk_samples.CONFIG)
    with pytest.raises(FileError, match="makes MFCC_E_D_A, and the models take USER"):
        small(config=tmp_path / "config")


def test_our_word_models_go_to_htk_with_features_of_their_own(whistles, whistle_model, tmp_path):
    model = latens.load(whistle_model)
    (note,) = latens.export_htk(model, tmp_path).notes
    assert "level normalisation" in note
    assert "--model MODEL --format htk" in note
    files = latens.write_features(whistles, tmp_path / "features", format="htk", model=model)
    results = imported(tmp_path).recognize_each([one.output for one in files])
    assert [one.text for one in results] == [one.text for one in whistles]
    (tmp_path / "dict").write_text("mine")
    with pytest.raises(FileError, match="left alone"):
        latens.export_htk(model, tmp_path)


def test_our_phone_models_go_to_htk(sentences, tone_model, tmp_path):
    model, some = latens.load(tone_model), sentences[:8]
    assert "learned projection" in latens.export_htk(model, tmp_path).notes[0]
    files = latens.write_features(some, tmp_path / "features", format="htk", model=model)
    back = imported(tmp_path).with_language(lm=model.language)
    corpus = [latens.Utterance(one.output, one.utterance.text) for one in files]
    back.save(tmp_path / "back.latens")
    assert latens.load(tmp_path / "back.latens").evaluate(corpus).wer == 0
    assert agreement.survives_export(back, tmp_path / "again")
    for ours, theirs in zip(model.align(some), back.align(corpus), strict=True):
        starts = [[word.start for word in one.words] for one in (ours, theirs)]
        np.testing.assert_allclose(*starts, atol=0.03)
