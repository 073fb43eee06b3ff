import struct

import htk_samples
import numpy as np
import pytest

import latens
from latens import BadFilesError, FileError
from latens.formats.frames import read_frames
from latens.formats.kaldi_archives import read_archive, write_archive

FRAMES = np.random.default_rng(0).normal(size=(40, 5)).astype(np.float32)


def test_every_form_of_matrix(tmp_path):
    data, wanted = htk_samples.archive()
    (tmp_path / "a.ark").write_bytes(data)
    utterances = latens.find_recordings([tmp_path / "a.ark"])
    assert [one.id for one in utterances] == [
        "text",
        "single",
        "double",
        "columns",
        "words",
        "bytes",
    ]
    for one, values in zip(utterances, wanted, strict=True):
        np.testing.assert_allclose(read_frames(one.path, one.stored).values, values, atol=1e-6)


def test_kaldis_own_code_agrees(tmp_path):
    kaldi = pytest.importorskip("kaldi_native_io")
    path = tmp_path / "a.ark"
    with kaldi.CompressedMatrixWriter(f"ark:{path}") as writer:
        for method in ("kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"):
            writer.write(method, FRAMES, getattr(kaldi.CompressionMethod, method))
    ours = dict(read_archive(path))
    assert len(ours) == 3
    with kaldi.SequentialFloatMatrixReader(f"ark:{path}") as reader:
        for key, theirs in reader:
            np.testing.assert_allclose(ours[key], theirs, atol=1e-5)
    with kaldi.FloatMatrixWriter(f"ark,t:{path}") as writer:
        writer.write("a", FRAMES)
    np.testing.assert_allclose(dict(read_archive(path))["a"], FRAMES, atol=1e-5)
    write_archive(path, {"a": FRAMES})
    with kaldi.RandomAccessFloatMatrixReader(f"ark:{path}") as reader:
        np.testing.assert_array_equal(reader["a"], FRAMES)


def test_a_directory_of_features(tmp_path):
    offsets = write_archive(tmp_path / "mfcc" / "raw.ark", {"a": FRAMES, "b": -FRAMES})
    (folder := tmp_path / "data").mkdir()
    scp = f"a mfcc/raw.ark:{offsets['a']}\nb mfcc/raw.ark:{offsets['b']}[10:19]\n"
    files = {
        "feats.scp": scp,
        "text": "a yes\nb no\n",
        "utt2spk": "a s\nb t",
        "frame_shift": "0.03",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    _, second = latens.read_corpus(folder)
    assert (second.id, second.text, second.speaker) == ("b", "no", "t")
    values, _, shift = read_frames(second.path, second.stored)
    assert (values.tolist(), shift) == ((-FRAMES[10:20]).tolist(), 0.03)
    (folder / "wav.scp").write_text("a a.wav\nb b.wav\n")
    assert not latens.read_corpus(folder)[1].is_precomputed
    assert latens.read_corpus(folder / "feats.scp")[1] == second


def test_a_command_is_never_run(tmp_path):
    (tmp_path / "feats.scp").write_text(f"a touch {tmp_path / 'ran'} |\n")
    with pytest.raises(BadFilesError, match="never runs a command"):
        latens.find_recordings([tmp_path])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("shape", "message"), [((2**31 - 1, 40), "The limits are"), ((10**6, 40), "shorter than")]
)
def test_claimed_sizes_are_checked_first(tmp_path, shape, message):
    (tmp_path / "a.ark").write_bytes(b"a \0BFM " + struct.pack("<bibi", 4, shape[0], 4, shape[1]))
    with pytest.raises(FileError, match=message):
        dict(read_archive(tmp_path / "a.ark"))
