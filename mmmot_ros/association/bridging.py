"""Choose the single-object tracker's boxes that stand in for missing detections."""

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association.looks import Onlooker, hidden_shares
from mmmot_ros.association.method import Likeness, Moment
from mmmot_ros.association.sight import Sight
from mmmot_ros.geometry.rectangles import rectangle_ious

#: The scores of both kinds of box, which are too weak to start a track in an image.
SURE_SCORE, RECOGNISED_SCORE = 0.2, 0.39
_WEAK = 0.1  # a detection with a lower score does not count as one
_TRUSTED, _MIN_HITS = 1.0, 9  # log odds that a track is real
_ALIKE, _MAX_HIDDEN = 1.0, 0.6  # log odds that its box shows it; a share of that box


def sure_targets(moment: Moment, least: float, overlap: float = 0.3) -> Array:
    """Return those followed with a score above `least`, to where no detection overlaps by more."""
    found = moment.looks.places.rectangles[moment.looks.scores > _WEAK]
    covered = (rectangle_ious(moment.followed, found) > overlap).any(1)
    return np.flatnonzero((moment.confidence > least) & ~covered)


def recognised_targets(
    moment: Moment, least: float, table: Array, sight: Sight, onlooker: Onlooker, likeness: Likeness
) -> Array:
    """Return the sure targets in an image that are established, in sight, and look as before."""
    chosen, looks = sure_targets(moment, least, 0.5), moment.looks
    chosen = chosen[(table["trust"][chosen] > _TRUSTED) & (table["hits"][chosen] >= _MIN_HITS)]
    if not len(chosen):
        return chosen
    boxes, rows = moment.followed[chosen], np.arange(len(chosen))
    own = onlooker(sight, boxes, np.full(len(boxes), RECOGNISED_SCORE))
    alike = likeness([moment.targets[n].crops for n in chosen], rows, own, rows)
    places = sight.of_boxes(np.vstack([boxes, looks.places.rectangles]))
    hidden = hidden_shares(places, np.append(own.scores, looks.scores))[rows]
    return chosen[(alike > _ALIKE) & (hidden < _MAX_HIDDEN)]
