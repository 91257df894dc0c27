"""Simulated streets as tables in nuScenes' layout, with a noisy detector's file."""

import json
from collections import defaultdict

import numpy as np

from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, planar_pose, quaternion_of
from mmmot_ros.simulation.sensors import World, lidar_directions, scan
from mmmot_ros.simulation.street import make_street

SCENES, FRAMES = ("scene-0103", "scene-0916"), 10  # the mini_val split
CATEGORIES = {
    "car": "vehicle.car",
    "truck": "vehicle.truck",
    "bus": "vehicle.bus.rigid",
    "cyclist": "vehicle.bicycle",
    "pedestrian": "human.pedestrian.adult",
}
MAP, MOUNT = planar_pose(600, 1600, 0, 0.7), planar_pose(0.94, 0, 1.84, -np.pi / 2)


def placed(pose):
    return {
        "translation": pose[:3, 3].tolist(),
        "rotation": np.roll(quaternion_of(pose), 1).tolist(),
    }


def boxed(box):
    return placed(planar_pose(*box[:3], box[6])) | {"size": box[[4, 3, 5]].tolist()}


def write_nuscenes(root):
    rng, tables, results = np.random.default_rng(3), defaultdict(list), {}

    def add(table, token, **fields):
        tables[table].append({"token": token, **fields})

    (root / "v1.0-mini").mkdir()
    (root / "map.png").touch()
    add("sensor", "lidar", channel="LIDAR_TOP", modality="lidar")
    add("calibrated_sensor", "mount", sensor_token="lidar", **placed(MOUNT))
    add("log", "log")
    add("map", "map", log_tokens=["log"], filename="map.png")
    for label, name in CATEGORIES.items():
        add("category", label, name=name)
    for scene in SCENES:
        street, tokens = (
            make_street(rng, FRAMES / 2),
            ["", *(f"{scene}-{n}" for n in range(FRAMES)), ""],
        )
        world = World(street)
        add("scene", scene, name=scene, first_sample_token=tokens[1], last_sample_token=tokens[-2])
        for n, actor in enumerate(street.actors):
            add("instance", f"{scene}/{n}", category_token=actor.label)
        for frame, token in enumerate(tokens[1:-1]):
            time, ego = frame / 2, street.ego_pose(frame / 2)
            world.set_time(time)
            points = scan(rng, world, ego @ MOUNT, lidar_directions(32, -30, 10, 1000))
            np.pad(points, ((0, 0), (0, 2))).tofile(root / f"{token}.bin")
            stamp = round((1533151603 + time) * 1e6)
            add(
                "sample",
                token,
                timestamp=stamp,
                scene_token=scene,
                prev=tokens[frame],
                next=tokens[frame + 2],
            )
            add("ego_pose", token, **placed(MAP @ ego))
            add(
                "sample_data",
                token,
                sample_token=token,
                ego_pose_token=token,
                calibrated_sensor_token="mount",
                is_key_frame=True,
                filename=f"{token}.bin",
            )
            results[token] = []
            for n, actor in enumerate(street.actors):
                if np.hypot(*transform_boxes(invert(ego), actor.box(time)[None])[0, :2]) > 55:
                    continue
                box = transform_boxes(MAP, actor.box(time)[None])[0]
                links = {
                    "sample_token": token,
                    "instance_token": f"{scene}/{n}",
                    "attribute_tokens": [],
                    "prev": "",
                    "next": "",
                }
                add(
                    "sample_annotation",
                    f"{token}/{n}",
                    num_lidar_pts=9,
                    num_radar_pts=0,
                    **links,
                    **boxed(box),
                )
                velocity = actor.speed * np.array([np.cos(box[6]), np.sin(box[6])]) + rng.normal(
                    0, 0.4, 2
                )
                name = actor.label.replace("cyclist", "bicycle")
                found = {
                    "velocity": velocity.tolist(),
                    "detection_name": name,
                    "detection_score": rng.uniform(0.6, 0.95),
                }
                results[token] += [boxed(box + rng.normal(0, 0.05, 7)) | found] * int(
                    rng.random() < 0.95
                )
    for name in (*tables, "attribute", "visibility"):
        (root / f"v1.0-mini/{name}.json").write_text(json.dumps(tables[name]))
    (root / "detections.json").write_text(
        json.dumps({"meta": {"use_lidar": True}, "results": results})
    )
    return root
