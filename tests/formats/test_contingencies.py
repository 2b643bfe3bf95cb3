import pandas as pd
import pytest

from tsa_engine.errors import InputError
from tsa_engine.formats.contingencies import read_contingencies
from tsa_engine.formats.tables import table_bytes
from tsa_engine.grid.contingencies import Contingency

HEADER = "fault_bus,trip_from,trip_to"
LIST = (Contingency(16, 16, 17), Contingency(29, clearing_s=0.125), Contingency(2, 3, 2, "1", 0.25, 0.1))


def test_a_list_from_a_european_spreadsheet(ieee39):
    text = (
        "Winter faults\nFault bus;Trip from;Trip to;Circuit;Position;Clearing (s);Owner\n"
        "16;16;17;;;;east\n29;;;;;0,125\n\n2;3;2;1;25%;0,1 s;west\n"
    )
    assert read_contingencies(ieee39, text.encode()) == LIST


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_written_list_reads_back(ieee39, suffix):
    assert read_contingencies(ieee39, table_bytes(pd.DataFrame(LIST), suffix)) == LIST


def test_every_bad_row_is_named(ieee39):
    rows = ["16,16,17", "99,,", "1,1,5", "2,2,", ",2,3", "2.5,2,3", "2,3-Feb,", "2,2,3,80", "2,2,3,,1.5"]
    with pytest.raises(InputError) as refusal:
        read_contingencies(ieee39, "\n".join([f"{HEADER},clearing_s,position", *rows]).encode())
    causes = [
        "no bus 99",
        "no line 1-5",
        "both ends",
        "blank",
        "whole bus",
        "3-Feb",
        "80 ms as 0.08",
        "0 and 1",
    ]
    for row, (line, cause) in enumerate(
        zip(str(refusal.value).splitlines()[1:], causes, strict=True), start=3
    ):
        assert line.startswith(f"Row {row}")
        assert cause in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (f"{HEADER}\n,,\n", "no rows"),
        ("fault_bus,trip\n2,2-3", "no column trip_from, trip_to"),
        (f"{HEADER},Fault Bus\n2,2,3,3", "both give fault_bus"),
        (f"{HEADER},clearing_ms\n2,2,3,150", "nearest valid name is clearing_s"),
        (f"{HEADER},ckt\n2,2,3,1", "nearest valid name is circuit"),
    ],
)
def test_refusals(ieee39, text, cause):
    with pytest.raises(InputError, match=cause):
        read_contingencies(ieee39, text.encode())
