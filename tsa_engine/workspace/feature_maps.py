"""t-SNE maps in the workspace: a folder for each `MapSpec`, which a job fills one layer at a time."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from tsa_engine.compiled import thread_count
from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.files import is_sound, write_sealed
from tsa_engine.learning.contrast import separability
from tsa_engine.learning.tsne import STEPS, Projection, TsneMap
from tsa_engine.workspace.batches import digest_of
from tsa_engine.workspace.feature_sources import SOURCES, MapSpec, Source
from tsa_engine.workspace.history import History
from tsa_engine.workspace.jobs import Job, Priority, task
from tsa_engine.workspace.own_tables import OwnTables
from tsa_engine.workspace.workspace import Workspace

LEAST_CASES, MOST_CASES = 20, 20_000
KEPT = 24  # sets of maps
_ROWS_AT_ONCE = 1000  # a convolution gives some 20,000 numbers a row
_CLASSES = {"stable": 0, "secure": 0, "marginal": 0, "unstable": 1, "insecure": 1}
_CARD, _CASES, _TRAITS = "layers.json", "cases.parquet", "traits.parquet"


class NothingToMapError(InputError):
    pass


def current_spec(
    workspace: Workspace, grid_name: str, source: str, count: int, table_model: str | None = None
) -> MapSpec:
    """A source's maps under the study and model now in use. A table's model is by default the newest."""
    if source not in SOURCES:
        raise InputError(f"There is no source “{source}”. Choose one of: {', '.join(SOURCES)}.")
    if not LEAST_CASES <= count <= MOST_CASES:
        raise InputError(f"A map holds {LEAST_CASES} to {MOST_CASES:,} cases, not {count:,}.")
    if source == "table":
        tables = OwnTables(workspace)
        stored = tables.cards()
        rows = {v.id: stored[v.fingerprint]["rows"] for v in tables.versions() if v.fingerprint in stored}
        if table_model and table_model not in rows:
            raise InputError("That model, or its table, is no longer in this workspace.")
        if not rows:
            raise NothingToMapError("Train a model on a labelled table, and its rows are mapped here.")
        table_model = table_model or next(iter(rows))
        return MapSpec(source, min(count, rows[table_model]), table_model)
    study = workspace.study(grid_name)
    version = workspace.models.current(SOURCES[source].METHOD, study.fingerprint)
    made_by = version.id if version else None, grid_name, study.fingerprint
    if source != "history":
        return MapSpec(source, count, *made_by)
    history = History(study, workspace)
    batch = history.batch(history.usual_kind())
    if batch is None:
        raise NothingToMapError("Import sections, or prepare the demo history, and they are mapped here.")
    return MapSpec(source, min(count, batch.size), *made_by, batch.id, batch.size)


def opening_layer(titles: dict[str, str]) -> str:
    """The deepest layer short of the answer itself. It is drawn first."""
    return [key for key in titles if key != "output"][-1]


@dataclass(frozen=True, eq=False)
class Drawn:
    """A set of maps as far as it has come. Do not change it."""

    titles: dict[str, str]  # of all the layers
    maps: dict[str, TsneMap]  # of those that are ready
    cases: pd.DataFrame

    @property
    def complete(self) -> bool:
        return len(self.maps) == len(self.titles)

    def separability(self) -> dict[str, float | None]:
        classes = self.cases.label.map(_CLASSES).to_numpy(float)
        return {key: separability(drawn.neighbours, classes) for key, drawn in self.maps.items()}


class FeatureMaps:
    def __init__(self, workspace: Workspace, spec: MapSpec) -> None:
        self._jobs, self.spec = workspace.jobs, spec
        self.source: Source = SOURCES[spec.source](workspace, spec)
        self.key = digest_of(json.dumps(asdict(spec)).encode())[:20]
        self.folder = workspace.folder / "feature-maps" / self.key

    def start(self) -> Job:
        return self._jobs.submit(draw_maps_job, **asdict(self.spec))

    def job(self) -> Job | None:
        return self._jobs.find(draw_maps_job, **asdict(self.spec))

    def drawn(self) -> Drawn | None:
        """None until the cases are gathered. What is damaged counts as not drawn yet."""
        if not all(is_sound(self.folder / name) for name in (_CARD, _CASES, _TRAITS)):
            return None
        titles = json.loads((self.folder / _CARD).read_text("utf-8"))
        maps = {key: _read_layer(self._path(key))[1] for key in titles if is_sound(self._path(key))}
        return Drawn(titles, maps, self.source.current(_read_frame(self.folder / _CASES)))

    def traits(self) -> pd.DataFrame:
        return _read_frame(self.folder / _TRAITS)

    def place(self, raw: np.ndarray, layers: list[str]) -> tuple[dict[str, list[float]], list[str]]:
        """Where one case, from the source's `raw_of`, lies in these maps, and those in which it is remote."""
        views, places, remote = self.source.views(raw), {}, []
        for key in layers:
            projection, drawn = _read_layer(self._path(key))
            (vector,) = projection.transform(views[key])
            places[key] = drawn.place(vector).tolist()
            if drawn.is_remote(vector):
                remote.append(key)
        return places, remote

    def draw(self, progress: Progress = quiet) -> None:
        """Make the maps that are missing, here and now."""
        source = self.source
        titles, gathered = source.layers(), source.gather(lambda _a, _b, text: progress(0, 1, text))
        cases = gathered.cases
        if len(cases) < LEAST_CASES:
            raise InputError(f"A map needs at least {LEAST_CASES} cases, and there are {len(cases)}.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._forget_oldest()
        write_sealed(self.folder / _CASES, cases.to_parquet())
        write_sealed(self.folder / _TRAITS, gathered.traits.to_parquet())
        write_sealed(self.folder / _CARD, json.dumps(titles).encode())

        order = dict.fromkeys([opening_layer(titles), *titles])
        missing = [key for key in order if not is_sound(self._path(key))]
        projections, vectors = _project(source, gathered.raw, missing, progress)
        steps = {key: 0 if key in missing else STEPS for key in titles}
        threads = max(thread_count() // max(len(missing), 1), 1)
        unstable = (cases.label.map(_CLASSES) == 1).to_numpy()

        def draw_layer(key: str) -> None:
            def stepped(done: int) -> None:
                steps[key] = done
                ready = sum(self._path(each).exists() for each in titles)
                progress(
                    sum(steps.values()), STEPS * len(titles), f"Drawing maps: {ready} of {len(titles)} ready"
                )

            stepped(0)
            drawn = TsneMap.fit(vectors[key], cases.group.to_numpy(), unstable, threads, stepped)
            write_sealed(self._path(key), save(vars(projections[key]) | vars(drawn)))
            steps[key] = STEPS

        # Not the shared pool, where these long tasks would hold up an upload's verdicts.
        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(draw_layer, missing))

    def _path(self, layer: str) -> Path:
        return self.folder / f"{layer}.safetensors"

    def _forget_oldest(self) -> None:
        self.folder.touch()
        for folder in sorted(self.folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)[KEPT:]:
            shutil.rmtree(folder, ignore_errors=True)


def _project(
    source: Source, raw: np.ndarray, layers: list[str], progress: Progress
) -> tuple[dict[str, Projection], dict[str, np.ndarray]]:
    """The axes come from an even sample of the rows, so that no wide layer is ever held whole."""
    stride = -(-len(raw) // _ROWS_AT_ONCE)
    projections: dict[str, Projection] = {}
    vectors: dict[str, np.ndarray] = {}
    for first in range(stride):
        progress(0, 1, "Passing the cases through the layers")
        views = source.views(raw[first::stride])
        for key in layers:
            if first == 0:
                projections[key] = Projection.fit(views[key], source.mixes_units(key))
                vectors[key] = np.empty((len(raw), projections[key].axes.shape[1]), np.float32)
            vectors[key][first::stride] = projections[key].transform(views[key])
    return projections, vectors


def _read_layer(path: Path) -> tuple[Projection, TsneMap]:
    arrays = _read(load_file, path, path.stat().st_mtime_ns)
    return (
        Projection(*(arrays[field.name] for field in fields(Projection))),
        TsneMap(*(arrays[field.name] for field in fields(TsneMap))),
    )


def _read_frame(path: Path) -> pd.DataFrame:
    return _read(pd.read_parquet, path, path.stat().st_mtime_ns)


@lru_cache(maxsize=32)
def _read(reader: Callable[[Path], Any], path: Path, _written_ns: int) -> Any:
    return reader(path)


@task(Priority.UPLOAD)
def draw_maps_job(folder: Path, progress: Progress, **spec: Any) -> None:
    FeatureMaps(Workspace.open(folder), MapSpec(**spec)).draw(progress)
