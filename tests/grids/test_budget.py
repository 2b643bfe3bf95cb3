from itertools import count

import numpy as np
import pytest

from tsa_engine.errors import InputError
from tsa_engine.training import Effort, check_outcomes, stability_map, two_stage
from tsa_engine.training.pace import Pace
from tsa_engine.workspace import planning, preparation


@pytest.fixture(autouse=True)
def slow_grid(monkeypatch):
    monkeypatch.setattr(planning, "pace_of", lambda _study: Pace(fault_s=0.01, point_s=0.001))


@pytest.fixture
def only_the_map(monkeypatch):
    monkeypatch.setattr(preparation, "PREPARED", ("stability-map",))


@pytest.mark.parametrize("size", ["quick", "full"])
@pytest.mark.parametrize("budget_s", [6, 60, 300, 900, 3000, 1_000_000])
def test_a_plan_fits_its_budget_and_explains_what_it_skips(workspace, valley, size, budget_s):
    steps = {step.name: step for step in preparation.plan(workspace, valley, size, budget_s)}
    assert len(steps) == 9
    assert sum(step.seconds for step in steps.values()) <= budget_s
    assert all(bool(step.effort) != bool(step.reason) for step in steps.values())
    assert steps["two-stage"].effort or not steps["two-stage-light"].effort
    if budget_s == 1_000_000:
        assert {step.effort for step in steps.values()} == {Effort(size)}


def test_a_shrunken_model_says_so_and_grows_with_a_larger_budget(workspace, valley, only_the_map):
    assert preparation.prepare(workspace, valley, budget_s=6).keys() == {"stability-map", "demo-history"}
    assert preparation.is_prepared(workspace, valley)
    assert "budget" in preparation.skipped(workspace, valley)["stability-map"]

    assert preparation.prepare(workspace, valley, budget_s=400) == {}
    version = workspace.models.current("stability-map", valley.fingerprint)
    assert version.data.startswith("400 points")
    assert "20% of quick" in version.data
    assert preparation.plan(workspace, valley)[0].effort == Effort("quick")


def test_work_stops_when_the_time_is_up(workspace, valley, only_the_map, monkeypatch):
    def endless(request):
        for _ in count():
            request.progress(1, 2, "Working")

    monkeypatch.setattr(stability_map, "train", endless)
    monkeypatch.setattr(preparation, "monotonic", count(step=100).__next__)
    assert "ran out" in preparation.prepare(workspace, valley, budget_s=1000)["stability-map"]


def test_a_model_whose_parent_failed_is_skipped_and_the_rest_go_on(workspace, valley, monkeypatch):
    monkeypatch.setattr(preparation, "PREPARED", ("two-stage", "stability-map", "two-stage-light"))
    monkeypatch.setattr(two_stage, "train", lambda _request: check_outcomes(np.zeros(5000, bool)))
    monkeypatch.setattr(stability_map, "train", two_stage.train)
    monkeypatch.setattr(preparation, "demo_days", lambda _effort: 1)
    reasons = preparation.prepare(workspace, valley, budget_s=3000)
    assert "too few" in reasons["two-stage"]
    assert "Two-stage CatBoost model, which was skipped" in reasons["two-stage-light"]
    assert "demo-history" not in reasons


def test_a_grid_beyond_a_method_is_skipped_with_no_budget_too(workspace, valley, monkeypatch):
    monkeypatch.setattr(two_stage, "MOST_CHANNELS", 10)
    reasons = {step.name: step.reason for step in preparation.plan(workspace, valley) if not step.effort}
    assert reasons.keys() == {"two-stage", "two-stage-light"}


def test_no_long_training_starts_unasked(workspace, valley):
    with pytest.raises(InputError, match="tsa prepare --budget"):
        preparation.check_brief(workspace, valley, "tri-ssae")


@pytest.mark.parametrize("outcome", [True, False])
def test_one_outcome_alone_is_not_learned(outcome):
    with pytest.raises(InputError, match=f"are {'stable' if outcome else 'unstable'}"):
        check_outcomes(np.full(5000, outcome))
