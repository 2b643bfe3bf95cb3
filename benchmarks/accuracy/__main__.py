"""Reproduces every accuracy table of the manual, a process for each module. The whole takes hours."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.clocks import timed
from benchmarks.tables import print_table

FILES = {
    "traces": "a folder of PSS/E traces, one subfolder a model",
    "pairs": "a folder of RAW and DYR files, one subfolder a network",
    "ccts": "a CSV file of ANDES's critical clearing times for those pairs",
}


@dataclass(frozen=True)
class Module:
    page: str
    runs: tuple[tuple[str, ...], ...] = ((),)  # each run's options
    files: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()

    def lacks(self, options: argparse.Namespace) -> list[str]:
        files = [f"--{name}" for name in self.files if getattr(options, name) is None]
        return files + [f"{peer} from the peers extra" for peer in self.peers if not find_spec(peer)]


MODULES = {
    "simulator": Module("simulator.md", peers=("andes",)),
    "device_models": Module("device-models.md", files=("traces", "pairs", "ccts")),
    "imports": Module("grid-files.md", (("--rank", "4", "--details"),), files=("pairs",)),
    "advice": Module("advice.md"),
    "two_stage": Module("methods/two-stage.md"),
    "explanations": Module("methods/explanations.md", ((), ("--size", "full", "--seeds", "1"))),
    "tri_ssae": Module("methods/tri-ssae.md"),
    "similar_sections": Module("methods/similar-sections.md"),
    "image_cnn": Module("methods/image-cnn.md"),
    "stability_maps": Module("methods/stability-maps.md"),
}


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="default: all")
    parser.add_argument("--list", action="store_true", help="only name the modules and what they lack")
    for name, meaning in FILES.items():
        parser.add_argument(f"--{name}", type=Path, metavar="PATH", help=meaning)
    options = parser.parse_args(argv)
    if unknown := [name for name in options.modules if name not in MODULES]:
        parser.error(f"There is no module {unknown[0]}. Choose from {', '.join(MODULES)}.")
    for name in FILES:
        if (path := getattr(options, name)) and not path.exists():
            parser.error(f"--{name}: {path} does not exist.")

    outcomes = {name: _outcome(name, options) for name in options.modules or MODULES}
    rows = [(name, f"docs/{MODULES[name].page}", outcome) for name, outcome in outcomes.items()]
    print_table(["Module", "Its tables are in", "Outcome"], rows)
    return int(any(outcome.startswith("Failed") for outcome in outcomes.values()))


def _outcome(name: str, options: argparse.Namespace) -> str:
    module = MODULES[name]
    if lacking := module.lacks(options):
        return f"Skipped: needs {', '.join(lacking)}"
    if options.list:
        return "Ready"
    print(f"\n## {name}\n", flush=True)
    command = [
        sys.executable,
        "-m",
        f"{__package__}.{name}",
        *(getattr(options, file) for file in module.files),
    ]
    codes, took_s = timed(lambda: [subprocess.call([*command, *run]) for run in module.runs], time.monotonic)
    return f"Failed with exit code {max(codes, key=abs)}" if any(codes) else f"Done in {took_s / 60:.1f} min"


if __name__ == "__main__":
    sys.exit(main())
