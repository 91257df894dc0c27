"""Whatever reads a camera must not care which way up it hangs."""

from dataclasses import replace

import numpy as np
import pytest
from support.scenes import car

from mmmot_ros import Calibration, Config, Detections, ImageDetections, Pipeline, Tracker
from mmmot_ros.association.sight import Sight
from mmmot_ros.fusion.crops import roi_align
from mmmot_ros.geometry.projection import project_objects, project_points
from mmmot_ros.geometry.upright import quarter_turns, turned, turned_rectangles, upright
from mmmot_ros.tracking.rehearsal import PRACTICE_CAMERA
from mmmot_ros.training.pictures import pictures_of

pytestmark = pytest.mark.parametrize("turns", [1, 2, 3])


def hung(frame, turns):
    """Return the frame as a turned camera would have recorded it."""
    cameras = [turned(camera, turns) for camera in frame.cameras]
    return replace(frame, cameras=tuple(replace(c, image=c.image.copy()) for c in cameras))


@pytest.mark.parametrize("fisheye", [False, True])
def test_a_point_lands_on_the_same_pixel_of_the_turned_image(turns, fisheye):
    matrix = np.array([[300, 0, 310], [0, 280, 130], [0, 0, 1.0]])
    lens = Calibration(matrix, 640, 240, (-0.2, 0.05, 0.02, -0.03), fisheye)
    image = np.arange(240 * 640).reshape(240, 640)
    camera = replace(PRACTICE_CAMERA, calibration=lens, image=image)
    other = turned(camera, turns)
    points = np.random.default_rng(0).uniform((10, -6, -3), (20, 6, 3), (50, 3))
    (u, v), (x, y) = (np.rint(project_points(c, points)).astype(int).T for c in (camera, other))
    assert image[v, u].tolist() == other.image[y, x].tolist()
    assert upright(other, np.eye(4)).image.tolist() == image.tolist()


def test_a_camera_that_looks_down_stays_as_it_is(turns):
    assert quarter_turns(turned(PRACTICE_CAMERA, turns), np.array([-0.99, 0.1, 0.1])) == 0


def test_a_turned_view_gives_the_crops_of_its_copy(turns):
    rng = np.random.default_rng(turns)
    view = np.rot90(rng.integers(0, 256, (70, 90, 3), np.uint8), turns)
    rectangles = rng.uniform(-10, 100, (20, 4))
    crops, wanted = (roi_align(image, rectangles, (8, 12)) for image in (view, view.copy()))
    np.testing.assert_allclose(crops.astype(int), wanted, atol=1)


@pytest.mark.parametrize("association", ["combined", "switcher"])
def test_the_pipeline_gives_the_same_tracks(drive, turns, association):
    pipeline = Pipeline(Config(association=association, device="cpu"))
    wanted = [pipeline.process(frame) for frame, _ in drive[:3]][-1]
    pipeline.restart()
    tracks = [pipeline.process(hung(frame, turns)) for frame, _ in drive[:3]][-1]
    np.testing.assert_allclose(tracks.scores, wanted.scores, atol=0.01)


def test_cues_and_training_get_the_same_crops(drive, turns):
    frame, truth = drive[0]
    crops = []
    for sight in (Sight(frame), Sight(hung(frame, turns))):
        places = sight.of_boxes(truth.boxes)
        shown = places.at(places.cameras >= 0)
        crops.append(sight.crops(shown, shown.rectangles, (32, 64)).astype(int))
    assert len(crops[0]) > 5
    np.testing.assert_allclose(*crops, atol=1)
    wanted, picture = pictures_of([(frame, truth), (hung(frame, turns), truth)])
    assert np.array_equal(picture.image, wanted.image)
    np.testing.assert_allclose(
        picture.rectangles[wanted.kinds > 0], wanted.rectangles[wanted.kinds > 0], atol=1e-6
    )


def test_a_camera_detectors_boxes_give_the_same_tracks_and_come_back_as_given(turns):
    labels, results = np.array(["car", "car", "car", "pedestrian"]), []
    for camera in (PRACTICE_CAMERA, turned(PRACTICE_CAMERA, turns)):
        tracker = Tracker()
        for n in range(20):
            boxes = np.array([car(16, -7), car(30, 12), car(25), car(12, 2, size=(0.8, 0.7, 1.7))])
            boxes[:, 0] += n / 20
            found = ImageDetections(
                project_objects(camera, boxes, labels == "pedestrian")[0], [0.95] * 4, labels
            )
            lidar = Detections(boxes[:2], [0.99] * 2, labels[:2])
            tracks = tracker.update(lidar, n / 10, cameras=[replace(camera, detections=found)])
        results.append(tracks)
    wanted, tracks = results
    assert len(wanted) == 4
    np.testing.assert_allclose(tracks.boxes, wanted.boxes, atol=1e-6)
    drawn = turned_rectangles(wanted.image_boxes, PRACTICE_CAMERA.calibration, turns)
    np.testing.assert_allclose(tracks.image_boxes, drawn, atol=1e-6)
