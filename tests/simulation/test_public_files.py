"""The models against PSS/E's traces and on public grids, which are read in place."""

import pytest

from benchmarks.accuracy.device_models import against_finer_step, fit_beside, growth, reference_ccts
from benchmarks.accuracy.psse_traces import TOLERANCE, TRACES, errors
from tsa_engine import Study
from tsa_engine.assessment.flat_start import check_flat_start


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: trace.result)
def test_a_trace_of_psse_is_matched(shared, trace):
    found = errors(shared / "outside/psse_reference", trace)
    assert found and all(error < TOLERANCE[kind] for kind, error in found.items()), found


def test_ccts_match_andes_where_the_exciters_limits_are_the_same(shared):
    rows = list(reference_ccts(shared / "outside/psse_pairs", shared / "reference/cct.csv"))

    assert len(rows) == 8
    for row, ours_s, constant_s in rows:
        assert constant_s == pytest.approx(row.cct_low_s, abs=0.005)
        assert ours_s == constant_s if row.grid == "npcc" else ours_s < constant_s


@pytest.mark.parametrize(
    ("pair", "is_exact"),
    [
        ("activsg200_curent/ACTIVSg200_dynamics", True),
        ("hawaii40_curent/Hawaii40_20231026", False),
        ("ieee14_andes/ieee14", False),
        ("ieee14_renewable_psd/dyn_data_14bus_mod", True),
        ("ieee68_tdcosim/case68", False),
        ("kundur_pes_gridcal/Benchmark_4ger_ESST1A_noTGR_PSSori_2015", True),
        ("nordic44_alsetlab/N44_BC", False),
        ("wecc179_andes/wecc_full", False),
        ("wecc240_psd/240busWECC_2018_PSS", True),
    ],
)
def test_a_public_grid_starts_flat_stays_stable_and_needs_no_finer_step(shared, pair, is_exact):
    fitted = fit_beside(shared / f"outside/psse_pairs/{pair}.dyr")
    study = Study(fitted.grid)

    assert (not fitted.approximations) == is_exact
    assert check_flat_start(fitted.grid).starts_flat
    assert growth(study) < 1
    differing, error_deg = against_finer_step(study)
    assert differing == 0 and error_deg < 1
