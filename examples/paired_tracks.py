"""A consumer of our tracks, written with ROS's usual helper packages.

It pairs each set of tracks with its cloud and image by stamp, and logs each object's range, its
number of points and its colour. Run it beside the tracker:

    python3 paired_tracks.py --ros-args -r points:=/lidar/points -r image:=/camera/image_rect \
        -r camera_info:=/camera/camera_info
"""

import numpy as np
import rclpy
from cv_bridge import CvBridge
from message_filters import ApproximateTimeSynchronizer, Subscriber
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from std_msgs.msg import Header
from tf2_ros import Buffer, TransformException, TransformListener
from vision_msgs.msg import Detection3DArray


def matrix(position: object, turn: object) -> np.ndarray:
    """Return the 4x4 matrix of a position and a quaternion."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    pose[:3, 3] = position.x, position.y, position.z
    return pose


class PairedTracks(Node):
    """Describes each track with the sensor data of its moment."""

    def __init__(self) -> None:
        super().__init__("paired_tracks")
        self.bridge, self.transforms = CvBridge(), Buffer()
        self.listener = TransformListener(self.transforms, self)
        topics = (
            (Detection3DArray, "/mmmot/tracks"),
            (PointCloud2, "points"),
            (Image, "image"),
            (CameraInfo, "camera_info"),
        )
        # Tracks carry their cloud's stamp exactly. The slop is for the camera.
        subscribers = [Subscriber(self, kind, topic) for kind, topic in topics]
        self.pairing = ApproximateTimeSynchronizer(subscribers, 20, 0.05)
        self.pairing.registerCallback(self.describe)

    def pose(self, target: Header, source: Header) -> np.ndarray:
        """Return the matrix from one message's frame into another's."""
        found = self.transforms.lookup_transform(target.frame_id, source.frame_id, source.stamp)
        return matrix(found.transform.translation, found.transform.rotation)

    def describe(
        self, tracks: Detection3DArray, cloud: PointCloud2, image: Image, info: CameraInfo
    ) -> None:
        """Log one line for each track."""
        try:
            to_lidar = self.pose(cloud.header, tracks.header)
            to_camera = self.pose(image.header, tracks.header)
        except TransformException as error:
            self.get_logger().warning(str(error))
            return
        table = read_points(cloud, ["x", "y", "z"])
        points = np.column_stack([table["x"], table["y"], table["z"]])
        picture = self.bridge.imgmsg_to_cv2(image)
        for track in tracks.detections:
            centre, size = track.bbox.center, track.bbox.size
            box = matrix(centre.position, centre.orientation)
            seen = to_lidar @ box
            local = (points - seen[:3, 3]) @ seen[:3, :3]
            count = (np.abs(local) < np.array([size.x, size.y, size.z]) / 2).all(1).sum()
            text = f"{track.results[0].hypothesis.class_id} {track.id}: "
            text += f"{np.linalg.norm(seen[:3, 3]):.1f} m away, {count} points"
            u, v, depth = info.p.reshape(3, 4) @ (to_camera @ box)[:, 3]
            if 0 <= u < depth * image.width and 0 <= v < depth * image.height:
                text += f", colour {picture[int(v / depth), int(u / depth)]}"
            self.get_logger().info(text)


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(PairedTracks())
    except (KeyboardInterrupt, ExternalShutdownException):
        rclpy.try_shutdown()
