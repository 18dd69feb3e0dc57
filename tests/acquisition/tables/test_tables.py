import gzip

import numpy as np
import openpyxl
import pytest

from isoresponse.acquisition import InputError
from isoresponse.acquisition.tables.reading import read_table

CLEAN = "stimulus,onset_s,level,kind\n007,1.5,0.25,a\nNA,1234.125,-3,b c\n1e3,3,,a\n"
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1234.125", '"1234,125"').replace("0.25", '"0,25"'),
    "thousands": CLEAN.replace("1234.125", '"1,234.125"'),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.replace("stimulus,onset_s", "STIMULUS,Onset (s)"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Stimulus,,,\nDay 1; rig 2, left ear\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "no last newline": CLEAN.rstrip(),
}


def read(path):
    return read_table(path, ["stimulus", "onset_s"], text=["stimulus"], numbers=["onset_s"])


def check(table):
    assert list(table.columns) == ["stimulus", "onset_s", "level", "kind"]
    assert list(table["stimulus"]) == ["007", "NA", "1e3"]
    assert list(table["onset_s"]) == [1.5, 1234.125, 3]
    np.testing.assert_array_equal(table["level"], [0.25, -3, np.nan])
    assert list(table["kind"]) == ["a", "b c", "a"]


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, how):
    (tmp_path / "t.csv").write_bytes(SAVED[how].encode())
    check(read(tmp_path / "t.csv"))


def test_gzipped_tables_and_workbooks_read_the_same(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    check(read(tmp_path / "t.csv.gz"))
    book = openpyxl.Workbook()
    book.active.append(["Notes on day 1"])
    sheet = book.create_sheet()
    rows = [[7, 1.5, 0.25, "a"], ["NA", 1234.125, -3, "b c"], [], ["1e3", 3, None, "a"]]
    for row in [["Trials"], ["Stimulus", "onset_s", "level", "kind"], *rows]:
        sheet.append(row)
    sheet["A3"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    check(read(tmp_path / "t.xlsx"))


def test_ids_in_columns_nobody_named_stay_text(tmp_path):
    (tmp_path / "t.csv").write_text("Title\na,b,c\n007,NA,1\n8,NA,NA\n")
    table = read_table(tmp_path / "t.csv")
    assert (list(table["a"]), list(table["b"]), table["c"].dtype) == (["007", "8"], ["NA", "NA"], float)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header row with the columns stimulus, onset_s"),
        (b"stimulus,time\na,1\n", "no header row"),
        (b"title\nstimulus,onset_s\na,1\n\nb,soon\n", "line 5: onset_s is 'soon', which is not a number"),
        (b"stimulus,onset_s\na,1\nb,2,5\n", "line 3 has more cells"),
        (b"stimulus,onset_s\n" + b"a,1\n" * 99 + b"b,2,5,6\n", "line 101 has more cells"),
        (b'stimulus,onset_s\na,"1,234"\n', "line 2: onset_s is '1,234', where ',' could mark thousands or decimals"),
        (b"stimulus,onset_s,Onset_S\na,1,2\n", "more than one column named onset_s"),
        (b'stimulus,onset_s\n"a,1\nb,2\n', "quotation mark"),
        ("stimulus,onset_s\nbébé,1\n".encode("cp1252"), "not text in UTF-8"),
        (CLEAN.encode("utf-16"), "not text in UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv")


def test_a_gzipped_table_that_is_cut_short_or_unpacks_without_end_is_refused(tmp_path):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(InputError, match="cut short"):
        read(path)
    path.write_bytes(gzip.compress(CLEAN.encode() * 30) + gzip.compress(b" " * 2**24) * 12)
    with pytest.raises(InputError, match="unpacks to over"):
        read(path)


def test_every_digit_of_a_long_number_is_kept(tmp_path, rng):
    values = rng.random(500) * 1000
    (tmp_path / "t.csv").write_text("stimulus,onset_s\n" + "".join(f"a,{value!r}\n" for value in values.tolist()))
    assert list(read(tmp_path / "t.csv")["onset_s"]) == list(values)


def test_mangled_tables_are_read_or_refused_but_never_crash(tmp_path, rng):
    pieces, path, refused = [*',;\t"\n\r .-e0\0', "é", "NA", "inf"], tmp_path / "t.csv", 0
    for _ in range(300):
        text = list(SAVED[rng.choice(list(SAVED))])
        for place in rng.integers(len(text), size=rng.integers(1, 6)):
            text[place] = pieces[rng.integers(len(pieces))]
        path.write_bytes("".join(text).encode())
        try:
            read_table(path, header=bool(rng.integers(2)))
            assert read(path)["onset_s"].dtype == float
        except InputError:
            refused += 1
    assert 0 < refused < 300


def test_plain_numbers_read_the_same_as_with_a_space_after_each(tmp_path, rng):
    """The space keeps a column from the quick reading."""
    cells, kinds = ["0", "12", "-3", "1.234", "0.5", "1e3", "2E-2", "", "007", "1,5", "x", "1" * 25], set()
    for _ in range(60):
        column = ["0", *rng.choice(cells, 3)]
        read_back = []
        for space in ("", " "):
            (tmp_path / "t.tsv").write_text("id\tvalue\n" + "".join(f"a\t{cell}{space}\n" for cell in column))
            read_back.append(read_table(tmp_path / "t.tsv")["value"])
        assert read_back[0].equals(read_back[1])
        kinds.add(read_back[0].dtype.kind)
    assert kinds == {"f", "O"}
