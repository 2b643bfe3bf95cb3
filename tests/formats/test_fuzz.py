"""Every table reader gives a right result or a clear error, whatever the bytes."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsa_engine.datasets.labelled import Roles, label_values, labelled_cases
from tsa_engine.errors import InputError
from tsa_engine.formats.channel_maps import map_from_rows, read_map_rows
from tsa_engine.formats.contingencies import read_contingencies
from tsa_engine.formats.recordings import recording_from_table
from tsa_engine.formats.scenarios import read_scenarios
from tsa_engine.formats.tables import limits, read_table, table_bytes, writer
from tsa_engine.formats.tables import reader as reader_module
from tsa_engine.formats.tickets import read_tickets
from tsa_engine.grid.builtin import load_grid

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

READERS = {
    "scenarios": (
        "scenario,time,load_scale,gen_2_p_mw,line_4_5_in_service\n"
        "peak,2024-01-15 18:00,1.05,163,1\nnight,2024-01-16 03:00,0.7,80.5,0\n",
        read_scenarios,
    ),
    "contingencies": (
        "fault_bus,trip_from,trip_to,circuit,position,clearing_s\n4,4,5,1,0.5,0.1\n7,,,,,0.12\n",
        read_contingencies,
    ),
    "tickets": (
        "time,risk,text\n2024-01-15 18:00,Low margin,Lowered unit 2\n16 Jan 2024 03:00,,Storm\n",
        lambda _grid, data: read_tickets(data),
    ),
    "recording": (
        "time_s,vm_4_pu,delta_2_deg\n0,1.02,10.5\n0.02,0.4,12\n0.04,0.9,15\n",
        lambda _grid, data: recording_from_table(read_table(data)),
    ),
    "stamped recording": (
        "time,vm_4_pu\n18:00:00.000,1.02\n18:00:00.020,0.4\n",
        lambda _grid, data: recording_from_table(read_table(data)),
    ),
    "channel map": (
        "channel,column,scale\nvm_4_pu,U4,1\ndelta_2_deg,A2,57.3\n",
        lambda grid, data: map_from_rows(grid, ["U4", "A2"], read_map_rows(data)),
    ),
    "labelled": (
        "angle,speed,label\n"
        + "".join(f"{k * 7 % 13},{k * 5 % 11}.5,{'un' * (k * k % 7 < 2)}stable\n" for k in range(100)),
        lambda _grid, data: labelled_cases(read_table(data), Roles("label")),
    ),
}
ODD_CELLS = [
    *(
        "",
        " ",
        '"',
        "-",
        "%",
        "=1",
        "nan",
        "inf",
        "1e400",
        "1e308",
        "-1e308",
        "9" * 30,
        "-0",
        "1,234",
        "٣",
        "²",
    ),
    *(
        "0000-00-00",
        "9999-12-31",
        "2261-12-31 24:59-99",
        "25:61",
        "1:00",
        "9" * 30 + ":00",
        "may 1e999",
        "\0",
        "\n",
    ),
    *(
        "time",
        "total",
        "label",
        "load_" + "9" * 5000 + "_p_mw",
        "gen_²_p_mw",
        "x" * 3000,
        "上午 1:00",
        "TRUE",
    ),
]
CELLS = st.sampled_from(ODD_CELLS) | st.text(st.characters(codec="utf-8"), max_size=8)
PLACES = st.integers(0, 10**6)


def rows_of(text):
    return [line.split(",") for line in text.splitlines()]


def saved(rows, kind):
    if kind in [".xlsx", ".parquet"]:
        frame = pd.DataFrame(rows[1:], columns=rows[0])
        return table_bytes(frame.loc[:, ~frame.columns.duplicated()], kind)
    return "\n".join(kind.join(row) for row in rows).encode()


def mutated(data, edits):
    data = bytearray(data)
    for place, cut, new in edits:
        place %= len(data) + 1
        data[place : place + cut] = new
    return bytes(data)


@pytest.mark.parametrize("reader", READERS)
@settings(max_examples=settings.default.max_examples * 2)
@given(
    edits=st.lists(st.tuples(st.integers(0, 3), PLACES, CELLS), max_size=4),
    kind=st.sampled_from([",", ",", ";", "\t", ".xlsx", ".parquet"]),
)
def test_odd_cells_give_a_result_or_an_input_error(reader, edits, kind):
    text, read = READERS[reader]
    rows = rows_of(text)
    for row, column, cell in edits:
        rows[row % len(rows)][column % len(rows[0])] = cell
    with suppress(*[InputError] * bool(edits)):
        assert read(load_grid("ieee9"), saved(rows, kind)) is not None


EDITS = st.lists(st.tuples(PLACES, st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=3)
FLIPS = st.lists(st.tuples(PLACES, st.just(1), st.binary(min_size=1, max_size=1)), min_size=1, max_size=3)
SCENARIOS = {kind: saved(rows_of(READERS["scenarios"][0]), kind) for kind in (",", ".xlsx", ".parquet")}


@pytest.mark.parametrize("kind", SCENARIOS)
@settings(max_examples=settings.default.max_examples * 4)
@given(edits=EDITS | FLIPS)
def test_damaged_bytes_give_usable_points_or_an_input_error(kind, edits):
    with suppress(InputError):
        scenarios = read_scenarios(load_grid("ieee9"), mutated(SCENARIOS[kind], edits))
        good = scenarios.points[scenarios.problems == ""]
        assert all(np.isfinite(values).all() for values in vars(good).values())


@settings(max_examples=settings.default.max_examples * 4)
@given(part=PLACES, edits=st.lists(st.tuples(PLACES, st.integers(0, 9), CELLS.map(str.encode)), max_size=2))
def test_a_workbook_with_damaged_parts_gives_a_table_or_an_input_error(part, edits):
    source, buffer = zipfile.ZipFile(io.BytesIO(SCENARIOS[".xlsx"])), io.BytesIO()
    names = source.namelist()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, mutated(source.read(name), edits * (name == names[part % len(names)])))
    with suppress(InputError):
        assert len(read_table(buffer.getvalue())) > 0


@given(
    values=st.lists(st.decimals(0, 5000, places=3).map(float), min_size=1, max_size=6),
    marks=st.sampled_from([(".", ""), (".", ","), (",", "."), (",", "\xa0"), (".", "'"), (",", "")]),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Winter plan\n\n"]),
)
def test_a_number_in_any_locale_is_read_right_or_named(values, marks, delimiter, encoding, title):
    spell = str.maketrans({".": marks[0], ",": marks[1]})
    rows = [f'row {k}{delimiter}"{f"{value:,.3f}".translate(spell)}"' for k, value in enumerate(values)]
    text = title + "\r\n".join([f"scenario{delimiter}load_5_p_mw", *rows])
    scenarios = read_scenarios(load_grid("ieee9"), text.encode(encoding))
    read = scenarios.problems == ""
    assert scenarios.given["load_5_p_mw"][read].astype(float).tolist() == np.array(values)[read].tolist()
    assert all("decimal mark" in problem for problem in scenarios.problems[~read])


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, store_schema=False)
    return buffer.getvalue()


def sheet(rows, far_cell=None, formatted_cell=None):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if far_cell:
        book.active[far_cell] = "oops"
    if formatted_cell:
        book.active[formatted_cell].number_format = "0.0"
    book.save(buffer)
    return buffer.getvalue()


def repeated(text, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])


SMALL_BUT_VAST = {
    "short rows": (lambda: (",".join(f"c{k}" for k in range(9000)) + "\n1" * 50_000).encode(), "leaves out"),
    "a stray cell": (lambda: sheet([["a", "b"]] + [[1, 2]] * 700, far_cell="XFD2"), "leaves out"),
    "repeated text": (lambda: parquet(pa.table({"a": repeated("x" * 50_000, 10**6)})), "unpacks to"),
    "repeated numbers": (lambda: parquet(pa.table(dict.fromkeys("abcdefgh", np.ones(10**6)))), "unpacks to"),
    "long lists": (
        lambda: parquet(pa.table({"a": pa.FixedSizeListArray.from_arrays(np.ones(8 * 10**6), 8000)})),
        "unpacks to",
    ),
}


@pytest.mark.parametrize(("make", "reason"), SMALL_BUT_VAST.values(), ids=SMALL_BUT_VAST)
def test_a_small_file_that_unpacks_to_a_vast_table_is_refused(monkeypatch, make, reason):
    monkeypatch.setattr(limits, "MAX_UNPACKED_PARQUET_BYTES", 50_000_000)
    data = make()
    assert len(data) < 1_000_000
    with pytest.raises(InputError, match=reason):
        read_table(data)


def test_a_text_that_a_workbook_repeats_counts_each_time(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_XLSX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacks to"):
        read_table(sheet([["a", "b"]] + [["x" * 30_000, 1]] * 40))


def test_a_formatted_cell_far_to_the_right_costs_nothing():
    table = read_table(sheet([["a", "b"]] + [[1, 2]] * 700, formatted_cell="XFD2"))
    assert (table.headers, len(table)) == (["a", "b"], 700)


@pytest.mark.parametrize("rows", [0, 600])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("Müller", "Besançon", "Straße", "Málaga", "30°C", "Ørsted")),
        *((name, "gbk") for name in ("北京", "检修", "1号机", "冬季 low")),
    ],
)
def test_one_name_beyond_ascii_settles_the_encoding(name, encoding, rows):
    text = "x,y\n" + "a,1\n" * rows + f"{name},1\n" + "b,2\n" * 2 * rows
    assert read_table(text.encode(encoding)).text("x")[rows] == name


def test_a_channel_map_under_a_wide_title_and_with_pasted_spaces():
    rows = read_map_rows("Details,,Values\nchannel,column,scale\nvm_4_pu,Bus\xa04  U,1\n".encode())
    assert rows == [{"channel": "vm_4_pu", "column": "Bus 4 U", "scale": 1}]


def test_a_label_is_one_value_in_any_unicode_form():
    table = read_table("x,label\n1,caf\xe9\n2,cafe\u0301\n3,\uff43af\xe9\n".encode())
    assert set(label_values(table, "label")) == {"café"}


def test_a_server_thread_reads_and_writes_a_large_table_in_another_process(monkeypatch):
    monkeypatch.setattr(reader_module, "_LARGE_WORKBOOK_BYTES", 0)
    monkeypatch.setitem(writer._LARGE_CELLS, ".xlsx", 0)
    monkeypatch.setattr(openpyxl, "Workbook", None)  # this process can do neither
    monkeypatch.setattr(openpyxl, "load_workbook", None)
    with ThreadPoolExecutor(1) as thread:
        data = thread.submit(table_bytes, pd.DataFrame({"a": ["x"], "b": [1.5]}), ".xlsx").result()
        table = thread.submit(read_table, data, "t", lambda header: header == "b").result()
        with pytest.raises(InputError, match="damaged workbook"):
            thread.submit(read_table, data[:-30]).result()
    assert (table.text("a").tolist(), table.text("b").tolist()) == (["x"], ["1.5"])
