import hashlib
import json
import pickle

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import latens
from latens.core.errors import FileError
from latens.formats.model_file import ModelRecord, check_replaceable, read_model, write_model

GRID = np.arange(12.0).reshape(3, 4)
METADATA = {"words": ["صفر", "0" * 64, 'a"b'], "front_end": {"rate": 8000, "low": 0.1, "top": None}}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "m.latens", ModelRecord("hmm", METADATA, {"means": GRID}))
    return tmp_path / "m.latens"


@pytest.mark.parametrize(
    "array",
    [
        GRID.T,
        GRID[::-1, ::2],
        np.broadcast_to(GRID[0], (5, 4)),
        GRID.astype(">f4"),
        GRID.astype(np.int32),
        GRID > 4,
        np.array(2.5),
        np.zeros((0, 3)),
        np.array([-np.inf, np.nan]),
    ],
)
def test_round_trip(path, array):
    write_model(path, ModelRecord("gmm", METADATA, {"flags": np.ones(3, bool), "x": array}))
    record = read_model(path)
    assert (record.kind, record.metadata, list(record.arrays)) == ("gmm", METADATA, ["flags", "x"])
    expected = array.astype(array.dtype.newbyteorder("="))
    np.testing.assert_array_equal(record.arrays["x"], expected, strict=True)
    assert record.arrays["x"].flags.writeable
    assert record.arrays["x"].flags.aligned


def test_metadata_takes_numpy_scalars_and_infinity(path):
    write_model(path, ModelRecord("hmm", {"n": np.int64(3), "history": [-np.inf]}, {}))
    assert read_model(path).metadata == {"n": 3, "history": [-np.inf]}


def test_equal_models_give_equal_bytes(tmp_path):
    write_model(tmp_path / "a", ModelRecord("hmm", {"p": 1, "q": 2}, {"x": GRID, "y": GRID.T}))
    arrays = {"y": GRID.T.copy(), "x": np.asfortranarray(GRID)}
    write_model(tmp_path / "b", ModelRecord("hmm", {"q": 2, "p": 1}, arrays))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_format_one_as_documented_opens(path):
    """Built by hand, so that a change to the writer and reader together cannot pass."""
    document = {"checksum": "0" * 64, "format_version": 1, "kind": "hmm", "metadata": {"n": 1}}
    header = {
        "__metadata__": {"latens": json.dumps(document | {"latens_version": "0.1.0"})},
        "x": {"dtype": "I16", "shape": [2], "data_offsets": [0, 4]},
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    data = len(text).to_bytes(8, "little") + text + b"\1\0\2\0"
    path.write_bytes(data.replace(b"0" * 64, hashlib.sha256(data).hexdigest().encode()))
    record = read_model(path)
    assert (record.kind, record.metadata, record.arrays["x"].tolist()) == ("hmm", {"n": 1}, [1, 2])


def test_other_programs_can_read_the_arrays(path):
    np.testing.assert_array_equal(safetensors.numpy.load_file(path)["means"], GRID)


@pytest.mark.parametrize("mask", [0x01, 0x29, 0xFF])  # 0x29 turns the header's padding into tabs
def test_every_changed_byte_is_caught(path, mask):
    data = path.read_bytes()
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([data[at] ^ mask]) + data[at + 1 :])
        with pytest.raises(FileError, match=r"damaged|truncated"):
            read_model(path)


def test_every_truncation_is_named(path):
    data = path.read_bytes()
    for size in range(1, len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(FileError, match="truncated"):
            read_model(path)


def test_a_newer_format_names_its_writer(path):
    document = {"format_version": 2, "latens_version": "9.1.0"}
    path.write_bytes(safetensors.numpy.save({"x": GRID}, {"latens": json.dumps(document)}))
    with pytest.raises(FileError, match=rf"newer latens \(9\.1\.0.*{latens.__version__}.*Upgrade"):
        read_model(path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (pickle.dumps({"means": [1.0]}), "pickle"),
        (b"RIFF\0\0\0\0WAVEfmt ", "audio file"),
        (safetensors.numpy.save({"x": GRID}), "another program"),
        (safetensors.numpy.save({"x": GRID}, {"format": "pt"}), "another program"),
        (b"path,text,speaker\n", "not a latens model"),
    ],
)
def test_foreign_files(path, data, cause):
    path.write_bytes(data)
    with pytest.raises(FileError, match=cause) as caught:
        read_model(path)
    assert caught.value.path == str(path)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(FileError, match="no such model"):
        read_model(tmp_path / "gone")
    with pytest.raises(FileError, match="is a folder"):
        read_model(tmp_path)


def test_a_model_may_replace_a_model_of_any_name_but_no_other_data(path):
    other = path.with_name("model.bin")
    check_replaceable(other)
    for replaceable in (b"", path.read_bytes(), path.read_bytes()[:100]):
        other.write_bytes(replaceable)
        check_replaceable(other)
    for data in (b"x", b"path,text\na.wav,yes\n", safetensors.numpy.save({"means": GRID})):
        other.write_bytes(data)
        with pytest.raises(FileError, match="left alone"):
            check_replaceable(other)
