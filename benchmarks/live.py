"""What the benchmarks of the node share. Importing this keeps DDS on this machine."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile

from mmmot_ros.messages.definitions import typestore
from mmmot_ros.messages.topics import is_static
from mmmot_ros.nodes.messages import message_class

os.environ |= {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_DOMAIN_ID": str(90 + os.getpid() % 10),
    "FASTRTPS_DEFAULT_PROFILES_FILE": str(Path(__file__).parents[1] / "config/large_messages.xml"),
}


class Program(subprocess.Popen):
    """One of our nodes, with its log in a file."""

    def __init__(self, module: str, *parameters: str) -> None:
        code = f"import sys; from mmmot_ros.nodes.{module} import main; sys.exit(main())"
        settings = [part for parameter in parameters for part in ("-p", parameter)]
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        super().__init__([sys.executable, "-c", code, "--ros-args", *settings], stderr=self.log)

    def memory(self, kind: str = "VmRSS") -> float:
        """Return the resident megabytes, or with VmHWM their peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{kind}:\s*(\d+)", status)[0]) / 1024

    def finish(self) -> dict[str, int]:
        """Stop a tracker, and return its account of the frames."""
        self.send_signal(signal.SIGINT)
        code = self.wait()
        self.log.seek(0)
        log = self.log.read()
        if code or "Traceback" in log:
            sys.exit(f"the node failed with {code}:\n{log}")
        (line,) = re.findall(r"\d+ frames received.*", log)
        return {name: int(count) for count, name in re.findall(r"(\d+) ([a-z ]+)", line)}


def advertise(node: Any, topic: str, kind: str) -> Any:
    """Return a reliable publisher."""
    latched = DurabilityPolicy.TRANSIENT_LOCAL if is_static(topic) else DurabilityPolicy.VOLATILE
    return node.create_publisher(
        message_class(kind), topic, QoSProfile(depth=30, durability=latched)
    )


def serialised(message: Any) -> bytes:
    """Return a bag's message as it is published."""
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def spin(node: Any, seconds: float) -> None:
    """Take in messages for a time."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        rclpy.spin_once(node, timeout_sec=left)


def connect(node: Any, publisher: Any, tracker: Program) -> None:
    """Wait until the tracker listens."""
    while not publisher.get_subscription_count() and tracker.poll() is None:
        spin(node, 0.2)
    spin(node, 2.0)
