"""Makes the small workspace that every later release must open: `python -m tests.workspace.fixture`.

Run it once for each new FORMAT_VERSION, and keep the files of the earlier ones. To cover something new,
store it in `fill` and read it back in `contents`.
"""

import json
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from tsa_engine.formats.scenarios import scenario_frame
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Settings, Study
from tsa_engine.training import margin
from tsa_engine.workspace import Workspace, preparation
from tsa_engine.workspace.database import FORMAT_VERSION
from tsa_engine.workspace.edits import edit_point
from tsa_engine.workspace.history import History
from tsa_engine.workspace.importing import import_files
from tsa_engine.workspace.live import periods
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.outlook import outlook, set_forecast
from tsa_engine.workspace.live.settings import read_time
from tsa_engine.workspace.workspace import assess_batch

KEPT = Path(__file__).parent / "formats"
PLAN = (
    "scenario,time,load_scale,gen_2_p_mw,line_4_5_in_service,desk\n"
    "Night,2024-01-16 03:00,0.8,120,1,Süd\n"
    "Maintenance,2024-01-16 10:00,1.1,190,0,华东\n"
    "Typo,2024-01-16 11:00,oops,163,1,=1+1\n"
    "Collapse,2024-01-16 12:00,9,163,1,\n"
).encode()
SECTIONS = b"time,load_scale\n2023-07-01 06:00,0.7\n2023-07-01 12:00,1\n2023-07-01 18:00,1.1\n"
TICKETS = b"time,risk,measures\n2023-07-01 18:10,Low margin,Lowered unit 2\n"
RAW, DYR = (Path(__file__).parents[1] / "grids" / f"valley.{suffix}" for suffix in ("raw", "dyr"))
NOW_NS = read_time("2024-01-16T12:00:00Z", None)
FORECAST = b"time,line_103_201_in_service\n2024-01-16 14:00,1\n2024-01-16 15:00,0\n"


def fill(workspace):
    """Store one of everything, and return the ids that `contents` needs."""
    study = workspace.study("ieee9")
    grid, history = study.grid, History(study, workspace)
    batch = workspace.upload(grid, PLAN, "plan.csv")
    assess_batch.run(workspace.folder, lambda *_: None, "ieee9", batch.id)
    history.import_sections(SECTIONS)
    history.import_tickets(TICKETS)
    history.confirm_all("own")
    history.write_ticket(f"{history.batch('own').id}-1", text="Storm in the north")
    draft = workspace.draft(
        grid, edit_point(grid, OperatingPoints.base(grid), {"load_5_p_mw": 140}), "More load"
    )
    with patch.dict(margin.PLANS, quick=margin.Plan(128, 20, 3)):
        preparation.train(workspace, study, "margin")
    return {"fingerprint": study.fingerprint, "draft": draft.id, "valley": fill_control_room(workspace)}


def fill_control_room(workspace):
    """An imported grid with its own list, a feed, alarms and a forecast. Returns the study's fingerprint."""
    import_files(RAW, DYR, workspace=workspace)
    slow = Settings(clearing_s=0.9)
    study = workspace.grids.edit("valley", lambda old: Study(old.grid, old.narrowed([1]).contingencies, slow))
    feed = Feed(study, workspace, lambda: NOW_NS)
    feed.configure(zone="Europe/Berlin", stale_s=600)
    for time, scale in (("12:57", "oops"), ("12:58", 0.95), ("12:59", 1)):
        feed.post([{"time": f"2024-01-16 {time}", "load_scale": scale}])
        feed.assess_newest()
    feed.alarms.acknowledge(feed.alarms.log()[-1].id, "Export mended", "Desk 1", NOW_NS)
    with patch.object(workspace, "assess"):
        batch = set_forecast(feed, FORECAST, "outages.csv")
    assess_batch.run(workspace.folder, lambda *_: None, "valley", batch.id)
    return study.fingerprint


def contents(workspace, study, valley, ids):
    """What users gave, and under `computed` what was worked out from it, as plain JSON values."""
    grid, history = study.grid, History(study, workspace)
    (batch,), sections = workspace.batches.of(grid), history.batch("own")
    draft = workspace.point(grid, ids["draft"])

    def records(frame):
        return frame.astype(object).where(frame.notna(), None).to_dict("records")

    def stored(batch):
        points = scenario_frame(valley.grid if batch.grid == "valley" else grid, batch.points(0, batch.size))
        return {"name": batch.name, "labels": records(batch.labels()), "points": records(points)}

    computed = {"upload": records(workspace.results(study, batch.id))}
    computed["history"] = records(workspace.results(study, sections.id))
    if model := preparation.current_model(workspace, study, "margin"):
        computed["model"] = np.round(model.regressor.predict(model.sample.values.to_numpy()[:5]), 6).tolist()
    feed = Feed(valley, workspace, lambda: NOW_NS)
    arrived, ahead = periods.sections(feed, "live", 0, NOW_NS, 9), outlook(feed, NOW_NS)
    computed |= {"feed": records(arrived), "forecast": records(ahead.rows)}
    found = {
        "upload": stored(batch)
        | {"file": batch.original().decode(), "columns": batch.columns, "given": records(batch.given())}
        | {"problems": batch.problems().tolist()},
        "history": stored(sections),
        "tickets": [vars(ticket) for ticket in history.tickets.search()],
        "draft": {"name": draft.name, "point": records(scenario_frame(grid, draft.points))},
        "models": [[v.id, v.method, v.size, v.created] for v in workspace.models.versions("margin", "ieee9")],
        "grid": {
            "files": [
                workspace.grids.original("valley", part).content.decode() for part in ("network", "dynamics")
            ],
            "list": [fault.name for fault in valley.contingencies],
            "clearing_s": valley.settings.clearing_s,
        },
        "feed": stored(feed.history.batch("own"))
        | {"zone": feed.settings.zone, "columns": feed.columns, "times_ns": arrived["time_ns"].tolist()}
        | {"shown": feed.reading().point_id, "unread": [row["problem"] for row in feed.unread(9)]},
        "alarms": [vars(alarm) for alarm in feed.alarms.log()],
        "forecast": stored(ahead.batch)
        | {"times_ns": ahead.rows["time_ns"].tolist(), "start_ns": ahead.start_ns},
        "computed": computed,
    }
    return json.loads(json.dumps(found, default=str))


def main():
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace.open(folder)
        ids = fill(workspace)
        studies = map(workspace.study, ("ieee9", "valley"))
        expected = {"ids": ids, "contents": contents(workspace, *studies, ids)}
        shutil.rmtree(workspace.folder / "datasets", ignore_errors=True)
        archive = Path(shutil.make_archive(KEPT / str(FORMAT_VERSION), "zip", folder))
    archive.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n", "utf-8")
    print(f"{archive}: {archive.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
