from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from components.feature_map import error_words, map_figure
from tsa_engine.datasets.base import quiet
from tsa_engine.datasets.demo_days import demo_days
from tsa_engine.datasets.labelled import Roles, labelled_cases
from tsa_engine.datasets.mapped_faults import fault_of
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import read_table
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.image_cnn import LAYERS, ImageCnn
from tsa_engine.learning.scoring import Thresholds
from tsa_engine.simulation.trajectory import FAULT_AT_S, simulate
from tsa_engine.training import Trained
from tsa_engine.training.window_model import WindowModel
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.feature_maps import FeatureMaps, NothingToMapError, current_spec
from tsa_engine.workspace.history import History
from tsa_engine.workspace.own_tables import OwnTables


@pytest.fixture
def workspace(tmp_path):
    return Workspace.open(tmp_path)


def maps_of(workspace, source, count=120):
    return FeatureMaps(workspace, current_spec(workspace, "ieee9", source, count))


def add_cnn(workspace):
    gathered = maps_of(workspace, "cnn").source.gather(quiet)
    network = ImageCnn(bypass_width=8, conv_steps=2, steps=2, batch_size=16)
    network.fit(gathered.raw, (gathered.cases.label == "unstable").to_numpy())
    guard = RangeGuard.fit(network.inputs(gathered.raw).reshape(len(gathered.raw), -1))
    trained = Trained(WindowModel(network, guard, Thresholds(), Thresholds()), [], "", {})
    fingerprint = workspace.study("ieee9").fingerprint
    workspace.models.add("image-cnn", trained, grid="ieee9", fingerprint=fingerprint, size="quick", seed=0)


def test_every_layer_is_mapped_and_a_new_model_never_meets_an_old_map(workspace):
    untrained = maps_of(workspace, "cnn")
    untrained.draw()
    assert list(untrained.drawn().maps) == ["image"]

    add_cnn(workspace)
    maps = maps_of(workspace, "cnn")
    assert maps.drawn() is None
    maps.draw()
    drawn = maps.drawn()
    assert list(drawn.maps) == list(LAYERS)
    assert {path.suffix for path in maps.folder.iterdir()} == {".json", ".parquet", ".safetensors", ".sha256"}

    places, remote = maps.place(
        maps.source.raw_of(*fault_of(maps.source.study.grid, drawn.cases.iloc[7])), ["conv-1"]
    )
    assert 7 in np.argsort(np.linalg.norm(drawn.maps["conv-1"].places - places["conv-1"], axis=1))[:10]
    assert not remote

    for colouring in ("label", "probability", "margin", "error"):
        traces = map_figure(drawn, ["output"], colouring, "")["data"]
        assert sorted(row for trace in traces for row in trace["customdata"]) == list(range(120))
        assert len({trace["marker"]["symbol"] for trace in traces}) == len(traces)

    with pytest.raises(InputError, match="settings have changed"):
        FeatureMaps(workspace, replace(maps.spec, fingerprint="older")).draw()


def test_a_mapped_fault_runs_again_with_the_same_outcome(explained_workspace):
    maps = maps_of(explained_workspace, "catboost")
    maps.draw()
    drawn, study = maps.drawn(), maps.source.study
    cases = drawn.cases
    assert ((cases.margin_ms < 0) == (cases.label == "unstable")).all()
    assert drawn.separability()["inputs"] > 0.7
    for _, case in cases.loc[cases.margin_ms.abs().nsmallest(8).index].iterrows():
        point, fault = fault_of(study.grid, case)
        run = simulate(study, fault, point, FAULT_AT_S + study.settings.horizon_s)
        assert run.outcome == case.label


def test_an_interrupted_job_carries_on_and_a_damaged_map_is_drawn_again(explained_workspace):
    maps = maps_of(explained_workspace, "catboost", 60)
    maps.draw()
    whole = maps.drawn()
    (maps.folder / "channels.safetensors").unlink()
    assert not maps.drawn().complete
    maps.draw()
    assert maps.drawn().maps["channels"].places == pytest.approx(whole.maps["channels"].places)
    (maps.folder / "inputs.safetensors").write_bytes(b"cut short")
    assert "inputs" not in maps.drawn().maps
    maps.draw()
    assert maps.drawn().complete


def test_a_historys_labels_follow_the_simulator_and_its_growth_asks_for_a_new_map(workspace):
    with pytest.raises(NothingToMapError):
        maps_of(workspace, "history")
    history = History(workspace.study("ieee9"), workspace)
    times, points = demo_days(history.grid, 0, 1)
    history.add("own", times[:40], points[:40], [""] * 40)
    maps = maps_of(workspace, "history")
    maps.draw()
    assert set(maps.drawn().cases.label) == {"pending"}
    simulated = history.confirm(history.batch("own"), np.arange(3)).sort_index()
    assert maps.drawn().cases.label[:4].tolist() == [*simulated.verdict, "pending"]
    history.add("own", times[40:41], points[40:41], [""])
    assert maps_of(workspace, "history").drawn() is None


def test_an_own_table_keeps_its_row_numbers_and_text_stays_text(workspace):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 2)), columns=["angle", "speed"])
    frame["outcome"] = np.where(frame.angle + frame.speed > 0, "unstable", "stable")
    frame.loc[5, "speed"] = np.nan
    content, tables = frame.to_csv(index=False).encode(), OwnTables(workspace)
    table = read_table(content, "cases.csv")
    tables.train(tables.add(content, table), table, labelled_cases(table, Roles("outcome")), "two-stage", 0)
    maps = maps_of(workspace, "table", 100)
    maps.draw()
    drawn = maps.drawn()
    assert drawn.cases.label.tolist() == frame.outcome[drawn.cases.row - 2].tolist()
    assert drawn.separability()["columns"] > 0.8
    assert maps.source.raw_of(2)[0] == pytest.approx(frame.iloc[0, :2].tolist())
    with pytest.raises(InputError, match="from 2 to 151"):
        maps.source.raw_of(1)
    marked_up = replace(drawn, cases=drawn.cases.assign(name="<b>"))
    assert map_figure(marked_up, ["columns"], "label", "")["data"][0]["text"][0].startswith("&lt;b&gt;")


@pytest.mark.parametrize(("source", "count"), [("other", 100), ("cnn", 5), ("cnn", 10**6)])
def test_a_bad_request_is_refused(workspace, source, count):
    with pytest.raises(InputError):
        maps_of(workspace, source, count)


def test_errors_are_told_apart():
    cases = pd.DataFrame(
        {
            "label": ["stable", "stable", "unstable", "unstable", "pending"],
            "verdict": ["stable", "unstable", "stable", "uncertain", "stable"],
        }
    )
    assert list(error_words(cases)) == ["Right", "False alarm", "Missed instability", "Uncertain", "No label"]
