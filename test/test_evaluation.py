"""Ground-plane HOTA on cases that can be worked out by hand."""

import math

import numpy as np
import pytest
from support.scenes import car

from mmmot_ros.datasets.labels import Truth, read_labels
from mmmot_ros.evaluation.ground_plane import FRONT_VIEW, Snapshot, labelled_view, score_snapshots
from mmmot_ros.evaluation.hidden import kept_identities


def shot(labels, tracks, sparse=()):
    truth, given = (
        Truth.of([(n, "car", car(*place)) for n, place in side.items()])
        for side in (labels, tracks)
    )
    return Snapshot(truth, ~np.isin(truth.ids, sparse), given)


def vehicles(shots, view=math.pi):
    return score_snapshots({"": shots}, view)["vehicle"]


def test_an_offset_fails_the_thresholds_above_its_similarity():
    assert vehicles([shot({1: (10, 0)}, {5: (10, 0.55)})] * 4)["HOTA"] == pytest.approx(
        100 * 14 / 19, abs=0.01
    )


def test_a_switch_half_way_halves_the_association():
    scores = vehicles([shot({1: (10, 0)}, {n // 2: (10, 0)}) for n in range(4)])
    assert (scores["HOTA"], scores["switches"], scores["IDF1"]) == (
        pytest.approx(100 * 0.5**0.5, abs=0.01),
        1,
        50,
    )


def test_only_tracks_on_ignored_labels_or_outside_the_region_are_excused():
    labels = {1: (10, 0), 2: (20, 5), 3: (50.5, 0), 4: (5, 9)}
    tracks = {1: (10, 0), 2: (21, 5), 3: (49.5, 0), 4: (70, 0), 5: (-10, 0), 6: (30, -5)}
    scores = vehicles([shot(labels, tracks, sparse=[2])], FRONT_VIEW)
    assert (scores["labels"], scores["false"], scores["missed"]) == (1, 1, 0)


def test_a_ghost_is_a_track_that_is_mostly_on_no_label():
    on, off = (10.9, 0), (11.1, 0)
    frames = [{1: on, 2: (30, 0)}, {1: off, 2: (30, 0)}, {3: on}, {3: off}, {3: off}, {4: (70, 0)}]
    assert vehicles([shot({1: (10, 0)}, tracks) for tracks in frames], FRONT_VIEW)["ghosts"] == 2


def test_identities_are_counted_through_occlusions_that_end_in_time():
    def passage(hidden_frames, identity):
        seen, again = ([shot({1: (10, 0)}, {n: (10, 0)})] for n in (5, identity))
        return seen + [shot({1: (10, 0)}, {}, sparse=[1])] * hidden_frames + again

    assert kept_identities(passage(30, 5), 0.1) == (1, 1)
    assert kept_identities(passage(30, 6), 0.1) == (0, 1)
    assert kept_identities(passage(31, 6), 0.1) == (0, 0)


def test_the_labelled_view_is_recognised():
    assert labelled_view([shot({1: (30, 20), 2: (1, 3)}, {})]) == FRONT_VIEW
    assert labelled_view([shot({1: (30, 20), 2: (-6, 0)}, {})]) == math.pi


@pytest.mark.parametrize("typed", ["Car", "car.", "\uff43\uff41\uff52", "car\u200b", "Van"])
def test_a_label_is_understood_however_it_was_typed(tmp_path, typed):
    file = tmp_path / "labels.csv"
    file.write_text(
        f"frame,id,label,x,y,z,length,width,height,yaw\n0,1,{typed},9,0,0,4,2,1,0", "utf-8"
    )
    assert read_labels(file)[0].labels.tolist() == ["car"]
