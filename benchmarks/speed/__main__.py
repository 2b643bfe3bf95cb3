"""Times every feature through every interface that it has, on a small input and on ten times as much."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.features import calls, commands, loaded, pages, requests, starts
from benchmarks.speed.features.bench import Bench

PARTS = {
    "start": starts.later_starts,
    "python": calls.run,
    "cli": commands.run,
    "http": requests.run,
    "page": pages.run,
    "transfers": loaded.transfers,
    "year": loaded.year,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    parser.add_argument("--only", nargs="+", default=[], metavar="WORD", help="features with such a name")
    parser.add_argument("--seed", type=int, default=90_417, help="of every input (default: %(default)s)")
    parser.add_argument("--year", type=Path, metavar="FILE", help="a scenario table for the part 'year'")
    parser.add_argument("--cpu", action="store_true", help="print CPU times, for a machine that is not idle")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--workspace", type=Path, metavar="FOLDER", help="copy this and skip the first start")
    source.add_argument("--keep", type=Path, metavar="FOLDER", help="save the first start's workspace here")
    options = parser.parse_args()
    if options.workspace and not starts.is_ready(options.workspace):
        parser.error(f"{options.workspace} is not prepared. Make one with --keep, or with tsa prepare.")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists. Name a new folder.")

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    began_s = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        prepared = options.workspace or Path(scratch, "first")
        bench = Bench(Path(scratch), prepared, options.seed, options.only, options.cpu, options.year)
        bench.print_head()
        if not options.workspace:
            starts.first_start(bench)
        if options.keep:
            shutil.copytree(prepared, options.keep)
        for part in options.parts:
            with bench.noting_failure(part):
                PARTS[part](bench)
    print(
        f"\nSeed {options.seed}, {os.cpu_count()} cores, {(time.perf_counter() - began_s) / 60:.1f} minutes."
    )
    return int(bench.failed)


if __name__ == "__main__":
    sys.exit(main())
