"""Our nodes as processes of their own, and a node in the test's process to talk to them."""

import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict, namedtuple

from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from mmmot_ros.messages.definitions import typestore
from mmmot_ros.nodes.messages import message_class

PATIENCE = 180  # s; only a failing test waits this long
Status = namedtuple("Status", "level text values")


class Process:
    def __init__(self, module, before="", **parameters):
        code = f"import sys\n{before}\nfrom mmmot_ros.nodes.{module} import main; sys.exit(main())"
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
        if module != "player":  # a busy machine must not count as a silent sensor
            parameters.setdefault("input_timeout", PATIENCE)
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

    def call(self, service, kind, **fields):
        client = self.node.create_client(message_class(kind), service)
        self.until(client.service_is_ready)
        self.idle(0.2)  # or the answer may not find its way back
        answer = client.call_async(message_class(kind).Request(**fields))
        self.until(answer.done)
        return answer.result()

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(
            "/mmmot/set_parameters", "rcl_interfaces/srv/SetParameters", parameters=parameters
        ).results[0]

    def change_state(self, label):
        transition = message_class("lifecycle_msgs/msg/Transition")
        transition = transition(id=getattr(transition, f"TRANSITION_{label.upper()}"))
        return self.call(
            "/mmmot/change_state", "lifecycle_msgs/srv/ChangeState", transition=transition
        ).success

    def diagnostics(self):
        """Return a dictionary that follows the latest status of each subject."""
        latest = defaultdict(lambda: Status(None, "", {}))

        def note(message):
            for status in message.status:
                values = {pair.key: float(pair.value) for pair in status.values}
                latest[status.name.partition(": ")[2]] = Status(
                    ord(status.level), status.message, values
                )

        self.node.create_subscription(
            message_class("diagnostic_msgs/msg/DiagnosticArray"), "/diagnostics", note, 10
        )
        return latest

    def step(self, records, heard):
        """Publish one frame, and return the answer."""
        count = len(heard)
        self.publish(records)
        self.until(lambda: len(heard) > count)
        return heard[-1]

    def publish(self, records):
        for topic, _, message in records:
            if not isinstance(message, bytes):
                message = bytes(typestore().serialize_cdr(message, message.__msgtype__))
            self._publishers[topic].publish(message)

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            alive = self.processes[0].popen.poll() is None
            assert alive and time.monotonic() < deadline, "".join(p.log for p in self.processes)
            self._executor.spin_once(timeout_sec=0.02)
