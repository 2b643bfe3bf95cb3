import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace.edits import edit_point, same_point


def test_no_change_keeps_even_an_unbalanced_point(ieee39):
    start = OperatingPoints.base(ieee39)
    start.unit_p_mw[0, 0] += 200

    assert same_point(edit_point(ieee39, start, {"load_scale": 1}), start)


@given(scale=st.floats(0.6, 1.0), output_mw=st.floats(500, 830))
def test_a_set_unit_holds_and_the_others_share_the_change(ieee39, scale, output_mw):
    start = OperatingPoints.base(ieee39)
    point = edit_point(ieee39, start, {"gen_38_p_mw": output_mw, "load_scale": scale, "load_3_p_mw": "100"})

    assert point.unit_p_mw[0, ieee39.unit_labels.index("38")] == output_mw
    assert np.allclose(point.load_q_mvar / point.load_p_mw, start.load_q_mvar / start.load_p_mw)
    surplus_mw = [p.unit_p_mw.sum() - p.load_p_mw.sum() for p in (point, start)]
    assert surplus_mw[0] == pytest.approx(surplus_mw[1])
    assert same_point(start, OperatingPoints.base(ieee39))


@pytest.mark.parametrize("text", ["1,02", "nan", "inf", "7"])
def test_a_bad_value_is_named(ieee39, text):
    with pytest.raises(InputError, match="Unit 38 voltage"):
        edit_point(ieee39, OperatingPoints.base(ieee39), {"gen_38_vm_pu": text})
