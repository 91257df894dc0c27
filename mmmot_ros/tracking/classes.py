"""Number the labels that a tracker meets, and keep each one's part of the profile."""

from typing import Any

import numpy as np

from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.objects import VEHICLES, our_label
from mmmot_ros.tracking.profile import Profile
from mmmot_ros.tracking.records import CLASS, PERSON, UNKNOWN, VEHICLE

MAX_LABELS = 1000
_SURER = 1.5  # odds; in an image, reporting doubtful people costs switches and gains no HOTA
FAMILIES = {
    **dict.fromkeys(VEHICLES, VEHICLE),
    **dict.fromkeys(("pedestrian", "cyclist", "motorcycle"), PERSON),
    "unknown": UNKNOWN,
}


class Classes(dict[Any, int]):
    """Maps a label to its row in `table` and `names`, adding rows for labels that are new."""

    def __init__(self, profile: Profile, config: Config) -> None:
        self._profile, self._config, self._in_image = profile, config, False
        self.table = np.zeros(0, CLASS)
        self.names = np.zeros(0, object)
        #: Our name for each, such as `pedestrian` for `Person`.
        self.kinds = np.zeros(0, object)
        self._first: dict[str, int] = {}

    def __missing__(self, label: Any) -> int:
        index, known = len(self), our_label(str(label))
        if index == MAX_LABELS:
            raise InputError(f"the detections carry more than {MAX_LABELS} different labels")
        row = np.zeros(1, CLASS)
        for name, values in self._profile.of(known).items():
            row[name] = values
        row["family"] = FAMILIES.get(known, UNKNOWN + 1 + index)
        self.table = np.concatenate([self.table, row])
        self.names = np.array([*self.names, str(label)], object)
        self.kinds = np.array([*self.kinds, known], object)
        self[label] = index
        self._first.setdefault(known, index)
        self.retune(self._config, self._in_image)
        return index

    def like(self, label: Any) -> int:
        """Return the row of a class, however it was first spelt."""
        known = our_label(str(label))
        return self._first[known] if known in self._first else self[known]

    def retune(self, config: Config, in_image: bool) -> None:
        """Set the probability from which each class is reported."""
        self._config, self._in_image = config, in_image
        self.table["min_existence"] = np.where(
            self.table["family"] == PERSON, least_of_people(config, in_image), config.min_existence
        )


def least_of_people(config: Config, in_image: bool) -> float:
    """Return the probability from which a visible pedestrian or rider is reported."""
    least, caution = config.min_existence, config.person_caution / (_SURER if in_image else 1.0)
    return least / (least + caution * (1 - least))
