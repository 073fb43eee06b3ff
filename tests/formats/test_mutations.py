"""Whatever is done to a file, its reader gives a result or a `LatensError`."""

import contextlib
import copy
import io
import random
import re
from dataclasses import replace
from pathlib import Path

import htk_samples
import numpy as np
import pytest

import latens
from latens.formats.annotations import read_annotations
from latens.formats.frames import Stored, read_frames
from latens.formats.htk.config import read_config
from latens.formats.htk.labels import read_mlf
from latens.formats.htk.parameters import write_parameters
from latens.formats.kaldi_archives import read_archive
from latens.formats.model_file import read_model, write_model

ROUNDS = 60
MODELS = Path(__file__).parents[1] / "speech" / "data"

NUMBERS = [b"0", b"-1", b"1e999", b"nan", b"inf", b"1e-320", b"65536", b"2147483648", b"9" * 30,
           b"9" * 5000, b"1,5", b"", "²".encode(), "٣".encode()]  # fmt: skip
MARKS = [*(bytes([one]) for one in b"\0\n\r\t \"'\\/<>[](){}|*+=;:,.~#%&!-\xff"), b"\xef\xbb\xbf",
         b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\0\0\0\0", b"\xff" * 8]  # fmt: skip


def mutated(data, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        start = rng.randrange(len(data) + 1)
        stop, mark = start + rng.choice([1, 2, 8, 40]), rng.choice(MARKS)
        lines, numbers = data.split(b"\n"), list(re.finditer(rb"\d[\d.]*", data))
        match rng.randrange(8):
            case 0:
                data = data[:start] + rng.randbytes(1) + data[start + 1 :]
            case 1:
                data = data[:start] + mark + data[start + len(mark) :]
            case 2:
                data = data[:start] + mark * rng.choice([1, 1, 2, 3000]) + data[start:]
            case 3:
                data = data[:start] + data[rng.choice([stop, stop, len(data)]) :]
            case 4:
                data = data[:stop] + data[start:stop] * rng.choice([1, 50]) + data[stop:]
            case 5:
                lines[rng.randrange(len(lines))] = rng.choice([b"", *lines])
                data = b"\n".join(lines)
            case _ if numbers:
                found = rng.choice(numbers)
                data = data[: found.start()] + rng.choice(NUMBERS) + data[found.end() :]
    return data


def saved(write):
    return lambda path: (write(path), path.read_bytes())[1]


def numpy_file():
    np.save(content := io.BytesIO(), np.arange(12.0).reshape(4, 3))
    return content.getvalue()


def sphere(coding, body):
    header = (
        "NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i 32\nsample_rate -i 8000\n"
        f"sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s{len(coding)} {coding}\n"
        "end_head\n"
    )
    return header.encode().ljust(1024) + body


def shorten():
    """Two blocks of 16 samples: one by differences, and one by linear prediction."""

    def code(value, n_low):
        return "0" * (value >> n_low) + "1" + format(value % 2**n_low + 2**n_low, "b")[1:]

    bits = "".join(code(x.bit_length(), 2) + code(x, x.bit_length()) for x in (5, 1, 16, 2, 4, 0))
    errors = "".join(code(value % 7, 3) for value in range(16))
    bits += code(1, 2) + code(2, 3) + errors
    bits += code(7, 2) + code(2, 3) + code(1, 2) + code(40, 6) + errors + code(4, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\x02" + int(bits, 2).to_bytes(len(bits) // 8)


def read_all_columns(path):
    table = latens.read_table(path)
    for name in table.names:
        for read in (table.text, table.numbers, table.dates):
            with contextlib.suppress(latens.LatensError):
                read(name)


def import_and_recognise(path):
    lists = {"hmm_list": path.with_name("hmmlist"), "dictionary": path.with_name("dict")}
    model = latens.import_htk(path.with_name("a.mmf"), **lists)
    model.recognize(np.arange(12.0).reshape(6, 2))


def shortened(path):
    path.write_bytes(sphere("pcm,embedded-shorten-v2.00", path.read_bytes()))
    latens.read_audio(path)


def features_of_directory(path):
    for one in latens.read_corpus(path.with_name("feats.scp")):
        read_frames(one.path, one.stored)


ARPA = """\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n-99 <s> -0.3\n-0.5 </s>\n-0.4 a -0.2\n-0.6 b
\n\\2-grams:\n-0.1 <s> a\n-0.2 a b\n\n\\end\\\n"""
JSGF = """#JSGF V1.0 UTF-8;
grammar a; // note\n<n> = /2/ one {1} | /0.5/ "twenty two" | /1/ <NULL>;
/* more */ public <s> = [please] (go <n>+ | stop*) [<s>];\n"""
TEXTGRID = """File type = "ooTextFile"\nObject class = "TextGrid"\nxmin = 0\nxmax = 2
tiers? <exists>\nsize = 2
item []:\nitem [1]:\nclass = "IntervalTier"\nname = "a"\nxmin = 0\nxmax = 2
intervals: size = 2\nintervals [1]:\nxmin = 0\nxmax = 0.5\ntext = "hi"\n0.5 2 "yo"
"TextTier" "b" 0 2 1\n1.5 "x"\n"""
EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="a.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="10"/></HEADER><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="500"/>\n<TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="900"/>
</TIME_ORDER><TIER TIER_ID="a" PARTICIPANT="p">\n<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1"
TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2"><ANNOTATION_VALUE>hi</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>
</ANNOTATION></TIER><TIER TIER_ID="b">\n<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>yo</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""  # noqa: E501
TABLE = """Readings\ntime;day;level;note\n2024-01-30T10:00+01:00;30/01/24;1.234,5;"a;b"
2024-01-31T10:00+01:00;31/01/24;NA;c\n2024-02-01T10:00+01:00;01/02/24;-7,25;\n"""
FRAMES = np.arange(24.0).reshape(8, 3)


def frames_of(path):
    return read_frames(path, Stored())


def directory(path):
    return latens.read_corpus(path.parent)


def script(path):
    return latens.read_corpus(path.with_name("a.scp"))


# The files of one folder, and the readers of those that are mutated in turn.
FILES = {
    "a.arpa": (ARPA, latens.read_arpa),
    "a.gram": (JSGF, latens.read_grammar),
    "a.dic": (';;; note\nA  AH0\nA(2) EY1\n"B C" [x] 0.5 b iy sp\n', latens.read_lexicon),
    "lexicon.csv": ('word,probability,phones\na,0.5,ah\n"b,c",1,b iy\n', latens.read_lexicon),
    "a.TextGrid": (TEXTGRID, read_annotations),
    "a.eaf": (EAF, read_annotations),
    "a.txt": ("0.5\t1.25\thi\n\\\t100.0\t200.0\n2,0\t3,0\tyo\n", read_annotations),
    "a.sph": (sphere("pcm", bytes(range(64))), latens.read_audio),
    "b.sph": (sphere("pcm,embedded-shorten-v2.00", shorten()), latens.read_audio),
    "c.sph": (shorten(), shortened),
    "table.csv": (TABLE, read_all_columns),
    "list.csv": ("path,text,start,end\na.wav,yes,0.5,1\nb/c.wav,no,1,2\n", latens.read_corpus),
    "wav.scp": ("r1 a.wav\nr2 b/c.wav\n", directory),
    "segments": ("u1 r1 0.5 1.5\nu2 r2 0 -1\n", directory),
    "text": ("u1 yes\nu2 no\n", directory),
    "utt2spk": ("u1 s1\nu2 s2\n", directory),
    "a.ark": (htk_samples.archive()[0], lambda path: [*read_archive(path)]),
    "feats.scp": ("u1 a.ark:5\nu2 a.ark:5[0:1]\n", features_of_directory),
    "frame_shift": ("0.01\n", features_of_directory),
    "a.npy": (numpy_file(), frames_of),
    "a.mfc": (saved(lambda path: write_parameters(path, FRAMES, "MFCC_0")), frames_of),
    "b.mfc": (saved(lambda path: write_parameters(path, FRAMES, "MFCC_C")), frames_of),
    "c.mfc": (saved(lambda path: write_parameters(path, FRAMES, "MFCC_C_K")), frames_of),
    "config": (htk_samples.CONFIG, read_config),
    "a.mlf": (htk_samples.MLF, lambda path: (read_mlf(path), script(path))),
    "a.scp": ('a.mfc\nno_12.mfc=b.mfc[2,5]\n"b 1.wav"\nb2=a.sph[0,20]\n', script),
    "a.mmf": (htk_samples.MMF, import_and_recognise),
    "hmmlist": (htk_samples.HMM_LIST, import_and_recognise),
    "dict": (htk_samples.DICTIONARY, import_and_recognise),
    "binary.mmf": (htk_samples.binary_mmf(), latens.import_htk),
    "a.latens": (
        saved(lambda path: write_model(path, read_model(MODELS / "format1.latens"))),
        read_model,
    ),
}


@pytest.fixture
def folder(tmp_path):
    for name, (content, _) in FILES.items():
        data = content(tmp_path / name) if callable(content) else content
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return tmp_path


@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_is_read_or_refused(folder, name):
    path, read, rng = folder / name, FILES[name][1], random.Random(name)
    sound, n_refused = path.read_bytes(), 0
    read(path)
    for _ in range(ROUNDS):
        path.write_bytes(mutated(sound, rng))
        try:
            read(path)
        except latens.LatensError:
            n_refused += 1
    assert n_refused


def mutated_record(record, rng):
    """One array or one entry of the metadata is changed, behind a checksum that matches."""
    metadata, arrays = copy.deepcopy(record.metadata), dict(record.arrays)
    if rng.random() < 0.5:
        array = arrays.pop(name := rng.choice(list(arrays)))
        poked = array.astype(float)
        poked.flat[rng.randrange(array.size)] = rng.choice([-1, 0, 0.5, 2**31 - 1, 1e300, np.nan])
        others = [poked, poked, array[:0], array[:-1], array[None], array.ravel()[0], array > 0]
        if (choice := rng.randrange(len(others) + 1)) < len(others):
            arrays[name] = others[choice]
    else:
        holder = metadata
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], dict | list) and holder[key]) or rng.random() < 0.25:
                break
            holder = holder[key]
        holder[key] = rng.choice([None, -1, 0, 10**400, 1e308, np.nan, "", "x", [], [[]], {}, True])
    return replace(record, metadata=metadata, arrays=arrays)


@pytest.mark.parametrize("name", ["format1", "sentences", "segments", "mixar", "adapted", "htk"])
def test_a_model_with_mutated_parts_is_loaded_or_refused(folder, name):
    path, rng = folder / "mutated.latens", random.Random(name)
    lists = {"hmm_list": folder / "hmmlist", "dictionary": folder / "dict"}
    latens.import_htk(folder / "a.mmf", **lists).save(path)
    record, n_refused = read_model(path if name == "htk" else MODELS / f"{name}.latens"), 0
    for _ in range(ROUNDS):
        write_model(path, mutated_record(record, rng))
        try:
            latens.load(path)
        except latens.LatensError:
            n_refused += 1
    assert n_refused
