"""A workspace of each released format opens, whole. `fixture.py` makes them."""

import json
import shutil
from copy import copy
from dataclasses import dataclass

import pytest

from tests.workspace.fixture import KEPT, PLAN, contents
from tsa_engine.grid.network import Grid
from tsa_engine.simulation import study as study_module
from tsa_engine.simulation.study import Study
from tsa_engine.workspace import Workspace, grid_files
from tsa_engine.workspace.database import FORMAT_VERSION, Database
from tsa_engine.workspace.history import History


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def kept(request, tmp_path):
    """A copy of the workspace, the ids of what it holds, and its contents when it was made."""
    archive = KEPT / f"{request.param}.zip"
    assert archive.stat().st_size < 500_000
    shutil.unpack_archive(archive, tmp_path)
    expected = json.loads(archive.with_suffix(".json").read_text("utf-8"))
    return Workspace(tmp_path), expected["ids"], expected["contents"]


def test_everything_reads_as_it_was_stored(kept, ieee9):
    workspace, ids, expected = kept
    study = Study(ieee9)
    study.fingerprint = ids["fingerprint"]  # today's may differ, and would rightly hide the verdicts
    valley = copy(workspace.study("valley"))
    valley.fingerprint = ids["valley"]

    found = contents(workspace, study, valley, ids)

    assert found == expected
    assert found["upload"]["file"] == PLAN.decode()
    assert [row["verdict"] for row in found["computed"]["upload"]][2:] == ["invalid", "no_solution"]
    assert [ticket["measures"] + ticket["text"] for ticket in found["tickets"]] == [
        "Lowered unit 2",
        "Storm in the north",
    ]
    assert (found["draft"]["point"][0]["load_5_p_mw"], len(found["computed"]["model"])) == (140, 5)
    assert (len(found["grid"]["list"]), found["grid"]["clearing_s"]) == (6, 0.9)
    assert [row["time"] for row in found["feed"]["labels"]] == ["2024-01-16 12:58:00", "2024-01-16 12:59:00"]
    alarms = [(alarm["kind"], alarm["cleared_ns"], alarm["note"]) for alarm in found["alarms"]]
    assert alarms == [("insecure", None, ""), ("invalid", None, "Export mended")]
    assert [row["verdict"] for row in found["computed"]["forecast"]] == ["insecure"] * 2


@dataclass(frozen=True, eq=False)
class LaterGrid(Grid):
    owner: str = "someone"


@pytest.mark.parametrize("change", ["rules", "field"])
def test_a_later_release_keeps_what_users_gave_and_judges_it_afresh(kept, ieee9, monkeypatch, change):
    workspace, ids, expected = kept
    if change == "rules":
        monkeypatch.setattr(study_module, "RULES_VERSION", study_module.RULES_VERSION + 1)
    fields = {name: getattr(ieee9, name) for name in Grid.__dataclass_fields__}
    study = Study(LaterGrid(**fields) if change == "field" else ieee9)
    if change == "field":
        monkeypatch.setattr(grid_files, "Grid", LaterGrid)
    valley = copy(workspace.study("valley"))
    valley.fingerprint += "later"

    found = contents(workspace, study, valley, ids)

    computed = found.pop("computed")
    assert found == {part: value for part, value in expected.items() if part != "computed"}
    judged = [row for part in ("upload", "history", "feed", "forecast") for row in computed.pop(part)]
    assert {row["verdict"] for row in judged} == {"pending"}
    assert len(list(workspace.folder.glob("grids/*/*/grid-*.json"))) == 2  # its files were read again
    assert computed == {}
    history = History(study, workspace)
    history.confirm_all("own")
    assert history.summary("own").simulated == 3


def test_an_opened_workspace_has_the_tables_of_a_new_one(kept, tmp_path_factory):
    """This fails when the schema changes with no new FORMAT_VERSION and no upgrade of the older ones."""
    query = "SELECT m.name, c.name FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, 2"
    old, new = (Database(folder).query(query) for folder in (kept[0].folder, tmp_path_factory.mktemp("new")))
    assert list(map(tuple, old)) == list(map(tuple, new))
