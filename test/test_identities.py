"""Identities in an image: found again by their looks, held back in doubt, and forgotten."""

from dataclasses import replace

import numpy as np
import pytest
from support.figures import CLOTHES, filmed
from support.films import RATE, person

from mmmot_ros import Config, Pipeline, Tracks
from mmmot_ros.association.colours import colour_histograms
from mmmot_ros.association.looks import Onlooker, hidden_shares
from mmmot_ros.association.model import METHODS
from mmmot_ros.association.sight import Places, Sight
from mmmot_ros.association.silhouettes import free_pixels, free_share
from mmmot_ros.tracking.offline.renaming import renamed

BYSTANDERS = person(60), person(580)


@pytest.fixture(scope="module", params=["combined", *METHODS])
def loaded(request):
    # The tracker itself forgets quickly, so that whatever comes back is the cue's doing.
    return Pipeline(Config(association=request.param, device="cpu", memory=0.3, max_hidden=0.3))


@pytest.fixture
def pipeline(loaded):
    loaded.restart()
    return loaded


def watch(pipeline, frames, *places, clothes=CLOTHES):
    """Show the bystanders and people at some places. Returns the last ids of those, or -1."""
    boxes = [*BYSTANDERS, *map(person, places)]
    for n in frames:
        tracks = pipeline.process(filmed(n, boxes, boxes, clothes))
        assert (np.diff(tracks.ids) > 0).all()
    ids = dict(zip(tracks.detection_indices.tolist(), tracks.ids.tolist(), strict=True))
    return [ids.get(row, -1) for row in range(len(BYSTANDERS), len(boxes))]


def test_people_get_their_identities_back_after_their_tracks_have_ended(pipeline):
    left, right = watch(pipeline, range(20), 285, 355)
    watch(pipeline, range(20, 60))
    assert len(pipeline.tracker.table) == len(BYSTANDERS)
    assert watch(pipeline, range(60, 70), 355, 285) == [left, right]  # they changed places


def test_offline_tracks_keep_the_identities_that_were_found_again(pipeline):
    hindsight = pipeline.hindsight()
    watch(pipeline, [*range(10), 5, *range(10, 20)], 285, 355)  # one frame comes late
    watch(pipeline, range(20, 60))
    watch(pipeline, range(60, 80), 355, 285)
    frames = list(hindsight())
    assert len(frames) == 81 and all(len(set(own.ids)) == len(own) for own in frames)
    before, after = (own.ids[np.argsort(own.detection_indices)] for own in (frames[15], frames[-1]))
    assert len(before) == 4 and before.tolist() == after.tolist()


def test_offline_a_passing_mistake_is_ignored_and_a_forecast_yields_to_a_box():
    def frame(ids, rows):
        ones = np.ones(len(ids))
        return Tracks(np.array(ids), np.ones((len(ids), 4)), *[ones] * 6, np.array(rows))

    offline = [frame([0], [0])] * 12 + [frame([0, 1], [-1, 0])] * 8
    online = [(np.array([0]), np.array([9 if n in (5, 6) else 7])) for n in range(20)]
    online[12] = np.zeros(0, int), np.zeros(0, int)  # held back in doubt
    for tracks in renamed(offline, online):
        assert tracks.ids.tolist() == [7] and tracks.detection_indices.tolist() == [0]


def test_a_stranger_in_a_lost_persons_place_gets_a_new_identity(pipeline):
    (lost,) = watch(pipeline, range(20), 320)
    watch(pipeline, range(20, 40))
    assert (
        watch(
            pipeline, range(40, 50), 320, clothes=[*CLOTHES[:2], ((120, 120, 120), (20, 20, 20))]
        )[0]
        > lost
    )


@pytest.mark.parametrize(("seconds", "known"), [(1, True), (3, False)])
def test_after_a_long_gap_the_place_alone_does_not_make_somebody_known(seconds, known):
    pipeline = Pipeline(Config(detector="external", memory=0.3, max_hidden=0.3))
    blank = np.zeros((480, 640, 3), np.uint8)

    def identities(frames, *boxes):
        for n in frames:
            frame = filmed(n, [], boxes)
            camera = replace(frame.cameras[0], image=blank if n == 0 else None)
            tracks = pipeline.process(replace(frame, cameras=(camera,)))
        return tracks.ids.tolist()

    lost, back = identities(range(20), person(320)), 20 + seconds * RATE
    identities(range(20, back))
    assert (identities(range(back, back + 12), person(320)) == lost) == known


def test_a_swap_is_undone(pipeline):
    left, right = watch(pipeline, range(20), 285, 355)
    watch(pipeline, [20])
    assert watch(pipeline, range(21, 30), 355, 285) == [left, right]


def test_a_track_in_doubt_waits_for_a_clear_crop(pipeline):
    (lost,) = watch(pipeline, range(20), 320)
    watch(pipeline, range(20, 40))
    boxes = *BYSTANDERS, person(385), person(385, 430, 260)  # the last stands in front
    for n in range(40, 43):
        tracks = pipeline.process(filmed(n, boxes, boxes))
    assert 2 in pipeline.tracker.table["row"][pipeline.tracker.table["confirmed"] > 0]
    assert 2 not in tracks.detection_indices and 3 in tracks.detection_indices
    assert watch(pipeline, range(43, 46), 385) == [lost]


def test_a_twin_beside_somebody_is_not_taken_for_their_double_for_long(pipeline):
    twins = [*CLOTHES[:3], CLOTHES[2]]
    (first,) = watch(pipeline, range(20), 320, clothes=twins)
    boxes = *BYSTANDERS, person(320), person(348)
    for n in range(20, 35):
        tracks = pipeline.process(filmed(n, boxes, boxes, twins))
    assert first in tracks.ids and sorted(tracks.detection_indices) == [0, 1, 2, 3]


def test_of_two_boxes_that_stand_level_either_may_hide_the_other():
    boxes = np.array([[0, 0, 40, 100], [20, 0, 60, 100], [200, 0, 240, 100], [220, 0, 260, 140.0]])
    shares = hidden_shares(Places(boxes, boxes, np.zeros(4, int)), np.ones(4))
    np.testing.assert_allclose(shares, [0.25, 0.25, 0.5, 0], atol=0.01)
    assert not hidden_shares(Places(boxes, boxes, np.arange(4)), np.ones(4)).any()


@pytest.mark.parametrize("cause", ["reset", "jump", "time"])
def test_identities_are_forgotten(pipeline, cause):
    (lost,), back = watch(pipeline, range(20), 320), 30
    if cause == "reset":
        pipeline.reset()
    elif cause == "jump":
        back = 4 * RATE
    else:
        watch(pipeline, range(20, back := 10 * RATE, 5))
        cue = pipeline.association or pipeline._recognition
        assert len(cue._identities._known) == len(BYSTANDERS)
    assert watch(pipeline, range(back, back + 10), 320)[0] > lost


def test_an_identity_holds_through_frames_that_come_late_or_without_an_image(pipeline):
    (first,) = watch(pipeline, range(20), 320)
    watch(pipeline, range(20, 40))
    assert watch(pipeline, [*range(40, 50), 45, 49, 50], 320) == [first]
    boxes = *BYSTANDERS, person(320)
    for n in range(51, 60):
        frame = filmed(n, boxes, boxes)
        tracks = pipeline.process(replace(frame, cameras=(replace(frame.cameras[0], image=None),)))
        assert tracks.ids[tracks.detection_indices == 2].tolist() == [first]


def test_colours_are_told_apart_by_stripe_and_survive_a_shadow():
    crops = np.zeros((3, 64, 32, 3), np.uint8)
    crops[0, :32], crops[0, 32:] = (60, 60, 200), (200, 120, 60)
    crops[1], crops[2] = crops[0] * 0.85, crops[0, ::-1]
    own, shaded, upside_down = colour_histograms(crops, np.ones((3, 64, 32), "f4"))[0]
    assert own @ own == pytest.approx(1, abs=1e-4)
    assert own @ shaded > 0.9 and own @ upside_down < 0.4


def test_a_person_in_front_covers_a_silhouette_and_a_vehicle_its_box():
    region = np.array([[0, 0, 40, 100.0]])
    boxes = np.array([[0, 0, 40, 100], [-40, 0, 80, 100], [50, 0, 90, 100.0]])
    person, vehicle, beside = (
        free_pixels(region, box[None], np.ones((1, 1)), (32, 64)) for box in boxes
    )
    assert person[0, 32, 16] == person[0, 4, 16] == 0 and person[0, 4, 4] == 1  # beside the head
    assert not vehicle.any() and beside.min() == 1
    np.testing.assert_allclose(free_share(np.vstack([person, beside])), [0, 1], atol=0.06)


def test_a_half_hidden_person_looks_like_itself_and_not_like_whoever_hides_it(pipeline):
    def looks(n, *boxes):
        boxes = np.array([*BYSTANDERS, *boxes], float)
        return onlooker(Sight(filmed(n, boxes, boxes)), boxes, np.ones(4))

    onlooker = pipeline.association.onlooker if pipeline.association else Onlooker()
    for n in range(5):
        apart = looks(n, person(250), person(400, 430, 260))
    together = looks(5, person(372), person(400, 430, 260))
    own, neighbour = apart.embeddings[2:] @ together.embeddings[2]
    assert own > 0.5 and neighbour < 0.1
    assert together.signals[2] < 0.8 and together.signals[3] > 0.95


def test_a_hidden_box_on_a_lost_persons_place_is_not_judged_by_the_clothes_in_front(pipeline):
    (lost,) = watch(pipeline, range(20), 320)
    watch(pipeline, range(20, 40))
    boxes = *BYSTANDERS, person(320), person(320, 430, 260)
    for n in range(40, 43):
        tracks = pipeline.process(filmed(n, boxes, boxes))
    assert tracks.ids[tracks.detection_indices == 2].tolist() == [lost]
