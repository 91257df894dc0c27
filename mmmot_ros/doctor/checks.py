"""The doctor's checks of topics, clocks, transforms and messages."""

import math
import statistics
from collections.abc import Iterator

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.detection.levelling import find_level
from mmmot_ros.doctor.findings import ERROR, OK, WARNING, Finding
from mmmot_ros.doctor.visit import Visit
from mmmot_ros.geometry.poses import invert
from mmmot_ros.messages.clouds import time_field
from mmmot_ros.messages.rates import LOSS_FIX
from mmmot_ros.messages.topics import READABLE, TRANSFORMS, is_static
from mmmot_ros.odometry.scans import MIN_POINTS, sample

_OTHER_CLOCK = 1.0  # s
_MAX_TILT, _MAX_RISE = 6.0, 1.0  # degrees and metres of base_frame against the ground
_RARE = 0.05  # of the frames: a camera's first or last moments are no fault
_ODD_FIX = "check the driver or the recording; each such message costs only itself"


def topics(visit: Visit) -> Iterator[Finding]:
    """List what is there, with rates and losses."""
    inputs, subject = visit.inputs, "Topics"
    if visit.refusal:
        fix = "name the input in `points` or `detections`; start its driver if it is missing"
        yield Finding(ERROR, subject, visit.refusal, fix)
    for topic, kind in sorted(visit.types.items()):
        if kind not in READABLE:
            continue
        heard = visit.heard[topic]
        used = inputs is not None and topic in inputs.topics
        rate = heard.rate
        paired = inputs is not None and topic in (inputs.lead, *inputs.partners)
        text = f"{topic} ({kind.rpartition('/')[2]}): {rate.count} heard"
        text += f", {rate.hertz:.1f} Hz" if rate.hertz and kind != TRANSFORMS else ""
        text += ", best effort" if topic in visit.unreliable else ""
        if not used:
            yield Finding(OK, subject, f"{topic} ({kind.rpartition('/')[2]}) is not used")
        elif not rate.count:
            level = ERROR if inputs and topic == inputs.lead else WARNING
            yield Finding(level, subject, text, LOSS_FIX)
        elif paired and rate.lost:
            yield Finding(WARNING, subject, f"{text}, {rate.lost} lost", LOSS_FIX)
        else:
            yield Finding(OK, subject, text + ", none lost" * paired)


def lateness(visit: Visit) -> dict[str, float]:
    """Return how much later than the leading topic each input arrives, after its own stamp."""
    inputs = visit.inputs
    if inputs is None or not visit.heard[inputs.lead].delays:
        return {}
    lead = statistics.median(visit.heard[inputs.lead].delays)
    others = (*inputs.partners, *inputs.odometry, *inputs.transforms)
    timed = [topic for topic in others if visit.heard[topic].delays and not is_static(topic)]
    return {topic: statistics.median(visit.heard[topic].delays) - lead for topic in timed}


def needed_wait(visit: Visit) -> float:
    """Return a `max_wait` that is long enough for the inputs on the leading topic's clock."""
    late = [seconds for seconds in lateness(visit).values() if seconds < _OTHER_CLOCK]
    return max(visit.config.max_wait, math.ceil(100 * max(late, default=0) + 5) / 100)


def clocks(visit: Visit) -> Iterator[Finding]:
    """Compare the topics' stamps with their arrival, and with each other."""
    subject, inputs = "Clocks", visit.inputs
    if inputs and (delays := visit.heard[inputs.lead].delays):
        delay = statistics.median(delays)
        text = f"{inputs.lead} arrives {delay:+.3f} s after its stamp"
        yield Finding(OK, subject, text + ", so it has its own clock" * (abs(delay) > _OTHER_CLOCK))
    for topic, seconds in lateness(visit).items():
        text = f"{topic} arrives {seconds:+.3f} s later than that"
        if abs(seconds) > _OTHER_CLOCK:
            fix = "stamp every sensor with one clock; for Ouster, timestamp_mode=TIME_FROM_ROS_TIME"
            yield Finding(WARNING, subject, f"{text}, so it is on another clock", fix)
        elif seconds > visit.config.max_wait:
            yield Finding(WARNING, subject, text, f"set max_wait to {needed_wait(visit)}")
        else:
            yield Finding(OK, subject, text)


def transforms(visit: Visit) -> Iterator[Finding]:
    """Show each sensor's chain of frames."""
    inputs, tree, subject = visit.inputs, visit.assembler.tree, "TF"
    if inputs and inputs.in_image:
        return
    sensors = (
        [visit.heard[topic].frame for topic in (inputs.lead, *inputs.partners)] if inputs else []
    )
    for frame in dict.fromkeys(filter(None, sensors)):
        chain = " -> ".join(reversed(tree.ancestors(frame)))
        if tree.connected(frame, sensors[0]):
            yield Finding(OK, subject, chain if chain != frame else f"{frame} has no parent")
        else:
            fix = f"publish the transform between {sensors[0]} and {frame} on /tf_static"
            yield Finding(WARNING, subject, f"{chain} is not linked to {sensors[0]}", fix)
    if visit.frames:
        place = visit.frames[-1][0].place
        poses = "no poses" if place.lack else f"poses in {place.world_frame}"
        text = (
            f"the vehicle is {place.body_frame}, with {poses}; results come in {place.output_frame}"
        )
        yield Finding(OK, subject, text)


def mounting(visit: Visit) -> Iterator[Finding]:
    """Describe the cloud, and compare the ground in it with what TF says."""
    subject = "LiDAR"
    scans = [(b, f, sample(f.points)) for b, f in visit.frames if f.points is not None]
    if not scans:
        return
    bundle, frame, _ = scans[-1]
    cloud = bundle.message if bundle.of_cloud else bundle.clouds[0].message
    fields = ", ".join(field.name for field in cloud.fields)
    times = "with point times, to deskew by" if time_field(cloud) else "without point times"
    yield Finding(OK, subject, f"{cloud.width * cloud.height} points of {fields}; {times}")
    levels = [find_level(few, f.mount) for _, f, few in scans if len(few) >= MIN_POINTS]
    if not levels:
        fix = "check that the sensor is uncovered, and that the driver gives metres"
        yield Finding(ERROR, subject, "its clouds hold hardly a valid point within 80 m", fix)
        return
    # The last rows give the up direction and the height of a frame's origin.
    own = np.median([level[2] for level in levels], axis=0)
    yield Finding(OK, subject, f"{bundle.place.local_frame} {_attitude(own)}")
    body = bundle.place.body_frame
    if body == visit.config.base_frame and body != bundle.place.local_frame:
        base = own @ invert(frame.mount)
        wrong = _tilt(base) > _MAX_TILT or not -_MAX_RISE / 2 < base[3] < 2 * _MAX_RISE
        fix = f"unless the ground is uneven here, correct the LiDAR's pose in {body}"
        yield Finding(WARNING if wrong else OK, subject, f"by TF, {body} {_attitude(base)}", fix)


def _tilt(row: Array) -> float:
    return math.degrees(math.atan2(math.hypot(row[0], row[1]), row[2]))


def _attitude(row: Array) -> str:
    return f"is {row[3]:.2f} m above the ground, and tilted by {_tilt(row):.1f} degrees"


def frames(visit: Visit) -> Iterator[Finding]:
    """Pass on what the node would have complained of."""
    subject = "Frames"
    problems = visit.problems
    received = visit.assembled + visit.assembler.skipped
    if visit.frames:
        yield Finding(OK, subject, f"{visit.decoded} of {received} could be decoded")
    elif received:
        yield Finding(ERROR, subject, f"none of {received} can be tracked", "see the lines below")
    for kind, count in problems.counts.items():
        cause, fix = problems.causes[kind]
        rare = kind.startswith("tracking without") and count <= max(_RARE * received, 1) < received
        text = f"{kind}: {cause}" + f" ({count} times)" * (count > 1)
        yield Finding(OK if rare else WARNING, subject, text, fix or _ODD_FIX)
