"""Our nodes as processes of their own, and a node in the test's process to talk to them."""

import signal
import subprocess
import sys
import threading
import time

from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from mmmot_ros.messages.definitions import typestore
from mmmot_ros.nodes.messages import message_class

PATIENCE = 180  # s; only a failing test waits this long


class Process:
    def __init__(self, module, **parameters):
        code = f"import sys; from mmmot_ros.nodes.{module} import main; sys.exit(main())"
        settings = [
            part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")
        ]
        self.popen = subprocess.Popen(
            [sys.executable, "-c", code, "--ros-args", *settings],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._lines = []
        self._reader = threading.Thread(
            target=lambda: [self._lines.append(line) for line in self.popen.stdout]
        )
        self._reader.start()

    @property
    def log(self):
        return "".join(self._lines)

    def wait(self):
        code = self.popen.wait(PATIENCE)
        self._reader.join()
        return code

    def interrupt(self):
        self.popen.send_signal(signal.SIGINT)
        return self.wait()


class Peer:
    """Publishes bag messages and collects what the tracker answers."""

    def __init__(self, node):
        self.node, self.processes, self._publishers = node, [], {}
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def start(self, module, **parameters):
        self.processes.append(Process(module, **parameters))
        return self.processes[-1]

    def listen(self, topic, kind):
        received = []
        self.node.create_subscription(message_class(kind), topic, received.append, 500)
        self.until(lambda: self.node.count_publishers(topic))
        return received

    def advertise(self, records, reliable=True):
        for topic, kind in {topic: message.__msgtype__ for topic, _, message in records}.items():
            qos = QoSProfile(depth=100)
            if topic == "/tf_static":
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            elif not reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            self._publishers[topic] = self.node.create_publisher(message_class(kind), topic, qos)
        self.until(lambda: all(p.get_subscription_count() for p in self._publishers.values()))
        self.idle(1.0)  # discovery completes on each side separately

    def publish(self, records):
        for topic, _, message in records:
            self._publishers[topic].publish(
                bytes(typestore().serialize_cdr(message, message.__msgtype__))
            )

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            alive = self.processes[0].popen.poll() is None
            assert alive and time.monotonic() < deadline, "".join(p.log for p in self.processes)
            self._executor.spin_once(timeout_sec=0.02)
