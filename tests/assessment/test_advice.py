import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tsa_engine import (
    Contingency,
    OperatingPoints,
    Study,
    advise,
    assess,
    headroom,
    sample_points,
    scenarios_from_frame,
    solve_power_flow,
)
from tsa_engine.assessment import redispatch
from tsa_engine.assessment.redispatch import Redispatch
from tsa_engine.cli import main
from tsa_engine.grid.powerflow import loading_percent


def point_of(grid, **columns):
    return scenarios_from_frame(grid, pd.DataFrame([columns])).point()


def test_the_base_case_is_secured_with_room_and_its_growing_swing_damped(ieee39):
    study = Study(ieee39)
    advice = advise(study, OperatingPoints.base(ieee39))

    row = assess(study, advice.point).iloc[0]
    assert row.verdict == advice.after.verdict == "secure" and row.margin_s > 0.021
    assert advice.text.startswith("Lower unit 38 by") and 60 < advice.moved_mw < 100


def test_much_less_would_not_do(ieee39):
    study, point = Study(ieee39), OperatingPoints.base(ieee39)
    point.unit_p_mw[:] += 0.8 * advise(study, point).change_mw
    assert assess(study, point).verdict[0] != "secure"


@settings(max_examples=15)
@given(seed=st.integers(0, 10_000), locked=st.sets(st.integers(0, 2), max_size=1))
def test_advice_keeps_every_limit(ieee9, seed, locked):
    study, points = Study(ieee9), sample_points(ieee9, 12, seed)
    troubled = np.flatnonzero(assess(study, points).reason == "angle")
    assume(len(troubled))
    point = points[int(troubled[0])]

    advice = advise(study, point, locked)

    before, after = solve_power_flow(ieee9, point), solve_power_flow(ieee9, advice.point)
    assert advice.change_mw.sum() == 0 and not advice.change_mw[list(locked)].any()
    assert (advice.point.load_p_mw == point.load_p_mw).all()
    assert (after.unit_s_mva.real > -0.1).all() and (after.unit_s_mva.real < ieee9.units.p_max_mw + 0.1).all()
    assert (loading_percent(ieee9, after) <= np.maximum(loading_percent(ieee9, before), 100) + 0.02).all()
    assert (abs(abs(after.v_pu) - 1) <= np.maximum(abs(abs(before.v_pu) - 1), 0.1) + 1e-4).all()
    assert assess(study, advice.point).verdict[0] == advice.after.verdict


def test_when_nothing_secures_the_point_it_says_so(ieee39):
    study = Study(ieee39)
    stuck = advise(study, OperatingPoints.base(ieee39), locked=range(10))
    assert stuck.moved_mw == 0 and stuck.text.startswith("No redispatch was found")

    split = advise(study, point_of(ieee39, load_scale=0.9, line_26_28_in_service=0))
    assert (split.after.verdict, split.after.reason) == ("marginal", "islanding")
    assert "split the grid" in split.text


def test_a_unit_is_not_lowered_past_its_governors_limit(ieee39):
    def floored(record):
        if (record.bus, record.model) != (38, "TGOV1"):
            return record
        return replace(record, values=(*record.values[:3], 0.8, *record.values[4:]))

    grid = replace(ieee39, dynamics=tuple(map(floored, ieee39.dynamics)))
    problem = Redispatch(Study(grid), OperatingPoints.base(grid))
    assert -30 <= problem.low_mw[grid.unit_labels.index("38")] < -25  # from 830 MW, on 1000 MVA


def test_of_many_units_only_the_best_levers_move(ieee39, monkeypatch):
    monkeypatch.setattr(redispatch, "MOST_LEVERS", 4)
    advice = advise(Study(ieee39, [Contingency(29, 28, 29)]), OperatingPoints.base(ieee39))
    assert advice.after.verdict == "secure" and advice.text.startswith("Lower unit 38")
    assert np.count_nonzero(advice.change_mw) <= 4


def test_headroom_is_secure_and_a_little_more_is_not(ieee39):
    study, point = Study(ieee39), point_of(ieee39, load_scale=0.85)
    row = headroom(study, point).set_index("unit").loc["Unit 38"]
    assert row.critical and row.limited_by == "Bus 29, open 28-29"

    for extra_mw, secure in ((-1, True), (8, False)):
        raised = point_of(ieee39, load_scale=0.85, gen_38_p_mw=row.p_mw + row.headroom_mw + extra_mw)
        assert (assess(study, raised).verdict[0] == "secure") == secure


def test_the_commands_table_reads_back_as_the_advised_points(tmp_path, capsysbinary):
    given, advised = tmp_path / "given.csv", tmp_path / "advised.csv"
    given.write_text("scenario,load_scale,gen_38_p_mw\npeak,1,830\nnight,0.7,500\nbad,x,400\n")

    assert main(["advise", str(given), "--lock", "30", "--out", str(advised)]) == 0
    assert main(["assess", str(advised)]) == 0

    table, again = pd.read_csv(advised), pd.read_csv(io.BytesIO(capsysbinary.readouterr().out))
    assert table.verdict.tolist() == again.verdict.tolist() == ["secure", "secure", "invalid"]
    assert table.gen_38_p_mw[0] < 800 and table.gen_38_p_mw[1:].tolist() == [500, 400]
    assert table.gen_30_p_mw[0] == pytest.approx(250) and table.moved_mw[1] == 0
    assert main(["advise", str(given), "--lock", "83"]) == 2
