import pytest

from tsa_engine.errors import InputError
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.live.alarms import Alarms


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"gen_2_p_mw": 160}, "marginal"),
        ({"gen_2_p_mw": 185}, "insecure"),
        ({"gen_2_p_mw": 345}, "uncertain"),
        ({"load_scale": 9}, "no_solution"),
        ({"load_scale": "x"}, "invalid"),
    ],
)
def test_every_verdict_but_secure_raises_an_alarm(room, change, kind):
    room.play("secure")
    assert room.standing == []
    room.feed.post([room.section("secure", 1) | change])
    room.work()
    assert (room.verdict, room.standing) == (kind, [kind])


def test_a_hovering_margin_raises_one_alarm_which_clears_beyond_the_deadband(room):
    room.play("marginal", "secure", "secure", "marginal", "barely", "barely", "barely")
    assert (room.verdict, room.standing) == ("secure", ["marginal"])
    room.play("secure", "secure")
    assert room.standing == ["marginal"]
    room.play("secure")
    (alarm,) = room.feed.alarms.log()
    assert (alarm.cleared_ns, alarm.sections) == (room.now_ns, 2)


def test_an_insecure_alarm_gives_way_to_a_marginal_one_and_can_ring_again(room):
    room.play("insecure", "marginal", "marginal")
    assert room.standing == ["insecure"]
    room.play("secure", "marginal", "insecure")
    assert [alarm.kind for alarm in room.feed.alarms.log()] == ["insecure", "marginal", "insecure"]


def test_only_a_fresh_simulated_verdict_clears(room):
    room.feed.configure(clear_after=1)
    room.play("insecure")
    feed = room.feed
    feed.alarms.acknowledge(feed.alarms.open()[0].id, "Seen", "", room.now_ns)
    estimate = {"verdict": "secure", "decided_by": "model", "margin_s": 0.2, "message": ""}
    with feed.database.transaction() as connection:
        rules = {"settings": feed.settings, "marginal_s": 0.02, "may_clear": True}
        feed.alarms.follow(connection, estimate, None, room.now_ns, **rules)
    room.wait(500)
    feed.post([room.section("secure", -400)])
    room.work()
    assert room.standing == ["insecure", "stale"]
    room.play("secure")
    assert room.standing == []


def test_data_that_comes_in_fits_raises_one_stale_alarm(room):
    for _ in range(4):
        room.play("secure")
        room.wait(61)
        room.work()
    assert [alarm.kind for alarm in room.feed.alarms.log()] == room.standing == ["stale"]


def test_an_acknowledgement_needs_a_note_keeps_the_first_and_is_on_disk(room):
    room.play("insecure")
    alarms = room.feed.alarms
    (alarm,) = alarms.open()
    with pytest.raises(InputError, match="Write a note"):
        alarms.acknowledge(alarm.id, " ", "", room.now_ns)
    alarms.acknowledge(alarm.id, "Called the plant'); --", "Desk 2", room.now_ns)
    with pytest.raises(InputError, match="Called the plant"):
        alarms.acknowledge(alarm.id, "Another", "", room.now_ns)
    (kept,) = Alarms(Database(room.workspace.folder), "ieee9", "live").open()
    assert (kept.note, kept.operator, kept.active) == ("Called the plant'); --", "Desk 2", True)


def test_a_feed_can_be_ended_only_when_it_has_stopped_and_been_attended_to(room):
    room.play("insecure")
    room.wait(61)
    room.work()
    with pytest.raises(InputError, match="acknowledged"):
        room.feed.end()
    for alarm in room.feed.alarms.open():
        room.feed.alarms.acknowledge(alarm.id, "Trial over", "", room.now_ns)
    room.feed.end()
    room.work()
    assert not room.feed.started and room.standing == []
    assert {alarm.cleared_by for alarm in room.feed.alarms.log()} == {"the end of the feed"}
