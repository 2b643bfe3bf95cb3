import numpy as np
import pandas as pd
import pytest

import tsa_engine as tsa
from tsa_engine.datasets import section, snapshot
from tsa_engine.datasets.base import Datasets, FeatureSet, point_of
from tsa_engine.datasets.cases import contingency_of, grid_of_cases
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.energy import energy_of
from tsa_engine.training.snapshot_model import channel_values


@pytest.fixture(scope="module")
def study(ieee9):
    return tsa.Study(ieee9)


@pytest.fixture(scope="module")
def frame(study):
    return Datasets(study).frame(snapshot.FEATURES, 2500, 7)


def made_up(unstable_share):
    def label_points(_study, points, rng):
        label = np.where(rng.random(8 * len(points)) < unstable_share, "unstable", "stable")
        return pd.DataFrame({"label": label, "operating_point": np.arange(len(label)) // 8})

    return FeatureSet("made-up", lambda _: [], label_points, worth_keeping=True)


def test_a_larger_data_set_extends_a_smaller_and_seeds_differ(study, frame):
    pd.testing.assert_frame_equal(Datasets(study).frame(snapshot.FEATURES, 60, 7), frame[:60])
    assert not set(Datasets(study).frame(snapshot.FEATURES, 60, 8).pre_pe_1_mw) & set(frame.pre_pe_1_mw[:60])


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
def test_every_prefix_has_a_quarter_of_each_class(study, share):
    unstable = Datasets(study).frame(made_up(share), 500, 0).label == "unstable"
    assert unstable.expanding().mean()[7:].between(0.25, 0.75).all()


def test_one_outcome_only_is_refused(study):
    with pytest.raises(tsa.InputError, match="same outcome"):
        Datasets(study).frame(made_up(0), 100, 0)


def test_kept_blocks_serve_only_their_own_study(study, tmp_path):
    first = Datasets(study, tmp_path).block(made_up(1), 0, 1)
    pd.testing.assert_frame_equal(Datasets(study, tmp_path).block(made_up(0), 0, 1), first)
    other = tsa.Study(study.grid, settings=tsa.Settings(clearing_s=0.1))
    assert set(Datasets(other, tmp_path).block(made_up(0), 0, 1).label) == {"stable"}


def test_a_row_is_what_its_own_simulation_shows_10_ms_after_clearing(study, frame):
    for _, row in frame.groupby("label").tail(3).iterrows():
        point = point_of(study.grid, 7, row.operating_point)
        fault = contingency_of(study.grid, row.case_branch, row.case_position, row.case_clearing_s)
        run = tsa.simulate(study, fault, point)
        assert run.outcome == row.label
        now_s = run.cleared_at_s + 0.01
        for name, curve, within in (
            ("angle_2_deg", run.delta_coi_deg[:, 1], 0.1),
            ("slip_3_hz", 60 * (run.speed_pu[:, 2] - 1), 0.005),
            ("pe_2_mw", run.pe_mw[:, 1], 1),
            ("vm_5_pu", run.vm_pu[:, 4], 0.002),
        ):
            assert row[name] == pytest.approx(np.interp(now_s, run.time_s, curve), abs=within), name
        assert row.pre_pe_2_mw == pytest.approx(run.pe_mw[0, 1], abs=0.01)
        alone = snapshot.measure_fault(study, fault, point).iloc[0]
        assert alone.to_numpy() == pytest.approx(row[alone.index].to_numpy(float), rel=1e-3, abs=1e-2)


def test_the_energy_margin_alone_tells_most_outcomes(frame):
    assert ((frame.least_margin_pu < 0) == (frame.label == "unstable")).mean() > 0.85


def test_features_are_named_once_and_finite(study, frame):
    names = [feature.name for feature in snapshot.FEATURES.features(study.grid)]
    assert len(set(names)) == len(names)
    assert np.isfinite(frame[names].to_numpy()).all()
    assert all(name.startswith("case_") for name in set(frame) - {*names, "label", "operating_point"})


def test_turning_every_angle_alike_changes_nothing_derived(study, frame):
    values = channel_values(study.grid, frame[frame.label == "stable"][:50])
    turned, rows = values.copy(), channels_of(study.grid).rows
    for kind in ("va", "delta", "pre_delta"):
        turned[rows[kind]] += 40
    derive = energy_of(study.grid).derive
    assert derive(turned) == pytest.approx(derive(values), rel=1e-2, abs=1e-2)


def test_noise_is_one_percent_vector_error_and_a_tenth_goes_missing(study, frame):
    channels, values, rng = (
        channels_of(study.grid),
        channel_values(study.grid, frame),
        np.random.default_rng(0),
    )
    clean, noisy = (
        kinds["vm"] * np.exp(1j * np.radians(kinds["va"]))
        for kinds in map(channels.split, (values, channels.with_noise(values, rng)))
    )
    live = abs(clean) > 0
    assert np.sqrt(np.mean(abs(noisy[live] / clean[live] - 1) ** 2)) == pytest.approx(0.01, rel=0.03)
    assert np.isnan(channels.with_blanks(values, rng)).mean() == pytest.approx(0.1, rel=0.03)


def test_the_papers_grid_leaves_out_lines_that_split_it(ieee39):
    cases = grid_of_cases(tsa.Study(ieee39), (0.85, 1.15), (0.5,), (0.1,))
    opened = {ieee39.branch_labels[branch] for branch in cases.faults.branch}
    assert len(cases.faults) == 2 * len(opened) == 66
    assert not opened & {"16-19", "23-36"}


def test_section_labels_are_the_verdicts_of_assess(study):
    points = tsa.sample_points(study.grid, 12, 3)
    labelled = section.label_sections(study, points)
    assessed = tsa.assess(study, points).iloc[labelled.operating_point]
    assert labelled.case_verdict.tolist() == assessed.verdict.tolist()
    assert labelled.case_margin_s.to_numpy() == pytest.approx(assessed.margin_s.to_numpy())
