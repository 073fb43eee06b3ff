from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latens.core.errors import FileError
from latens.formats.text import MAX_BYTES, decode, read_text

WORDS = [
    ("cp1252", "zéro un deux arrêt démarrer"),
    ("cp1252", "eins zwei fünf"),
    ("cp1252", "sí no atrás señal número adiós"),
    ("cp1250", "tři čtyři pět šest devět"),
    ("cp1250", "pięć sześć dziewięć"),
    ("cp1251", "да нет"),
    ("cp1253", "ναι όχι αριστερά"),
    ("cp1254", "sıfır üç dört beş altı"),
    ("cp1255", "אפס אחת שתיים שלוש"),
    ("gbk", "打开 关闭 停止 开始 返回"),
    ("cp1256", "صفر واحد اثنان ثلاثة"),
    ("cp932", "ゼロ いち に さん 停止"),
]


@pytest.mark.parametrize(
    "unicode", [None, "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
)
@pytest.mark.parametrize(("code_page", "words"), WORDS)
def test_labels_among_ascii_paths(code_page, words, unicode):
    rows = [f"recordings/take_{take}.wav,{word}\n" for take in range(9) for word in words.split()]
    text = "path,text\n" + "".join(rows)
    assert decode(text.replace("\n", "\r\n").encode(unicode or code_page), Path()) == text


@pytest.mark.parametrize("words", ["sí atrás señal", "niño", "arrêt", "três", "fünf", "før", "più"])
def test_a_few_western_labels(words):
    text = "".join(
        f"clips/{word}_{take}.wav;{word}\n" for take in range(9) for word in words.split()
    )
    assert decode(text.encode("cp1252"), Path()) == text


def test_an_ambiguous_file_is_refused_with_both_readings():
    with pytest.raises(FileError, match=r"'lunedì' in cp1252 and 'lunedě' in cp1250.*as UTF-8"):
        decode("a.wav,lunedì\n".encode("cp1252"), Path())


@given(
    st.text(st.characters(exclude_categories=["C"])),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
)
def test_a_byte_order_mark_is_believed(text, encoding):
    assert decode(f"\ufeff{text}".encode(encoding), Path()) == text


@given(st.text(st.characters(exclude_categories=["C"])), st.sampled_from([0, 300_000]))
def test_utf8_is_read_as_it_is(text, ascii_lines_before):
    text = "a\n" * ascii_lines_before + text
    assert decode(text.encode(), Path()) == text


def test_refuses_absent_binary_and_huge_files(tmp_path):
    path = tmp_path / "list.csv"
    with pytest.raises(FileError, match="cannot be opened"):
        read_text(path)
    path.write_bytes(bytes(range(256)))
    with pytest.raises(FileError, match="not text"):
        read_text(path)
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(FileError, match="limit of 256 MB"):
        read_text(path)
