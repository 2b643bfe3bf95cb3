import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from components.recording import column_groups, recording_figure
from tsa_engine.cli import main
from tsa_engine.datasets.recorded import cut_window, simulated_window
from tsa_engine.errors import InputError
from tsa_engine.formats.channel_maps import map_from_rows, suggest
from tsa_engine.formats.recordings import recording_from_table
from tsa_engine.formats.tables import read_table
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.trajectory import simulate

HOLDS, LOST = (Contingency(7, 5, 7, clearing_s=seconds) for seconds in (0.065, 0.28))


@pytest.fixture(scope="module")
def holds(study):
    return simulate(study, HOLDS, until_s=1).to_frame()


@pytest.fixture(scope="module")
def lost(study):
    return simulate(study, LOST, until_s=1.5).to_frame()


def read(frame, **options):
    return recording_from_table(read_table(frame.to_csv(index=False, **options).encode()))


def at(frame, time_s):
    return pd.DataFrame({name: np.interp(time_s, frame.time_s, frame[name]) for name in frame})


def wrapped(frame, slip_hz):
    angles = frame.filter(like="delta").add(360 * slip_hz * frame.time_s + 170, axis=0)
    return frame.assign(**((angles + 180) % 360 - 180))


def stamped(frame, pattern):
    moments = pd.Timestamp("2024-12-31 18:00:59.9") + pd.to_timedelta(frame.time_s, "s").dt.round("us")
    return frame.assign(time_s=moments.dt.strftime(pattern))


def with_units_row(frame):
    units = pd.DataFrame([[name.rpartition("_")[2] for name in frame]], columns=frame.columns)
    return pd.concat([units, frame]).rename(columns=lambda name: name.rpartition("_")[0])


SAVED_AS = {
    "as written": lambda f: read(f),
    "decimal commas": lambda f: read(f, sep=";", decimal=","),
    "repeated stamps": lambda f: read(f.assign(time_s=f.time_s.round(4))),
    "seconds since 1970": lambda f: read(f.assign(time_s=f.time_s + 1.7e9)),
    "milliseconds": lambda f: read(f.assign(time_s=1000 * f.time_s).rename(columns={"time_s": "Time (ms)"})),
    "dates": lambda f: read(stamped(f, "%Y-%m-%d %H:%M:%S.%f")),
    "clock times": lambda f: read(stamped(f, "%H:%M:%S.%f")),
    "newest first": lambda f: read(f[::-1]),
    "other order and text": lambda f: read(f[f.columns[::-1]].assign(station="North")),
    "wrapped angles": lambda f: read(wrapped(f, 0.7)),
    "a row of units": lambda f: read(with_units_row(f)),
}


@pytest.mark.parametrize("kind", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_simulations_image(study, lost, kind):
    window = cut_window(study.grid, SAVED_AS[kind](lost), {})
    assert (window.problem, window.exact) == ("", True)
    assert window.image == pytest.approx(simulated_window(study, LOST).image, abs=0.02)


@given(st.sampled_from([25, 30, 50, 60, 120, 240]), st.floats(0, 1), st.floats(0, 3))
def test_any_rate_and_phase_gives_the_right_verdict(model, study, holds, lost, rate_hz, phase, lead_s):
    time_s = (np.arange(-round(lead_s * rate_hz) - 1, 0.5 * rate_hz) + phase) / rate_hz
    for frame, truth in ((holds, "stable"), (lost, "unstable")):
        window = cut_window(study.grid, read(wrapped(at(frame, time_s).assign(time_s=time_s + 40), 0.1)), {})
        assert -1 / rate_hz - 1e-5 <= window.fault_at_s - 40.1 <= 1e-5
        verdict, p_unstable, _ = model.judge_window(window)
        assert (window.problem, p_unstable > 0.5) == ("", truth == "unstable")
        assert verdict in (truth, "uncertain")


def noisy(frame):
    voltages = frame.filter(like="vm")
    return frame.assign(**(voltages + np.random.default_rng(0).normal(0, 0.012, voltages.shape)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: f[f.time_s < 0.4], "too short"),
        (lambda f: f[f.time_s > 0.085], "too short"),
        (lambda f: f[f.time_s > 0.3], "No fault was found"),
        (
            lambda f: f.drop(columns=["vm_5_pu", "pe_2_mw"]),
            "lacks 2 of the 15 channels of ieee9: vm_5_pu, pe_2_mw",
        ),
        (lambda f: at(f, np.arange(0, 1, 0.06)), "too sparse"),
        (
            lambda f: f.assign(vm_5_pu=f.vm_5_pu.mask(f.time_s.between(0.3, 0.4), "error")),
            r'vm_5_pu.*is "error"',
        ),
        (noisy, "waver"),
        (lambda f: f.assign(**f.filter(like="vm") * 230), "unlike any"),
        (lambda f: f.assign(**np.radians(f.filter(like="delta"))), "degrees"),
        (lambda f: f.assign(**f.filter(like="pe_") / 100), "MW"),
        (lambda f: f.assign(vm_5_pu=f.vm_5_pu[0]), "vm_5_pu never changes"),
    ],
)
def test_a_deficient_recording_says_why_and_is_uncertain(model, study, holds, spoil, cause):
    verdict, _, message = model.judge_window(cut_window(study.grid, read(spoil(holds)), {}))
    assert verdict == "uncertain"
    assert pd.Series([message]).str.contains(cause).all(), message


def test_a_fault_that_outlasts_the_window_is_not_judged(study):
    frame = simulate(study, Contingency(5, 5, 7, clearing_s=0.4), until_s=0.6).to_frame()
    assert "not seen to clear" in cut_window(study.grid, read(frame), {}).problem


def test_one_lost_frame_is_bridged_and_one_failed_instrument_is_no_fault(study, holds):
    time_s = np.arange(-1, 0.6, 0.02) + 0.005
    frames = at(holds, time_s).assign(time_s=time_s)
    frames.loc[5, "vm_5_pu"], frames.loc[70, "vm_6_pu"] = 0.0, np.nan
    window = cut_window(study.grid, read(frames), {})
    assert (window.problem, window.exact, window.fault_at_s) == ("", False, pytest.approx(0.085))


def test_a_stopped_unit_needs_no_angle(study):
    point = OperatingPoints.base(study.grid)
    point.unit_on[0, 2] = False
    window = cut_window(study.grid, read(simulate(study, HOLDS, point, 1).to_frame()), {})
    assert window.problem == ""
    assert window.image == pytest.approx(simulated_window(study, HOLDS, point).image, abs=1e-3)


def test_a_loss_that_the_recording_shows_overrules_the_model(model, study, holds):
    slipping = holds.assign(delta_2_deg=holds.delta_2_deg + 2000 * (holds.time_s - 0.6).clip(0))
    verdict, p_unstable, message = model.judge_window(cut_window(study.grid, read(slipping), {}))
    assert (verdict, p_unstable < 0.5) == ("unstable", True)
    assert "did not foresee" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,a\n0,1\n2,1\n1,1\n3,1\n", "row 4: the time .* runs backwards"),
        ("time,a\n0,1\n,1\n2,1\n", r"Row 3, column A \(time\) is blank"),
        ("time,a\n0,x\n1,y\n", "no column of numbers"),
        ("time,a\n0,1\n", "one row"),
    ],
)
def test_a_table_that_is_no_recording_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        recording_from_table(read_table(text.encode()))


def test_a_device_over_its_quantity_names_a_column():
    text = "Results,G1,G1\nb:tnow in s,s:phi in rad,s:speed in p.u.\n0,1,2\n0.5,3,4\n"
    recording = recording_from_table(read_table(text.encode()))
    assert recording.values.to_dict("list") == {"G1 s:phi in rad": [1, 3], "G1 s:speed in p.u.": [2, 4]}


@pytest.mark.parametrize(
    ("name", "shape", "groups"),
    [
        ("andes_ieee14_ops_out", (603, 14), 1),
        ("powerfactory_ieee39", (2000, 40), 4),
        ("powerfactory_k2a", (2000, 16), 4),
    ],
)
def test_other_simulators_exports_read_and_plot(shared, ieee39, name, shape, groups):
    recording = recording_from_table(read_table(shared / "outside" / "exports" / f"{name}.csv"))
    assert (recording.values.shape, len(column_groups(list(recording.values)))) == (shape, groups)
    for column, curve in zip(
        recording.values, recording_figure(recording, list(recording.values), None)["data"], strict=True
    ):
        assert min(curve["y"]) == pytest.approx(recording.values[column].min(), abs=1e-6)
    assert "lacks" in cut_window(ieee39, recording, {}).problem


def test_guesses_need_a_quantity_and_a_bus(ieee9):
    guesses = suggest(ieee9, ["v Bus 04", "G 2 s:phi in rad", "v Bus 5 kV", "v Bus 77", "P 1", "Power 1"])
    assert guesses == {
        "v Bus 04": ("vm_4_pu", 1),
        "G 2 s:phi in rad": ("delta_2_deg", pytest.approx(57.29578)),
    }


def test_a_column_cannot_be_two_channels(ieee9):
    with pytest.raises(InputError, match="given to both"):
        map_from_rows(ieee9, ["a"], [{"channel": name, "column": "a"} for name in ("vm_1_pu", "vm_2_pu")])


def test_a_mapping_is_made_once_and_kept(trained, holds, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSA_WORKSPACE", str(trained.folder))

    def tsa(line):
        assert main([*line.split(), "--grid", "ieee9"]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    holds.to_csv("own.csv", index=False)
    other = holds.assign(vm_5_pu=230 * holds.vm_5_pu).rename(columns={"vm_5_pu": "Station A, kV"})
    other.to_csv("other.csv", index=False)
    assert "lacks 1" in tsa("predict image-cnn other.csv").message[0]
    mapping = tsa("channels other.csv").set_index("channel")
    mapping.loc["vm_5_pu", ["column", "scale"]] = "Station A, kV", 1 / 230
    mapping.to_csv("map.csv")
    assert set(tsa("channels other.csv --keep map.csv").status) == {"in use"}
    pd.testing.assert_frame_equal(
        tsa("predict image-cnn other.csv"), tsa("predict image-cnn own.csv"), rtol=1e-3
    )
    assert tsa("predict image-cnn own.csv").verdict[0] == "stable"
