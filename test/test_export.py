"""The networks as ONNX files."""

import numpy as np
import pytest
from support.commands import mmmot, refusal

from mmmot_ros import Config, MmmotError, Pipeline


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    pytest.importorskip("torch", "2.6")
    folder = tmp_path_factory.mktemp("onnx")
    mmmot("export", "--out", folder)
    return folder


def test_onnx_runtime_gives_torchs_tracks(exported, drive):
    pipelines = [Pipeline(Config(device="cpu", eager=True, onnx=onnx)) for onnx in ("", exported)]
    for frame, _ in drive[:4]:
        ours, theirs = (pipeline.process(frame) for pipeline in pipelines)
        assert len(ours) > 10 and ours.ids.tolist() == theirs.ids.tolist()
        np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=2e-3)
        np.testing.assert_allclose(ours.scores, theirs.scores, atol=2e-3)


def test_the_files_name_no_source_path(exported):
    assert all(b"mmmot_ros/" not in file.read_bytes() for file in exported.iterdir())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"detection_range": 30}, "another detection_range"),
        ({"detector_model": "simulated"}, "exported from other weights"),
        ({"onnx": "nowhere"}, "cannot load nowhere"),
        ({"onnx": "", "device": "tensorrt"}, "needs `onnx`"),
    ],
)
def test_files_that_do_not_fit_are_named(exported, settings, cause):
    with pytest.raises(MmmotError, match=cause):
        Pipeline(Config(onnx=exported).updated(settings))


def test_only_our_detector_is_exported(tmp_path):
    assert "only the builtin" in refusal("export", "--set", "detector=cluster", "--out", tmp_path)
