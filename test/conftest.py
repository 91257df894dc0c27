import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# DDS stays on this machine, in a domain of its own. Wrong field types raise instead of sending 0.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(40 + os.getpid() % 50)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(
    Path(__file__).parents[1] / "config/large_messages.xml"
)
os.environ.pop("ROS_STATIC_PEERS", None)
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_addoption(parser):
    parser.addoption("--require-data", action="store_true", help="fail where real data is missing")


@pytest.fixture(scope="session")
def data(request):
    """The folder of real data."""
    folder = Path(os.environ.get("MMMOT_DATA", ""))
    if not (folder / "recordings").is_dir():
        stop = pytest.fail if request.config.getoption("--require-data") else pytest.skip
        stop("set MMMOT_DATA to the folder of real data (docs/benchmarks.md)")
    return folder


@pytest.fixture(scope="session")
def drive():
    """Twelve simulated frames with their labels."""
    import numpy as np

    from mmmot_ros.simulation.drive import simulate_drive

    return list(simulate_drive(np.random.default_rng(11), 12))


@pytest.fixture(scope="session")
def recording(tmp_path_factory, drive):
    """That drive as a folder with a bag and a labels.csv."""
    from mmmot_ros.simulation.drive import record_drive

    folder = tmp_path_factory.mktemp("recording")
    record_drive(folder, drive)
    return folder


@pytest.fixture(scope="session")
def loaded_pipeline():
    from mmmot_ros import Config, Pipeline

    return Pipeline(Config(device="cpu"))


@pytest.fixture
def pipeline(loaded_pipeline):
    loaded_pipeline.restart()
    return loaded_pipeline


@pytest.fixture(scope="session")
def street(data):
    """The first second of a real drive, as (topic, time, message)."""
    from support.bags import read_messages

    return read_messages(data / "recordings/kitti_0001/bag", seconds=1.0)


@pytest.fixture(scope="session")
def clean(loaded_pipeline, street, tmp_path_factory):
    """What tracking makes of it."""
    from support.faults import track

    return track(loaded_pipeline, tmp_path_factory.mktemp("clean") / "bag", street)


@pytest.fixture
def tracked(loaded_pipeline, tmp_path):
    """A function that tracks messages through a bag."""
    from support.faults import track

    def run(records, **settings):
        try:
            return track(loaded_pipeline, tmp_path / "changed", records, **settings)
        finally:
            shutil.rmtree(tmp_path / "changed")

    return run


@pytest.fixture
def peer():
    """A node in the test's process, to talk to ours."""
    rclpy = pytest.importorskip("rclpy", reason="needs ROS 2, which `make test` sets up")
    from support.ros import Peer

    rclpy.init()
    peer = Peer(rclpy.create_node("peer"))
    yield peer
    for process in peer.processes:
        process.popen.kill()
        process.wait()
    peer.node.destroy_node()
    rclpy.shutdown()
