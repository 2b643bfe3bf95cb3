"""A feed beside an imported history, and under a forecast."""

import numpy as np
import pytest

from tsa_engine.formats.scenarios import scenarios_from_frame
from tsa_engine.workspace.live import outlook as forecasts
from tsa_engine.workspace.workspace import assess_batch


def clock_times(room):
    return room.feed.history.batch("own").labels()["time"].dt.strftime("%H:%M").tolist()


def test_the_feed_imports_and_tickets_share_the_grids_clock(room):
    room.feed.configure(zone="America/Chicago")
    (receipt,) = room.feed.post([room.section("insecure")])
    history = room.feed.history
    for stamp in ("2026-03-01 06:00", "2026-03-01T12:00Z"):
        assert history.import_sections(f"time,gen_2_p_mw\n{stamp},185\n".encode()).repeated == 1
        history.import_tickets(f"time,risk\n{stamp},Low margin\n".encode())
    history.import_sections(b"time,gen_2_p_mw\n2026-03-01T11:00Z,140\n")
    batch, row = history.section(receipt.point_id)
    assert clock_times(room) == ["06:00", "05:00"]
    assert [room.feed.moment_of(batch, each) for each in (0, 1)] == [room.now_ns, room.now_ns - 3600 * 10**9]
    assert batch.describe(1)[0] == "2026-03-01 05:00"
    assert [ticket.risk for ticket in history.tickets.near("own", batch.time(row))] == ["Low margin"]
    assert history.summary("own").tickets == 1


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_an_imported_section_never_keeps_a_live_one_out(room, zone):
    room.feed.configure(zone=zone)
    room.feed.history.import_sections(b"time,gen_2_p_mw\n2026-03-01 12:00,140\n2026-03-01 13:00,140\n")
    statuses = [room.feed.post([room.section(kind)])[0].status for kind in ("insecure", "insecure", "secure")]
    room.work()
    assert statuses == ["accepted", "repeated", "invalid"]
    assert "insecure" in room.standing and room.feed.history.batch("own").size == 3


def test_a_change_of_clocks_or_of_zone_neither_loses_nor_doubles_a_section(room):
    room.now_ns = int(np.datetime64("2026-10-25T01:30", "ns").astype(int))
    room.feed.configure(zone="Europe/Berlin")
    both_passes = [room.section("secure", -3600), room.section("secure")]
    assert [receipt.status for receipt in room.feed.post(both_passes)] == ["accepted"] * 2
    room.feed.configure(zone="UTC")
    room.wait(3600)
    receipts = room.feed.post([*both_passes, room.section("secure"), room.section("insecure")])
    assert [receipt.status for receipt in receipts] == ["repeated", "repeated", "accepted", "invalid"]
    assert clock_times(room) == ["02:30"] * 3


@pytest.fixture
def ahead(room, monkeypatch):
    """The forecast's text, and its points, once it has been simulated."""
    monkeypatch.setattr(room.workspace, "assess", lambda batch: None)

    def look():
        batch = forecasts.outlook(room.feed, room.now_ns).batch
        assess_batch.run(room.workspace.folder, lambda *_: None, "ieee9", batch.id)
        found = forecasts.outlook(room.feed, room.now_ns)
        return found.text(room.feed.settings.tzinfo), batch.points(0, batch.size)

    return look


def test_what_a_forecast_leaves_out_is_as_the_feed_has_it(room, ahead):
    room.feed.post([room.section("insecure") | {"load_scale": 1.1}])
    batch = forecasts.set_forecast(room.feed, b"time,line_4_5_in_service\n2026-03-01 14:00,1\n", "plan.csv")
    text, points = ahead()
    assert text.startswith("First insecure at 2026-03-01 14:00") and "as at 2026-03-01 12:00:00 UTC" in text
    assert (points.unit_p_mw[0, 1], points.load_p_mw.sum()) == pytest.approx((185, 1.1 * 315))
    exported = scenarios_from_frame(room.feed.grid, room.workspace.export(room.feed.study, batch.id))
    assert exported.points.unit_p_mw == pytest.approx(points.unit_p_mw)

    forecasts.set_forecast(room.feed, b"time,load_scale\n2026-03-01 14:00,0.99\n", "loads.csv")
    points = ahead()[1]
    assert points.load_p_mw.sum() == pytest.approx(0.99 * 315)
    assert points.unit_p_mw[0, 1] == pytest.approx(0.9 * 185, abs=1)


def test_a_forecast_follows_the_feeds_switching(room, ahead):
    forecasts.set_forecast(room.feed, b"time,gen_2_p_mw\n2026-03-01 14:00,140\n", "plan.csv")
    assert ahead()[0].startswith("Secure at every")
    for in_service, renewed in ((1, True), (1, False), (0, True)):
        room.wait(1)
        room.feed.post([room.section("secure") | {"line_7_8_in_service": in_service}])
        assert forecasts.renew_forecast(room.feed) == renewed
    text, points = ahead()
    assert (~points.branch_on).sum() == 1 and not text.startswith("Secure")
    assert len(room.workspace.batches.of(room.feed.grid)) == 2  # as it was uploaded, and as it is now
