import os
from pathlib import Path

import platformdirs
import pytest
import sounds
import tones
from hypothesis import settings

import latens

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    """Stands in for the user's own, which tests must leave alone."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: folder)
    return folder


@pytest.fixture(scope="session")
def shared():
    """The folder of public corpora (`data/`) and HTK's reference output (`htk/`)."""
    folder = os.environ.get("LATENS_SHARED")
    if not folder:
        pytest.skip("needs the reference data: set LATENS_SHARED to its folder")
    return Path(folder).resolve(strict=True)


@pytest.fixture(scope="session")
def whistles(tmp_path_factory):
    """A corpus of three synthetic words, in label folders. Tests must not change its files."""
    return tuple(sounds.record(tmp_path_factory.mktemp("whistles")))


@pytest.fixture(scope="session")
def whistle_folder(whistles):
    return whistles[0].path.parents[1]


@pytest.fixture(scope="session")
def whistle_model(whistles, tmp_path_factory):
    """The file of a recognizer trained on `whistles`."""
    path = tmp_path_factory.mktemp("models") / "whistles.latens"
    latens.Recognizer.train(whistles).save(path)
    return path


@pytest.fixture(scope="session")
def sentences(tmp_path_factory):
    """A corpus of the language of tones, with `tones.dic` above its folder. Do not change it."""
    folder = tmp_path_factory.mktemp("tones")
    (folder / "tones.dic").write_text(tones.LEXICON)
    return tuple(tones.record(folder / "sentences", 75))


@pytest.fixture(scope="session")
def tone_lexicon(sentences):
    return sentences[0].path.parents[1] / "tones.dic"


@pytest.fixture(scope="session")
def tone_model(sentences, tone_lexicon):
    """The file of a recognizer trained on `sentences`, by phones."""
    path = tone_lexicon.with_suffix(".latens")
    latens.Recognizer.train(sentences, lexicon=tone_lexicon).save(path)
    return path
