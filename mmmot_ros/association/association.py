"""Run one paper's cue beside the tracker."""

import copy
from collections.abc import Callable, Iterable

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association.appearance import MAX_CROPS, Onlooker
from mmmot_ros.association.dman import Dman
from mmmot_ros.association.history import History
from mmmot_ros.association.method import Method, Moment
from mmmot_ros.association.model import AssociationModel
from mmmot_ros.association.regrouping import regrouped
from mmmot_ros.association.siamese import SiameseTracker
from mmmot_ros.association.sight import Sight, extended
from mmmot_ros.association.switcher import Switcher
from mmmot_ros.association.transmot import TransMot
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError, ModelError
from mmmot_ros.frame import Frame
from mmmot_ros.geometry.projection import rectangle_ious
from mmmot_ros.networks.device import Device
from mmmot_ros.objects import Detections, ImageDetections, Tracks
from mmmot_ros.tracking.tracker import Tracker

MAX_OBJECTS = 1000
_BRIDGE_SCORE = 0.2  # too weak to start a track in an image
_FREE, _WEAK = 0.3, 0.1  # a followed box bridges if no detection above this overlaps it by more
_MAX_STEP = 2.0  # s; after that the tracker starts afresh
Boxes = Detections | ImageDetections


class Association:
    """The cues of `association=switcher`, `transmot` or `dman`, for one stream of frames."""

    reach = 4.0

    def __init__(self, config: Config, model: AssociationModel | None = None) -> None:
        name, training = config.association, model is not None
        model = copy.deepcopy(model) if model else AssociationModel.load(config.association_model)
        if not training and name not in model.trees:
            raise ModelError(f"{config.association_model} has no {name}; run `mmmot train {name}`")
        networks, without = model.networks, model.without[name]
        device = Device(config.updated({"onnx": "", "device": "auto"}) if config.onnx else config)
        self.onlooker, self._trees = Onlooker(networks.appearance, device), model.trees.get(name)
        self._method: Method
        if name == "switcher":
            self._method = Switcher(
                SiameseTracker(networks.appearance, networks.proposals, device), without
            )
        elif name == "transmot":
            self._method = TransMot(networks.transformer, without)
        else:
            self._method = Dman(networks.attention, without)
        #: Called with the pairs' tracks, detections, and descriptions that end in the plain cost.
        self.listener: Callable[[Array, Array, Array], None] | None = None
        self.restart()

    def restart(self) -> None:
        """Forget the earlier frames."""
        self._history, self._stamp = History(), -np.inf
        self._journal: list[tuple[float, Array]] | None = None

    def revision(self) -> Callable[[Iterable[Tracks]], Iterable[Tracks]]:
        """Return a function that revises the offline tracks of the frames that follow."""
        if not isinstance(self._method, Switcher):
            return iter
        journal: list[tuple[float, Array]] = []
        self._journal = journal
        return lambda tracks: regrouped(list(tracks), journal)

    def look(self, frame: Frame, detections: Boxes, tracker: Tracker) -> Boxes:
        """Prepare for an update. Returns the detections, and missed tracks' boxes."""
        if max(len(detections), len(tracker.table)) > MAX_OBJECTS:
            raise InputError(f"this association takes at most {MAX_OBJECTS} objects in a frame")
        sight, method, dt = Sight(frame), self._method, frame.stamp - self._stamp
        usable = 0 < dt <= _MAX_STEP and sight.in_image == (tracker.space is tracker.images)
        table = tracker.table[np.isin(tracker.table["id"], list(self._history)) & usable]
        targets = [self._history[identity] for identity in table["id"]]
        boxes = sight.expected(table, dt if usable else 0.0)
        expected, looks = (
            sight.of_boxes(boxes),
            self.onlooker(sight, detections.boxes, detections.scores),
        )
        if self._journal is not None:
            self._journal.append((frame.stamp, looks.embeddings * looks.clear()[:, None]))

        followed, confidence = expected.rectangles.copy(), np.full(len(targets), np.nan)
        ready = np.array([target.tracked and target.model is not None for target in targets], bool)
        chosen = np.flatnonzero(ready & (expected.cameras >= 0) & (table["confirmed"] > 0))[
            :MAX_CROPS
        ]
        if method.tracker is not None and len(chosen):
            followed[chosen], confidence[chosen] = method.tracker.follow(
                [targets[n] for n in chosen], sight, expected.at(chosen)
            )
        moment = Moment(
            self._history.frame, sight.in_image, looks, targets, expected, followed, confidence
        )
        self._moment, self._sight, self._ids = moment, sight, table["id"]

        covered = rectangle_ious(followed, looks.places.rectangles[looks.scores > _WEAK]) > _FREE
        bridged = np.flatnonzero(
            (confidence > method.bridging) & ~covered.any(1) & tracker.config.bridging
        )
        self._bridged = table["id"][bridged]
        return extended(
            detections,
            sight.followed(boxes[bridged], expected.at(bridged), followed[bridged]),
            np.append(method.prepare(moment), np.full(len(bridged), _BRIDGE_SCORE)),
            list(tracker.classes.names[table["label"][bridged]]),
        )

    def costs(self, ids: Array, rows: Array, plain: Array) -> Array:
        """Lower each plain cost by the log odds that the cue adds."""
        moment, costs = self._moment, plain.copy()
        extra = rows - len(moment.looks.scores)
        # A followed box belongs to its own track alone.
        costs[(extra >= 0) & (np.append(self._bridged, -1)[np.maximum(extra, -1)] != ids)] = 1e3
        # A crop that is half of somebody else misleads more than it helps.
        clear = np.append(moment.looks.clear(), False).take(rows, mode="clip")
        judged = np.flatnonzero(clear & np.isin(ids, self._ids))
        if len(judged):
            own = self._method.describe(
                moment, np.searchsorted(self._ids, ids[judged]), rows[judged]
            )
            values = np.column_stack([own, np.full(len(own), moment.in_image)])
            if self.listener is not None:
                self.listener(ids[judged], rows[judged], np.column_stack([values, plain[judged]]))
            if self._trees is not None:
                costs[judged] -= np.clip(self._trees(values), -self.reach, self.reach)
        return costs

    def remember(self, ids: Array, rows: Array) -> None:
        """Update the tracks' states, their crops and their single-object trackers."""
        moment, tracker = self._moment, self._method.tracker
        rows = np.where(rows < len(moment.looks.scores), rows, -1)
        found = dict(zip(ids.tolist(), rows.tolist(), strict=True))
        self._method.conclude(moment, np.array([found.get(own, -1) for own in self._ids], np.int64))
        self._history.add(found, found.values(), moment.looks)
        self._stamp, shown = moment.looks.stamp, np.append(moment.looks.shown, False)[rows]
        if tracker is not None and shown.any():
            targets = [self._history[identity] for identity in ids[shown]]
            tracker.learn(targets, self._sight, moment.looks.places.at(rows[shown]))
