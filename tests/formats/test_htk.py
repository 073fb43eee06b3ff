import struct

import htk_samples
import numpy as np
import pytest
import soundfile

import latens
from latens import BadFilesError, FileError, InputError
from latens.formats.frames import Stored, read_frames
from latens.formats.htk.config import config_text, read_config
from latens.formats.htk.labels import Label, read_mlf, write_mlf
from latens.formats.htk.mmf import read_mmf
from latens.formats.htk.model_set import mmf_text
from latens.formats.htk.parameters import read_parameters, write_parameters
from latens.formats.htk.scripts import Entry, read_script

FRAMES = np.random.default_rng(0).normal(size=(20, 5)).astype(np.float32)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("big_endian", [True, False])
@pytest.mark.parametrize("storage", ["", "_K", "_C", "_C_K"])
def test_parameters_come_back(tmp_path, storage, big_endian):
    frames = np.column_stack([FRAMES, np.zeros(20), np.full(20, 7.5)])
    write_parameters(tmp_path / "a", frames, f"PLP_D_0{storage}", 0.02, big_endian=big_endian)
    found = read_parameters(tmp_path / "a")
    assert found[1:] == ("PLP_0_D", 0.02)
    np.testing.assert_allclose(found.frames, frames, atol=1e-4 if "C" in storage else 0)
    np.testing.assert_array_equal(read_parameters(tmp_path / "a", slice(3, 9))[0], found[0][3:9])


def test_parameters_are_those_of_hcopy(shared, tmp_path):
    folder = shared / "htk" / "frontend"
    for path in sorted((folder / "MFCC_0_K").glob("*.htk")):
        plain = read_parameters(folder / "MFCC_0" / path.name).frames
        write_parameters(tmp_path / "a", plain, "MFCC_0_K")
        assert (tmp_path / "a").read_bytes() == path.read_bytes()
        packed = read_parameters(folder / "MFCC_0_C_K" / path.name).frames
        np.testing.assert_allclose(packed, plain, atol=1e-3)
    assert len(plain)


def test_damaged_parameters_are_refused(tmp_path, write):
    write_parameters(tmp_path / "a", FRAMES, "USER_K")
    data = (tmp_path / "a").read_bytes()
    for damaged, message in {
        data[:40] + b"x" + data[41:]: "checksum",
        data[:-9]: "not of the size",
        struct.pack(">i", 2**31 - 1) + data[4:]: "not of the size",
        struct.pack(">iihh", 2, 625, 2, 0) + bytes(4): "WAVEFORM",
    }.items():
        with pytest.raises(FileError, match=message):
            read_parameters(write("b", damaged))
    with pytest.raises(FileError, match="only 20 frames"):
        read_parameters(tmp_path / "a", slice(5, 21))
    with pytest.raises(InputError, match="not an HTK kind"):
        write_parameters(tmp_path / "a", FRAMES, "MFCC_Q")


def test_a_header_may_claim_only_so_much(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2, 9000)}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(72_000))
    with pytest.raises(FileError, match="limits are 8,191 features"):
        read_frames(tmp_path / "a.npy", Stored())


def test_every_configuration_gives_the_features_of_hcopy(shared, write):
    folder = shared / "htk" / "frontend"
    configs = sorted(folder.glob("*/config"))
    assert len(configs) == 16
    for config in configs:
        theirs = min(config.parent.glob("*.htk"))
        audio = latens.read_audio(folder / "wav" / f"{theirs.stem}.wav")
        settings = read_config(config, audio.sample_rate)
        (file,) = latens.write_features(
            [latens.Utterance(folder / "wav" / f"{theirs.stem}.wav")],
            write("config", config_text(settings)).parent,
            format="htk",
            **settings.to_dict() | {"low_frequency": settings.low_frequency or None},
        )
        ours, wanted = read_parameters(file.output), read_parameters(theirs)
        assert ours[1:] == wanted[1:]
        np.testing.assert_allclose(ours.frames, wanted.frames, atol=2e-3)
        assert read_config(file.output.with_name("config")) == settings


def test_a_configuration_has_the_defaults_of_htk(write):
    settings = read_config(write("config", "TARGETKIND = mfcc_d_0\nTARGETRATE=1e5"), 8000)
    assert (settings.kind, settings.n_filters, settings.frame_length) == ("MFCC_0_D", 20, 0.0256)
    settings = read_config(write("config", htk_samples.CONFIG + "TARGETRATE = 1\nHREC:NUMCHANS=3"))
    assert (settings.sample_rate, settings.frame_shift, settings.n_filters) == (16000, 0.01, 26)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("USEHAMMING = F\nWARPFREQ = 1.1", r"USEHAMMING \(only T\), WARPFREQ"),
        ("CMEANDIR = cmn", "CMEANDIR"),
        ("ENORMALISE = T\nESCALE = 1.0", "ESCALE"),
        ("TARGETKIND = PLP_0", "USEPOWER"),
        ("TARGETKIND = MFCC_E_D_A_T", "MFCC_E_D_A_T"),
        ("TARGETKIND = MELSPEC", "MELSPEC"),
        ("NUMCEPS = 12.5", "NUMCEPS is '12.5'"),
        ("SOURCERATE = 0", "--sample-rate"),
        ('#include "other"', "#include"),
    ],
)
def test_what_cannot_be_matched_is_named(write, line, message):
    with pytest.raises(FileError, match=message):
        read_config(write("config", htk_samples.CONFIG + line))


def test_script_files(write):
    text = 'a.mfc\r\n\n x.mfc=long.mfc[10,19] \n"my files/b.mfc"\n'
    assert read_script(write("a.scp", text)) == [
        Entry("a.mfc", "a.mfc"),
        Entry("long.mfc", "x.mfc", 10, 19),
        Entry("my files/b.mfc", "my files/b.mfc"),
    ]
    with pytest.raises(FileError, match=r"line 1 .* one file on each line"):
        read_script(write("a.scp", "a.wav a.mfc"))


def test_labels_are_found_by_pattern_and_written(write, tmp_path):
    labels = read_mlf(write("a.mlf", htk_samples.MLF))
    assert labels.find("x/a.mfc")[1] == Label("w", 0.25, 0.4, -20.25, ("ONE",))
    assert labels.find("no_12.mfc") == [Label("NO")]
    assert labels.find("no_123.mfc") is None
    assert [one.name for one in labels.find(r"x\bee.wav")] == ["two words", "café", "7"]
    write_mlf(tmp_path / "b.mlf", dict(labels.entries))
    assert read_mlf(tmp_path / "b.mlf").entries == labels.entries


def test_labels_by_folder(write):
    text = '#!MLF!#\n"*/anna/1.lab"\nA\n.\n"*/ben/1.lab"\nB\n.\n"*/c*d*.lab"\nC\n.\n'
    labels = read_mlf(write("a.mlf", text))
    assert [labels.find(f"x/{name}/1.mfc")[0].name for name in ("ben", "anna", "cod")] == [*"BAC"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"*/a.lab"\nA\n.\n', "does not begin"),
        ('#!MLF!#\n"*/a.lab"\nA\n', "cut short"),
        ('#!MLF!#\n"*/a.lab"\nA\n"*/b.lab"\nB\n.\n', "line 4 begins another"),
        ('#!MLF!#\n"*" -> labels\n', "points to a folder"),
    ],
)
def test_damaged_labels_are_refused(write, text, message):
    with pytest.raises(FileError, match=message):
        read_mlf(write("a.mlf", text))


def test_a_script_with_labels_is_a_corpus(write, tmp_path):
    write_parameters(tmp_path / "long.cmp", FRAMES)
    soundfile.write(tmp_path / "b.wav", np.linspace(0, 1, 800), 8000)
    script = write("train.scp", "a.mfc=long.cmp[5,9]\nno_01=b.wav[80,159]\n")
    with pytest.raises(FileError, match="Give --mlf"):
        latens.read_corpus(script)
    features, audio = latens.read_corpus(script, mlf=write("other.mlf", htk_samples.MLF))
    assert (features.text, audio.text, len(audio.read().samples)) == ("ONE TWO", "NO", 80)
    np.testing.assert_array_equal(read_frames(features.path, features.stored).values, FRAMES[5:10])
    write("words.mlf", htk_samples.MLF)
    assert latens.read_corpus(script) == [features, audio]
    with pytest.raises(BadFilesError, match=r"no words for z\.mfc"):
        latens.read_corpus(write("train.scp", "z.mfc"))


def test_macros_are_resolved_and_ties_are_kept(write):
    found = read_mmf(write("a.mmf", htk_samples.MMF))
    for models in (found, read_mmf(write("b.mmf", mmf_text(found)))):
        assert models.models["sil"].states == models.models["sp"].states
        weights, means, variances = models.states[models.models["a"].states[0]]
        assert weights.tolist() == [0.25, 0.75]
        assert (means.tolist(), variances.tolist()) == ([[5, 5], [4, -4]], [[2, 1.5]] * 2)
        assert models.matrices[models.models["b"].matrix][2].tolist() == [0, 0.25, 0.5, 0.25]
    macros, mark, rest = htk_samples.MMF.partition("~h")
    assert mmf_text(read_mmf([write("m", macros), write("h", mark + rest)])) == mmf_text(found)
    with pytest.raises(FileError, match="macros first"):
        read_mmf(write("h", mark + rest))


def test_binary_models_are_the_text_ones(shared):
    text, binary = (read_mmf(shared / f"htk/digits/digits{end}") for end in (".mmf", ".bin.mmf"))
    assert (binary.kind, binary.models.keys()) == ("MFCC_0_D_A", text.models.keys())
    for name, model in text.models.items():
        for a, b in zip(model.states, binary.models[name].states, strict=True):
            np.testing.assert_array_equal(text.states[a].means, binary.states[b].means)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<DIAGC>", "<FULLC>", "full covariances"),
        ("<STREAMINFO> 1 2", "<STREAMINFO> 2 1 1", "several streams"),
        ("<NULLD>", "<GAMMAD>", "duration models"),
        ("<USER>", "<DISCRETE>", "discrete outputs"),
        ("<Stream> 1", "<TMIX> a", "tied mixtures"),
        ('~u "origin" <MEAN>', '~j "lda" <MEAN>', "input transform"),
        ("<NumMixes> 3", "<NumMixes> 999999999", "limits are 1 and 8,192"),
        ("<NumStates> 4", "<NumStates> 50000", "line 13, .* limits are 1 and 1,000"),
        ("<Variance> 2 1 1", "<Variance> 2 1 0", "not positive"),
        ("0 0.6 0.4 0  0 0 0.7", "0 0.6 0.6 0  0 0 0.7", "do not add up"),
    ],
)
def test_what_is_not_supported_is_named(write, old, new, message):
    with pytest.raises(FileError, match=message):
        read_mmf(write("a.mmf", htk_samples.MMF.replace(old, new)))
