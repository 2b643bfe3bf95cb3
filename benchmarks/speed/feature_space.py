"""The Feature space's CPU times on ieee39, with the workspace's image CNN, or else with a new quick one.

`--large` also draws 20,000 cases of one layer, which takes a minute.
"""

import shutil
import sys
import time
from dataclasses import replace
from functools import partial

from plotly.io.json import to_json_plotly

from benchmarks.clocks import median_s
from components.feature_map import map_figure
from components.feature_panels import layer_strip
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.learning.contrast import contrasts
from tsa_engine.workspace import Workspace, preparation
from tsa_engine.workspace.feature_maps import FeatureMaps, current_spec, opening_layer


def cpu_s(work, *arguments) -> float:
    return median_s(partial(work, *arguments), 3)


def draw_afresh(maps: FeatureMaps) -> tuple[float, float]:
    """Seconds until the first map is stored, and until all are. The cases' simulation is included."""
    shutil.rmtree(maps.folder, ignore_errors=True)
    start, ready = time.process_time(), []

    def note(*_progress: object) -> None:
        if any(maps.folder.glob("*.safetensors")):
            ready.append(time.process_time() - start)

    maps.draw(note)
    note()
    return ready[0], ready[-1]


def answer(maps: FeatureMaps, together: bool) -> None:
    """What the server does for a cached map."""
    drawn = maps.drawn()
    layer = opening_layer(drawn.titles)
    figure = map_figure(drawn, list(drawn.titles) if together else [layer], "margin", "")
    to_json_plotly([figure, None if together else layer_strip(drawn, layer, str)])


def report(maps: FeatureMaps) -> None:
    first_s, all_s = draw_afresh(maps)
    study, drawn = maps.source.study, maps.drawn()
    count, layers = len(drawn.cases), list(drawn.titles)
    raw = maps.source.raw_of(OperatingPoints.base(study.grid), study.contingencies[0])
    unstable = (drawn.cases.label == "unstable").to_numpy()
    rows = [
        ("First map", first_s, 15 if count == 3000 else ""),
        (f"All {len(layers)} layers", all_s, ""),
        ("A cached map", cpu_s(answer, maps, False), 0.5),
        ("Cached, side by side", cpu_s(answer, maps, True), 0.5),
        ("Placing a case in every layer", cpu_s(maps.place, raw, layers), ""),
        ("What sets a lasso apart", cpu_s(contrasts, maps.traits(), unstable, 5), ""),
    ]
    for title, seconds, target_s in rows:
        print(f"| {count:,} | {title} | {seconds:.2f} | {target_s} |")
    scores = ", ".join(f"{layer} {score:.1%}" for layer, score in drawn.separability().items())
    print(f"| {count:,} | Separability | {scores} | |")


def main() -> None:
    workspace = Workspace.open()
    study = workspace.study("ieee39")
    if workspace.models.current("image-cnn", study.fingerprint) is None:
        preparation.train(workspace, study, "image-cnn")
    spec = current_spec(workspace, "ieee39", "cnn", 3000)
    print("| Cases | Work | CPU seconds | Target |\n|---|---|---|---|")
    report(FeatureMaps(workspace, spec))
    if "--large" in sys.argv:
        report(FeatureMaps(workspace, replace(spec, count=20_000, model=None)))


if __name__ == "__main__":
    main()
