import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from tsa_engine import History, InputError, Settings, Study, assess, read_table, scenario_frame
from tsa_engine.cli import main
from tsa_engine.datasets.demo_days import demo_days
from tsa_engine.formats.tables import table_bytes
from tsa_engine.formats.tickets import read_tickets
from tsa_engine.workspace import preparation
from tsa_engine.workspace.demo import build_demo, confirm_demo, demo_is_complete
from tsa_engine.workspace.workspace import assess_batch

TICKETS = (
    "Time,Risk,Measures taken,Notes,Shift\n"
    '2024-03-01 10:05,Straße flooded,"Lowered unit 2\nby 40 MW",100% <b>done</b>,A\n'
    "2024-03-02 10:00,线路过载,,=1+1,B\n"
).encode()


def sections(*hours, scale=0.7):
    rows = (f"2024-03-01 {hour:02}:00,{scale + hour / 100:.2f}\n" for hour in hours)
    return f"time,load_scale\n{''.join(rows)}".encode()


def counts(imported):
    return imported.added, imported.repeated, len(imported.refused)


def test_overlapping_imports_add_nothing_twice(history):
    assert counts(history.import_sections(sections(1, 2, 3, 3))) == (3, 1, 0)
    assert counts(history.import_sections(sections(3, 0, 2, 4))) == (2, 2, 0)
    assert sorted(history.batch("own").labels()["time"].dt.hour) == [0, 1, 2, 3, 4]
    assert history.batch("demo") is None
    assert history.workspace.batches.of(history.grid) == []


def test_a_trip_through_a_workbook_gives_the_same_sections(history):
    history.import_sections(sections(1, 2))
    batch = history.batch("own")
    table = batch.labels().join(scenario_frame(history.grid, batch.points(0, 2)))
    assert counts(history.import_sections(table_bytes(table, ".xlsx"))) == (0, 2, 0)


def test_another_section_at_a_taken_time_is_reported_and_changes_nothing(history):
    history.import_sections(sections(1))
    before = history.batch("own").points(0, 1).load_p_mw
    imported = history.import_sections(sections(1, 2, scale=0.9) + b"2024-03-01 02:00,0.5\n")
    assert counts(imported) == (1, 0, 2)
    assert imported.refused[0].startswith("2024-03-01 01:00: the history already has a different section")
    assert imported.refused[1].startswith("2024-03-01 02:00: an earlier row gives a different section")
    assert (history.batch("own").points(0, 1).load_p_mw == before).all()


def test_bad_rows_are_named_and_cost_no_good_one(history):
    imported = history.import_sections(sections(1) + b"2024-03-01 02:00,high\n,0.8\n")
    assert counts(imported) == (1, 0, 2)
    assert "Row 3, column B" in imported.refused[0]
    assert "has no time" in imported.refused[1]
    with pytest.raises(InputError, match="column called time"):
        history.import_sections(b"load_scale\n0.8\n")


def test_an_import_that_fails_midway_stores_nothing(history):
    times, points = demo_days(history.grid, 0, 1)
    with pytest.raises(sqlite3.IntegrityError):
        history.add("own", times[:3], points[:3], ["a", "b", None])
    assert history.summary("own").sections == 0
    assert history.add("own", times[:3], points[:3], ["a", "b", "c"]).added == 3


def test_simultaneous_imports_store_each_section_once(history):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(history.import_sections, [sections(*range(k, k + 10)) for k in range(4)]))
    assert sum(imported.added for imported in results) == history.batch("own").size == 13
    assert history.batch("own").labels()["time"].is_unique


def test_a_section_is_a_point_like_any_other_and_its_verdict_goes_stale(history):
    workspace, study = history.workspace, history.study
    for hours in ((1, 2), (3,)):
        history.import_sections(sections(*hours))
        batch = history.batch("own")
        assess_batch.run(workspace.folder, lambda *_: None, "ieee9", batch.id)
    last = workspace.verdicts(study, batch.id).iloc[-1]
    point = workspace.point(history.grid, last["point_id"])
    assert point.name == "2024-03-01 03:00"
    assert last["cct_s"] == assess(study, point.points)["cct_s"][0]
    assert history.summary("own").simulated == 3
    slower = History(Study(history.grid, settings=Settings(clearing_s=0.2)), workspace)
    assert slower.summary("own").simulated == 0


def test_tickets_are_imported_once_kept_as_written_and_found(history):
    first = history.import_tickets(TICKETS)
    assert (counts(first), first.columns.ignored) == ((2, 0, 0), ("Shift",))
    assert counts(history.import_tickets(TICKETS.replace(b"\n", b"\r\n"))) == (0, 2, 0)
    (ticket,) = history.tickets.near("own", np.datetime64("2024-03-01T12:00"))
    assert (ticket.measures, ticket.text) == ("Lowered unit 2\nby 40 MW", "100% <b>done</b>")
    assert history.tickets.near("demo", np.datetime64("2024-03-01T12:00")) == []
    found = {
        words: len(history.tickets.search(words)) for words in ("", "STRASSE unit", "过载", "%", "_", "'")
    }
    assert found == {"": 2, "STRASSE unit": 1, "过载": 1, "%": 1, "_": 0, "'": 0}


def test_bad_tickets():
    table = read_tickets(b"time,risk,id\n2024-03-01 10:00,,1\n,a,2\nsoon,b,3\n2024-03-01 11:00,c,4\n")
    assert table.tickets["risk"].tolist() == ["c"]
    assert [problem[:5] for problem in table.problems] == ["Row 2", "Row 3", "Row 4"]
    with pytest.raises(InputError, match="no table of tickets"):
        read_tickets(sections(1))
    with pytest.raises(InputError, match="holds no dates"):
        read_tickets(b"date,time,risk\n2024-03-01,10:00,a\n")


def test_a_ticket_needs_text_and_a_section(history):
    history.import_sections(sections(1))
    section_id = history.section_near("own", pd.Timestamp("2024-03-01 02:00"))
    assert [history.write_ticket(section_id, risk="Ice") for _ in range(2)] == [True, False]
    for point_id, text, complaint in (
        (section_id, " ", "empty"),
        (section_id, "x" * 20_001, "20,000"),
        ("base", "x", "no section"),
    ):
        with pytest.raises(InputError, match=complaint):
            history.write_ticket(point_id, text=text)


def test_demo_days_have_their_rhythms_and_do_not_depend_on_the_range(ieee9):
    times, points = demo_days(ieee9, 0, 365)
    load = pd.Series(points.load_p_mw.sum(axis=1), times)
    hourly, daily, monthly = (
        load.groupby(key).mean() for key in (load.index.hour, load.index.weekday, load.index.month)
    )
    assert hourly[18] > 1.2 * hourly[3]
    assert daily[2] > 1.05 * daily[6]
    assert monthly[1] > 1.05 * monthly[5]
    assert 0.02 < (~points.branch_on.all(axis=1)).mean() < 0.2
    part_times, part = demo_days(ieee9, 40, 50)
    whole = points[np.isin(times, part_times)]
    assert all((a == b).all() for a, b in zip(vars(part).values(), vars(whole).values(), strict=True))


def test_the_demo_is_mostly_secure_and_every_other_section_shows_a_true_ticket(history):
    build_demo(history, 14)
    assert not demo_is_complete(history)
    confirm_demo(history)
    assert demo_is_complete(history)
    results = history.workspace.verdicts(history.study, history.batch("demo").id).set_index("time")
    assert 0.75 < (results["verdict"] == "secure").mean() < 1
    assert results["scenario"].str.startswith("Simulated").all()
    assert all(history.tickets.near("demo", time) for time in results.index[results["verdict"] != "secure"])
    for ticket in history.tickets.search():
        assert ticket.risk.endswith(results["message"][ticket.time])
        assert (ticket.origin, ticket.measures) == ("simulator", "")
    other = History(Study(history.grid, settings=Settings(clearing_s=0.05)), history.workspace)
    assert other.tickets.search() == []


def test_a_demo_that_is_cut_short_has_tickets_as_far_as_it_got(history, monkeypatch):
    def out_of_time(done, total, _message):
        if done > 0.8 * total:
            raise InputError("The time is up.")

    monkeypatch.setattr("tsa_engine.assessment.verdicts.points_a_chunk", lambda _study: 32)
    build_demo(history, 18)
    with pytest.raises(InputError, match="time is up"):
        confirm_demo(history, out_of_time)
    results = history.workspace.verdicts(history.study, history.batch("demo").id)
    troubled = results["time"][results["verdict"] != "secure"]
    assert len(troubled) and all(history.tickets.near("demo", time) for time in troubled)
    assert not demo_is_complete(history)


def test_a_removed_demo_stays_away_and_peoples_tickets_survive(history, monkeypatch):
    monkeypatch.setattr(preparation, "PREPARED", ())
    workspace, study, noon = history.workspace, history.study, pd.Timestamp("2025-01-02 12:00")
    assert not preparation.is_prepared(workspace, study)
    preparation.prepare(workspace, study)
    assert history.summary("demo").simulated == 3 * 96
    old_id = history.section_near("demo", noon)
    history.write_ticket(old_id, text="Mine")
    history.import_sections(sections(1))

    history.remove("demo")
    preparation.prepare(workspace, study)
    assert preparation.is_prepared(workspace, study)
    assert (history.summary("demo").sections, history.summary("own").sections) == (0, 1)
    assert [ticket.text for ticket in history.tickets.search()] == ["Mine"]

    assert main(["history", "demo", "--grid", "ieee9"]) == 0
    assert history.tickets.near("demo", noon)[0].text == "Mine"
    with pytest.raises(InputError):
        history.section(old_id)


def test_removing_the_demo_while_it_is_simulated_is_no_failure(history):
    build_demo(history, 2)
    confirm_demo(history, lambda done, *_: done and history.remove("demo"))
    assert (history.summary("demo").sections, history.tickets.search()) == (0, [])


def test_commands(history, tmp_path, capsysbinary):
    def run(*arguments):
        code = main(["history", *map(str, arguments), "--grid", "ieee9"])
        return code, *(stream.decode() for stream in capsysbinary.readouterr())

    (tmp_path / "s.csv").write_bytes(sections(1, 2))
    (tmp_path / "t.csv").write_bytes(TICKETS)
    assert run("import", tmp_path / "s.csv")[1].split() == ["added,already_there,refused", "2,0,0"]
    assert run("tickets", tmp_path / "t.csv")[1].split()[1] == "2,0,0"
    assert history.summary("own").verdicts == {"secure": 2}
    listing = run("search", "线路")[1]
    assert ",=1+1" not in listing  # a spreadsheet would run it
    assert read_table(listing.encode()).text("text").tolist() == ["=1+1"]

    (tmp_path / "s.csv").write_bytes(sections(1, scale=0.9))
    code, _, complaint = run("import", tmp_path / "s.csv")
    assert code == 2
    assert "already has a different section" in complaint
    assert run("remove-own", "--yes")[0] == 0
    assert (history.summary("own").sections, history.summary("own").tickets) == (0, 2)
