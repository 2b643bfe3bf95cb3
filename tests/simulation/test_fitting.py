"""Dynamic data as files give them, fitted to a grid and run."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsa_engine import (
    Contingency,
    InputError,
    OperatingPoints,
    Study,
    load_grid,
    rank_contingencies,
    simulate,
)
from tsa_engine import solve_power_flow as solve
from tsa_engine.assessment.flat_start import check_flat_start
from tsa_engine.formats.dyr import parse_dyr
from tsa_engine.formats.grid_json import grid_from_json, grid_to_json
from tsa_engine.grid.network import DynamicRecord
from tsa_engine.simulation.approximations import fit_dynamics
from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.stand_ins import RELATIVES, TYPICAL, role_of

ROUND = "6 0.05 0.535 0.035 3.3 0 1.72 1.66 0.23 0.378 0.169 0.1 0.1 0.4"
SALIENT = "6 0.05 0.1 3.3 0 1 0.6 0.3 0.2 0.1 0.1 0.4"
GENROU, SEXS = f"GENROU {ROUND}", "SEXS 0.1 10 100 0.05 -4 5"
REGCA1, REECB1 = (f"{name} {' '.join(map(str, TYPICAL[name]))}" for name in ("REGCA1", "REECB1"))
DC = "0.02 46 0.06 2 1 5 -5 1 0.46 0.1 1 0 2.3 0.1 3.1 0.33"
AC = "0 0 0 200 0.05 9 -9 0.8 0.03 1 0.2 0.38 1 3.14 0.03 4.18 0.1"
STEAM = "20 0.2 0.1 0.1 0.1 -0.2 1 0 0.2 0.3 0 5 0.3 0 0.5 0.25 0 0.3 0.15 0"
PLANT = "0.02 1 5 0 0.05 0.7 0 0.02 0 1 -1 0 0 0.6 -0.6 0.1 0.5 0.1 -0.001 0.001 1 -1 1 0 0.1 20 0"
SUPPORTED = [
    "GENCLS 3 1",
    *(f"{name} {ROUND}" for name in ("GENROU", "GENROE")),
    *(f"{name} {SALIENT}" for name in ("GENSAL", "GENSAE")),
    SEXS,
    "IEEET1 0 25 0.2 1 -1 0 0.6 0.1 1 0 2.9 0.08 3.9 0.37",
    *(f"{name} {DC}" for name in ("IEEEX1", "EXDC2", "ESDC1A", "ESDC2A")),
    f"EXAC1 {AC}",
    f"ESAC1A {AC} 9 -9",
    "EXST1 0 0.1 -0.1 1 10 200 0 5 -4 0.1 0.01 1",
    "ESST1A 1 1 0.02 0.2 -0.2 1 8 0.5 0.4 190 0.03 6 -6 7 -6 0.05 0.01 1 2 2.8",
    "TGOV1 0.05 0.5 1 0 2.1 7 0",
    f"IEEEG1 0 0 {STEAM}",
    "IEESGO 0.1 0.05 0.15 0.3 8 0.4 20 0.7 0.43 1 0",
    "GAST 0.05 0.4 0.1 3 1 2 1 0 0",
    "HYGOV 0.05 0.5 5 0.05 0.5 0.2 1 0 1.2 1.2 0.5 0.08",
    "IEEEST 2 7 0.05 0.001 0 0 0 0 0.15 0.05 0.15 0.05 10 10 5 0.05 -0.05 0 0",
    "STAB1 5 2 3 0.05 3 0.05 0.05",
    REGCA1,
    REECB1,
    "REECA1 0 0 1 1 0 0 0.9 1.1 0.02 0 0 2 1 -1 0 0.1 0.1 0.1 0.02 0.6 -0.6 1.2 0.8 0 0.1 1 10 0 "
    "0.02 99 -99 1 0 1.1 0.02 0 0.5 0.8 1.1 0 0 0 0 0.2 0 0.8 1.1 0 0 0 0",
    f"REPCA1 7 2 7 '1' 1 1 1 {PLANT}",
]
UNSUPPORTED = [
    "GENTPJ1 6 0.05 0.535 0.035 3.3 0 1.72 1.66 0.23 0.378 0.169 0.17 0.1 0.1 0.4 0.05",
    "GENTPF 6 0.05 0 0.1 3.3 0 1 0.6 0.3 0.6 0.2 0.2 0.1 0.1 0.4",
    "GENQEC 2 6 0.05 0.535 0.035 3.3 0 1.72 1.66 0.23 0.378 0.169 0.17 0.1 0.1 0.4 0.2",
    f"GENDCO {ROUND} 0.2",
    "GENTRA 6 3.3 0 1.7 1.6 0.25 0.1 0.4 0.5",
    "ESST4B 0 3.9 3.9 1 -1 0 1 0 1 -1 0 6.9 0 8.7 0.08 0 0",
    "ESST4B 0.02 3 12 1 -1 0.02 1 5 1 -1 0.5 6.9 0.5 8.7 0.08 0.1 0",
    "ESST3A 0.02 0.2 -0.2 8 1 5 20 0 99 -99 1 3.7 0.4 5.5 0.01 0.01 3.9 3.3 0.4 99 0",
    "SCRX 0.1 10 100 0.05 -4 5 0 10",
    "EXAC4 0.02 0.2 -0.2 1 10 200 0.02 5.6 -4.5 0.05",
    "EXPIC1 0 3 1 1 -0.87 0 0 0 1 -0.87 0 1 0 7.4 0 0 0 1 0 1.2 0 6.4 0 0.08",
    "EXPIC1 0 30 1 8 -8 0.02 0 0 8 -8 0.03 1 0 7.4 0 1 0.5 3 0.1 4 0.3 0 0 0",
    "EXAC2 0.02 1 1 400 0.02 8 -8 25 105 -95 0.6 4 1 0.03 1 0.28 0.35 1 9.9 3.3 0.012 4.4 0.037",
    "ESAC2A 0.02 1 1 400 0.02 8 -8 25 105 -95 0.6 9 1 0.03 1 0.28 0.35 1 3.3 0.012 4.4 0.037",
    f"EXAC1A {AC}",
    "ESAC6A 0 575 17 3 0.14 0.9 9 -9 9 -9 1 100 0 10 0 0 0 0 1 5 0.12 6.7 0.8",
    "IEEET2 0 100 0.04 5.3 -4 1 0.44 0.07 2 0.44 6.5 0.05 8 0.2",
    "DC4B 1 1 0.01 50 20 5 0.02 10 -10 1 0.02 1 0.8 0.03 1 0 3.9 0.07 5.2 0.9",
    "GGOV1 1 1 0.04 1 0.05 -0.05 10 2 0 1 1 0.15 0.2 1.5 0.2 0.5 0 0 3 1 1 1 0 0.1 -0.1 0 "
    "0.01 10 0.1 180 0 4 5 9 -9",
    f"WSIEG1 0 0 {STEAM} {'0 ' * 14}",
    "GASTDU 0.05 0.4 0.1 3 1 2 1 0 0 0.001 -0.001 0",
    "TGOV1DU 0.05 0.5 1 0 2.1 7 0 0.001 -0.001 0",
    "ST2CUT 1 0 0 0 5.5 0 0.03 0 10 10 0.4 0.04 0 0 0 0 0.05 -0.05 0 0",
    "STAB2A 1 2 0.1 2 0.55 1 0.01 0.03",
    "PSS2A 1 0 3 0 5 1 2 2 0 2 0 2 0.3 1 0.5 0.1 10 0.2 0.04 0.2 0.04 0.05 -0.05",
    "PSS2B 1 0 3 0 5 1 2 2 0 2 0 2 0.3 1 0.5 0.1 10 0.2 0.04 0.2 0.04 0.1 0.1 1 -1 1 -1 0.05 -0.05",
]
BESIDE = {
    "machine": [],
    "exciter": [GENROU],
    "governor": [GENROU, SEXS],
    "stabiliser": [GENROU, SEXS],
    "converter control": [REGCA1],
    "plant control": [REGCA1, REECB1],
}
FAULT = Contingency(8, 8, 9, clearing_s=0.05)


def records(bus, *texts):
    return parse_dyr("".join(f"{bus} '{t.split()[0]}' 1 {t.partition(' ')[2]} /\n" for t in texts), "a.dyr")


def fit(*texts, bus=2, more=(), grid=None):
    """ieee9 with these models at one bus, and its own at the others."""
    grid = grid or load_grid("ieee9")
    kept = [r for r in grid.dynamics if r.bus not in (bus, *(other.bus for other in more))]
    return fit_dynamics(grid, [*kept, *(records(bus, *texts) if texts else ()), *more])


def with_its_unit(text):
    return [*BESIDE[role_of(text.split()[0])], text]


def told(fitted):
    return " ".join(map(str, fitted.approximations))


def models_at(fitted, bus=2):
    return [record.model for record in fitted.grid.dynamics if record.bus == bus]


def test_every_model_and_stand_in_has_an_example():
    assert {text.split()[0] for text in SUPPORTED} == set(MODELS)
    assert {RELATIVES[text.split()[0]].convert for text in UNSUPPORTED} == {
        r.convert for r in RELATIVES.values()
    }


@pytest.mark.parametrize("text", SUPPORTED + UNSUPPORTED, ids=lambda text: text.split()[0])
def test_each_model_starts_flat_and_survives_a_short_fault(text):
    fitted, name = fit(*with_its_unit(text)), text.split()[0]

    assert len(fitted.approximations) == (name not in MODELS)
    if name not in MODELS:
        assert f"{name} of unit 2 is not supported. {models_at(fitted)[-1]} stands in, " in told(fitted)
    assert fitted.grid.units.is_wind.tolist() == [False, "REGCA1" in models_at(fitted), False]
    assert check_flat_start(fitted.grid).starts_flat
    assert simulate(Study(fitted.grid, []), FAULT, until_s=2.0).outcome == "stable"


@settings(max_examples=60)
@given(st.sampled_from(SUPPORTED + UNSUPPORTED), st.data())
def test_any_values_are_refused_clearly_or_start_flat(text, data):
    words = text.split()
    for _ in range(data.draw(st.integers(1, 3))):
        odd = st.sampled_from(["0", "-1", "1", "1e-7", "500", "1e300", "0.5", "'A'", ""])
        words[data.draw(st.integers(1, len(words) - 1))] = data.draw(odd)
    try:
        grid = fit(*with_its_unit(" ".join(words))).grid
        study = Study(grid, [])
        study.start()
    except InputError:
        return
    if study.system.step_s > 0.002:
        assert (
            np.nanmax(np.ptp(simulate(study, Contingency(5, clearing_s=0), until_s=0.11).vm_pu, axis=0))
            < 1e-4
        )


@pytest.mark.parametrize(
    ("texts", "said", "models"),
    [
        ([GENROU, "AC7B 1 2 3"], "AC7B of unit 2 is not supported. A typical SEXS", ["GENROU", "SEXS"]),
        (
            [GENROU, "SEXS 0.1 10 100"],
            "in SEXS, the record takes 6 values, and 3 are given. A typical",
            ["GENROU", "SEXS"],
        ),
        ([GENROU, "PIDGOV 1 2 3"], "the mechanical power stays constant", ["GENROU"]),
        ([GENROU, SEXS, "PSS4B 1 2"], "swings may be less damped", ["GENROU", "SEXS"]),
        ([GENROU, "CLODBL 1 2"], "The model CLODBL, at bus 2, is not supported. It is left out", ["GENROU"]),
        ([GENROU, SEXS, f"EXDC2 {DC}"], "more than one exciter model for unit 2", ["GENROU", "EXDC2"]),
        (["GENCLS 3 0", SEXS], "SEXS of unit 2 has nothing to act on in its GENCLS", ["GENCLS"]),
        (["GENCLS 3 0 0.05"], "there are 3 values, and the model takes 2", ["GENCLS"]),
        (["WT4G1 1 2", "WT4E1 3 4"], "A typical REGCA1 stands in", ["REGCA1", "REECB1"]),
        (
            [GENROU.replace("0.169", "0.3")],
            "x'' is not between 0 and x'd. The import sets x2_pu to 0.184",
            ["GENROU"],
        ),
        ([GENROU, "SEXS 0.1 10 100 0.05 5 -4"], "efd_min_pu is above efd_max_pu", ["GENROU", "SEXS"]),
        ([GENROU, f"IEEEG1 9 1 {STEAM}"], "It drives its first machine alone", ["GENROU", "IEEEG1"]),
        (
            [REGCA1, REECB1, f"REPCA1 99 0 0 0 0 1 0 {PLANT}"],
            "remote bus is not in",
            ["REGCA1", "REECB1", "REPCA1"],
        ),
        (
            [REGCA1, REECB1, f"REPCA1 0 7 8 1 0 1 0 {PLANT}"],
            "monitored branch is a line",
            ["REGCA1", "REECB1", "REPCA1"],
        ),
    ],
)
def test_every_liberty_is_stated(texts, said, models):
    fitted = fit(*texts)
    assert said in told(fitted)
    assert models_at(fitted) == models
    assert check_flat_start(fitted.grid).starts_flat


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["GENROU 6 0.05"], "Unit 2: in GENROU, the record takes 14 values, and 2 are given"),
        (["GENCLS -3 0"], "h_s is -3; it must be positive"),
        ([f"{GENROU} 2 'SEXS' 1 0.1 10 100 0.05 -4 5"], "runs on into one for SEXS. End it with a slash"),
    ],
)
def test_what_cannot_be_mended_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        fit(*texts)


def test_dynamics_for_another_network_are_refused(ieee9, ieee39):
    with pytest.raises(InputError, match="Are they for this network"):
        fit_dynamics(ieee9, ieee39.dynamics)


def test_harmless_records_are_only_noted():
    event = DynamicRecord(0, "TOGGLE", "LINE_1", ())
    fitted = fit(GENROU, "STAB1 5 2 3 0.05 3 0.05 0.05", more=(event, *records(7, GENROU)))
    assert not fitted.approximations and len(fitted.notes) == 3


def test_only_the_limit_that_the_base_case_is_beyond_is_moved_and_not_far():
    fitted = fit(GENROU, SEXS, "TGOV1 0.05 0.5 0.7 0.1 2.1 7 0")

    assert told(fitted).startswith("The base case starts TGOV1 beyond its limit valve_max_pu at unit 2.")
    governor = next(r for r in fitted.grid.dynamics if (r.bus, r.model) == (2, "TGOV1"))
    assert governor.values[2:4] == pytest.approx((1.05 * 163 / 192 + 0.01, 0.1), abs=0.002)
    assert check_flat_start(fitted.grid).starts_flat


def test_a_unit_with_no_dynamics_is_netted_and_the_voltages_stay(ieee9):
    fitted = fit()

    assert told(fitted).startswith("There is no usable machine model for unit 2. The output in the base case")
    assert fitted.grid.unit_labels == ["1", "3"]
    before, after = (solve(grid, OperatingPoints.base(grid)).v_pu for grid in (ieee9, fitted.grid))
    assert after == pytest.approx(before, abs=1e-7)


def test_a_stopped_unit_with_no_dynamics_leaves_the_grid_without_an_approximation(ieee9):
    fitted = fit(
        bus=3, grid=replace(ieee9, units=replace(ieee9.units, in_service=np.array([True, True, False])))
    )
    assert not fitted.approximations and "unit 3" in fitted.notes[0]
    assert fitted.grid.unit_labels == ["1", "2"] and len(fitted.grid.loads.bus) == 3


def test_the_slack_and_a_grid_with_no_dynamics_get_typical_data(ieee9):
    assert models_at(fit(bus=1), 1) == ["GENROU", "SEXS", "TGOV1"]
    assert "unit 1, unit 2, unit 3. Typical data" in told(fit_dynamics(ieee9, []))


def test_a_negligible_time_constant_costs_no_steps():
    fitted = fit(GENROU, "IEEET1 1e-6 20 1e-5 5 -5 1 0.3 0.06 0.35 0 0 0 0 0")
    assert not fitted.approximations and "negligible" in fitted.notes[0]
    assert Study(fitted.grid, []).system.step_s == 0.02


def test_an_infinite_bus_stands_still_and_counts_for_synchronism():
    study = Study(fit("GENCLS 0 0", bus=1).grid, [Contingency(7, 5, 7)])
    held, lost = (simulate(study, Contingency(7, 5, 7, clearing_s=s)) for s in (0.03, 0.5))

    assert held.outcome == "stable" and np.ptp(held.delta_deg[:, 0]) < 1e-12
    assert lost.outcome == "unstable" and 0 not in lost.separating
    assert 0.03 <= rank_contingencies(study).cct_s[0] < 0.5


def test_a_cross_compound_governor_drives_its_second_machine_from_the_first_ones_speed():
    steam = "25 0 0 0.1 9 -9 2 0 0.1 0.6 0.4 0 0 0 0 0 0 0 0 0"
    fitted = fit(GENROU, SEXS, f"IEEEG1 3 '1' {steam}", more=records(3, GENROU, SEXS))
    run = simulate(Study(fitted.grid, []), Contingency(5, 4, 5, clearing_s=0), until_s=40.0)

    assert not fitted.approximations
    change_mw = -25 * (run.speed_pu[-1, 1] - 1) * 192 * np.array([0.6, 0.4])
    assert abs(change_mw[1]) > 1
    assert run.pe_mw[-1, 1:] - run.pe_mw[0, 1:] == pytest.approx(change_mw, rel=0.03)


def test_a_plant_controller_holds_its_remote_bus_and_survives_storage():
    fitted = fit(REGCA1, REECB1, f"REPCA1 7 2 7 'A' 0 1 0 {PLANT}")
    grid = grid_from_json(grid_to_json(fitted.grid))
    run = simulate(Study(grid, []), Contingency(8, 8, 9, clearing_s=0), until_s=15.0)

    change_pu = run.vm_pu[-1] - run.vm_pu[0]
    assert abs(change_pu[grid.bus_index(7)]) < 2e-4 < 2e-3 < abs(change_pu[grid.bus_index(2)])


def test_a_plant_controller_holds_the_reactive_flow_in_its_monitored_branch():
    grid = fit(REGCA1, REECB1, f"REPCA1 0 7 2 1 0 0 0 {PLANT.replace('1 5 0', '-0.2 -1 0', 1)}").grid
    run = simulate(Study(grid, []), Contingency(8, 8, 9, clearing_s=0), until_s=15.0)

    far, near = run.vm_pu[[0, -1]][:, [6, 1]].T
    x_pu = grid.branches.z_pu[grid.branch_index(2, 7)].imag
    q_pu = (far**2 - np.sqrt((far * near) ** 2 - (run.pe_mw[[0, -1], 1] / 100 * x_pu) ** 2)) / x_pu
    assert abs(far[1] - far[0]) > 0.01
    assert q_pu[1] == pytest.approx(q_pu[0], abs=1e-3)


@pytest.mark.parametrize("x_pu", [0.1, 0.25, 0.35])
@pytest.mark.parametrize("bus", [2, 7])
def test_a_converter_on_a_weak_bus_rides_through_a_bolted_fault(ieee9, x_pu, bus):
    z_pu = ieee9.branches.z_pu.copy()
    z_pu[ieee9.branch_index(2, 7)] = 1j * x_pu
    study = Study(
        fit(REGCA1, REECB1, grid=replace(ieee9, branches=replace(ieee9.branches, z_pu=z_pu))).grid, []
    )

    run = simulate(study, Contingency(bus, clearing_s=0.1))

    assert run.outcome == "stable" and run.vm_pu.max() < 2
    assert run.pe_mw[-1, 1] == pytest.approx(163, abs=1)


def test_a_system_crosses_to_another_process_without_its_addresses(ieee9):
    system = Study(ieee9).system
    assert pickle.loads(pickle.dumps(system)).arrays.inject != system.arrays.inject
