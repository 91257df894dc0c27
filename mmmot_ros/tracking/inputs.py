"""The names of what a profile's networks may look at in 3D, in the order of their computing."""

#: What an existence model may look at in any space; `existence.describe_evidence` computes them.
EVIDENCE = (
    "logit",
    "mean_logit",
    "best_logit",
    "recent_logit",
    "log_hits",
    "hit_rate",
    "recent_hits",
    "missed",
    "time_unseen",
    "last_gap",
    "surprise",
    "recent_surprise",
)
#: What that of 3D boxes may look at; `existence.describe` computes them in this order.
INPUTS = (
    *EVIDENCE,
    "label_share",
    "vehicle",
    "log_speed",
    "log_spread",
    "log_range",
    "bottom",
    "company",
)

#: What the model of tracks in a camera's view may look at; see `sightings.weigh_sightings`.
CAMERA_INPUTS = (
    *INPUTS,
    "lidar",
    "measured",
    "sighted",
    "overlap",
    "camera_logit",
    "mean_camera_logit",
    "recent_sightings",
    "recent_overlap",
    "sighting_rate",
    "log_sightings",
    "time_lost",
    "log_size",
    "share",
    "cover",
    "agreement",
)

#: What the offline model may look at; `hindsight` computes them.
HINDSIGHT_INPUTS = (
    "missed",
    "log_gap",
    "nearby_logit",
    "nearby_hits",
    "mean_logit",
    "best_logit",
    "log_hits",
    "hit_rate",
    "mean_trust",
    "best_trust",
    "nearby_trust",
    "time_from_start",
    "time_to_end",
    "vehicle",
    "log_range",
)

#: What the offline model of tracks in a camera's view may look at.
CAMERA_HINDSIGHT_INPUTS = (
    *HINDSIGHT_INPUTS,
    "trust",
    "sighted",
    "overlap",
    "nearby_sightings",
    "sighting_rate",
    "log_sightings",
    "share",
    "cover",
)
