"""The structured arrays that the compiled parts of the tracker work on."""

from dataclasses import dataclass

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.tracking.inputs import CAMERA_INPUTS, INPUTS

#: The state is the box, then its velocity and yaw rate. A detector observes the first 7 or 9.
X, Y, Z, LENGTH, WIDTH, HEIGHT, YAW, VX, VY, VZ, TURN = range(11)
STATE, OBSERVED = 11, 9

#: One class's part of a profile (see docs/own-detector.md), and two values that follow from it.
CLASS = np.dtype(
    [
        ("calibration", "f8", 2),
        ("bias", "f8", 6),
        ("error", "f8", OBSERVED),
        ("error_slope", "f8", OBSERVED),
        ("size_correlation", "f8", 3),
        ("acceleration", "f8", 4),
        ("drift", "f8", 7),
        ("initial_rate", "f8", 4),
        ("spread", "f8", 2),
        ("min_existence", "f8"),
        ("family", "i8"),  # labels of one family can belong to one object
    ]
)
VEHICLE, PERSON, UNKNOWN = range(3)  # families; every other label has its own
UNSEEN_LOGIT = -5.0  # what the LiDAR makes of a place where it has found nothing

#: The settings that compiled code needs, under their names in Config.
RULES = np.dtype(
    [
        ("gate", "f8"),
        ("memory", "f8"),
        ("tentative_memory", "f8"),
        ("max_coast", "f8"),
        ("max_hidden", "f8"),
        ("min_hidden_existence", "f8"),
        ("birth_score", "f8"),
        ("hypotheses", "i8"),
        ("birth_hits", "i8"),
        ("max_misses", "i8"),
        ("occlusion", "?"),
        ("likelihood", "?"),
        ("learned_existence", "?"),
        ("adaptive_noise", "?"),
        ("turning", "?"),
        ("heading_from_motion", "?"),
        ("merge_duplicates", "?"),
        ("class_voting", "?"),
    ],
    align=True,
)

#: A detection in the world frame, with its noise.
OBSERVATION = np.dtype(
    [
        ("values", "f8", OBSERVED),
        ("noise", "f8", (OBSERVED, OBSERVED)),
        ("size", "i8"),  # how many of the values are known: 7 or 9
        ("row", "i8"),  # in the caller's Detections
        ("label", "i8"),
        ("score", "f8"),
        ("logit", "f8"),  # calibrated
        ("doubt", "f8"),  # what `doubts` has taken off it
    ]
)

#: What is known of the place where a missed track should be.
UNTESTED, HIDDEN, GLIMPSED, EXPOSED = range(4)

TRACK = np.dtype(
    [
        ("mean", "f8", STATE),
        ("covariance", "f8", (STATE, STATE)),
        ("id", "i8"),
        ("label", "i8"),
        ("alias", "i8"),  # 1 + the label that a camera gave to an unknown object, or 0
        ("label_lead", "f8"),  # by how many votes the label leads
        ("votes", "f8"),
        ("facing", "f8"),  # the evidence that the yaw points forwards
        ("on_wheels", "i8"),  # 1 for a vehicle in a still world; see `states.expect_wheels`
        ("row", "i8"),  # of this frame's detection, or -1
        ("observation", "i8"),  # this frame's, from any sensor, or -1
        ("frames", "i8"),
        ("hits", "i8"),
        ("misses", "i8"),  # in a row
        ("time_unseen", "f8"),
        ("time_lost", "f8"),  # unseen by the cameras as well
        ("sight", "i8"),  # of a missed track
        ("time_hidden", "f8"),  # since it was last seen
        ("lurking", "f8"),  # the chance that it is hidden near one of its hypotheses
        ("belief", "f8"),  # the existence over its last seconds in sight
        ("cruise", "f8", 2),  # and the velocity
        ("cover", "f8"),  # the share of it that something nearer hides
        ("cover_when_seen", "f8"),
        ("behind", "f8"),  # the log of its depth over that of what is seen in its place
        ("agility", "f8"),  # in an image; see `images.agility`
        ("last_gap", "f8"),  # the time unseen before the latest hit
        ("score", "f8"),
        ("logit", "f8"),
        ("mean_logit", "f8"),
        ("best_logit", "f8"),
        ("recent_logit", "f8"),
        ("recent_hits", "f8"),
        ("settled", "i8"),  # how many hits `doubts` has learned from
        ("claims", "f8"),  # the sum of the others' logits, as the detector gave them
        ("surprise", "f8"),  # log(1 + squared Mahalanobis distance) of the latest hit
        ("recent_surprise", "f8"),
        ("inputs", "f4", len(INPUTS)),
        ("existence", "f8"),
        ("confirmed", "i8"),  # 1 once it has been believed firmly enough to report
        ("trust", "f8"),  # the existence's logit at the latest hit
    ],
    align=True,
)

#: A track and a detection that may belong together.
PAIR = np.dtype(
    [
        ("track", "i8"),
        ("observation", "i8"),
        ("cost", "f8"),  # the lower of the next two
        ("plain", "f8"),  # of a match by the boxes' distance
        ("leftover", "f8"),  # of a match that is only made if nothing better is
    ]
)

#: What the cameras have shown of a track.
NOTE = np.dtype(
    [
        ("lidar", "f8"),  # the log odds that the track exists, by the LiDAR alone
        ("time_unlooked", "f8"),  # since a sound camera had it in view
        ("judged", "i8"),  # 1 if that was recent enough to count
        # Of that look:
        ("camera", "i8"),
        ("rectangle", "f8", 4),
        ("overlap", "f8"),  # with the camera's box; 0 if there was none
        ("logit", "f8"),
        ("size", "f8"),  # in heights of the camera's smallest box
        ("share", "f8"),
        ("cover", "f8"),
        ("agreement", "f8"),
        # Of all looks:
        ("looks", "f8"),
        ("sightings", "f8"),
        ("recent", "f8"),
        ("recent_overlap", "f8"),
        ("mean_logit", "f8"),
        ("residual", "f8", 4),  # from the projected rectangle to the camera's, in its sides
        ("inputs", "f4", len(CAMERA_INPUTS)),
    ],
    align=True,
)


@dataclass(slots=True)
class Update:
    """What one call of `Tracker.update` worked with."""

    dt: float  # 0 or less for a repeated or late frame
    pose: Array
    moving: bool
    observations: Array
    table: Array
    notes: Array | None = None  # one for each track, once a camera detector has spoken
