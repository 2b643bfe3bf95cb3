from tsa_engine import sample_points
from tsa_engine.datasets.demo_days import demo_days


def test_an_imported_grids_demo_keeps_to_the_set_points_that_models_learn(valley):
    learned_pu = sample_points(valley.grid, 300, 0).unit_vm_pu
    demo_pu = demo_days(valley.grid, 0, 30)[1].unit_vm_pu
    assert ((demo_pu >= learned_pu.min(axis=0)) & (demo_pu <= learned_pu.max(axis=0))).all()
    assert (demo_pu.std(axis=0) > 0.001).all()
