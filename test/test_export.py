"""The networks as ONNX files."""

import numpy as np
import pytest
from support.commands import mmmot, refusal

from mmmot_ros import Config, MmmotError, Pipeline
from mmmot_ros.detection.stages import grid_side
from mmmot_ros.files import SHIPPED
from mmmot_ros.fusion.model import FusionModel
from mmmot_ros.networks.weights import read_weights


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


@pytest.mark.parametrize("digest", ["d73d2687a58f646a", "3ca73c513fd451b3"])
def test_an_export_of_an_earlier_release_runs_with_that_releases_heads(
    exported, drive, tmp_path, digest, caplog
):
    onnx, detector = pytest.importorskip("onnx"), "6d5df65b5b57ddb6"
    for name, own in (
        ("propose", f"{detector} {grid_side(Config())}"),
        ("refine", detector),
        ("images", digest),
    ):
        model = onnx.load(exported / f"{name}.onnx")
        onnx.helper.set_model_props(model, {"format_version": "1", "digest": own})
        onnx.save(model, tmp_path / f"{name}.onnx")
    config = Config(device="cpu", onnx=tmp_path)
    assert len(Pipeline(config).process(drive[0][0])) > 10
    assert "images alone" not in caplog.text
    stored = read_weights("heads", SHIPPED / f"heads_{digest}.safetensors").tensors
    for name, tensor in FusionModel.of(config).heads.state_dict().items():
        np.testing.assert_array_equal(tensor, stored[name].float())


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
