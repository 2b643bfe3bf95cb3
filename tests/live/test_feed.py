import time

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tsa_engine.assessment import verdicts
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Settings, Study
from tsa_engine.workspace.live import periods
from tsa_engine.workspace.live.monitor import Monitor
from tsa_engine.workspace.live.settings import moment

EVER = -(2**63), 2**63 - 1, 1000


@pytest.fixture
def simulated(monkeypatch):
    """Unit 2's output in each section that reaches the simulator."""
    outputs_mw, assess = [], verdicts.assess

    def counting(study, points):
        outputs_mw.extend(points.unit_p_mw[:, 1].tolist())
        return assess(study, points)

    monkeypatch.setattr(verdicts, "assess", counting)
    return outputs_mw


def test_a_section_joins_the_history_before_its_receipt_and_is_assessed_once(room, simulated):
    section = room.section("insecure")
    (first,) = room.feed.post([section])
    point = room.workspace.point(room.feed.grid, first.point_id)
    assert (first.status, point.points.unit_p_mw[0, 1], room.verdict) == ("accepted", 185, None)
    batch = room.feed.history.batch("own")
    assert (
        len(room.workspace.verdict_store.missing(batch, room.feed.study.fingerprint)) == 0
    )  # no job takes it
    room.work()
    (again,) = room.feed.post([section])
    room.work()
    assert (again.status, again.point_id, room.verdict) == ("repeated", first.point_id, "insecure")
    assert simulated == [185]
    assert room.feed.history.summary("own").verdicts == {"insecure": 1}


def test_the_newest_is_assessed_first_and_trouble_among_the_rest_is_logged(room, simulated):
    room.feed.post([room.section("insecure", -20), room.section("secure"), room.section("marginal", -10)])
    room.feed.assess_newest()
    assert (simulated, room.verdict, room.feed.reading().waiting) == ([140], "secure", 2)
    room.work()
    (alarm,) = room.feed.alarms.open()
    assert (alarm.kind, alarm.verdict, alarm.sections, alarm.active) == ("late", "insecure", 2, False)
    assert room.verdict == "secure"


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations([0, 1, 2, 3, 1, 3]))
def test_in_any_order_of_arrival_the_newest_is_shown_and_each_is_stored_once(room, order):
    room.wait(10)
    before = len(periods.sections(room.feed, "live", *EVER))
    for index in order:
        room.feed.post([room.section("insecure" if index == 0 else "secure", -index)])
        room.work()
    assert (room.verdict, room.feed.reading().time_ns) == ("insecure", room.now_ns)
    assert len(periods.sections(room.feed, "live", *EVER)) == before + 4


def test_age_counts_from_the_stamp(room):
    room.feed.post([room.section("secure", -100)])
    room.work()
    assert (room.feed.reading().age_s, room.feed.reading().is_stale, room.standing) == (100, True, ["stale"])


def test_the_limit_of_age_follows_the_feeds_rhythm_unless_it_is_set(room):
    room.feed.configure(stale_s=None)
    room.feed.post([room.section("secure", -600)])
    assert room.feed.reading().stale_s == 300
    room.feed.post([room.section("secure", -300), room.section("secure")])
    assert room.feed.reading().stale_s == 750


def test_a_future_stamp_neither_pins_the_display_nor_keeps_it_young(room):
    (receipt,) = room.feed.post([room.section("secure", 3600)])
    assert (receipt.status, room.verdict) == ("invalid", "invalid") and "future" in receipt.message
    room.play("insecure")
    assert room.verdict == "insecure"
    room.feed.post([room.section("secure", 25)])
    room.work()
    room.wait(61)
    assert room.feed.reading().is_stale


def test_other_content_at_a_stored_time_is_not_left_green(room):
    room.play("secure")
    (receipt,) = room.feed.post([room.section("insecure")])
    assert (receipt.status, room.verdict, room.standing) == ("invalid", "invalid", ["invalid"])
    assert room.feed.history.batch("own").points(0, 9).unit_p_mw[:, 1].tolist() == [140]


def test_columns_are_pinned_until_a_user_unpins_them(room):
    room.play("insecure")
    room.wait(1)
    short = [{"time": room.stamp(), "load_scale": 1}]
    (receipt,) = room.feed.post(short)
    assert (receipt.status, room.verdict) == ("invalid", "invalid") and "gen_2_p_mw" in receipt.message
    room.feed.unpin()
    assert room.feed.post(short)[0].status == "accepted"
    room.feed.post([room.section("secure", 1)])
    assert room.feed.columns == ["load_scale", "gen_2_p_mw"]


def test_bad_data_is_not_covered_by_an_older_section_and_a_late_bad_row_covers_nothing(room):
    room.play("secure")
    room.wait(10)
    room.feed.post([room.section("secure") | {"gen_2_p_mw": "x"}])
    room.feed.post([room.section("secure", -5)])
    room.work()
    assert room.verdict == "invalid"
    room.play("secure")
    room.feed.post([room.section("secure", -7) | {"gen_2_p_mw": None}])
    assert room.verdict == "secure"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": None}, "time"),
        ({"time": 1772366400}, "time"),
        ({"gen_2_p_mw": True}, "plain number"),
        ({"gen_2_p_mw": [1]}, "plain number"),
        ({"gen_2_p_mw": float("nan")}, "blank"),
        ({"gen_2_p_mw": 10**400}, "gen_2_p_mw"),
        ({"gen_22_p_mw": 5}, "nearest valid name"),
    ],
)
def test_an_unusable_section_says_why(room, change, cause):
    (receipt,) = room.feed.post([room.section("secure") | change])
    assert receipt.status == "invalid" and cause in receipt.message
    assert room.feed.history.batch("own") is None


@pytest.mark.parametrize(
    ("now", "written", "meant"),
    [
        ("2026-03-01T12:00", "2026-03-01 13:00", "2026-03-01T12:00"),
        ("2026-03-01T12:00", "01.03.2026 13:00", "2026-03-01T12:00"),
        ("2026-03-01T12:00", "2026-03-01T07:00-05:00", "2026-03-01T12:00"),
        ("2026-03-01T12:00", "2026-03-01T12:00Z", "2026-03-01T12:00"),
        ("2026-10-25T00:30", "2026-10-25 02:30", "2026-10-25T00:30"),
        ("2026-10-25T01:30", "2026-10-25 02:30", "2026-10-25T01:30"),
        ("2026-03-29T03:00", "2026-03-29 02:30", None),
    ],
)
def test_a_stamp_is_read_in_the_feeds_zone_unless_it_names_one(room, now, written, meant):
    room.now_ns = int(np.datetime64(now, "ns").astype(int))
    room.feed.configure(zone="Europe/Berlin")
    (receipt,) = room.feed.post([{"time": written, "load_scale": 1}])
    assert (receipt.time_ns and f"{moment(receipt.time_ns):%Y-%m-%dT%H:%M}") == meant
    assert receipt.status == ("accepted" if meant else "invalid")


def test_an_old_studys_verdict_is_never_current(room):
    room.play("secure")
    room.workspace.grids.edit("ieee9", lambda study: Study(study.grid, None, Settings(clearing_s=0.3)))
    assert room.verdict is None
    room.work()
    assert (room.verdict, room.standing) == ("insecure", ["insecure"])


def test_a_section_that_breaks_the_simulator_is_uncertain_and_the_feed_goes_on(room, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(verdicts, "assess", lambda *_: 1 / 0)
        room.play("secure")
    assert (room.verdict, room.standing) == ("uncertain", ["uncertain"])
    room.play("secure")
    assert room.verdict == "secure"


def test_a_growing_historys_table_stays_whole(room):
    def verdicts():
        return room.workspace.results(room.feed.study, room.feed.history.batch("own").id)["verdict"].tolist()

    room.play("secure")
    assert verdicts() == ["secure"]
    room.feed.post([room.section("insecure", 1)])
    assert verdicts() == ["secure", "pending"]
    room.work()
    assert verdicts() == ["secure", "insecure"]


@pytest.mark.parametrize(
    "change",
    [
        {"zone": "Mars/Base"},
        {"zone": "../x"},
        {"stale_s": 0},
        {"clear_after": 1.5},
        {"folder": "a"},
        {"x": 1},
    ],
)
def test_a_bad_setting_changes_nothing(room, change):
    before = room.feed.settings
    with pytest.raises(InputError):
        room.feed.configure(**{"deadband_s": 0.01} | change)
    assert room.feed.settings == before


def test_of_two_servers_one_assesses_and_the_other_takes_over(room, simulated):
    def post_and_wait(kind):
        room.now_ns = time.time_ns()
        room.feed.post([room.section(kind)])
        deadline_s = time.monotonic() + 60
        while room.verdict != kind and time.monotonic() < deadline_s:
            time.sleep(0.02)

    first, second = Monitor(room.workspace), Monitor(room.workspace)
    try:
        first.start()
        post_and_wait("secure")
        second.start()
        post_and_wait("marginal")
        first.stop()
        post_and_wait("insecure")
    finally:
        first.stop()
        second.stop()
    assert simulated == [140, 160, 185]
    assert room.standing == ["insecure", "marginal"]


def test_a_passing_failure_of_the_simulator_is_no_verdict_for_good(room, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(verdicts, "assess", out_of_memory)
        room.play("insecure", "marginal")
        assert not room.feed.retry_failed()
    assert room.feed.retry_failed() and not room.feed.retry_failed()
    assert periods.sections(room.feed, "live", *EVER)["verdict"].tolist() == ["insecure", "marginal"]
    alarms = {(alarm.kind, alarm.verdict) for alarm in room.feed.alarms.open()}
    assert alarms == {("uncertain", "uncertain"), ("marginal", "marginal"), ("late", "insecure")}
