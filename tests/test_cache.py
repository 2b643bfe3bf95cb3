"""Damage to what is kept only for speed changes no result."""

import importlib.util
import sys

import pytest

from tsa_engine import kernel_cache
from tsa_engine.grid import builtin

SOURCE = "from tsa_engine.compiled import kernel\n@kernel\ndef scaled(x):\n    return x * 1234.5\n"


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Each call gives the kernel as a new process would find it."""
    (path := tmp_path / "cached_kernel.py").write_text(SOURCE)

    def load():
        spec = importlib.util.spec_from_file_location(path.stem, path)
        monkeypatch.setitem(sys.modules, path.stem, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.scaled

    return load


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: data[:-30] + b"x" + data[-29:]])
def test_damaged_machine_code_is_compiled_again(fresh_kernel, tmp_path, suffix, damage):
    fresh_kernel()(2.0)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))

    for hits in (0, 1):
        scaled = fresh_kernel()
        assert (scaled(2.0), len(scaled.stats.cache_hits)) == (2469.0, hits)


def test_a_kernel_runs_on_a_full_disk(fresh_kernel, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(kernel_cache, "write_sealed", refuse)
    assert fresh_kernel()(2.0) == 2469.0


def test_a_changed_digit_in_a_converted_grid_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_CACHE", str(tmp_path))
    builtin._built_in.__wrapped__("ieee9")
    (path,) = tmp_path.glob("*.json")
    path.write_text(path.read_text().replace("125.0", "105.0"))
    assert builtin._built_in.__wrapped__("ieee9").loads.p_mw.tolist() == [125, 90, 100]
