import pytest

from tsa_engine.workspace import Workspace
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.settings import moment, read_time

# Outputs of unit 2 on ieee9. At `barely` the margin is secure but inside the deadband.
OUTPUT_MW = {"secure": 140, "barely": 155, "marginal": 160, "insecure": 185}


class Room:
    """A feed on ieee9 whose clock the test moves, and whose work it does by hand."""

    def __init__(self, folder):
        self.workspace = Workspace.open(folder)
        self.workspace.database.keep_connections()
        self.now_ns = read_time("2026-03-01T12:00:00Z", None)
        self.feed.configure(zone="UTC", stale_s=60)

    @property
    def feed(self):
        return Feed(self.workspace.study("ieee9"), self.workspace, lambda: self.now_ns)

    def wait(self, seconds):
        self.now_ns += round(seconds * 1e9)

    def stamp(self, offset_s=0):
        return moment(self.now_ns + round(offset_s * 1e9)).isoformat()

    def section(self, kind, offset_s=0):
        return {"time": self.stamp(offset_s), "load_scale": 1, "gen_2_p_mw": OUTPUT_MW[kind]}

    def work(self):
        while self.feed.assess_newest() or self.feed.catch_up():
            pass
        self.feed.check_age()

    def play(self, *kinds):
        """One section a second."""
        for kind in kinds:
            self.wait(1)
            self.feed.post([self.section(kind)])
            self.work()

    @property
    def verdict(self):
        result = self.feed.reading().result
        return result and result["verdict"]

    @property
    def standing(self):
        return [alarm.kind for alarm in self.feed.alarms.open() if alarm.active]


@pytest.fixture
def room(tmp_path):
    return Room(tmp_path / "workspace")
