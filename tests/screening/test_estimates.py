import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsa_engine as tsa
from tsa_engine.assessment.estimates import assess_fast, estimate
from tsa_engine.assessment.verdicts import check_points
from tsa_engine.cli import main
from tsa_engine.datasets import section
from tsa_engine.datasets.base import TRAINING_SEED
from tsa_engine.simulation.faults import newly_cuts_off
from tsa_engine.simulation.sampling import sample_points
from tsa_engine.simulation.screening import Finding, Screening
from tsa_engine.training import Request, label_curves
from tsa_engine.training.screen import Reading, Screen, targets, voltage_trouble
from tsa_engine.training.topology import topology_of
from tsa_engine.workspace import preparation


@pytest.fixture
def run(screened, capfd, monkeypatch):
    monkeypatch.setenv("TSA_WORKSPACE", str(screened.folder))

    def run(*words):
        assert main([*map(str, words), "--grid", "ieee9"]) == 0
        out, err = capfd.readouterr()
        return pd.read_csv(io.StringIO(out)) if out else None, err

    return run


@pytest.fixture(scope="module")
def sections(screened, study):
    return preparation.datasets(screened, study).frame(section.FEATURES, 512, TRAINING_SEED, balanced=False)


def test_fast_agrees_with_the_simulator_and_says_who_decided(study, screen):
    points = sample_points(study.grid, 300, 5)
    fast, true = assess_fast(study, screen, points), tsa.assess(study, points)
    by_model = fast.decided_by == "model"
    assert 0.3 < by_model.mean() < 1
    assert fast.verdict.tolist() == true.verdict.tolist()
    assert {"secure", "insecure"} <= set(fast.verdict[by_model])
    assert abs(fast.cct_s - true.cct_s)[by_model].mean() < 0.005
    pd.testing.assert_frame_equal(fast[~by_model], true[~by_model])


def test_unfamiliar_points_are_left_open_and_impossible_ones_are_exact(study, screen):
    table = pd.DataFrame({"load_scale": [0.8, 0.2, 0.8, 9.0], "gen_3_in_service": [1, 1, 0, 1]})
    points = tsa.scenarios_from_frame(study.grid, table).points
    said = estimate(study, screen, points)
    assert said.verdict.tolist() == ["secure", "uncertain", "uncertain", "no_solution"]
    assert "range" in said.message[1] and "outages" in said.message[2]
    assert said.margin_s[1:].isna().all()
    assert assess_fast(study, screen, points).decided_by.tolist() == ["model", *["simulation"] * 3]


def test_a_model_refuses_another_study(study, screen):
    other = tsa.Study(study.grid, settings=tsa.Settings(clearing_s=0.2))
    with pytest.raises(ValueError, match="another"):
        estimate(other, screen, tsa.OperatingPoints.base(study.grid))


@given(st.lists(st.floats(-20, 20), min_size=4, max_size=4), st.booleans(), st.booleans())
@settings(max_examples=200)
def test_secure_needs_every_kind_of_trouble_to_be_far(clear, islands, unfamiliar):
    clear[1] = min(clear[:2])
    values = [0, 0.1, 0, *clear, 0 if islands else -1, [6, 3, 3], unfamiliar, False]
    reading = Reading(*(np.array([value]) for value in values))
    called_secure = reading.sure[0] and reading.finding[0] == Finding.SECURE
    assert called_secure == (min(clear) >= 6 and not islands and not unfamiliar)


@pytest.mark.parametrize("finding", [Finding.UNDAMPED, Finding.LOW_VOLTAGE])
def test_trouble_that_the_networks_missed_silences_them(study, screen, sections, finding):
    row = np.argmax(np.where(screen.read(study, sections).sure, sections.case_margin_s, -1))
    spoiled = sections.copy()
    spoiled.loc[row, ["case_verdict", "case_finding_0"]] = "insecure", finding
    spoiled.loc[row, "case_growth_0"] = np.inf if finding == Finding.UNDAMPED else 0.3
    assert (targets(study, spoiled)[0] > targets(study, sections)[0] + 0.5)[row].any()
    assert voltage_trouble(study, spoiled)[row] == (finding == Finding.LOW_VOLTAGE)
    wary = Screen.calibrate(study, screen.networks, screen.familiarity, spoiled)
    assert not wary.read(study, spoiled).sure[row]


@given(st.integers(0, 10_000))
@settings(max_examples=3)
def test_topology_says_what_the_simulator_finds(ieee39, seed):
    study = tsa.Study(ieee39)
    points = sample_points(ieee39, 6, seed, outage_share=1.0)
    flow = tsa.solve_power_flow(ieee39, points)
    _, ready, starts = check_points(study, points, flow)
    topology = topology_of(study, section.measure_sections(ieee39, points[ready], flow[ready]))
    simulated = Screening(study, starts, every_cct=False)
    assert np.array_equal(topology.applies, simulated.by_point(simulated.applies))
    cut_off = topology.applies & newly_cuts_off(ieee39, study.faults, starts.branch_on, starts.occupied)
    assert np.array_equal(topology.islanding, np.where(cut_off.any(axis=1), cut_off.argmax(axis=1), -1))


def test_predict_reads_a_data_set_of_sections_back(run, tmp_path):
    run("dataset", "--features", "section", "--count", 60, "--seed", 3, "--out", tmp_path / "cases.csv")
    cases, (said, _) = pd.read_csv(tmp_path / "cases.csv"), run("predict", "tri-ssae", tmp_path / "cases.csv")
    decided = said.verdict != "uncertain"
    assert decided.mean() > 0.3 and said.verdict[decided].tolist() == cases.label[decided].tolist()
    assert said.p_unstable.between(0, 1).all() and said.cct_s.between(0, 1).all()
    assert ((said.p_unstable > 0.5) == (cases.label == "unstable")).mean() > 0.85


def test_a_solved_column_is_still_refused_where_it_could_be_a_setting(study):
    with pytest.raises(tsa.InputError, match="vm_2_pu"):
        tsa.scenarios_from_frame(study.grid, pd.DataFrame({"load_scale": [1.0], "vm_2_pu": [1.0]}))


@pytest.mark.parametrize("rows", [["A,0.8", "B,x", "C,9"], ["B,x"]])
def test_bad_rows_cost_no_others(run, tmp_path, rows):
    (tmp_path / "points.csv").write_text("\n".join(["scenario,load_scale", *rows]))
    for command, good in ((("predict", "tri-ssae"), "stable"), (("assess", "--fast"), "secure")):
        said = run(*command, tmp_path / "points.csv")[0].set_index("scenario")
        expected = {"A": good, "B": "invalid", "C": "no_solution"}
        assert said.verdict.to_dict() == {row[0]: expected[row[0]] for row in rows}
        assert "load_scale" in said.message["B"]


def test_fast_simulates_and_says_so_when_no_model_fits(run, tmp_path):
    (tmp_path / "points.csv").write_text("load_scale\n0.8\n")
    assert run("assess", tmp_path / "points.csv", "--fast")[0].decided_by.tolist() == ["model"]
    said, report = run("assess", tmp_path / "points.csv", "--fast", "--clearing", 0.5)
    assert (said.verdict[0], said.decided_by[0]) == ("insecure", "simulation")
    assert "No screening model fits" in report


def test_the_comparison_scores_every_contender(screened, study, monkeypatch):
    plan = replace(label_curves.PLANS["quick"], pool=400, test=128, labels=(90,), steps=120)
    monkeypatch.setitem(label_curves.PLANS, "quick", plan)
    request = Request(study, "quick", 0, preparation.datasets(screened, study), lambda *_: None, None)
    scores = label_curves.compare(request).scores
    assert [row["model"] for row in scores["headline"]] == list(label_curves.CONTENDERS)
    assert all(row["accuracy"] > 0.7 and row["cases"] == 128 for row in scores["headline"])
    assert scores["rounds"] and all(0 <= row["count"] <= 310 for row in scores["rounds"])
