"""How long one user's click takes while another uploads or exports a large table."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from tsa_engine.formats.scenarios import scenario_frame
from tsa_engine.formats.tables import table_bytes
from tsa_engine.grid.sampling import sample_points

TARGET_S = 0.5


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as other_user:
        os.environ |= {"TSA_WORKSPACE": folder, "TSA_PREPARE": "0"}
        import app
        from pages import engine

        client = app.create_app().server.test_client
        workspace, grid = engine.workspace(), engine.study("ieee39").grid
        rows = scenario_frame(grid, sample_points(grid, 1000, 0)).round(3)
        small = workspace.upload(grid, table_bytes(rows, ".csv"), "small.csv")
        request = {"startRow": 0, "endRow": 100, "sortModel": [], "filterModel": {}}

        def click_s() -> float:
            start = time.perf_counter()
            assert client().post(f"/_points/ieee39/batches/{small.id}/rows", json=request).json["rows"]
            return time.perf_counter() - start

        def report(title: str, work: Callable[[], object]) -> None:
            start, clicks, job = time.perf_counter(), [], other_user.submit(work)
            while not job.done():
                clicks.append(click_s())
                time.sleep(0.1)
            job.result()
            taken_s = time.perf_counter() - start
            print(f"| {title} | {taken_s:.1f} | {np.median(clicks):.2f} | {max(clicks):.2f} | {TARGET_S} |")

        click_s()
        print(
            "| Meanwhile | Takes, s | Median click, s | Slowest click, s | Target, s |\n|---|---|---|---|---|"
        )
        report("Nothing", partial(time.sleep, 2))
        for count, kind in ((5000, "xlsx"), (100_000, "csv")):
            content = table_bytes(rows.iloc[np.arange(count) % len(rows)], f".{kind}")
            report(
                f"Upload of {count:,} rows, {kind}", partial(workspace.upload, grid, content, f"large.{kind}")
            )
            address = f"/_points/ieee39/batches/{workspace.batches.of(grid)[0].id}/results.{kind}"
            report(f"Export of {count:,} rows, {kind}", partial(client().get, address))


if __name__ == "__main__":
    main()
