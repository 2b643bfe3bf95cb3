import pytest

from tsa_engine.assessment.base_case import solve_base_case
from tsa_engine.formats.networks import read_network

ORDER = "bus load fixed gen branch switch trafo area dc vsc table mtdc sections zone transfer owner facts"


def write_raw(version=33, more=None, **sections):
    """A four-bus case. `sections` replaces the lines of a section, and `more` adds to them."""
    rates = "300,0,0" + ",0" * 9 * (version >= 34)
    name, nreg = "'A LINE'," * (version >= 34), "0," * (version >= 35)
    lines = {
        "bus": [
            f"{number},'{label}',{kv},{kind},"
            + (f"0,{20 * (number == 3)},1,1,1.0,0.0,1" if version == 30 else "1,1,1,1.0,0.0")
            for number, label, kv, kind in (
                (1, "A, B/C", 230, 3),
                (2, "O'HARE", 230, 1),
                (3, "", 230, 1),
                (4, "G", 20, 2),
            )
        ],
        "load": ["2,'1',1,1,1,150,40,0,0,0,0", "3,'1',1,1,1,100,30", "3,'2',0,1,1,999,999"],
        "fixed": ["3,'1',1,0,20"],
        "gen": [
            f"1,'1',130,0,300,-300,1.02,0,{nreg}400,0,0.3,0,0,1,1,100,350,0",
            f"4,'1',120,0,90,-90,1.03,0,{nreg}200,0,0.25,0,0,1,1,100,180,0",
        ],
        "branch": [
            f"{ends},0.01,0.08,0.1,{name}{rates},0,0,0,0,1" for ends in ("1,2,'1'", "1,-3,'1'", "2,3,'1'")
        ],
        "trafo": ["3,4,0,'1',1,1,1,0,0,2,'T',1", "0.002,0.06,100", f"1.02,0,0,{rates}", "1.0,0"],
    } | sections
    order = [*ORDER.split(), "switched", "gne", "motor", "substation"]
    if version == 30:
        order.insert(order.index("table"), order.pop(order.index("switched")))
    since = {"fixed": 31, "switch": 34, "gne": 32, "motor": 33, "substation": 34}
    text = [f"0, 100.0, {version}, 0, 1, 50.0 / header", "Four buses", ""]
    text += ["GENERAL, THRSHZ=0.0001", "0 / END OF SYSTEM-WIDE DATA", "@! I,'NAME'"] * (version >= 34)
    for section in order:
        if version >= since.get(section, 30):
            text += [*lines.get(section, []), *(more or {}).get(section, []), f"0 / end of {section}"]
    return "\n".join([*text, "Q", ""])


def solve_text(text):
    return solve_base_case(read_network(text.encode(), "case", "case"), "case")


@pytest.fixture(scope="session")
def raw():
    return write_raw


@pytest.fixture(scope="session")
def solved():
    """From the text of a network file to its `BaseCase`."""
    return solve_text


@pytest.fixture(scope="session")
def matpower():
    """The case of `raw`."""
    return """function mpc = four
% It's a comment; [ with marks
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [
 1 3 0 0 0 0 1 1 0 230 1 1.1 0.9;
 2 1 150 40 0 0 1 1 0 230 1 1.1 0.9  % no semicolon
 3, 1, 100, 30, 0, 20, 1, 1, 0, ...
    230, 1, 1.1, 0.9;
 4 2 0 0 0 0 1 1 0 20 1 1.1 0.9;
];
mpc.gen = [1 130 0 Inf -Inf 1.02 400 1 350 0; 4 120 0 90 -90 1.03 200 1 180 0];
%{
mpc.baseMVA = 1;
%}
mpc.branch = [
 1 2 0.01 0.08 0.1 300 0 0 0 0 1;
 1 3 0.01 8e-2 1/10 300 0 0 0 0 1;
 2 3 0.01 0.08 0.1 300 0 0 0 0 1;
 3 4 0.002 0.06 0 300 0 0 1.02 0 1;
];
mpc.bus_name = {'A; 100%'; 'O''HARE'; 'C'; 'G'};
"""
