"""How the tracker's records hold boxes in an image, and what its models may look at there."""

import numpy as np

from mmmot_ros.tracking.inputs import EVIDENCE
from mmmot_ros.tracking.records import LENGTH, VZ, WIDTH, Z

#: X and Y are the centre and VX and VY its velocity, in pixels. These take other entries' places,
#: so that one filter serves both spaces.
TALL, ASPECT, NEAR, GROWTH = Z, LENGTH, WIDTH, VZ  # height, width / height, inverse depth, and rate

#: A profile's `image_noise`, over x, y, height and aspect. Lengths are in box heights.
NOISE = np.dtype(
    [
        ("bias", "f8", 4),
        ("error", "f8", 4),
        ("error_slope", "f8", 4),
        ("error_when_covered", "f8", 4),  # the share by which it is larger
        ("drift", "f8", 4),
        ("acceleration", "f8", 3),
        ("initial_rate", "f8", 3),
    ]
)

#: What the tracker has learned of the camera.
VIEW = np.dtype(
    [
        ("size", "f8", 2),  # of the image; without a calibration, as far as boxes have reached
        ("unbounded", "f8"),  # 1 once a box has crossed its borders, or if those are unknown
        ("step", "f8"),  # s between frames, when there last were tracks
        ("rate", "f8", 2),  # pixels a second, of the motion that all boxes share
        ("shake", "f8", 2),  # the variance of that rate's changes
        ("pan", "f8"),  # pixels a second by which the image has lately moved, for any reason
        ("zoom", "f8"),  # and the share a second by which it has grown or shrunk
        ("watched", "f8"),  # s, over which those two are averaged
        ("gauge", "f8"),  # box height / inverse depth; 0 without depth images
    ]
)

#: `costs._describe` computes these in this order.
PAIR_INPUTS = (
    "overlap",
    "sideways",
    "top",
    "bottom",
    "taller",
    "wider",
    "distance",
    "log_spread",
    "logit",
    "logit_change",
    "time_unseen",
    "log_hits",
    "trust",
    "cover",
    "lead_over_tracks",
    "lead_over_boxes",
)

#: `existence.judge_image_tracks` computes these in this order.
IMAGE_INPUTS = (
    *EVIDENCE,
    "trust",
    "cover",
    "cover_when_seen",
    "behind",
    "twin",
    "share",
    "log_speed",
    "log_spread",
    "log_shake",
    "hiding",
    "reach",
)

#: What the model of missed tracks may look at; the same function computes them.
LURKING_INPUTS = (
    *IMAGE_INPUTS,
    "log_chance",
    "log_best_chance",
    "places_cover",
    "places_rival",
    "log_climb",
    "log_swerve",
    "log_pan",
    "zoom",
)

#: `places.describe_places` computes these in this order.
PLACE_INPUTS = (
    "aside",
    "deviations",
    "ahead",
    "from_last_seen",
    "cover",
    "deep_cover",
    "rival",
    "share",
    "time_unseen",
    "log_spread",
)
