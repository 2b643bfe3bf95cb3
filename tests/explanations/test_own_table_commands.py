import io
import re

import numpy as np
import pandas as pd
import pytest

from tsa_engine.cli import main
from tsa_engine.training import own_table


@pytest.fixture
def tsa(tmp_path, monkeypatch, capsys):
    """Runs a command on a table, and gives its exit code, its table and its messages."""
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path / "workspace"))
    monkeypatch.setattr(own_table, "_COARSE_TREES", 30)

    def run(line, frame):
        frame.to_csv(tmp_path / "cases.csv", index=False)
        code = main([str(tmp_path / "cases.csv") if word == "FILE" else word for word in line.split()])
        out, err = capsys.readouterr()
        return code, pd.read_csv(io.StringIO(out), keep_default_na=False) if out else None, err

    return run


TRAIN = "train two-stage --data FILE --label outcome"


def test_train_then_predict_reordered_and_damaged_rows(tsa, cases):
    code, scores, said = tsa(
        TRAIN, cases.assign(id=cases.index, margin=1 - 2 * (cases.outcome == "unstable"))
    )
    assert (code, scores.cases[0]) == (0, pytest.approx(60, abs=2))
    assert scores.accuracy[0] > 0.85
    assert "gives the label away alone): margin" in said

    _, plain, said = tsa("predict two-stage FILE", cases)
    assert "on cases.csv" in said
    assert ((plain.p_unstable > 0.5) == (cases.outcome == "unstable")).mean() > 0.9
    _, reordered, _ = tsa(
        "predict two-stage FILE", cases[["noise", "speed", "angle"]].rename(columns=str.upper)
    )
    assert reordered.equals(plain)

    damaged = cases.astype(object).assign(id=cases.index + 1000)
    damaged.loc[0, "angle"], damaged.loc[1, "angle"], damaged.loc[2, "speed"] = "oops", np.nan, 1e40
    _, judged, _ = tsa("predict two-stage FILE", damaged)
    assert judged.verdict[:3].tolist() == ["uncertain"] * 3
    for message, words in zip(judged.message, ('"oops"', "angle is blank", "speed lies far"), strict=False):
        assert words in message
    assert judged.verdict[3:].equals(plain.verdict[3:])
    assert judged.id[0] == 1000

    code, _, said = tsa("predict two-stage FILE", cases.drop(columns="speed"))
    assert (code, "lacks 1 of the model's 3 columns: speed" in said) == (2, True)


def test_the_files_columns_choose_the_model(tsa, cases):
    other = cases.rename(columns={"angle": "a", "speed": "b"})
    first, second, third = (re.search(r"model (\w+):", tsa(TRAIN, f)[2])[1] for f in (cases, other, cases))
    assert second in tsa("predict two-stage FILE", other)[2]
    assert third in tsa("predict two-stage FILE", cases)[2]
    assert first in tsa(f"predict two-stage FILE --model {first}", cases)[2]
    assert "not two-stage-light" in tsa(f"predict two-stage-light FILE --model {first}", cases)[2]


def test_the_light_model_needs_only_its_own_columns(tsa, cases):
    wide = cases.join(pd.DataFrame(np.random.default_rng(2).normal(size=(300, 40))).add_prefix("x"))
    assert "30 inputs" in tsa("train two-stage-light --data FILE --label outcome", wide)[2]
    assert len(tsa("predict two-stage-light FILE", wide)[1]) == 300


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train two-stage --data FILE", "needs --label"),
        ("train two-stage --label outcome", "--data FILE"),
        ("train margin --data FILE --label outcome", "cannot learn from a table"),
        ("predict two-stage FILE --model nothing", "no model version"),
    ],
)
def test_misuse_is_refused(tsa, cases, line, message):
    code, _, said = tsa(line, cases)
    assert (code, message in said) == (2, True)
