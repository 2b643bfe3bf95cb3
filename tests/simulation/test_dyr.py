import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsa_engine import InputError
from tsa_engine.formats.dyr import parse_dyr
from tsa_engine.grid.network import DynamicRecord

CLASSICAL = DynamicRecord(30, "GENCLS", "1", (4.2, 0.0))


@pytest.mark.parametrize(
    "text",
    [
        "30 GENCLS 1 4.2 0/",
        '30\t"GENCLS"\t"1"\t+4.2\t0. /\r\n',
        "30 'GENCLS' '' 4.2 0 /",
        "30 'GENCLS' '  ' 4.2 0 /",
        "30,'GENCLS',,4.2,0,/",
        "30 \u2018GENCLS\u2019 1 .42E1 0 /\n\x1a",
        "// it's a comment\n/ so is\n# this\nCOM too\n30 'GENCLS' 1\n@! H D\n 4.2 0 /\n0 / end\nQ",
        "30 'USRMDL' 1 'GENCLS' 1 1 0 2 2 0 4.2 0 /",
    ],
)
def test_a_record_reads_however_it_is_spelt(text):
    assert parse_dyr(text, "a.dyr") == (CLASSICAL,)


@pytest.mark.parametrize(
    ("text", "record"),
    [
        ("5 'USRMDL' 'w1' 'REGCAU1' 101 1 1 1 3 4 1 0.02 /", (5, "REGCA1", "W1", (1, 0.02))),
        ("5 'USRMSC' 'VTGTPAT' 512 0 1 1 0 1 7 0.5 /", (5, "VTGTPAT", "1", (7, 0.5))),
        ("5 'REPCA1' 1 0 5 6 'a/' BL 1 /", (5, "REPCA1", "1", (0, 5, 6, "A/", "BL", 1))),
        ("Line 'Toggle' Line_8 2.0 /", (0, "TOGGLE", "LINE_8", ())),
        ("'DC 1' 'CDC4T' 5 15 /", (0, "CDC4T", "5", ())),
    ],
)
def test_user_models_ids_and_events(text, record):
    assert parse_dyr(text, "a.dyr") == (DynamicRecord(*record),)


@pytest.mark.parametrize("value", ["nan", "inf", "1e999", "1.2.3", "1_0", "four", "4;2", "9" * 100_000])
def test_a_bad_number_is_named_with_its_line(value):
    with pytest.raises(InputError, match=r"a\.dyr, line 2"):
        parse_dyr(f"\n30 'GENCLS' 1 {value} 0 /", "a.dyr")


RECORDS = st.builds(
    DynamicRecord,
    st.integers(1, 999_997),
    st.sampled_from(["GENROU", "SEXS", "REPCA1"]),
    st.text("AB12", min_size=1, max_size=2),
    st.lists(st.floats(-1e6, 1e6) | st.sampled_from(["1", "BL"]), max_size=8).map(tuple),
)


@given(st.lists(RECORDS, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_what_is_written_is_read_back(records, random):
    text = ""
    for record in records:
        words = [
            record.bus,
            f"'{record.model} '",
            random.choice(["{}", "'{} '"]).format(record.unit_id.lower()),
        ]
        for word in [*words, *map(repr, record.values)]:
            text += f"{word}{random.choice([' ', ', ', chr(9), chr(10), ',' + chr(13) + chr(10)])}"
        text += random.choice(["/\n", " / 1 'GENCLS' 1 /\n"])
    assert parse_dyr(text, "a.dyr") == tuple(records)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"/'\",\n -1", "'USRMDL'", "'GENCLS'", "30", "4.2", " "]) | st.text(max_size=3))
)
def test_any_text_is_read_or_refused_clearly(pieces):
    for text in ("".join(pieces), " ".join(pieces) + "/"):
        try:
            records = parse_dyr(text, "a.dyr")
        except InputError as error:
            assert str(error).startswith("a.dyr") and len(str(error)) < 5000
        else:
            assert all(record.model and record.bus >= 0 for record in records)


@pytest.mark.parametrize("piece", ["'", ", ", "1 ", "x y /\n", " " * 1000 + ","])
def test_a_large_file_of_rubbish_is_refused(piece):
    with pytest.raises(InputError):
        parse_dyr(piece * (300_000 // len(piece)), "a.dyr")
