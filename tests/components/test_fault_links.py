from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pages.fault_links import fault_href, read_fault
from pages.selection import Selection
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency

buses = st.integers(1, 99_999)
on_lines = st.builds(
    Contingency, buses, buses, buses, st.sampled_from([None, "2", "A&"]), st.none() | st.floats(0, 1)
)


@given(on_lines | st.builds(Contingency, buses))
def test_a_fault_survives_its_address(fault):
    assert read_fault(dict(parse_qsl(urlsplit(fault_href(Selection(), fault)).query))) == fault


@pytest.mark.parametrize(
    "query", [{"bus": "x"}, {"trip": "16"}, {"trip": "1-2", "position": "nan"}, {"position": "0.5"}]
)
def test_a_garbled_address_is_refused(query):
    with pytest.raises(InputError, match="The address gives"):
        read_fault(query)
