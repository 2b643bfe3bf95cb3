import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine.errors import InputError
from tsa_engine.files import write_sealed
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.simulation.study import Settings, Study
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.grid_files import GridFile
from tsa_engine.workspace.grids import Grids, safe_name
from tsa_engine.workspace.history import History
from tsa_engine.workspace.importing import import_files, open_study
from tsa_engine.workspace.live.feed import Feed

RAW, DYR = (Path(__file__).with_name(f"valley.{suffix}") for suffix in ("raw", "dyr"))
HEAVIER = GridFile("new.dyr", DYR.read_bytes().replace(b"3.5", b"4.5"))


@given(st.text())
def test_any_text_gives_a_name_that_is_safe_and_settled(text):
    name = safe_name(text)
    assert re.fullmatch(r"[\w-]{1,40}", name)
    assert safe_name(name) == name


def test_a_grid_comes_back_with_its_files(workspace, valley):
    assert list(workspace.grid_titles())[-1] == "valley"
    assert workspace.study("valley") is workspace.study("valley")
    assert workspace.grids.original("valley", "network") == GridFile("valley.raw", RAW.read_bytes())
    assert workspace.grids.record("valley").report["models"] == {"GENCLS": 3}


@pytest.mark.parametrize("name", ["../valley", "grid-valley", "", "valley/"])
def test_only_a_grids_name_reaches_it(workspace, valley, name):
    for action in (workspace.study, workspace.grids.delete):
        with pytest.raises(InputError, match="no grid named"):
            action(name)


def test_a_used_name_loses_nothing(workspace, valley):
    for name, replacing in (("Valley", False), ("ieee9", True)):
        with pytest.raises(InputError, match=f"such as {name.lower()}-2"):
            import_files(RAW, HEAVIER, name, replacing=replacing)
    assert workspace.study("valley").fingerprint == valley.fingerprint

    edited = workspace.grids.edit("valley", lambda study: study.narrowed([2]))
    new = import_files(RAW, HEAVIER, "valley", replacing=True)
    assert new.fingerprint != edited.fingerprint
    assert new.contingencies == edited.contingencies
    kept = {path.read_bytes() for path in workspace.folder.glob("grids/*/*/dynamics")}
    assert kept == {DYR.read_bytes(), HEAVIER.content}


def test_files_that_the_list_does_not_fit_replace_nothing(workspace, valley):
    edited = workspace.grids.edit("valley", lambda study: study.narrowed([2]))
    renumbered = GridFile("v.raw", RAW.read_bytes().replace(b"203", b"209"))
    with pytest.raises(InputError, match="Nothing was replaced"):
        import_files(renumbered, DYR, "valley", replacing=True)
    assert workspace.study("valley").fingerprint == edited.fingerprint


@pytest.mark.parametrize("name", ["valley", "ieee9"])
def test_an_edit_is_in_force_for_every_reader_until_it_is_undone(workspace, valley, name):
    other, before = Grids(workspace.database), workspace.study(name)
    listed = [replace(before.contingencies[0], clearing_s=0.12, position=0.25)]
    other.edit(name, lambda study: Study(study.grid, listed, Settings(marginal_s=0.03)))
    after = workspace.study(name)
    assert (list(after.contingencies), after.settings.marginal_s) == (listed, 0.03)
    assert after.fingerprint != before.fingerprint
    assert other.undo(name).fingerprint == before.fingerprint


def test_a_refused_edit_changes_nothing(workspace, valley):
    for listed in ([], [Contingency(999)]):
        with pytest.raises(InputError):
            workspace.grids.edit("valley", lambda study, listed=listed: study.with_list(listed))
    assert workspace.study("valley").fingerprint == valley.fingerprint


def test_narrowing_goes_by_the_faulted_bus(valley):
    def buses(*arguments):
        return {fault.fault_bus for fault in valley.narrowed(*arguments).contingencies}

    assert (buses([1]), buses([], 400), buses([2], 133)) == ({102, 103}, {102, 103, 201}, {201})
    for arguments, words in ((([7],), "areas are 1, 2"), (([], 500), "132, 400 kV")):
        with pytest.raises(InputError, match=words):
            valley.narrowed(*arguments)


def test_deleting_keeps_the_points_for_the_next_import(workspace, valley):
    batch = workspace.generate(valley.grid, 3, 0)
    workspace.grids.delete("valley")
    assert "valley" not in workspace.grid_titles()
    assert workspace.batches.of(import_files(RAW, DYR).grid) == [batch]


def test_a_damaged_grid_is_named_and_can_be_deleted(workspace, valley):
    (workspace.folder / "grids/grid-valley/study.json").write_text(json.dumps({"version": "gone"})[:-3])
    with pytest.raises(InputError, match="damaged"):
        workspace.study("valley")
    workspace.grids.delete("valley")
    assert "valley" not in workspace.grid_titles()


def test_a_file_is_opened_without_being_kept(workspace):
    assert open_study(RAW, DYR).grid.name == "valley.raw"
    assert "valley" not in workspace.grid_titles()


def test_importing_the_same_files_again_mends_a_damaged_copy(workspace, valley):
    path = next(workspace.folder.glob("grids/*/*/grid*.json"))
    whole = path.read_bytes()
    path.write_bytes(whole[:50])
    import_files(RAW, DYR, replacing=True)
    assert path.read_bytes() == whole


def test_a_built_in_grid_takes_approximated_dynamics(workspace, tmp_path):
    (tmp_path / "two.dyr").write_text(
        "1 'GENCLS' 1 9.5 2 /\n2 'GENCLS' 1 3.3 2 /\n3 'GENCLS' 1 2.3 2 /\n1 'MYGOV' 1 1 /"
    )
    assert "MYGOV" in open_study("ieee9", tmp_path / "two.dyr", approximate=True).grid.approximations[0]


def test_a_grid_with_a_feed_is_deleted_only_once_that_is_ended(workspace, valley):
    feed = Feed(valley, workspace)
    feed.configure(zone="Asia/Tokyo")
    feed.post([{"time": "2020-01-01 10:00", "load_scale": 1}])
    feed.assess_newest()
    feed.check_age()
    with pytest.raises(InputError, match="End its feed"):
        workspace.grids.delete("valley")
    for alarm in feed.alarms.open():
        feed.alarms.acknowledge(alarm.id, "Retired", "", feed.clock())
    feed.end()
    workspace.grids.delete("valley")
    again = Feed(import_files(RAW, DYR), workspace)
    assert (again.history.summary("own").sections, again.settings.zone) == (1, "Asia/Tokyo")


def test_files_with_other_elements_do_not_hide_a_history(workspace, valley):
    History(valley, workspace).import_sections(b"time,load_scale\n2020-01-01 10:00,1\n")
    with pytest.raises(InputError, match=r"history.*Nothing was replaced"):
        import_files(
            GridFile("v.raw", RAW.read_bytes().replace(b"203", b"209")), DYR, "valley", replacing=True
        )
    assert History(import_files(RAW, HEAVIER, replacing=True), workspace).summary("own").sections == 1


def test_a_table_uploaded_again_is_read_against_the_new_base_case(workspace, valley):
    grid, table = valley.grid, b"load_scale\n1.1\n"
    heavier = replace(grid, loads=replace(grid.loads, p_mw=1.2 * grid.loads.p_mw))
    old, new = (workspace.upload(each, table, "plan.csv").points(0, 1) for each in (grid, heavier))
    assert new.load_p_mw == pytest.approx(1.2 * old.load_p_mw)
    assert workspace.generate(grid, 3, 0) != workspace.generate(heavier, 3, 0)


def test_a_release_with_other_fields_reads_the_grid_from_its_files(workspace, valley, tmp_path):
    later = shutil.copytree(workspace.folder, tmp_path / "later")
    (path,) = later.glob("grids/*/*/grid*.json")
    stored = json.loads(path.read_bytes())
    del stored["buses"]["area"]
    path.unlink()
    write_sealed(path.with_name("grid.json"), json.dumps(stored).encode())
    assert Workspace(later).study("valley").fingerprint == valley.fingerprint
