import csv
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from latens.core.errors import FileError
from latens.formats.tables import read_table, reader

CLEAN = "site name,level,note\nnorth,1.5,dry\nsouth,-20,\n"
LABELS = ["007", "NA", "None", "1.0", "TRUE", "صفر", "ноль", "zéro", "=1+1"]


@pytest.fixture
def table(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def read(*sheets, **options):
        book = openpyxl.Workbook()
        for rows in sheets:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx", **options)

    return read


def column(cells):
    return "x\ty\n" + "".join(f"{cell}\t1\n" for cell in cells)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        CLEAN.replace("-20,", "-20"),
        CLEAN.replace("site name,level", "Site_Name,LEVEL"),
        CLEAN.replace("north,1.5", ' "north" , "1,5" '),
        "sep=:\n" + CLEAN.replace(",", ":"),
        "Levels; all sites, 2024\n\nExported,2024-01-31\n" + CLEAN,
        "Where,,What\n" + CLEAN,
        ",site name,,level,note\n,north,,1.5,dry\n,south,,-20,\n",
    ],
)
@pytest.mark.parametrize("expect", [(), ["level"]])
def test_ways_of_saving_give_the_clean_result(table, text, expect):
    read = table(text, expect=expect)
    assert len(read.names) == 3
    assert read.text("site name") == ["north", "south"]
    assert read.numbers("level").tolist() == [1.5, -20]
    assert read.text("note") == ["dry", ""]


@given(
    st.lists(st.text('ab1é,;\t"\n ').map(lambda cell: f"a{cell}b"), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_reads_what_the_csv_module_writes(tmp_path_factory, cells, separator):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("x", "y"), *((1, c) for c in cells)])
    assert read_table(path).text("y") == cells


def test_labels_keep_their_spelling(table, workbook):
    assert table(column(LABELS)).text("x") == LABELS
    cells = [7, 2.5, True, "007", "NA", "#DIV/0!"]
    spelled = ["7", "2.5", "TRUE", "007", "NA", "#DIV/0!"]
    assert workbook([["x"], *([cell] for cell in cells)]).text("x") == spelled


def test_lines_count_titles_blanks_and_line_breaks(table, workbook):
    assert table('Title\n\nx,y\n1,"a\nb"\n\n2,c\n').lines == [4, 7]
    assert workbook([[], [None, "x", "y"], [], [None, 1, 2]]).lines == [4]


def test_unnamed_index_and_names_differing_in_case(table):
    read = table(",t,T\n0,1,2\n")
    assert read.names == ("column 1", "t", "T")
    assert (read.text("t"), read.text("T"), read.has("u")) == (["1"], ["2"], False)


def test_unquoted_tsv_keeps_its_quotes(table):
    assert table(column(['"Hi" she said', '"no'])).text("x") == ['"Hi" she said', '"no']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of column names"),
        ("1,2\n3,4\n", "no row of column names"),
        ("x,y\n1,2\n3,hello, world\n4,5\n6,7\n8,9\n", "line 3 has 'world' beyond"),
        ('x,y\n1,"a\n2,b\n', "line 2 .* quotation mark"),
        ("x,y\n1,2\nTotal,2\n", "line 3 .* sums up"),
        ("x,x\n1,2\n", "several columns named 'x'"),
        ("a,b\n1,2\n", "no column 'x'. Its columns are 'a', 'b'"),
    ],
)
def test_damage_is_named(table, text, message):
    with pytest.raises(FileError, match=message):
        table(text).text("x")


def test_cell_limit(table, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CELLS", 5)
    with pytest.raises(FileError, match="limit of 5 cells"):
        table(CLEAN)


def test_workbook_sheets_dates_and_numbers(workbook, table):
    rows = [["t", "x"], [date(2024, 2, 1), 1.234], [datetime(2024, 2, 1, 6, 30), None]]
    read = workbook([["Notes"], ["None yet"]], rows)
    assert read.dates("t").tolist() == [datetime(2024, 2, 1), datetime(2024, 2, 1, 6, 30)]
    assert_array_equal(read.numbers("x"), [1.234, np.nan])
    with pytest.raises(FileError, match="could each be the table"):
        workbook(rows, rows)
    with pytest.raises(FileError, match="cannot be read as a spreadsheet"):
        table("PK\x03\x04 cut short")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (column(["1e-3", "", "n/a", "−2"]), [0.001, np.nan, np.nan, -2]),
        (column(["1,234", "1,234.5"]), [1234, 1234.5]),
        (column(["1.234", "1.234,5", "1\xa0234,5"]), [1234, 1234.5, 1234.5]),
        (column(["1.234"]), [1.234]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x;y\n1.234;0,5\n", [1234]),
        ("x;y\n1,234;0,5\n", [1.234]),
        ('x,y\n"1,234",0.5\n', [1234]),
    ],
)
def test_numbers(table, text, expected):
    assert_array_equal(table(text).numbers("x"), expected)


@pytest.mark.parametrize("cell", ["inf", "1e999", "1_0", "1,5", "#DIV/0!", "5 kg", "-", "."])
def test_bad_number_is_named(table, cell):
    with pytest.raises(FileError, match=f"line 3, column 'x': '{cell}'"):
        table(column(["0.5", cell])).numbers("x")


@pytest.mark.parametrize("mark", ".,")
def test_ambiguous_number_needs_the_mark(table, mark):
    read = table(f"x;y\n1{mark}234;1\n")
    with pytest.raises(FileError, match=r"line 2.* thousands separator"):
        read.numbers("x")
    assert read.numbers("x", decimal=mark).tolist() == [1.234]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M", "%d/%m/%y %H:%M"),
        *("%m/%d/%Y %I:%M %p", "%d-%b-%Y %H:%M", "%B %d, %Y, %H:%M", "%Y%m%d %H:%M:%S.%fZ"),
    ],
)
def test_date_spellings(table, spelling):
    moments = [datetime(1995, 2, 1, 15, 30), datetime(2024, 1, 31)]
    cells = [moment.strftime(spelling) for moment in moments]
    assert table(column([*cells, ""])).dates("x").tolist() == [*moments, None]


def test_day_first_and_offsets(table):
    read = table(column(["01/02/2024"]))
    assert read.dates("x", day_first=True)[0] == np.datetime64("2024-02-01")
    assert read.dates("x", day_first=False)[0] == np.datetime64("2024-01-02")
    zoned = table(column(["2024-01-01T01:00+02:00"]))
    assert zoned.dates("x")[0] == np.datetime64("2023-12-31T23:00")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 3.* day_first"),
        (["13/01/2024", "01/14/2024"], "line 3.* another order"),
        (["2024-02-28", "2024-02-30"], "line 3.* not a date"),
        (["45322", "45323"], "line 2.* not a date"),
        (["1995.5"], "not a date"),
        (["31/01/50"], "either century"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "line 3.* zone"),
    ],
)
def test_doubtful_date_is_named(table, cells, message):
    with pytest.raises(FileError, match=message):
        table(column(cells)).dates("x")


@pytest.mark.parametrize("name", ["weather/souda.csv", "series/blood.csv", "sysid/winding.csv"])
def test_real_measurements_match_pandas(shared, name):
    path = shared / "data" / name
    read, frame = read_table(path), pd.read_csv(path)
    assert read.names == tuple(frame)
    for label, values in frame.items():
        if label == "time":
            assert_array_equal(read.dates(label), pd.to_datetime(values))
        else:
            np.testing.assert_allclose(read.numbers(label), values, rtol=1e-12)
