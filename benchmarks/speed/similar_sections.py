"""The time and memory of a search over a year, and over a million sections.

    python -m benchmarks.speed.similar_sections

The million are the demo's year over and over, with later time stamps and its vectors copied. Each history is
searched by a fresh process, through the workspace, as the page does it.
"""

import multiprocessing
import tempfile
import time
from datetime import date
from pathlib import Path

import numpy as np
import psutil

from tsa_engine import Filters, History, sample_points
from tsa_engine.datasets.base import quiet
from tsa_engine.datasets.demo_days import demo_days
from tsa_engine.training import Request, section_encoder
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.preparation import datasets
from tsa_engine.workspace.section_index import SectionIndex
from tsa_engine.workspace.similar import ENCODER, Search

GRID, MILLION, TOP, QUERIES = "ieee39", 1_000_000, 10, 12
FILTERS = (Filters(), Filters(since=date(2025, 3, 1), same_topology=True))


class Copier:
    """Stands in for the encoder: a section that was seen before gets the same vector again."""

    def __init__(self, encoder, grid, points):
        blocks = [points[start : start + 4096] for start in range(0, len(points), 4096)]
        vectors = np.concatenate([encoder.embed(grid, block) for block in blocks])
        self._vectors = dict(zip(map(bytes, points.load_p_mw), vectors, strict=True))

    def embed(self, _grid, points):
        return np.array([self._vectors[bytes(row)] for row in points.load_p_mw])


def main():
    study = Workspace.open().study(GRID)
    request = Request(study, "quick", 0, datasets(Workspace.open(), study), quiet, lambda _name: None)
    trained = section_encoder.train(request)
    times, points = demo_days(study.grid, 0, 365)
    started_s = time.process_time()
    copier = Copier(trained.model, study.grid, points)
    print(f"Encoding a year takes {time.process_time() - started_s:.1f} core-seconds.\n")
    print(
        "| Sections | Query, ms | With filters, ms | Target, ms | First query, s | Peak MB (target 1,500) |"
    )
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        history = History(study, Workspace.open(folder))
        version = history.workspace.models.add(
            ENCODER, trained, grid=GRID, fingerprint=study.fingerprint, size="quick", seed=0
        )
        year = 0
        for size, target_ms in ((len(times), 20), (MILLION, 200)):
            while (count := min(size - year * len(times), len(times))) > 0:
                history.add(
                    "own", times[:count] + year * np.timedelta64(365, "D"), points[:count], [""] * count
                )
                year += 1
            batch = history.batch("own")
            SectionIndex(batch.database, batch.id, version.id).entries(study, batch, copier)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                plain_ms, filtered_ms, first_s, peak_mb = pool.apply(measure, [Path(folder)])
            cells = f"{plain_ms:.0f} | {filtered_ms:.0f} | {target_ms} | {first_s:.1f} | {peak_mb:.0f}"
            print(f"| {batch.size:,} | {cells} |", flush=True)


def measure(folder):
    """Median processor times, once the matches have their verdicts."""
    workspace = Workspace.open(folder)
    history = History(workspace.study(GRID), workspace)
    queries, no_time = sample_points(history.grid, QUERIES, 1, outage_share=0), np.array(["NaT"], "M8[ns]")
    started_s = time.process_time()
    Search(history, "own")
    first_s = time.process_time() - started_s

    def query_ms(row, filters):
        started_s = time.process_time()
        assert len(Search(history, "own").matches(queries[row], no_time, TOP, filters)) == TOP
        return 1000 * (time.process_time() - started_s)

    medians = [
        np.median([[query_ms(row, f) for _ in range(2)][1] for row in range(QUERIES)]) for f in FILTERS
    ]
    return *medians, first_s, peak_bytes() / 1e6


def peak_bytes():
    if psutil.LINUX:  # getrusage would count the parent's peak too
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return psutil.Process().memory_info().rss


if __name__ == "__main__":
    main()
