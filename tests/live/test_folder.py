import os

import pandas as pd
import pytest

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import table_bytes
from tsa_engine.workspace.live.folder import PATIENCE_S, FolderWatch

HEADER = "time,load_scale,gen_2_p_mw\n"


class Exports:
    def __init__(self, room, folder):
        self.room, self.folder = room, folder
        folder.mkdir(parents=True)
        room.feed.configure(folder=str(folder))
        self.restart()

    def restart(self):
        self.watch = FolderWatch(self.room.feed)

    def write(self, name, content, offset_s=0):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(self.folder / name, ns=(self.room.now_ns + offset_s * 10**9,) * 2)
        self.look()

    def look(self, after_s=0):
        self.room.wait(after_s)
        for _ in range(2):
            self.watch.look(self.room.feed)
        self.room.work()

    def row(self, output_mw, offset_s=0):
        return f"{self.room.stamp(offset_s)},1,{output_mw}\n"

    @property
    def outputs_mw(self):
        batch = self.room.feed.history.batch("own")
        return batch.points(0, batch.size).unit_p_mw[:, 1].tolist() if batch else []


@pytest.fixture
def exports(room):
    return Exports(room, room.workspace.folder / "feeds" / "exports")


def test_a_file_cut_at_any_byte_gives_no_section_and_the_finished_one_does(room, exports):
    whole = HEADER + exports.row(185)
    for cut in range(len(whole)):
        exports.write("a.csv", whole[:cut])
        assert (exports.outputs_mw, room.verdict) == ([], None), cut
    exports.write("a.csv", whole)
    assert (exports.outputs_mw, room.verdict, room.standing) == ([185], "insecure", ["insecure"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "{},1,18", "no line break"),
        (HEADER + "{},1\n", "blank"),
        ("time,load_scale\n{},1\n", "missing: gen_2_p_mw"),
        ("load_scale,gen_2_p_mw\n1,140\n", "column called time"),
        ("", "b.csv"),
        ("PK\x03\x04 cut", "b.csv"),
    ],
)
def test_a_file_that_stays_bad_is_invalid_once_even_across_a_restart(room, exports, content, cause):
    exports.write("a.csv", HEADER + exports.row(140, -1))
    exports.write("b.csv", content.format(room.stamp()))
    assert room.verdict == "secure"
    exports.look(PATIENCE_S)
    assert room.verdict == "invalid" and cause in room.feed.reading().result["message"]
    exports.write("c.csv", HEADER + exports.row(141))
    exports.restart()
    exports.look()
    exports.look(PATIENCE_S)
    assert (room.verdict, exports.outputs_mw, len(room.feed.unread(9))) == ("secure", [140, 141], 1)


def test_a_last_line_needs_no_break_where_nothing_can_be_lost(room, exports):
    exports.write("a.csv", f"time,gen_2_p_mw,line_4_5_in_service\n{room.stamp(-1)},140,1")
    room.feed.configure(whole_files=True)
    exports.write("b.csv", f"time,line_4_5_in_service,gen_2_p_mw\n{room.stamp()},1,141")
    assert exports.outputs_mw == [140, 141]


def test_repeated_late_growing_and_foreign_files(room, exports):
    exports.write("a.csv", HEADER + exports.row(185, -2))
    exports.write("copy.csv", (HEADER + exports.row(185, -2)).encode("utf-16"))
    exports.write("late.xlsx", table_bytes(pd.DataFrame([room.section("secure", -30)]), ".xlsx"))
    for name in ("b.csv.tmp", ".b.csv", "~$late.xlsx", "readme.md"):
        exports.write(name, "unfinished")
    exports.write("old.csv", "broken last week", -600)
    exports.look(PATIENCE_S)
    assert (room.verdict, exports.outputs_mw, room.standing) == ("insecure", [185, 140], ["insecure"])
    exports.write("a.csv", HEADER + exports.row(185, -2 - PATIENCE_S) + exports.row(160))
    assert (room.verdict, exports.outputs_mw) == ("marginal", [185, 140, 160])


def test_a_vanished_folder_is_named_in_the_alarm(room, exports):
    exports.write("a.csv", HEADER + exports.row(140))
    exports.folder.rename(exports.folder.with_name("gone"))
    exports.look(61)
    assert "cannot be read" in room.feed.alarms.open()[0].message


def test_no_file_outside_the_feeds_root_is_read(room, exports, tmp_path_factory, monkeypatch):
    private = tmp_path_factory.mktemp("private")
    (private / "keys.txt").write_text("hunter2,swordfish\n1,2\n")
    (exports.folder / "link.csv").symlink_to(private / "keys.txt")
    (exports.folder / "door").symlink_to(private)
    exports.look()
    exports.look(PATIENCE_S)
    assert "hunter2" not in room.feed.unread(9)[0]["problem"]
    for folder in (private, private / "absent", exports.folder / "door", exports.folder / ".." / ".." / ".."):
        with pytest.raises(InputError, match="TSA_FEED_ROOT"):
            room.feed.configure(folder=str(folder))
    monkeypatch.setenv("TSA_FEED_ROOT", str(private))
    assert room.feed.configure(folder=str(private)).folder == str(private)
