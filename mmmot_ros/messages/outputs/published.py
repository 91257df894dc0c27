"""The topics that the tracker's node publishes. The node and the manual derive from this."""

from mmmot_ros.messages.outputs.autoware import TRACKED_OBJECTS
from mmmot_ros.messages.outputs.markers import MARKERS
from mmmot_ros.messages.topics import CLOUD, DETECTIONS, IMAGE, RECTANGLES

#: Each private name's type, and what it holds.
PUBLISHED = {
    "tracks": (DETECTIONS, "Boxes, with the identity in `id`"),
    "objects": (TRACKED_OBJECTS, "Also velocity, in the object's own frame, and covariances"),
    "image_tracks": (RECTANGLES, "Boxes in the image, for a camera alone"),
    "markers": (MARKERS, "Box, class, identity, speed, velocity and trail. Hidden ones are faint"),
    "detections": (DETECTIONS, "The detector's boxes before tracking, weak ones included"),
    "overlay": (IMAGE, "The front camera with boxes, dashed where hidden"),
    "points": (CLOUD, "The input cloud"),
}
