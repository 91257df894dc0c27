"""Machines that are set up unusually."""

import runpy

from mmmot_ros.arrays import compiled


def test_code_is_compiled_where_no_cache_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file where each folder would go, which stops even root
    (tmp_path / "own.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own.py"))
    assert compiled(runpy.run_path(str(tmp_path / "own.py"))["double"])(2) == 4
