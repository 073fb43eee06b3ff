import csv

import pytest

from latens import FileError
from latens.formats.spreadsheet import check_spreadsheet, write_spreadsheet

HEADER = ("label", "score")


def written(path, cell):
    write_spreadsheet(path, HEADER, [(cell, -0.5)])
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, (label, score) = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert (tuple(header), score) == (HEADER, -0.5)
    return label


@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", "  =1+1", "\t=1", "\r=1"])
def test_a_formula_is_marked_as_text(tmp_path, text):
    assert written(tmp_path / "a.csv", text) == f"'{text}"


@pytest.mark.parametrize("text", ["صفر", "a;=1", 'a",=1', "two\nlines", "1=1", ""])
def test_other_text_comes_back_as_it_was(tmp_path, text):
    assert written(tmp_path / "a.csv", text) == text


def test_only_earlier_results_may_be_replaced(tmp_path):
    path = tmp_path / "a.csv"
    check_spreadsheet(path, HEADER)
    write_spreadsheet(path, HEADER, [("yes", 1)])
    check_spreadsheet(path, HEADER)
    path.write_text("label,score,my notes\n")
    with pytest.raises(FileError, match="left alone"):
        check_spreadsheet(path, HEADER)
