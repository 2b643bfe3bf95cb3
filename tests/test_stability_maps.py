import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tsa_engine as tsa
from components.map_figure import LAYERS, Marks, map_caption, map_figure
from tsa_engine.assessment import levels
from tsa_engine.cli import main
from tsa_engine.datasets import section
from tsa_engine.datasets.base import Datasets
from tsa_engine.datasets.clearing import clearing_samples, simulated_cct_s
from tsa_engine.training import stability_map as method
from tsa_engine.workspace import Workspace, maps, preparation

BUS_7 = tsa.Contingency(7)
TABLE = (
    "scenario,gen_2_p_mw,gen_3_vm_pu,line_4_5_in_service,load_scale\n"
    "Hard,185,1.025,1,1\nEasy,80,1.025,1,0.7\nCut,80,1.025,0,0.7\n"
    "Sag,80,0.9,1,0.7\nTypo,x,1.025,1,1\nHeavy,80,1.025,1,9\n"
)


@pytest.fixture(scope="module")
def study(ieee9):
    return tsa.Study(ieee9)


@pytest.fixture(scope="module")
def built(study):
    return tsa.build_map(study, BUS_7, count=600)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path / "workspace"))
    monkeypatch.setattr(method, "_USUAL_POINTS", 200)
    monkeypatch.setattr(method, "_FEWEST_POINTS", 200)
    return Workspace.open()


def test_unseen_points_get_their_simulated_level(study, built):
    points = tsa.sample_points(study.grid, 500, 5, outage_share=0)
    cct_s = simulated_cct_s(built.study_of(study), points)
    table = tsa.estimate_levels(study, built, points)
    assert ((table.level_min_s <= cct_s) & (cct_s < table.level_max_s)).mean() >= 0.934
    assert not ((table.level == "high") & (cct_s < built.thresholds_s[0])).any()
    assert len(built.key) <= 5


def test_labels_are_those_of_the_ranking_and_of_assess(study):
    points = tsa.sample_points(study.grid, 3, 1, outage_share=0)
    alone = method.mapped_study(study, BUS_7)
    assert simulated_cct_s(alone, points)[0] == tsa.rank_contingencies(alone, points[0]).cct_s[0]
    assert simulated_cct_s(study, points) == pytest.approx(tsa.assess(study, points).cct_s)
    place = study.grid.bus_index(7)
    assert levels.bus_cct_s(study, points[0], False)[place] == simulated_cct_s(alone, points)[0]
    assert levels.bus_cct_s(study, points[0], True).min() == pytest.approx(simulated_cct_s(study, points)[0])


def test_points_with_no_power_flow_have_no_label(study):
    points = tsa.OperatingPoints.base(study.grid, 2)
    points.load_p_mw[0] *= 9
    assert np.isnan(simulated_cct_s(study, points)).tolist() == [True, False]
    assert np.isnan(simulated_cct_s(study, points[0])).all()


def test_stored_sections_give_the_same_samples_and_more(study, tmp_path):
    stored = Datasets(study, tmp_path)
    stored.block(section.FEATURES, 3, 0)
    (points, cct_s), (more, more_s) = (clearing_samples(d, 30, 999, 3) for d in (Datasets(study), stored))
    assert len(points) == 30 and 150 < len(more) < 256
    assert (more.unit_p_mw[:30] == points.unit_p_mw).all()
    assert more_s[:30] == pytest.approx(cct_s)


def test_a_marginal_point_is_always_low(study):
    cct_s = np.linspace(0, 0.12, 121)
    assert method.choose_thresholds(study, cct_s, None) == pytest.approx((0.1, 0.11), abs=0.001)
    assert method.choose_thresholds(study, cct_s, (0.05, 0.3)) == (0.1, 0.3)
    assert method.choose_thresholds(study, cct_s + 0.3, None) == pytest.approx((0.34, 0.38), abs=0.001)
    slow = tsa.Study(study.grid, [tsa.Contingency(7, 5, 7, clearing_s=0.2)])
    listed = method.mapped_study(slow, tsa.Contingency(7, 7, 5))
    assert method.choose_thresholds(listed, cct_s, None) == (0.22, 0.22)


def test_rows_outside_the_map_have_no_level(study, built):
    scenarios = tsa.read_scenarios(study.grid, TABLE.encode(), "points.csv")
    table = tsa.level_scenarios(study, built, scenarios).set_index("scenario")
    assert table.level.tolist() == ["low", "high", "", "", "", ""]
    assert table.status.tolist() == ["mapped", "mapped", "outside", "outside", "invalid", "no_solution"]
    assert table.level_min_s.isna().tolist() == (table.decided_by != "model").tolist()
    assert "line 4-5 out" in table.message["Cut"]
    assert table.message["Sag"].startswith("Unit 3 voltage is 0.900 pu; the map covers 1.0")
    assert "gen_2_p_mw" in table.message["Typo"]


def test_a_map_refuses_another_study(study, built):
    other = tsa.Study(study.grid, settings=tsa.Settings(clearing_s=0.1))
    with pytest.raises(tsa.InputError, match="another grid"):
        tsa.estimate_levels(other, built, built.points[:1])


def test_the_way_to_a_higher_level_leads_there(study, built):
    low = int(np.argsort(built.cct_s)[100])
    values, room = built.values[low], levels.headroom(built, built.values[low])[0]
    assert section.section_features(study.grid)[room.column].name == "gen_2_p_mw"
    assert room.to_higher < 0 and np.isnan(room.to_lower)
    moved = built.points[low]
    moved.unit_p_mw[0, 1] += room.to_higher - 10
    assert simulated_cct_s(built.study_of(study), moved)[0] >= built.thresholds_s[0]

    sample = levels.nearest_higher(built, values, 0)
    assert built.level_of(built.cct_s[sample]) == 1
    assert tsa.estimate_levels(study, built, built.points[sample]).level[0] == "medium"
    assert levels.nearest_higher(built, values, 2) is None


def test_added_points_widen_the_map_and_leave_the_old_one(study, built):
    light = tsa.sample_points(study.grid, 60, 2, load_level=(0.3, 0.35))
    intact = light.unit_on.all(axis=1) & light.branch_on.all(axis=1)
    new, change = tsa.extend_map(study, built, tsa.OperatingPoints.concatenate([light, light[intact][:2]]))
    assert change["added"] == change["were_outside"] == intact.sum()
    assert change["skipped"] == {"outage": (~intact).sum(), "repeated": 2, "unsolved": 0}
    assert set(tsa.estimate_levels(study, built, light[intact]).status) == {"outside"}
    assert set(tsa.estimate_levels(study, new, light[intact]).level) == {"high"}
    with pytest.raises(tsa.InputError, match="Nothing was added"):
        tsa.extend_map(study, new, light)


@pytest.mark.parametrize("cct_s", [0.0, 1.0])
@pytest.mark.parametrize("count", [2, 3])
def test_a_map_with_one_level_is_drawn(study, built, cct_s, count):
    flat = method.fit_map(study, BUS_7, built.points[:40], np.full(40, cct_s))
    assert set(tsa.estimate_levels(study, flat, flat.points).level) == {"high" if cct_s else "low"}
    axes, features = built.key[:count].tolist(), section.section_features(study.grid)
    figure = map_figure(flat, features, axes, LAYERS, Marks(flat.values[0], True, flat.values[:0], None, 0))
    assert len(figure["layout"]["annotations"]) == (count == 2)


def test_the_point_lies_on_the_ground_of_its_own_level(study, built):
    features = section.section_features(study.grid)
    axes = [[f.name for f in features].index(name) for name in ("demand_mw", "gen_3_p_mw")]
    for values in built.values[:20]:
        ground = levels.levels_along(built, values, axes, values[None, axes])
        assert ground == built.classifier.predict(values[None, built.key])
    assert map_caption(built, features, axes, ["boxes"], True).startswith("Not on an axis: Unit 2 output")


def test_maps_are_versions_of_their_own_study(workspace, study):
    choice = maps.MapChoice(BUS_7)
    first = maps.ensure_map(workspace, study, choice)
    assert maps.ensure_map(workspace, study, choice) == first
    slower = tsa.Study(study.grid, settings=tsa.Settings(clearing_s=0.1))
    assert maps.current_version(workspace, slower, choice) is None
    for other in (maps.MapChoice(), replace(choice, thresholds_s=(0.2, 0.3))):
        assert maps.current_version(workspace, study, other) is None

    batch = workspace.upload(study.grid, TABLE.encode(), "points.csv")
    second = maps.add_batch(workspace, study, choice, batch)
    change = second.scores["change"]
    assert (change["added"], change["previous"]) == (3, first.id)
    assert change["skipped"] == {"outage": 1, "repeated": 0, "unsolved": 1, "invalid": 1}
    assert [len(maps.load_map(workspace, version).cct_s) for version in (first, second)] == [200, 203]
    assert maps.current_version(workspace, study, choice) == second


def test_prepare_builds_the_default_map_and_keeps_additions(workspace, study):
    assert maps.METHOD in preparation.PREPARED
    prepared = preparation.train(workspace, study, maps.METHOD)
    assert maps.current_version(workspace, study, maps.MapChoice()) == prepared
    assert preparation.efforts_in_use(workspace, study)[maps.METHOD].size == "quick"
    maps.add_batch(workspace, study, maps.MapChoice(), workspace.generate(study.grid, 5, 0))
    assert preparation.efforts_in_use(workspace, study)[maps.METHOD].size == "full"


def test_the_track_goes_by_time_and_skips_bad_rows(workspace, ieee9):
    rows = [(4, 104), (1, 101), (3, "x"), (2, 102), (5, 105)]
    text = "time,gen_2_p_mw\n" + "".join(f"2026-01-05 0{hour}:00,{p_mw}\n" for hour, p_mw in rows)
    batch = workspace.upload(ieee9, text.encode(), "day.csv")
    for name, before_mw in ((f"{batch.id}-1", [101, 102]), (f"{batch.id}-5", [102, 104]), ("base", [])):
        track = maps.points_before(workspace, ieee9, workspace.point(ieee9, name), 2)
        assert track.unit_p_mw[:, 1].tolist() == before_mw


def test_the_command(workspace, tmp_path, capfd):
    (path := tmp_path / "points.csv").write_text(TABLE)
    command = ["level", str(path), "--grid", "ieee9", "--fault-bus", "7", "--thresholds", "0.2", "0.25"]
    assert main(command) == 0
    out, err = capfd.readouterr()
    columns = ["scenario", "level", "level_min_s", "level_max_s"]
    table = pd.read_csv(io.StringIO(out))[columns]
    assert table[:2].values.tolist() == [["Hard", "low", 0, 0.2], ["Easy", "high", 0.25, 1]]
    assert table.level[2:].isna().all()
    assert "Building" in err and "Bus 7, no line opens" in err
    assert main(command) == 0
    assert "Building" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--fault-bus 99", "no bus 99"),
        ("--trip 5-7", "add --fault-bus"),
        ("--fault-bus 7 --trip 7-9", "7-9"),
        ("--thresholds 0.3 0.2", "must lie below"),
        ("--thresholds 200 300", "between 0 and 1 s"),
    ],
)
def test_the_command_refuses(workspace, tmp_path, capfd, options, words):
    (path := tmp_path / "points.csv").write_text(TABLE)
    assert main(["level", str(path), "--grid", "ieee9", *options.split()]) == 2
    assert words in capfd.readouterr().err
