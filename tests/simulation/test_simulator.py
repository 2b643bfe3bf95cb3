from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine import Contingency, InputError, Study, load_grid, sample_points, simulate, solve_power_flow
from tsa_engine.compiled import source_digest
from tsa_engine.formats.dyr import parse_dyr, read_dyr
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.models.curves import fit_saturation, rotation, saturation
from tsa_engine.simulation.runs import Simulation

CLASSICAL_9 = Path(__file__).parent / "validation" / "ieee9_classical.dyr"


def changed(grid, model, **values):
    """The grid with some values, by position, changed in every record of one model."""
    by_position = {int(name[1:]): value for name, value in values.items()}
    records = [
        replace(r, values=tuple(by_position.get(k, v) for k, v in enumerate(r.values)))
        if r.model == model
        else r
        for r in grid.dynamics
    ]
    return replace(grid, dynamics=tuple(records))


def started(study, count, seed):
    points = sample_points(study.grid, count, seed)
    return study.system.start(points, solve_power_flow(study.grid, points))


@pytest.mark.parametrize("name", ["ieee39", "ieee39-wind", "ieee9"])
@given(seed=st.integers(0, 10_000))
def test_nothing_moves_without_a_fault(name, seed):
    grid = load_grid(name)
    point = sample_points(grid, 1, seed, outage_share=0.5)

    result = simulate(Study(grid, []), Contingency(5, clearing_s=0.0), point)

    flow = solve_power_flow(grid, point)
    assert np.nanmax(np.ptp(result.delta_deg, axis=0)) < 1e-3
    assert abs(result.vm_pu - abs(flow.v_pu)).max() < 1e-6
    assert abs(result.pe_mw - flow.unit_s_mva.real).max() < 1e-3


@pytest.mark.parametrize("name", ["ieee39", "ieee39-wind"])
def test_a_run_does_not_depend_on_its_batch(name):
    study = Study(load_grid(name))
    starts, rng = started(study, 3, seed=4), np.random.default_rng(0)
    faults = study.faults.on_points(3)
    faults = faults.lasting(rng.uniform(0.03, 0.3, len(faults)))
    together = Simulation(study.system, starts, faults)
    together.advance(5.0)
    assert together.lost.any() and not together.lost.all()

    for run in rng.choice(len(faults), 12):
        alone = Simulation(study.system, starts, faults[run])
        alone.advance(5.0)
        assert alone.peak_spread_deg[0] == together.peak_spread_deg[run]


def test_many_requests_may_simulate_at_once(ieee39):
    study = Study(ieee39)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: simulate(study, study.contingencies[9]).tsi, range(12)))
    assert len(set(results)) == 1


@pytest.mark.parametrize(("position", "bus"), [(0.0, 17), (1.0, 16)])
def test_a_fault_at_the_end_of_a_line_is_a_fault_at_its_bus(ieee39, position, bus):
    study = Study(ieee39)
    along = simulate(study, Contingency(17, 17, 16, position=position))
    assert along.delta_deg == pytest.approx(simulate(study, Contingency(bus, 16, 17)).delta_deg, abs=0.01)


def test_the_clearing_time_is_met_exactly(ieee39):
    study = Study(ieee39)
    peaks = [
        simulate(study, Contingency(16, 16, 17, clearing_s=s)).tsi for s in (0.08, 0.0803, 0.0806, 0.081)
    ]
    assert np.all(np.diff(peaks) < 0)


def test_a_lost_run_names_the_machines_that_separate(ieee39):
    result = simulate(Study(ieee39), Contingency(29, 28, 29, clearing_s=0.1))

    assert result.outcome == "unstable"
    assert [ieee39.unit_names[unit] for unit in result.separating] == ["Unit 38"]
    assert result.tsi == pytest.approx((360 - result.spread_deg.max()) / (360 + result.spread_deg.max()))
    assert result.time_s[-1] == pytest.approx(5.1)


def test_five_seconds_hide_a_growing_swing(ieee39):
    study, fault = Study(ieee39), Contingency(2, 1, 2)
    assert simulate(study, fault).outcome == "stable"
    assert simulate(study, fault, until_s=20.0).lost_at_s == pytest.approx(9.1, abs=0.1)


def test_synchronism_is_judged_in_the_largest_island(ieee39):
    result = simulate(Study(ieee39), Contingency(23, 23, 36))

    assert np.ptp(result.delta_deg[-1]) > 360  # unit 36 has run away on its own
    assert result.outcome == "stable"
    assert result.cut_off_mw == pytest.approx(560)


@pytest.mark.parametrize("bus", [32, 10, 33, 19, 35, 22, 37, 25])
def test_a_bolted_fault_at_a_wind_farm_solves_and_the_farm_rides_through(bus):
    grid = load_grid("ieee39-wind")
    result = simulate(Study(grid), Contingency(bus, clearing_s=0.06))

    wind, after_s = grid.units.is_wind, result.time_s - result.cleared_at_s
    assert result.outcome == "stable"
    assert np.isnan(result.delta_deg[:, wind]).all()
    assert (abs(result.pe_mw) <= 1.11 * result.vm_pu[:, grid.units.bus] * grid.units.base_mva)[after_s > 0.1][
        :, wind
    ].all()
    assert result.pe_mw[-1, wind] == pytest.approx(grid.units.p_mw[wind], rel=0.02)


def test_a_wind_farm_recovers_no_faster_than_its_ramp():
    grid = changed(load_grid("ieee39-wind"), "REGCA1", _2=1.0)
    result = simulate(Study(grid), Contingency(10, clearing_s=0.15))

    unit = grid.unit_labels.index("32")
    current_pu = result.pe_mw[:, unit] / result.vm_pu[:, grid.bus_index(32)] / 800
    at_s = result.cleared_at_s + np.array([0.2, 0.4])
    assert np.diff(np.interp(at_s, result.time_s, current_pu))[0] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("q_loop", [0, 1])
def test_a_wind_farms_regulator_restores_its_set_point(q_loop):
    """With the voltage loop alone the voltage comes back; with the reactive loop around it, it does not."""
    grid = changed(load_grid("ieee39-wind"), "REECB1", _2=q_loop, _3=1, _20=0.5)
    grid_point = sample_points(grid, 1, seed=1, outage_share=0, load_level=(0.7, 0.8))
    result = simulate(Study(grid), Contingency(22, 21, 22, clearing_s=0.02), grid_point, until_s=30.0)

    vm_pu = result.vm_pu[:, grid.bus_index(35)]
    assert (abs(vm_pu[-1] - vm_pu[0]) < 3e-4) == (q_loop == 0)


def test_stiff_data_shorten_the_step_and_do_not_pass_for_instability(ieee9):
    study = Study(changed(ieee9, "IEEET1", _0=0.001))
    assert study.system.step_s < 0.0025
    assert simulate(study, Contingency(8, 8, 9)).outcome == "stable"


def test_a_zero_time_constant_is_the_limit_of_a_short_one(ieee9):
    runs = [simulate(Study(changed(ieee9, "IEEET1", _0=s, _2=s)), Contingency(8, 8, 9)) for s in (0.0, 0.001)]
    assert runs[0].delta_deg == pytest.approx(runs[1].delta_deg, abs=0.5)


@pytest.mark.parametrize("name", ["ieee39", "classical"])
def test_the_search_finds_what_trying_every_millisecond_finds(name):
    study = Study(load_grid("ieee9", CLASSICAL_9) if name == "classical" else load_grid(name))
    starts = started(study, 2, seed=8)
    faults = study.faults.on_points(2)[:: 1 if name == "classical" else 6]
    search = CctSearch(study.system, starts, faults, 5.0)
    search.find(np.arange(len(faults)))

    lasting_ms = np.clip(search.held_ms[:, None] + np.arange(-80, 2), 0, 1000)
    scan = search.simulate(faults[np.repeat(np.arange(len(faults)), 82)].lasting(lasting_ms.ravel() / 1000))
    assert (scan.lost.reshape(-1, 82) == (lasting_ms > search.held_ms[:, None])).all()


@given(st.floats(-1e4, 1e4))
def test_rotation_is_the_complex_exponential(angle_rad):
    assert rotation(angle_rad) == pytest.approx(np.exp(1j * angle_rad), abs=1e-10)


@given(st.floats(0.001, 0.3), st.floats(0.01, 1))
def test_saturation_passes_through_both_points(low, rise):
    knee, gain = fit_saturation(3.0, low, 4.0, low + rise)
    assert saturation(np.array([3.0, 4.0]), knee, gain) / [3, 4] == pytest.approx([low, low + rise], abs=1e-9)


def test_an_edit_to_a_callee_changes_the_kernels_cache_name(tmp_path):
    for folder, gain in (("before", 1), ("after", 2)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "blocks.py").write_text(f"@inlined\ndef gain(): return {gain}")
    assert source_digest(tmp_path / "before") != source_digest(tmp_path / "after")


def test_dyr_records_may_span_lines_and_carry_commas_and_comments():
    (record,) = parse_dyr("@! heading\n 30,'gencls ', '1 ',\n 0.42D+01 , 0.0 / it's unit 30\n\n", "a.dyr")
    assert (record.bus, record.model, record.unit_id, record.values) == (30, "GENCLS", "1", (4.2, 0.0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3 'GENCLS' 1 2.351562 0 /", "", "Unit 3: the dynamic data have no machine model"),
        ("3 'GENCLS'", "3 'GENTPJ'", "GENTPJ is not supported"),
        ("3 'GENCLS'", "30 'GENCLS'", "unit '1' at bus 30"),
        ("2.351562 0", "2.351562", "in GENCLS, the record takes 2 values, and 1 are given"),
        ("2.351562", "-2", "h_s is -2; it must be positive"),
        ("2.351562", "nan", "line 3"),
        ("2.351562", "1e-9", "Unit 3 would need steps under"),
        ("2.351562 0 /", "2.351562 0", "does not end with a slash"),
        ("2.351562 0 /", "2 0 /\n3 'GENCLS' 1 2 0 /", "more than one machine"),
        ("2.351562 0 /", "2 0 /\n3 'IEEET1' 1 0 20 .2 5 -5 1 .3 .06 .35 0 0 0 0 0 /", "do not work together"),
    ],
)
def test_bad_dynamic_data_are_named(tmp_path, old, new, message):
    path = tmp_path / "bad.dyr"
    path.write_text(CLASSICAL_9.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Study(load_grid("ieee9", path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_dyr_reads_as_an_editor_saves_it(tmp_path, encoding):
    path = tmp_path / "saved.dyr"
    path.write_text(CLASSICAL_9.read_text().replace("/", "/ Süd"), encoding, newline="\r\n")
    assert read_dyr(path) == read_dyr(CLASSICAL_9)
