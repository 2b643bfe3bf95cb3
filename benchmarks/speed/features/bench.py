"""What the parts share: their inputs, copies of the prepared workspace, and the one table."""

from __future__ import annotations

import shutil
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.clocks import Usage, wait_until
from benchmarks.speed.features.inputs import SIZES, Inputs
from benchmarks.tables import print_head, print_row
from tsa_engine.workspace import Workspace

SIGN_TARGET_S = 0.5
# Each round has inputs of its own, so that no result comes from a cache.
SCALES = {"first": 1, "small": 1, "large": 10}


@dataclass
class Bench:
    scratch: Path
    prepared: Path
    seed: int
    only: Sequence[str] = ()
    cpu: bool = False
    year: Path | None = None
    failed: bool = False

    def inputs(self, round_name: str) -> Inputs:
        seed = self.seed + list(SCALES).index(round_name)
        return Inputs(self.scratch / round_name, seed, SCALES[round_name])

    def workspace(self) -> Workspace:
        """A fresh copy of the prepared one."""
        folder = tempfile.mkdtemp(dir=self.scratch)
        return Workspace.open(shutil.copytree(self.prepared, folder, dirs_exist_ok=True))

    def wants(self, feature: str) -> bool:
        return not self.only or any(word.lower() in feature.lower() for word in self.only)

    @contextmanager
    def noting_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            traceback.print_exc()
            print_row(what, "**Failed**", *[""] * 8)
            self.failed = True

    def each_round(self, work: Callable[[Inputs], Usage], rounds: Sequence[str] = ()) -> dict[str, Usage]:
        return {name: work(self.inputs(name)) for name in rounds or SCALES}

    def print_head(self) -> None:
        unit = "CPU s" if self.cpu else "s"
        times = (f"{title}, {unit}" for title in ("First use", "Small", "Ten times"))
        print_head("Feature", "Through", "Small input", *times, "Ratio", "First sign, s", "Peak MB", "Target")

    def report(
        self,
        feature: str,
        through: str,
        rounds: Mapping[str, Usage],
        target_s: float | None = None,
        target_mb: float | None = None,
        size: str = "",
    ) -> None:
        """One row. `target_s` is for the wall time of every round but a first that others follow."""
        times_s = {name: usage.cpu_s if self.cpu else usage.wall_s for name, usage in rounds.items()}
        later = [usage for name, usage in rounds.items() if name != "first" or len(rounds) == 1]
        sign_s = max((usage.sign_s for usage in rounds.values() if usage.sign_s is not None), default=None)
        peak_mb = max(usage.peak_mb for usage in rounds.values())
        targets = []
        if target_s:
            targets.append((f"{target_s:g} s", max(usage.wall_s for usage in later) <= target_s))
        if sign_s is not None:
            targets.append((f"sign {SIGN_TARGET_S:g} s", sign_s <= SIGN_TARGET_S))
        if target_mb:
            targets.append((f"{target_mb:,} MB", peak_mb <= target_mb))
        has_ratio = "large" in times_s and times_s.get("small")
        print_row(
            feature,
            through,
            size or (f"{SIZES[feature][0]:,} {SIZES[feature][1]}" if feature in SIZES else ""),
            *(_seconds(times_s.get(name)) for name in SCALES),
            f"{times_s['large'] / times_s['small']:.1f}" if has_ratio else "",
            _seconds(sign_s),
            f"{peak_mb:,.0f}" if peak_mb else "",
            ", ".join(text if met else f"**{text}**" for text, met in targets),
        )


def finish_jobs(workspace: Workspace) -> None:
    wait_until(lambda: not workspace.jobs.unfinished(), 0.05)


def cancel_jobs(workspace: Workspace) -> None:
    for job in workspace.jobs.unfinished():
        workspace.jobs.cancel(job.id)


def _seconds(value_s: float | None) -> str:
    if value_s is None:
        return ""
    return f"{value_s:.{sum(value_s < limit_s for limit_s in (10, 1, 0.1))}f}"
