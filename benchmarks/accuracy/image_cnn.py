"""The image classifier's accuracy on ieee39. Name the parts to run, or none for all of them.

`full`, `recordings` and `update` use the workspace's full model, and train one if there is none.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.accuracy.image_baselines import BASELINES
from benchmarks.tables import print_table
from tsa_engine.datasets import pmu
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED, Datasets, quiet
from tsa_engine.datasets.recorded import cut_window
from tsa_engine.datasets.window import (
    FEATURES,
    WINDOW_S,
    Traces,
    label_windows,
    layout_of,
    paper_cases,
    record,
    table_images,
)
from tsa_engine.datasets.window_training import Lesson, lessons
from tsa_engine.formats.recordings import Recording
from tsa_engine.learning.image_cnn import ImageCnn
from tsa_engine.learning.online import UpdateSettings
from tsa_engine.learning.scoring import score
from tsa_engine.simulation.study import Study
from tsa_engine.training import Request, bus40_experiment, image_cnn
from tsa_engine.training.window_cases import targets, unseen_cases, unseen_traces
from tsa_engine.training.window_model import WindowModel
from tsa_engine.workspace import Workspace, preparation

RATES = ["Accuracy (errors)", "Missed instability", "False alarms", "Uncertain"]
TEST_CASES = 40_000


def rates(s: dict[str, float]) -> list[str]:
    counts = {"accuracy": "errors", "missed": "missed_cases", "false_alarms": "false_alarm_cases"}
    return [f"{s[rate]:.2%} ({s[n]:,})" for rate, n in (counts | {"uncertain": "uncertain_cases"}).items()]


def full_model(study: Study) -> WindowModel:
    workspace = Workspace.open()
    version = workspace.models.current(image_cnn.NAME, study.fingerprint)
    if version is None or version.size != "full":
        preparation.train(workspace, study, image_cnn.NAME, "full")
    model = preparation.current_model(workspace, study, image_cnn.NAME)
    assert model
    return model


def unseen(study: Study, count: int, seed: int) -> tuple[Traces, pd.DataFrame]:
    traces, frames = zip(*unseen_traces(study, layout_of(study.grid), count, seed, quiet), strict=True)
    return Traces.concatenate(traces), pd.concat(frames, ignore_index=True)


def full(study: Study) -> None:
    model, layout = full_model(study), layout_of(study.grid)
    paper = label_windows(paper_cases(study), study.grid)
    traces, frame = unseen(study, TEST_CASES, TEST_SEED)
    rows, seen = [], []
    for name, images, cases in (
        ("Paper's cases", table_images(study.grid, paper), paper),
        ("Unseen cases", traces.images(), frame),
    ):
        judged, unstable = model.judge(images), (cases.label == "unstable").to_numpy()
        rows.append([f"{name}: {len(cases):,}, {unstable.sum():,} unstable"])
        rows[-1] += rates(score(judged.p_unstable, unstable, judged.verdict))
        lost_s, apart_deg = cases.case_lost_at_s.to_numpy(), image_cnn.spread_deg(layout, images)
        shares = [(lost_s <= WINDOW_S[-1])[unstable], (apart_deg > 180)[unstable], (lost_s > 2)[unstable]]
        late = ((judged.p_unstable < 0.5) & unstable & (lost_s > 2)).sum()
        seen.append([name, *(f"{share.mean():.1%}" for share in shares), late])
    print_table(["Test", *RATES], rows)
    print_table(
        ["Unstable cases", "360° in the window", "180° in the window", "Lost after 2 s", "Errors on those"],
        seen,
    )

    after_ms, rows = 1000 * (WINDOW_S[-1] - frame.case_clearing_s.to_numpy()), []
    for low, high in ((50, 100), (100, 150), (150, 200), (200, 320)):
        part = (after_ms >= low) & (after_ms < high)
        scores = score(judged.p_unstable[part], unstable[part], judged.verdict[part])
        rows.append([f"{low} to {high} ms: {part.sum():,} cases", *rates(scores)])
    print_table(["Window ends after clearing", *RATES], rows)


def recordings(study: Study) -> None:
    """Images from frames; then whole recordings, with wrapped angles, a fault to find and every check."""
    model, layout, grid = full_model(study), layout_of(study.grid), study.grid
    traces, frame = unseen(study, 20_000, TEST_SEED)
    unstable, noise = (frame.label == "unstable").to_numpy(), pmu.noise_of(grid, layout)
    rng, rows = np.random.default_rng(TEST_SEED), []
    for rate_hz, level, jitter in ((25, 0, 0), (25, 1, 0), (30, 1, 0), (50, 1, 0.4), (60, 1, 0), (240, 1, 0)):
        parts = [traces[first : first + 2000] for first in range(0, len(traces), 2000)]
        images = [pmu.frame_images(pmu.frames(part, rate_hz, level * noise, rng, jitter)) for part in parts]
        judged = model.judge(np.concatenate(images), recorded=True)
        name = f"{rate_hz}{', uneven' * bool(jitter)}, {'PMU' if level else 'no'} noise"
        rows.append([name, *rates(score(judged.p_unstable, unstable, judged.verdict))])
    print_table(["Frames a second", *RATES], rows)

    names, angles, rows, count = [row.name for row in layout.rows], layout.region == "delta", [], 2000
    for level in (1, 2):
        seen, answers = pmu.frames(traces[:count], 25, level * noise, rng), []
        seen.values[..., angles] = (seen.values[..., angles] + 180) % 360 - 180
        for time_s, values in zip(seen.time_s, seen.values.astype(float), strict=True):
            columns = pd.DataFrame(values, columns=names)
            columns[f"delta_{grid.unit_labels[layout.reference]}_deg"] = 0.0
            recording = Recording("PMU", time_s + 100, columns, np.full(len(time_s), ""))
            answers.append(model.judge_window(cut_window(grid, recording, {})))
        p_unstable = np.array([1.0 if p is None else p for _, p, _ in answers])
        scores = score(p_unstable, unstable[:count], np.array([verdict for verdict, _, _ in answers]))
        rows.append([f"25 frames a second, {level} × PMU noise", *rates(scores)[1:]])
    print_table([f"{count:,} whole recordings", *RATES[1:]], rows)


def seeds(study: Study) -> None:
    rows = []
    for seed in range(3):
        start = time.process_time()
        trained = image_cnn.train(Request(study, "quick", seed, Datasets(study), quiet, lambda _: None))
        rows.append([seed, *rates(trained.scores["headline"][0]), f"{time.process_time() - start:.0f} s"])
    print_table(["Quick size, seed", *RATES, "CPU time"], rows)


def baselines(study: Study) -> None:
    def cases(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return table_images(study.grid, frame), (frame.label == "unstable").to_numpy()

    paper = label_windows(paper_cases(study), study.grid).sample(frac=1, random_state=0)
    learned = len(paper) * 6 // 10
    trials = [
        (cases(paper[:learned]), cases(paper[len(paper) * 8 // 10 :])),
        tuple(
            cases(Datasets(study).frame(FEATURES, n, s))
            for n, s in ((learned, TRAINING_SEED), (5000, TEST_SEED))
        ),
    ]
    print(f"{learned:,} training cases; {len(trials[0][1][1]):,} and 5,000 test cases.\n")
    rows = []
    for name, fit in BASELINES.items():
        rows.append([name])
        for (images, unstable), (test, truth) in trials:
            start = time.process_time()
            predict = fit(images, unstable)
            seconds = time.process_time() - start
            rows[-1] += rates(score(predict(test) * 1.0, truth))[:2]
        rows[-1].append(f"{seconds:.1f} s")
    print_table(
        ["Model", "Paper's split: accuracy", "Missed", "Unseen: accuracy", "Missed", "Training"], rows
    )


def early(study: Study) -> None:
    """A small model for each window, which ends a fixed time after the fault clears."""
    layout, plan, rows = layout_of(study.grid), image_cnn.PLANS["quick"], []
    supply, learned = lessons(study, TRAINING_SEED), list[Lesson]()
    while sum(len(lesson.margin_s) for lesson in learned) < plan.cases:
        learned.append(next(supply))
    tested = list(unseen_cases(study, 10_000, TEST_SEED, quiet))
    unstable = np.concatenate([frame.label == "unstable" for _, frame in tested])
    recorded = [
        [(record(cases, layout, 0.51), cases.faults.clearing_s) for cases in group]
        for group in ([lesson.cases for lesson in learned], [cases for cases, _ in tested])
    ]
    for after_s in (0.0, 0.02, 0.06, 0.1, 0.2):
        # A microsecond more, or the last sample of the first window would still hold the fault.
        images, test = (
            np.concatenate(
                [traces.images(clearing_s + after_s + 1e-6 - WINDOW_S[-1]) for traces, clearing_s in group]
            )
            for group in recorded
        )
        network = ImageCnn(bypass_width=plan.bypass_width, conv_steps=plan.conv_steps, steps=plan.steps)
        inputs = network.fit_scaling(images[:8000]).inputs(images)
        network.fit_inputs(inputs, *targets(np.concatenate([lesson.margin_s for lesson in learned])))
        rows.append(
            [f"{1000 * after_s:g} ms", *rates(score(network.predict_proba(test)[:, 1], unstable))[:3]]
        )
    print_table(["Window ends after clearing", *RATES[:3]], rows)


def update(study: Study) -> None:
    result = bus40_experiment.run(study, full_model(study).network, "full", UpdateSettings(), quiet)
    tests, rows = bus40_experiment.TESTS, result.scores["rows"]
    print(result.data, *(f"{tests[key]}: {rows[0][key]['cases']:,}" for key in tests), sep="; ", end="\n\n")
    print_table(
        ["Accuracy (errors)", "Retrainings", *tests.values()],
        [[row["model"], row.get("retrainings", ""), *(rates(row[key])[0] for key in tests)] for row in rows],
    )


PARTS: list[Callable[[Study], None]] = [full, recordings, seeds, baselines, early, update]


def main() -> None:
    study = Workspace.open().study("ieee39")
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(study)


if __name__ == "__main__":
    main()
