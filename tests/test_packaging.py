"""The wheel works away from the checkout, and declares what it imports."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("tsa_engine", "pages", "components", "assets")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def source_files():
    paths = [ROOT / "app.py", *(path for name in PACKAGES for path in (ROOT / name).rglob("*"))]
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def names(requirements):
    return {re.match(r"[\w.-]+", line)[0].lower().replace("_", "-") for line in requirements if line.strip()}


def test_every_imported_library_is_declared_and_every_declared_one_is_imported():
    modules = set()
    for path in source_files():
        for node in ast.walk(ast.parse(path.read_text("utf-8") if path.suffix == ".py" else "")):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    providers |= {"xgboost": ["xgboost", "xgboost-cpu"], "distributed": ["dask"]}  # by platform; by its extra
    imported = {
        m: names(providers.get(m, [m])) for m in modules - {"app", *PACKAGES, *sys.stdlib_module_names}
    }
    declared = names((ROOT / "requirements.txt").read_text().splitlines())
    declared |= names(PROJECT["optional-dependencies"]["cluster"])

    assert {module for module, found in imported.items() if not found & declared} == set()
    assert declared - set().union(*imported.values()) <= {"plotly"}  # Dash serves its plotly.js


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that a freshly built wheel was unpacked into."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for path in [*source_files(), *(ROOT / n for n in ("pyproject.toml", "requirements.txt", "README.md"))]:
        (copy := source / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    (wheel,) = (source / "dist").iterdir()
    zipfile.ZipFile(wheel).extractall(site)
    # Machine code is reused, as compiling it would take longer than all the rest.
    for kernel in ROOT.glob("tsa_engine/**/__pycache__/*.nb*"):
        (copy := site / kernel.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        shutil.copy(kernel, copy)
    return site


def start(installed, folder, program, *arguments):
    module, function = PROJECT["scripts"][program].split(":")
    is_installed = f"m.__file__.startswith({str(installed)!r})"
    script = f"import sys, {module} as m; assert {is_installed}; sys.exit(m.{function}())"
    variables = {"PYTHONPATH": str(installed), "TSA_WORKSPACE": str(folder / "workspace"), "TSA_PREPARE": "0"}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.Popen(
        command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )


def test_the_wheel_holds_every_file(installed):
    assert [path for path in source_files() if not (installed / path.relative_to(ROOT)).exists()] == []


def test_the_installed_command_assesses(installed, tmp_path):
    (tmp_path / "plan.csv").write_text("scenario,load_scale\nlight,0.8\n")
    with start(installed, tmp_path, "tsa", "assess", "plan.csv", "--grid", "ieee9") as command:
        assert command.communicate()[0].splitlines()[1].startswith("light,secure,")


def test_the_installed_dashboard_serves_its_assets_and_pages(installed, tmp_path):
    def get(path, body=None):
        request = Request(
            address + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return response.read().decode(errors="replace")

    def page(path):
        outputs = [
            dict(zip(("id", "property"), o.split("."), strict=True))
            for o in route["output"][2:-2].split("...")
        ]
        inputs = [given | {"value": f"{address}{path}?grid=ieee9"} for given in route["inputs"]]
        call = {"output": route["output"], "outputs": outputs, "inputs": inputs, "state": route["state"]}
        return get("/_dash-update-component", call | {"changedPropIds": []})

    with start(installed, tmp_path, "swingwatch", "--port", "0") as server:
        try:
            address = server.stdout.readline().split()[-1].rstrip("/")
            linked = re.findall(r'(?:src|href)="(/[^"]+)"', get("/"))
            assert all(map(get, linked))
            served = {Path(link.partition("?")[0]).name for link in linked}
            assert {path.name for path in (ROOT / "assets").glob("*.[cj]s*")} <= served

            route = next(
                c for c in json.loads(get("/_dash-dependencies")) if "..page.children." in c["output"]
            )
            navigation = json.dumps(json.loads(page("/"))["response"]["nav"])
            paths = re.findall(r'"href": "(/[^"?]*)', navigation)
            assert len(paths) >= 8
            assert [path for path in paths if '"sw-page"' not in page(path)] == []
        finally:
            server.terminate()
