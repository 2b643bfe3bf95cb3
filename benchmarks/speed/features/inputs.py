"""Each feature's input, drawn from a seed and written as a user would bring it."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import tsa_engine as tsa
from tsa_engine.datasets.base import Datasets
from tsa_engine.datasets.demo_days import FIRST_DAY
from tsa_engine.datasets.snapshot import FEATURES
from tsa_engine.formats.tables import table_bytes

GRID = "ieee39"
# The small size of each feature's input.
SIZES = {
    "simulate": (5, "s"),
    "cct": (70, "faults"),
    "sample": (500, "points"),
    "assess": (40, "rows"),
    "assess --fast": (80, "rows"),
    "dataset": (400, "cases"),
    "predict": (400, "cases"),
    "similar": (3, "rows"),
    "level": (500, "rows"),
    "advise": (1, "row"),
    "explain": (1, "point"),
    "feed post": (10, "sections"),
    "feed verdicts": (10, "sections"),
    "look-ahead": (12, "rows"),
    "report": (8, "hours"),
    "import": (30, "buses"),
    "upload csv": (5000, "rows"),
    "upload xlsx": (300, "rows"),
    "export csv": (5000, "rows"),
    "export xlsx": (300, "rows"),
}
_DISTINCT_POINTS = 1000  # a longer table repeats them, where only its length matters


@dataclass(frozen=True)
class Inputs:
    folder: Path
    seed: int
    scale: int

    @cached_property
    def study(self) -> tsa.Study:
        return tsa.Study(tsa.load_grid(GRID))

    def count(self, feature: str) -> int:
        return self.scale * SIZES[feature][0]

    def path(self, name: str) -> Path:
        self.folder.mkdir(exist_ok=True)
        return self.folder / name

    def frame(self, feature: str, outages: bool = True) -> pd.DataFrame:
        grid, count, seed = self.study.grid, self.count(feature), self._seed(feature)
        distinct = min(count, _DISTINCT_POINTS)
        if outages:
            points = tsa.sample_points(grid, distinct, seed)
        else:
            points = tsa.sample_points(grid, distinct, seed, outage_share=0)
        return tsa.scenario_frame(grid, points[np.arange(count) % distinct])

    def table(self, feature: str) -> Path:
        """A scenario table. `simulate` gets a secure point, so that its run lasts, and `advise` not."""
        path = self.path(f"{feature}.{'xlsx' if feature.endswith('xlsx') else 'csv'}")
        if not path.exists():
            verdict = {"simulate": "secure", "advise": "insecure"}.get(feature)
            tsa.write_table(self._judged(feature, verdict) if verdict else self.frame(feature), path)
        return path

    def stamped(self, feature: str) -> bytes:
        """As CSV: a forecast runs on by quarter hours, and a feed's sections end now."""
        frame, now = self.frame(feature), pd.Timestamp(time.time(), unit="s", tz="UTC").floor("us")
        if feature == "look-ahead":
            times = pd.date_range(now.ceil("h"), periods=len(frame), freq="15min")
        else:
            times = pd.date_range(end=now, periods=len(frame), freq="us")
        return table_bytes(frame.assign(time=[stamp.isoformat() for stamp in times]), ".csv")

    def faults(self) -> Path:
        """Anywhere along any line of the default list."""
        rng, listed = np.random.default_rng(self.seed), self.study.contingencies
        positions = rng.choice(np.arange(1, 10_000), self.count("cct"), replace=False) / 10_000
        lines = (listed[index] for index in rng.integers(len(listed), size=len(positions)))
        frame = pd.DataFrame(
            [(line.trip_from, line.trip_to) for line in lines], columns=["trip_from", "trip_to"]
        )
        tsa.write_table(
            frame.assign(fault_bus=frame["trip_from"], position=positions), self.path("faults.csv")
        )
        return self.path("faults.csv")

    def cases(self) -> Path:
        path = self.path("cases.parquet")
        if not path.exists():
            frame = Datasets(self.study).frame(FEATURES, self.count("predict"), self.seed)
            tsa.write_table(frame[[feature.name for feature in FEATURES.features(self.study.grid)]], path)
        return path

    def period(self) -> tuple[str, str]:
        """Within the demo's month."""
        since = pd.Timestamp(FIRST_DAY) + pd.Timedelta(
            hours=np.random.default_rng(self.seed).integers(24 * 25)
        )
        until = since + pd.Timedelta(hours=self.count("report"))
        return f"{since:%Y-%m-%dT%H:%M}", f"{until:%Y-%m-%dT%H:%M}"

    def network(self) -> tuple[Path, Path]:
        """RAW and DYR files of a ring of areas, each with a unit, a switching station and a load."""
        areas = self.count("import") // 3
        loads_mw = np.random.default_rng(self.seed).uniform(150, 300, areas).round()
        buses, loads, units, lines, models = [], [], [], [], []
        for area, load_mw in enumerate(loads_mw):
            unit, station, town = 3 * area + 1, 3 * area + 2, 3 * area + 3
            kinds = {unit: 2 if area else 3, station: 1, town: 1}
            buses += [f"{bus},'B{bus}',230.0,{kind},1,1,1,1.0,0.0" for bus, kind in kinds.items()]
            loads.append(f"{town},'1',1,1,1,{load_mw},30.0,0,0,0,0,1")
            units.append(f"{unit},'1',{load_mw},0,300,-200,1.03,0,500.0,0,0.25,0,0,1.0,1,100,450,0")
            for end in (unit, town, 3 * ((area + 1) % areas) + 2):
                lines += [f"{station},{end},'{circuit}',0.0,0.05,0.05,500,0,0,0,0,0,0,1" for circuit in "12"]
            models.append(f"{unit} 'GENROU' 1 8 0.03 0.4 0.05 6.5 2 1.8 1.7 0.3 0.55 0.25 0.2 0 0 /")
            models.append(f"{unit} 'SEXS' 1 0.1 10 100 0.05 0 5 /")
        sections = (
            "".join(f"{row}\n" for row in rows) + "0 /\n" for rows in (buses, loads, [], units, lines)
        )
        raw, dyr = self.path(f"ring-{self.seed}.raw"), self.path(f"ring-{self.seed}.dyr")
        raw.write_text(f"0, 100.0, 33, 0, 1, 50.0\nRING\nMade up\n{''.join(sections)}0 /\nQ\n")
        dyr.write_text("\n".join(models))
        return raw, dyr

    def _seed(self, feature: str) -> int:
        return self.seed * len(SIZES) + list(SIZES).index(feature)

    def _judged(self, feature: str, verdict: str) -> pd.DataFrame:
        count = self.count(feature) if feature == "advise" else 1
        points = tsa.sample_points(self.study.grid, 16 + 6 * count, self._seed(feature), outage_share=0)
        rows = np.flatnonzero(tsa.assess(self.study, points)["verdict"] == verdict)[:count]
        assert len(rows) == count, f"Too few {verdict} points were drawn."
        return tsa.scenario_frame(self.study.grid, points[rows])
