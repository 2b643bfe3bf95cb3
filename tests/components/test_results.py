from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from components.ranking import ranking_table, shorten_runs
from components.summary import verdict_banner
from components.swing import replay_frames, swing_figure
from components.trend import MOST_MARKS, trend_figure
from tsa_engine.assessment.ranking import rank_contingencies
from tsa_engine.assessment.verdicts import assess, unassessed
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.screening import VERDICT_AND_REASON
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.trajectory import simulate


def year(count=8784):
    return pd.DataFrame(
        {
            "time": pd.date_range("2020-01-01", periods=count, freq="h"),
            "verdict": "secure",
            "decided_by": "simulation",
            "margin_s": 0.1,
            "point_id": [f"1-{row + 1}" for row in range(count)],
        }
    )


def marks(figure):
    return {point: trace["name"] for trace in figure["data"] for point in trace.get("customdata", [])}


@given(st.integers(0, 8783), st.sampled_from(["insecure", "marginal", "no_solution", "invalid"]))
def test_thinning_the_trend_never_hides_an_abnormal_hour(row, verdict):
    table = year()
    table.loc[row, ["verdict", "margin_s"]] = verdict, 0.3 if verdict == "insecure" else np.nan
    shown = marks(trend_figure(table, "1-1"))
    assert len(shown) == MOST_MARKS
    assert shown[f"1-{row + 1}"] != "Secure"


def test_zooming_the_trend_shows_every_hour():
    shown = marks(trend_figure(year(), "1-1", ["2020-01-02", "2020-01-02 23:30:00.5"]))
    assert list(shown) == [f"1-{row}" for row in range(25, 49)]


def test_a_batch_with_no_verdict_yet_has_an_empty_trend():
    assert marks(trend_figure(year(0), "1-1")) == {}


@given(st.sets(st.integers(1, 40), min_size=2))
def test_shortened_unit_lists_name_the_same_units(units):
    text = shorten_runs("Units " + ", ".join(map(str, sorted(units))))
    runs = [[int(end) for end in run.split("–")] for run in text.removeprefix("Units ").split(", ")]
    assert {unit for run in runs for unit in range(run[0], run[-1] + 1)} == units


def test_growing_swings_rank_above_secure_faults_with_a_shorter_cct(ieee39):
    ranking = rank_contingencies(Study(ieee39))
    rows = ranking_table("t", ranking, {name: name for name in ranking["contingency"]}, 18).rowData
    order = [(["insecure", "marginal", "secure"].index(row["verdict"]), row["cct_s"]) for row in rows]
    assert order == sorted(order) and len(order) == 70
    assert "Growing swing" in [row["finding"] for row in rows]


@pytest.mark.parametrize(
    ("verdict", "reason"),
    [*VERDICT_AND_REASON.values(), ("uncertain", "limits"), ("no_solution", ""), ("invalid", "")],
)
def test_only_a_secure_banner_says_that_the_grid_survives(ieee9, verdict, reason):
    result = unassessed(verdict, ["why"]).iloc[0].to_dict() | {"reason": reason}
    assert ("would survive" in str(verdict_banner(result, Study(ieee9), "/", "/"))) == (verdict == "secure")


def test_a_grid_without_ratings_is_not_said_to_have_no_overloads(ieee39):
    unrated = replace(
        ieee39, branches=replace(ieee39.branches, rating_mva=ieee39.branches.rating_mva * np.inf)
    )
    for grid in (ieee39, unrated):
        banner = verdict_banner(
            assess(Study(grid), OperatingPoints.base(grid)).iloc[0], Study(grid), "/", "/"
        )
        assert ("no branch has a rating" in str(banner)) == (grid is unrated)


def test_curves_and_replay_keep_the_fault_and_reach_the_loss_of_synchronism(ieee39):
    run = simulate(Study(ieee39), Contingency(2, 1, 2), until_s=20.1)
    frames = replay_frames(run, None)
    assert {run.fault_at_s, round(run.cleared_at_s, 6)} <= set(frames["time_s"])
    assert np.ptp(frames["angle_deg"][-1]) > 360
    assert all(trace["x"][-1] > run.lost_at_s for trace in swing_figure(run)["data"])
