"""The package as users get it: built, installed elsewhere, and run away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mmmot_ros.files import SHIPPED

ROOT = Path(__file__).parents[1]
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
OFFLINE = "--no-index", "--no-deps", "--no-build-isolation"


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


def test_a_wheel_runs_the_demo_and_tracks_its_bag(source, tmp_path):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
    site = tmp_path / "site"
    run(*PIP, "install", *OFFLINE, "--target", site, *tmp_path.glob("*.whl"))
    own = {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    away = {"cwd": tmp_path, "env": os.environ | own}
    where = run(sys.executable, "-c", "import mmmot_ros; print(mmmot_ros.__file__)", **away)
    assert where.startswith(str(site))
    run(site / "bin/mmmot", "demo", "--frames", 5, **away)
    run(site / "bin/mmmot", "track", "out/demo/bag", "--out", "again", **away)
    (scores,) = json.loads((tmp_path / "out/demo/scores.json").read_text()).values()
    assert scores["vehicle"]["HOTA"] > 50
    tables = [(tmp_path / name / "tracks.csv").read_text() for name in ("out/demo", "again")]
    assert tables[0] == tables[1]


def test_a_git_url_installs_every_module_and_model(source, tmp_path):
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "test"]):
        run("git", *command, cwd=source)
    run(*PIP, "install", *OFFLINE, "--target", tmp_path, f"git+{source.as_uri()}")
    assert files_in(tmp_path / "mmmot_ros") == files_in(SHIPPED.parent)
