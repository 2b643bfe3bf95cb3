import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine.datasets.labelled import LEAK, ROW_ID, TEXT, Roles, labelled_cases
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import read_table
from tsa_engine.learning.leaks import gives_label_away

INPUTS = ["angle", "speed", "noise"]


def read(frame, label="outcome", **roles):
    return labelled_cases(read_table(frame.to_csv(index=False).encode(), "cases.csv"), Roles(label, **roles))


def test_the_words_need_no_explaining_in_any_case(cases):
    found = read(cases.assign(outcome=cases.outcome.str.title()), "OUTCOME")
    assert found.unstable.tolist() == (cases.outcome == "unstable").tolist()
    assert list(found.features) == INPUTS


@pytest.mark.parametrize("values", [(0, 1), (1, 0), (1.0, -1.0), (False, True), ("stable", "lost")])
def test_other_labels_are_never_guessed(cases, values):
    unstable = (cases.outcome == "unstable").to_numpy()
    coded = cases.assign(outcome=np.where(unstable, values[1], values[0]))
    with pytest.raises(InputError, match="which value means unstable"):
        read(coded)
    assert (read(coded, unstable=str(values[1]).removesuffix(".0")).unstable == unstable).all()


@pytest.mark.parametrize(
    ("spoil", "roles", "message"),
    [
        (lambda f: f[f.outcome == "stable"], {}, 'holds only "stable"'),
        (lambda f: f[:30], {}, "too few rows"),
        (lambda f: f.assign(outcome=f.outcome.mask(f.index == 7, "unstabel")), {}, "third is in row 9"),
        (lambda f: f.assign(speed=f.speed.astype(str).mask(f.index == 3, "n/a")), {}, r'Row 5.*speed.*"n/a"'),
        (lambda f: f, {"unstable": "stable"}, "cannot be the one"),
        (lambda f: f, {"unstable": "1"}, 'never "1"'),
        (lambda f: f, {"label": "outcom"}, "Did you mean outcome"),
        (lambda f: f, {"keep": ["outcome"]}, "cannot be kept"),
        (lambda f: f.assign(day=f.index % 3), {"group": "day"}, "too few values of day"),
        (lambda f: f[["outcome"]].assign(name="x"), {}, "no column left"),
    ],
)
def test_a_table_that_cannot_be_learned_from_says_why(cases, spoil, roles, message):
    with pytest.raises(InputError, match=message):
        read(spoil(cases), **roles)


def test_leaks_ids_and_text_are_left_out_unless_kept(cases):
    unstable, rng = cases.outcome == "unstable", np.random.default_rng(1)
    frame = cases.assign(
        tsi=np.where(unstable, -1, 1) * rng.uniform(0.1, 1, 300),
        lost_at_s=np.where(unstable, rng.uniform(1, 5, 300), np.nan),
        final_deg=np.where(unstable, rng.choice([-900, 900], 300), rng.normal(0, 30, 300)),
        counter=np.arange(300),
        RunId=rng.choice(10**6, 300),
        Date=45_000 + rng.random(300),
        name=[f"Case {n}" for n in range(300)],
        p_mw=np.arange(300) + 500,
        breaker=rng.choice(["TRUE", "FALSE"], 300),
    )
    found = read(frame)
    leaks = dict.fromkeys(["tsi", "lost_at_s", "final_deg"], LEAK)
    assert found.suspect == leaks | {"counter": ROW_ID, "RunId": ROW_ID, "Date": ROW_ID, "name": TEXT}
    assert list(found.features) == [*INPUTS, "p_mw", "breaker"]
    kept = read(frame, keep=["tsi"], ignore=["noise"])
    assert list(kept.features) == ["angle", "speed", "tsi", "p_mw", "breaker"]
    assert f"Kept on purpose ({LEAK}): tsi." in kept.notes


@given(st.integers(0, 1000))
def test_a_strong_honest_feature_is_no_leak(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=3000)
    assert not gives_label_away(values, values + rng.normal(0, 0.03, 3000) > 0)  # right 99% of the time
    assert gives_label_away(values, values > rng.uniform(-1, 1))


def test_operating_point_groups_rows_and_is_never_an_input(cases):
    frame = cases.assign(operating_point=cases.index // 3, day=cases.index // 2)
    assert len(set(read(frame).groups)) == 100
    by_day = read(frame, group="day")
    assert (len(set(by_day.groups)), list(by_day.features)) == (150, INPUTS)


def test_copies_of_a_row_stay_together(cases):
    groups = read(pd.concat([cases, cases])).groups
    assert (groups[:300] == groups[300:]).all()


def test_blanks_are_reported_and_are_not_zero(cases):
    cases.loc[0, "outcome"], cases.loc[1, "speed"] = "", np.nan
    found = read(cases)
    assert (len(found.features), np.isnan(found.features.speed[1])) == (299, True)
    assert found.notes == ["Rows left out for a blank label: 1.", "Blank cells read as missing values: 1."]


def test_the_uci_table_has_one_leak(shared):
    found = labelled_cases(read_table(shared / "outside/labelled/uci_grid_stability.csv"), Roles("stabf"))
    assert (found.suspect, found.features.shape) == ({"stab": LEAK}, (10_000, 12))
