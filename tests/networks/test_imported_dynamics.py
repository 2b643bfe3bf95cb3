"""What simulations on imported grids must get right, and the built-in grids never meet."""

from dataclasses import replace

import numpy as np
import pytest

from tsa_engine import Contingency, OperatingPoints, Study, assess, sample_points, simulate, solve_power_flow
from tsa_engine.assessment.grid_import import import_grid
from tsa_engine.simulation.stand_ins import TYPICAL

CLASSICAL = "1 'GENCLS' 1 5 2 /\n4 'GENCLS' 1 3 2 /\n"


def grid_of(network, dynamics):
    return import_grid(network.encode(), "case", dynamics.encode(), "case.dyr", name="own").grid


def typical(bus, *models):
    return "".join(f"{bus} '{model}' 1 {' '.join(map(str, TYPICAL[model]))} /\n" for model in models)


def test_angles_go_on_past_half_a_turn_along_a_chain_of_machines(raw):
    buses = range(1, 10)
    text = raw(
        bus=[f"{n},'',230,{3 if n == 1 else 2},1,1,1,1.0,{30 * (n - 1)}" for n in buses],
        load=["1,'1',1,1,1,200,0"],
        fixed=[],
        trafo=[],
        gen=[f"{n},'1',{100 * (n in (1, 9))},0,900,-900,1.0,0,1000,0,0.2" for n in buses],
        branch=[f"{n},{n + 1},'1',0,0.5" for n in buses[:-1]],
    )
    study = Study(grid_of(text, "".join(f"{n} 'GENCLS' 1 5 20 /\n" for n in buses)))
    run = simulate(study, Contingency(9))
    assert run.delta_deg[0] == pytest.approx(30 * np.arange(9), abs=1.5)
    assert run.outcome == "stable"


def test_a_fault_is_no_milder_on_a_small_system_base(raw):
    runs = []
    for base_mva in (100, 1):
        z = base_mva / 100
        text = raw(
            branch=[f"{ends},'1',{0.01 * z},{0.08 * z}" for ends in ("1,2", "1,3", "2,3")],
            trafo=["3,4,0,'1',1,2,1,0,0,2,'T',1", "0.002,0.06,100", "1.02", "1.0"],
        ).replace("0, 100.0,", f"0, {base_mva},")
        study = Study(grid_of(text, CLASSICAL))
        runs.append([simulate(study, Contingency(3, 2, 3, position=at)).vm_pu for at in (None, 0.5)])
    assert np.array(runs[1]) == pytest.approx(np.array(runs[0]), abs=1e-6)


def test_a_line_keeps_its_reactors_while_a_fault_is_on_it(raw):
    lines = [f"{ends},'1',0.01,0.08" for ends in ("1,2", "1,3", "2,3")]
    on_line = raw(branch=[*lines[:2], f"{lines[2]},0,0,0,0,0,-0.3,0,-0.2"], fixed=[])
    on_buses = raw(branch=lines, fixed=["2,'1',1,0,-30", "3,'1',1,0,-20"])
    fault = Contingency(2, 2, 3, position=0.5)
    first, second = (simulate(Study(grid_of(text, CLASSICAL)), fault) for text in (on_line, on_buses))
    before_clearing = first.time_s < first.cleared_at_s
    assert first.vm_pu[before_clearing] == pytest.approx(second.vm_pu[before_clearing], abs=1e-6)


def test_an_island_of_converters_alone_is_not_secure(raw):
    text = raw(load=["2,'1',1,1,1,115,0"], fixed=[], branch=["1,2,'1',0.01,0.08", "2,3,'1',0.01,0.08"])
    grid = grid_of(text, "1 'GENCLS' 1 5 2 /\n" + typical(4, "REGCA1", "REECB1"))
    row = assess(Study(grid, [Contingency(1, 1, 2)]), OperatingPoints.base(grid)).iloc[0]
    assert (row.verdict, row.reason) == ("insecure", "voltage")


def test_sampled_points_start_every_controller_within_its_limits(raw):
    grid = grid_of(
        raw(), typical(1, "GENROU") + typical(4, "GENROU") + "4 'SEXS' 1 0.1 10 100 0.05 1.7 2 /\n"
    )
    system = Study(grid).system

    def beyond(points):
        return system.start(points, solve_power_flow(grid, points)).beyond_limit.any(axis=1).mean()

    assert beyond(sample_points(replace(grid, dynamics=()), 100, 1)) > 0.3
    points = sample_points(grid, 100, 1)
    assert beyond(points) == 0
    assert np.median(points.load_p_mw.sum(axis=1)) < 0.9 * grid.loads.p_mw.sum()
