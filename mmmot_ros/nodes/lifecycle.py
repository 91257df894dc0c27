"""The life of a node: its states, its services and its loop."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.lifecycle.managed_entity import ManagedEntity
from std_srvs.srv import Trigger

from mmmot_ros.config import Config
from mmmot_ros.nodes.health import Diagnostics
from mmmot_ros.nodes.parameters import Parameters
from mmmot_ros.nodes.running import explanation
from mmmot_ros.nodes.server import Server

_STATUS_PERIOD, _IDLE = 1.0, 0.1  # s


class Lifecycle(ManagedEntity):
    """Configuring loads the models, and activating subscribes to the inputs."""

    def __init__(self, node: LifecycleNode, tracking: bool) -> None:
        self._node, self._tracking = node, tracking
        self._parameters = Parameters(node, self._retune)
        self._diagnostics = Diagnostics(node)
        self._server: Server | None = None
        self._failure: Exception | None = None
        self._finalised = False
        node.add_managed_entity(self)
        node.create_service(Trigger, "~/reset", self._reset)
        for service in node.services:
            if service.srv_name.endswith("change_state"):
                service.callback = _refusing_errors(service.callback)

    def serve(self, going_on: Callable[[], bool]) -> None:
        """Answer and track until told to stop."""
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        try:
            if self._parameters.config.autostart:
                self._node.trigger_configure()
                if self._failure:
                    raise self._failure
                self._node.trigger_activate()
            next_status = time.monotonic() + _STATUS_PERIOD
            while going_on() and not self._finalised:
                patience = self._server.work() if self._server else _IDLE
                if time.monotonic() >= next_status:
                    self._diagnostics.publish(self._server.status() if self._server else None)
                    next_status = time.monotonic() + _STATUS_PERIOD
                executor.spin_once(timeout_sec=min(max(patience, 0.001), _IDLE))
        except Exception as error:
            self._diagnostics.publish_fault(error)
            raise
        finally:
            self.on_cleanup(None)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        """Load the pipeline."""
        try:
            self._server = Server(self._node, self._parameters.config, self._tracking)
        except Exception as error:  # which rclpy would swallow
            self._failure = error
            if not self._parameters.config.autostart:
                self._node.get_logger().error(explanation(error))
            return TransitionCallbackReturn.FAILURE
        self._parameters.frozen = True
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        """Start tracking."""
        assert self._server
        self._server.activate()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        """Stop tracking, and forget the tracks."""
        assert self._server
        self._server.deactivate()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        """Release the pipeline, so that every setting can be changed."""
        server, self._server, self._parameters.frozen = self._server, None, False
        if server:
            server.close()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        """End the program."""
        self._finalised = True
        return TransitionCallbackReturn.SUCCESS

    def _retune(self, config: Config) -> None:
        if self._server:
            self._server.retune(config)

    def _reset(self, _: Any, response: Any) -> Any:
        if self._server:
            self._server.reset()
        response.success = self._server is not None
        response.message = "forgot every track" if self._server else "the node is not configured"
        return response


def _refusing_errors(change_state: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """rclpy raises when asked for a transition that the state lacks, which would end the node."""

    def answer(request: Any, response: Any) -> Any:
        try:
            return change_state(request, response)
        except RuntimeError:
            response.success = False
            return response

    return answer
