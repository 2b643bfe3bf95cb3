import doctest
import re
from dataclasses import replace

import numpy as np
import pytest

import tsa_engine as tsa
from tests.test_docs import blocks
from tsa_engine.cli import main
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.live.outlook import outlook, set_forecast
from tsa_engine.workspace.live.replay import Replay
from tsa_engine.workspace.workspace import assess_batch

QUARTER = np.timedelta64(15, "m")


@pytest.fixture
def replay(room):
    """A demo of twenty sections, insecure from the seventeenth."""
    points = tsa.OperatingPoints.base(room.feed.grid, 20)
    points.unit_p_mw[:, 1] = [140] * 16 + [185] * 4
    room.feed.history.add("demo", np.datetime64("2025-01-01") + QUARTER * np.arange(20), points, ["x"] * 20)
    replay = Replay(room.feed)
    replay.start("demo")
    replay.step()
    return replay


def run(room, replay, seconds):
    for _ in range(seconds):
        room.wait(1)
        replay.step()
    return replay.position().row


def words(report):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", report, flags=re.DOTALL).split())


def test_a_replay_starts_before_its_trouble_and_obeys_its_controls(room, replay):
    assert (run(room, replay, 0), run(room, replay, 4)) == (8, 10)
    replay.control(playing=False)
    assert run(room, replay, 4) == 10
    replay.control(playing=True, speed=1)
    assert (run(room, replay, 6), [alarm.kind for alarm in replay.alarms.open()]) == (16, ["insecure"])
    assert (run(room, replay, 9), replay.position().playing) == (19, False)
    replay.control(time_ns=replay.position().first_ns + 1900 * 10**9)
    assert (run(room, replay, 2), replay.alarms.log()) == (2, [])


def test_a_replay_leaves_no_trace_in_the_real_history_log_or_report(room, replay):
    room.play("secure")
    run(room, replay, 20)
    assert replay.reading().result["verdict"] == "insecure"
    assert (room.verdict, room.feed.alarms.log(), room.feed.history.batch("own").size) == ("secure", [], 1)
    with pytest.raises(tsa.InputError, match="no alarm"):
        room.feed.alarms.acknowledge(replay.alarms.open()[0].id, "Seen", "", room.now_ns)
    assert "Insecure" not in words(tsa.shift_report(room.feed, since="2024-01-01"))
    marked = words(tsa.shift_report(room.feed, history="demo"))
    assert "Not a record of a shift. Demo history (simulated)" in marked and "Still stands" in marked


def test_the_built_in_demo_meets_an_alarm_within_eight_sections(tmp_path):
    workspace = Workspace.open(tmp_path)
    workspace.database.keep_connections()
    clock = iter(range(0, 10**13, 10**10))
    replay = Replay(tsa.Feed(workspace.study("ieee39"), workspace, lambda: next(clock)))
    replay.start("demo")
    replay.step()
    assert replay.reading().result["verdict"] == "secure"
    for _ in range(8):
        replay.step()
    assert replay.alarms.open()


def test_an_imported_grids_replay_starts_near_trouble_that_is_already_known(replay, room, monkeypatch):
    monkeypatch.setattr("tsa_engine.workspace.live.replay.BUILT_IN", ())
    room.feed.history.confirm_all("demo")
    replay.start("demo")
    assert replay.position().row == 8


def test_the_look_ahead_names_the_first_insecure_time_still_to_come(room, monkeypatch):
    monkeypatch.setattr(room.workspace, "assess", lambda batch: None)
    room.feed.configure(zone="Europe/Berlin")
    rows = {"16:00": 190, "12:00": 185, "13:30": 140, "14:00": 160, "15:00": 180}
    table = "time,gen_2_p_mw\n" + "".join(f"2026-03-01 {time},{mw}\n" for time, mw in rows.items())
    batch = set_forecast(room.feed, table.encode(), "plan.csv")

    def text():
        return outlook(room.feed, room.now_ns).text(room.feed.settings.tzinfo)

    assert text().startswith("4 of 4 times") and "Secure" not in text()
    assess_batch.run(room.workspace.folder, lambda *_: None, "ieee9", batch.id)
    assert text() == (
        "First insecure at 2026-03-01 15:00:00 CET: Bus 7, open 5-7. "
        "First marginal at 2026-03-01 14:00:00 CET: Bus 7, open 5-7."
    )
    assert room.feed.history.batch("own") is None and room.standing == []
    room.play("secure")
    for bad, cause in ((b"gen_2_p_mw\n1\n", "time"), (b"time,gen_2_p_mw\n2020-01-01,1\n", "past")):
        with pytest.raises(tsa.InputError, match=cause):
            set_forecast(room.feed, bad, "bad.csv")
    assert text() in words(tsa.shift_report(room.feed))
    room.wait(86_400)
    assert text() == "The forecast has run out."


def test_the_shift_report_has_every_part_and_needs_nothing_else(room):
    room.play("secure", "marginal", "insecure", "secure")
    room.feed.post([{"time": room.stamp(1), "<img src=x>": 1}])
    room.feed.alarms.acknowledge(room.feed.alarms.open()[0].id, "<script>{{ 7*7 }}", "<b>", room.now_ns)
    room.wait(5)
    report = tsa.shift_report(room.feed)
    text = words(report)
    point = room.feed.history.batch("own").points(2, 3)
    for expected in (
        "Insecure 1 25.0% of sections Marginal 1 25.0% of sections Secure 2 50.0%",
        "Insecure Bus 7, open 5-7 A fault would pull machines out of step",
        "2026-03-01 12:00:02 UTC 2026-03-01 12:00:03 UTC 2 Insecure",
        "&lt;script&gt;{{ 7*7 }} &lt;b&gt;",
        "could not be used: 1",
        "The worst section: 2026-03-01 12:00:03 UTC",
        tsa.advise(room.feed.study, point).text,
    ):
        assert expected in text
    assert report.count("<svg") == 2
    assert not re.search(r"<script|<img|https?:|url\(|@import", report)
    assert "no section in this period" in tsa.shift_report(room.feed, until="2026-03-01 11:00")
    assert "Insecure 1" not in words(tsa.shift_report(room.feed, "2026-03-01T13:00:04+01:00"))
    with pytest.raises(tsa.InputError, match="ends before"):
        tsa.shift_report(room.feed, "2030-01-01")


def test_a_points_report_states_the_grids_approximations(ieee9):
    study = tsa.Study(replace(ieee9, approximations=("Unit 3 is <netted> as load.",)))
    text = words(tsa.point_report(study, name="<i>Peak"))
    assert "Unit 3 is &lt;netted&gt; as load." in text and "&lt;i&gt;Peak" in text
    assert tsa.assess(study, tsa.OperatingPoints.base(ieee9))["message"][0] in text


def test_the_guides_example(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path))
    (text,) = blocks("control-room.md", "pycon")
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "guide", None, 0))
    assert (result.failed, result.attempted) == (0, 5)


def test_the_command_writes_a_report_and_never_over_a_table(room, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TSA_WORKSPACE", str(room.workspace.folder))
    room.play("secure")
    period = ["--grid", "ieee9", "--until", "2026-03-01 13:00"]
    assert main(["report", str(tmp_path / "shift.html"), *period]) == 0
    assert "Secure 1 100.0%" in words((tmp_path / "shift.html").read_text("utf-8"))
    assert main(["report", str(tmp_path / "points.csv"), *period]) == 2
    assert ".html" in capsys.readouterr().err and not (tmp_path / "points.csv").exists()
