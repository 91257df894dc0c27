"""Run one paper's cue beside the tracker."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association import bridging
from mmmot_ros.association.dman import Dman
from mmmot_ros.association.history import Crops, History
from mmmot_ros.association.identities import Identities
from mmmot_ros.association.looks import MAX_CROPS, Looks, Onlooker
from mmmot_ros.association.method import Method, Moment
from mmmot_ros.association.model import AssociationModel
from mmmot_ros.association.regrouping import regrouped
from mmmot_ros.association.siamese import SiameseTracker
from mmmot_ros.association.sight import Sight, extended
from mmmot_ros.association.switcher import Switcher
from mmmot_ros.association.transmot import TransMot
from mmmot_ros.config import Config
from mmmot_ros.errors import InputError, ModelError
from mmmot_ros.frame import Frame, is_jump
from mmmot_ros.networks.device import Device
from mmmot_ros.objects import Detections, ImageDetections, Tracks
from mmmot_ros.tracking.tracker import Tracker

MAX_OBJECTS = 1000
_TELLING = 0.25  # the least quality of a crop whose pairs are judged in an image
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
        self._trees, self._scale = model.trees.get(name), model.scales.get(name)
        relative = training or name in model.scales
        self.onlooker = Onlooker(networks.appearance.prepared(device), relative)
        self.method: Method
        if name == "switcher":
            self.method = Switcher(
                SiameseTracker(networks.appearance, networks.proposals, device), without
            )
        elif name == "transmot":
            self.method = TransMot(networks.transformer, without)
        else:
            self.method = Dman(networks.attention, without)
        #: Called with the pairs' tracks, detections, and descriptions that end in the plain cost.
        self.listener: Callable[[Array, Array, Array], None] | None = None
        self.restart()

    def restart(self) -> None:
        """Begin another recording."""
        self._journal: list[tuple[float, Array]] | None = None
        self.reset()

    def reset(self) -> None:
        """Forget the earlier frames."""
        self._history, self._stamp = History(), -np.inf
        self._identities, self._named = Identities(self._likeness), 0
        self.onlooker.restart()

    def revision(self) -> Callable[[Iterable[Tracks]], Iterable[Tracks]] | None:
        """Return the paper's own revision, if any, of the following frames' offline tracks."""
        if not isinstance(self.method, Switcher):
            return None
        journal: list[tuple[float, Array]] = []
        self._journal = journal
        return lambda tracks: regrouped(list(tracks), journal, self.onlooker.relative)

    def look(self, frame: Frame, detections: Boxes, tracker: Tracker) -> Boxes:
        """Prepare for an update. Returns the detections, and missed tracks' boxes."""
        if max(len(detections), len(tracker.table)) > MAX_OBJECTS:
            raise InputError(f"this association takes at most {MAX_OBJECTS} objects in a frame")
        sight = Sight(frame)
        method = self.method
        dt = frame.stamp - self._stamp
        same_space = sight.in_image == (tracker.space is tracker.images)
        if is_jump(dt, tracker.config.memory) or not same_space:
            self.reset()
        table = tracker.table[np.isin(tracker.table["id"], list(self._history)) & (dt > 0)]
        targets = [self._history[identity] for identity in table["id"]]
        boxes = sight.expected(table, dt if len(table) else 0.0)
        expected = sight.of_boxes(boxes)
        looks = self.onlooker(sight, detections.boxes, detections.scores)
        if self._journal is not None:
            clear = looks.embeddings * looks.clear()[:, None]
            self._journal.append((frame.stamp, clear.astype(np.float16)))

        followed = expected.rectangles.copy()
        confidence = np.full(len(targets), np.nan)
        ready = np.array([target.tracked and target.model is not None for target in targets], bool)
        ready &= (expected.cameras >= 0) & (table["confirmed"] > 0)
        chosen = np.flatnonzero(ready)[:MAX_CROPS]
        if method.tracker is not None and len(chosen):
            followed[chosen], confidence[chosen] = method.tracker.follow(
                [targets[n] for n in chosen], sight, expected.at(chosen)
            )
        moment = Moment(
            self._history.frame, sight.in_image, looks, targets, expected, followed, confidence
        )
        self._moment = moment
        self._sight = sight
        self._ids = table["id"]

        bridged = np.zeros(0, np.int64)
        score = bridging.RECOGNISED_SCORE
        if tracker.config.bridging:
            bridged = bridging.sure_targets(moment, method.bridging)
            score = bridging.SURE_SCORE
        elif method.carries and sight.in_image and self._scale is not None:
            bridged = bridging.recognised_targets(
                moment, method.bridging, table, sight, self.onlooker, self._likeness
            )
        self._bridged = table["id"][bridged]
        self._recognised = not tracker.config.bridging
        return extended(
            detections,
            sight.followed(boxes[bridged], expected.at(bridged), followed[bridged]),
            np.append(method.prepare(moment), np.full(len(bridged), score)),
            list(tracker.classes.names[table["label"][bridged]]),
        )

    def costs(self, ids: Array, rows: Array, plain: Array) -> Array:
        """Lower each plain cost by the log odds that the cue adds."""
        moment, costs = self._moment, plain.copy()
        extra = rows - len(moment.looks.scores)
        # A followed box belongs to its own track alone.
        costs[(extra >= 0) & (np.append(self._bridged, -1)[np.maximum(extra, -1)] != ids)] = 1e3
        looks, telling = moment.looks, moment.looks.clear()
        if self.onlooker.relative and moment.in_image:  # colours tell even when half hidden
            telling |= looks.qualities > _TELLING
        judged = np.append(telling, False).take(rows, mode="clip") & np.isin(ids, self._ids)
        judged = np.flatnonzero(judged)
        if len(judged):
            own = self.method.describe(
                moment, np.searchsorted(self._ids, ids[judged]), rows[judged]
            )
            values = np.column_stack(
                [own, np.full(len(own), moment.in_image), looks.qualities[rows[judged]]]
            )
            if self.listener is not None:
                self.listener(ids[judged], rows[judged], np.column_stack([values, plain[judged]]))
            if self._trees is not None:
                costs[judged] -= np.clip(self._trees(values), -self.reach, self.reach)
        return costs

    def remember(self, ids: Array, rows: Array) -> None:
        """Update the tracks' states, their crops and their single-object trackers."""
        moment, tracker = self._moment, self.method.tracker
        carried = ids[(rows >= len(moment.looks.scores)) & self._recognised]
        rows = np.where(rows < len(moment.looks.scores), rows, -1)
        found = dict(zip(ids.tolist(), rows.tolist(), strict=True))
        self.method.conclude(moment, np.array([found.get(own, -1) for own in self._ids], np.int64))
        for identity in carried:
            self._history[identity].tracked = True
        self._history.add(found, found.values(), moment.looks)
        self._stamp = moment.looks.stamp
        shown = np.append(moment.looks.shown, False)[rows]
        if tracker is not None and shown.any():
            targets = [self._history[identity] for identity in ids[shown]]
            tracker.learn(targets, self._sight, moment.looks.places.at(rows[shown]))

    def named(self, tracks: Tracks, tracker: Tracker) -> Tracks:
        """Return an update's tracks. In an image, they get the identities that they look like."""
        if self._scale is None or not tracks.in_image:
            return tracks
        if self._named < self._history.frame:  # a late frame changes nothing
            self._named, warp = self._history.frame, self._sight.frame.cameras[0].warp
            self._identities.update(tracker, tracks.ids, self._moment.looks, self._history, warp)
        rows = tracks.detection_indices  # a followed box is not among the caller's
        rows = np.where(rows < len(self._moment.looks.scores), rows, -1)
        return self._identities.named(replace(tracks, detection_indices=rows))

    def _likeness(self, crops: Sequence[Crops], which: Array, looks: Looks, rows: Array) -> Array:
        assert self._scale is not None
        return np.polyval(self._scale, self.method.likeness(crops, which, looks, rows))
