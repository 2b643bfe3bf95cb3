"""How long a stability map takes to build and to extend, in CPU seconds."""

import tempfile
from copy import deepcopy
from pathlib import Path

import tsa_engine as tsa
from benchmarks.clocks import timed
from benchmarks.tables import print_table
from tsa_engine.datasets import section
from tsa_engine.datasets.base import TRAINING_SEED, Datasets
from tsa_engine.learning.levels import LevelClassifier
from tsa_engine.training.stability_map import fit_map
from tsa_engine.workspace import Workspace

PREPARED_BLOCKS = 6  # of sections, which a quick `prepare` has stored before it builds the map


def main() -> None:
    study, fault = tsa.Study(tsa.load_grid("ieee39")), tsa.Contingency(26)
    tsa.build_map(study, fault, count=20)  # loads the simulator and the libraries
    built, usual_s = timed(lambda: tsa.build_map(study, fault, count=2000))
    _, tenfold_s = timed(lambda: tsa.build_map(study, fault, count=20_000))

    new = tsa.sample_points(study.grid, 100, 1, outage_share=0)
    (grown, _), add_s = timed(lambda: tsa.extend_map(study, built, new))
    _, rebuild_s = timed(lambda: tsa.build_map(study, fault, count=2100))
    _, labelled_s = timed(lambda: tsa.extend_map(study, built, new, known_cct_s=grown.cct_s[2000:]))
    _, refit_s = timed(lambda: fit_map(study, fault, grown.points, grown.cct_s))
    keys, levels, old = grown.values[:, grown.key], grown.classifier.levels_, built.classifier
    boxes_s = min(timed(lambda: deepcopy(old).partial_fit(keys[2000:], levels[2000:]))[1] for _ in range(5))
    all_boxes_s = min(timed(lambda: LevelClassifier(old.weights).fit(keys, levels))[1] for _ in range(5))

    alone, alone_s = timed(lambda: tsa.build_map(study))
    stored = Datasets(study, Workspace.open().folder / "datasets")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / study.fingerprint
        folder.mkdir()
        for block in range(PREPARED_BLOCKS):
            frame = stored.block(section.FEATURES, TRAINING_SEED, block)
            tsa.write_table(frame, folder / f"section-{TRAINING_SEED}-{block}.parquet")
        prepared, prepared_s = timed(lambda: tsa.build_map(study, sections=Path(scratch)))

    def against(part_s: float, whole_s: float) -> str:
        return f"{part_s:.3f} s against {whole_s:.3f} s: {whole_s / part_s:.0f} times faster"

    rows = [
        ("Bus 26 from 2,000 points, labelling and selection included", f"{usual_s:.1f} s", "15 s"),
        ("From 20,000 points", f"{tenfold_s:.1f} s: {tenfold_s / usual_s:.1f} times that", "about 10 times"),
        ("Adding 100 points, against building anew", against(add_s, rebuild_s), "10 times"),
        ("The same, with every CCT known", against(labelled_s, refit_s), "10 times"),
        ("The same, the clustering alone", against(boxes_s, all_boxes_s), ""),
        (f"Default map in a quick `prepare` ({len(prepared.cct_s):,} points)", f"{prepared_s:.1f} s", "12 s"),
        (f"Default map with no stored sections ({len(alone.cct_s):,} points)", f"{alone_s:.1f} s", "12 s"),
    ]
    print_table(["On ieee39", "CPU time", "Target"], rows)


if __name__ == "__main__":
    main()
