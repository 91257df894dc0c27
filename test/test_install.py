"""The package as users get it: built, installed elsewhere, and run away from the checkout."""

import hashlib
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mmmot_ros.arrays import compiled
from mmmot_ros.files import SHIPPED

ROOT = Path(__file__).parents[1]
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
OFFLINE = "--no-index", "--no-deps", "--no-build-isolation"
UNFINISHED = shutil.ignore_patterns("*.tmp.*")  # which another test is writing


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_in(folder):
    return {
        file.relative_to(folder) for file in folder.rglob("*.*") if "__pycache__" not in file.parts
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in ("mmmot_ros", "config", "launch", "resource"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "package.xml", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(source, scratch):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", scratch, source)
    return next(scratch.glob("*.whl"))


def git_url(source):
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "test"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


def installed(package, site):
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package)
    return {file: (site / "mmmot_ros" / file).read_bytes() for file in files_in(site / "mmmot_ros")}


def share_compiled_code(site, cache):
    """Copy the checkout's code to where Numba looks for an installation's. It saves minutes."""
    ours = Path(compiled(share_compiled_code).stats.cache_path).parent
    for file in ROOT.glob("mmmot_ros/**/*.py"):  # Numba may compare their times
        shutil.copystat(file, site / file.relative_to(ROOT))
    for package in ROOT.glob("mmmot_ros/**/__init__.py"):
        old, new = (
            f"{folder.name}_{hashlib.sha1(bytes(folder)).hexdigest()}"
            for folder in (package.parent, site / package.parent.relative_to(ROOT))
        )
        if (ours / old).exists():
            shutil.copytree(ours / old, cache / "mmmot_ros" / ours.name / new, ignore=UNFINISHED)


def test_an_installed_package_runs_the_demo_and_tracks_its_bag(source, tmp_path):
    site, cache = tmp_path / "site", tmp_path / "compiled"
    files = installed(wheel(source, tmp_path), site)
    assert files.keys() == files_in(SHIPPED.parent)
    assert installed(git_url(source), tmp_path / "from_git") == files
    share_compiled_code(site, cache)
    own = {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(cache), "HF_HUB_OFFLINE": "1"}
    away = {"cwd": tmp_path, "env": os.environ | own}
    where = run(sys.executable, "-c", "import mmmot_ros; print(mmmot_ros.__file__)", **away)
    assert where.startswith(str(site))
    run(site / "bin/mmmot", "demo", "--frames", 5, **away)
    run(site / "bin/mmmot", "track", "out/demo/bag", "--out", "again", **away)
    (scores,) = json.loads((tmp_path / "out/demo/scores.json").read_text()).values()
    assert scores["vehicle"]["HOTA"] > 50
    tables = [(tmp_path / name / "tracks.csv").read_text() for name in ("out/demo", "again")]
    assert tables[0] == tables[1]


def test_code_is_compiled_where_no_cache_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file where each folder would go, which stops even root
    (tmp_path / "own.py").write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own.py"))
    assert compiled(runpy.run_path(str(tmp_path / "own.py"))["double"])(2) == 4
