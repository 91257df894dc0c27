"""Settings of tracking."""

from dataclasses import dataclass

from mmmot_ros.settings.declaring import setting


@dataclass(frozen=True)
class TrackingSettings:
    """The tracker."""

    profile: str = setting(
        "",
        "A file from `mmmot fit`, or `builtin`. Empty: `builtin` with that detector, and else the "
        "general one.",
    )
    association: str = setting(
        "combined",
        "`combined` adds the learned feature distance and birth, given a cloud or an image. "
        "Tracks in an image it knows again by their colours. "
        "`mahalanobis` uses the boxes alone. The rest are [further papers' cues](cues.md).",
        choices=("combined", "mahalanobis", "switcher", "transmot", "dman"),
    )
    association_model: str = setting(
        "", "Those cues' weights, from `mmmot train`. Empty: the shipped ones."
    )
    bridging: bool = setting(
        False,
        "With `switcher` or `dman`: any surely followed box stands in for a missing detection.",
    )
    matching: str = setting(
        "optimal",
        "Minimise the total cost, or take the cheapest pair first.",
        choices=("optimal", "greedy"),
    )
    gate: float = setting(11.0, "The largest Mahalanobis distance of a match.", "", (1, 30))
    likelihood: bool = setting(
        True, "Match by likelihood and confidence. Off: by the Mahalanobis distance alone."
    )
    learned_existence: bool = setting(
        True,
        "Let the profile's model decide which tracks are reported. Off: count hits and misses.",
    )
    self_calibration: bool = setting(
        True,
        "Without a fitted profile: [doubt](own-detector.md#without-labels) those scores of an "
        "outside detector whose tracks seldom last.",
    )
    min_existence: float = setting(
        0.5, "Tracks less likely than this are kept, but not reported.", "", (0, 1)
    )
    person_caution: float = setting(
        1.5,
        "Pedestrians and riders are reported at odds this many times lower; in an image, "
        "divided by 1.5.",
        "",
        (1, 100),
    )
    max_coast: float = setting(
        0.6, "How long a track is still reported without a detection.", "s", (0, 60)
    )
    occlusion: bool = setting(
        True, "Report tracks that something hides, and delete those that stand in free space."
    )
    max_hidden: float = setting(6.0, "How long a hidden track is kept and reported.", "s", (0, 600))
    min_hidden_existence: float = setting(
        0.2, "Hidden tracks less likely than this are not reported.", "", (0, 1)
    )
    hypotheses: int = setting(5, "Likely places given for each track.", "", (1, 25))
    camera_motion: bool = setting(
        True, "When tracking in images, measure the camera's motion from them unless it is given."
    )
    depth_model: str = setting(
        "",
        "When tracking in images: an ONNX file that gives inverse depth, or your `module:function` "
        "from a BGR image to depths. Empty: the frame's depth image, or else box heights.",
    )
    birth_score: float = setting(
        0.0, "Weaker detections extend tracks, but start none.", "", (0, 1)
    )
    birth_hits: int = setting(3, "Detections that establish a track.", "frames", (1, 100))
    max_misses: int = setting(
        2, "Misses in a row that end a track when `learned_existence` is off.", "frames", (1, 1000)
    )
    memory: float = setting(2.5, "How long an established track may go unseen.", "s", (0, 60))
    tentative_memory: float = setting(0.4, "How long any other track may go unseen.", "s", (0, 60))
    adaptive_noise: bool = setting(
        True,
        "Remove the detector's bias, and trust weak or wild detections less. Off: one R a class. "
        "In an image, it gives fast classes more noise.",
    )
    turning: bool = setting(True, "Turn a vehicle's velocity with its yaw.")
    heading_from_motion: bool = setting(
        True, "Tell front from back by vote and by motion. Off: follow the latest detection."
    )
    merge_duplicates: bool = setting(True, "Keep one of two tracks that stand in the same place.")
    class_voting: bool = setting(
        True, "Let related classes, such as car and truck, share a track and vote on its label."
    )
