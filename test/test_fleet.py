"""Many inputs at once: in this process, in several, and on a real Dask cluster."""

import csv
import os
import shutil
import signal
import threading
import time

import psutil
from distributed import Client, LocalCluster
from support.bags import detection_message, write_messages
from support.commands import attempt, mmmot, refusal, rows
from support.scenes import car

from mmmot_ros.messages.headers import SECOND


def boxes_bag(path, speed, frames=10):
    stamps = [SECOND + n * SECOND // 10 for n in range(frames)]
    return write_messages(
        path,
        [("/boxes", s, detection_message(s, "map", [car(speed * s / SECOND)])) for s in stamps],
    )


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def statuses(folder):
    return [row["status"] for row in summary(folder)]


def test_a_bad_bag_fails_alone_and_a_rerun_does_only_what_is_due(tmp_path):
    bags, out = [boxes_bag(tmp_path / name, n) for n, name in enumerate("abc")], tmp_path / "out"
    (bags[1] / "b.mcap").write_text("=ruined")
    assert "1 of 3 failed; the first: " in refusal("track", *bags, "--out", out)
    assert statuses(out) == ["tracked", "failed", "tracked"] and len(rows(out / "c")) == 10
    assert "not a readable bag" in summary(out)[1]["cause"]

    def rerun(*options):
        mmmot("track", *bags, *options, "--out", out)
        return statuses(out)

    shutil.rmtree(bags[1])
    boxes_bag(bags[1], 1)
    written = (out / "a/tracks.csv").stat().st_mtime_ns
    assert rerun() == ["skipped", "tracked", "skipped"]
    assert (out / "a/tracks.csv").stat().st_mtime_ns == written and summary(out)[0][
        "frames"
    ] == "10"
    (out / "a/tracks.csv").unlink()
    os.utime(bags[2] / "c.mcap")
    assert rerun() == ["tracked", "skipped", "tracked"]
    assert rerun("--set", "gate=9") == rerun("--offline") == ["tracked"] * 3


def test_a_summary_that_is_not_ours_is_kept(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    assert "no earlier summary" in refusal("track", "a", "b", "--out", tmp_path)


def test_jobs_share_out_a_data_sets_sequences(data, tmp_path, monkeypatch):
    monkeypatch.chdir(data / "kitti_tracking")
    inputs = "training", "--detections", "pointrcnn", "--poses", "poses", "--sequences", "0,12,17"
    mmmot("track", *inputs, "--out", tmp_path / "serial")
    mmmot("track", *inputs, "--jobs", 2, "--out", tmp_path / "jobs")
    assert [row["sequence"] for row in summary(tmp_path / "jobs")] == ["0000", "0012", "0017"]
    for file in (tmp_path / "serial").iterdir():
        assert (tmp_path / "jobs" / file.name).read_text() == file.read_text() != ""


def test_a_cluster_that_loses_a_worker_gives_a_serial_runs_results(recording, tmp_path):
    bags = [shutil.copytree(recording / "bag", tmp_path / name) for name in "abc"]
    mmmot("track", bags[0], "--set", "threads=1", "--out", tmp_path / "serial")
    out, options = tmp_path / "out", {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=None, **options) as cluster,
        Client(cluster) as client,
    ):
        victim = cluster.workers[0].pid
        ended, killed = threading.Event(), []

        def end_it_while_it_writes():
            while not (ended.is_set() or killed):
                if any(".unfinished" in file.path for file in psutil.Process(victim).open_files()):
                    killed.append(os.kill(victim, signal.SIGKILL))
                time.sleep(0.01)

        killer = threading.Thread(target=end_it_while_it_writes)
        killer.start()
        code, _, errors = attempt(
            "track", *bags, "--cluster", client.scheduler.address, "--out", out
        )
        ended.set()
        killer.join()
    assert (code, len(killed)) == (0, 1), errors
    assert statuses(out) == ["tracked"] * 3 and not list(out.rglob(".unfinished*"))
    assert all(rows(out / name) == rows(tmp_path / "serial") for name in "abc")
