"""Whatever is damaged on disk is named, or made again. It is never used."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tsa_engine.errors import InputError
from tsa_engine.files import DamagedError, write_sealed
from tsa_engine.formats.tables import read_table
from tsa_engine.training import Trained
from tsa_engine.workspace import grid_files, grids
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.estimates import estimate_files
from tsa_engine.workspace.history import History
from tsa_engine.workspace.own_tables import OwnTables

PLAN = b"scenario,load_scale\nlight,0.8\nheavy,1.1\n"


def flip_a_digit(path):
    """A change that leaves JSON, CSV and plain numbers readable."""
    data = bytearray(path.read_bytes())
    data[max(data.rfind(digit) for digit in b"2345")] ^= 1
    path.write_bytes(data)


@pytest.fixture(params=["flipped", "truncated", "gone"])
def damage(request):
    return {
        "flipped": flip_a_digit,
        "truncated": lambda path: path.write_bytes(path.read_bytes()[:-9]),
        "gone": lambda path: path.unlink(),
    }[request.param]


@pytest.mark.parametrize("name", ["points.parquet", "labels.parquet", "given.parquet"])
def test_a_damaged_batch_is_named_and_the_same_upload_replaces_it(workspace, ieee9, damage, name):
    study, batch = workspace.study("ieee9"), workspace.upload(ieee9, PLAN, "plan.csv")
    whole = batch.points(0, 2)
    damage(batch.folder / name)

    with pytest.raises(DamagedError, match=r"plan\.csv.*Upload the file again"):
        workspace.point(ieee9, f"{batch.id}-1"), workspace.export(study, batch.id)

    again = workspace.upload(ieee9, PLAN, "plan.csv")
    assert workspace.batches.of(ieee9) == [again]
    assert again.points(0, 2).load_p_mw.tolist() == whole.load_p_mw.tolist()
    assert not batch.folder.exists()


@pytest.mark.parametrize("name", ["weights.json", "card.json"])
def test_a_damaged_model_is_neither_loaded_nor_restored(workspace, damage, name):
    def add(text):
        model = SimpleNamespace(save=lambda folder: (folder / "weights.json").write_text(text))
        trained = Trained(model, [], "", {"accuracy": 0.94})
        return workspace.models.add("m", trained, grid="ieee9", fingerprint="f", size="quick", seed=0)

    def load(folder):
        return (folder / "weights.json").read_text()

    old, new = add("[0.25, 0.5]"), add("[0.125, 0.5]")
    damage(workspace.folder / "models" / new.id / name)

    with pytest.raises(DamagedError, match="Train it again, or restore"):
        workspace.models.current("m", "f")
    with pytest.raises(DamagedError):
        workspace.models.load(new, load)
    workspace.models.activate(old.id)
    with pytest.raises(DamagedError):
        workspace.models.activate(new.id)
    assert workspace.models.load(workspace.models.current("m", "f"), load) == "[0.25, 0.5]"


def test_a_damaged_table_is_named_and_the_same_upload_replaces_it(workspace, damage):
    content, tables = b"name,value\nfirst,0.25\n", OwnTables(workspace)
    table_id = tables.add(content, read_table(content))
    damage(workspace.folder / "tables" / table_id / "content")

    with pytest.raises(DamagedError, match="Upload the file again"):
        tables.table(table_id)
    assert tables.table(tables.add(content, read_table(content))).text("value").tolist() == ["0.25"]


def test_damaged_estimates_are_passed_over(workspace, ieee9, damage):
    batch = workspace.upload(ieee9, PLAN, "plan.csv")
    write_sealed(path := batch.folder / "estimates-f-0.parquet", b"margin 0.25 s")
    assert estimate_files(batch, "f") == [path]
    damage(path)
    assert estimate_files(batch, "f") == []


def test_a_changed_byte_in_a_section_is_noticed(workspace, ieee9):
    history, database = History(workspace.study("ieee9"), workspace), Database(workspace.folder)
    history.import_sections(b"time,load_scale\n2024-01-01,1\n2024-01-02,0.9\n")
    point = bytearray(database.query("SELECT point FROM sections WHERE row = 1")[0][0])
    point[6] ^= 1
    database.query("UPDATE sections SET point = ? WHERE row = 1", point)

    assert len(history.batch("own").points(0, 1)) == 1
    with pytest.raises(DamagedError, match="section"):
        history.batch("own").points(0, 2)


def test_only_the_newest_drafts_are_kept(workspace, ieee9, monkeypatch):
    monkeypatch.setattr("tsa_engine.workspace.workspace.KEPT_DRAFTS", 2)
    base = workspace.point(ieee9, "base").points
    ids = {name: workspace.draft(ieee9, base, name).id for name in "abac"}

    assert [workspace.point(ieee9, ids[name]).name for name in "ac"] == ["a", "c"]
    with pytest.raises(InputError, match="no operating point"):
        workspace.point(ieee9, ids["b"])


def test_a_damaged_grid_is_named_and_the_same_import_replaces_it(workspace, ieee9, damage):
    grid = replace(ieee9, name="mine")
    workspace.grids.add(grid, {}, {})
    damage(next(workspace.folder.rglob("grid-*.json")))
    for remembered in (grid_files.stored_grid, grids._study):  # as after a restart
        remembered.cache_clear()

    with pytest.raises(DamagedError, match="Import its files again"):
        workspace.study("mine")
    assert workspace.grids.add(grid, {}, {}, replacing=True).grid.dynamics == ieee9.dynamics
