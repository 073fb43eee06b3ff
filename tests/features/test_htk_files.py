"""Features against the files that HTK's HCopy wrote."""

import struct
from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose

import latens
from latens.cli.main import main

# Each folder's kind, and whatever its configuration has that is not the default.
DEFAULTS = ["FBANK", "LPC", "LPCEPSTRA", "PLP_0", "MFCC", "MFCC_0", "MFCC_E", "MFCC_0_Z"]
DEFAULTS += ["MFCC_0_D", "MFCC_0_D_A", "MFCC_E_D_A_Z"]
FOLDERS = {kind: {"kind": kind} for kind in DEFAULTS} | {
    "MFCC_0_K": {"kind": "MFCC_0"},
    "MFCC_0_E": {"kind": "MFCC_0_E", "low_frequency": 64, "high_frequency": 4000},
    "MFCC_E_options": {
        "kind": "MFCC_E",
        "low_frequency": 300,
        "high_frequency": 3400,
        "remove_dc": True,
        "power_spectrum": True,
        "raw_energy": False,
        "normalise_energy": False,
    },
}


def read_htk(path):
    data = path.read_bytes()
    frames, _, frame_bytes, _ = struct.unpack_from(">iihH", data)
    return np.frombuffer(data, ">f4", frames * frame_bytes // 4, 12).reshape(frames, -1)


def recordings_by_rate(shared, folder):
    """For each rate, the paths, samples and expected frames of a folder's recordings."""
    root, found = shared / "htk/frontend", defaultdict(list)
    for reference in sorted((root / folder).glob("*.htk")):
        path = root / "wav" / f"{reference.stem}.wav"
        audio = latens.read_audio(path)
        found[audio.sample_rate].append((path, audio.samples, read_htk(reference)))
    assert len(found[8000]) >= 4
    return [(rate, *zip(*rows, strict=True)) for rate, rows in found.items()]


def assert_match(found, expected, folder):
    for frames, reference in zip(found, expected, strict=True):
        assert frames.shape == reference.shape
        assert_allclose(frames, reference, rtol=0, atol=2e-3 if "LPC" in folder else 1e-3)


def test_only_compressed_folders_are_left_out(shared):
    configs = (shared / "htk/frontend").glob("*/config")
    plain = {path.parent.name for path in configs if "SAVECOMPRESSED = T" not in path.read_text()}
    assert plain == set(FOLDERS)


@pytest.mark.parametrize("folder", FOLDERS)
def test_front_end(shared, folder):
    for rate, _, waveforms, expected in recordings_by_rate(shared, folder):
        front_end = latens.FrontEnd(sample_rate=rate, **FOLDERS[folder])
        assert_match(map(front_end.fit_transform, waveforms), expected, folder)
        assert_match(front_end.fit_transform(waveforms), expected, folder)


@pytest.mark.parametrize("folder", [*DEFAULTS, "MFCC_0_E"])
def test_command(shared, folder, tmp_path):
    options = ["--features", folder] + ["--band", "64-4000"] * (folder == "MFCC_0_E")
    for _, paths, _, expected in recordings_by_rate(shared, folder):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["features", *map(str, paths), "-o", str(tmp_path), *options])
        assert_match([np.load(tmp_path / f"{p.stem}.npy") for p in paths], expected, folder)
