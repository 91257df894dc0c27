"""The detector's AP with many LiDARs and mounts, in simulated streets and car parks. Needs no data.

usage: lidars.py [MODEL]
"""

import sys
from functools import partial

import numpy as np
from common import header, row
from precision import Precision

from mmmot_ros import Config, Frame, Pipeline
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.objects import VEHICLES
from mmmot_ros.simulation.drive import true_objects
from mmmot_ros.simulation.parking import make_parking
from mmmot_ros.simulation.sensors import (
    World,
    lidar_directions,
    rosette_directions,
    scan,
    scattered_directions,
)
from mmmot_ros.simulation.street import make_street

PLACES = 24


def main(model: str) -> None:
    """Print one row for each LiDAR."""
    rng = np.random.default_rng(2027)
    makers = [partial(make_street, duration=1.0), make_parking] * (PLACES // 2)
    places = [(place, World(place)) for place in (make(rng) for make in makers)]
    pipeline = Pipeline(Config(detector_model=model, association="mahalanobis"))
    header("LiDAR", "Height, m", "Vehicle AP", "Pedestrian AP")
    for name, rays, heights in (
        ("64 beams", lidar_directions(64, -22.5, 22.5, 1024), (1.8, 3.5)),
        ("32 beams", lidar_directions(32, -22.5, 22.5, 1024), (0.5, 1.8)),
        ("16 beams", lidar_directions(16, -15, 15, 1800), (0.3, 1.8)),
        ("Rosette, 72°, 24,000 rays", rosette_directions(rng, 24_000, 72), (1.8,)),
        (
            "Scattered all round, 20,000 rays",
            scattered_directions(rng, 20_000, -7, 52, 360),
            (0.6,),
        ),
        (
            "Scattered over 120°, 75,000 rays",
            scattered_directions(rng, 75_000, -12, 12, 120),
            (0.7,),
        ),
    ):
        for height in heights:
            groups = Precision(VEHICLES, 50.0, 1.0), Precision(("pedestrian",), 30.0, 0.5)
            mount = planar_pose(0, 0, height, 0)
            for place, world in places:
                pose = place.ego_pose(0) @ mount
                frame = Frame(0.0, scan(rng, world, pose, rays), mount=mount)
                found = pipeline.detect(frame)[0]
                for group in groups:
                    group.add(frame, true_objects(place, 0, pose), found)
            row(name, str(height), *(group.figures()[1] for group in groups))


if __name__ == "__main__":
    main("".join(sys.argv[1:2]))
