"""Real speech, on folds of the training lists. The limits are loose: they catch breakage."""

import latens


def take(utterance):
    return int(utterance.path.stem.rpartition("_")[2])


def error_rate(corpus, held_out):
    recognizer = latens.Recognizer.train([one for one in corpus if not held_out(one)])
    return recognizer.evaluate(filter(held_out, corpus)).wer


def test_english_digits_by_known_speakers(shared):
    corpus = latens.read_corpus(shared / "data/fsdd/train.csv")
    assert error_rate(corpus, lambda one: take(one) % 3 == 0) < 0.02


def test_english_digits_by_new_speakers(shared):
    corpus = [one for one in latens.read_corpus(shared / "data/fsdd/train.csv") if take(one) < 15]
    assert latens.cross_validate(corpus).wer < 0.12


def test_ten_takes_by_one_speaker(shared):
    corpus = latens.read_corpus(shared / "data/fsdd/train.csv")
    rates = [
        error_rate(
            [u for u in corpus if u.speaker == name and take(u) < 25], lambda u: take(u) > 14
        )
        for name in {one.speaker for one in corpus}
    ]
    assert sum(rates) / len(rates) < 0.03


def test_untrimmed_arabic_digits_by_new_speakers(shared):
    corpus = latens.read_corpus(shared / "data/arabic_digits/train.csv")
    new = sorted({one.speaker for one in corpus})[::3]
    assert error_rate(corpus, lambda one: one.speaker in new) < 0.06
