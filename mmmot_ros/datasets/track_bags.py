"""Record tracks with their markers and transforms, so that a viewer needs nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mmmot_ros.datasets.bag_writing import bag_writer
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.poses import invert
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.building import tf_message
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.headers import SECOND, frame_of
from mmmot_ros.messages.outputs.autoware import tracked_objects
from mmmot_ros.messages.outputs.markers import marker_array
from mmmot_ros.messages.outputs.style import Trails
from mmmot_ros.messages.outputs.vision import detection_array, rectangle_array
from mmmot_ros.messages.transforms import Joint
from mmmot_ros.objects import Tracks

TRACKS_TOPIC = "/mmmot/tracks"
ESTIMATED_WORLD = "mmmot_odom"


@contextmanager
def track_bag_writer(path: Path) -> Iterator[Callable[[Bundle, Frame, Tracks], None]]:
    """Yield a function that records a frame's tracks, at the time when its cloud was recorded."""
    trails = Trails()
    latched: dict[str, Joint] = {}
    with bag_writer(path) as record:

        def add(bundle: Bundle, frame: Frame, in_world: Tracks) -> None:
            place = bundle.place
            stamp = bundle.stamp
            time = round(bundle.arrival * SECOND)
            if in_world.in_image:
                boxes = rectangle_array(stamp, frame_of(bundle.message), in_world)
                record("/mmmot/image_tracks", time, boxes)
                return
            joints = place.joints + _estimated(bundle, frame)
            static = {joint.child: joint for joint in joints if joint.static}
            if static.keys() - latched.keys():
                latched.update(static)
                record("/tf_static", time, tf_message(stamp, latched.values()))
            if moving := [joint for joint in joints if not joint.static]:
                record("/tf", time, tf_message(stamp, moving))
            tracks = transform_tracks(place.to_output, in_world)
            shown = stamp, place.output_frame, tracks
            paths = trails.extend(frame.stamp, in_world, place.to_output)
            record(TRACKS_TOPIC, time, detection_array(*shown))
            record("/mmmot/objects", time, tracked_objects(*shown))
            record("/mmmot/markers", time, marker_array(*shown, paths))

        yield add


def _estimated(bundle: Bundle, frame: Frame) -> list[Joint]:
    """Return the estimated pose of the root of a tree that has none."""
    place = bundle.place
    if place.pose is not None or frame.pose is None or not all(j.static for j in place.joints):
        return []
    joints = {joint.child: joint for joint in place.joints}
    root = place.output_frame
    pose = invert(place.to_output)
    while root in joints:
        root, pose = joints[root].parent, pose @ invert(joints[root].pose)
    return [Joint(ESTIMATED_WORLD, root, pose, False)]
