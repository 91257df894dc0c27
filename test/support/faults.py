"""Change a real recording in the ways that robots differ, and compare the tracks."""

import copy
import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mmmot_ros import Config
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.geometry.poses import pose_from
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.building import make, make_header
from mmmot_ros.messages.headers import SECOND, stamp_of
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import CLOUD, TRANSFORMS
from support.bags import write_messages

_DATATYPES = {"i1": 1, "u1": 2, "u2": 4, "u4": 6, "f4": 7, "f8": 8}
#: Each driver's fields after x, y and z; its point_step; and its point times, from the seconds
#: since the stamp and the stamp.
VENDORS = {
    "velodyne": (
        {"intensity": ("f4", 12), "ring": ("u2", 16), "time": ("f4", 18)},
        22,
        lambda t, s: t,
    ),
    "ouster": (
        {"intensity": ("f4", 16), "ring": ("u2", 26), "t": ("u4", 20)},
        48,
        lambda t, s: t * 1e9,
    ),
    "hesai": ({"intensity": ("f4", 12), "timestamp": ("f8", 18)}, 26, lambda t, s: s + t),
    "livox": ({"tag": ("u1", 16), "timestamp": ("f8", 18)}, 26, lambda t, s: (s + t) * 1e9),
    "robosense": ({"intensity": ("f4", 12)}, 16, None),
    "autoware": ({"intensity": ("u1", 12), "channel": ("u2", 14)}, 16, None),
    "autoware_timed": (
        {"intensity": ("u1", 12), "time_stamp": ("u4", 28)},
        32,
        lambda t, s: t * 1e9,
    ),
}


class Run(NamedTuple):
    frames: list
    tracks: list  # in the output frame
    log: str


def track(pipeline, path, records, **settings):
    """Record the messages in their order of arrival, and track that bag."""
    warnings, frames, tracks = [], [], []
    write_messages(path, sorted(records, key=lambda record: record[1]))
    pipeline.restart()
    for bundle, frame in BagFrames(path, Config(**settings), Problems(warnings.append)):
        frames.append(frame)
        tracks.append(transform_tracks(bundle.place.to_output, pipeline.process(frame)))
    return Run(frames, tracks, "\n".join(warnings))


def assert_same(tracks, clean, reach=0.5, speed=1.0):
    """Nearly every clear object of either is in the other, at the same place and velocity."""
    for one, other in ((tracks, clean), (clean, tracks)):
        clear = one.scores > 0.95
        gaps = np.linalg.norm(one.boxes[clear, None, :3] - other.boxes[None, :, :3], axis=2)
        slips = np.linalg.norm(one.velocities[clear] - other.velocities[gaps.argmin(1)], axis=1)
        assert clear.sum() >= 5
        assert np.mean((gaps.min(1) < reach) & (slips < speed)) >= 0.8, (gaps.min(1), slips)


def first(records, frames):
    return [record for record in records if record[1] < records[0][1] + frames * SECOND // 10]


def by_frame(records):
    """Group records by their tenth of a second, which each hold one cloud."""
    tenths = itertools.groupby(
        records, lambda record: (record[1] - records[0][1]) // (SECOND // 10)
    )
    return [list(group) for _, group in tenths]


def of_kind(records, kind):
    return [record for record in records if kind in record[2].__msgtype__]


def without(records, kind):
    return [record for record in records if kind not in record[2].__msgtype__]


def changed(records, kind, change):
    """Replace each message of a kind by what `change` makes of it."""
    return [(t, time, change(m) if kind in m.__msgtype__ else m) for t, time, m in records]


def restamped(message, change):
    if message.__msgtype__ == TRANSFORMS:
        return replace(message, transforms=[restamped(t, change) for t in message.transforms])
    header = make_header(change(stamp_of(message)), message.header.frame_id)
    return replace(message, header=header)


def renamed(message, frame):
    message = copy.copy(message)
    message.header = replace(message.header, frame_id=frame)
    return message


def matrix_of(stamped):
    t, q = stamped.transform.translation, stamped.transform.rotation
    return pose_from(np.array([t.x, t.y, t.z]), np.array([q.x, q.y, q.z, q.w]))


def packed(header, points, extra=None, step=12, values=None, kind="<f4", rows=1, padding=0):
    """Return a PointCloud2 with x, y, z and further fields, each given with type and offset."""
    size, count = int(kind[2]), len(points) // rows * rows
    fields = {name: (kind[1:], n * size) for n, name in enumerate("xyz")} | (extra or {})
    layout = {"names": list(fields), "itemsize": step}
    layout["formats"] = [kind[0] + code for code, _ in fields.values()]
    layout["offsets"] = [offset for _, offset in fields.values()]
    table = np.zeros(count, np.dtype(layout))
    for name, column in (dict(zip("xyz", points.T, strict=True)) | (values or {})).items():
        table[name] = column[:count]
    data = np.pad(table.view(np.uint8).reshape(rows, -1), ((0, 0), (0, padding)))
    return make(
        CLOUD,
        header=header,
        height=rows,
        width=count // rows,
        fields=[
            make(
                "sensor_msgs/msg/PointField",
                name=name,
                offset=at,
                datatype=_DATATYPES[code],
                count=1,
            )
            for name, (code, at) in fields.items()
        ],
        is_bigendian=kind[0] == ">",
        point_step=step,
        row_step=data.shape[1],
        data=data.ravel(),
        is_dense=True,
    )


def vendor_cloud(vendor, header, points, times):
    extra, step, clock = VENDORS[vendor]
    stamp = header.stamp.sec + header.stamp.nanosec / 1e9
    return packed(header, points, extra, step, clock and {list(extra)[-1]: clock(times, stamp)})
