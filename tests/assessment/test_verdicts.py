from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsa_engine import (
    Contingency,
    OperatingPoints,
    Settings,
    Study,
    assess,
    load_grid,
    rank_contingencies,
    sample_points,
    scenarios_from_frame,
    simulate,
)
from tsa_engine.grid.network import DynamicRecord, Units
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.runs import Simulation

CLASSICAL_9 = Path(__file__).parents[1] / "simulation" / "validation" / "ieee9_classical.dyr"


def point_of(grid, **columns):
    return scenarios_from_frame(grid, pd.DataFrame([{"load_scale": 1.0, **columns}])).point()


def verdict_of(study, **columns):
    return assess(study, point_of(study.grid, **columns)).iloc[0]


def test_the_base_case_is_insecure_at_bus_29(ieee39):
    row = verdict_of(Study(ieee39))
    assert (row.verdict, row.reason, row.decided_by) == ("insecure", "angle", "simulation")
    assert (row.worst_contingency, row.cct_s, row.margin_s) == ("Bus 29, open 28-29", 0.071, -0.009)
    assert row.slack_mw == pytest.approx(677.871)


@pytest.mark.parametrize(
    ("clearing_s", "verdict"),
    [(0.051, "secure"), (0.0515, "marginal"), (0.065, "marginal"), (0.0715, "insecure"), (0.072, "insecure")],
)
def test_the_margin_sets_the_verdict(ieee39, clearing_s, verdict):
    row = verdict_of(Study(ieee39, [Contingency(29, 28, 29, clearing_s=clearing_s)]))
    assert (row.verdict, row.margin_s) == (verdict, pytest.approx(0.071 - clearing_s))


def test_the_worst_contingency_has_the_least_margin_not_the_least_cct(ieee39):
    faults = [Contingency(29, 28, 29, clearing_s=0.03), Contingency(6, 6, 7, clearing_s=0.17)]
    assert verdict_of(Study(ieee39, faults)).worst_contingency == "Bus 6, open 6-7"


def test_a_swing_can_grow_although_every_margin_is_fine(ieee39):
    row = verdict_of(Study(ieee39), gen_38_p_mw=740, gen_30_p_mw=340)
    assert row.margin_s >= 0.02
    assert (row.verdict, row.reason) == ("insecure", "undamped")
    assert row.deciding_contingency == "Bus 2, open 1-2"


def test_a_swing_that_grows_without_losing_synchronism_in_20_s_is_undamped(ieee39):
    fault = Contingency(1, 1, 2)
    spread_deg = simulate(Study(ieee39), fault, until_s=20.1).spread_deg
    assert np.ptp(spread_deg[1000:1500]) < np.ptp(spread_deg[1500:]) < spread_deg.max() < 360
    assert verdict_of(Study(ieee39, [fault])).reason == "undamped"


def test_machines_with_no_damping_are_not_insecure_for_swinging_on():
    assert verdict_of(Study(load_grid("ieee9", CLASSICAL_9))).verdict == "secure"


def test_a_voltage_that_does_not_recover_is_insecure(ieee9):
    study, columns = Study(ieee9, [Contingency(4, 4, 5)]), {"load_5_p_mw": 125, "load_5_q_mvar": 140}
    result = simulate(study, study.contingencies[0], point_of(ieee9, **columns))
    assert result.outcome == "stable" and result.vm_pu[-100:, ieee9.bus_index(5)].max() < 0.8

    row = verdict_of(study, **columns)
    assert (row.verdict, row.reason) == ("insecure", "voltage") and "bus 5" in row.message


def test_lines_that_always_split_the_grid_do_not_lower_the_verdict(ieee39):
    row = verdict_of(Study(ieee39), load_scale=0.7)
    assert (row.verdict, row.message) == ("secure", "Stability only, 70 contingencies.")

    ranking = rank_contingencies(Study(ieee39), point_of(ieee39, load_scale=0.7))
    split = ranking[ranking.status == "islanding"]
    assert split.fault_bus.tolist() == [16, 19, 23, 36]
    assert (split.cut_off_mw > 300).all() and split.cct_s.notna().all()


def test_an_outage_that_lets_a_contingency_cut_off_a_unit_is_never_secure(ieee39):
    study = Study(ieee39)
    assert verdict_of(study, line_26_28_in_service=0).verdict != "secure"
    row = verdict_of(study, load_scale=0.6, line_26_28_in_service=0)
    assert (row.verdict, row.reason) == ("marginal", "islanding")


def test_a_bus_fault_still_happens_when_its_line_is_out(ieee39):
    faults = [Contingency(16, 16, 17, clearing_s=0.4), Contingency(16, 16, 17, position=0.5)]
    ranking = rank_contingencies(Study(ieee39, faults), point_of(ieee39, line_16_17_in_service=0))
    assert ranking.verdict.tolist() == ["insecure"]


def test_an_empty_list_is_never_secure(ieee39):
    assert verdict_of(Study(ieee39, []), load_scale=0.7).verdict == "uncertain"
    dead = Study(ieee39, [Contingency(16, 16, 17, position=0.5)])
    assert verdict_of(dead, load_scale=0.7, line_16_17_in_service=0).verdict == "uncertain"


@pytest.mark.parametrize(
    ("columns", "verdict", "reason", "words"),
    [
        ({"load_scale": 3}, "no_solution", "", "does not converge"),
        ({"line_16_19_in_service": 0}, "no_solution", "", "split the grid"),
        (
            {"load_scale": 0.7, "gen_38_p_mw": 960},
            "uncertain",
            "limits",
            "Unit 38 would have to run at 960 MW",
        ),
        ({"load_scale": 1.19}, "uncertain", "limits", "Unit 31"),
    ],
)
def test_impossible_points_get_no_margin(ieee39, columns, verdict, reason, words):
    row = verdict_of(Study(ieee39), **columns)
    assert (row.verdict, row.reason) == (verdict, reason) and words in row.message
    assert np.isnan(row.margin_s)


def test_a_controller_that_starts_beyond_its_limit_is_uncertain(ieee9):
    row = verdict_of(Study(ieee9), gen_2_p_mw=200)  # 4% over its maximum, and over its valve's limit
    assert (row.verdict, row.reason) == ("uncertain", "limits") and "controller" in row.message


def test_statuses_at_both_ends_of_the_search(ieee9):
    light = rank_contingencies(Study(ieee9, [Contingency(5)]), point_of(ieee9, load_scale=0.1))
    assert (light.status[0], light.cct_s[0]) == ("above_limit", 1.0)
    grid = load_grid("ieee39")
    weak = rank_contingencies(Study(grid, [Contingency(28, 28, 29)]), point_of(grid, line_26_29_in_service=0))
    assert weak.status[0] == "islanding"
    lost = rank_contingencies(Study(grid, [Contingency(6, 6, 11)]), point_of(grid, line_10_13_in_service=0))
    assert (lost.status[0], lost.cct_s[0], lost.verdict[0]) == ("unstable_without_fault", 0.0, "insecure")


def test_a_fault_that_holds_does_not_hide_a_line_opening_that_is_lost(ieee39):
    point, fault = sample_points(ieee39, 22, seed=2027)[21], Contingency(14, 13, 14, clearing_s=0.04)
    study = Study(ieee39, [fault], Settings(marginal_s=0.005))
    assert simulate(study, fault, point).outcome == "stable"
    assert simulate(study, replace(fault, clearing_s=0.0), point).outcome == "unstable"

    row = assess(study, point).iloc[0]

    assert (row.verdict, row.reason, row.cct_s) == ("insecure", "angle", 0.0)
    assert rank_contingencies(study, point).status[0] == "unstable_without_fault"


def test_a_mild_swing_between_two_losses_is_not_the_cct():
    study = Study(load_grid("ieee39-wind"))  # here 40 and 41 ms hold, and 34 to 39 ms are lost
    assert assess(study, sample_points(study.grid, 7, seed=2028)[6]).cct_s[0] == 0.033


def break_faults_at(monkeypatch, grid, bus):
    """Give every run of a fault at this bus a state that is not a number."""
    begin = Simulation.__init__

    def begin_broken(self, system, starts, faults, **options):
        begin(self, system, starts, faults, **options)
        self._runs.x[faults.bus == grid.bus_index(bus), 2] = np.nan

    monkeypatch.setattr(Simulation, "__init__", begin_broken)


@pytest.mark.parametrize(("damping_pu", "reason"), [(-0.2, "undamped"), (1.0, "")])
def test_a_small_units_growing_swing_is_not_hidden_by_the_systems_dying_one(ieee39, damping_pu, reason):
    units = Units(*(column[[*range(10), 9]] for column in vars(ieee39.units).values()))
    units.id[-1], units.p_mw[-1], units.base_mva[-1], units.q_weight[-1] = "2", 0.5, 1.0, 1e-3
    dynamics = (*ieee39.dynamics, DynamicRecord(39, "GENCLS", "2", (3.0, damping_pu)))
    study = Study(replace(ieee39, units=units, dynamics=dynamics), [Contingency(9, 8, 9)])
    assert assess(study, OperatingPoints.base(study.grid)).reason[0] == reason


def test_a_numerical_failure_is_never_a_label(ieee39, monkeypatch):
    break_faults_at(monkeypatch, ieee39, 4)
    study = Study(ieee39)

    row = verdict_of(study, load_scale=0.7)

    assert (row.verdict, row.reason) == ("uncertain", "numerical")
    assert simulate(study, Contingency(4)).outcome == "failed"
    failed = rank_contingencies(study).query("fault_bus == 4")
    assert (failed.status == "failed").all() and failed.cct_s.isna().all()


def test_proven_insecurity_outranks_a_failure(ieee39, monkeypatch):
    break_faults_at(monkeypatch, ieee39, 4)
    assert verdict_of(Study(ieee39)).verdict == "insecure"


def test_a_step_that_is_too_long_is_retried_and_never_read_as_instability(ieee39):
    study = Study(replace(ieee39))
    expected = verdict_of(study, load_scale=0.7)
    study.system.step_s = 0.08
    row = verdict_of(study, load_scale=0.7)
    assert (row.verdict, row.cct_s) == ("secure", expected.cct_s)


def test_every_contingency_is_simulated_beyond_the_marginal_band(ieee39, monkeypatch):
    longest_s, simulate_faults = {}, CctSearch.simulate

    def noting(self, faults, watch=False):
        for key, lasting_s in zip(
            zip(faults.bus, faults.branch, strict=True), faults.clearing_s, strict=True
        ):
            longest_s[key] = max(longest_s.get(key, 0), lasting_s)
        return simulate_faults(self, faults, watch)

    monkeypatch.setattr(CctSearch, "simulate", noting)
    verdict_of(Study(ieee39))
    assert len(longest_s) == 70 and min(longest_s.values()) >= 0.1


@settings(max_examples=12)
@given(seed=st.integers(0, 10_000), name=st.sampled_from(["ieee39", "ieee39-wind", "ieee9"]))
def test_the_short_cut_verdict_is_that_of_the_whole_ranking(seed, name):
    study = Study(load_grid(name))
    point = sample_points(study.grid, 1, seed, outage_share=0.5)

    row, ranking = assess(study, point).iloc[0], rank_contingencies(study, point)

    assert row.margin_s == ranking.margin_s.min()
    assert row.verdict == max(ranking.verdict, key=["secure", "marginal", "uncertain", "insecure"].index)


def test_verdicts_do_not_depend_on_batch_or_threads(ieee9, monkeypatch):
    study, points = Study(ieee9), sample_points(ieee9, 60, seed=3)
    together = assess(study, points)
    monkeypatch.setenv("TSA_THREADS", "1")
    alone = pd.concat([assess(study, points[k]) for k in range(60)], ignore_index=True)
    pd.testing.assert_frame_equal(together, alone)
    assert assess(study, points[:0]).columns.equals(together.columns)


def test_the_sampler_gives_a_fair_share_of_each_verdict(ieee39):
    shares = assess(Study(ieee39), sample_points(ieee39, 120, seed=1)).verdict.value_counts(normalize=True)
    assert set(shares.index) == {"secure", "marginal", "insecure"} and shares.min() > 0.08


def test_the_fingerprint_covers_grid_dynamics_list_and_settings(ieee9):
    heavier = replace(ieee9, loads=replace(ieee9.loads, p_mw=ieee9.loads.p_mw + 1))
    studies = [
        Study(ieee9),
        Study(heavier),
        Study(load_grid("ieee9", CLASSICAL_9)),
        Study(ieee9, Study(ieee9).contingencies[1:]),
        Study(ieee9, settings=Settings(clearing_s=0.09)),
        Study(ieee9, settings=Settings(marginal_s=0.03)),
    ]
    assert len({study.fingerprint for study in studies}) == len(studies)
    assert Study(replace(ieee9)).fingerprint == studies[0].fingerprint
