import io
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import limits, read_table, table_bytes, write_table

CLEAN = "name,p_mw,scale\npeak,1204.5,1.025\nnight,-80,0.7\n"


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, start=1):
        sheet = book.create_sheet(f"Tab {number}")
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def numbers(source, *headers, **options):
    table = read_table(source.encode() if isinstance(source, str) else source)
    problems = table.problems()
    values = table.numbers(headers or table.headers, problems, **options)
    return values.to_numpy().tolist(), problems.messages().tolist()


def times(*cells):
    table = read_table("\n".join(["n;time", *(f"1;{cell}" for cell in cells)]).encode())
    problems = table.problems()
    return table.times("time", problems), problems.messages()


ROWS = [["name", "p_mw", "scale"], ["peak", 1204.5, 1.025], ["night", -80, 0.7]]
SAVED = {
    "plain": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "no last line end": CLEAN.strip().encode(),
    "german": b"name;p_mw;scale\npeak;1.204,5;1,025\nnight;-80;0,7\n",
    "french": "name;p_mw;scale\npeak;1\xa0204,5;1,025\nnight;-80;0,7\n".encode("cp1252"),
    "swiss": "name;p_mw;scale\npeak;1\u2019204.5;1.025\nnight;-80;0.7\n".encode(),
    "quoted commas": b'name,p_mw,scale\npeak,"1204,5","1,025"\nnight,-80,"0,7"\n',
    "thousands": b'name,p_mw,scale\npeak,"1,204.5",1.025\nnight,(80),0.7\n',
    "odd signs": "name,p_mw,scale\npeak,1204.5 MW,\uff11.025\nnight,−80,7E-1\n".encode(),
    "trailing minus": CLEAN.replace("-80", "80-").encode(),
    "sep line": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "titles": ("Study, winter\nExported:,2024-01-01,\n\n" + CLEAN).encode(),
    "blanks": b",,,,\n,name, p_mw ,,scale\n,peak, 1204.5 ,,1.025\n\n,,,,\n,night,-80,,0.7\n,,,,\n",
    "trailing delimiters": b"name,p_mw,scale\npeak,1204.5,1.025,\nnight,-80,0.7,\n",
    "units row": CLEAN.replace("scale\n", "scale\n,[MW],-\n").encode(),
    "units row of dashes": CLEAN.replace("scale\n", "scale\n,-,-\n").encode(),
    "nul padding": CLEAN.replace("peak", "peak\0\0").encode(),
    "xlsx": workbook(ROWS),
    "xlsx offset": workbook([["Title"], [], *([None, *row] for row in ROWS)]),
    "xlsx after notes": workbook([["Read me"], ["first"]], [], ROWS),
    "xlsx with text numbers": workbook([ROWS[0], ["peak", "1.204,5", 1.025], ["night", "-80", "0,7"]]),
    "parquet": pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet(),
    "parquet with index": pd.DataFrame(ROWS[1:], columns=ROWS[0]).set_index("name").to_parquet(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(data):
    table = read_table(data)
    assert table.headers == ["name", "p_mw", "scale"]
    assert table.text("name").tolist() == ["peak", "night"]
    assert numbers(data, "p_mw", "scale") == ([[1204.5, 1.025], [-80, 0.7]], ["", ""])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("夏季高峰", "gbk"),
        ("冬大", "gbk"),
        ("夏季高峰", "utf-8"),
        ("夏季高峰", "utf-16"),
        ("Spitzenlast Süd", "utf-8"),
        ("20 °C − Гузо ✅", "utf-8"),
        ("Été à Orléans", "cp1252"),
        ("Été à Orléans", "utf-8"),
        ("Müller", "utf-8"),
        ("Müller", "cp1252"),
    ],
)
def test_encodings(name, encoding):
    assert read_table(f"scenario,load_scale\n{name},1.05\n".encode(encoding)).text("scenario")[0] == name


@pytest.mark.parametrize("name", ["夏季高峰", "Müller", "20 °C"])
def test_one_utf8_name_deep_in_a_file(name):
    text = "scenario,load_scale\n" + "a,1.0\n" * 2000 + f"{name},1.05\n" + "b,0.9\n" * 700
    assert read_table(text.encode()).text("scenario")[2000] == name


def test_one_column_with_decimal_commas():
    assert numbers("scale\n0,9\n1,05\n")[0] == [[0.9], [1.05]]


@pytest.mark.parametrize("text", ['a,b\n"1,234",5\n7,8', "a;b\n1,234;5\n7;8", "a;b\n1.234;5\n7;8"])
def test_an_ambiguous_number_names_its_cell_and_spares_the_others(text):
    values, messages = numbers(text)
    assert np.isnan(values[0][0])
    assert messages[0].startswith('Row 2, column A (a) is "1')
    assert "thousands separator" in messages[0]
    assert (values[1], messages[1]) == ([7, 8], "")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("1,234;0,5", 1.234),
        ("1,234;0.5", 1234),
        ("1.234;0,5", 1234),
        ("1.234;0.5", 1.234),
        ("0,234;1", 0.234),
    ],
)
def test_another_cell_settles_the_decimal_mark(row, expected):
    assert numbers(f"a;b\n{row}")[0][0][0] == expected


def test_one_stray_decimal_comma_does_not_multiply_other_columns_by_a_thousand():
    assert "thousands separator" in numbers('a,b\n830.125,"1,5"\n')[1][0]
    assert numbers('a,b\n830.125,"1,5"\n830.125,2.5\n')[0] == [[830.125, 1.5], [830.125, 2.5]]


@pytest.mark.parametrize(
    "cell", ["", "nan", "inf", "1e999", "n/a", "#DIV/0!", "5 kW", "1 2", "1.2.3", "0x10", "5%"]
)
def test_other_cells_are_not_numbers(cell):
    values, messages = numbers(f"a,p_mw\n1,{cell}\n2,3\n")
    assert np.isnan(values[0][1])
    assert messages[0].startswith("Row 2, column B (p_mw) is")
    assert messages[1] == ""


def test_ratios_and_switches():
    assert numbers("a,b\n95%,TRUE\n1.1,off", ratios=["a"], switches=["b"])[0] == [[0.95, 1], [1.1, 0]]
    assert numbers(workbook([["a", "b"], [1, False]]), switches=["b"])[0] == [[1, 0]]


def test_messages_keep_the_files_row_numbers():
    text = 'Title\n\nname,a\n"two\nlines",1\n\nshort\nlong,1,5\nlast,x\n'
    assert read_table(text.encode()).rows.tolist() == [4, 6, 7, 8]
    good, short, long, last = numbers(text, "a")[1]
    assert good == ""
    assert short.startswith("Row 6, column B (a) is blank")
    assert long.startswith("Row 7 has more cells than the header")
    assert last.startswith('Row 8, column B (a) is "x"')


def test_a_formula_with_no_saved_value_is_named():
    messages = numbers(workbook([["a", "b"], [1, 2], ["=A2*2", "=B2*2"]]))[1]
    assert messages[0] == ""
    assert 'Row 3, column A (a) is "=A2*2". The formula has no saved value' in messages[1]


def test_a_workbooks_row_numbers_survive_blank_rows():
    assert read_table(workbook([[], ROWS[0], [], ROWS[1], *[[]] * 5000, ROWS[2]])).rows.tolist() == [4, 5005]


def test_parquet_columns_of_any_type():
    stamps = pd.to_datetime(["2024-01-01 08:00+08:00", None])
    table = read_table(
        pd.DataFrame({"time": stamps, "tags": [[1, 2], None], "who": ["a", None]}).to_parquet()
    )
    assert table.times("time", table.problems())[0] == np.datetime64("2024-01-01T00:00")
    assert (table.text("tags").tolist(), table.text("who").tolist()) == (["[1 2]"], ["a"])


def test_a_known_column_picks_the_sheet():
    data = workbook([["x", "y"], [1, 2]], ROWS)
    assert read_table(data, is_column=lambda header: header == "p_mw").headers == ROWS[0]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 18:30",
        "2024-01-31T18:30:00Z",
        "2024-01-31T19:30:00.000+01:00",
        "2024/1/31 18:30",
        "31.01.2024 18:30",
        "31/01/2024 18:30:00",
        "1/31/24 6:30 PM",
        "31-Jan-24 18:30",
        "January 31, 2024 6:30 pm",
        "2024年1月31日 下午6:30",
        "20240131 18:30",
        "45322,770833333",
    ],
)
def test_date_spellings(cell):
    assert times(cell)[0][0] == np.datetime64("2024-01-31T18:30")


def test_the_column_settles_day_and_month_or_the_cell_is_named():
    assert times("01/02/2024", "13/02/2024")[0][0] == np.datetime64("2024-02-01")
    assert times("01/02/2024", "02/13/2024")[0][0] == np.datetime64("2024-01-02")
    stamps, messages = times("01/02/2024", "2024-03-04", "30/02/2024", "March 2024")
    assert np.isnat(stamps).tolist() == [True, False, True, True]
    assert messages[0].startswith('Row 2, column B (time) is "01/02/2024". Either the day or the month')
    assert "Enter a date" in messages[2]


def archive(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, content)
    return buffer.getvalue()


REFUSED = {
    "empty": (b"", "is empty"),
    "blank": (b"\xef\xbb\xbf \r\n,,\r\n", "is empty"),
    "empty workbook": (workbook([]), "is empty"),
    "header only": (b"a,b\n", "no rows"),
    "empty parquet": (pd.DataFrame({"a": []}).to_parquet(), "no rows"),
    "no header": (b"1,2\n3,4\n", "no header"),
    "binary": (bytes(range(256)) * 9, "binary data"),
    "pdf": (b"%PDF-1.7", "PDF"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1", "xls"),
    "html": (b"<!doctype html><table>", "HTML"),
    "json": (b'[{"a": 1}]', "JSON"),
    "zip": (archive("a.csv", CLEAN), "not an xlsx workbook"),
    "cut workbook": (workbook(ROWS)[:900], "damaged workbook"),
    "cut parquet": (SAVED["parquet"][:200], "damaged Parquet"),
    "two tables": (workbook(ROWS, ROWS), "several sheets: Tab 1, Tab 2"),
    "same header": (b"a,b,A\n1,2,3\n", "columns A and C"),
    "stray quote": (b'a,b\nx,1\n"y,2\nz,3\n', "row 3: a cell opens with a quotation mark"),
    "stray quote, old mac": (b'a,b\rx,1\r"y,2\rz,3', "row 3: a cell opens with a quotation mark"),
    "wide": (b"a," * 20_000 + b"\n1", "16,384 columns"),
}


@pytest.mark.parametrize(("data", "reason"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_file_and_the_cause(data, reason):
    with pytest.raises(InputError, match=rf"^mine\.csv.*{reason}"):
        read_table(data, "mine.csv")


@pytest.mark.parametrize(
    ("limit", "kind", "reason"),
    [
        ("MAX_FILE_BYTES", "plain", "MB; the limit"),
        ("MAX_UNPACKED_XLSX_BYTES", "xlsx", "unpacks to more"),
        *(("MAX_ROWS", kind, "more than 1 rows") for kind in ("plain", "xlsx", "parquet")),
        *(("MAX_CELLS", kind, "more than 1 cells") for kind in ("plain", "xlsx", "parquet")),
    ],
)
def test_limits(monkeypatch, limit, kind, reason):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=reason):
        read_table(SAVED[kind])


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


@given(st.binary(max_size=60) | st.text('ab1.,;"\n\r\t \0', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_an_input_error(data):
    try:
        table = read_table(data)
    except InputError:
        return
    assert len(table.numbers(table.headers, table.problems())) == len(table) > 0


FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "'=quoted", "#N/A"]


def test_text_stays_text_in_a_spreadsheet():
    frame = pd.DataFrame({"=head": FORMULAS, "margin_s": -0.02})
    lines = table_bytes(frame, ".csv").decode().splitlines()
    assert lines[:3] == ["'=head,margin_s", "'=1+1,-0.02", "'+cmd,-0.02"]
    assert not any(line.startswith(tuple("=+-@")) for line in lines)
    sheet = openpyxl.load_workbook(io.BytesIO(table_bytes(frame, ".xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(t, "s") for t in ["=head", *FORMULAS]]
    assert sheet["B2"].value == -0.02


texts = st.sampled_from([*FORMULAS, "007", "NA", "1.10", "'tis", "夏", "-5"]) | st.text(
    "a=-'\",;\n é", max_size=6
)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@given(
    st.lists(
        st.tuples(texts.map(str.strip), st.floats(-1e6, 1e6, allow_subnormal=False)), min_size=1, max_size=5
    )
)
def test_exports_read_back_unchanged(suffix, rows):
    frame = pd.DataFrame(rows, columns=["=name", "p_mw"]).assign(time=datetime(2024, 2, 1, 3))
    table = read_table(table_bytes(frame, suffix))
    problems = table.problems()
    assert table.text("=name").tolist() == frame["=name"].tolist()
    assert table.numbers(["p_mw"], problems)["p_mw"].tolist() == pytest.approx(
        frame["p_mw"].tolist(), rel=1e-14
    )
    assert (table.times("time", problems) == frame["time"]).all()


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "out.csv"
    write_table(pd.DataFrame({"a": [1]}), path)

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(InputError, match="No space left"):
        write_table(pd.DataFrame({"a": [2]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["a\n1\n"]
