import io
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine import (
    Filters,
    InputError,
    OperatingPoints,
    assess,
    find_similar,
    read_scenarios,
    sample_points,
)
from tsa_engine.assessment.similar import SPACING, differences
from tsa_engine.cli import main
from tsa_engine.datasets.bands import Scoring, band_of, band_sections, indicators
from tsa_engine.datasets.base import Datasets
from tsa_engine.learning.neighbours import nearest_apart
from tsa_engine.training import Request, section_bands, section_encoder
from tsa_engine.workspace.demo import build_demo, confirm_demo
from tsa_engine.workspace.section_index import section_index
from tsa_engine.workspace.similar import Search

NO_TIME = np.array(["NaT"], "datetime64[ns]")


@pytest.fixture
def demo(history, add_encoder):
    add_encoder()
    build_demo(history, 14)
    return history.batch("demo")


@given(st.integers(0, 1000), st.integers(1, 3000), st.integers(1, 8), st.integers(1, 400))
def test_nearest_apart_is_the_greedy_choice(seed, size, count, spacing):
    rng = np.random.default_rng(seed)
    cost, times = rng.normal(size=size).cumsum().round(), np.arange(size)
    cost[rng.random(size) < 0.2], cost[rng.random(size) < 0.1] = np.inf, np.nan
    expected = []
    for row in np.argsort(cost, kind="stable"):
        if (
            np.isfinite(cost[row])
            and len(expected) < count
            and all(abs(row - e) >= spacing for e in expected)
        ):
            expected.append(row)
    assert nearest_apart(cost, times, count, spacing).tolist() == expected


def test_the_embedding_finds_closer_ccts_than_raw_features(trained_encoder):
    ours, raw = (row["CCT difference, ms"] for row in trained_encoder.scores["headline"])
    assert ours < 0.7 * raw


def test_a_section_is_not_its_own_match_and_no_afternoon_fills_the_list(history, demo):
    search, point, time = Search(history, "demo"), demo.points(500, 501), demo.times(500, 501)
    found = search.matches(point, time, 10)
    assert found["rank"].tolist() == list(range(1, 11))
    assert found["distance"].is_monotonic_increasing
    assert (np.diff(np.sort([*found["time"].to_numpy(), *time])) >= SPACING).all()
    # The same state at another time is a true match.
    twin = search.matches(point, time + np.timedelta64(365, "D"), 1).iloc[0]
    assert (twin["time"], twin["similarity"], twin["close"]) == (time[0], 100, True)


def test_matches_carry_the_simulators_verdict_before_the_history_has_any(history, demo):
    found = Search(history, "demo").matches(sample_points(history.grid, 1, 0), NO_TIME, 3)
    points = [history.workspace.point(history.grid, point_id).points for point_id in found["point_id"]]
    truth = assess(history.study, OperatingPoints.concatenate(points))
    pd.testing.assert_frame_equal(found[["verdict", "cct_s"]], truth[["verdict", "cct_s"]])


def test_filters(history, demo):
    confirm_demo(history)
    search, points = Search(history, "demo"), demo.points(0, demo.size)
    outage = points[int((~points.branch_on.all(axis=1)).argmax())]

    def found(**filters):
        return search.matches(outage, NO_TIME, 20, Filters(**filters))

    assert set(found(since=date(2025, 1, 5), until=date(2025, 1, 6))["time"].dt.day) == {5, 6}
    assert set(found(verdicts=("secure",))["verdict"]) == {"secure"}
    assert "secure" not in set(found(verdicts=("marginal", "insecure"))["verdict"]) != set()
    same = found(same_topology=True)
    assert 0 < len(same) < len(found())
    for point_id in same["point_id"]:
        assert (history.workspace.point(history.grid, point_id).points.branch_on == outage.branch_on).all()
    assert found(since=date(2030, 1, 1)).empty
    with pytest.raises(InputError, match="after the last"):
        Filters(date(2025, 2, 1), date(2025, 1, 1))


def test_new_sections_are_searchable_at_once_and_never_mixed_with_the_demo(history, demo):
    query = read_scenarios(history.grid, b"load_scale\n0.93\n")
    assert set(find_similar(history, query)["history"]) == {"Demo history (simulated)"}
    for day, scale in ((1, 0.6), (2, 0.93)):
        history.import_sections(f"time,load_scale\n2024-03-0{day} 10:00,{scale}\n".encode())
        found = find_similar(history, query)
        assert (len(found), found["time"][0].day, set(found["history"])) == (day, day, {"Own history"})
    assert found["distance"][0] == 0


def test_stored_vectors_are_reused_but_never_by_another_encoder(history, demo, add_encoder, trained_encoder):
    def found():
        return Search(history, "demo").matches(demo.points(700, 701), NO_TIME, 5)

    first = found()
    section_index.cache_clear()
    pd.testing.assert_frame_equal(found(), first)
    model = trained_encoder.model
    version = add_encoder(replace(trained_encoder, model=replace(model, axes=-2 * model.axes)))
    assert found()["distance"].tolist() == pytest.approx(2 * first["distance"], abs=0.03)
    assert [row[0] for row in demo.database.query("SELECT encoder FROM section_vectors")] == [version.id]


def test_the_command_builds_what_it_needs_and_accounts_for_every_row(
    history, trained_encoder, monkeypatch, tmp_path, capsysbinary
):
    monkeypatch.setattr(section_encoder, "train", lambda _request: trained_encoder)
    path = tmp_path / "points.csv"
    path.write_text("scenario,load_scale\nusual,0.75\nbad,x\nheavy,1.6\nabsurd,4\n")
    assert main(["similar", str(path), "--top", "2", "--grid", "ieee9"]) == 0
    out, said = capsysbinary.readouterr()
    table = pd.read_csv(io.BytesIO(out)).fillna({"note": ""})
    assert list(table)[:5] == ["scenario", "rank", "time", "distance", "cct_s"]
    assert table["scenario"].tolist() == ["usual", "usual", "bad", "heavy", "heavy", "absurd"]
    assert table["note"][0] == ""
    assert table["note"][2].startswith("Row 3, column B")
    assert table["note"][3] == "Not really close."
    assert "power flow" in table["note"][5]
    assert all(words in said for words in (b"building a demo", b"training one", b"Nothing is really close"))

    for options in (["--since", "2030-01-01"], ["--verdict", "secure"]):
        assert main(["similar", str(path), "--grid", "ieee9", *options]) == 0
    assert b"No section passes the filters" in capsysbinary.readouterr().out
    assert main(["similar", str(path), "--top", "0", "--grid", "ieee9"]) == 2
    history.remove("demo")
    assert main(["similar", str(path), "--grid", "ieee9"]) == 2
    assert b"tsa history demo" in capsysbinary.readouterr().err


def test_differences_name_what_changed(ieee9):
    point, match = OperatingPoints.base(ieee9), OperatingPoints.base(ieee9)
    point.load_p_mw[0, 0] += 30
    line = ieee9.branch_index(5, 7)
    match.branch_on[0, line] = False
    changes = differences(ieee9, point, match).set_index("name")
    assert changes["change_mw"][changes["kind"] == "load"].tolist() == pytest.approx([30, 0, 0])
    assert changes.index[changes["point_on"] != changes["match_on"]].tolist() == ["Line 5-7"]
    assert changes["change_mw"]["Line 5-7"] == changes["point_mw"]["Line 5-7"] > 0


def test_the_band_score_falls_with_distance_from_the_base_case(ieee9):
    values = indicators(ieee9, band_sections(ieee9, 500, 0))
    scoring = Scoring.fit(values)
    assert scoring.score(np.zeros((1, 3))) == 100
    assert (scoring.score(1.2 * values) <= scoring.score(values)).all()
    assert set(band_of(scoring.score(values))) == set(range(10))


def test_the_band_task_beats_its_baselines_and_survives_saving(study9, monkeypatch, tmp_path):
    monkeypatch.setitem(section_bands.STEPS, "quick", 30)
    monkeypatch.setattr(section_bands, "SCORE_STEPS", 1000)
    trained = section_bands.train(Request(study9, "quick", 0, Datasets(study9), lambda *_: None, None))
    ours, *others = (row["accuracy"] for row in trained.scores["headline"])
    assert ours > max(0.7, *others)
    trained.model.save(tmp_path)
    x = band_sections(study9.grid, 50, 1).to_numpy()
    assert (section_bands.load(tmp_path).predict(x) == trained.model.predict(x)).all()
