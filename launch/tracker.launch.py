"""Start the tracker and, if asked, RViz and a bag or the simulated drive."""

import os
import shutil
from typing import Any

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown, TimerAction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchContext, LaunchDescription

#: Arguments that become the tracker's parameters. Empty ones keep its defaults.
SETTINGS = {
    "points": "PointCloud2 topics, separated by commas. Default: the only one there is",
    "images": "Image topics, separated by commas, or none. Default: every camera",
    "detections": "A Detection3DArray, DetectedObjects or Detection2DArray topic to track",
    "config": "A YAML file of settings",
    "profile": "A file from `mmmot fit`",
    "device": "auto, cpu, cuda or tensorrt",
    "output_frame": "The frame of the results. Default: odom where there is one",
}
OTHERS = {
    "bag": ("", "A ROS 1 or ROS 2 bag to play"),
    "demo": ("false", "Play a simulated drive in a loop"),
    "rviz": (
        "",
        "Show RViz. Default: with a bag or the demo, if it is installed and there is a display",
    ),
    "namespace": ("", "The tracker's namespace"),
    "use_sim_time": ("", "Default: true with a bag or the demo"),
}
#: The node's exit codes after which starting it again would not help: done, and a wrong set-up.
FINAL = (0, 1)
RESTART_DELAY = 1.0  # s


def nodes(context: LaunchContext) -> list:
    """Return the actions for the arguments as they were given."""

    def text(name: str) -> str:
        return LaunchConfiguration(name).perform(context)

    def flag(name: str, default: bool) -> bool:
        return IfCondition(text(name)).evaluate(context) if text(name) else default

    files = FindPackageShare("mmmot_ros").perform(context) + "/config"
    playing = bool(text("bag")) or flag("demo", False)
    clock = {"use_sim_time": flag("use_sim_time", playing)}
    settings = {name: ParameterValue(text(name), value_type=str) for name in SETTINGS if text(name)}
    shared = {"namespace": text("namespace"), "output": "screen"}
    actions = [tracker(parameters=[settings | clock], **shared)]
    if playing:
        bag = {"bag": ParameterValue(text("bag"), value_type=str)} if text("bag") else {}
        actions.append(
            Node(
                package="mmmot_ros",
                executable="player_node",
                parameters=[bag],
                additional_env=environment(files),
                **shared,
            )
        )
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if flag("rviz", playing and bool(display) and shutil.which("rviz2") is not None):
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=[
                    "-d",
                    f"{files}/tracker.rviz",
                    "-f",
                    text("output_frame") or "base_link",
                ],
                parameters=[clock],
                **shared,
            )
        )
    return actions


def tracker(**options: Any) -> Node:
    """Return the tracker, which is started again after a fault or a crash."""

    def ended(event: Any, context: LaunchContext) -> list:
        if context.is_shutdown:
            return []
        if event.returncode in FINAL:
            return [Shutdown(reason="the tracker has ended")]
        again = TimerAction(period=RESTART_DELAY, actions=[tracker(**options)])
        return [LogInfo(msg="restarting the tracker after a fault"), again]

    return Node(
        package="mmmot_ros", executable="tracker_node", name="mmmot", on_exit=ended, **options
    )


def environment(files: str) -> dict[str, str]:
    """Give the player room for large messages, unless the user has a Fast DDS profile."""
    name = "FASTRTPS_DEFAULT_PROFILES_FILE"
    return {name: os.environ.get(name, f"{files}/large_messages.xml")}


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments. All are optional."""
    arguments = {name: ("", about) for name, about in SETTINGS.items()} | OTHERS
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=about)
        for name, (default, about) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
