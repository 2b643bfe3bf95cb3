"""Imports run one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ENGINE = [
    "cli",
    "workspace",
    "assessment",
    "training",
    "datasets",
    "learning",
    "simulation",
    "formats",
    "grid",
]
LAYERS = ["app", "pages", "components", *(f"tsa_engine.{name}" for name in ENGINE)]
ALLOWED = {("tsa_engine/grid/builtin.py", "tsa_engine.formats")}


def imports_of(layer):
    """Each (file, imported module) of a layer, late imports included."""
    for path in ROOT.joinpath(*layer.split(".")).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.relative_to(ROOT).as_posix(), prefix + alias.name) for alias in node.names)


def breaches(layer, forbidden):
    found = {
        (path, name)
        for path, module in imports_of(layer)
        for name in forbidden
        if f"{module}.".startswith(f"{name}.")
    }
    return sorted(found - ALLOWED)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_no_layer_imports_one_above_it(layer):
    assert breaches(layer, LAYERS[: LAYERS.index(layer)]) == []


def test_the_engine_never_imports_the_web_layer():
    assert (
        breaches("tsa_engine", ["dash", "flask", "plotly", "dash_bootstrap_components", "dash_ag_grid"]) == []
    )


def test_estimators_know_nothing_of_grids():
    assert breaches("tsa_engine.learning", LAYERS[LAYERS.index("tsa_engine.simulation") :]) == []


def test_the_server_loads_the_engine_before_numpy():
    """Or the engine's settings for idle threads would come too late."""
    check = "import sys, app; assert 'tsa_engine' in sys.modules and 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
